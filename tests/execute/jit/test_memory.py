"""Memory faults in compiled code. Each faulty op is marked in its line with its role."""

import numpy as np
import pytest

from tests.execute.jit.programs import run, runner
from workbench.execute.jit import compiler
from workbench.execute.model import Ownership, RunOptions
from workbench.toolchain.model import Limits

TO_LLVM = "builtin.module(convert-scf-to-cf,expand-strided-metadata,finalize-memref-to-llvm,convert-to-llvm,reconcile-unrealized-casts)"


def main(body, results="i32", before=""):
    return f"""{before}
    func.func @main(%given: memref<4xi32>, %i: index) -> ({results}) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %x = arith.constant 7 : i32
      {body}
    }}"""


def access(make, use="%v = memref.load %m[%i] {op} : memref<4xi32>"):
    result = "%v" if use.startswith("%v") else "%x"
    return main(
        f"%m = {make}\n{use}\nreturn {result} : i32",
        before='memref.global "private" @g : memref<4xi32> = dense<1> {allocated}',
    )


HEAP = "memref.alloc() {allocated, alignment = 64} : memref<4xi32>"
STACK = "memref.alloca() {allocated} : memref<4xi32>"
GLOBAL = "memref.get_global @g : memref<4xi32>"
ARGUMENT = "memref.cast %given : memref<4xi32> to memref<4xi32>"
STORE = "memref.store %x, %m[%i] {op} : memref<4xi32>"
FREE = "memref.dealloc %m {op} : memref<4xi32>"
FREED = "memref.dealloc %m {freed} : memref<4xi32>\n"
MAKER = """func.func private @make() -> memref<4xi32> {
  %m = memref.alloca() {allocated} : memref<4xi32>
  return %m : memref<4xi32>
}"""

# name: program, index, kind, words of the message, roles that the fault names
FAULTS = {
    "read past the heap": (access(HEAP), 4, "out-of-bounds", "reads just past the end of a buffer of 16", "op allocated"),
    "write before the heap": (access(HEAP, STORE), -1, "out-of-bounds", "writes 4 bytes before", "op allocated"),
    "far past the heap": (access(HEAP), 10**12, "out-of-bounds", "reads memory that is no buffer", "op"),
    "past the stack": (access(STACK, STORE), 5, "out-of-bounds", "writes 4 bytes past", "op allocated"),
    "past a global": (access(GLOBAL), 4, "out-of-bounds", "reads just past", "op allocated"),
    "past an argument": (access(ARGUMENT), 4, "out-of-bounds", "of argument 0", "op"),
    "use after free": (access(HEAP, FREED + STORE), 0, "use-after-free", "writes", "op allocated freed"),
    "double free": (access(HEAP, FREED + FREE), 0, "double-free", "already freed", "op allocated freed"),
    "free of an argument": (access(ARGUMENT, FREE), 0, "invalid-free", "argument 0", "op"),
    "free of the stack": (access(STACK, FREE), 0, "invalid-free", "stack memory", "op"),
    "free of a global": (access(GLOBAL, FREE), 0, "invalid-free", "a global", "op"),
    "strided copy": (
        main(f"""%m = {HEAP}
        %s = memref.subview %m[%i] [2] [2] : memref<4xi32> to memref<2xi32, strided<[2], offset: ?>>
        %t = memref.subview %given[0] [2] [2] : memref<4xi32> to memref<2xi32, strided<[2]>>
        memref.copy %t, %s {{op}} : memref<2xi32, strided<[2]>> to memref<2xi32, strided<[2], offset: ?>>
        return %x : i32"""),
        2, "out-of-bounds", "writes just past", "op allocated",
    ),
    "returned stack": (main(f"%m = {STACK}\nreturn %x, %m : i32, memref<4xi32>", "i32, memref<4xi32>"), 0, "stack-escape", "result 1", "allocated"),
    "stack of a callee": (
        main(f"%m = call @make() : () -> memref<4xi32>\n{STORE}\nreturn %x : i32", before=MAKER),
        0, "stack-escape", "has returned", "op allocated",
    ),
    "returned after free": (main(f"%m = {HEAP}\n{FREED}return %m : memref<4xi32>", "memref<4xi32>"), 0, "use-after-free", "result 0", "allocated freed"),
    "huge stack buffer": (
        main("%m = memref.alloca(%i) {op} : memref<?xi32>\n%v = memref.load %m[%c0] : memref<?xi32>\nreturn %v : i32"),
        2**21, "stack-overflow", "8 MiB", "op",
    ),
    "endless recursion": (
        main("%v = call @main(%given, %i) : (memref<4xi32>, index) -> i32\nreturn %v : i32"), 0, "stack-overflow", "8 MiB", "",
    ),
    "division by zero": (
        main("%n = arith.index_cast %i : index to i32\n%v = arith.divsi %x, %n {op} : i32\nreturn %v : i32"),
        0, "undefined", "divides by zero", "op",
    ),
    "assertion": (
        main('%ok = arith.cmpi ne, %i, %c0 : index\ncf.assert %ok, "no zero, please" {op}\nreturn %x : i32'),
        0, "assertion", "no zero, please", "op",
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_names_its_ops_before_and_after_lowering(name):
    text, index, kind, words, roles = FAULTS[name]
    with runner(text, TO_LLVM) as stages:
        first, last = (stages.run(stage, [[1, 2, 3, 4], index]) for stage in (0, 5))
    for outcome in (first, last):
        assert (outcome.status, outcome.fault.kind, outcome.printed) == ("fault", kind, "")
        assert words in outcome.fault.message
    for role in roles.split():
        assert role in stages.trace.stages[0].ir.tree.ops[getattr(first.fault, role)].attributes
        assert stages.trace.stages[5].ir.tree.ops[getattr(last.fault, role)].dialect == "llvm"


@pytest.mark.parametrize("toolchain", ["opt22", "opt19", "bindings19"])
@pytest.mark.parametrize("name", ["read past the heap", "double free"])
def test_other_toolchains_get_the_same_guards(name, toolchain):
    text, index, kind, _, roles = FAULTS[name]
    with runner(text, toolchain=toolchain) as stages:
        fault = stages.run(0, [[1, 2, 3, 4], index]).fault
    assert fault.kind == kind
    assert all(
        role in stages.trace.stages[0].ir.tree.ops[getattr(fault, role)].attributes for role in roles.split()
    )


@pytest.mark.parametrize("name", ["write before the heap", "use after free", "far past the heap"])
def test_a_long_run_is_repeated_with_checks_to_name_the_access(name, monkeypatch):
    monkeypatch.setattr(compiler, "CHECKED_ACCESSES", 0)
    text, index, kind, _, _ = FAULTS[name]
    with runner(text) as stages:
        fault = stages.run(0, [[1, 2, 3, 4], index]).fault
    assert fault.kind == kind
    assert "op" in stages.trace.stages[0].ir.tree.ops[fault.op].attributes


@pytest.mark.parametrize("make", [HEAP, STACK])
@pytest.mark.parametrize("accesses", [0, compiler.CHECKED_ACCESSES])
def test_fresh_memory_holds_the_fill_byte(make, accesses, monkeypatch):
    monkeypatch.setattr(compiler, "CHECKED_ACCESSES", accesses)
    with runner(access(make)) as stages:
        for fill, guard in ((0x11, True), (0x00, True), (0x42, False)):
            outcome = stages.run(0, [[0] * 4, 3], RunOptions(fill=fill, guard=guard))
            assert outcome.results[0] == fill * 0x01010101


def test_a_read_counts_even_if_nothing_uses_it():
    text = access(HEAP, "%unused = memref.load %m[%i] : memref<4xi32>")
    assert run(text, [0] * 4, 4).fault.kind == "out-of-bounds"


def test_an_undefined_value_holds_the_fill_byte():
    assert run(main("%v = ub.poison : i32\nreturn %v : i32"), [0] * 4, 0, fill=1).results[0] == 0x01010101


def test_owners_leaks_and_frees():
    text = main(
        f"""%lost = memref.alloc() {{lost}} : memref<5xi32>
        %m = {HEAP}
        {FREED}%fresh = {HEAP}
        %g = {GLOBAL}
        %t = tensor.empty() : tensor<2xi32>
        return %x, %fresh, %given, %fresh, %g, %t : i32, memref<4xi32>, memref<4xi32>, memref<4xi32>, memref<4xi32>, tensor<2xi32>""",
        "i32, memref<4xi32>, memref<4xi32>, memref<4xi32>, memref<4xi32>, tensor<2xi32>",
        'memref.global "private" @g : memref<4xi32> = dense<1>',
    )
    with runner(text) as stages:
        outcome = stages.run(0, [[0] * 4, 0])
    owners = Ownership("fresh"), Ownership("argument", 0), Ownership("result", 1), Ownership("global")
    assert outcome.ownership == (None, *owners, None)
    (leak,) = outcome.leaks
    assert (leak.blocks, leak.bytes, outcome.frees) == (1, 20, 1)
    assert "lost" in stages.trace.stages[0].ir.tree.ops[leak.op].attributes


def allocating_loop(body, after=""):
    return main(f"scf.for %k = %c0 to %i step %c1 {{\n{body}\n}}\n{after}\nreturn %x : i32")


def test_very_many_allocations_are_still_guarded():
    loop = "%t = memref.alloc() : memref<4xi32>\nmemref.dealloc %t : memref<4xi32>"
    assert run(allocating_loop(loop), [0] * 4, 30_000).frees == 30_000
    for after, kind in (
        (FREED + FREE, "double-free"),
        (FREED + "memref.store %x, %m[%c0] : memref<4xi32>", "use-after-free"),
        ("%c4 = arith.constant 4 : index\nmemref.store %x, %m[%c4] : memref<4xi32>", "out-of-bounds"),
    ):
        assert run(allocating_loop(loop, f"%m = {HEAP}\n{after}"), [0] * 4, 6000).fault.kind == kind


def test_endless_allocation_stops_at_the_memory_limit():
    outcome = run(
        allocating_loop("%t = memref.alloc() : memref<100000xi32>"), [0] * 4, 2**60, limits=Limits(60, 300)
    )
    assert outcome.fault.kind == "out-of-memory"
    assert "300 MiB" in outcome.fault.message


def test_an_endless_loop_times_out_and_the_stage_runs_again():
    with runner(allocating_loop("")) as stages:
        assert stages.run(0, [[0] * 4, 2**60], RunOptions(limits=Limits(0.2))).status == "timeout"
        assert stages.run(0, [[0] * 4, 2]).results == (np.int32(7),)


def test_a_flood_of_output_is_cut_off():
    outcome = run(allocating_loop(f'vector.print str "{"x" * 100_000}"'), [0] * 4, 2**60)
    assert (outcome.status, outcome.reason) == ("unsupported", "the code prints more than 16 MiB")

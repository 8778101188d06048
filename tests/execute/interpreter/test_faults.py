"""What is undefined is a fault at the right op, and nothing else is."""

import numpy as np
import pytest

from tests.execute.interpreter.harness import read
from workbench.execute.interpreter import interpret
from workbench.execute.model import Leak, Ownership

PRELUDE = """
memref.global "private" constant @table : memref<4xi32> = dense<1>
func.func private @scratch() -> memref<4xi32> {
  %s = memref.alloca() : memref<4xi32>
  return %s : memref<4xi32>
}
func.func private @again(%x: i32) -> i32 {
  %y = arith.addi %x, %x : i32
  %r = func.call @again(%y) : (i32) -> i32
  return %r : i32
}"""
# Each body has these at hand, and defines %r. %four is 4, and %m and %t hold 1, 2, 3, 4.
FUNCTION = """
func.func @"{name}"(%m: memref<4xi32>, %t: tensor<4xi32>, %four: index, %x: i32, %yes: i1) -> i32 {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i32
  {body}
  return %r : i32
}}"""
INPUTS = [np.arange(1, 5, dtype=np.int32)] * 2 + [np.array(4), np.array(7, np.int32), np.array(True)]
ALLOC = "%a = memref.alloc() : memref<4xi32>\n"
JUNK = ALLOC + "%junk = memref.load %a[%c1] : memref<4xi32>\n"
FREE = "memref.dealloc %a : memref<4xi32>\n"
DONE = "\n%r = arith.addi %x, %zero : i32"
EACH = "scf.parallel (%i) = (%c0) to (%four) step (%c1) {{\n{}\n}}" + DONE
SUM = """%s = linalg.reduce {{ arith.addi }} ins(%t : tensor<4xi32>) outs({} : tensor<i32>) dimensions = [0]
  %r = tensor.extract %s[] : tensor<i32>"""

#: The body, then the kind, and the ops that did it, allocated and freed.
FAULTS = {
    "load": (JUNK + "%r = arith.addi %junk, %x : i32", "uninitialised memref.load memref.alloc"),
    "accumulator": ("%e = tensor.empty() : tensor<i32>\n" + SUM.format("%e"), "uninitialised linalg.reduce tensor.empty"),
    "copied out": (ALLOC + "memref.copy %a, %m : memref<4xi32> to memref<4xi32>" + DONE, "uninitialised func.return memref.alloc"),
    "branch": (JUNK + "%b = arith.cmpi eq, %junk, %x : i32\n scf.if %b {}" + DONE, "uninitialised memref.load memref.alloc"),
    "address": (JUNK + "%i = arith.index_cast %junk : i32 to index\n %v = memref.load %m[%i] : memref<4xi32>" + DONE, "uninitialised memref.load memref.alloc"),
    "divisor": (JUNK + "%q = arith.divui %x, %junk : i32" + DONE, "uninitialised memref.load memref.alloc"),
    "printed": (JUNK + "vector.print %junk : i32" + DONE, "uninitialised memref.load memref.alloc"),
    "past the end": (ALLOC + "memref.store %x, %a[%four] : memref<4xi32>" + DONE, "out-of-bounds memref.store memref.alloc"),
    "before the start": ("%r = affine.load %m[symbol(%four) - 5] : memref<4xi32>", "out-of-bounds affine.load"),
    "view past the end": ("%v = memref.subview %m[%four] [2] [1] : memref<4xi32> to memref<2xi32, strided<[1], offset: ?>>\n %r = memref.load %v[%c0] : memref<2xi32, strided<[1], offset: ?>>", "out-of-bounds memref.subview"),
    "extract": ("%r = tensor.extract %t[%four] : tensor<4xi32>", "out-of-bounds tensor.extract"),
    "slice": ("%s = tensor.extract_slice %t[%c1] [%four] [1] : tensor<4xi32> to tensor<?xi32>\n %r = tensor.extract %s[%c0] : tensor<?xi32>", "out-of-bounds tensor.extract_slice"),
    "short operand": ("%e = tensor.empty(%c1) : tensor<?xi32>\n %c = linalg.copy ins(%t : tensor<4xi32>) outs(%e : tensor<?xi32>) -> tensor<?xi32>\n %r = tensor.extract %c[%c0] : tensor<?xi32>", "out-of-bounds linalg.copy"),
    "broken promise": ("%v = vector.transfer_read %m[%c1], %x {in_bounds = [true]} : memref<4xi32>, vector<4xi32>" + DONE, "out-of-bounds vector.transfer_read"),
    "lane past the end": ("%v = vector.load %m[%c1] : memref<4xi32>, vector<4xi32>\n %r = vector.extract %v[3] : i32 from vector<4xi32>", "out-of-bounds vector.load"),
    "after free": (ALLOC + FREE + "linalg.fill ins(%x : i32) outs(%a : memref<4xi32>)" + DONE, "use-after-free linalg.fill memref.alloc memref.dealloc"),
    "freed twice": (ALLOC + FREE + FREE + DONE, "double-free memref.dealloc memref.alloc memref.dealloc"),
    "frees the stack": (ALLOC.replace("alloc", "alloca") + FREE + DONE, "invalid-free memref.dealloc memref.alloca"),
    "frees an argument": ("memref.dealloc %m : memref<4xi32>" + DONE, "invalid-free memref.dealloc"),
    "frees a view": (ALLOC + "%v = memref.subview %a[1] [2] [1] : memref<4xi32> to memref<2xi32, strided<[1], offset: 1>>\n memref.dealloc %v : memref<2xi32, strided<[1], offset: 1>>" + DONE, "invalid-free memref.dealloc memref.alloc"),
    "escape": ("%s = func.call @scratch() : () -> memref<4xi32>\n memref.store %x, %s[%c0] : memref<4xi32>" + DONE, "stack-escape memref.store memref.alloca func.func"),
    "alloca in a loop": ("affine.for %i = 0 to 1000000000 { %a = memref.alloca() : memref<65536xi32> }" + DONE, "stack-overflow memref.alloca memref.alloca"),
    "recursion": ("%r = func.call @again(%x) : (i32) -> i32", "stack-overflow func.call"),
    "constant": ("%g = memref.get_global @table : memref<4xi32>\n memref.store %x, %g[%c0] : memref<4xi32>" + DONE, "undefined memref.store memref.global"),
    "by zero": ("%q = arith.remsi %x, %zero : i32" + DONE, "undefined arith.remsi"),
    "overflow": ("%l = arith.constant -128 : i8\n %n = arith.constant -1 : i8\n %q = arith.divsi %l, %n : i8" + DONE, "undefined arith.divsi"),
    "poison": ("%p = ub.poison : i32\n %r = arith.andi %p, %zero : i32", "undefined ub.poison"),
    "step": ("%s = arith.subi %c0, %four : index\n scf.for %i = %c0 to %four step %s {}" + DONE, "undefined scf.for"),
    "counter": ("%l = arith.constant 100 : i8\n %h = arith.constant 127 : i8\n scf.for %i = %l to %h step %l : i8 {}" + DONE, "undefined scf.for"),
    "cast": ("%d = tensor.cast %t : tensor<4xi32> to tensor<?xi32>\n %s = tensor.cast %d : tensor<?xi32> to tensor<3xi32>\n %r = tensor.extract %s[%c0] : tensor<3xi32>", "undefined tensor.cast"),
    "assertion": ('%no = arith.xori %yes, %yes : i1\n cf.assert %no, "no"' + DONE, "assertion cf.assert"),
    "shared sum": (EACH.format("%v = memref.load %m[%c0] : memref<4xi32>\n %w = arith.addi %v, %x : i32\n memref.store %w, %m[%c0] : memref<4xi32>"), "race memref.load"),
    "shared fill": (EACH.format("%v = arith.index_cast %i : index to i32\n linalg.fill ins(%v : i32) outs(%m : memref<4xi32>)"), "race linalg.fill"),
    "late write": (EACH.format("%v = vector.load %m[%c0] : memref<4xi32>, vector<4xi32>\n %b = arith.cmpi ugt, %i, %c1 : index\n scf.if %b { memref.store %x, %m[%i] : memref<4xi32> }"), "race memref.store"),
    "overlapping slices": ("%s = scf.forall (%i) in (2) shared_outs(%o = %t) -> tensor<4xi32> {\n %p = tensor.extract_slice %t[0] [2] [1] : tensor<4xi32> to tensor<2xi32>\n scf.forall.in_parallel { tensor.parallel_insert_slice %p into %o[%i] [2] [1] : tensor<2xi32> into tensor<4xi32> } }" + DONE, "race tensor.parallel_insert_slice"),
}  # fmt: skip

#: Each gives 7.
HARMLESS = {
    "discarded": JUNK + "%r = arith.select %yes, %x, %junk : i32",
    "masked out": JUNK + "%z = arith.andi %junk, %zero : i32\n %r = arith.addi %z, %x : i32",
    "unused poison": "%far = arith.constant 99 : i32\n %p = arith.shli %x, %far : i32" + DONE,
    "partly written": "%e = tensor.empty() : tensor<4xi32>\n %s = tensor.insert %x into %e[%c1] : tensor<4xi32>\n %d = arith.addi %s, %s : tensor<4xi32>\n %v = tensor.extract %d[%c1] : tensor<4xi32>\n %r = arith.subi %v, %x : i32",
    "empty slice at the end": "%s = tensor.extract_slice %t[%four] [%c0] [1] : tensor<4xi32> to tensor<?xi32>" + DONE,
    "unused lane past the end": "%v = vector.load %m[%c1] : memref<4xi32>, vector<4xi32>" + DONE,
    "scoped alloca": "affine.for %i = 0 to 100 { memref.alloca_scope { %a = memref.alloca() : memref<65536xi32> } }" + DONE,
    "same value": EACH.format("memref.store %x, %m[%c0] : memref<4xi32>"),
    "private scratch": EACH.format(ALLOC + "%v = arith.index_cast %i : index to i32\n memref.store %v, %a[%c0] : memref<4xi32>\n" + FREE),
    "loop after loop": "scf.for %k = %c0 to %four step %c1 { scf.parallel (%i) = (%c0) to (%four) step (%c1) {\n %j = affine.apply affine_map<(i, k) -> ((i + k) mod 4)>(%i, %k)\n %v = memref.load %m[%j] : memref<4xi32>\n %w = arith.addi %v, %x : i32\n memref.store %w, %m[%j] : memref<4xi32> } }" + DONE,
    "unreached unknown op": "%no = arith.xori %yes, %yes : i1\n scf.if %no { %u = sparse_tensor.convert %t : tensor<4xi32> to tensor<4xi32> }" + DONE,
}  # fmt: skip

#: The body, and the op that is in the way.
UNDECIDED = {
    "unknown op": ("%u = sparse_tensor.convert %t : tensor<4xi32> to tensor<4xi32>" + DONE, "sparse_tensor.convert"),
    "unknown type": ("%f = arith.sitofp %x : i32 to f80" + DONE, "arith.sitofp"),
    "scalable": ("%v = vector.broadcast %x : i32 to vector<[4]xi32>" + DONE, "vector.broadcast"),
    "some bits set": (JUNK + "%r = arith.andi %junk, %x : i32", "arith.andi"),
    "huge buffer": ("%a = memref.alloc() : memref<100000x100000x100000xi32>" + DONE, "memref.alloc"),
    "huge tensor": ("%n = arith.constant 9000000000 : index\n %e = tensor.splat %x[%n] : tensor<?xi32>" + DONE, "tensor.splat"),
}  # fmt: skip


def outcome(name):
    bodies = {key: body for key, (body, _) in (FAULTS | UNDECIDED).items()} | HARMLESS
    ir = read(PRELUDE + "".join(FUNCTION.format(name=key, body=body) for key, body in bodies.items()))
    return interpret(ir, name, INPUTS), ir.tree.ops


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_names_its_kind_and_ops(name):
    run, ops = outcome(name)
    assert run.status == "fault", run.reason
    fault = run.fault
    named = [ops[op].name for op in (fault.op, fault.allocated, fault.freed) if op is not None]
    assert " ".join([fault.kind, *named]) == FAULTS[name][1]
    assert fault.message.startswith(named[0] + " ")


@pytest.mark.parametrize("name", HARMLESS)
def test_what_is_defined_is_no_fault(name):
    run, _ = outcome(name)
    assert (run.status, run.fault, run.reason, run.results) == ("ok", None, "", (7,))


@pytest.mark.parametrize("name", UNDECIDED)
def test_what_cannot_be_judged_is_unsupported(name):
    run, ops = outcome(name)
    assert (run.status, ops[run.blocker].name) == ("unsupported", UNDECIDED[name][1])
    assert "Error" not in run.reason


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("accumulator", "linalg.reduce reads uninitialised data from tensor.empty, which reaches result 0"),
        ("past the end", "memref.store writes index [4] of a buffer of 4"),
        (
            "shared sum",
            "memref.load reads element 0 of a buffer, which memref.store writes in another iteration of scf.parallel",
        ),
    ],
)
def test_the_words_of_a_fault(name, message):
    assert outcome(name)[0].fault.message == message


def test_ownership_leaks_and_frees():
    ir = read("""
        memref.global @g : memref<2xi32> = dense<1>
        func.func @main(%x: i32, %m: memref<2xi32>) -> (memref<2xi32>, memref<2xi32>, memref<2xi32>, memref<2xi32>, i32) {
          %a = bufferization.clone %m : memref<2xi32> to memref<2xi32>
          %g = memref.get_global @g : memref<2xi32>
          affine.for %i = 0 to 3 {
            %lost = memref.alloc() : memref<5xf64>
            %freed = memref.alloc() : memref<5xf64>
            memref.dealloc %freed : memref<5xf64>
          }
          return %a, %a, %m, %g, %x : memref<2xi32>, memref<2xi32>, memref<2xi32>, memref<2xi32>, i32
        }""")
    run = interpret(ir, "main", [np.array(1), np.ones(2, np.int32)])
    lost = next(op.id for op in ir.tree.ops if op.name == "memref.alloc")
    assert run.ownership == (
        Ownership("fresh"),
        Ownership("result", 0),
        Ownership("argument", 1),
        Ownership("global"),
        None,
    )
    assert (run.leaks, run.frees) == ((Leak(lost, 3, 120),), 3)

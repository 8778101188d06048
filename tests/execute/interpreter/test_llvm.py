"""The LLVM rules give what the ops that were converted to them give, and know what is undefined."""

import numpy as np
import pytest

from tests.execute.interpreter.harness import read
from tests.execute.jit.programs import runner
from tests.support import trace
from workbench.execute.interpreter import interpret
from workbench.execute.signature import find_signature

I, F, B = "vector<4xi16>", "vector<4xf32>", "vector<4xi1>"  # noqa: E741
INTEGER_PAIRS = (
    "addi subi muli andi ori xori shli shrui shrsi divsi divui remsi remui maxsi minsi maxui minui"
)
FLOAT_PAIRS = "addf subf mulf divf remf maximumf minimumf maxnumf minnumf"
FUNCTIONS = "absf sqrt exp exp2 log log2 log10 sin cos ceil floor trunc round roundeven"
OPS = [
    *((f"arith.{name} %i, %j : {I}", I) for name in INTEGER_PAIRS.split()),
    *((f"arith.{name} %x, %y : {F}", F) for name in FLOAT_PAIRS.split()),
    *((f"math.{name} %x : {F}", F) for name in FUNCTIONS.split()),
    *((f"math.{name} %i : {I}", I) for name in ("absi", "ctpop", "ctlz", "cttz")),
    *((f"arith.cmpi {name}, %i, %j : {I}", B) for name in ("ne", "sle", "sgt", "ult", "uge")),
    *((f"arith.cmpf {name}, %x, %y : {F}", B) for name in ("oeq", "olt", "one", "uge", "ult", "uno")),
    *((f"arith.{name} %i : {I} to {F}", F) for name in ("sitofp", "uitofp")),
    *((f"arith.{name} %i : {I} to vector<4xi32>", "vector<4xi32>") for name in ("extsi", "extui")),
    (f"arith.fptosi %y : {F} to {I}", I),
    (f"arith.bitcast %y : {F} to vector<4xi32>", "vector<4xi32>"),
    (f"math.copysign %y, %x : {F}", F),
    (f"math.powf %y, %x : {F}", F),
]


def test_each_op_agrees_with_its_twin():
    types = ", ".join(type_ for _, type_ in OPS)
    module = f"""func.func @main(%i: {I}, %j: {I}, %x: {F}, %y: {F}) -> ({types}) {{
      {" ".join(f"%{number} = {text}" for number, (text, _) in enumerate(OPS))}
      return {", ".join(f"%{number}" for number in range(len(OPS)))} : {types}
    }}"""
    inputs = ([-7, 0, 1000, 3], [2, 15, 5, 3], [2.5, -1.5, np.nan, 3.0], [1.0, 2.0, -3.5, 3.0])
    with runner(module, "builtin.module(convert-math-to-llvm,convert-arith-to-llvm)") as stages:
        assert "arith." not in stages.trace.stages[2].ir.text
        before, after = (stages.interpret(stage, inputs) for stage in (0, 2))
    assert (before.reason or before.status, after.reason or after.status) == ("ok", "ok")
    for op, old, new in zip(OPS, before.results, after.results, strict=True):
        np.testing.assert_array_equal(new, old, err_msg=op[0], strict=True)


FUNCTION = """
llvm.func @"{name}"(%x: i32) -> i32 {{
  %size = llvm.mlir.constant(16 : i64) : i64
  %p = llvm.call @malloc(%size) : (i64) -> !llvm.ptr
  %second = llvm.getelementptr %p[1] : (!llvm.ptr) -> !llvm.ptr, i32
  llvm.store %x, %p : i32, !llvm.ptr
  {body}
  llvm.return %r : i32
}}"""
PRELUDE = """llvm.func @malloc(i64) -> !llvm.ptr
llvm.func @free(!llvm.ptr)
llvm.mlir.global constant @table(7 : i32) : i32"""
LOAD = "\n%r = llvm.load {} : !llvm.ptr -> i32"
FREE = "llvm.call @free({}) : (!llvm.ptr) -> ()\n"
AT = "%q = llvm.getelementptr {} : (!llvm.ptr) -> !llvm.ptr, i32\n"
#: The body, then the kind and the op that did it.
FAULTS = {
    "fresh": (LOAD.format("%second"), "uninitialised llvm.load"),
    "past the end": (AT.format("%p[4]") + LOAD.format("%q"), "out-of-bounds llvm.load"),
    "there and back": (AT.format("inbounds %p[5]") + AT.format("%q[-5]").replace("%q =", "%back =") + LOAD.format("%back"), "out-of-bounds llvm.getelementptr"),
    "wraps": (AT.format("nuw %second[-1]") + LOAD.format("%q"), "undefined llvm.getelementptr"),
    "null": ("%q = llvm.mlir.zero : !llvm.ptr" + LOAD.format("%q"), "out-of-bounds llvm.load"),
    "alignment": (LOAD.format("%p {alignment = 32}"), "undefined llvm.load"),
    "after free": (FREE.format("%p") + LOAD.format("%p"), "use-after-free llvm.load"),
    "inside": (FREE.format("%second") + LOAD.format("%p"), "invalid-free llvm.call"),
    "constant": ("%q = llvm.mlir.addressof @table : !llvm.ptr\n llvm.store %x, %q : i32, !llvm.ptr" + LOAD.format("%q"), "undefined llvm.store"),
    "overlap": ('%n = llvm.mlir.constant(8 : i64) : i64\n "llvm.intr.memcpy"(%second, %p, %n) <{isVolatile = false}> : (!llvm.ptr, !llvm.ptr, i64) -> ()' + LOAD.format("%p"), "undefined llvm.intr.memcpy"),
    "member": ("%s = llvm.mlir.poison : !llvm.struct<(i32, i32)>\n %t = llvm.insertvalue %x, %s[0] : !llvm.struct<(i32, i32)>\n %r = llvm.extractvalue %t[1] : !llvm.struct<(i32, i32)>", "undefined llvm.mlir.poison"),
    "assumption": ('%no = llvm.icmp "ne" %x, %x : i32\n llvm.intr.assume %no : i1' + LOAD.format("%p"), "undefined llvm.intr.assume"),
}  # fmt: skip


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_through_a_pointer(name):
    ir = read(PRELUDE + "".join(FUNCTION.format(name=key, body=body) for key, (body, _) in FAULTS.items()))
    run = interpret(ir, name, [np.array(7, np.int32)])
    assert run.fault, run.reason
    assert f"{run.fault.kind} {ir.tree.ops[run.fault.op].name}" == FAULTS[name][1]


@pytest.mark.parametrize("options", ["", "{use-bare-ptr-memref-call-conv}"])
def test_lowered_memory_can_be_widened_and_keeps_its_leaks(options):
    module = """func.func @main(%m: memref<2xf32>) -> memref<2xf32> {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %lost = memref.alloc() : memref<5xf32>
      %r = memref.alloc() : memref<2xf32>
      %a = memref.load %m[%c0] : memref<2xf32>
      %b = memref.load %m[%c1] : memref<2xf32>
      %sum = arith.addf %a, %b : f32
      memref.store %sum, %m[%c0] : memref<2xf32>
      memref.copy %m, %r : memref<2xf32> to memref<2xf32>
      return %r : memref<2xf32>
    }"""
    passes = f"finalize-memref-to-llvm,convert-arith-to-llvm,convert-func-to-llvm{options},reconcile-unrealized-casts"
    stages, given = trace(module, passes).stages, np.array([2**24, 1], np.float32)
    for stage in stages:
        run = interpret(stage.ir, "main", [given], widen=True, signature=find_signature(stages[0].ir, "main"))
        assert (run.reason, run.fault) == ("", None)
        assert run.results[0].tolist() == run.buffers[0].tolist() == [2**24 + 1, 1]
        assert ([leak.bytes for leak in run.leaks], run.ownership[0].kind) == ([20], "fresh")


def test_the_state_of_a_lowered_global_is_read():
    module = """memref.global "private" @g : memref<2x2xi32> = dense<[[1, 2], [3, 4]]>
    func.func @main(%x: i32) {
      %g = memref.get_global @g : memref<2x2xi32>
      affine.store %x, %g[1, 0] : memref<2x2xi32>
      return
    }"""
    stages = trace(module, "lower-affine,convert-to-llvm").stages
    run = interpret(stages[-1].ir, "main", [np.array(9)], signature=find_signature(stages[0].ir, "main"))
    assert run.state["g"].tolist() == [[1, 2], [9, 4]]


@pytest.mark.parametrize(("place", "fault"), [("%k", None), ("%one", "race")])
def test_threads_race_only_on_the_same_byte(place, fault):
    ir = read(f"""func.func @main(%x: i32) -> i32 {{
      %one = llvm.mlir.constant(1 : i8) : i8
      %p = llvm.alloca %one x i32 : (i8) -> !llvm.ptr
      llvm.store %x, %p : i32, !llvm.ptr
      affine.parallel (%i) = (0) to (4) {{
        %k = arith.index_cast %i : index to i8
        %q = llvm.getelementptr %p[{place}] : (!llvm.ptr, i8) -> !llvm.ptr, i8
        llvm.store %k, %q : i8, !llvm.ptr
      }}
      %r = llvm.load %p : !llvm.ptr -> i32
      return %r : i32
    }}""")
    run = interpret(ir, "main", [np.array(-1)])
    assert (run.fault and run.fault.kind, run.results) == (fault, () if fault else (0x03020100,))

"""What traced code records, against the interpreter, and the stores that it finds."""

from contextlib import closing, contextmanager

import numpy as np
import pytest

from tests.execute.jit.direct import stages
from tests.execute.jit.programs import TOOLCHAINS
from workbench.execute.executor import Call
from workbench.execute.interpreter import interpret
from workbench.execute.jit.compiler import Compiler
from workbench.execute.jit.tracing import Tracer
from workbench.execute.model import RunOptions
from workbench.execute.recording import StepRecorder
from workbench.execute.signature import check_inputs, find_signature, functions
from workbench.monitor import Monitor
from workbench.toolchain.choose import open_toolchain

VALUES = """
func.func @main(%t: tensor<?x3xf32>, %m: memref<4xi32>, %x: i32) -> tensor<?x3xf32> {
  %square = arith.mulf %t, %t : tensor<?x3xf32>
  %wide = vector.broadcast %x : i32 to vector<2x3xi32>
  %same = arith.cmpi eq, %wide, %wide : vector<2x3xi32>
  %less = arith.subi %x, %x : i32
  %half = memref.alloc() : memref<4xi32>
  %view = memref.subview %half[0] [2] [2] : memref<4xi32> to memref<2xi32, strided<[2]>>
  linalg.fill ins(%x : i32) outs(%view : memref<2xi32, strided<[2]>>)
  linalg.fill ins(%less : i32) outs(%m : memref<4xi32>)
  memref.dealloc %half : memref<4xi32>
  return %square : tensor<?x3xf32>
}"""
RUNNING_SUM = """
func.func @main(%m: memref<6xi32>) {
  affine.for %i = 1 to 6 {
    %before = affine.load %m[%i - 1] : memref<6xi32>
    %own = affine.load %m[%i] : memref<6xi32>
    %sum = arith.addi %before, %own : i32
    affine.store %sum, %m[%i] : memref<6xi32>
  }
  return
}"""


@contextmanager
def tracer(text, *inputs, toolchain="default"):
    spec = TOOLCHAINS[toolchain]()
    (ir,) = stages(text, spec=spec)
    signature = find_signature(ir, "main")
    call = Call(ir, signature, check_inputs(signature, inputs), RunOptions(trusted=False))
    with closing(Compiler(open_toolchain(spec), Monitor())) as compiler:
        yield Tracer(compiler, call, functions(ir.tree)["main"], set(range(len(ir.tree.ops))))


@pytest.mark.parametrize("toolchain", ["default", "opt19"])
def test_compiled_code_records_what_the_interpreter_does(toolchain):
    inputs = np.arange(6, dtype=np.float32).reshape(2, 3), [1, 2, 3, 4], 7
    with tracer(VALUES, *inputs, toolchain=toolchain) as traced:
        recording, call = traced.record(0xFF, 0x5A), traced.call
    expected = StepRecorder(functions(call.ir.tree)["main"])
    assert interpret(call.ir, "main", call.arguments, listener=expected).status == "ok"
    pairs = [
        pair
        for op, step in expected.steps.items()
        for pair in zip(step.products, recording.steps[op].products, strict=False)
    ]
    assert len(pairs) == 6
    for theirs, ours in pairs:
        defined = True if theirs.undefined is None else ~theirs.undefined
        np.testing.assert_array_equal(ours.array[defined], theirs.array[defined], strict=True)
        np.testing.assert_array_equal(ours.undefined, theirs.undefined)


def test_a_store_comes_with_the_reads_of_its_own_trip():
    with tracer(RUNNING_SUM, [1, 2, 3, 4, 5, 6]) as traced:
        (final,) = traced.record(0xFF, 0x5A).final
        write = traced.last_write(*traced.locate(final, (3,), 0xFF), 0xFF)
        before, own = write.reads
        assert (traced.call.ir.tree.ops[write.op].name, write.byte) == ("affine.store", 10)
        assert (before.data[0], own.data[0]) == (6, 4)
        assert traced.last_write(before.address, before.time, 0xFF).byte == 6
        assert traced.last_write(own.address, own.time, 0xFF) is None

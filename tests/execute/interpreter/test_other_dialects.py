"""shape, async and ml_program give what they give once they are lowered."""

import numpy as np
import pytest

from tests.execute.interpreter.harness import outputs, run
from tests.support import trace
from workbench.execute.interpreter import interpret

SHAPES = """!s = tensor<?xindex>
func.func @main(%x: tensor<?x1xf32>, %y: tensor<?x?x?xf32>) -> (!s, index, index, !s, i1) {
  %a = shape.shape_of %x : tensor<?x1xf32> -> !s
  %b = shape.shape_of %y : tensor<?x?x?xf32> -> !s
  %w = shape.cstr_broadcastable %a, %b : !s, !s
  %both = shape.assuming %w -> !s {
    %c = shape.broadcast %a, %b : !s, !s -> !s
    shape.assuming_yield %c : !s
  }
  %last = arith.constant -1 : index
  %one = arith.constant 1 : index
  %count = shape.num_elements %both : !s -> index
  %size = shape.get_extent %both, %one : !s, index -> index
  %head, %tail = "shape.split_at"(%both, %last) : (!s, index) -> (!s, !s)
  %same = shape.shape_eq %both, %b : !s, !s
  return %both, %count, %size, %head, %same : !s, index, index, !s, i1
}"""
TASKS = """func.func @main(%m: memref<64xindex>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %end = arith.constant 64 : index
  %token, %value = async.execute -> !async.value<index> { async.yield %end : index }
  %n = async.await %value : !async.value<index>
  scf.parallel (%i) = (%c0) to (%n) step (%c1) { memref.store %i, %m[%i] : memref<64xindex> }
  return
}"""
COUNTER = """ml_program.global private mutable @count(dense<5> : tensor<i32>) : tensor<i32>
func.func @main(%x: tensor<i32>) -> tensor<i32> {
  %old = ml_program.global_load @count : tensor<i32>
  %new = arith.addi %old, %x : tensor<i32>
  ml_program.global_store @count = %new : tensor<i32>
  %r = ml_program.global_load @count : tensor<i32>
  return %r : tensor<i32>
}"""
CASES = {
    "shape": (SHAPES, "shape-to-shape-lowering,convert-shape-constraints,canonicalize,convert-shape-to-std", [np.zeros((3, 1)), np.zeros((2, 1, 4))], [[2, 3, 4], 24, 3, [2, 3], False]),
    "async": (TASKS, "async-parallel-for{num-workers=4 min-task-size=1}", [np.zeros(64, int)], [list(range(64))]),
    "ml_program": (COUNTER, "mlprogram-pipeline-globals", [np.array(2)], [7]),
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_every_stage_gives_the_same(name):
    module, pipeline, inputs, wanted = CASES[name]
    traced = trace(module, pipeline)
    assert not traced.failed and traced.stages[-1].changed
    for stage in traced.stages:
        assert outputs(interpret(stage.ir, "main", inputs))[0] == wanted


def test_a_constraint_on_shapes_is_an_assertion():
    fault = run(SHAPES, np.zeros((3, 1)), np.zeros((2, 2, 4))).fault
    assert (fault.kind, fault.message) == ("assertion", "shape.cstr_broadcastable fails for 3x1 and 2x2x4")

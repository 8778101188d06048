"""The value of any op, or of the op round it, beside the one before the pass."""

import numpy as np
import pytest

import workbench as wb
from workbench.ir.locations import OpRef
from workbench.localize.stage.values import nearest_value
from workbench.monitor import Monitor
from workbench.trace.lineage import Lineage

#: Too long for the interpreter's budget, and with a dependence that it cannot vectorise.
LONG = """
func.func @main(%x: i32) -> i32 {
  %from = arith.constant 0 : index
  %to = arith.constant 20000000 : index
  %step = arith.constant 1 : index
  %last = scf.for %i = %from to %to step %step iter_args(%h = %x) -> i32 {
    %next = arith.xori %h, %x : i32
    %more = arith.ori %next, %x : i32
    scf.yield %more : i32
  }
  %twice = arith.addi %last, %last : i32
  return %twice : i32
}"""
SUM = """
func.func @main(%a: tensor<4xf32>) -> tensor<4xf32> {
  %empty = tensor.empty() : tensor<4xf32>
  %sum = linalg.add ins(%a, %a : tensor<4xf32>, tensor<4xf32>) outs(%empty : tensor<4xf32>) -> tensor<4xf32>
  return %sum : tensor<4xf32>
}"""


def value(case, stage, name):
    op = next(op for op in case.stages[stage].tree.ops if op.name == name)
    before = (stage - 1, Lineage(case.triage.trace).diff(stage - 1, stage)) if stage else None
    return nearest_value(case.triage, OpRef(stage, op.id), before, Monitor())


def test_compiled_code_gives_the_values_that_the_interpreter_does_not_reach():
    case = wb.triage(LONG, "cse", inputs=[21], execute=False)
    inner, _ = value(case, 0, "arith.ori")
    assert (inner.op.name, inner.parts[0].array) == ("scf.for", 21)
    assert value(case, 0, "arith.addi")[0].parts[0].array == 42


@pytest.mark.parametrize(("stage", "asked"), [(1, "arith.addf"), (2, "linalg.generic")])
def test_a_rewritten_op_stands_beside_the_one_that_it_came_from(stage, asked):
    pipeline = "linalg-generalize-named-ops, one-shot-bufferize{bufferize-function-boundaries}"
    case = wb.triage(SUM, pipeline, inputs=[np.arange(4, dtype=np.float32)], execute=False)
    new, old = value(case, stage, asked)
    now, then = new.beside(old)[0]
    assert new.op.name == "linalg.generic"
    assert now.array.tolist() == then.array.tolist() == [0, 2, 4, 6]
    assert value(case, 0, "tensor.empty")[0].parts[0].undefined.all()

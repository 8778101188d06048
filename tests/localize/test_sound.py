"""A sample of the sound variations and of the planted faults. `make bench` runs them all."""

import random

import pytest

import workbench as wb
from benchmarks import injection, planting, sound
from tests.support import data_file, model_trace


@pytest.mark.parametrize(
    ("name", "type_"),
    [
        ("split a long sum", "f32"),
        ("split a long sum", "bf16"),
        ("split a matmul's sum", "f16"),
        ("vectorise a sum in loops", "bf16"),
        ("tile and vectorise", "f32"),
    ],
)
def test_a_new_order_raises_no_alarm(name, type_):
    case = sound.triage(name, type_)
    assert case.finding.verdict == "ok", case


def test_a_new_order_is_precision_past_the_users_tolerance():
    module, pipeline = sound.VARIATIONS["split a long sum"]
    finding = wb.triage(module.replace("T", "f32"), pipeline[:1], rtol=0, atol=0).finding
    assert (finding.verdict, finding.culprit.stage) == ("precision", 1)
    assert "new order" in finding.summary


@pytest.mark.parametrize(
    ("kind", "after"),
    [("wrong index map", 4), ("wrong bound", 28), ("lost fill", 13), ("early free", 30), ("lost free", 42)],
)
def test_a_planted_fault_in_a_model(kind, after):
    trace = model_trace("mlp")
    plant = planting.choose(kind, trace.stages[after].ir.tree, random.Random(3))
    passes = [*trace.passes[:after], plant.as_pass(), *trace.passes[after:]]
    case = wb.triage(data_file("models/mlp.mlir"), passes, inputs=data_file("models/mlp.in.npz"))
    assert case.finding.culprit.stage == after + 1, case
    assert injection.names_the_op(case.triage, after + 1, plant), case

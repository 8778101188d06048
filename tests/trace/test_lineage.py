from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache

import pytest

from tests.support import model_trace, trace
from workbench.errors import WorkbenchError
from workbench.ir.locations import OpRef
from workbench.ir.snapshot import Snapshot
from workbench.trace.lineage import Lineage

MODULE = """\
func.func @f(%a: i32, %h: memref<4xbf16>) -> i32 {
  %0 = arith.muli %a, %a : i32 loc("model.py":7:3)
  %1 = arith.muli %a, %a : i32
  %2 = arith.addi %0, %1 : i32
  return %2 : i32
}"""


@cache
def traced():
    return trace(MODULE, "builtin.module(symbol-dce, cse, symbol-dce, convert-arith-to-llvm)")


def ref(stage, name, number=0):
    return OpRef(stage, [op.id for op in traced().stages[stage].ir.tree.ops if op.name == name][number])


@pytest.mark.parametrize("labels", [True, False])
def test_an_op_goes_back_to_both_its_duplicates(labels):
    lineage = Lineage(replace(traced(), relocated=labels))
    last = ref(4, "llvm.mul")
    assert [(link.ref, link.inferred) for link in lineage.history(last)] == [
        (ref(2, "arith.muli"), not labels),
        (ref(0, "arith.muli"), not labels),
        (ref(0, "arith.muli", 1), True),
    ]
    assert (lineage.made_by(last), lineage.made_by(ref(3, "arith.muli"))) == (4, 0)
    assert (str(lineage.source(last)), lineage.user_location(last)) == ("input.mlir:2", '"model.py":7:3')
    assert lineage.user_location(ref(4, "llvm.add")) is None
    duplicate = ref(1, "arith.muli", 1)
    assert [link.ref for link in lineage.descendants(duplicate)] == [ref(2, "arith.muli"), last]
    assert lineage.touched_by(duplicate) == lineage.touched_by(last) == (2, 4)
    assert lineage.touched_by(ref(0, "arith.addi")) == (4,)


def test_labels_spare_the_diffs(monkeypatch):
    monkeypatch.setattr("workbench.trace.lineage.diff", None)
    assert Lineage(traced()).source(ref(4, "llvm.add")).line == 4


def test_any_two_stages_compare_from_any_thread():
    lineage = Lineage(traced())
    with ThreadPoolExecutor(4) as pool:
        same = list(pool.map(lambda pair: lineage.diff(*pair).same, [(0, 1), (0, 4), (4, 0), (3, 2)] * 3))
    assert same == [True, False, False, True] * 3


def test_a_missing_stage_or_op_is_refused():
    stages = traced().stages
    text_only = replace(stages[2], ir=Snapshot(stages[2].ir.text, stages[2].ir.constants))
    lineage = Lineage(
        replace(traced(), stages=(*stages[:2], text_only, replace(stages[3], ir=None), stages[4]))
    )
    for call, words in [
        (lambda: lineage.diff(0, -1), "no stage -1"),
        (lambda: lineage.diff(0, 3), "left no module"),
        (lambda: lineage.origins(OpRef(0, 99)), "no op 99"),
        (lambda: lineage.origins(OpRef(2, 0)), "text only"),
    ]:
        with pytest.raises(WorkbenchError, match=words):
            call()
    assert lineage.diff(0, 2).method == "tokens"
    assert lineage.source(ref(4, "llvm.add")).line == 4


def test_a_model_traces_back_to_its_input_and_structure_mostly_agrees():
    model = model_trace("mlp")
    lineage, blind = Lineage(model), Lineage(replace(model, relocated=False))
    refs = [OpRef(len(model.stages) - 1, op.id) for op in model.stages[-1].ir.tree.ops]
    assert all(lineage.source(op) for op in refs)
    assert sum(lineage.source(op) == blind.source(op) for op in refs) > 0.8 * len(refs)

"""An edited stage, as the widget's handlers run it."""

import pytest

import workbench as wb
from tests.browser.samples import LOOPS
from tests.replay.material import swap_subtractions
from workbench.widgets.case_view import CaseView

RETURNS = """
func.func @main(%a: tensor<4xi32>, %b: tensor<4xi32>) -> tensor<4xi32> {
  %c = linalg.sub ins(%a, %b : tensor<4xi32>, tensor<4xi32>) outs(%a : tensor<4xi32>) -> tensor<4xi32>
  %empty = tensor.empty() : tensor<4xi32>
  %d = linalg.mul ins(%c, %b : tensor<4xi32>, tensor<4xi32>) outs(%empty : tensor<4xi32>) -> tensor<4xi32>
  return %d : tensor<4xi32>
}"""
OUT_PARAMETER = (
    "one-shot-bufferize{bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map},"
    "buffer-results-to-out-params{modify-public-functions hoist-static-allocs},"
    "convert-linalg-to-loops, convert-scf-to-cf, convert-to-llvm, reconcile-unrealized-casts"
)


def edited(view, stage, path, old="", new=""):
    path.write_text(view.triage.trace.stages[stage].ir.text.replace(old, new))
    view._handlers["edit"](view._session["current"], stage, str(path), True)
    return view.triage


def test_a_stage_in_llvm_is_called_as_the_passes_before_it_left_its_signature(tmp_path):
    view = CaseView(wb.triage(RETURNS, OUT_PARAMETER).triage)
    wrong = edited(view, 5, tmp_path / "a.mlir", "llvm.sub", "llvm.xor")
    assert (wrong.finding.verdict, wrong.finding.culprit.name) == ("miscompile", "your_edit")
    assert edited(view, 1, tmp_path / "a.mlir", "llvm.xor", "llvm.sub").finding.verdict == "ok"
    again = wb.load(wb.Case(wrong).save(tmp_path / "edit.zip")).replay()
    assert again.outcome == "reproduced"


def test_a_later_pass_is_blamed_at_its_own_stage_and_can_be_switched_off(tmp_path):
    module = (
        "func.func @main(%a: i32, %b: i32) -> i32 {\n  %c = arith.subi %a, %b : i32\n  return %c : i32\n}"
    )
    view = CaseView(wb.triage(module, ["cse", "symbol-dce", "cse", swap_subtractions]).triage)
    finding = edited(view, 2, tmp_path / "a.mlir").finding
    assert (finding.culprit.stage, finding.places[0].name, finding.places[0].source.line) == (
        3,
        "arith.subi",
        2,
    )
    view._handlers["vary"](view._session["current"], [{"stage": 3, "on": False}])
    assert [stage.name for stage in view.triage.trace.stages] == ["input", "your_edit", "cse"]
    assert view.triage.finding.verdict == "ok"


def test_an_edit_does_not_run_the_python_of_a_bundle_without_trust(tmp_path):
    bundle = wb.triage(LOOPS, ["cse", swap_subtractions], execute=False).save(tmp_path / "theirs.zip")
    with pytest.raises(wb.WorkbenchError, match="trust"):
        edited(CaseView(wb.load(bundle).triage), 1, tmp_path / "a.mlir")

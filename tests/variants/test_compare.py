import json
import re
import time
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

import workbench as wb
from tests.support import program
from tests.variants.planted import planted
from tests.variants.test_driver import BUFFERIZE, FOLD, W, X, fold_then_twice, in_numpy
from workbench.cli.app import app
from workbench.replay.comparison import save_comparison

SCALE = """
func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
  %half = arith.constant dense<0.3> : tensor<8xf32>
  %y = arith.mulf %x, %half : tensor<8xf32>
  return %y : tensor<8xf32>
}
"""
LOOPS = ["convert-elementwise-to-linalg", BUFFERIZE, "func.func(convert-linalg-to-loops)"]
TO_LLVM = ["expand-strided-metadata", "convert-scf-to-cf", "convert-to-llvm", "reconcile-unrealized-casts"]
ODD_NAME = "<b>a|b</b> *c*"


def scale(x):
    return x * np.float32(0.3)


@pytest.fixture(scope="module")
def mixed():
    variants = {
        "numpy": scale,
        "off": lambda x: x * 0.31,
        "loops": [*LOOPS, *TO_LLVM],
        ODD_NAME: [LOOPS[0], "cse", BUFFERIZE, "func.func(convert-linalg-to-affine-loops)"],
        "dropped": ["cse", planted("drop_scaling"), *LOOPS],
        "broken": [planted("drop_copy")],
    }
    return wb.compare(SCALE, variants, repeats=7, max_error={"loops": 1e-6})


def test_each_variant_gets_its_state_and_figures(mixed):
    states = {name: variant.state for name, variant in mixed.items()}
    assert states == {
        "numpy": "right",
        "off": "wrong",
        "loops": "right",
        ODD_NAME: "right",
        "dropped": "wrong",
        "broken": "failed",
    }
    assert mixed.outcome == "failed"
    assert (mixed["loops"].error, len(mixed["loops"].times.samples)) == (0, 7)
    assert mixed["dropped"].error == pytest.approx(0.7 / 0.3, rel=1e-4)
    assert mixed["off"].error == pytest.approx(1 / 30, rel=1e-3)
    assert mixed.speedups["loops"] == mixed["numpy"].times.median / mixed["loops"].times.median
    assert mixed.speedups["dropped"] is mixed.speedups["broken"] is None
    assert [(each.variant, each.outcome) for each in mixed.measured.thresholds] == [("loops", "ok")]


def test_a_variant_that_fails_names_its_pass_and_has_its_case(mixed):
    assert "Pass 2, drop_scaling, changed the result" in mixed["dropped"].problem
    assert mixed.cases["broken"].finding.verdict == "pass-failure"
    assert "comparison.cases['dropped']" in repr(mixed)


def test_it_says_what_our_own_lowering_had_to_do(mixed):
    assert mixed["loops"].times.lowered == ()
    assert "affine" in mixed[ODD_NAME].times.lowered
    assert "our reference lowering converted affine" in repr(mixed)


def test_pipelines_part_where_their_ir_does_and_not_where_their_passes_do(mixed):
    parting = mixed[ODD_NAME].parting
    assert (parting.other, parting.stage, parting.other_stage) == ("loops", 4, 3)
    assert "affine.for" in parting.summary


def test_a_pass_that_one_pipeline_adds_is_shown_by_itself(mixed, tmp_path):
    text = mixed.report(tmp_path / "a.md").read_text()
    assert "<html" not in text and re.search(r"drop.*, which loops does not run there: .*arith.mulf", text)
    assert "linalg.generic" not in re.search(r"does not run there.*", text)[0]
    variants = {"more": [planted("drop_scaling"), *LOOPS], "fewer": LOOPS}
    assert "leaving out stage 1" in repr(wb.compare(SCALE, variants, repeats=5))


def test_a_command_in_the_advice_is_set_as_code(mixed, tmp_path):
    assert "<code>workbench triage</code>" in mixed.report(tmp_path / "a.html").read_text()


def test_names_stay_text(mixed, tmp_path):
    page = mixed.report(tmp_path / "report.html").read_text()
    assert "<b>a|b" not in page + mixed._repr_html_()
    assert "&lt;b&gt;a|b" in page
    assert r"| \<b\>a\|b\</b\> \*c\* | right |" in mixed.markdown()


def test_a_saved_comparison_loads_as_it_was(mixed, tmp_path):
    path = mixed.save(tmp_path / "saved.zip")
    loaded = wb.load(path)
    assert (loaded.json(), loaded.markdown()) == (mixed.json(), mixed.markdown())
    result = CliRunner().invoke(app, ["compare", str(path), "--json"])
    assert (result.exit_code, json.loads(result.stdout)) == (1, mixed.json())
    assert "holds a comparison" in str(CliRunner().invoke(app, ["replay", str(path)]).exception)
    save_comparison(replace(mixed.measured, variants=mixed.measured.variants[:2], baseline="nobody"), path)
    with pytest.raises(wb.WorkbenchError, match="damaged"):
        wb.load(path)


def test_the_three_forms_of_a_convolution_agree_and_differ_in_who_owns_the_result():
    comparison = wb.demo("ownership")
    assert (comparison.outcome, [variant.error for variant in comparison.values()]) == ("ok", [0, 0, 0])
    text = repr(comparison)
    assert "reads it before it writes it" in text.partition("returned:")[0]
    assert "returned:\n  - Result 0 is fresh" in text
    assert "alias of argument 2" in text.partition("loops:")[2]


def test_a_module_that_differs_from_the_baseline_blames_no_pass():
    comparison = wb.compare(
        SCALE, {"a": "cse", "b": {"module": SCALE.replace("0.3", "0.4"), "pipeline": "cse"}}, repeats=1
    )
    assert (comparison["a"].state, comparison["b"].state, comparison["b"].parting) == ("right", "wrong", None)
    assert comparison.cases["b"].finding.verdict == "input-fault"
    assert comparison["b"].error == pytest.approx(1 / 3, rel=1e-4)


def test_the_users_tolerance_lets_a_narrower_type_pass():
    variants = {"rounded": [planted("round_weights")]}
    options = {"entry": "fold", "inputs": [W], "repeats": 1}
    assert wb.compare(FOLD, variants, **options).cases["rounded"].finding.verdict == "precision"
    assert wb.compare(FOLD, variants, rtol=0.01, **options).outcome == "ok"


def test_a_driver_is_checked_as_a_whole_and_its_last_call_is_timed():
    comparison = wb.compare(
        FOLD, {"numpy": in_numpy, "mlir": BUFFERIZE}, driver=fold_then_twice, inputs=[W, X], repeats=3
    )
    assert comparison.outcome == "ok"
    assert comparison["mlir"].error < 1e-6
    assert comparison["mlir"].times.setup_seconds > 0


def test_the_command_line_is_a_gate_across_toolchains(tmp_path):
    (tmp_path / "scale.mlir").write_text(SCALE)
    (tmp_path / "model.py").write_text("def scale(x):\n    return x.astype(float) * 0.3\n")
    arguments = [f"{tmp_path}/scale.mlir", "--function", f"numpy={tmp_path}/model.py:scale", "-v", "old=cse"]
    arguments += ["--set", f"old.opt={program('mlir-opt-22')}", "--min-speedup", "1e9", "--repeats", "5"]
    result = CliRunner().invoke(app, ["compare", *arguments, "--markdown", "--save", f"{tmp_path}/saved.zip"])
    assert result.exit_code == 1
    assert "| old | right |" in result.stdout
    assert "**failed:** old needs a speed-up of at least 1e+09x" in result.stdout
    assert wb.load(tmp_path / "saved.zip").cases["old"].triage.trace.toolchain.kind == "opt"


def test_stages_are_timed_one_by_one_and_all_together():
    case = wb.triage(SCALE, ["cse", LOOPS[0], planted("drop_scaling"), BUFFERIZE])
    assert len(case.stages[2].time(np.ones(8, np.float32), warmup=0, repeats=4).samples) == 4
    stages = case.time(repeats=3)
    assert [(each.stage, bool(each.times)) for each in stages] == [(0, True), (2, True), (3, False)]
    assert "it is wrong" in repr(stages)


@pytest.mark.parametrize(
    ("variants", "options", "message"),
    [
        (["cse"], {}, "Name the variants"),
        ({"f": scale}, {}, "All variants are Python functions"),
        ({"a\nb": "cse"}, {}, "name must be a line"),
        ({"a": {"pipline": "cse"}}, {}, "Variant 'a': it cannot set 'pipline'. Did you mean 'pipeline'"),
        ({"a": {"pipeline": "cse", "threads": 0}}, {}, "threads must be"),
        ({"a": "cse", "b": "no-such-pass"}, {}, "Variant 'b'"),
        ({"a": "cse"}, {"baseline": "b"}, "no variant 'b'"),
        ({"a": "cse"}, {"repeats": 0}, "repeats must be"),
        ({"a": "cse"}, {"min_speedup": 2}, "needs a variant beside the baseline"),
        ({"a": "cse", "b": "cse"}, {"max_error": float("nan")}, "max_error must be"),
        ({"a": "cse"}, {"inputs": [np.ones(8, np.float32)] * 2}, "no variant takes more than 1"),
        ({"f": time.time, "a": "cse"}, {}, "Variant 'f': Its function raised TypeError"),
        ({"f": lambda x: x[:4], "a": "cse"}, {}, "Variant 'f': .* shape"),
    ],
)
def test_bad_variants_get_a_clear_error(variants, options, message):
    with pytest.raises(wb.WorkbenchError, match=message):
        wb.compare(SCALE, variants, **options)

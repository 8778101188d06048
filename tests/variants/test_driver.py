import json
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import workbench as wb
from tests.variants.planted import planted
from workbench.cli.app import app

FOLD = Path(__file__).with_name("fold.mlir")
BUFFERIZE = (
    "one-shot-bufferize{bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map}"
)
RANDOM = np.random.default_rng(0)
W, X = (RANDOM.standard_normal(shape).astype(np.float32) for shape in [(6, 8), (4, 8)])

IN_PLACE = """
memref.global "private" @table : memref<4xi32> = uninitialized
func.func @fold(%w: memref<4xi32>) {
  %table = memref.get_global @table : memref<4xi32>
  memref.copy %w, %table : memref<4xi32> to memref<4xi32>
  return
}
func.func @entry(%i: index, %out: memref<i32>) {
  %table = memref.get_global @table : memref<4xi32>
  %value = memref.load %table[%i] : memref<4xi32>
  %old = memref.load %out[] : memref<i32>
  %sum = arith.addi %old, %value : i32
  memref.store %sum, %out[] : memref<i32>
  return
}
"""


def fold_then_twice(call, w, x):
    packed = call("fold", w)
    call("entry", x, packed)
    return call("entry", x, packed)


def in_numpy(w, x):
    return x @ (0.5 * w.T) + 1


def sum_of_two(call):
    out = np.array(100, np.int32)
    call("fold", np.array([1, 2, 3, 4], np.int32))
    call("entry", 1, out)
    assert out == 102
    call("entry", 3, out)
    return out


def triage(*passes, **options):
    return wb.triage(FOLD, list(passes), driver=fold_then_twice, inputs=[W, X], **options)


def test_a_sound_pipeline_is_right_in_both_executors_with_its_global_kept():
    case = triage(BUFFERIZE, "buffer-deallocation-pipeline", expect=in_numpy)
    assert (case.finding.verdict, case.finding.unchecked, case.triage.notes) == ("ok", (), ())
    for executor in ("jit", "interpreter"):
        np.testing.assert_allclose(case.stages[1].run(executor=executor)[0], in_numpy(W, X), atol=1e-5)


def test_a_fault_in_the_first_entry_is_traced_and_its_bundle_replays_without_the_function(tmp_path):
    case = triage("linalg-generalize-named-ops", planted("drop_scaling"), BUFFERIZE)
    assert (case.finding.verdict, case.finding.culprit.stage) == ("miscompile", 2)
    assert case.finding.places[0].name in ("linalg.generic", "linalg.yield")
    assert "result 1 is result 0 of call 1 (@fold)" in case.triage.notes[0].text
    loaded = wb.load(case.save(tmp_path / "bug.zip"))
    assert loaded.triage.job.checks.driver is None
    assert loaded.replay(trust=True).outcome == "reproduced"
    assert len(loaded.reduce(trust=True, seconds=0).stages) == 2


def test_a_lost_store_shows_in_the_global_after_one_call_and_in_the_result_of_the_second():
    alone = wb.triage(FOLD, [planted("drop_store")], entry="entry", inputs=[X, W.T]).finding
    assert [mismatch.description for mismatch in alone.mismatches] == ["Global @calls is 0 where 1 is right."]
    assert triage(planted("drop_store")).finding.verdict == "miscompile"


def test_rounding_is_told_from_corruption():
    assert triage(planted("round_weights")).finding.verdict == "precision"


def test_buffers_are_updated_in_place_and_a_memory_fault_names_its_call():
    assert wb.triage(IN_PLACE, "cse", driver=sum_of_two, expect=[106]).finding.verdict == "ok"
    assert wb.triage(IN_PLACE, "cse", driver=sum_of_two, expect=[104]).finding.verdict == "input-fault"
    finding = wb.triage(IN_PLACE, [planted("drop_copy")], driver=sum_of_two).finding
    assert (finding.verdict, finding.culprit.stage) == ("memory", 1)
    assert "in call 2, of @entry" in finding.summary


def test_an_array_that_the_driver_changes_between_calls_is_a_new_input():
    def driver(call):
        w = np.arange(4, dtype=np.int32)
        out = np.array(0, np.int32)
        for _ in range(2):
            call("fold", w)
            call("entry", 3, out)
            w *= 10
        return out

    assert wb.triage(IN_PLACE, "cse", driver=driver).stages[0].run()[0] == 33


def test_a_driver_that_misuses_the_module_blames_no_pass():
    finding = wb.triage(
        IN_PLACE, [planted("drop_store")], driver=lambda call: call("entry", 9, np.array(0, np.int32))
    ).finding
    assert (finding.verdict, finding.culprit) == ("input-fault", None)


@pytest.mark.parametrize(
    ("driver", "options", "message"),
    [
        (lambda call: None, {}, "made no call"),
        (lambda call: 1 / 0, {}, "ZeroDivisionError"),
        (lambda call: call("fould", W), {}, "Did you mean 'fold'"),
        (lambda call: call("fold", X), {}, "needs the shape"),
        (lambda call: call("fold", W) + 1, {"expect": [W.T]}, "just as `call` gave"),
        (fold_then_twice, {"entry": "fold"}, "names its entries itself"),
        ("nowhere.py:driver", {}, "no file nowhere.py"),
        (3, {}, "must be a function"),
    ],
)
def test_a_bad_driver_gets_a_clear_error(driver, options, message):
    with pytest.raises(wb.WorkbenchError, match=message):
        wb.triage(FOLD, "cse", driver=driver, **options)


def test_the_command_line_takes_a_driver_from_a_file(tmp_path):
    (tmp_path / "run.py").write_text("def go(call, w, x):\n    return call('entry', x, call('fold', w))\n")
    np.savez(tmp_path / "in.npz", W, X)
    arguments = ["--driver", f"{tmp_path}/run.py:go", "--inputs", f"{tmp_path}/in.npz", "--json"]
    result = CliRunner().invoke(app, ["triage", str(FOLD), "-p", BUFFERIZE, *arguments])
    assert (result.exit_code, json.loads(result.stdout)["entry"]) == (0, "fold, @entry")

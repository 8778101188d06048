import json
from pathlib import Path

import numpy as np
import pytest

import workbench as wb
from tests.support import model_trace
from tests.views.unpacking import contents
from workbench.localize.model import Finding, Job, StageCheck, Triage
from workbench.trace.inputs import RecordedInput
from workbench.views.privacy import Scrubber
from workbench.views.report import write_report

WEIGHTS = np.arange(1000, 1200, dtype=np.float32)
SECRET = np.arange(200, dtype=np.float32) + 7777.25
MODULE = f"""
func.func @main(%x: memref<200xf32>) -> vector<200xf32> {{
  %w = arith.constant dense<"0x{WEIGHTS.tobytes().hex()}"> : vector<200xf32> loc("{Path.home()}/model.py":1:1)
  %v = affine.vector_load %x[0] : memref<200xf32>, vector<200xf32>
  %y = arith.mulf %v, %w {{file = "/home/someone/a.py"}} : vector<200xf32>
  return %y : vector<200xf32>
}}
"""


@pytest.fixture(scope="module")
def case():
    return wb.triage(MODULE, "lower-affine", inputs=[SECRET])


def test_weights_inputs_and_home_folders_stay_out(case, tmp_path):
    text, arrays = contents(case.report(tmp_path / "bug.html"))
    assert "~/a.py" in text and "model.py:1" in text and "someone" not in text
    assert f"{Path.home()}/model.py" not in text
    assert WEIGHTS[:8].tobytes().hex() not in text.lower()
    assert SECRET[:4].tobytes() not in arrays and "7777.25" not in text


def test_they_go_in_when_asked_for(case, tmp_path):
    text, arrays = contents(case.report(tmp_path / "bug.html", include_data=True))
    assert SECRET.tobytes() in arrays and WEIGHTS.tobytes().hex().upper().encode() in arrays
    assert "someone" not in text and b"someone" not in arrays


def test_a_report_that_cannot_be_written_says_so(case, tmp_path):
    with pytest.raises(wb.WorkbenchError, match="Cannot write"):
        case.report(tmp_path / "no-folder" / "bug.html")


def test_the_report_of_attention_leaves_room_for_outputs_within_1_mb(tmp_path):
    trace = model_trace("attention")
    checks = tuple(StageCheck("not run") for _ in trace.stages)
    write_report(Triage(Job(RecordedInput(trace)), trace, Finding("ok", ""), checks), tmp_path / "ok.html")
    assert (tmp_path / "ok.html").stat().st_size < 1_000_000 - 200_000 * 4 / 3


@pytest.mark.parametrize(
    ("text", "scrubbed"),
    [
        ('loc("/home/ann/x.py":1)', 'loc("~/x.py":1)'),
        ("-I/Users/ann/include", "-I~/include"),
        (json.dumps("C:\\Users\\ann\\x"), json.dumps("~\\x")),
        ("/srv/home/ann and /homework/x", "/srv/home/ann and /homework/x"),
        (f"{Path.home()}/x", "~/x"),
        ("in /tmp/pytest-of-ann/run-1/m.mlir:3", "in $TMPDIR/m.mlir:3"),
    ],
)
def test_home_folders_are_stripped(text, scrubbed):
    assert Scrubber().text(text) == scrubbed

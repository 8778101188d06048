"""A failure of our worker is no fault of the input or of a pass."""

import pytest

import workbench as wb
from workbench.errors import WorkbenchError

MODULE = "func.func @f(%x: i32) -> i32 {\n%y = arith.addi %x, %x : i32\n%z = arith.addi %x, %x : i32\nreturn %z : i32\n}"
HOOK = """
import os, sys

def sabotage(context):
    package = next(name for name in sys.modules if name.endswith(".mlir_api")).rpartition(".")[0]
    labels = __import__(package + ".labels", fromlist=["relocate"])
    relocate = labels.relocate
    labels.relocate = lambda op, stage, scratch: {fail} if stage == {stage} else relocate(op, stage, scratch)
"""


def triage(folder, fail, stage):
    (folder / "hook.py").write_text(HOOK.format(fail=fail, stage=stage))
    return wb.triage(MODULE, "cse,canonicalize", setup=f"{folder}/hook.py:sabotage")


@pytest.mark.parametrize("fail", ["os.abort()", "1 / 0"])
def test_a_worker_that_fails_after_a_pass_blames_nothing(tmp_path, fail):
    case = triage(tmp_path, fail, 1)
    assert (case.finding.verdict, case.finding.culprit) == ("inconclusive", None)
    assert "Please report this" in str(case)


def test_a_worker_that_dies_on_valid_input_does_not_call_it_invalid(tmp_path):
    with pytest.raises(WorkbenchError, match="while it printed a valid module"):
        triage(tmp_path, "os.abort()", 0)

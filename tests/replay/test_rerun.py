import json
import subprocess

import numpy as np
import pytest

import workbench as wb
from tests.replay.material import MODULE, cli, forge, miscompile, real, sound, traced
from tests.support import program
from workbench.case import Replay
from workbench.monitor import Monitor
from workbench.replay.rerun import replay_triage


@pytest.mark.parametrize("name", ["crop-after-shape-inference", "flipped-boolean-table", "geometric-rows"])
def test_a_real_case_is_reproduced_in_another_folder(name, tmp_path, monkeypatch):
    case, opt = real(name)
    case.save(tmp_path / "bug.zip")
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "bug.zip").rename(tmp_path / "elsewhere/moved.zip")
    monkeypatch.chdir(tmp_path / "elsewhere")
    replay = wb.load("moved.zip").replay(opt=opt)
    assert (replay.outcome, replay.first_difference, replay.environment) == ("reproduced", None, {})
    assert replay.finding.culprit == case.finding.culprit is not None


def test_a_fault_of_19_is_fixed_in_22_and_the_first_other_stage_is_shown():
    case, _ = real("in-place-overwrite-with-scalar")
    replay = case.replay(opt=program("mlir-opt-22"))
    assert (replay.outcome, replay.first_difference) == ("fixed", case.finding.culprit.stage)
    assert "22" in replay.environment["toolchain"][1]
    assert "+ " in replay.json()["first_difference"]["text"]


def test_a_missing_pass_or_dialect_is_unavailable(tmp_path):
    path = sound().save(tmp_path / "a.zip")
    replay = wb.load(forge(path, lambda m: m["job"]["passes"][0].update(name="long-gone"))).replay()
    assert (replay.outcome, "no pass 'long-gone'" in repr(replay)) == ("unavailable", True)
    module = "func.func @main(%a: tensor<f32>) -> tensor<f32> {\n%b = stablehlo.abs %a : tensor<f32>\nreturn %b : tensor<f32>\n}"
    case = traced(module, "cse")
    assert case.replay(opt=program("mlir-opt-22")).outcome == "unavailable"


def test_generated_inputs_are_replayed_as_they_were(tmp_path):
    path = forge(miscompile().save(tmp_path / "a.zip"), lambda m: m["job"]["checks"].update(seed=99))
    np.testing.assert_equal(wb.load(path).replay(trust=True).case.triage.inputs, miscompile().triage.inputs)


def test_repeat_counts_a_flaky_pass(tmp_path):
    flag, passes = tmp_path / "flag", tmp_path / "passes.py"
    passes.write_text(f"""
import os
def flaky(module):
    if os.path.exists({str(flag)!r}):
        raise ValueError("not today")
""")
    flag.touch()
    case = wb.triage(MODULE, f"python{{file={passes} function=flaky}}", inputs=[1, 2])

    def toggle(progress):
        if progress.phase == "Replaying":
            flag.touch() if progress.done == 1 else flag.unlink(missing_ok=True)

    replay = Replay(replay_triage(case.triage, Monitor(toggle), 3))
    assert (replay.outcome, replay.runs) == ("reproduced", {"fixed": 2, "reproduced": 1})
    assert (
        "Of 3 runs: 1 reproduced, 2 fixed. The passes do not give the same IR each time, first at stage 1"
        in repr(replay)
    )
    with pytest.raises(wb.WorkbenchError, match="repeat must be"):
        case.replay(repeat=0)


def test_the_stages_of_a_log_are_judged_again_and_the_log_is_not_read(tmp_path):
    case, opt = real("stretch-then-reshape")
    flags = ["--canonicalize", "--mlir-print-ir-before-all", "--mlir-print-ir-after-all"]
    log = tmp_path / "dumps.log"
    log.write_text(
        subprocess.run([opt, *flags], input=case.stages[0].text, capture_output=True, text=True).stderr
    )
    path = wb.triage(log).save(tmp_path / "log.zip")
    log.unlink()
    loaded = wb.load(path)
    replay = loaded.replay()
    assert (replay.outcome, replay.finding.verdict) == ("reproduced", "miscompile")
    assert "no pass ran again" in repr(replay)
    assert loaded.reduce(opt=opt, seconds=0).triage.job.module.source is not None


def test_the_command_exits_by_the_verdict_and_for_git_bisect(tmp_path):
    case, old = real("in-place-overwrite-with-scalar")
    path = case.save(tmp_path / "bug.zip")
    done = cli("replay", path, "--opt", old, "--json")
    found = json.loads(done.stdout)
    assert (done.returncode, found["replay"], found["culprit"]) == (1, "reproduced", case.json()["culprit"])
    assert cli("replay", path, "--bisect", "--opt", program("mlir-opt-22")).returncode == 0
    assert cli("replay", path, "--bisect", "--opt", tmp_path / "not-built").returncode == 125
    assert cli("replay", path, "--bisect").returncode == 128


def test_another_failure_is_changed_and_tells_git_bisect_nothing(tmp_path):
    path = forge(miscompile().save(tmp_path / "a.zip"), lambda m: m["finding"].update(verdict="crash"))
    done = cli("replay", path, "--trust", "--bisect")
    assert (done.returncode, done.stdout.splitlines()[-1][:21]) == (125, "changed: it was crash")


def test_a_folder_gives_one_table(tmp_path):
    sound().save(tmp_path / "sound.zip")
    (tmp_path / "cut.zip").write_bytes(miscompile().save(tmp_path / "python.zip").read_bytes()[:500])
    np.savez(tmp_path / "other.npz", [1])
    (tmp_path / "other.npz").rename(tmp_path / "other.zip")
    done = cli("replay", tmp_path)
    rows = [line.split()[:2] for line in done.stdout.splitlines()[1:5]]
    assert rows == [["cut.zip", "error"], ["python.zip", "unavailable"], ["sound.zip", "reproduced"], []]
    assert done.returncode == 2


def test_report_writes_the_page_and_never_over_the_bundle(tmp_path):
    path = miscompile().save(tmp_path / "bug.zip")
    assert cli("report", path).returncode == 0
    assert "swap_subtractions" in (tmp_path / "bug.html").read_text()
    assert "it is an input" in cli("report", path, "-o", path).stderr

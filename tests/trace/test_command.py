import json
import subprocess
import sys

import pytest

import workbench as wb
from tests.support import data_file, known_cases, program
from workbench.errors import WorkbenchError
from workbench.localize.triage import run_job
from workbench.monitor import Monitor
from workbench.trace.command import opt_beside

DOUBLE = "func.func @main(%x: f32) -> f32 {\n  %y = arith.addf %x, %x : f32\n  return %y : f32\n}\n"


def command_of(name, opt=None):
    (case,) = (each for each in known_cases() if each["name"] == name)
    module = str(data_file(f"cases/{name}.mlir"))
    return case, [
        program(opt or case["opt"]),
        module,
        f"--pass-pipeline={case['pipeline']}",
        "-o",
        "out.mlir",
    ]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "double.mlir").write_text(DOUBLE)


def driver(tmp_path, ending, stream="stderr"):
    """A compiler that takes no flags, and prints its dumps by itself."""
    module = "module {\n" + "".join(f"  {line}\n" for line in DOUBLE.splitlines()) + "}\n"
    dumps = [("Before", "first"), ("After", "first"), ("Before", "second")]
    text = "".join(f"// -----// IR Dump {when} Pass ({name}) //----- //\n{module}\n" for when, name in dumps)
    (tmp_path / "driver.py").write_text(
        "import os, sys, time\n"
        "if len(sys.argv) > 1: sys.exit('unknown flag')\n"
        f"module = {module!r}\n"
        f"print({text!r}, file=sys.{stream}, flush=True)\n{ending}\n"
    )
    return [sys.executable, "driver.py"]


@pytest.mark.parametrize(
    "name", ["negative-base-power", "border-value-defined-inside", "crop-after-shape-inference"]
)
def test_a_real_fault_is_found_through_the_command(name):
    case, command = command_of(name)
    finding = wb.triage(
        command=command, inputs=data_file(f"cases/{name}.npz") if "power" in name else None
    ).finding
    assert finding.verdict in case["verdicts"] and finding.culprit.name == case["culprit"]


def test_the_command_follows_two_dashes_and_writes_its_own_output(tmp_path):
    command = [program("mlir-opt-22"), "double.mlir", "--canonicalize", "--cse", "-o", "out.mlir"]
    done = subprocess.run(
        [sys.executable, "-m", "workbench", "triage", "--json", "--", *command], capture_output=True
    )
    answer = json.loads(done.stdout)
    assert (done.returncode, answer["verdict"]) == (0, "ok")
    assert [stage["pass"] for stage in answer["stages"][1:]] == ["canonicalize", "cse"]
    assert "arith.addf" in (tmp_path / "out.mlir").read_text()


@pytest.mark.parametrize(
    ("ending", "verdict"),
    [("os.abort()", "crash"), ("sys.exit('no')", "pass-failure"), ("time.sleep(60)", "hang")],
)
def test_a_driver_that_ends_badly_is_blamed_in_the_pass_that_it_had_begun(tmp_path, ending, verdict):
    finding = wb.triage(
        command=driver(tmp_path, ending), timeout=3 if verdict == "hang" else 60, execute=False
    ).finding
    assert (finding.verdict, finding.culprit.name) == (verdict, "second")


def test_dumps_on_stdout_are_read_too(tmp_path):
    ending = "print('// -----// IR Dump After Pass (second) //----- //\\n' + module.replace('addf', 'mulf'))"
    finding = wb.triage(command=driver(tmp_path, ending, "stdout")).finding
    assert (finding.verdict, finding.culprit.name) == ("miscompile", "second")


def test_an_error_before_any_pass_is_a_finding_with_the_compilers_words(tmp_path):
    (tmp_path / "bad.mlir").write_text("func.func @main( {\n")
    case = wb.triage(command=[program("mlir-opt-22"), "bad.mlir", "--cse"])
    assert case.finding.verdict == "pass-failure" and "expected" in repr(case)


def test_a_mistyped_flag_is_quoted_and_no_pass_is_offered_to_run_alone():
    finding = wb.triage(command=[program("mlir-opt-22"), "--csee"]).finding
    assert "Unknown command line argument '--csee'" in finding.summary
    assert "Check the command's flags" in finding.next_step


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"command": []}, "is empty"),
        ({"command": "no-such-compiler m.mlir"}, "nor on PATH"),
        ({"command": "true 'm.mlir"}, "No closing quotation"),
        ({"command": "true"}, "printed no IR dump"),
        ({"command": "true --mlir-elide-elementsattrs-if-larger=4"}, "Leave it out"),
        ({"command": "true", "pipeline": "cse"}, "names its module and its passes itself"),
        ({}, "Give a module"),
    ],
)
def test_a_command_that_cannot_work_is_refused(arguments, words):
    with pytest.raises(WorkbenchError, match=words):
        wb.triage(**arguments)


def test_the_opt_binary_of_the_same_build_reads_the_dumps(tmp_path):
    for name in ("my-compile-3", "my-opt-3", "my-opt", "other-compile"):
        (tmp_path / name).touch(0o755)
    assert opt_beside(str(tmp_path / "my-compile-3")) == str(tmp_path / "my-opt-3")
    assert opt_beside(str(tmp_path / "other-compile")) is None


def test_a_bundle_runs_its_command_only_with_trust_and_then_on_any_build(tmp_path):
    case, command = command_of("remainder-of-cancelled-terms")
    (tmp_path / "m.mlir").write_text(data_file("cases/remainder-of-cancelled-terms.mlir").read_text())
    command[1] = "m.mlir"
    wb.triage(command=command, inputs=data_file("cases/remainder-of-cancelled-terms.npz")).save("bug.zip")
    (tmp_path / "m.mlir").unlink()
    (tmp_path / "out.mlir").write_text("mine")
    saved, newer = wb.load("bug.zip"), [program("mlir-opt-22")]
    withheld = saved.replay()
    assert withheld.outcome == "unavailable" and "--trust" in withheld.finding.summary
    with pytest.raises(WorkbenchError, match="--trust"):
        saved.replay(command=newer)
    assert saved.replay(trust=True).outcome == "reproduced"
    mended = saved.replay(command=newer, trust=True)
    assert mended.outcome == "fixed" and mended.case.stages[mended.first_difference].name == case["culprit"]
    assert (tmp_path / "out.mlir").read_text() == "mine"


def test_a_command_that_fails_only_as_it_was_given_is_not_ok(tmp_path):
    (tmp_path / "racy").write_text(
        f'#!/bin/sh\ncase "$*" in *disable-threading*) exec {program("mlir-opt-22")} "$@";; esac\nkill -SEGV $$\n'
    )
    (tmp_path / "racy").chmod(0o755)
    finding = wb.triage(command="./racy double.mlir --cse", execute=False).finding
    assert finding.verdict == "inconclusive" and "with threads" in finding.unchecked[0]


def test_a_command_that_replaces_its_module_does_so_once(tmp_path):
    command = [program("mlir-opt-22"), "double.mlir", "--llvm-request-c-wrappers", "--convert-to-llvm"]
    once = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    case = wb.triage(command=[*command, "-o", "double.mlir"], execute=False)
    assert (case.finding.verdict, (tmp_path / "double.mlir").read_text()) == ("ok", once)
    (tmp_path / "double.mlir").write_text("mine")
    again = run_job(wb.load(case.save("bug.zip"), trust=True).triage.job, Monitor())  # As "Rerun" does.
    assert (again.finding.verdict, (tmp_path / "double.mlir").read_text()) == ("ok", "mine")


def test_inputs_go_by_the_names_in_the_commands_module(tmp_path):
    (tmp_path / "m.mlir").write_text(
        DOUBLE.replace("%x: f32", "%x: f32, %w: f32").replace("addf %x,", "subf %w,")
    )
    case = wb.triage(command=[program("mlir-opt-22"), "m.mlir", "--cse"], inputs={"w": 5, "x": 1}, expect=[4])
    assert case.finding.verdict == "ok"

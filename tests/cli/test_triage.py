import json
import shlex
import signal
import subprocess
import sys

import numpy as np
import pytest

POWER = "func.func @main(%b: f32, %e: f32) -> f32 {\n  %p = math.powf %b, %e : f32\n  return %p : f32\n}\n"
WRONG = "def wrong(module):\n    op = module.body.operations[0].regions[0].blocks[0].operations[0]\n    op.operands[1] = op.operands[0]\n"


@pytest.fixture
def workbench(tmp_path):
    (tmp_path / "pöw er.mlir").write_text(POWER)
    (tmp_path / "passes.py").write_text(WRONG)
    np.savez(tmp_path / "in.npz", np.float32(2), np.float32(3))

    def run(*arguments, stdin=None):
        command = [sys.executable, "-m", "workbench", *arguments]
        return subprocess.run(command, cwd=tmp_path, input=stdin, capture_output=True, text=True)

    return run


def test_a_fault_exits_1_with_one_json_object(workbench):
    done = workbench(
        "triage",
        "pöw er.mlir",
        "--pipeline",
        "cse,python{file=passes.py function=wrong}",
        "--inputs",
        "in.npz",
        "--json",
    )
    answer = json.loads(done.stdout)
    assert (done.returncode, answer["verdict"], answer["culprit"]) == (
        1,
        "miscompile",
        {"stage": 2, "pass": "wrong"},
    )
    assert "All that the pass changed: math.powf modified (operand 1: %arg1 -> %arg0)." in answer["evidence"]
    assert answer["ops"][0]["source"] == {"file": "pöw er.mlir", "line": 2}
    assert (answer["toolchain"]["name"], [stage["mark"] for stage in answer["stages"]]) == (
        "torch_mlir",
        ["input", "unchanged", "wrong"],
    )


def test_trace_runs_nothing(workbench):
    done = workbench("trace", "-", "--pipeline", "python{file=passes.py function=wrong}", stdin=POWER)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (
        0,
        "ok: 1 pass ran, and none failed. No stage was executed.",
    )


def test_inconclusive_exits_3(workbench):
    done = workbench(
        "triage", "-", "--pipeline", "--convert-to-llvm", "--json", stdin="func.func @main() {\n return\n}"
    )
    assert (done.returncode, json.loads(done.stdout)["culprit"]) == (3, None)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["triage", "pow er.mlir", "--pipeline", "cse"], "Did you mean 'pöw er.mlir'?"),
        (["triage", "pöw er.mlir"], "Give one, such as --pipeline"),
        (["triage", "passes.py", "--pipeline", "cse"], "passes.py:1:1"),
        (["triage", "pöw er.mlir", "--pipeline", "cse", "--report", "no/such.html"], "there is no folder no"),
        (["demo", "garbag"], "Did you mean 'garbage'?"),
        (["triage", "pöw er.mlir", "-p", "cse", "--inputs", "inn.npz"], "Did you mean 'in.npz'?"),
        (["triage", "pöw er.mlir", "-p", "python{file=pases.py function=f}"], "Did you mean 'passes.py'?"),
    ],
)
def test_bad_usage_exits_2_without_a_traceback(workbench, arguments, words):
    done = workbench(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert words in done.stderr
    assert "Traceback" not in done.stderr


def test_help_imports_nothing_heavy():
    script = "import sys, workbench.cli.app; print(sorted({'numpy', 'ipywidgets', 'rich', 'psutil'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


def test_one_pass_prints_a_command_that_crashes_alone(workbench, tmp_path):
    (tmp_path / "boom.py").write_text("import os\ndef boom(module):\n    os.abort()\n")
    done = workbench("trace", "pöw er.mlir", "-p", "python{file=boom.py function=boom}", "--one-pass", "a b")
    assert (done.returncode, "line 3 in boom" in done.stdout, "worker" in done.stdout) == (1, True, False)
    command = shlex.split(done.stderr.splitlines()[-1])
    assert subprocess.run(command, cwd=tmp_path).returncode == -signal.SIGABRT


def test_one_pass_does_not_guess_the_compiler_of_a_log(workbench, tmp_path):
    headers = ("Before Mine", "After Mine Failed")
    log = "".join(f"// -----// IR Dump {header} (mine) //----- //\n{POWER}\n" for header in headers)
    done = workbench("trace", "-", "--one-pass", "alone", stdin=log)
    assert (done.returncode, "Name that with --opt" in done.stderr) == (1, True)
    assert not (tmp_path / "alone").exists()


def test_trace_offers_no_flag_that_it_ignores(workbench):
    flags = workbench("trace", "--help").stdout
    assert ("--chunk" in flags, "--expect" in flags) == (True, False)


def test_a_bundle_leads_to_the_commands_that_take_it(workbench, tmp_path):
    arguments = ["-p", "python{file=passes.py function=wrong}", "--inputs", "in.npz"]
    workbench("triage", "pöw er.mlir", *arguments, "--save", "bug.zip", "--report", "issue.md")
    assert (tmp_path / "issue.md").read_text().startswith("**miscompile:**")
    assert "bug.zip is a bundle. `workbench replay`" in workbench("triage", "bug.zip").stderr
    assert "Saved bug.small.zip" in workbench("reduce", "bug.zip", "--trust", "--seconds", "0").stderr

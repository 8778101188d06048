import json
import os
import subprocess
import sys

import pytest

ADD = "func.func @f(%a: i32, %b: i32) -> i32 {\n  %sum = arith.addi %a, %b : i32\n  return %sum : i32\n}\n"
GENERIC = '"my.f"() ({\n  %a = "my.one"() {v = 1} : () -> !my.t loc("a":1:1)\n  "my.use"(%a) : (!my.t) -> ()\n}) : () -> ()\n'
COMMAND = [sys.executable, "-c", "from workbench.cli import main; main()", "diff"]


@pytest.fixture
def run(tmp_path):
    def run(before, after, *flags):
        paths = []
        for name, text in (("a.mlir", before), ("b.mlir", after)):
            (tmp_path / name).write_text(text or "")
            paths.append(os.devnull if text is None else tmp_path / name)
        return subprocess.run([*COMMAND, *paths, *flags], capture_output=True, text=True)

    return run


def test_names_count_only_in_the_text_view(run):
    assert run(ADD, ADD.replace("%sum", "%s").replace("%b : i32", '%b : i32 loc("x":1:1)')).returncode == 0
    done = run(ADD, ADD.replace("%sum", "%s"), "--text")
    assert (done.returncode, "2 lines removed, 2 added" in done.stdout) == (1, True)


def test_a_change_is_shown_and_named(run):
    done = run(ADD, ADD.replace("%a, %b :", "%a, %a :"), "--color")
    assert done.returncode == 1
    assert "operand 1: %arg1 -> %arg0" in done.stdout
    assert "\x1b[32;7m%arg0\x1b[0m" in done.stdout


def test_unknown_dialects_fall_back_and_say_so(run):
    found = json.loads(run(GENERIC, GENERIC.replace("v = 1", "v = 2").replace("%a", "%z"), "--json").stdout)
    assert (found["method"], found["summary"]) == ("structural", "1 my.one modified (v)")
    assert "generic form" in found["notes"][0]
    done = run("%a = my.one\nmy.use %a\n", "%b = my.one\nmy.use %b\n")
    assert (done.returncode, "tokens were compared" in done.stdout) == (0, True)


def test_a_new_file_is_all_added(run):
    done = run(None, ADD)
    assert (done.returncode, done.stdout.count(" + ")) == (1, 4)


def test_unreadable_files_exit_2(run, tmp_path):
    absent = subprocess.run([*COMMAND, tmp_path / "absent", os.devnull], capture_output=True, text=True)
    for done in (absent, run("\0\1", ADD)):
        assert (done.returncode, "Check the path" in done.stderr, "Traceback" in done.stderr) == (
            2,
            True,
            False,
        )


def test_reproducers_differ_by_their_pipelines(run):
    old = ADD + '{-# external_resources: { mlir_reproducer: { pipeline: "builtin.module(cse)" } } #-}\n'
    done = run(old, old.replace("(cse)", "(inline)"))
    assert (done.returncode, "Pipeline after:  builtin.module(inline)" in done.stdout) == (1, True)

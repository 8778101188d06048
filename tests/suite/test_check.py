"""`workbench check`, on a small suite that holds a real fault of MLIR 22."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import psutil
import pytest

import workbench as wb
from tests.replay.material import cli
from tests.support import data_file, known_cases, program
from tests.test_pytest_plugin import run_pytest
from workbench.suite.known import Known
from workbench.suite.model import Origin, Result, Sweep
from workbench.suite.wording import sweep_junit

CASE = next(case for case in known_cases() if case["name"] == "stretch-then-reshape")
FOLDS = """func.func @folds(%x: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %y = arith.addi %x, %zero : i32
  return %y : i32
}
"""
STAYS = "func.func @stays(%x: i32) -> i32 {\n  return %x : i32\n}\n"
UNDEFINED = """func.func @undefined() -> i32 {
  %unused = arith.constant 0 : i32
  %m = memref.alloc() : memref<i32>
  %y = memref.load %m[] : memref<i32>
  return %y : i32
}
"""
OPAQUE = FOLDS.replace("@folds", "@opaque").replace(
    "  return %y", '  %z = "my.op"(%y) : (i32) -> i32\n  return %z'
)
INVALID = "func.func @f() -> i32 {\n  // expected-error@+1 {{operands}}\n  return\n}\n"
RUN = "// RUN: my-opt %s --canonicalize"


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    faulty = data_file(f"cases/{CASE['name']}.mlir").read_text()
    tests = {
        "fold.mlir": f"{RUN} --split-input-file | FileCheck %s\n{FOLDS}{STAYS}// -----\n{faulty}{UNDEFINED}",
        "deep/again.mlir": f"{RUN}\n// RUN: my-opt %s --cse\n{faulty}",
        "opaque.mlir": f"{RUN} --allow-unregistered-dialect\n{OPAQUE}",
        "not.mlir": f"// RUN: not my-opt %s --canonicalize\n{FOLDS}",
        "xfail.mlir": f"// XFAIL: *\n{RUN}\n{faulty}",
        "cuda.mlir": f"// REQUIRES: cuda\n{RUN}\n{FOLDS}",
        "errors.mlir": f"{RUN} -split-input-file -verify-diagnostics\n{INVALID}// -----\n{FOLDS}",
        "other.mlir": f"// RUN: other-opt %s --cse\n{FOLDS}",
        "print.mlir": f"// RUN: my-opt %s | my-opt\n{FOLDS}",
    }
    (folder / "test/deep").mkdir(parents=True)
    for name, text in tests.items():
        (folder / "test" / name).write_text(text)
    return folder


@pytest.fixture(scope="module")
def swept(suite):
    outputs = ["--json", "--junit", "junit.xml", "--html", "out", "--save-known", "known.txt"]
    done = cli("check", "test", "--opt", program(CASE["opt"]), *outputs, cwd=suite)
    assert done.returncode == 1 and "Traceback" not in done.stderr, done.stderr
    return json.loads(done.stdout)


def test_each_function_of_each_chunk_and_run_line_gets_a_verdict(swept):
    judged = [test for test in swept["tests"] if test["verdict"] != "skipped"]
    assert [(Path(t["file"]).stem, t["line"], t["chunk"], t["function"], t["verdict"]) for t in judged] == [
        ("again", 1, None, "main", "miscompile"),
        ("again", 2, None, "main", "ok"),
        ("errors", 1, 2, "folds", "ok"),
        ("fold", 1, 1, "folds", "ok"),
        ("fold", 1, 1, "stays", "ok"),
        ("fold", 1, 2, "main", "miscompile"),
        ("fold", 1, 2, "undefined", "input-fault"),
        ("opaque", 1, None, "opaque", "inconclusive"),
    ]
    assert judged[0]["culprit"] == {"stage": 1, "pass": "canonicalize"}
    assert [len(cause["tests"]) for cause in swept["causes"]] == [2]
    assert swept["passes"] == [{"pass": "canonicalize", "changed": 6, "judged": 4, "blockers": {"my.op": 1}}]


def test_each_skipped_test_has_its_reason(swept):
    reasons = {Path(t["file"]).stem: t["summary"] for t in swept["tests"] if t["verdict"] == "skipped"}
    wanted = {"cuda": "--feature", "errors": "-verify-diagnostics", "not": "`not`", "other": "other-opt"}
    wanted |= {"print": "no pass", "xfail": "XFAIL"}
    assert {name: wanted[name] in reason for name, reason in reasons.items()} == dict.fromkeys(wanted, True)


def test_junit_and_the_index(suite, swept):
    junit = ElementTree.parse(suite / "junit.xml").find("testsuite")
    assert [junit.get(key) for key in ("tests", "failures", "errors", "skipped")] == ["14", "2", "0", "8"]
    links = [
        suite / "out" / link for link in re.findall('href="([^"]*)"', (suite / "out/index.html").read_text())
    ]
    assert [link.suffix for link in links if link.exists()] == [".html", ".zip"] * 2
    assert wb.load(links[3]).replay(opt=program(CASE["opt"])).outcome == "reproduced"


def test_junit_names_no_home_folder():
    junit = sweep_junit(Sweep((Result(Origin("a.mlir"), "error", "Cannot read /home/someone/lib/a.so."),)))
    assert "someone" not in junit and junit.count("~/lib/a.so") == 2


def test_only_a_new_finding_fails_the_run(suite, swept):
    known = (suite / "known.txt").read_text()
    assert "test/fold.mlir @main miscompile canonicalize\n" in known
    (suite / "fewer.txt").write_text(known.replace("again.mlir @main", "again.mlir @mended"))
    arguments = ["check", "deep", "--opt", program(CASE["opt"]), "--known"]
    assert cli(*arguments, "../known.txt", cwd=suite / "test").returncode == 0
    done = cli(*arguments, "../fewer.txt", cwd=suite / "test")
    assert done.returncode == 1
    assert re.search("not found this time\n.*\n.*@mended", done.stdout)


def test_saving_known_findings_keeps_comments_and_other_files(tmp_path):
    (path := tmp_path / "known.txt").write_text(
        "# Mine\nb.mlir @g crash cse  # reported\na.mlir @old crash cse\n"
    )
    Known(path).save([Result(Origin(str(tmp_path / "a.mlir")), "hang", "", "f", "cse")])
    assert path.read_text() == "# Mine\nb.mlir @g crash cse  # reported\na.mlir @f hang cse\n"


def test_mistakes_in_the_arguments_are_errors_and_an_empty_sweep_is_no_success(suite):
    assert cli("check", "test", "-p", "no-such-pass", cwd=suite).returncode == 2
    assert cli("check", "test/not.mlir", "--opt", "no-such-opt", cwd=suite).returncode == 2
    assert cli("check", "test/not.mlir", cwd=suite).returncode == 3


PASSES = """
import os, time

def moody(module):
    name = module.body.operations[0].sym_name.value
    with open(os.environ["SEEN"], "a") as seen:
        print(name, file=seen)
    if name == "crashes":
        os.abort()
    while name == "hangs":
        pass
    if name == "waits" and not os.path.exists(os.environ["SEEN"] + ".go"):
        os.write(os.open(os.environ["SEEN"] + ".waiting", os.O_WRONLY), b"!")
        time.sleep(600)
"""


def moody_suite(folder, *names):
    (folder / "moody.py").write_text(PASSES)
    for number, name in enumerate(names):
        (folder / f"{number}.mlir").write_text(FOLDS.replace("folds", name))
    pipeline = "builtin.module(python{file=moody.py function=moody},canonicalize)"
    return ["check", ".", "-p", pipeline, "-j1", "--json"], os.environ | {"SEEN": str(folder / "seen")}


def verdicts(done):
    return [test["verdict"] for test in json.loads(done.stdout)["tests"]]


def test_a_crash_or_a_hang_costs_only_its_own_test(tmp_path):
    arguments, environment = moody_suite(tmp_path, "crashes", "hangs", "fine")
    assert verdicts(cli(*arguments, "--timeout", 1, cwd=tmp_path, env=environment)) == ["crash", "hang", "ok"]


@pytest.fixture
def waiting_sweep(tmp_path):
    """A sweep whose second test is under way."""
    arguments, environment = moody_suite(tmp_path, "first", "waits", "last")
    os.mkfifo(tmp_path / "seen.waiting")
    command = [sys.executable, "-m", "workbench", *arguments]
    # A shell starts a background job with SIGINT ignored.
    listening = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(
        command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True, **listening
    ) as sweep:
        with (tmp_path / "seen.waiting").open("rb") as pipe:
            pipe.read(1)
        (tmp_path / "seen.go").touch()
        yield sweep, lambda: cli(*arguments, cwd=tmp_path, env=environment)
        sweep.kill()


def test_an_interrupted_sweep_resumes_and_a_finished_one_starts_anew(tmp_path, waiting_sweep):
    sweep, again = waiting_sweep
    sweep.send_signal(signal.SIGINT)
    sweep.wait()
    for wanted in ({"waits", "last"}, {"first", "waits", "last"}):
        (tmp_path / "seen").unlink()
        assert verdicts(again()) == ["ok"] * 3
        assert set((tmp_path / "seen").read_text().split()) == wanted


def test_a_worker_that_dies_is_replaced(waiting_sweep):
    sweep, _ = waiting_sweep
    next(
        child for child in psutil.Process(sweep.pid).children() if "spawn_main" in str(child.cmdline())
    ).kill()
    assert [test["verdict"] for test in json.load(sweep.stdout)["tests"]] == ["ok", "error", "ok"]


def test_the_same_tests_run_under_xdist(suite, swept):
    options = [f"--workbench-opt={program(CASE['opt'])}", "--workbench-check"]
    found = run_pytest(suite, "test/fold.mlir", "test/xfail.mlir", "test/opaque.mlir", "-n2", *options)
    assert {name.removeprefix("test."): outcome for name, (outcome, _) in found.items()} == {
        "fold.mlir line-1-chunk-1": "passed",
        "fold.mlir line-1-chunk-2": "failure",
        "opaque.mlir line-1": "skipped",
        "xfail.mlir file": "skipped",
    }
    found = run_pytest(suite, "test/deep", "--workbench-known=known.txt", *options)
    assert [outcome for outcome, _ in found.values()] == ["skipped", "passed"]


def test_a_known_finding_may_have_a_hash_in_its_file_name(tmp_path):
    found = Result(Origin(str(tmp_path / "bug #12.mlir")), "miscompile", "", "main", culprit="cse")
    Known(tmp_path / "known.txt", may_be_new=True).save([found])
    assert Known(tmp_path / "known.txt").has(found)


def test_a_pass_may_fail_with_a_warning_that_the_test_expects(tmp_path):
    schedule = """module attributes {transform.with_named_sequence} {
      transform.named_sequence @__transform_main(%root: !transform.any_op) {
        // EXPECTS
        transform.debug.emit_remark_at %root, "here" : !transform.any_op
        transform.match.operation_name %root ["func.func"] : !transform.any_op
        transform.yield
      }
    }"""
    for name, expects in {"a": "expected-remark {{here}}", "b": ""}.items():
        run = "// RUN: mlir-opt %s --transform-interpreter --verify-diagnostics\n"
        (tmp_path / f"{name}.mlir").write_text(run + schedule.replace("EXPECTS", expects))
    done = cli("check", ".", "--opt", program("mlir-opt-22"), "--json", cwd=tmp_path)
    assert verdicts(done) == ["skipped", "pass-failure"]

"""A command, a script or a RUN line is judged with the tools and the settings that it names."""

import os
import shutil

import numpy as np
import pytest

import workbench as wb
from tests.support import data_file, program
from workbench.errors import WorkbenchError
from workbench.localize.job.jobs import make_job
from workbench.views.overview import about
from workbench.widgets.again import Arguments

SUM = "func.func @f(%a: i32) -> i32 {\n  %b = arith.addi %a, %a : i32\n  %c = arith.addi %a, %a : i32\n  %d = arith.muli %b, %c : i32\n  return %d : i32\n}\n"
TO_LLVM = "--convert-arith-to-llvm --convert-func-to-llvm"


@pytest.fixture(autouse=True)
def tools(tmp_path, monkeypatch):
    """PATH has Debian's tools and `my-opt`, and no plain `mlir-opt`."""
    (folder := tmp_path / "bin").mkdir()
    for name in ("mlir-opt-19", "mlir-opt-22", "mlir-translate-22", "mlir-runner-22", "sed"):
        (folder / name).symlink_to(program(name))
    (folder / "my-opt").symlink_to(program("mlir-opt-22"))
    (folder / "mlir-minimal-opt-22").symlink_to(program("mlir-minimal-opt-canonicalize-22"))
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.chdir(tmp_path)
    return folder


def plan(pipeline, module=SUM, **options):
    job = make_job(module, pipeline, **options)
    return [(job.toolchain.part(step).opt, step.name) for step in job.passes]


def script(text):
    with open("run.sh", "w") as file:
        file.write(text)
    return "run.sh"


def test_each_tool_of_a_script_runs_its_own_passes_also_in_a_replay():
    case = wb.triage(data_file("faults/ceil-of-minimum.mlir"), data_file("faults/two-tools.sh"))
    assert (case.finding.verdict, case.finding.culprit.name) == ("miscompile", "arith-expand")
    assert case.triage.trace.toolchain.name == "mlir-opt-19 | mlir-opt-22"
    case.save("bug.zip")
    assert wb.load("bug.zip", trust=True).triage.job.toolchain == case.triage.job.toolchain
    distrusted = wb.load("bug.zip").triage.job
    assert not distrusted.toolchain.later and not distrusted.toolchain.opt and not distrusted.module.consumer


def test_lineage_crosses_from_tool_to_tool():
    case = wb.triage(SUM, "mlir-opt-19 --cse | mlir-opt-22 --cse --convert-arith-to-llvm", execute=False)
    trace = case.triage.trace
    assert [stage.changed for stage in trace.stages] == [True, True, False, True] and not trace.gaps
    assert 'wb-stage-1":3' in next(op for op in trace.stages[3].ir.tree.ops if op.name == "llvm.mul").location


@pytest.mark.parametrize(
    "text",
    [
        "mlir-opt-19 $1 --cse | my-opt --inline | FileCheck in.mlir",
        "#!/bin/sh\nset -e\nmlir-opt-19 in.mlir --cse -o t.mlir # don't --sccp\nmy-opt t.mlir --inline 2> log\nrm -f t.mlir\n",
        "OPT=my-opt\nFLAGS='--mlir-timing --inline'\ncat in.mlir | mlir-opt-19 -p 'builtin.module(\ncse)' |\n ${OPT} $FLAGS",
        "$ mlir-opt-19\n  in.mlir\n  --cse > a && my-opt < a --inline",
    ],
)
def test_the_ways_to_write_a_script(text):
    assert plan(script(text)) == [("mlir-opt-19", "cse"), ("my-opt", "inline")]


@pytest.mark.parametrize(
    ("opt", "used"),
    [
        ("mlir-opt-22", ["mlir-opt-19", "mlir-opt-22"]),
        (["my-opt", "mlir-opt-22"], ["my-opt", "mlir-opt-22"]),
        (["their-opt=my-opt", "mlir-opt-19=mlir-opt-22"], ["mlir-opt-22", "my-opt"]),
    ],
)
def test_opt_stands_in_for_a_tool(opt, used):
    assert [tool for tool, _ in plan("mlir-opt-19 --cse | their-opt --cse", opt=opt)] == used


@pytest.mark.parametrize(
    ("pipeline", "options", "message"),
    [
        ("their-opt --cse", {}, "their-opt, which is not installed here.*--opt BINARY"),
        ("build/bin/mlir-opt --cse", {}, "not installed"),
        ("$MY_OPT --cse", {}, "--opt BINARY"),
        ("sed --cse", {}, "not known to be an opt tool"),
        ("mlir-opt-19 --cse | my-opt --cse", {"opt": "mlir-opt-22"}, "not clear which tool"),
        ("cse", {"opt": ["mlir-opt-19", "mlir-opt-22"]}, "work for only one"),
        ("my-opt --cse", {"opt": ["mlir-opt-19", "mlir-opt-22"]}, "not clear which tool"),
        ("my-opt a --cse\nmy-opt a --inline", {}, "2 pipelines"),
        (["my-opt --cse", "inline"], {}, "cannot hold a command"),
        ("", {}, "has no pass"),
        ("my-opt in.mlir $PASSES --cse", {}, "PASSES, which may stand for passes"),
        ("my-opt @flags --cse", {}, "may stand for passes"),
        ("my-opt in.mlir --mlir-timing", {}, "has no pass"),
        ("my-opt --run-reproducer", {}, "no `mlir_reproducer`"),
    ],
)
def test_what_cannot_be_run_as_given_is_refused(pipeline, options, message):
    with pytest.raises(WorkbenchError, match=message):
        make_job(SUM, pipeline, **options)


def test_only_the_user_can_choose_a_path_or_a_plugin(tmp_path):
    (own := tmp_path / "my-opt").write_text(f'#!/bin/sh\n: > ran\nexec {shutil.which("my-opt")} "$@"\n')
    own.chmod(0o755)
    for module, pipeline in ((f"// RUN: {own} %s --cse\n{SUM}", None), (SUM, script(f"{own} --cse"))):
        with pytest.raises(WorkbenchError, match="A file cannot choose"):
            make_job(module, pipeline)
    with pytest.raises(WorkbenchError, match="add --opt-arg=--load-pass-plugin=lib"):
        make_job(f"// RUN: my-opt %s --load-pass-plugin lib.so --cse\n{SUM}")
    assert not os.path.exists("ran")
    assert plan(f"{own} --cse") == [(str(own), "cse")]


def test_the_headline_says_when_the_default_stands_in():
    summary = wb.triage(f"// RUN: mlir-opt %s --cse\n{SUM}", execute=False).finding.summary
    assert "stood in for mlir-opt" in summary
    assert "stood in" not in wb.triage(SUM, "mlir-opt --cse", opt="my-opt", execute=False).finding.summary


def test_bindings_work_beside_a_binary():
    spec = make_job(SUM, "cse", opt="my-opt", bindings="torch_mlir").toolchain
    assert (spec.opt, spec.bindings) == ("my-opt", "torch_mlir")


def test_the_binary_tells_passes_from_flags(tools):
    (own := tools / "own-opt").write_text(
        '#!/bin/sh\nmy-opt "$@" | sed "s/--cse  /--mlir-mine/; s/--inline  /--verify-mine/; s/--sccp  /--debugger/"\n'
    )
    own.chmod(0o755)
    job = make_job(SUM, "own-opt --mlir-mine --verify-each=0 --verify-mine --inline-threshold 3 --debugger")
    assert [step.name for step in job.passes] == ["mlir-mine", "verify-mine", "debugger"]
    assert job.toolchain.opt_args == ("--inline-threshold=3",) and not job.toolchain.verify_each


def test_a_command_can_ask_for_the_reproducers_pipeline():
    job = make_job(data_file("faults/reproducer-without-verifier.mlir"), "my-opt r.mlir --run-reproducer")
    assert len(job.passes) == 3 and job.toolchain.opt == "my-opt" and not job.toolchain.verify_each


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("my-opt --convert-func-to-llvm | mlir-translate-22 --mlir-to-llvmir", "convert-arith-to-llvm"),
        ("mlir-opt --convert-func-to-llvm | mlir-translate --mlir-to-llvmir", "convert-arith-to-llvm"),
        ("my-opt --convert-func-to-llvm -o x && mlir-runner-22 x -e f", "fails in mlir-runner-22"),
        (f"my-opt {TO_LLVM} | mlir-runner-22 -entry-point-result=void", "no function @main"),
        (f"my-opt {TO_LLVM} | mlir-minimal-opt-22", "mlir-minimal-opt-22 reads what my-opt prints"),
        ("my-opt --cse | mlir-minimal-opt-22 --canonicalize", "mlir-minimal-opt-22 reads what my-opt prints"),
    ],
)
def test_a_command_that_fails_after_a_pass_is_not_ok(command, words):
    finding = wb.triage(SUM, command, execute=False).finding
    assert finding.verdict == "inconclusive" and words in finding.summary


def test_a_command_that_gets_to_its_end_is_ok():
    for end in ("mlir-translate-22 --mlir-to-llvmir", "mlir-runner-22 -e f", "my-opt | FileCheck x"):
        finding = wb.triage(SUM, f"my-opt {TO_LLVM} | {end}", execute=False).finding
        assert finding.verdict == "ok" and not finding.unchecked
    assert "goes on to sed" in wb.triage(SUM, "my-opt --cse | sed s/a/b/", execute=False).finding.unchecked[0]


DIFFERENCE = "func.func @f(%a: i32 {x.y = (1)}, // %no: i32\n %b: i32) -> i32 {\n  return %a : i32\n}\n"


@pytest.mark.parametrize(
    ("names", "order"),
    [(("b", "a"), [1, 0]), (("arg1", "arg0"), [1, 0]), (("y", "x"), [0, 1]), (("a", "x"), [0, 1])],
)
def test_arrays_go_by_the_names_of_the_arguments(names, order):
    np.savez("in.npz", **dict(zip(names, (0, 1), strict=True)))
    for inputs in ("in.npz", dict(zip(names, (0, 1), strict=True))):
        assert list(make_job(DIFFERENCE, "cse", inputs=inputs).checks.inputs) == order


def test_names_that_contradict_their_order_are_refused():
    with pytest.raises(WorkbenchError, match="'b' is named after an argument"):
        make_job(DIFFERENCE, "cse", inputs={"b": 0, "x": 1})
    both = DIFFERENCE + "func.func @g(%b: i32, %a: i32) {\n  return\n}\n"
    with pytest.raises(WorkbenchError, match="--entry"):
        make_job(both, "cse", inputs={"b": 0, "a": 1})
    assert make_job(both, "cse", inputs={"b": 0, "a": 1}, entry="g").checks.inputs == (0, 1)


def test_a_rerun_reads_the_script_and_the_arrays_as_the_first_run_did():
    np.savez("in.npz", b=0, a=1)
    arguments = Arguments(DIFFERENCE, script("my-opt --cse"), {"inputs": "in.npz"})
    first = arguments.job()
    script("mlir-opt-19 --cse | my-opt --inline")
    job = arguments.again(first)
    assert [job.toolchain.part(step).opt for step in job.passes] == ["mlir-opt-19", "my-opt"]
    assert list(job.checks.inputs) == [1, 0]


def test_a_cure_for_several_tools_is_a_command():
    command = "mlir-opt-19 --cse | my-opt --convert-func-to-llvm | mlir-translate-22 --mlir-to-llvmir"
    (cure,) = wb.triage(SUM, command, execute=False).finding.cures
    assert ("my-opt", "convert-arith-to-llvm") in plan(cure.pipeline) and ("mlir-opt-19", "cse") in plan(
        cure.pipeline
    )


@pytest.mark.parametrize(
    "text",
    [
        "timeout -k 5 60 mlir-opt-19 in.mlir --cse | nice -n 5 my-opt --inline",
        "echo running my-opt --sccp\nninja my-opt -j8\nenv -u X mlir-opt-19 in.mlir --cse -o t\ntime -p my-opt t --inline",
    ],
)
def test_a_launcher_hides_no_tool(text):
    assert plan(script(text)) == [("mlir-opt-19", "cse"), ("my-opt", "inline")]


def test_a_tool_that_runs_elsewhere_needs_a_stand_in():
    text = "docker run -v /opt:/opt image mlir-opt-19 in.mlir --cse > t.mlir; my-opt t.mlir --inline"
    with pytest.raises(WorkbenchError, match=r"docker run .* --opt"):
        plan(text)
    assert plan(text, opt="mlir-opt-22") == [("mlir-opt-22", "cse"), ("my-opt", "inline")]


@pytest.mark.parametrize(
    "start", ["export PATH=build:$PATH; my-opt", "PATH=build my-opt", "cd build && ./my-opt"]
)
def test_a_script_finds_its_tool_where_a_shell_would(start, tools, tmp_path):
    text = f"{start} in.mlir --cse"
    with pytest.raises(WorkbenchError, match=r"build/.*not installed"):
        plan(text)
    (tmp_path / "build").mkdir()
    (tmp_path / "build/my-opt").symlink_to(tools / "mlir-opt-19")
    assert os.path.samefile(plan(text)[0][0], tools / "mlir-opt-19")
    with pytest.raises(WorkbenchError, match="A file cannot choose"):
        plan(script(text))


def test_a_folder_on_path_without_the_tool_changes_nothing(tmp_path):
    assert plan(f"export PATH={tmp_path}:$PATH; my-opt in.mlir --cse") == [("my-opt", "cse")]


def test_the_replay_command_of_two_tools_names_no_binary():
    case = wb.triage(SUM, "mlir-opt-19 --cse | my-opt --inline", execute=False)
    assert dict(about(case.triage))["Replay"].startswith("workbench replay bug.zip  #")

"""What is particular to opt binaries."""

from contextlib import closing
from dataclasses import replace

import pytest

from tests.support import conda_bindings, data_file, known_cases, opt, program, trace
from workbench.errors import WorkbenchError
from workbench.ir.locations import OpRef, labels
from workbench.monitor import Monitor
from workbench.toolchain.choose import open_toolchain
from workbench.toolchain.inputs.source import to_source
from workbench.toolchain.model import Limits, Pass, ToolchainSpec
from workbench.toolchain.opt import run
from workbench.toolchain.pipeline.syntax import parse_pipeline

SUM = "func.func @f(%a: i32) -> i32 {\n  %b = arith.addi %a, %a : i32\n  %c = arith.addi %a, %a : i32\n  %d = arith.muli %b, %c : i32\n  return %d : i32\n}\n"
NOTHING = Pass("nothing", kind="python", code="def nothing(module):\n    pass\n")


def wrapper(folder, before=""):
    """A downstream binary: mlir-opt-22 behind a script."""
    path = folder / "my-opt"
    path.write_text(f'#!/bin/sh\n{before}\nexec {program("mlir-opt-22")} "$@"\n')
    path.chmod(0o755)
    return ToolchainSpec(opt=str(path))


def test_the_number_of_runs_does_not_grow_with_the_pipeline(tmp_path):
    spec = wrapper(tmp_path, f"echo >> {tmp_path}/runs")
    open_toolchain(spec)
    (tmp_path / "runs").write_text("")
    assert len(trace(SUM, "cse,canonicalize," * 400, spec).stages) == 801
    assert (
        len((tmp_path / "runs").read_text()) == 3
    )  # To expand the pipeline, to step, and to run it unsplit.


def test_a_rebuilt_binary_is_noticed(tmp_path):
    assert open_toolchain(wrapper(tmp_path)).info != open_toolchain(wrapper(tmp_path, "true")).info


@pytest.mark.parametrize("name", ["mlir-opt-22", "mlir-opt-19"])
def test_a_pipeline_may_hold_the_passes_that_mark_stages(name):
    result = trace(SUM, "cse,print-op-stats,convert-arith-to-llvm", opt(name))
    assert [stage.changed for stage in result.stages] == [True, True, False, True] and not result.gaps
    assert "Operations encountered" in result.stages[2].stderr
    assert labels(result.stages[3].ir.tree.ops[3].location) == [OpRef(1, 3)]


def test_output_belongs_to_the_pass_that_wrote_it():
    stages = trace(SUM, "cse,print-ir{label=here},cse", opt("mlir-opt-22")).stages
    assert ["here" in stage.stderr for stage in stages] == [False, False, True, False]
    assert not stages[1].stderr and not stages[3].stderr


def test_a_binary_with_a_single_pass_still_steps():
    spec = replace(opt("mlir-minimal-opt-canonicalize-22"), allow_unregistered=True)
    result = trace(
        '%0 = builtin.unrealized_conversion_cast to i32\n"my.op"() : () -> ()\n',
        "canonicalize,canonicalize",
        spec,
    )
    assert [stage.changed for stage in result.stages] == [True, True, False] and not result.gaps
    assert labels(result.stages[1].ir.tree.ops[1].location) == [OpRef(0, 2)]


def test_a_downstream_dialect_with_statistics_and_a_python_pass():
    result = trace(
        SUM.replace("func.func", "util.func").replace("return", "util.return"),
        ["cse", NOTHING],
        opt("iree-opt"),
    )
    assert "util.func public @f" in result.stages[1].ir.text and not result.gaps
    assert dict(result.stages[1].statistics)["num-cse'd"] == 1


def test_ir_that_cannot_cross_to_the_bindings_is_refused():
    module = "llvm.func @f() attributes {memory = #llvm.memory_effects<other = none, argMem = none, inaccessibleMem = none>}\n"
    with pytest.raises(WorkbenchError, match=r"(?s)cannot cross there from mlir-opt-19.*--bindings"):
        trace(module, [NOTHING], opt("mlir-opt-19"))
    same_build = replace(conda_bindings(), opt=program("mlir-opt-19"))
    assert not trace(module, [NOTHING], same_build).stages[1].changed


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("--no-such-flag", "rejects its extra arguments"),
        ("--load-pass-plugin=/no/plugin.so", "rejects its extra arguments"),
        ("--mlir-print-ir-after-all", "Leave it out"),
    ],
)
def test_a_wrong_extra_argument_is_a_clear_error(argument, message):
    with pytest.raises(WorkbenchError, match=message):
        trace(SUM, "cse", replace(opt("mlir-opt-22"), opt_args=(argument,)))


def test_the_memory_limit_stops_a_pass():
    module = "func.func @f(%m: memref<f32>, %x: f32) {\n  affine.for %i = 0 to 100000000 {\n    affine.store %x, %m[] : memref<f32>\n  }\n  return\n}\n"
    failed = trace(
        module, "cse,func.func(affine-loop-unroll{unroll-full})", opt("mlir-opt-19"), Limits(60, 300)
    ).failed
    assert (failed.index, failed.status) == (2, "crash") and "out of memory" in failed.ending


@pytest.mark.parametrize("name", ["mlir-opt-22", "mlir-opt-19"])
def test_a_model_has_ops_and_spans_at_every_stage(name):
    result = trace(data_file("models/mlp.mlir"), data_file("models/cpu.pipeline"), opt(name))
    assert not result.failed and not result.gaps and result.relocated
    for stage in result.stages:
        assert (
            stage.ir.complete and stage.ir.text.startswith("module") and stage.ir.span(stage.ir.tree.ops[-1])
        )


def test_stages_come_while_a_pass_hangs():
    case = next(case for case in known_cases() if "hang" in case["verdicts"])
    source, passes = to_source(data_file(f"cases/{case['name']}.mlir")), parse_pipeline(case["pipeline"])
    outcomes = open_toolchain(opt(case["opt"])).step(source, passes, Limits(3600), Monitor())
    with closing(outcomes):
        assert [next(outcomes).status for _ in range(case["stage"])] == ["ok"] * case["stage"]


def test_stages_that_came_early_get_their_statistics(monkeypatch):
    monkeypatch.setattr(run._MarkedOutput, "is_silent_until", lambda *_: True)
    stages = trace(SUM, "cse,cse,canonicalize", opt("iree-opt")).stages
    assert [dict(stage.statistics).get("num-cse'd") for stage in stages] == [None, 1, 0, None]

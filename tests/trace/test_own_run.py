"""Stages agree with the run of the whole pipeline as it was given, or else come from it."""

from dataclasses import replace

import pytest

import workbench as wb
from tests.support import conda_bindings, data_file, opt, program, trace
from workbench.monitor import Monitor
from workbench.toolchain.choose import open_toolchain
from workbench.toolchain.model import Limits, Pass, Source, ToolchainSpec
from workbench.trace.dumped import run_with_dumps

SUM = "func.func @f(%a: i32) -> i32 {\n  %b = arith.addi %a, %a : i32\n  return %b : i32\n}\n"
UNVERIFIED = data_file("faults/reproducer-without-verifier.mlir")
SPARSE = data_file("faults/sparse-clip-from-above.mlir")


def wrapper(folder, script):
    (path := folder / "my-opt").write_text(f'#!/bin/sh\n{script}\nexec {program("mlir-opt-22")} "$@"\n')
    path.chmod(0o755)
    return str(path)


def test_a_pipeline_whose_print_loses_an_option_fails_where_the_run_does():
    result = trace(SPARSE, "sparsifier", opt("mlir-opt-22"))
    assert result.dumped and not result.gaps
    assert (result.failed.index, result.failed.name) == (3, "sparsification-and-bufferization")
    assert result.failed.diagnostics[0].position.file.endswith(SPARSE.name)


def test_among_python_passes_such_a_pipeline_is_one_stage():
    nothing = Pass("nothing", kind="python", code="def nothing(module):\n    pass\n")
    result = trace(SPARSE, ["sparsifier", nothing], opt("mlir-opt-22"))
    assert result.failed.name == "sparsifier" and not result.gaps


def test_a_pipeline_with_a_pass_that_has_no_name_is_traced():
    result = trace(SUM, "iree-flow-transformation-pipeline", opt("iree-opt"))
    assert result.dumped and not result.gaps and not result.failed and len(result.stages) > 10
    assert result.toolchain.name == "iree-opt" and result.stages[-1].ir.tree


@pytest.mark.parametrize("spec", [ToolchainSpec, conda_bindings, lambda: opt("mlir-opt-22")])
def test_without_the_verifier_invalid_ir_may_be_mended_later(spec):
    module, spec = UNVERIFIED.read_text().partition("{-#")[0], spec()
    assert trace(module, "convert-scf-to-cf,lower-affine", spec).failed.status == "verifier"
    mended = trace(
        module, "convert-scf-to-cf,lower-affine,convert-scf-to-cf", replace(spec, verify_each=False)
    )
    assert not mended.failed and not mended.gaps and "affine" not in mended.stages[-1].ir.text
    left = trace(module, "convert-scf-to-cf,symbol-dce", replace(spec, verify_each=False))
    assert (left.failed.index, left.failed.status) == (1, "verifier")


def test_a_reproducer_runs_with_its_own_settings():
    assert wb.triage(UNVERIFIED, opt=program("mlir-opt-22"), execute=False).finding.verdict == "ok"


def test_a_failure_that_needs_threads_is_told(tmp_path):
    racy = wrapper(
        tmp_path,
        f'case "$*" in *disable-threading*) ;; *cse*) {program("mlir-opt-22")} --print-op-stats -o /dev/null; kill -SEGV $$;; esac',
    )
    finding = wb.triage(SUM, "cse", opt=racy).finding
    assert finding.verdict == "inconclusive" and finding.summary.startswith("Only with threads")
    assert "SIGSEGV" in finding.summary
    assert wb.triage(SUM, "--cse --mlir-disable-threading", opt=racy, execute=False).finding.verdict == "ok"


def test_bindings_run_it_with_threads_and_report_from_them():
    functions = "".join(
        f'func.func @f{n}(%t: tensor<4xf32>) {{\n  "my.op"(%t) : (tensor<4xf32>) -> ()\n  return\n}}\n'
        for n in range(8)
    )
    spec = ToolchainSpec(allow_unregistered=True)
    result = trace(functions, "func.func(cse,transform-interpreter)", spec, Limits(10))
    assert result.failed.status == "pass-failure" and not result.gaps and not result.notes


def test_a_crash_after_a_registered_pipeline_leaves_that_split():
    abort = Pass("stop", kind="python", code="import os\ndef stop(module):\n    os.abort()\n")
    result = trace(SUM, ["buffer-deallocation-pipeline", abort])
    assert result.failed.name == "stop" and len(result.stages) > 5 and not result.notes


def test_what_a_pass_does_between_its_inner_passes_is_a_stage_of_its_own():
    module = SUM.replace("func @f", "func private @f") + (
        "func.func @g(%a: i32) -> i32 {\n  %b = call @f(%a) : (i32) -> i32\n  return %b : i32\n}\n"
    )
    dumps = run_with_dumps(
        open_toolchain(opt("mlir-opt-22")), Source(module), [Pass("inline")], Limits(), Monitor()
    )
    assert {stage.name for stage in dumps.trace().stages[1:] if stage.changed} == {"inline"}

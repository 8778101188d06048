"""The default toolchain reads and steps all that torch-mlir's wheel has."""

import subprocess

import pytest

import workbench as wb
from tests.support import data_file, snapshot, trace
from workbench.errors import InvalidPipeline
from workbench.toolchain.choose import default_toolchain

TIMES_ONE = """func.func @main(%x: tensor<2xi32>) -> tensor<2xi32> {
  %one = stablehlo.constant dense<1> : tensor<2xi32>
  %0 = stablehlo.multiply %x, %one : tensor<2xi32>
  %1 = stablehlo.add %0, %0 : tensor<2xi32>
  return %1 : tensor<2xi32>
}"""
MIXED = """func.func @main(%x: !torch.vtensor<[2],f32>) -> tensor<2xf32> {
  %0 = torch_c.to_builtin_tensor %x : !torch.vtensor<[2],f32> -> tensor<2xf32>
  %1 = chlo.erf %0 : tensor<2xf32> -> tensor<2xf32>
  return %1 : tensor<2xf32>
}"""


def test_the_dialects_without_a_handle_are_read():
    versioned = trace(TIMES_ONE, "stablehlo-legalize-to-vhlo").stages[1].ir.source()
    modules = (MIXED, versioned, data_file("faults/cumulative-sum.mlir"))
    dialects = {op.dialect for module in modules for op in snapshot(module).tree.ops}
    assert dialects >= {"torch_c", "chlo", "vhlo", "tm_tensor"}


def test_a_pass_of_the_binary_alone_runs_among_those_of_the_bindings():
    case = wb.triage(TIMES_ONE, "cse,stablehlo-aggressive-simplification,stablehlo-legalize-to-linalg")
    assert case.finding.verdict == "ok", str(case)
    assert "multiply" not in str(case.triage.trace.stages[2].ir.text)
    assert "wb-stage-0" in case.triage.trace.stages[2].ir.tree.ops[2].location


def test_its_options_are_checked():
    with pytest.raises(InvalidPipeline, match="has no option 'quickly'"):
        trace(TIMES_ONE, "func.func(stablehlo-aggressive-simplification{quickly=1})")


@pytest.mark.parametrize(
    ("module", "name", "gone"),
    [
        (TIMES_ONE, "stablehlo-aggressive-simplification", "multiply"),
        (MIXED, "chlo-legalize-to-stablehlo", "chlo."),
    ],
)
def test_the_command_of_a_pass_runs_outside(module, name, gone, tmp_path):
    before, after = trace(module, name).stages
    command = default_toolchain().command(before.ir, after.step, tmp_path, "pass")
    printed = subprocess.run(command.argv, capture_output=True, text=True, check=True).stdout
    assert "@main" in printed and gone not in printed


def test_the_signature_may_come_from_a_later_stage():
    versioned = trace(TIMES_ONE, "stablehlo-legalize-to-vhlo").stages[1].ir.source()
    case = wb.triage(versioned, "vhlo-legalize-to-stablehlo,canonicalize", inputs=[[1, 2]], expect=[[2, 4]])
    assert (case.finding.verdict, [stage.mark for stage in case.stages[:2]]) == ("ok", ["not run", "right"])
    assert wb.triage(TIMES_ONE, "stablehlo-legalize-to-vhlo").finding.verdict == "inconclusive"

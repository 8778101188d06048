"""What a location tells of the program that a module was exported from."""

import subprocess

import pytest

import workbench as wb
from tests.support import program, trace
from workbench.ir.locations import OpRef
from workbench.ir.origin import Origin, origin_in
from workbench.trace.lineage import Lineage

LINEAR = '"/env/site-packages/torch/nn/modules/linear.py":134:0'
MODULE = """func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = math.exp %x : tensor<2xf32> loc("blocks.1"("model.py":6:0))
  return %0 : tensor<2xf32>
}"""
PASSES = "builtin.module(convert-elementwise-to-linalg,canonicalize)"


@pytest.mark.parametrize(
    ("location", "said"),
    [
        (f'"blocks.1.fc"(callsite({LINEAR} at callsite("/a/model.py":6:0 at "/a/model.py":19:0)))', "blocks.1.fc (model.py:6)"),
        (f'"0"({LINEAR})', "0 (linear.py:134)"),
        ('"jit(f)/encoder/while/body/block0/jit(relu)"(callsite("f"("m.py":3:1 to :9) at "<module>"("m.py":9:0)))', "encoder/block0 (m.py:3)"),
        ('"add"("f"("/tmp/ipykernel_7/123.py":2:4 to :8))', "<cell>:2"),
        ('fused<"CSE">["C:\\\\work\\\\m.py":4:0, "n.py":5:0]', "m.py:4"),
        ('"/layer1/conv1/Conv"', "/layer1/conv1/Conv"),
        ('"max"', "None"),
        ('"exported.mlir":3:8', "None"),
        ('"wb-stage-3":7:0', "None"),
        ('"-":3:8', "None"),
        ("unknown", "None"),
    ],
)  # fmt: skip
def test_the_layer_and_the_innermost_line_of_the_user(location, said):
    assert str(origin_in(location)) == said


def test_only_a_file_of_python_is_quoted(tmp_path):
    for name in ("a.py", "key.pem"):
        (tmp_path / name).write_text("one\n  two\n")
    assert [Origin(str(tmp_path / name), 2).code() for name in ("a.py", "key.pem", "gone.py")] == [
        "two",
        "",
        "",
    ]


@pytest.mark.parametrize("kind", ["text", "bytecode", "opt", "log", "log of functions"])
def test_an_origin_lasts_through_the_passes(kind, tmp_path):
    def opt(*flags):
        return subprocess.run([program("mlir-opt-22"), *flags], input=MODULE.encode(), capture_output=True)

    if kind.startswith("log"):
        flags = "--mlir-print-ir-before-all", "--mlir-print-ir-after-all", "--mlir-print-debuginfo"
        passes = PASSES if kind == "log" else PASSES.replace("(", "(func.func(") + ")"
        (tmp_path / "a.log").write_bytes(opt(f"--pass-pipeline={passes}", *flags).stderr)
        traced = wb.triage(tmp_path / "a.log", execute=False).triage.trace
    elif kind == "opt":
        traced = wb.triage(MODULE, PASSES, opt=program("mlir-opt-22"), execute=False).triage.trace
    else:
        traced = trace(opt("--emit-bytecode").stdout if kind == "bytecode" else MODULE, PASSES)
    last = traced.stages[-1]
    origins = {op.name: Lineage(traced).origin(OpRef(last.index, op.id)) for op in last.ir.tree.ops}
    assert origins["math.exp"] == origins["linalg.generic"] == Origin("model.py", 6, "blocks.1")
    assert origins["func.return"] is None

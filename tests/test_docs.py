"""Runs the examples of the README and the docs, in a folder with the files that they name."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.support import ROOT, program

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
#: Their examples need no more than a fresh clone has.
SELF_CONTAINED = ("README.md", "crash.md", "invalid-ir.md", "wrong-numbers.md", "report-a-bug.md")

MODEL = """
func.func @main(%x: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %square = arith.mulf %x, %x : tensor<4x8xf32>
  %sum = arith.addf %square, %x : tensor<4x8xf32>
  return %sum : tensor<4x8xf32>
}
"""
DRIVEN = """
func.func @fold(%w: tensor<2x8xf32>) -> tensor<8x2xf32> {
  %empty = tensor.empty() : tensor<8x2xf32>
  %t = linalg.transpose ins(%w : tensor<2x8xf32>) outs(%empty : tensor<8x2xf32>) permutation = [1, 0]
  return %t : tensor<8x2xf32>
}
func.func @entry(%x: tensor<4x8xf32>, %w: tensor<8x2xf32>) -> tensor<4x2xf32> {
  %zero = arith.constant dense<0.0> : tensor<4x2xf32>
  %y = linalg.matmul ins(%x, %w : tensor<4x8xf32>, tensor<8x2xf32>) outs(%zero : tensor<4x2xf32>) -> tensor<4x2xf32>
  return %y : tensor<4x2xf32>
}
"""
BUFFERS = "convert-elementwise-to-linalg, canonicalize, one-shot-bufferize{bufferize-function-boundaries}"
PLAIN = f"{BUFFERS}, convert-linalg-to-loops"
OPENMP = f"{BUFFERS}, convert-linalg-to-parallel-loops, convert-scf-to-openmp, canonicalize, cse"

#: The names that the examples take for granted.
PRELUDE = f"""
import numpy as np
import workbench as wb

x, w = np.ones((4, 8), np.float32), np.ones((2, 8), np.float32)
mlp_in_numpy = lambda x: x * x + x
actual = expected = y = mlp_in_numpy(x)
module, pipeline = "model.mlir", {OPENMP!r}
run_my_tests = lambda: exec('''
from torch_mlir import ir, passmanager
with ir.Context():
    passmanager.PassManager.parse("builtin.module(cse)").run(ir.Module.parse(open("model.mlir").read()).operation)
''')
"""
#: Pages whose examples start from a case that the reader already has.
CASES = {
    "compare.md": "case = wb.triage(module, pipeline)",
    "interpreter.md": "case = wb.triage(module, 'convert-elementwise-to-linalg')",
    "parallel.md": "case = wb.triage(module, pipeline)",
    "replay.md": "case = wb.triage(module, 'test-pass-failure', opt='build/bin/my-opt')",
    "viewer.md": "case = wb.demo('transpose')",
}


def python_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.M | re.S)


def commands(page):
    text = page.read_text().replace("\\\n", " ")
    fenced = "\n".join(re.findall(r"^```sh\n(.*?)^```", text, re.M | re.S))
    lines = re.findall(r"^    (workbench .*)", text, re.M) + re.findall(r"^(workbench .*)", fenced, re.M)
    return [shlex.split(line.partition(">>")[0], comments=True) for line in lines]


@pytest.fixture
def folder(page, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    if page.name in SELF_CONTAINED:
        return tmp_path
    files = {
        "model.mlir": MODEL + DRIVEN,
        "mlp.mlir": MODEL,
        "before.mlir": MODEL,
        "after.mlir": MODEL.replace("%square", "%s"),
        "model.py": "def mlp(x):\n    return x * x + x\n",
        "openmp.pipeline": OPENMP,
    }
    files |= {f"{name}.pipeline": PLAIN for name in ("plain", "main", "change")}
    files["cpu.pipeline"] = "cse, test-pass-failure"  # For the page on replay, which needs a failure.
    (tmp_path / "test").mkdir()
    files["test/square.mlir"] = f"// RUN: my-opt %s --convert-elementwise-to-linalg | FileCheck %s{MODEL}"
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    np.savez(tmp_path / "in.npz", np.ones((4, 8), np.float32))
    (tmp_path / "build/bin").mkdir(parents=True)
    (tmp_path / "build/bin/my-opt").symlink_to(program("mlir-opt-22"))
    dump = [
        program("mlir-opt-22"),
        "mlp.mlir",
        "--convert-elementwise-to-linalg",
        "--mlir-print-ir-before-all",
        "--mlir-print-ir-after-all",
    ]
    (tmp_path / "passes.log").write_bytes(
        subprocess.run(dump, cwd=tmp_path, capture_output=True, check=True).stderr
    )
    return tmp_path


def run(folder, *arguments):
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    return subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True
    )


@pytest.mark.parametrize("page", [page for page in PAGES if python_blocks(page)], ids=lambda page: page.name)
def test_python_examples(page, folder):
    prelude = "" if page.name in SELF_CONTAINED else PRELUDE
    (folder / "page.py").write_text("\n".join([prelude, CASES.get(page.name, ""), *python_blocks(page)]))
    done = run(folder, "page.py")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_commands(page, folder):
    for command in commands(page):
        done = run(folder, "-m", *command)
        assert done.returncode in (0, 1, 3), (command, done.stderr)
        assert done.stdout, command


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else Path(page)
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]

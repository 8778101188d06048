"""Installs a wheel and a git URL into fresh environments, without and with the extras, and uses each as a user would.

python -m benchmarks.installs [FOLDER]    FOLDER keeps the environments, and a screenshot of each lab
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from tests.browser.harness import field, jupyter_server, launch_chromium, press, shows, watched_page
from tests.support import ROOT, program

EXTRAS = "[torch,jax,iree,onnx]"
#: Any other release of PyTorch may bring gigabytes of CUDA.
PINNED = "torch==2.13.0"
MODEL = """
import torch, workbench as wb
print(wb.triage(torch.nn.Linear(4, 3).eval(), inputs=[torch.ones(2, 4)]).finding.verdict)
import jax, numpy as np
print(wb.triage(jax.jit(lambda x: x * x + 1), inputs=[np.ones(3, np.float32)]).finding.verdict)
"""
LIT_TEST = """// RUN: mlir-opt %s --canonicalize
func.func @f(%a: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %sum = arith.addi %a, %zero : i32
  return %sum : i32
}
"""


def output(*argv: object, folder: Path, code: int = 0) -> str:
    done = subprocess.run(list(map(str, argv)), cwd=folder, capture_output=True, text=True)
    assert done.returncode == code, (argv, done.stdout[-2000:], done.stderr[-2000:])
    return done.stdout


def use(bin_: Path, folder: Path, has_extras: bool) -> None:
    root = shutil.copytree(ROOT / "examples", folder / "root")
    assert str(bin_.parent) in output(
        bin_ / "python", "-c", "import workbench; print(workbench)", folder=root
    )
    triage = [
        "triage",
        "model.mlir",
        "-p",
        "wrong.pipeline",
        "--json",
        "--report",
        "bug.html",
        "--save",
        "bug.zip",
    ]
    assert json.loads(output(bin_ / "workbench", *triage, folder=root, code=1))["verdict"] == "miscompile"
    (root / "test.mlir").write_text(LIT_TEST)
    checked = json.loads(output(bin_ / "workbench", "check", "test.mlir", "--json", folder=root))
    assert [test["verdict"] for test in checked["tests"]] == ["ok"]
    if has_extras:
        assert output(bin_ / "python", "-c", MODEL, folder=root).split() == ["ok", "ok"]
    launcher = ("workbench", "lab", "model.mlir")
    with (
        jupyter_server(folder, *launcher, python=bin_ / "python") as address,
        sync_playwright() as playwright,
    ):
        page, _ = watched_page(launch_chromium(playwright, program("chromium")))
        page.goto(address(None))
        view = page.locator(".wb").first
        expect(field(view, "Module, log or bundle")).to_have_value("model.mlir")
        field(view, "Pipeline").fill("wrong.pipeline")
        press(view, "Go")
        shows(view, 1, "miscompile")
        page.screenshot(path=folder / "lab.png")


def install_and_use(name: str, source: object, folder: Path) -> None:
    output(sys.executable, "-m", "venv", name, folder=folder)
    for extras, wanted in {"": [source], EXTRAS: [f"mlir-workbench{EXTRAS}", PINNED]}.items():
        output(folder / name / "bin/pip", "install", "--no-compile", *wanted, folder=folder)
        use(folder / name / "bin", folder / f"{name}{'-extras' * bool(extras)}-use", bool(extras))
        print(f"{name}{extras}: triage, check and lab work", flush=True)


def main(folder: Path) -> None:
    os.environ.pop("PYTHONPATH", None)
    output(sys.executable, "-m", "pip", "wheel", "--no-deps", ROOT, folder=folder)
    install_and_use("wheel", next(folder.glob("*.whl")), folder)
    install_and_use("git", f"git+{ROOT.as_uri()}", folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1] if sys.argv[1:] else temporary).absolute())

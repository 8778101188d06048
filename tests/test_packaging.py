"""The wheel holds all that the product needs, and works far from the checkout."""

import os
import subprocess
import sys
import zipfile

from tests.support import ROOT

USE = """
import sys
import workbench as wb
from workbench.widgets.case_view import CaseView

assert wb.__file__.startswith(sys.argv[1]), wb.__file__
case = wb.demo("transpose")
assert case.finding.verdict == "verifier", case
assert "export default" in str(CaseView(case.triage)._esm)
assert case.finding.culprit.name in case.report("bug.html").read_text(encoding="utf-8")
assert wb.load(case.save("bug.zip")).finding.summary == case.finding.summary
"""
MODULE = "func.func @main(%a: i32) -> i32 {\n  %0 = arith.muli %a, %a : i32\n  return %0 : i32\n}\n"


def test_the_wheel_works_outside_the_checkout(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    (wheel,) = tmp_path.glob("*.whl")
    sources = [path for path in (ROOT / "workbench").rglob("*.*") if "__pycache__" not in path.parts]
    with zipfile.ZipFile(wheel) as archive:
        assert {path.relative_to(ROOT).as_posix() for path in sources} <= set(archive.namelist())
    site, elsewhere = tmp_path / "site", tmp_path / "elsewhere"
    install = [
        "-m",
        "pip",
        "install",
        "-q",
        "--no-deps",
        "--no-index",
        "--no-compile",
        "--target",
        site,
        wheel,
    ]
    subprocess.run([sys.executable, *install], check=True)
    # PyPI has a package of this name with nothing in it.
    (site / "mlir").mkdir()
    (site / "mlir/__init__.py").touch()
    elsewhere.mkdir()
    (elsewhere / "square.mlir").write_text(MODULE)

    def run(*argv):
        environment = os.environ | {"PYTHONPATH": str(site)}
        done = subprocess.run(argv, cwd=elsewhere, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    run(sys.executable, "-c", USE, site)
    printed = run(site / "bin/workbench", "triage", "square.mlir", "-p", "convert-to-llvm")
    assert "torch_mlir bindings" in printed and "ok:" in printed
    assert "1 right" in run(site / "bin/workbench", "check", ".", "-p", "convert-to-llvm")

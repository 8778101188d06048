"""Small failures, and ways to tamper with their bundles."""

import hashlib
import json
import subprocess
import sys
import zipfile
from functools import cache

import workbench as wb
from tests.support import data_file, known_cases, program
from workbench.localize.job.jobs import make_job
from workbench.localize.triage import run_job
from workbench.monitor import Monitor

MODULE = """\
// A comment, so that lines and ops are not numbered alike.
func.func private @twice(%x: i32) -> i32 {
  %sum = arith.addi %x, %x : i32
  return %sum : i32
}
func.func @main(%a: i32, %b: i32) -> (i32, i32) {
  %double = call @twice(%a) : (i32) -> i32
  %product = arith.muli %double, %b : i32
  %difference = arith.subi %product, %a : i32
  %other = arith.xori %a, %b : i32
  return %difference, %other : i32, i32
}
"""


def swap_subtractions(module):
    def visit(op):
        if op.name in ("arith.subi", "arith.subf"):
            op.operands[0], op.operands[1] = op.operands[1], op.operands[0]
        return ir.WalkResult.ADVANCE  # noqa: F821

    module.operation.walk(visit)


@cache
def miscompile():
    """By a Python pass, on generated inputs."""
    return wb.triage(MODULE, ["cse", swap_subtractions, "symbol-dce"])


@cache
def sound():
    return wb.triage(MODULE, "inline,cse", inputs=[3, 4])


@cache
def real(name):
    """A case of the shared material, and its opt binary."""
    module = data_file(f"cases/{name}.mlir")
    case = next(case for case in known_cases() if case["name"] == name)
    opt = program(case["opt"])
    return wb.triage(module, case["pipeline"], opt=opt, inputs=module.with_suffix(".npz")), opt


def traced(module, pipeline, **options):
    """A case whose stages were not run."""
    return wb.Case(run_job(make_job(module, pipeline, execute=False, **options), Monitor()))


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write(path, content):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in content.items():
            archive.writestr(name, data)
    return path


def forge(path, change):
    """Change the manifest, and mend its checksum as a stranger could."""
    content = members(path)
    manifest = json.loads(content["manifest.json"])
    change(manifest)
    content["manifest.json"] = json.dumps(manifest).encode()
    content["manifest.sha256"] = hashlib.sha256(content["manifest.json"]).hexdigest().encode()
    return write(path, content)


def cli(*arguments, **keywords):
    command = [sys.executable, "-m", "workbench", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **keywords)

"""The user's script runs in a process of its own, so that no test imports MLIR."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support import ROOT, program, trace

START = """
import ctypes, os
from tests.support import trace
from workbench.errors import InvalidPipeline
from workbench.toolchain.bindings.capture import capture

SUM = "func.func @f(%a: i32) -> i32 { %b = arith.addi %a, %a : i32 \\n return %a : i32 }"

def mark(op, running):
    op.attributes["my.mark"] = ir.UnitAttr.get(op.context)

def crash(op, running):
    ctypes.string_at(0)
"""


def run(tmp_path, script):
    (tmp_path / "user.py").write_text(START + script)
    environment = {**os.environ, "PYTHONPATH": str(ROOT), "TMPDIR": str(tmp_path)}
    return subprocess.run(
        [sys.executable, "user.py"], cwd=tmp_path, env=environment, capture_output=True, text=True
    )


def test_each_run_is_recorded_as_it_began(tmp_path):
    done = run(
        tmp_path,
        """
with capture() as records:
    from torch_mlir import ir
    from torch_mlir.passmanager import PassManager
    with ir.Context() as context:
        context.enable_multithreading(False)
        module = ir.Module.parse(SUM)
        PassManager.parse("builtin.module(func.func(cse))").run(module.operation)
        manager = PassManager("any")
        manager.add("canonicalize")
        manager.add(mark)
        manager.run(operation=module.operation)
        manager.add(lambda op, running: None)
        manager.run(module.operation)
manager.run(module.operation)
first, second, third = records
assert first.spec.bindings == "torch_mlir"
assert [s.changed for s in trace(first.source, first.passes, first.spec).stages] == [True, True]
assert ["my.mark" in s.ir.text for s in trace(second.source, second.passes).stages] == [False, False, True]
try:
    third.passes
except InvalidPipeline as error:
    print(error)
""",
    )
    assert done.returncode == 0, done.stderr
    assert "made with `def`" in done.stdout
    assert not list(tmp_path.glob("workbench-capture-*"))


def test_a_crash_leaves_the_files_where_the_message_says(tmp_path):
    done = run(
        tmp_path,
        """
from torch_mlir import ir
from torch_mlir.passmanager import PassManager
with capture(), ir.Context() as context:
    context.enable_multithreading(False)
    manager = PassManager("builtin.module")
    manager.add("cse")
    manager.add(crash)
    manager.run(ir.Module.parse(SUM).operation)
""",
    )
    assert done.returncode < 0
    module, pipeline = re.search(r"workbench triage (\S+) --pipeline (\S+)", done.stderr).groups()
    failed = trace(Path(module), Path(pipeline)).failed
    assert (failed.index, failed.status) == (2, "crash")


def test_a_captured_run_is_triaged_with_all_options_and_its_own_verifier_setting(tmp_path):
    done = run(
        tmp_path,
        f"""
import workbench as wb
with wb.capture(opt={program("mlir-opt-22")!r}, opt_args=["--mlir-timing-display=list"], timeout=7, execute=False) as cases:
    from torch_mlir import ir, passmanager
    with ir.Context():
        manager = passmanager.PassManager.parse("builtin.module(cse)")
        manager.enable_verifier(False)
        manager.run(ir.Module.parse(SUM).operation)
job, trace = cases[0].triage.job, cases[0].triage.trace
print(trace.toolchain.name, job.toolchain.opt_args, job.toolchain.verify_each, job.limits.seconds, job.checks.execute)
""",
    )
    assert done.stdout == "mlir-opt-22 ('--mlir-timing-display=list',) False 7.0 False\n", done.stderr

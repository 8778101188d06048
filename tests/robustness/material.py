"""Tiny modules, passes that misbehave, and ways to look at what a process holds."""

import gc
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress

import psutil

from tests.support import ROOT
from workbench.localize.job.jobs import make_job
from workbench.localize.triage import run_job
from workbench.monitor import Monitor
from workbench.toolchain.model import Pass

MODULE = """func.func @main(%a: i32, %b: i32) -> i32 {
  %0 = arith.addi %a, %b : i32
  %1 = arith.addi %a, %b : i32
  %2 = arith.muli %0, %1 : i32
  return %2 : i32
}
"""
#: Its last stage needs the JIT.
LOWERING = "cse,convert-arith-to-llvm,convert-func-to-llvm"


def weighty(count=256):
    """A module with a constant that is large enough to go into a temporary file."""
    return f"""func.func @main() -> tensor<{count}xi32> {{
  %0 = arith.constant dense<"0x{"".join(f"{n % 256:02X}000000" for n in range(count))}"> : tensor<{count}xi32>
  return %0 : tensor<{count}xi32>
}}
"""


def doing(body):
    return Pass("act", kind="python", code=f"import os, sys, time\ndef act(module):\n    {body}\n")


def triage(module, pipeline=None, monitor=None, **options):
    return run_job(make_job(module, pipeline, **options), monitor or Monitor())


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


def servers(pid=None):
    """The fork servers of a process."""
    found = []
    for child in psutil.Process(pid).children():
        with suppress(psutil.Error):
            found += [child] * any(word.endswith("start.py") for word in child.cmdline())
    return found


def workers(pid=None):
    found = []
    for server in servers(pid):
        with suppress(psutil.Error):
            found += server.children(recursive=True)
    return found


def holdings(temporary):
    """All that must not pile up in this process."""
    gc.collect()
    return {
        "workers": len(workers()),
        "handles": sum(process.num_fds() for process in (psutil.Process(), *servers())),
        "threads": threading.active_count(),
        "files": len(list(temporary.iterdir())),
    }


def python(script, **environment):
    """Start a script that has this file's names."""
    return subprocess.Popen(
        [sys.executable, "-c", f"from tests.robustness.material import *\n{script}"],
        cwd=ROOT,
        env=os.environ | {name: str(value) for name, value in environment.items()},
        stdout=subprocess.PIPE,
        text=True,
    )


def output_of(process):
    printed = process.communicate(timeout=600)[0]
    assert process.returncode == 0
    return printed.strip()

"""The time limit of a pass counts what the pass itself has used."""

import os
import subprocess
import sys

import pytest

from tests.support import trace
from workbench.monitor import Monitor
from workbench.toolchain.model import Limits, Pass
from workbench.toolchain.process import clock
from workbench.toolchain.process.watch import ProcessDied, run_program

MODULE = "func.func @f() {\n  return\n}\n"
ON_ONE_CORE = f"import os, time\nos.sched_setaffinity(0, {{{min(os.sched_getaffinity(0))}}})\n"
STARVED = """def starved(module):
    os.nice(19)
    end = time.monotonic() + 1.5
    while time.monotonic() < end:
        pass
"""


def test_a_pass_that_waits_for_a_core_does_not_hang():
    step = Pass("starved", kind="python", code=ON_ONE_CORE + STARVED)
    with subprocess.Popen([sys.executable, "-c", ON_ONE_CORE + "while True: pass"]) as rival:
        try:
            result = trace(MODULE, [step], limits=Limits(0.7))
        finally:
            rival.kill()
    assert not result.failed and not result.gaps and result.stages[1].seconds > 1.4


@pytest.mark.parametrize(
    "code",
    [
        "import threading\nlock = threading.Lock()\nlock.acquire()\nlock.acquire()",
        "import time\nwhile True: time.sleep(0.002)",
        "import os\nif os.fork(): os.wait()\nwhile True: pass",
        "import os, signal\nos.kill(os.getpid(), signal.SIGSTOP)",
    ],
    ids=["deadlock", "polling", "busy child", "stopped"],
)
def test_a_process_that_hardly_works_itself_still_ends(code):
    with pytest.raises(ProcessDied, match=r"did not finish in 0\.3 s"):
        run_program([sys.executable, "-c", code], Limits(0.3), Monitor())


def test_the_limit_grows_with_the_module(monkeypatch):
    monkeypatch.setattr(clock, "LINES_A_LIMIT", 2)
    sleep = Pass("rest", kind="python", code="import time\ndef rest(module):\n    time.sleep(600)\n")
    assert trace(MODULE, [sleep], limits=Limits(0.1)).failed.ending == "did not finish in 0.3 s"

"""Whatever a pass does to its process, this one lives on and leaves nothing behind."""

import subprocess
import sys
import threading
import time

import psutil
import pytest

from tests.support import ROOT, trace
from workbench.errors import Cancelled
from workbench.monitor import Monitor
from workbench.toolchain.choose import default_toolchain
from workbench.toolchain.model import Limits, Pass, Source
from workbench.toolchain.process.watch import KEPT_OUTPUT

MODULE = "func.func @f() {\n  return\n}\n"


def doing(body):
    return Pass("act", kind="python", code=f"import ctypes, os, sys, time\ndef act(module):\n    {body}\n")


def spinning(pid_file):
    return doing(f"open('{pid_file}', 'w').write(f'{{os.getpid()}} '); time.sleep(600)")


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def started(pid_file):
    wait_for(lambda: pid_file.exists() and pid_file.read_text().endswith(" "))
    return int(pid_file.read_text())


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    ("body", "limits", "status", "ending"),
    [
        ("print('last words', flush=True); ctypes.string_at(0)", Limits(), "crash", "was killed by SIGSEGV"),
        ("print('last words', flush=True); os.abort()", Limits(), "crash", "was killed by SIGABRT"),
        ("print('last words', flush=True); os._exit(0)", Limits(), "crash", "exited with status 0"),
        ("print('last words', flush=True); time.sleep(600)", Limits(1), "hang", "did not finish in 1 s"),
        (
            "print('last words', flush=True); x = b'x' * (500 << 20); time.sleep(600)",
            Limits(60, 400),
            "crash",
            "out of memory",
        ),
        (
            "print('last words')\n    while True: print('x' * 1000)",
            Limits(1),
            "hang",
            "did not finish in 1 s",
        ),
    ],
)
def test_a_death_is_a_verdict_and_keeps_the_stages_before(body, limits, status, ending):
    result = trace(MODULE, ["cse", doing(body), "cse"], limits=limits)
    assert [stage.status for stage in result.stages] == ["ok", "ok", status] and not result.gaps
    assert ending in result.failed.ending and result.failed.stderr.startswith("last words")


def test_a_flood_of_output_keeps_its_start_and_end():
    stage = trace(MODULE, [doing("sys.stderr.write('start' + 'x' * (20 << 20) + 'end')")]).stages[1]
    assert stage.status == "ok" and len(stage.stderr) < 3 * KEPT_OUTPUT
    assert stage.stderr.startswith("start") and stage.stderr.endswith("end") and "left out" in stage.stderr


def test_a_pass_that_reads_stdin_does_not_take_the_messages():
    assert trace(MODULE, [doing("print(repr(sys.stdin.read()))"), "cse"]).stages[1].stderr == "''\n"


def test_cancelling_kills_the_worker(tmp_path):
    monitor, pids = Monitor(), []

    def cancel():
        pids.append(started(tmp_path / "pid"))
        monitor.cancel()

    threading.Thread(target=cancel).start()
    with pytest.raises(Cancelled):
        default_toolchain().apply(Source(MODULE), [spinning(tmp_path / "pid")], Limits(), monitor)
    assert is_gone(pids[0])


@pytest.mark.parametrize("signal", [9, 2], ids=["killed", "interrupted"])
def test_workers_end_with_their_parent(tmp_path, signal):
    script = (
        "import signal; signal.signal(2, signal.default_int_handler)\n"
        "from tests.support import trace\nfrom workbench.toolchain.model import Pass\n"
        f"trace({MODULE!r}, [{spinning(tmp_path / 'pid')!r}])"
    )
    with subprocess.Popen([sys.executable, "-c", script], cwd=ROOT, stderr=subprocess.DEVNULL) as parent:
        started(tmp_path / "pid")
        family = [child.pid for child in psutil.Process(parent.pid).children(recursive=True)]
        parent.send_signal(signal)
    assert len(family) >= 2
    wait_for(lambda: all(map(is_gone, family)))

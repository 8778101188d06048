"""Ctrl-C ends the work wherever it is, leaves nothing behind, and spoils nothing for the next call."""

import os
import signal
import threading
import zipfile
from contextlib import suppress

import psutil
import pytest
from jupyter_client.manager import start_new_kernel

import workbench as wb
from tests.robustness.material import LOWERING, MODULE, holdings, triage, wait_for, weighty, workers
from tests.support import ROOT
from workbench.monitor import Monitor
from workbench.toolchain.choose import default_toolchain
from workbench.toolchain.model import Limits

ENDLESS = """llvm.func @main(%a: i32) -> i32 {
  llvm.br ^loop
^loop:
  llvm.br ^loop
}
"""


@pytest.fixture
def interrupt():
    """A shell starts a background job with SIGINT ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda *_: signal.raise_signal(signal.SIGINT)
    signal.signal(signal.SIGINT, before)


def test_in_each_phase_of_a_triage(temporary, interrupt):
    module, phases = weighty().replace("@main", "@weights") + MODULE, []
    options = {"entry": "main"}
    expected = triage(module, LOWERING, Monitor(lambda now: phases.append(now.phase)), **options).finding
    before = holdings(temporary)
    assert expected.verdict == "ok" and len(set(phases)) >= 4
    for phase in dict.fromkeys(phases):
        with pytest.raises(KeyboardInterrupt):
            triage(
                module, LOWERING, Monitor(lambda now, at=phase: now.phase == at and interrupt()), **options
            )
        assert holdings(temporary) == before, phase
    assert triage(module, LOWERING, **options).finding == expected


@pytest.mark.parametrize("started", [0, 1])
def test_while_a_worker_starts(temporary, monkeypatch, interrupt, started):
    toolchain, start, threads = default_toolchain(), threading.Thread.start, []
    before = holdings(temporary)

    def start_then_interrupt(thread):
        start(thread)
        threads.append(thread)
        if len(threads) > started:
            interrupt()

    monkeypatch.setattr(threading.Thread, "start", start_then_interrupt)
    with pytest.raises(KeyboardInterrupt):
        toolchain.session(Limits(), Monitor())
    assert holdings(temporary) == before


def test_while_a_log_is_read(tmp_path, temporary, interrupt):
    log = tmp_path / "passes.log"
    log.write_text(f"// -----// IR Dump After CSE (cse) //----- //\n{weighty(10_000)}" * 60)
    before = holdings(temporary)
    with pytest.raises(KeyboardInterrupt):
        triage(log, None, Monitor(interrupt))
    assert holdings(temporary) == before


@pytest.mark.parametrize(
    ("write", "owner", "step"), [("save", zipfile.ZipFile, "writestr"), ("report", os, "fsync")]
)
def test_while_a_file_is_written(tmp_path, monkeypatch, interrupt, write, owner, step):
    case, path = wb.triage(MODULE, "cse"), tmp_path / ("out.zip" if write == "save" else "out.html")
    getattr(wb.triage(MODULE, "canonicalize"), write)(path)
    old = path.read_bytes()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(owner, step, interrupt)
        getattr(case, write)(path)
    assert path.read_bytes() == old and list(tmp_path.iterdir()) == [path]


def test_in_a_real_kernel_during_a_pass_and_during_compiled_code(tmp_path):
    manager, client = start_new_kernel(startup_timeout=300, cwd=str(ROOT))
    marker, pid = tmp_path / "started", manager.provisioner.pid

    def interrupted(code, is_at_work):
        client.execute(code)
        wait_for(is_at_work)
        manager.interrupt_kernel()
        assert client.get_shell_msg(timeout=120)["content"]["ename"] == "KeyboardInterrupt"
        wait_for(lambda: not workers(pid))

    def is_running_code():
        """Compiled code runs in a fork of a worker."""
        found = workers(pid)
        with suppress(psutil.NoSuchProcess):  # A worker has just ended; the next look tells.
            return any(each.ppid() in {other.pid for other in found} for each in found)

    def run(code):
        reply = client.execute_interactive(code, timeout=300, output_hook=lambda _: None)["content"]
        assert reply["status"] == "ok", reply

    try:
        run(
            "import workbench as wb\nfrom tests.robustness.material import *\nkept = wb.triage(MODULE, 'cse')"
        )
        body = f"open({str(marker)!r}, 'w'); time.sleep(600)"
        interrupted(f"wb.triage(MODULE, [doing({body!r})], timeout=600)", marker.exists)
        run("pass")
        interrupted(f"wb.triage({ENDLESS!r}, 'symbol-dce', timeout=600)", is_running_code)
        run(
            "assert kept.stages[1].run(2, 3)[0] == 25 and wb.triage(MODULE, LOWERING).finding.verdict == 'ok'"
        )
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)

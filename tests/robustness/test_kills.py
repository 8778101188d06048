"""A worker that something else kills is no evidence against the pass that it was running."""

import random
import signal
import threading
import time
from contextlib import suppress

import psutil
import pytest

from tests.robustness.material import (
    LOWERING,
    MODULE,
    doing,
    is_gone,
    output_of,
    python,
    servers,
    triage,
    wait_for,
    weighty,
    workers,
)
from tests.support import program
from workbench.monitor import Monitor
from workbench.toolchain.process.watch import outside_kills


def kill(processes, how=signal.SIGKILL):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(how)


def essence(result):
    finding, trace = result.finding, result.trace
    marks = [check.mark for check in result.checks]
    return finding.verdict, finding.unchecked, marks, trace.notes, result.notes, trace.stages[-1].ir.text


@pytest.mark.parametrize(
    ("victims", "how"), [(workers, signal.SIGKILL), (workers, signal.SIGTERM), (servers, signal.SIGKILL)]
)
def test_a_kill_during_a_sound_pass_costs_only_time(victims, how):
    pending = [how]

    def strike(progress):
        if progress.detail == "canonicalize" and pending:
            running = workers()
            kill(victims(), pending.pop())
            wait_for(lambda: all(map(is_gone, running)))

    before = outside_kills.count
    result = triage(MODULE, "cse,canonicalize", Monitor(strike), execute=False)
    assert outside_kills.count > before
    assert essence(result) == essence(triage(MODULE, "cse,canonicalize", execute=False))


@pytest.mark.parametrize("opt", [None, "mlir-opt-22"])
def test_a_kill_at_a_random_moment_changes_nothing(opt):
    options = {"opt": opt and program(opt), "inputs": [2, 3]}
    triage(MODULE, LOWERING, **options)
    start, expected = time.monotonic(), essence(triage(MODULE, LOWERING, **options))
    seconds, before, moments = time.monotonic() - start, outside_kills.count, random.Random(0)
    assert expected[0] == "ok"

    def strike(done, delay, victims):
        done.wait(delay)
        while not done.is_set() and not workers():
            done.wait(0.002)
        kill(victims())

    for victims in (workers, workers, servers, workers):
        done = threading.Event()
        killer = threading.Thread(target=strike, args=(done, moments.uniform(0, 0.7 * seconds), victims))
        killer.start()
        try:
            assert essence(triage(MODULE, LOWERING, **options)) == expected
        finally:
            done.set()
            killer.join()
    assert outside_kills.count > before


def test_a_pass_that_is_killed_every_time_is_named_with_the_likely_cause():
    result = triage(MODULE, ["cse", doing("os.kill(os.getpid(), 9)")], execute=False)
    assert (result.finding.verdict, result.finding.culprit.stage) == ("crash", 2)
    assert "each of 3 runs" in result.notes[-1].text and "memory" in result.notes[-1].text


def test_kills_in_other_passes_each_time_blame_none():
    runs = 0

    def strike(progress):
        nonlocal runs
        if progress.phase == "Running passes":
            runs += progress.done == 0
            if progress.done == runs:
                kill(workers())

    result = triage(MODULE, ",".join(["cse"] * 8), Monitor(strike), execute=False)
    assert result.finding.verdict == "inconclusive" and not result.finding.culprit
    assert "killed" in result.finding.summary and result.trace.stages[1].ir


def test_a_killed_kernel_leaves_no_process_and_the_next_one_removes_its_files(temporary, tmp_path):
    marker = tmp_path / "started"
    stuck = doing(f"open({str(marker)!r}, 'w'); time.sleep(600)")
    with python(f"triage(weighty(), [{stuck!r}])") as victim:
        wait_for(lambda: marker.exists() and any(path.is_file() for path in temporary.rglob("*")))
        family = psutil.Process(victim.pid).children(recursive=True)
        victim.kill()
    wait_for(lambda: all(map(is_gone, family)))
    left = set(temporary.iterdir())
    alive = triage(weighty(), "cse", execute=False)
    assert left and not left & set(temporary.iterdir())
    output_of(python("from workbench import scratch\nwith scratch.folder(): pass"))
    assert "0x0000000001000000" in alive.trace.stages[0].ir.source()

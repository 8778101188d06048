"""Processes that run one test after another, so that each imports and probes the compiler once."""

import faulthandler
import gc
import multiprocessing
import os
import signal
import sys
from collections.abc import Generator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import cast

from workbench.monitor import Monitor, Progress
from workbench.suite.judge import run_test
from workbench.suite.model import LitTest, Result, Settings
from workbench.toolchain.model import Limits

#: Passes and runs have limits of their own. A worker that is silent for so many of those is stuck in our code.
_PATIENCE = 20


def run_all(
    tests: Sequence[LitTest], settings: Settings, count: int
) -> Generator[tuple[LitTest, list[Result]]]:
    """In the order in which they end. A worker that dies costs its test, and another takes its place."""
    waiting, busy = list(reversed(tests)), dict[Connection, tuple[_Worker, LitTest]]()
    idle: list[_Worker] = []
    try:
        while waiting or busy:
            while waiting and len(busy) < count:
                worker, test = idle.pop() if idle else _Worker(settings), waiting.pop()
                busy[worker.pipe] = worker, test
                worker.send(test)
            for pipe in cast(list[Connection], wait(list(busy))):
                worker, test = busy.pop(pipe)
                try:
                    results = pipe.recv()
                    idle.append(worker)
                except (EOFError, OSError):
                    summary = (
                        f"Its worker died or stood still, and ended with {worker.stop()}. Triage it alone."
                    )
                    results = [Result(test.origin, "error", summary)]
                yield test, results
    finally:
        for worker, _ in busy.values():
            worker.interrupt()
        for worker in (*idle, *(worker for worker, _ in busy.values())):
            worker.stop()


class _Worker:
    def __init__(self, settings: Settings) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, settings), daemon=True)
        self._process.start()
        theirs.close()

    def send(self, test: LitTest) -> None:
        with suppress(OSError):  # It has died, and the wait for its answer will tell.
            self.pipe.send(test)

    def interrupt(self) -> None:
        self._process.terminate()

    def stop(self) -> int | None:
        """An idle worker ends by itself when its pipe closes."""
        self.pipe.close()
        self._process.join(5)
        self._process.kill()
        self._process.join()
        return self._process.exitcode


def _serve(pipe: Connection, settings: Settings) -> None:
    gc.set_threshold(50_000, 20, 20)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # So that temporary files go.
    parent = os.getppid()
    patience = _PATIENCE * max(settings.options.get("timeout") or 0, Limits.seconds)

    def alive(_: Progress | None = None) -> None:
        if os.getppid() != parent:
            sys.exit()
        faulthandler.dump_traceback_later(patience, exit=True)

    with suppress(EOFError, OSError):
        while test := pipe.recv():
            alive()
            results = run_test(test, settings, Monitor(alive))
            faulthandler.cancel_dump_traceback_later()
            pipe.send(results)

"""Progress and cancellation of long work."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

from workbench.errors import Cancelled


@dataclass(frozen=True)
class Progress:
    """What is being done now, such as ("Running passes", 7, 42, "cse")."""

    phase: str
    done: int = 0
    total: int | None = None
    detail: str = ""

    def __str__(self) -> str:
        count = f" {self.done}/{self.total}" if self.total else ""
        return f"{self.phase}{count}{': ' if self.detail else ''}{self.detail}"


class Monitor:
    """Handed down to long work. `cancel` may be called from any thread."""

    def __init__(self, on_progress: Callable[[Progress], None] | None = None) -> None:
        self._on_progress = on_progress
        self._cancelled = threading.Event()
        self._parent: Monitor | None = None

    @contextmanager
    def workers(self, count: int) -> Iterator[tuple[ThreadPoolExecutor, "Monitor"]]:
        """Threads, and the monitor to hand to them. Leaving the block stops what they still run."""
        branch = Monitor()
        branch._parent = self
        pool = ThreadPoolExecutor(count, thread_name_prefix="workbench")
        try:
            yield pool, branch
        finally:
            branch.cancel()
            pool.shutdown(cancel_futures=True)

    def report(self, phase: str, done: int = 0, total: int | None = None, detail: str = "") -> None:
        self.check()
        if self._on_progress:
            self._on_progress(Progress(phase, done, total, detail))

    def cancel(self) -> None:
        self._cancelled.set()

    def check(self) -> None:
        """Raise Cancelled if the work should stop."""
        if self._cancelled.is_set():
            raise Cancelled
        if self._parent:
            self._parent.check()

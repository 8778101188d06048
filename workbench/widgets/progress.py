"""A line of progress under a notebook cell, while a blocking call works."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from workbench.monitor import Monitor, Progress

_QUIET_SECONDS = 1.0
_REFRESH_SECONDS = 0.2


@contextmanager
def notebook_progress() -> Iterator[Monitor]:
    """Shows nothing for quick work or outside a kernel, and leaves nothing behind."""
    ipython = sys.modules.get("IPython")
    if not ipython or not hasattr(ipython.get_ipython(), "kernel"):
        yield Monitor()
        return
    line: Any = None
    due = time.monotonic() + _QUIET_SECONDS

    def show(progress: Progress) -> None:
        nonlocal line, due
        if time.monotonic() >= due:
            due = time.monotonic() + _REFRESH_SECONDS
            line = line or ipython.display.display({"text/plain": ""}, raw=True, display_id=True)
            line.update({"text/plain": f"{progress} ..."}, raw=True)

    try:
        yield Monitor(show)
    finally:
        if line:
            line.update({"text/plain": ""}, raw=True)

"""The time that a run has used, which a busy machine does not add to."""

from __future__ import annotations

import contextlib
import os
import time

from .sizes import longest_wait


class Clock:
    """A run has used the CPU time of its busiest thread, and the time in which all its threads were blocked."""

    def __init__(self, pid: int, seconds: float) -> None:
        self._pid, self._seconds = pid, seconds
        self._deadline = time.monotonic() + longest_wait(seconds)
        self._first = self._last = self._threads()[0]
        self._blocked = 0.0

    def has_run_out(self, waited: float) -> bool:
        """`waited` is the time since the last call. Without /proc, all of it counts."""
        used, runnable = self._threads()
        if not runnable and used == self._last:
            self._blocked += waited
        self._last = used
        busiest = max((seconds - self._first.get(thread, 0) for thread, seconds in used.items()), default=0)
        return busiest + self._blocked > self._seconds or time.monotonic() > self._deadline

    def _threads(self) -> tuple[dict[str, float], bool]:
        """The CPU seconds of each thread, and whether any wants a core or waits for the disk."""
        used, runnable = {}, False
        with contextlib.suppress(OSError):
            for thread in os.listdir(f"/proc/{self._pid}/task"):
                with contextlib.suppress(OSError), open(f"/proc/{self._pid}/task/{thread}/stat") as figures:
                    fields = figures.read().rpartition(")")[2].split()
                    used[thread] = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
                    runnable |= fields[0] in "RD"
        return used, runnable

"""The time that a child has used, which a busy machine does not add to."""

import contextlib
import math
import time

import psutil

from workbench.ir.constants import Constants
from workbench.toolchain.model import Limits

#: A pass gets the user's limit for each so many lines of IR, or bytes of constants.
LINES_A_LIMIT = 20_000
BYTES_A_LIMIT = 128 << 20
#: Over a longer time between two looks, it is this process that did not run, and the child may have waited for it.
_LONGEST_GAP = 0.25
#: Listing a family reads every process of the machine.
_FAMILY_SECONDS = 1.0
_WANTS_TO_RUN = (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)


def pass_seconds(limits: Limits, lines: int, constants: Constants) -> float:
    """The limit of one pass, on a module of so many lines."""
    size = sum(blob.size for blob in constants.values())
    return limits.seconds * max(1, math.ceil(lines / LINES_A_LIMIT), math.ceil(size / BYTES_A_LIMIT))


class Clock:
    """Counts the CPU time of a process and its descendants, and the time in which all of them sleep.

    The time in which one waits for a core does not count. The count begins at the first look.
    """

    def __init__(self, pid: int, seconds: float) -> None:
        self._pid, self.seconds = pid, seconds
        self._family: list[psutil.Process] = []
        self._listed = -math.inf
        self._last: tuple[float, float] | None = None
        self._elapsed = self._used = 0.0

    def has_run_out(self) -> bool:
        now = time.monotonic()
        cpu, wants_to_run = self._look(now)
        if self._last:
            gap, worked = now - self._last[0], max(0, cpu - self._last[1])
            self._elapsed += gap
            self._used += worked if wants_to_run else max(worked, min(gap, _LONGEST_GAP))
        self._last = now, cpu
        # Threads use up CPU time faster than a user waits.
        return min(self._used, self._elapsed) > self.seconds

    def _look(self, now: float) -> tuple[float, bool]:
        cpu, wants_to_run = 0.0, False
        with contextlib.suppress(psutil.Error):
            self._family = self._family or [psutil.Process(self._pid)]
            if self._last and now - self._listed > _FAMILY_SECONDS:
                self._family[1:], self._listed = self._family[0].children(recursive=True), now
        for member in self._family:
            with contextlib.suppress(psutil.Error):
                cpu += sum(member.cpu_times()[:4])
                wants_to_run = wants_to_run or any(map(_wants_to_run, member.threads()))
        return cpu, wants_to_run


def _wants_to_run(thread: tuple[int, float, float]) -> bool:
    """Linux tells the state of a thread as it does that of a process. Elsewhere, all time counts."""
    try:
        return psutil.Process(thread[0]).status() in _WANTS_TO_RUN and psutil.LINUX
    except psutil.Error:
        return False

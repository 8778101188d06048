"""Keeps a run within its steps, time and memory, and lets the user cancel it."""

import math
import time
from collections.abc import Sequence

import psutil

from workbench.execute.interpreter.core.stops import OutOfSteps, Unsupported
from workbench.execute.interpreter.values.model import shape_text
from workbench.monitor import Monitor
from workbench.toolchain.model import Limits

#: A step is about one scalar op. So many elements of a simple array op cost as much.
ELEMENTS_PER_STEP = 256
_STEPS_BETWEEN_CHECKS = 20_000
# A run that cannot finish still goes on for so long, since many faults show in the first iterations.
_LAST_STEPS = 100_000
_MAX_MEMORY_MB = 2048
# An element, its mark, and the temporaries of one op.
_BYTES_PER_ELEMENT = 32


class Budget:
    def __init__(self, steps: int, limits: Limits, monitor: Monitor) -> None:
        #: The steps until the next check. Hot paths subtract from it, and call `check` when it is negative.
        self.fuel = 0
        #: False where loops are cut short, so that their length says nothing.
        self.foresees = True
        self._steps = self._reserve = steps
        self._granted = 0
        self._monitor = monitor
        self._seconds = limits.seconds
        self._deadline = time.thread_time() + limits.seconds
        self._memory = min(limits.memory_mb, _MAX_MEMORY_MB) << 20
        self._process = psutil.Process()
        self._resident = self._process.memory_info().rss

    @property
    def used(self) -> int:
        return self._granted - self.fuel

    def spend(self, steps: int) -> None:
        self.fuel -= steps
        if self.fuel < 0:
            self.check()

    def check(self) -> None:
        self._monitor.check()
        self._reserve += self.fuel
        if self._reserve < 0:
            raise OutOfSteps(f"the program needs more than the interpreter's {self._steps:,} steps")
        if time.thread_time() > self._deadline:
            raise OutOfSteps(f"the interpreter did not finish in {self._seconds:g} s", "clock")
        if self._process.memory_info().rss - self._resident > self._memory:
            raise Unsupported(
                f"takes the interpreter past its {self._memory >> 20} MiB of memory", obstacle="memory"
            )
        self._granted -= self.fuel
        self.fuel = min(self._reserve, _STEPS_BETWEEN_CHECKS)
        self._granted += self.fuel
        self._reserve -= self.fuel

    def foresee(self, steps: int) -> None:
        """At least so many steps are to come. Give up early if that is too many."""
        if self.foresees and steps > self._reserve + self.fuel:
            self._reserve = min(self._reserve, _LAST_STEPS)

    def require_room(self, shape: Sequence[int]) -> None:
        if math.prod(shape) * _BYTES_PER_ELEMENT > self._memory:
            raise Unsupported(
                f"needs an array of {shape_text(shape)}, too large for the interpreter's "
                f"{self._memory >> 20} MiB of memory",
                obstacle="memory",
            )

    def reserve(self, shape: Sequence[int]) -> None:
        """Pay for an array before it is made."""
        self.require_room(shape)
        self.spend(math.prod(shape) // ELEMENTS_PER_STEP)

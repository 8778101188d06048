"""A run of a kernel in which only a few of its workgroups do their work."""

import math
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(eq=False)
class Glimpse:
    #: Runs with other numbers get other workgroups.
    number: int
    #: Whether to look for races between them, which takes several.
    racing: bool = False
    #: Whether one was left out, so that the outputs have holes.
    skipped: bool = False

    def of(self, grid: Sequence[int], racing: bool) -> list[int]:
        """One workgroup, by its place in row-major order. With `racing`, also its neighbour along each axis."""
        if not (count := math.prod(grid)):
            return []
        chosen, stride = [first := self.number % count], 1
        for size in reversed(grid) if racing and self.racing else ():
            chosen += [first + (stride if first // stride % size < size - 1 else -stride)] * (size > 1)
            stride *= size
        self.skipped |= len(chosen) < count
        return sorted(chosen)

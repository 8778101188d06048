"""Finds iterations of parallel loops that conflict, while they run one after the other.

A clock ticks with each iteration. Each cell keeps a stamp of a read and of its last write: the time plus the
id of the op. A stamp is concurrent with the present if it is from an earlier iteration of a running loop.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from workbench.execute.interpreter.core.stops import Faulted
from workbench.execute.interpreter.memory.buffers import Buffer
from workbench.ir.attributes import Array
from workbench.ir.tree import Op, OpTree

T = TypeVar("T")


@dataclass(slots=True)
class _Loop:
    op: Op
    began: int
    iteration_began: int
    #: Where the other access of a conflict is, in words.
    elsewhere: str


class Races:
    def __init__(self, tree: OpTree) -> None:
        self._ops = tree.ops
        self._tick = len(tree.ops)
        self._clock = 0
        #: The parallel loops that are running. Accesses need to be told only while there is one.
        self.loops: list[_Loop] = []

    def concurrently(self, op: Op, iterations: Iterable[T], elsewhere: str = "") -> Iterator[T]:
        """The iterations of `op`. What the caller does with one must not conflict with the others."""
        loop = _Loop(op, self._clock + self._tick, 0, elsewhere or f"in another iteration of {op.name}")
        self.loops.append(loop)
        for iteration in iterations:
            loop.iteration_began = self._clock = self._clock + self._tick
            yield iteration
        self.loops.pop()

    def read(self, buffer: Buffer, cells: Any, op: Op) -> None:
        """`cells` is one cell, or an array of them."""
        if buffer.allocation.private:
            return
        reads, writes = self._stamps(buffer)
        if type(cells) is int:
            if self._concurrent(writes.item(cells)):
                raise self._race(buffer, cells, writes, "reads", "writes")
            if not self._concurrent(reads.item(cells)):
                reads[cells] = self._clock + op.id
            return
        if (clashes := cells[self._concurrent(writes[cells])]).size:
            raise self._race(buffer, int(clashes[0]), writes, "reads", "writes")
        reads[cells[~self._concurrent(reads[cells])]] = self._clock + op.id

    def read_row(self, buffer: Buffer, row: slice, op: Op) -> None:
        """As `read`, and quick where one loop reads what it has never written."""
        reads, writes = self._stamps(buffer)
        if len(self.loops) > 1 or np.count_nonzero(writes[row]):
            self.read(buffer, np.arange(row.start, row.stop), op)
        elif not buffer.allocation.private:
            stamps = reads[row]
            stamps[stamps < self.loops[0].began] = self._clock + op.id

    def write(self, buffer: Buffer, cells: Any, changed: Any, op: Op) -> None:
        """Writing the value that a cell already holds disturbs nobody."""
        if buffer.allocation.private:
            return
        reads, writes = self._stamps(buffer)
        for stamps, deed in ((writes, "writes"), (reads, "reads")):
            if type(cells) is int:
                if changed and self._concurrent(stamps.item(cells)):
                    raise self._race(buffer, cells, stamps, "writes", deed)
            elif (clashes := cells[self._concurrent(stamps[cells]) & changed]).size:
                raise self._race(buffer, int(clashes[0]), stamps, "writes", deed)
        writes[cells] = self._clock + op.id

    def _stamps(self, buffer: Buffer) -> tuple[Array, Array]:
        if buffer.reads is None or buffer.writes is None:
            buffer.reads, buffer.writes = np.zeros(buffer.cells, np.int64), np.zeros(buffer.cells, np.int64)
        return buffer.reads, buffer.writes

    def _concurrent(self, stamps: Any) -> Any:
        found: Any = False
        for loop in self.loops:
            found = found | ((stamps >= loop.began) & (stamps < loop.iteration_began))
        return found

    def _race(self, buffer: Buffer, cell: int, stamps: Array, deed: str, other_deed: str) -> Faulted:
        stamp = stamps.item(cell)
        loop = next(loop for loop in self.loops if loop.began <= stamp < loop.iteration_began)
        other = self._ops[stamp % self._tick]
        return buffer.allocation.fault(
            "race",
            f"{deed} element {cell} of a buffer, which {other.name} {other_deed} {loop.elsewhere}",
        )

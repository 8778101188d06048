"""Allocations, and the memrefs that point into them."""

import math
import weakref
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import as_strided

from workbench.execute.interpreter.core.stops import Faulted
from workbench.execute.interpreter.memory.layout import layout_of, reach
from workbench.execute.interpreter.values.model import MARK, Tensor, shape_text
from workbench.ir.attributes import Array
from workbench.ir.tree import Op

#: "tensor" is the buffer behind a tensor, whose owner bufferization has yet to decide.
Storage = Literal["heap", "stack", "global", "constant", "argument", "tensor"]

_SMALL_GRID = 4096
_NO_DATA = np.zeros(0)
_NO_MARKS = np.zeros(0, MARK)


@dataclass(slots=True, eq=False)
class Allocation:
    storage: Storage
    op: Op | None
    bytes: int
    address: int
    #: The offset of the memref that the allocating op gave.
    offset: int = 0
    #: What it is, in words, if it must not be written to.
    read_only: str = ""
    #: Whether each thread has its own, so that iterations which share it do not race.
    private: bool = False
    #: The op that freed it, or whose stack frame it was in.
    freed: Op | None = None
    #: Weak, so that the arrays go when the run ends, and not at some later collection of cycles.
    buffers: list[weakref.ref["Buffer"]] = field(default_factory=list)

    def fault(
        self, kind: Literal["out-of-bounds", "invalid-free", "undefined", "race"], text: str
    ) -> Faulted:
        return Faulted(kind, text, self.op.id if self.op else None)

    def require_live(self, verb: str) -> None:
        if self.freed is None:
            return
        allocated = self.op.id if self.op else None
        if self.storage == "stack":
            text = f"{verb} stack memory whose {self.freed.name} has ended"
            raise Faulted("stack-escape", text, allocated, self.freed.id)
        raise Faulted("use-after-free", f"{verb} a buffer that was freed", allocated, self.freed.id)

    def release(self, by: Op) -> None:
        """Without cells, every access leaves the fast path."""
        self.freed = by
        for buffer in filter(None, [reference() for reference in self.buffers]):
            buffer.data, buffer.marks, buffer.cells = _NO_DATA, _NO_MARKS, 0
            buffer.writers = buffer.reads = buffer.writes = None
        self.buffers.clear()


class Buffer:
    """An allocation as a row of cells of one type. A cell that is a vector has further axes."""

    __slots__ = (
        "__weakref__",
        "address",
        "allocation",
        "cells",
        "data",
        "marks",
        "reads",
        "views",
        "writers",
        "writes",
    )

    def __init__(self, allocation: Allocation, data: Array, marks: Array, shift: int = 0) -> None:
        self.allocation = allocation
        self.address = allocation.address + shift
        self.data = data
        self.marks = marks
        self.cells = len(data)
        #: For each cell: the op that last wrote it, and the stamps of `races`. Made when first needed.
        self.writers: Array | None = None
        self.reads: Array | None = None
        self.writes: Array | None = None
        #: The buffers that memref.view made of these bytes in a parallel loop.
        self.views: dict[object, Buffer] = {}
        allocation.buffers.append(weakref.ref(self))


@dataclass(slots=True, weakref_slot=True, eq=False)
class MemRef:
    buffer: Buffer
    offset: int
    sizes: tuple[int, ...]
    strides: tuple[int, ...]

    def typed(self, type_: str) -> "MemRef":
        """As in lowered code, a stride or offset that the type states wins over the real one."""
        layout = layout_of(type_)
        if layout is None or (layout.offset == self.offset and layout.strides == self.strides):
            return self
        pairs = zip(layout.strides, self.strides, strict=True)
        strides = tuple(real if stated is None else stated for stated, real in pairs)
        return MemRef(
            self.buffer, self.offset if layout.offset is None else layout.offset, self.sizes, strides
        )

    def require_access(self, verb: str) -> None:
        """All elements must be there."""
        if 0 in self.sizes:
            return
        allocation = self.buffer.allocation
        allocation.require_live(verb)
        low, high = reach(self.offset, self.sizes, self.strides)
        if low < 0 or high >= self.buffer.cells:
            raise allocation.fault(
                "out-of-bounds",
                f"{verb} a view of {shape_text(self.sizes)} that reaches element {low if low < 0 else high} "
                f"of a buffer of {self.buffer.cells}",
            )

    def holds(self, cells: Array) -> Array:
        """Which of these cells are elements of the view."""
        if 0 in self.sizes:
            return np.zeros(cells.shape, bool)
        axes = sorted(
            (stride, size) for stride, size in zip(self.strides, self.sizes, strict=True) if size > 1
        )
        if any(stride <= 0 for stride, _ in axes) or any(
            a * size > b for (a, size), (b, _) in pairwise(axes)
        ):
            return np.isin(cells, self.positions())
        rest, inside = cells - self.offset, cells >= self.offset
        for stride, size in reversed(axes):
            index, rest = np.divmod(rest, stride)
            inside &= index < size
        return np.asarray(inside & (rest == 0))

    def over(self, cells: Array) -> Array:
        """This view of an array that has one entry for each cell. Call `require_access` first."""
        return strided(cells, self.offset, self.sizes, self.strides)

    def window(self) -> Tensor:
        """The live elements: writing to them writes to the buffer."""
        return Tensor(self.over(self.buffer.data), self.over(self.buffer.marks))

    def positions(self) -> Array:
        """The cell of each element."""
        return cell_grid(self.offset, self.sizes, self.strides)


def cell_grid(first: int, sizes: Sequence[int], strides: Sequence[int]) -> Array:
    grid = _small_grid if math.prod(sizes) <= _SMALL_GRID else _grid
    return np.asarray(grid(tuple(sizes), tuple(strides)) + first)


def _grid(sizes: tuple[int, ...], strides: tuple[int, ...]) -> Array:
    cells = np.array(0, np.int64)
    for size, stride in zip(sizes, strides, strict=True):
        cells = np.add.outer(cells, np.arange(size) * stride)
    return cells


_small_grid = lru_cache(256)(_grid)


def strided(cells: Array, offset: int, sizes: Sequence[int], strides: Sequence[int]) -> Array:
    shape = (*sizes, *cells.shape[1:])
    if 0 in shape:
        return np.zeros(shape, cells.dtype)
    cell = cells.strides[0]
    steps = (
        *[s * cell if size > 1 else 0 for size, s in zip(sizes, strides, strict=True)],
        *cells.strides[1:],
    )
    if cells.flags.c_contiguous and not cells.dtype.hasobject:  # Five times as fast as `as_strided`.
        return np.ndarray(shape, cells.dtype, cells, offset * cell, steps)
    return as_strided(cells[offset:], shape, steps)

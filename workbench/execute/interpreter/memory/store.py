"""The heap, the stack and the globals of one run, and every access to them."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from workbench.execute.interpreter.core.budget import Budget
from workbench.execute.interpreter.core.stops import Faulted
from workbench.execute.interpreter.memory.buffers import Allocation, Buffer, MemRef, Storage
from workbench.execute.interpreter.memory.layout import placement, shaped_type, static_shape
from workbench.execute.interpreter.parallel.races import Races
from workbench.execute.interpreter.values.model import (
    MARK,
    Scalar,
    Tensor,
    checked_indices,
    marked,
    shape_text,
)
from workbench.execute.interpreter.values.origins import Origins
from workbench.execute.model import Leak
from workbench.ir.attributes import Array
from workbench.ir.tree import Op

STACK_BYTES = 8 << 20
#: An address has the number of its allocation above so many bits. The allocation lies in the middle of them.
ADDRESS_BITS = 36
#: What malloc and the stack give on a 64-bit host.
LEAST_ALIGNMENT = 16
_NOT_THE_HEAP = {
    "stack": "stack memory",
    "global": "a global",
    "constant": "a constant global",
    "argument": "a buffer that belongs to the caller",
}


class Memory:
    def __init__(self, origins: Origins, races: Races, budget: Budget, track_writers: bool) -> None:
        self._origins = origins
        self._races = races
        self._budget = budget
        self._allocations = 0
        self._heap: dict[Allocation, None] = {}
        self._stack_bytes = 0
        self.stack: list[Allocation] = []
        self.globals: dict[Op, MemRef] = {}
        #: The constant globals of a widened run, each for as long as something uses it.
        self.widened: WeakValueDictionary[Op, MemRef] = WeakValueDictionary()
        self.frees = 0
        self.track_writers = track_writers

    def allocate(
        self,
        storage: Storage,
        op: Op | None,
        type_: str,
        element: Scalar,
        sizes: Sequence[int],
        alignment: int | None = None,
    ) -> MemRef:
        """Without an op to name as their origin, the elements count as defined.

        The address is no better aligned than `alignment` ensures. Without one, it satisfies any promise.
        """
        if sizes and min(sizes) < 0:
            raise Faulted("undefined", f"allocates a buffer of the negative size {shape_text(sizes)}")
        offset, strides, cells = placement(type_, tuple(sizes))
        shape = (cells, *static_shape(shaped_type(type_).element))
        if alignment is not None:
            lanes = shape[-1] if len(shape) > 1 else 1
            alignment = max(alignment, 1 << (lanes * element.bytes - 1).bit_length())
        allocation = self.record(storage, op, math.prod(shape) * element.bytes, alignment, offset)
        self._budget.reserve(shape)
        marks = np.zeros(shape, MARK)
        if op:
            marks.fill(self._origins.uninitialised(op))
        return MemRef(
            Buffer(allocation, np.zeros(shape, element.dtype), marks), offset, tuple(sizes), strides
        )

    def holding(
        self,
        storage: Storage,
        op: Op | None,
        type_: str,
        element: Scalar,
        content: Tensor,
        alignment: int | None = None,
    ) -> MemRef:
        """A new buffer with a copy of `content`. A constant, which nothing writes, needs no copy."""
        rank = len(content.shape) - len(static_shape(shaped_type(type_).element))
        memref = self.allocate(storage, None, type_, element, content.shape[:rank], alignment)
        memref.buffer.allocation.op = op
        target = memref.over(memref.buffer.data)
        is_whole = target.flags.c_contiguous and target.size == memref.buffer.data.size
        if storage == "constant" and is_whole and content.data.dtype == target.dtype:
            memref.buffer.data = np.ascontiguousarray(content.data).reshape(memref.buffer.data.shape)
        else:
            target[...] = content.data
        if content.marks is not None:
            memref.over(memref.buffer.marks)[...] = content.marks
        return memref

    def record(
        self, storage: Storage, op: Op | None, size: int, alignment: int | None, offset: int = 0
    ) -> Allocation:
        """An allocation of `size` bytes that has no buffer yet."""
        self._allocations += 1
        address = (2 * self._allocations + 1) << (ADDRESS_BITS - 1)
        address += 0 if alignment is None else max(alignment, LEAST_ALIGNMENT)
        allocation = Allocation(storage, op, size, address, offset)
        allocation.read_only = "a constant global" if storage == "constant" else ""
        if storage == "heap":
            self._heap[allocation] = None
        elif storage == "stack":
            self.stack.append(allocation)
            self._stack_bytes += size
            if self._stack_bytes > STACK_BYTES:
                raise Faulted(
                    "stack-overflow",
                    f"takes the stack past {STACK_BYTES >> 20} MiB: {len(self.stack):,} live allocations "
                    f"hold {self._stack_bytes:,} bytes",
                    op.id if op else None,
                )
        return allocation

    def unwind(self, depth: int, scope: Op) -> None:
        """End the stack allocations that were made since `stack` had that length."""
        while len(self.stack) > depth:
            allocation = self.stack.pop()
            self._stack_bytes -= allocation.bytes
            allocation.release(scope)

    def free(self, memref: MemRef, op: Op) -> None:
        allocation = memref.buffer.allocation
        self.release(allocation, op, 0 if memref.offset == allocation.offset else memref.offset)
        self.frees += 1

    def release(self, allocation: Allocation, op: Op, offset: int = 0) -> None:
        """Free a block without counting it. `offset` is how far into it the program pointed."""
        if allocation.storage in _NOT_THE_HEAP:
            raise allocation.fault("invalid-free", f"frees {_NOT_THE_HEAP[allocation.storage]}")
        if allocation.freed:
            allocated = allocation.op.id if allocation.op else None
            raise Faulted(
                "double-free", "frees a buffer that was already freed", allocated, allocation.freed.id
            )
        if offset:
            raise allocation.fault("invalid-free", f"frees a view at offset {offset} of a buffer")
        self._heap.pop(allocation, None)
        allocation.release(op)

    def leaks(self, returned: Collection[Allocation]) -> tuple[Leak, ...]:
        blocks: Counter[int | None] = Counter()
        sizes: Counter[int | None] = Counter()
        for allocation in self._heap:
            if allocation not in returned:
                op = allocation.op.id if allocation.op else None
                blocks[op] += 1
                sizes[op] += allocation.bytes
        return tuple(Leak(op, count, sizes[op]) for op, count in blocks.items())

    def read(self, memref: MemRef, op: Op) -> Tensor:
        """A copy of all elements. Copying does not count as the first read of uninitialised data."""
        memref.require_access("reads")
        self._budget.reserve(memref.sizes)
        if self._races.loops:
            self._races.read(memref.buffer, memref.positions().ravel(), op)
        return content(memref)

    def write(self, memref: MemRef, value: Tensor, op: Op) -> None:
        memref.require_access("writes")
        self._budget.reserve(memref.sizes)
        if self._races.loops or self.track_writers:
            self.scatter(memref.buffer, memref.positions(), value, op)
        elif 0 not in memref.sizes:
            require_writable(memref.buffer.allocation)
            memref.over(memref.buffer.data)[...] = value.data
            memref.over(memref.buffer.marks)[...] = 0 if value.marks is None else value.marks

    def locate(self, memref: MemRef, indices: Sequence[Any], verb: str) -> Any:
        """The cell of an element, or the cells where the indices have lanes."""
        buffer, allocation = memref.buffer, memref.buffer.allocation
        allocation.require_live(verb)
        try:
            plain = checked_indices(indices, memref.sizes, verb, "buffer")
        except Faulted as fault:
            raise allocation.fault("out-of-bounds", str(fault)) from None
        cells = memref.offset + sum(
            index * stride for index, stride in zip(plain, memref.strides, strict=True)
        )
        require_cells(buffer, cells, verb)
        return cells

    def gather(self, buffer: Buffer, cells: Any, op: Op, *, atomic: bool = False) -> Tensor:
        """What `op` reads from cells that are known to exist."""
        if self._races.loops and not atomic:
            self._races.read(buffer, np.ravel(cells), op)
        data = np.array(buffer.data[cells], buffer.data.dtype)
        return self._origins.read(marked(data, np.array(buffer.marks[cells])), op)

    def defined_row(self, buffer: Buffer, first: int, count: int, op: Op) -> Array | None:
        """The short way to read cells in a row. None unless all of them exist and are defined."""
        row = slice(first, first + count)
        if first < 0 or first + count > buffer.cells or np.count_nonzero(buffer.marks[row]):
            return None
        if self._races.loops:
            self._races.read_row(buffer, row, op)
        return buffer.data[row].copy()

    def stored_row(self, buffer: Buffer, first: int, value: Tensor) -> bool:
        """The short way to write cells in a row. False, with nothing written, if the write must be looked at."""
        row = slice(first, first + value.data.size)
        is_watched = self._races.loops or self.track_writers or buffer.allocation.read_only
        if is_watched or first < 0 or row.stop > buffer.cells or value.marks is not None:
            return False
        buffer.data[row], buffer.marks[row] = value.data.ravel(), 0
        return True

    def scatter(self, buffer: Buffer, cells: Any, value: Tensor, op: Op, *, atomic: bool = False) -> None:
        if not np.size(cells):
            return
        require_writable(buffer.allocation)
        before = np.array(buffer.data[cells], buffer.data.dtype) if self._races.loops and not atomic else None
        buffer.data[cells] = value.data if value.data.ndim else value.data[()]
        buffer.marks[cells] = 0 if value.marks is None else value.marks
        self.wrote(buffer, cells, before, op)

    def wrote(self, buffer: Buffer, cells: Any, before: Array | None, op: Op) -> None:
        """Note a write that has happened. To look for races, give what the cells held before."""
        if before is not None:
            after = np.asarray(buffer.data[cells], buffer.data.dtype)
            changed = np.asarray((before != after) & ((before == before) | (after == after)))
            self._races.write(buffer, np.ravel(cells), changed.reshape(np.size(cells), -1).any(axis=1), op)
        if self.track_writers:
            writers_of(buffer)[cells] = op.id


def content(memref: MemRef) -> Tensor:
    live = memref.window()
    marks = live.all_marks()
    return Tensor(live.data.copy(), marks.copy() if marks.any() else None)


def writers_of(buffer: Buffer) -> Array:
    if buffer.writers is None:
        buffer.writers = np.full(buffer.cells, -1, np.int32)
    return buffer.writers


def require_writable(allocation: Allocation) -> None:
    if allocation.read_only:
        raise allocation.fault("undefined", f"writes to {allocation.read_only}")


def require_cells(buffer: Buffer, cells: Any, verb: str) -> None:
    if not np.size(cells):
        return
    buffer.allocation.require_live(verb)
    low, high = (cells, cells) if type(cells) is int else (cells.min(), cells.max())
    if low < 0 or high >= buffer.cells:
        text = f"{verb} element {low if low < 0 else high} of a buffer of {buffer.cells}"
        raise buffer.allocation.fault("out-of-bounds", text)

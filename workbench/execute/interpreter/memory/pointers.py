"""Memory as LLVM sees it. A pointer is an address, whose high bits tell the allocation.

An allocation takes the type of its first access, so that most accesses are of whole cells, and floats can be
widened. An access of another type goes through the bytes of those cells.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from workbench.execute.interpreter.core.conventions import run_state
from workbench.execute.interpreter.core.machine import Machine
from workbench.execute.interpreter.core.stops import Faulted, Unsupported
from workbench.execute.interpreter.memory.buffers import Allocation, Buffer, Storage
from workbench.execute.interpreter.memory.store import ADDRESS_BITS, require_writable
from workbench.execute.interpreter.values.aggregates import assembled, lanes_of, leaf_layouts, leaves
from workbench.execute.interpreter.values.floats import require_real_bits
from workbench.execute.interpreter.values.integers import unsigned, wrapped
from workbench.execute.interpreter.values.model import (
    MARK,
    Scalar,
    Tensor,
    as_scalar,
    as_tensor,
    marked,
    scalar_of,
)
from workbench.execute.llvm_types import Layout
from workbench.ir.attributes import Array
from workbench.ir.tree import Op

BYTE = scalar_of("i8")
_NULL_PAGE = 4096
# The form of a block whose address can be passed on, but not used.
_IRREGULAR = "irregular"


@dataclass(slots=True, eq=False)
class Block:
    """An allocation, or the part of one, that pointers can reach."""

    allocation: Allocation
    address: int
    size: int
    #: The mark of all its bytes, until it has a buffer.
    mark: int = 0
    #: A flat row of scalars.
    buffer: Any = None
    element: Scalar = BYTE
    #: Equal for types whose values are stored alike. None until it has a buffer.
    form: str | None = None
    #: The buffers of memrefs that share its memory. Under None is the one that it was made from, if any.
    views: dict[object, Buffer] = field(default_factory=dict)


def form_of(element: Scalar) -> str:
    return "i64" if element.name == "index" else element.name


def is_packed(layout: Layout) -> bool:
    """Whether a type is a vector whose elements have no bytes of their own, such as a mask."""
    return layout.kind == "vector" and layout.parts[0].bits != 8 * layout.parts[0].stride


def is_irregular(lanes: tuple[int, ...], element: Scalar) -> bool:
    """Whether lowered code lays out a memref of such vectors in another way than the interpreter does."""
    return bool(lanes) and (bool(lanes[-1] & (lanes[-1] - 1)) or element.width != 8 * element.bytes)


class Pointers:
    """Accesses by one op. The blocks belong to the run."""

    def __init__(self, machine: Machine, op: Op) -> None:
        self.machine, self.op = machine, op
        self.blocks: dict[int, Block] = run_state(machine).setdefault(Block, {})

    def allocate(
        self, storage: Storage, size: int, alignment: int | None = None, *, zeroed: bool = False
    ) -> int:
        if size < 0:
            raise Faulted("undefined", f"allocates the negative size {size}")
        allocation = self.machine.memory.record(storage, self.op, size, alignment)
        self.machine.budget.require_room([size // 8])
        mark = 0 if zeroed else self.machine.origins.uninitialised(self.op)
        self.blocks[allocation.address >> ADDRESS_BITS] = Block(allocation, allocation.address, size, mark)
        return allocation.address

    def holding(
        self, storage: Storage, elements: Tensor, element: Scalar, alignment: int | None = None
    ) -> int:
        """The address of new memory with these elements, in one row."""
        address = self.allocate(storage, elements.data.size * element.bytes, alignment)
        block = self.blocks[address >> ADDRESS_BITS]
        self.machine.budget.reserve([elements.data.size])
        is_shared = storage == "constant"  # Nothing writes to it, so it needs no copy.
        data = elements.data.astype(element.dtype, "C", copy=not is_shared).reshape(-1)
        marks = np.zeros(data.shape, MARK) if elements.marks is None else elements.marks.flatten()
        block.buffer, block.element, block.form = (
            Buffer(block.allocation, data, marks),
            element,
            form_of(element),
        )
        return address

    def boxed(self, value: Any, layout: Layout, storage: Storage = "tensor") -> int:
        """The address of new memory with one LLVM value."""
        address = self.allocate(storage, layout.stride)
        self.store(address, layout, value)
        return address

    def expose(self, buffer: Buffer, element: Scalar) -> int:
        """The address of a memref's buffer, through which pointers can now reach it."""
        allocation = buffer.allocation
        block = self.blocks.get(allocation.address >> ADDRESS_BITS)
        if block is None:
            flat, shift = buffer, buffer.address - allocation.address
            if buffer.data.ndim > 1:
                flat = Buffer(allocation, buffer.data.reshape(-1), buffer.marks.reshape(-1), shift)
            block = Block(
                allocation, buffer.address, flat.cells * element.bytes, 0, flat, element, form_of(element)
            )
            block.views[None] = buffer
            if is_irregular(buffer.data.shape[1:], element):
                block.form, block.size = _IRREGULAR, 2 * block.size
            self.blocks[allocation.address >> ADDRESS_BITS] = block
        elif buffer not in block.views.values():
            raise Unsupported("points into a buffer through two views of different types")
        return buffer.address

    def block(self, address: int, verb: str) -> Block:
        if block := self.blocks.get(address >> ADDRESS_BITS):
            return block
        if abs(address) < _NULL_PAGE:
            raise Faulted("out-of-bounds", f"{verb} through a null pointer")
        raise Unsupported(f"{verb} at an address that the interpreter cannot trace to an allocation")

    def typed(self, block: Block, element: Scalar) -> Block:
        """`block`, which now has a buffer: of that type, unless it had one before."""
        if block.form is None and not block.allocation.freed:
            block.element = BYTE if block.size % element.bytes else element
            cells, block.form = block.size // block.element.bytes, form_of(block.element)
            self.machine.budget.reserve([cells])
            data, marks = np.zeros(cells, block.element.dtype), np.full(cells, block.mark, MARK)
            block.buffer = Buffer(block.allocation, data, marks)
        return block

    def reach(self, address: int, size: int, verb: str) -> Block:
        """The block in which all these bytes are."""
        block = self.block(address, verb)
        block.allocation.require_live(verb)
        if block.form == _IRREGULAR:
            raise Unsupported(f"{verb} a memref of vectors that are padded or packed in lowered code")
        start = address - block.address
        if start < 0 or start + size > block.size or size < 0:
            text = f"{verb} bytes {start} to {start + size - 1} of a buffer of {block.size} bytes"
            raise block.allocation.fault("out-of-bounds", text)
        return block

    def read(self, address: int, element: Scalar, count: int) -> Tensor:
        """A row of elements."""
        block, cells, skipped = self._cells(address, element, count, "reads")
        found = self.machine.memory.gather(block.buffer, cells, self.op)
        if skipped is None:
            return found
        where = slice(skipped, skipped + count * element.bytes)
        data = _from_bytes(_bytes(found.data, block.element)[where], element)
        if found.marks is None:
            return Tensor(data)
        return marked(data, self._joined(np.repeat(found.marks, block.element.bytes)[where], element.bytes))

    def write(self, address: int, element: Scalar, row: Tensor) -> None:
        block, cells, skipped = self._cells(address, element, row.data.size, "writes")
        if skipped is not None and self._is_too_coarse(block, skipped, row.data.size * element.bytes):
            self._split_into_bytes(block)
            block, cells, skipped = self._cells(address, element, row.data.size, "writes")
        if skipped is not None:
            unit, where = block.element.bytes, slice(skipped, skipped + row.data.size * element.bytes)
            data, marks = _bytes(block.buffer.data[cells], block.element), np.zeros(len(cells) * unit, MARK)
            data[where], marks[where] = _bytes(row.data, element), np.repeat(row.all_marks(), element.bytes)
            # A cell has one mark, so one that is written in part counts as defined.
            row = marked(_from_bytes(data, block.element), self._joined(marks, unit))
        self.machine.memory.scatter(block.buffer, cells, row, self.op)

    def _is_too_coarse(self, block: Block, skipped: int, size: int) -> bool:
        """A cell of i1 cannot hold all bits. Threads that write different bytes of one cell do not race."""
        unit = block.element.bytes
        return block.element.width != 8 * unit or bool(self.machine.races.loops and (skipped or size % unit))

    def _split_into_bytes(self, block: Block) -> None:
        if block.views:
            raise Unsupported(f"writes another type to a memref of {block.element.name}")
        buffer, unit = block.buffer, block.element.bytes
        self.machine.budget.reserve([block.size])
        data = _bytes(buffer.data, block.element).view(np.int8)
        block.buffer = Buffer(block.allocation, data, np.repeat(buffer.marks, unit))
        block.element, block.form = BYTE, BYTE.name

    def _cells(self, address: int, element: Scalar, count: int, verb: str) -> tuple[Block, Array, int | None]:
        """The cells of an access, and the bytes of the first that it skips. None if it is of just these cells."""
        size = count * element.bytes
        block = self.typed(self.reach(address, size, verb), element)
        self.machine.budget.spend(count // 32)
        first, skipped = divmod(address - block.address, block.element.bytes)
        if not skipped and block.form == form_of(element):
            return block, np.arange(first, first + count), None
        require_real_bits(self.machine.widen, element.kind, block.element.kind)
        if element.dtype.hasobject or block.element.dtype.hasobject:
            raise Unsupported("takes the bytes of an integer of more than 64 bits")
        return block, np.arange(first, first - (skipped + size) // -block.element.bytes), skipped

    def _joined(self, marks: Array, size: int) -> Array:
        """From the marks of bytes or bits to those of values that have `size` of them."""
        rows = marks.reshape(-1, size)
        some, all_ = rows.any(axis=1), rows.all(axis=1)
        if (some == all_).all():
            return rows[:, 0]
        partly = self.machine.origins.uncertain(self.op, "joins defined and undefined bits")
        return np.where(some == all_, rows[:, 0], MARK(partly))

    def load(self, address: int, layout: Layout) -> Any:
        def leaf(offset: int, part: Layout) -> Any:
            shape, element = lanes_of(part, self.machine.widen)
            if is_packed(part):
                return self._unpacked(self.read(address + offset, BYTE, part.size), element, part.count)
            return as_scalar(self.read(address + offset, element, part.count or 1).reshaped(shape))

        return assembled(layout, leaf)

    def store(self, address: int, layout: Layout, value: Any) -> None:
        for (offset, part), leaf in zip(leaf_layouts(layout), leaves(value), strict=True):
            element = lanes_of(part, self.machine.widen)[1]
            row = as_tensor(leaf, element).reshaped((-1,))
            if is_packed(part):
                element, row = BYTE, self._packed(row, element)
            self.write(address + offset, element, row)

    def _packed(self, row: Tensor, element: Scalar) -> Tensor:
        bits = unsigned(row.data, element)[:, None] >> np.arange(element.width, dtype=np.uint8) & 1
        marks = np.repeat(row.all_marks(), element.width)
        marks = np.pad(marks, (0, -len(marks) % 8), "edge")
        return marked(np.packbits(bits.astype(bool), bitorder="little").view(np.int8), self._joined(marks, 8))

    def _unpacked(self, row: Tensor, element: Scalar, count: int) -> Tensor:
        size = count * element.width
        bits = np.unpackbits(row.data.view(np.uint8), count=size, bitorder="little").reshape(count, -1)
        marks = self._joined(np.repeat(row.all_marks(), 8)[:size], element.width)
        return marked(wrapped(bits @ (1 << np.arange(element.width)), element), marks)

    def copy(self, target: int, source: int, size: int) -> None:
        if not size:
            return
        block = self.reach(source, size, "reads")
        if block.form is None:
            self.typed(block, self.reach(target, size, "writes").element)
        whole = not (size % block.element.bytes or (source - block.address) % block.element.bytes)
        element = block.element if whole else BYTE
        self.write(target, element, self.read(source, element, size // element.bytes))

    def fill(self, address: int, byte: Any, size: int) -> None:
        if not size:
            return
        block = self.reach(address, size, "writes")
        require_writable(block.allocation)
        is_zero = type(byte) is int and not byte
        if is_zero and block.form is None and size == block.size:
            block.mark = 0
            return
        whole = is_zero and not (
            size % block.element.bytes or (address - block.address) % block.element.bytes
        )
        element = block.element if whole else BYTE
        self.write(address, element, as_tensor(byte, element).spread((size // element.bytes,)))


def _bytes(data: Array, element: Scalar) -> Array:
    return np.array(unsigned(data, element) if element.kind == "integer" else data).view(np.uint8)


def _from_bytes(data: Array, element: Scalar) -> Array:
    if element.kind != "integer":
        return data.copy().view(element.dtype)
    return wrapped(data.copy().view(f"u{element.bytes}"), element)

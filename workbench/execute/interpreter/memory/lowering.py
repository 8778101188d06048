"""Values of builtin types as the LLVM dialect has them, and back. A memref becomes a descriptor of its memory."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.execute.interpreter.core.stops import Unsupported
from workbench.execute.interpreter.memory.buffers import Buffer, MemRef
from workbench.execute.interpreter.memory.layout import placement, shaped_type, static_shape
from workbench.execute.interpreter.memory.pointers import Block, Pointers, form_of, is_irregular
from workbench.execute.interpreter.values.aggregates import (
    assembled,
    innermost,
    leaf_layouts,
    leaves,
    llvm_layout,
)
from workbench.execute.interpreter.values.floats import require_real_bits, rounded
from workbench.execute.interpreter.values.integers import unsigned, wrapped
from workbench.execute.interpreter.values.model import (
    MARK,
    Scalar,
    Tensor,
    as_scalar,
    as_tensor,
    combined,
    marked,
    numbers,
    scalar_of,
)
from workbench.execute.llvm_types import Layout
from workbench.ir.types import shaped

UNRANKED = llvm_layout("struct<(i64, ptr)>")


def descriptor_layout(rank: int) -> Layout:
    arrays = f", array<{rank} x i64>" * 2 if rank else ""
    return llvm_layout(f"struct<(ptr, ptr, i64{arrays})>")


def stands_for(layout: Layout, type_: str) -> bool:
    """Whether the conversion to LLVM may give `layout` for a builtin type."""
    parts = shaped(type_)
    if parts and parts.kind != "vector":
        kinds = [leaf.kind for _, leaf in leaf_layouts(layout)]
        if parts.kind == "tensor" or parts.shape is None:
            return parts.kind == "memref" and kinds == ["int", "ptr"]
        bare = kinds == ["ptr"] and None not in parts.shape
        return bare or kinds == ["ptr", "ptr", *["int"] * (1 + 2 * len(parts.shape))]
    element, bits = scalar_of(type_), innermost(layout)
    count = sum(leaf.count or 1 for _, leaf in leaf_layouts(layout))
    if element.kind == "complex":
        return (count, bits.scalar) == (2, element.name[8:-1])
    is_integer = element.kind == "integer" or element.width <= 8  # LLVM has no small floats.
    same = bits.kind == "int" and element.width == bits.bits if is_integer else bits.scalar == element.name
    return count == math.prod(static_shape(type_)) and (same or (element.name, bits.kind) == ("index", "int"))


def recast(row: Tensor, source: Scalar, target: Scalar, widen: bool) -> Tensor:
    """A row of elements in the type that stands for theirs, or for which theirs stands."""
    data = np.ascontiguousarray(row.data)
    if source.kind == target.kind:
        return Tensor(wrapped(data, target) if target.kind == "integer" else data, row.marks)
    if "complex" in (source.kind, target.kind):
        marks = row.all_marks()
        marks = np.repeat(marks, 2) if source.kind == "complex" else np.abs(marks).reshape(-1, 2).max(axis=1)
        return marked(data.view(target.dtype), marks)
    if source.kind == "integer":
        narrow = unsigned(data, source).view(scalar_of(target.name).dtype)
        return Tensor(narrow.astype(target.dtype), row.marks)
    narrow = rounded(data, scalar_of(source.name))
    if widen and not np.array_equal(narrow.astype(np.float64), data, equal_nan=True):
        require_real_bits(widen, source.kind)
    return Tensor(wrapped(narrow.view(np.uint8), target), row.marks)


def dealt(row: Tensor, layout: Layout) -> Any:
    """The LLVM value whose scalars are these, in order."""
    taken = 0

    def leaf(_: int, part: Layout) -> Any:
        nonlocal taken
        where = slice(taken, taken + part.count) if part.count else (taken, ...)
        taken += part.count or 1
        return as_scalar(row.moved(lambda array: array[where]))

    return assembled(layout, leaf)


def lowered(pointers: Pointers, value: Any, type_: str, layout: Layout) -> Any:
    """A value of a builtin type, as a value of the LLVM type that `stands_for` it."""
    machine, element = pointers.machine, pointers.machine.element(type_)
    if not isinstance(value, MemRef):
        row = as_tensor(value, element).reshaped((-1,))
        return dealt(recast(row, element, machine.element(innermost(layout).scalar), machine.widen), layout)
    address = pointers.expose(value.buffer, element)
    if layout.kind == "ptr":
        return address
    arrays = (value.sizes, value.strides) if value.sizes else ()
    descriptor = (value.buffer.allocation.address, address, value.offset, *arrays)
    if shaped_type(type_).shape is not None:
        return descriptor
    return len(value.sizes), pointers.boxed(descriptor, descriptor_layout(len(value.sizes)))


def raised(pointers: Pointers, value: Any, type_: str, layout: Layout) -> Any:
    """The reverse of `lowered`. A memref has the strides of its descriptor, whatever its type says."""
    machine, parts = pointers.machine, shaped(type_)
    if not parts or parts.kind != "memref":
        source = machine.element(innermost(layout).scalar)
        row = combined(
            lambda *arrays: np.hstack(arrays), *[as_tensor(leaf, source) for leaf in leaves(value)]
        )
        result = recast(row, source, machine.element(type_), machine.widen).reshaped(static_shape(type_))
        return result if parts else as_scalar(result)
    if layout.kind == "ptr":
        sizes = static_shape(type_)
        offset, strides, _ = placement(type_, sizes)
        return _memref(pointers, type_, numbers([value], "an address")[0], offset, sizes, strides)
    if parts.shape is None:
        rank, address = numbers(value, "a descriptor")
        value = pointers.load(address, descriptor_layout(rank))
    address, offset, *rest = numbers(leaves(value)[1:], "a descriptor")
    return _memref(pointers, type_, address, offset, rest[: len(rest) // 2], rest[len(rest) // 2 :])


def _memref(
    pointers: Pointers, type_: str, address: int, offset: int, sizes: Sequence[int], strides: Sequence[int]
) -> MemRef:
    element, lanes = pointers.machine.element(type_), static_shape(shaped_type(type_).element)
    if 0 in sizes and not address:
        address = pointers.allocate("tensor", 0)
    block = pointers.typed(pointers.block(address, "describes a buffer"), element)
    shift = address - block.address
    if block.allocation.freed:
        buffer = Buffer(block.allocation, np.zeros(0, element.dtype), np.zeros(0, MARK))
    else:
        if (key := (shift, element, lanes)) not in block.views:
            is_same = not shift and not lanes and block.form == form_of(element)
            block.views[key] = block.buffer if is_same else _view(pointers, block, *key)
        buffer = block.views[key]
    return MemRef(buffer, offset, tuple(sizes), tuple(strides))


def _view(pointers: Pointers, block: Block, shift: int, element: Scalar, lanes: tuple[int, ...]) -> Buffer:
    """The cells of a block from byte `shift` on, as a buffer of another type."""
    own, unit = block.element, block.element.bytes
    same = form_of(own) == form_of(element)
    if not same and (own.kind, element.kind) != ("float", "complex"):
        require_real_bits(pointers.machine.widen, own.kind, element.kind)
    first = block.views[None].data.shape[1:] if None in block.views else ()
    if is_irregular(lanes, element) or is_irregular(first, own):
        fitting = same and not shift and lanes[-1:] == first[-1:]
    else:
        fitting = same or all(it.width == 8 * it.bytes for it in (own, element))
    if not fitting or shift < 0 or shift % unit or element.bytes % unit:
        raise Unsupported(f"describes memory that holds {own.name} as a buffer of {element.name}")
    ratio, count = element.bytes // unit, math.prod(lanes)
    cells = max(0, block.buffer.cells * unit - shift) // (element.bytes * count)
    where = slice(shift // unit, shift // unit + cells * count * ratio)
    data, marks = block.buffer.data[where], block.buffer.marks[where]
    # The view keeps the mark of an element in its first cell, so those of the others will go stale.
    others = marks.reshape(-1, ratio)[:, 1:]
    others[others != 0] = pointers.machine.origins.uncertain(pointers.op, "gives bytes a second type")
    shaped_cells = (data.view(element.dtype).reshape(cells, *lanes), marks[::ratio].reshape(cells, *lanes))
    return Buffer(block.allocation, *shaped_cells, block.address + shift - block.allocation.address)

"""The ops that make one memref from another. One that is out of bounds, or breaks a promise, is poison."""

import itertools
import math
import operator
from contextlib import suppress
from typing import Any

import numpy as np

from workbench.execute.interpreter.core.engine import Evaluator, Scope, evaluates
from workbench.execute.interpreter.core.operands import DYNAMIC, SLICE, listed, mixed, reassociation, slice_of
from workbench.execute.interpreter.core.stops import Faulted, Unsupported
from workbench.execute.interpreter.memory.alignment import alignment_of, cell_bytes, misaligned
from workbench.execute.interpreter.memory.buffers import Buffer, MemRef
from workbench.execute.interpreter.memory.layout import (
    filled_shape,
    layout_of,
    require_fit,
    row_major,
    shaped_type,
    static_shape,
)
from workbench.execute.interpreter.memory.pointers import Pointers
from workbench.execute.interpreter.rules.tensor import (
    EXPANSION,
    dimension,
    outside_slice,
    require_reshape,
    require_sizes,
)
from workbench.execute.interpreter.values.floats import require_real_bits
from workbench.execute.interpreter.values.model import known, numbers, shape_text
from workbench.execute.interpreter.values.poison import poison_value
from workbench.ir.affine import affine_map
from workbench.ir.tree import Op

_VIEW_STEPS = 28
_SHARED_VIEWS = 16


@evaluates("memref.cast", "memref.memory_space_cast", steps=6, pure=True)
def _cast(op: Op, scope: Scope) -> Evaluator:
    type_ = op.results[0].type

    def cast(memref: MemRef) -> MemRef:
        require_fit(memref.sizes, type_)
        return memref.typed(type_)

    return cast


@evaluates("memref.assume_alignment", steps=2, pure=True, honours=("alignment",))
def _assume_alignment(op: Op, scope: Scope) -> Evaluator:
    promised, size = alignment_of(op), cell_bytes(op.operands[0].type)

    def assume(memref: MemRef) -> MemRef:
        base = memref.buffer.address
        first = base + memref.offset * size
        if base % promised and first % promised:
            raise misaligned(memref.buffer.allocation, first, promised)
        if base % promised or first % promised:
            text = "is true of only one of a view's base and first element, and passes differ on which counts"
            raise Unsupported(text, obstacle="unspecified")
        return memref

    return assume


@evaluates("memref.distinct_objects", steps=4, pure=True)
def _distinct_objects(op: Op, scope: Scope) -> Evaluator:
    machine = scope.machine

    def distinct(*memrefs: MemRef) -> Any:
        results = list(memrefs)
        for pair in itertools.combinations(range(len(memrefs)), 2):
            if _share_memory(*(memrefs[at] for at in pair)):
                fault = Faulted("undefined", f"gets operands {pair[0]} and {pair[1]}, which overlap")
                mark = machine.origins.deferred(op, fault)
                for at in pair:
                    results[at] = poison_value(op.results[at].type, mark, machine.widen)
        return results[0] if len(results) == 1 else results

    return distinct


def _share_memory(first: MemRef, second: MemRef) -> bool:
    if first.buffer.allocation is not second.buffer.allocation:
        return False
    first.require_access("makes a promise about")
    second.require_access("makes a promise about")
    return np.shares_memory(first.window().data, second.window().data)


@evaluates("memref.dim", steps=3, lanewise=True, pure=True)
def _dim(op: Op, scope: Scope) -> Evaluator:
    return lambda memref, axis: dimension(scope, op, memref.sizes, axis)


@evaluates("memref.rank", steps=1, lanewise=True, pure=True)
def _rank(op: Op, scope: Scope) -> Evaluator:
    return lambda memref: len(memref.sizes)


@evaluates("memref.subview", steps=_VIEW_STEPS, pure=True, honours=SLICE)
def _subview(op: Op, scope: Scope) -> Evaluator:
    place, type_, kept = slice_of(op), op.results[0].type, _kept_axes(op)

    def subview(source: MemRef, *dynamic: Any) -> MemRef:
        offsets, sizes, steps = place(dynamic)
        require_sizes(sizes)
        if outside := outside_slice(source.sizes, offsets, sizes, steps):
            text = f"views {outside} of a buffer of {shape_text(source.sizes)}"
            raise source.buffer.allocation.fault("out-of-bounds", text)
        offset = source.offset + sum(map(operator.mul, offsets, source.strides))
        strides = list(map(operator.mul, steps, source.strides))
        if len(kept) < len(sizes):
            sizes, strides = [sizes[axis] for axis in kept], [strides[axis] for axis in kept]
        return MemRef(source.buffer, offset, tuple(sizes), tuple(strides)).typed(type_)

    return subview


def _kept_axes(op: Op) -> list[int]:
    """The axes that a rank-reducing subview keeps. Among axes of size 1, the strides tell which."""
    sizes, steps = listed(op, "static_sizes"), listed(op, "static_strides")
    shape = shaped_type(op.results[0].type).shape or ()
    source, result = layout_of(op.operands[0].type), layout_of(op.results[0].type)
    kept: list[int] = []
    for axis, size in enumerate(sizes):
        at, spare = len(kept), len(sizes) - axis > len(shape) - len(kept)
        if size != 1 or not spare:
            kept.append(axis)
        elif at < len(shape) and shape[at] == 1:
            stride = source.strides[axis] if source else None
            stated = None if stride is None or steps[axis] == DYNAMIC else stride * steps[axis]
            later_unit = sizes[axis + 1] == 1 and sizes[axis + 1 :].count(1) >= shape[at:].count(1)
            if not later_unit or not result or result.strides[at] == stated:
                kept.append(axis)
    return kept


@evaluates("memref.reinterpret_cast", steps=_VIEW_STEPS, pure=True, honours=SLICE)
def _reinterpret_cast(op: Op, scope: Scope) -> Evaluator:
    place, type_ = slice_of(op), op.results[0].type

    def reinterpret(source: MemRef, *dynamic: Any) -> MemRef:
        (offset,), sizes, strides = place(dynamic)
        require_sizes(sizes)
        return MemRef(source.buffer, offset, tuple(sizes), tuple(strides)).typed(type_)

    return reinterpret


@evaluates("memref.extract_strided_metadata", steps=4, pure=True)
def _metadata(op: Op, scope: Scope) -> Evaluator:
    return lambda memref: (MemRef(memref.buffer, 0, (), ()), memref.offset, *memref.sizes, *memref.strides)


@evaluates("memref.extract_aligned_pointer_as_index", steps=1, pure=True)
def _pointer(op: Op, scope: Scope) -> Evaluator:
    pointers, element = Pointers(scope.machine, op), scope.element(op.operands[0])

    def address(memref: MemRef) -> int:
        with suppress(Unsupported):  # Most programs only compare the number.
            pointers.expose(memref.buffer, element)
        return memref.buffer.address

    return address


@evaluates("memref.transpose", steps=_VIEW_STEPS, pure=True, honours=("permutation",))
def _transpose(op: Op, scope: Scope) -> Evaluator:
    permute, type_ = affine_map(op.attributes["permutation"]), op.results[0].type
    return lambda it: MemRef(
        it.buffer, it.offset, tuple(permute(*it.sizes)), tuple(permute(*it.strides))
    ).typed(type_)


@evaluates("memref.collapse_shape", steps=_VIEW_STEPS, pure=True, honours=("reassociation",))
def _collapse_shape(op: Op, scope: Scope) -> Evaluator:
    groups, type_ = reassociation(op), op.results[0].type

    def collapse(source: MemRef) -> MemRef:
        sizes, strides = [], []
        for group in groups:
            axes = [axis for axis in group if source.sizes[axis] != 1] or group[-1:]
            sizes.append(math.prod(source.sizes[axis] for axis in axes))
            strides.append(source.strides[axes[-1]])
            dense = [step * strides[-1] for step in row_major([source.sizes[axis] for axis in axes])]
            if 0 not in source.sizes and dense != [source.strides[axis] for axis in axes]:
                raise source.buffer.allocation.fault(
                    "undefined", "collapses dimensions that are not contiguous"
                )
        return MemRef(source.buffer, source.offset, tuple(sizes), tuple(strides)).typed(type_)

    return collapse


@evaluates("memref.expand_shape", steps=_VIEW_STEPS, pure=True, honours=EXPANSION)
def _expand_shape(op: Op, scope: Scope) -> Evaluator:
    groups, type_, output = reassociation(op), op.results[0].type, mixed(op, "static_output_shape")

    def expand(source: MemRef, *dynamic: Any) -> MemRef:
        (sizes,) = output(dynamic)
        strides = [] if groups else [1] * len(sizes)
        for group, size, stride in zip(groups, source.sizes, source.strides, strict=True):
            parts = [sizes[axis] for axis in group]
            require_reshape([size], parts)
            strides += [step * stride for step in row_major(parts)]
        return MemRef(source.buffer, source.offset, tuple(sizes), tuple(strides)).typed(type_)

    return expand


@evaluates("memref.reshape", steps=60, pure=True)
def _reshape(op: Op, scope: Scope) -> Evaluator:
    def reshape(source: MemRef, shape: MemRef) -> MemRef:
        sizes = tuple(known(scope.machine.memory.read(shape, op), "a size").tolist())
        require_reshape(source.sizes, sizes)
        require_fit(sizes, op.results[0].type)
        return MemRef(source.buffer, source.offset, sizes, row_major(sizes))

    return reshape


@evaluates("memref.view", steps=60, pure=True)
def _view(op: Op, scope: Scope) -> Evaluator:
    machine, type_, element = scope.machine, op.results[0].type, scope.element(op.results[0])
    require_real_bits(machine.widen, element.kind)
    lanes = static_shape(shaped_type(type_).element)
    if element.width not in (1, 8 * element.dtype.itemsize) or any(size & (size - 1) for size in lanes):
        raise Unsupported(f"views bytes as {shaped_type(type_).element}, whose layout depends on the target")
    width, cell = element.bytes, element.bytes * math.prod(lanes)

    def view(source: MemRef, *operands: Any) -> MemRef:
        shift, *dynamic = numbers(operands, "an offset or size")
        sizes, raw = filled_shape(type_, *dynamic), source.buffer
        require_sizes(sizes)
        raw.allocation.require_live("views")
        if shift < 0:
            raise raw.allocation.fault("out-of-bounds", f"starts at byte {shift} of a buffer")
        cells = min(max(raw.cells - shift, 0) // cell, math.prod(sizes))
        machine.budget.reserve((cells, cell))
        data, marks = (array[shift : shift + cells * cell] for array in (raw.data, raw.marks))
        # The view keeps the mark of an element in its first byte, so those of the others will go stale.
        others = marks.reshape(-1, width)[:, 1:]
        others[others != 0] = machine.origins.uncertain(op, "gives bytes a second type")
        typed = data.view(element.dtype).reshape(cells, *lanes), marks[::width].reshape(cells, *lanes)
        # Threads that each make the same view must share its record of accesses, or no race is seen.
        buffer = Buffer(raw.allocation, *typed, raw.address - raw.allocation.address + shift)
        if machine.races.loops and len(raw.views) < _SHARED_VIEWS:
            raw.views.setdefault((shift, type_, cells), buffer)
        return MemRef(raw.views.get((shift, type_, cells), buffer), 0, sizes, row_major(sizes))

    return view


@evaluates("vector.type_cast", steps=_VIEW_STEPS, pure=True)
def _type_cast(op: Op, scope: Scope) -> Evaluator:
    sizes, lanes = static_shape(op.results[0].type), static_shape(shaped_type(op.results[0].type).element)
    source_lanes = static_shape(shaped_type(op.operands[0].type).element)
    if lanes[-1:] != source_lanes[-1:] and any(size & (size - 1) for size in lanes[-1:] + source_lanes[-1:]):
        raise Unsupported("regroups elements into vectors whose padding depends on the target")

    def cast(source: MemRef) -> MemRef:
        source.require_access("casts")
        whole = source.buffer
        data, marks = (np.reshape(array[source.offset :], -1) for array in (whole.data, whole.marks))
        count = math.prod(sizes + lanes)
        shift = whole.address - whole.allocation.address + source.offset * cell_bytes(op.operands[0].type)
        regrouped = Buffer(
            whole.allocation, data[:count].reshape(-1, *lanes), marks[:count].reshape(-1, *lanes), shift
        )
        return MemRef(regrouped, 0, sizes, row_major(sizes))

    return cast

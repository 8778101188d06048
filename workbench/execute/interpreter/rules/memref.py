"""Allocating, freeing, reading and writing buffers."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from workbench.execute.interpreter.core.engine import (
    ARRAY_OP_STEPS,
    LEAST_TRIPS,
    TERMINATORS,
    WEIGHTS,
    Evaluator,
    Frame,
    Scope,
    Step,
    compiles,
    evaluates,
    require_honoured,
)
from workbench.execute.interpreter.core.operands import segment_sizes
from workbench.execute.interpreter.core.stops import Unsupported
from workbench.execute.interpreter.memory.alignment import alignment_check, alignment_of
from workbench.execute.interpreter.memory.buffers import MemRef, Storage
from workbench.execute.interpreter.memory.layout import filled_shape, shaped_type, static_shape
from workbench.execute.interpreter.memory.store import Memory, writers_of
from workbench.execute.interpreter.rules.arith import constant_tensor
from workbench.execute.interpreter.values.elementwise import Site
from workbench.execute.interpreter.values.folding import atomic_kinds
from workbench.execute.interpreter.values.model import Tensor, as_scalar, as_tensor, numbers, shape_text
from workbench.execute.launches import in_workgroup_memory
from workbench.ir.tree import Op, Value
from workbench.ir.types import shaped

Indices = Callable[[Frame], Sequence[Any]]

TERMINATORS.update(("memref.alloca_scope.return", "memref.atomic_yield"))
LEAST_TRIPS["memref.alloca_scope"] = lambda op: 1
_WATCHING_STEPS = 4
#: The attributes of a load or a store.
ACCESS = ("alignment", "nontemporal", "invariant = false")
GLOBAL = ("sym_name", "sym_visibility", "type", "initial_value", "constant", "alignment")


@evaluates("memref.alloc", "memref.alloca", steps=24, honours=("alignment",))
def _alloc(op: Op, scope: Scope) -> Evaluator:
    allocate, (result,) = scope.machine.memory.allocate, op.results
    element, count = scope.element(result), segment_sizes(op)[0]
    storage: Storage = "heap" if op.name == "memref.alloc" else "stack"
    alignment = alignment_of(op)
    if len(op.operands) > count and shaped_type(result.type).strided:
        raise Unsupported("takes its layout from operands, which the interpreter does not do")

    def alloc(*operands: Any) -> MemRef:
        sizes = filled_shape(result.type, *numbers(operands[:count], "a size"))
        return allocate(storage, op, result.type, element, sizes, alignment)

    return alloc


@evaluates("memref.dealloc", steps=4)
def _dealloc(op: Op, scope: Scope) -> Evaluator:
    return lambda memref: scope.machine.memory.free(memref, op)


@evaluates("memref.realloc", steps=80, honours=("alignment",))
def _realloc(op: Op, scope: Scope) -> Evaluator:
    memory, (result,) = scope.machine.memory, op.results

    def realloc(old: MemRef, *dynamic: Any) -> MemRef:
        (size,) = filled_shape(result.type, *numbers(dynamic, "a size"))
        kept, on_heap = (min(size, old.sizes[0]),), old.buffer.allocation.storage == "heap"
        if 0 <= size <= old.sizes[0] and not on_heap:  # The lowering frees nothing when the block shrinks.
            return MemRef(old.buffer, old.offset, kept, old.strides)
        new = memory.allocate("heap", op, result.type, scope.element(result), (size,), alignment_of(op))
        content = memory.read(MemRef(old.buffer, old.offset, kept, old.strides), op)
        memory.write(MemRef(new.buffer, 0, kept, new.strides), content, op)
        memory.release(old.buffer.allocation, op)
        memory.frees += size > old.sizes[0]
        return new

    return realloc


@compiles("memref.alloca_scope", steps=3)
def _alloca_scope(op: Op, scope: Scope) -> Step:
    body, memory, set_results = scope.body(op.regions[0]), scope.machine.memory, scope.setter(op)

    def step(frame: Frame) -> None:
        depth = len(memory.stack)
        set_results(frame, body.run(frame))
        memory.unwind(depth, op)

    return step


@evaluates("memref.get_global", steps=1, honours=("name",))
def _get_global(op: Op, scope: Scope) -> Evaluator:
    machine, memory = scope.machine, scope.machine.memory
    definition = machine.symbol(op, op.attributes["name"])
    table = memory.widened if machine.widen and "constant" in definition.attributes else memory.globals
    if (memref := table.get(definition)) is None:
        require_honoured(definition, GLOBAL)
        type_, initial = definition.attributes["type"], definition.attributes.get("initial_value")
        if initial is None and in_workgroup_memory(type_):
            initial = "unit"
        if initial is None:
            raise Unsupported(f"refers to @{definition.symbol}, which is defined elsewhere")
        element = machine.element(type_)
        storage: Storage = "constant" if "constant" in definition.attributes else "global"
        if initial == "unit":
            made = memory.allocate(
                storage, definition, type_, element, static_shape(type_), alignment_of(definition)
            )
        else:
            content = constant_tensor(machine, initial, type_)
            made = memory.holding(storage, definition, type_, element, content, alignment_of(definition))
        memref = table[definition] = made
    return lambda: memref


WEIGHTS.add("memref.get_global")


@evaluates("memref.copy", steps=50)
def _copy(op: Op, scope: Scope) -> Evaluator:
    return partial(copy_buffer, scope.machine.memory, op)


def copy_buffer(memory: Memory, op: Op, source: MemRef, target: MemRef) -> None:
    require_same_sizes(source.sizes, target)
    content = memory.read(source, op)
    if source.buffer is target.buffer and source.window().data.size and _overlap(source, target):
        raise Unsupported("copies between views that overlap, whose order of elements is not defined")
    memory.write(target, content, op)


def require_same_sizes(sizes: Sequence[int], target: MemRef) -> None:
    if tuple(sizes) != target.sizes:
        beyond = any(size > room for size, room in zip(sizes, target.sizes, strict=False))
        text = f"copies {shape_text(sizes)} elements into a buffer of {shape_text(target.sizes)}"
        raise target.buffer.allocation.fault("out-of-bounds" if beyond else "undefined", text)


def _overlap(source: MemRef, target: MemRef) -> bool:
    """Whether an element is overwritten that another one is copied from."""
    read, written = source.positions(), target.positions()
    return bool(np.isin(read, written[read != written]).any())


def _cell_1d(memref: MemRef, indices: Sequence[int]) -> int:
    (index,) = indices
    return memref.offset + index * memref.strides[0] if 0 <= index < memref.sizes[0] else -1


def _cell_2d(memref: MemRef, indices: Sequence[int]) -> int:
    (row, column), (rows, columns), (down, across) = indices, memref.sizes, memref.strides
    return memref.offset + row * down + column * across if 0 <= row < rows and 0 <= column < columns else -1


def _cell(memref: MemRef, indices: Sequence[int]) -> int:
    """-1 for an index that is out of bounds."""
    cell, sizes, strides, axis = memref.offset, memref.sizes, memref.strides, 0
    for index in indices:
        if not 0 <= index < sizes[axis]:
            return -1
        cell += index * strides[axis]
        axis += 1  # noqa: SIM113 (`enumerate` and `zip` make each access a third slower)
    return cell


def _cell_finder(type_: str) -> Callable[[MemRef, Sequence[int]], int]:
    parts = shaped_type(type_)
    if shaped(parts.element):
        return lambda memref, indices: -1
    return {1: _cell_1d, 2: _cell_2d}.get(len(parts.shape or ()), _cell)


def load_step(op: Op, scope: Scope, indices: Indices) -> Step:
    machine, races = scope.machine, scope.machine.races
    source, out, find = (
        scope.slots[op.operands[0]],
        scope.slots[op.results[0]],
        _cell_finder(op.operands[0].type),
    )
    is_vector, loops = shaped(op.results[0].type) is not None, races.loops

    def step(frame: Frame) -> None:
        memref, at = frame[source], indices(frame)
        buffer = memref.buffer
        try:
            cell = find(memref, at)
        except TypeError:
            cell = -1
        if (
            0 <= cell < buffer.cells
            and not buffer.marks.item(cell)
            and (value := buffer.data.item(cell)) == value
        ):
            if loops:
                machine.budget.fuel -= _WATCHING_STEPS
                races.read(buffer, cell, op)
            frame[out] = value
            return
        tensor = machine.memory.gather(buffer, machine.memory.locate(memref, at, "reads"), op)
        machine.budget.spend(2 * ARRAY_OP_STEPS + tensor.data.size // 32)
        frame[out] = tensor if is_vector else as_scalar(tensor)

    return _aligned(op, scope, op.operands[0], indices, step)


def store_step(op: Op, scope: Scope, indices: Indices) -> Step:
    machine, memory, races = scope.machine, scope.machine.memory, scope.machine.races
    stored, target = (scope.slots[value] for value in op.operands[:2])
    element, find = scope.element(op.operands[0]), _cell_finder(op.operands[1].type)
    loops, tracking = races.loops, memory.track_writers

    def step(frame: Frame) -> None:
        memref, value, at = frame[target], frame[stored], indices(frame)
        buffer = memref.buffer
        try:
            cell = find(memref, at)
        except TypeError:
            cell = -1
        if 0 <= cell < buffer.cells and type(value) is not Tensor and not buffer.allocation.read_only:
            if loops:
                machine.budget.fuel -= _WATCHING_STEPS
                old = buffer.data.item(cell)
                races.write(buffer, cell, old != value and (old == old or value == value), op)
            if tracking:
                writers_of(buffer)[cell] = op.id
            buffer.data[cell] = value
            buffer.marks[cell] = 0
            return
        machine.budget.spend(2 * ARRAY_OP_STEPS)
        memory.scatter(buffer, memory.locate(memref, at, "writes"), as_tensor(value, element), op)

    return _aligned(op, scope, op.operands[1], indices, step)


def _aligned(op: Op, scope: Scope, memref: Value, indices: Indices, access: Step) -> Step:
    """`access`, and then a test of its promise, unless every element keeps that."""
    if alignment_of(op) <= scope.element(memref).bytes:
        return access
    check, slot, machine = alignment_check(op, memref.type), scope.slots[memref], scope.machine

    def step(frame: Frame) -> None:
        access(frame)
        machine.budget.spend(2 * ARRAY_OP_STEPS)
        check(frame[slot].buffer, machine.memory.locate(frame[slot], indices(frame), "accesses"))

    return step


@compiles("memref.load", steps=3, lanewise=True, honours=ACCESS)
def _load(op: Op, scope: Scope) -> Step:
    return load_step(op, scope, scope.getter(op.operands[1:]))


@compiles("memref.store", steps=3, honours=ACCESS)
def _store(op: Op, scope: Scope) -> Step:
    return store_step(op, scope, scope.getter(op.operands[2:]))


@evaluates(
    "memref.prefetch",
    "affine.prefetch",
    "bufferization.dealloc_tensor",
    steps=1,
    honours=("isWrite", "localityHint", "isDataCache", "map"),
)
def _no_effect(op: Op, scope: Scope) -> Evaluator:
    return lambda *operands: None


def _update(
    scope: Scope, op: Op, memref: MemRef, indices: Sequence[Any], change: Callable[[Tensor], Tensor]
) -> Any:
    """Change one element atomically, and give what it was."""
    memory = scope.machine.memory
    cell = memory.locate(memref, indices, "updates")
    old = memory.gather(memref.buffer, cell, op, atomic=True)
    memory.scatter(memref.buffer, cell, change(old), op, atomic=True)
    return as_scalar(old)


@evaluates("memref.atomic_rmw", steps=60, honours=("kind",))
def _atomic(op: Op, scope: Scope) -> Evaluator:
    element, (kind,) = scope.element(op.results[0]), atomic_kinds(scope.machine, op)
    site = Site(scope.machine, op, element, element)

    def atomic(value: Any, memref: MemRef, *indices: Any) -> Any:
        new = as_tensor(value, element)
        return _update(
            scope,
            op,
            memref,
            indices,
            lambda old: new if kind == "arith.assign" else site.apply(kind, old, new),
        )

    return atomic


@compiles("memref.generic_atomic_rmw", steps=60)
def _generic_atomic(op: Op, scope: Scope) -> Step:
    body, element = scope.body(op.regions[0]), scope.element(op.results[0])
    operands, out = scope.getter(op.operands), scope.slots[op.results[0]]

    def step(frame: Frame) -> None:
        memref, *indices = operands(frame)
        frame[out] = _update(
            scope, op, memref, indices, lambda old: as_tensor(body.run(frame, [as_scalar(old)])[0], element)
        )

    return step

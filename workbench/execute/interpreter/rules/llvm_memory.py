"""The ops of the LLVM dialect that read and write through pointers."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from workbench.execute.interpreter.core.engine import (
    ARRAY_OP_STEPS,
    Evaluator,
    Frame,
    Scope,
    Step,
    compiles,
    evaluates,
)
from workbench.execute.interpreter.core.stops import Faulted, Unsupported
from workbench.execute.interpreter.memory.alignment import alignment_of, misaligned
from workbench.execute.interpreter.memory.buffers import Buffer
from workbench.execute.interpreter.memory.pointers import Pointers, form_of, is_packed
from workbench.execute.interpreter.memory.store import ADDRESS_BITS, LEAST_ALIGNMENT
from workbench.execute.interpreter.values.aggregates import lanes_of, llvm_layout
from workbench.execute.interpreter.values.elementwise import Site
from workbench.execute.interpreter.values.model import (
    Scalar,
    Tensor,
    as_scalar,
    as_tensor,
    known,
    numbers,
    undefined,
)
from workbench.execute.llvm_types import Layout
from workbench.ir.attributes import integer, items
from workbench.ir.tree import Op

_ACCESS = ("alignment", "nontemporal", "volatile_", "access_groups", "ordering = 0 : i64")
_ATOMIC = ("alignment", "volatile_", "syncscope", "access_groups")
_INTRINSIC = ("isVolatile", "len", "alignment", "nontemporal", "access_groups", "arg_attrs")
# By their numbers. The others are rare.
_UPDATES = {
    1: "addi",
    2: "subi",
    3: "andi",
    5: "ori",
    6: "xori",
    7: "maxsi",
    8: "minsi",
    9: "maxui",
    10: "minui",
    11: "addf",
    12: "subf",
    13: "maxnumf",
    14: "minnumf",
    19: "maximumf",
    20: "minimumf",
}


def _aligned(pointers: Pointers, alignment: int, verb: str) -> Callable[[Any], int]:
    """From a pointer to its address, once that is known to be defined and aligned."""

    def address_of(pointer: Any) -> int:
        address = int(known(pointer, "an address"))
        if address % alignment:
            raise misaligned(pointers.block(address, verb).allocation, address, alignment)
        return address

    return address_of


def _promised(op: Op, layout: Layout) -> int:
    """Without the attribute, an access needs the alignment of its type. No CPU asks more than malloc gives."""
    return alignment_of(op) if "alignment" in op.attributes else min(layout.alignment, LEAST_ALIGNMENT)


def _quick_form(scope: Scope, layout: Layout) -> str:
    """What a block must hold for the short way through an access. No block holds ""."""
    return form_of(scope.machine.element(layout.scalar)) if layout.scalar else ""


def _row_finder(
    pointers: Pointers, layout: Layout, alignment: int
) -> Callable[[Any], tuple[Buffer, int] | None]:
    """From the address of a vector to its buffer and its first cell, if its lanes are cells as they stand."""
    if layout.kind != "vector" or is_packed(layout):
        return lambda address: None
    element = lanes_of(layout, pointers.machine.widen)[1]
    form, size, blocks, spend = (
        form_of(element),
        element.bytes,
        pointers.blocks,
        pointers.machine.budget.spend,
    )

    def row_at(address: Any) -> tuple[Buffer, int] | None:
        block = blocks.get(address >> ADDRESS_BITS) if type(address) is int else None
        if not block or block.form != form or address % alignment or (address - block.address) % size:
            return None
        spend(ARRAY_OP_STEPS // 2)
        return block.buffer, (address - block.address) // size

    return row_at


@compiles("llvm.load", steps=3, honours=_ACCESS)
def _load(op: Op, scope: Scope) -> Step:
    machine, pointers, layout = scope.machine, Pointers(scope.machine, op), llvm_layout(op.results[0].type)
    source, out, alignment = scope.slots[op.operands[0]], scope.slots[op.results[0]], _promised(op, layout)
    blocks, loops, form, size = (
        pointers.blocks,
        machine.races.loops,
        _quick_form(scope, layout),
        layout.stride,
    )
    address_of = _aligned(pointers, alignment, "reads")
    row_at = _row_finder(pointers, layout, alignment)

    def step(frame: Frame) -> None:
        address = frame[source]
        block = blocks.get(address >> ADDRESS_BITS) if type(address) is int else None
        if block and block.form == form and not address % alignment:
            buffer, (cell, skipped) = block.buffer, divmod(address - block.address, size)
            if (
                not skipped
                and 0 <= cell < buffer.cells
                and not buffer.marks.item(cell)
                and (value := buffer.data.item(cell)) == value
            ):
                if loops:
                    machine.races.read(buffer, cell, op)
                frame[out] = value
                return
        if (at := row_at(address)) and (row := machine.memory.defined_row(*at, layout.count, op)) is not None:
            frame[out] = Tensor(row)
            return
        machine.budget.spend(2 * ARRAY_OP_STEPS)
        frame[out] = pointers.load(address_of(address), layout)

    return step


@compiles("llvm.store", steps=3, honours=_ACCESS)
def _store(op: Op, scope: Scope) -> Step:
    machine, pointers, layout = scope.machine, Pointers(scope.machine, op), llvm_layout(op.operands[0].type)
    (stored, target), alignment = (scope.slots[value] for value in op.operands), _promised(op, layout)
    blocks, loops, size = pointers.blocks, machine.races.loops, layout.stride
    form = "" if machine.memory.track_writers else _quick_form(scope, layout)
    address_of = _aligned(pointers, alignment, "writes")
    row_at = _row_finder(pointers, layout, alignment)

    def step(frame: Frame) -> None:
        address, value = frame[target], frame[stored]
        block = blocks.get(address >> ADDRESS_BITS) if type(address) is int else None
        if block and block.form == form and not address % alignment and type(value) is not Tensor:
            buffer, (cell, skipped) = block.buffer, divmod(address - block.address, size)
            if not skipped and 0 <= cell < buffer.cells and not block.allocation.read_only:
                if loops:
                    old = buffer.data.item(cell)
                    machine.races.write(buffer, cell, old != value and (old == old or value == value), op)
                buffer.data[cell], buffer.marks[cell] = value, 0
                return
        if (at := row_at(address)) and machine.memory.stored_row(*at, value):
            return
        machine.budget.spend(2 * ARRAY_OP_STEPS)
        pointers.store(address_of(address), layout, value)

    return step


def _intrinsic_alignment(op: Op, operand: int) -> int:
    """From `alignment`, or from the `llvm.align` of a pointer operand."""
    stated = items(op.attributes.get("arg_attrs", "[]"))[operand : operand + 1]
    _, found, rest = "".join(stated).partition("llvm.align = ")
    return integer(rest) if found else alignment_of(op)


@evaluates("llvm.intr.memcpy", "llvm.intr.memcpy.inline", "llvm.intr.memmove", steps=60, honours=_INTRINSIC)
def _copy(op: Op, scope: Scope) -> Evaluator:
    pointers = Pointers(scope.machine, op)
    target_of, source_of = (_aligned(pointers, _intrinsic_alignment(op, at), "copies") for at in (0, 1))

    def copy(target: Any, source: Any, *length: Any) -> None:
        if not (size := numbers(length, "a size")[0] if length else integer(op.attributes["len"])):
            return
        to, from_ = target_of(target), source_of(source)
        if 0 < abs(to - from_) < size and op.name != "llvm.intr.memmove":
            raise Faulted("undefined", "copies between ranges that overlap")
        pointers.copy(to, from_, size)

    return copy


@evaluates("llvm.intr.memset", "llvm.intr.memset.inline", steps=60, honours=_INTRINSIC)
def _set(op: Op, scope: Scope) -> Evaluator:
    pointers = Pointers(scope.machine, op)
    address_of = _aligned(pointers, _intrinsic_alignment(op, 0), "writes")

    def fill(target: Any, byte: Any, *length: Any) -> None:
        if size := numbers(length, "a size")[0] if length else integer(op.attributes["len"]):
            pointers.fill(address_of(target), byte, size)

    return fill


def _lanes(scope: Scope, type_: str) -> tuple[tuple[int, ...], Scalar]:
    if is_packed(layout := llvm_layout(type_)):
        raise Unsupported("masks elements that share their bytes")
    return lanes_of(layout, scope.machine.widen)


def _runs(op: Op, pointers: Pointers, size: int, verb: str) -> Callable[[Any, Any], list[tuple[int, Any]]]:
    """From the pointer and mask of a masked op to each address, and the lanes that lie in a row from there."""
    kind = op.name.rpartition(".")[2]
    address_of = _aligned(pointers, _intrinsic_alignment(op, int(kind == "compressstore")), verb)

    def runs(pointer: Any, mask: Any) -> list[tuple[int, Any]]:
        lanes = np.flatnonzero(known(mask, "a mask"))
        if not lanes.size:
            return []
        if kind in ("expandload", "compressstore"):
            return [(address_of(pointer), lanes)]
        if kind in ("load", "store"):
            rows = np.split(lanes, np.flatnonzero(np.diff(lanes) > 1) + 1)
            found = [(address_of(pointer) + size * int(row[0]), row) for row in rows]
        else:
            addresses = known(pointer.moved(lambda array: array[lanes]), "an address").tolist()
            found = [(address_of(address), lanes[at : at + 1]) for at, address in enumerate(addresses)]
        pointers.machine.budget.spend(ARRAY_OP_STEPS * len(found))
        return found

    return runs


@evaluates(
    *(f"llvm.intr.masked.{name}" for name in ("load", "expandload", "gather")), steps=60, honours=_INTRINSIC
)
def _masked_load(op: Op, scope: Scope) -> Evaluator:
    machine, pointers = scope.machine, Pointers(scope.machine, op)
    shape, element = _lanes(scope, op.results[0].type)
    runs = _runs(op, pointers, element.bytes, "reads")
    poison = undefined(shape, element, machine.origins.poison(op, "has no value for a lane that is off"))

    def load(pointer: Any, mask: Tensor, result: Tensor = poison) -> Tensor:
        for address, lanes in runs(pointer, mask):
            result = result.replaced(lanes, pointers.read(address, element, len(lanes)))
        return result

    return load


@evaluates(
    *(f"llvm.intr.masked.{name}" for name in ("store", "compressstore", "scatter")),
    steps=60,
    honours=_INTRINSIC,
)
def _masked_store(op: Op, scope: Scope) -> Evaluator:
    pointers = Pointers(scope.machine, op)
    element = _lanes(scope, op.operands[0].type)[1]
    runs = _runs(op, pointers, element.bytes, "writes")

    def store(value: Tensor, pointer: Any, mask: Tensor) -> None:
        for address, lanes in runs(pointer, mask):
            pointers.write(address, element, value.moved(operator.itemgetter(lanes)))

    return store


def _atomically(op: Op, scope: Scope) -> Callable[[Any, Callable[[Tensor], Tensor]], Tensor]:
    """Changes the value at a pointer without looking for races, and gives what it was."""
    pointers, layout = Pointers(scope.machine, op), llvm_layout(op.operands[1].type)
    address_of, loops = _aligned(pointers, _promised(op, layout), "updates"), scope.machine.races.loops

    def update(pointer: Any, change: Callable[[Tensor], Tensor]) -> Tensor:
        address, watched = address_of(pointer), loops[:]
        loops.clear()
        old = as_tensor(pointers.load(address, layout), scope.element(op.operands[1]))
        pointers.store(address, layout, change(old))
        loops.extend(watched)
        return old

    return update


@evaluates("llvm.atomicrmw", steps=120, honours=("bin_op", "ordering", *_ATOMIC))
def _atomic(op: Op, scope: Scope) -> Evaluator:
    element, kind = scope.element(op.results[0]), integer(op.attributes["bin_op"])
    site, update = Site(scope.machine, op, element, element), _atomically(op, scope)
    if kind and kind not in _UPDATES:
        raise Unsupported("updates in a way that the interpreter does not know")

    def atomic(pointer: Any, value: Any) -> Any:
        new = as_tensor(value, element)
        return as_scalar(
            update(pointer, lambda old: site.apply(f"arith.{_UPDATES[kind]}", old, new) if kind else new)
        )

    return atomic


@evaluates("llvm.cmpxchg", steps=120, honours=("success_ordering", "failure_ordering", "weak", *_ATOMIC))
def _exchange(op: Op, scope: Scope) -> Evaluator:
    element, update = scope.element(op.operands[1]), _atomically(op, scope)

    def exchange(pointer: Any, expected: Any, new: Any) -> tuple[Any, bool]:
        def matches(old: Tensor) -> bool:
            return bool(known(old, "a branch") == known(expected, "a branch"))

        old = update(pointer, lambda old: as_tensor(new, element) if matches(old) else old)
        return as_scalar(old), matches(old)

    return exchange

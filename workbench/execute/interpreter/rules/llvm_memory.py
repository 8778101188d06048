"""The ops of the LLVM dialect that make pointers, and go through them."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from workbench.execute.interpreter.core.conventions import run_state
from workbench.execute.interpreter.core.engine import (
    ARRAY_OP_STEPS,
    Evaluator,
    Frame,
    Scope,
    Step,
    compiles,
    evaluates,
    require_honoured,
)
from workbench.execute.interpreter.core.machine import Machine
from workbench.execute.interpreter.core.operands import listed
from workbench.execute.interpreter.core.stops import Faulted, Unsupported
from workbench.execute.interpreter.memory.alignment import alignment_of, misaligned
from workbench.execute.interpreter.memory.pointers import Pointers, form_of, is_packed
from workbench.execute.interpreter.memory.store import ADDRESS_BITS, LEAST_ALIGNMENT
from workbench.execute.interpreter.rules.llvm_values import constant_row, constant_value
from workbench.execute.interpreter.structured.index_maps import INDEX
from workbench.execute.interpreter.values.aggregates import innermost, lanes_of, llvm_layout
from workbench.execute.interpreter.values.elementwise import Site, inheriting
from workbench.execute.interpreter.values.integers import wrapped
from workbench.execute.interpreter.values.model import (
    MARK,
    Scalar,
    Tensor,
    as_scalar,
    as_tensor,
    known,
    marked,
    numbers,
    undefined,
)
from workbench.execute.interpreter.values.origins import Origin
from workbench.execute.llvm_types import Layout
from workbench.ir.attributes import integer, items
from workbench.ir.tree import Op

GLOBAL = (
    *(
        "sym_name",
        "sym_visibility",
        "global_type",
        "value",
        "constant",
        "alignment",
        "linkage",
        "visibility_",
    ),
    *("dso_local", "unnamed_addr", "section", "comdat", "dbg_expr", "dbg_exprs"),
    *("addr_space = 0 : i32", "tls_mode = 0 : i64"),
)
_ACCESS = ("alignment", "nontemporal", "volatile_", "access_groups", "ordering = 0 : i64")
_ATOMIC = ("alignment", "volatile_", "syncscope", "access_groups")
_INTRINSIC = ("isVolatile", "len", "alignment", "nontemporal", "access_groups", "arg_attrs")
_DYNAMIC_INDEX = -(1 << 31)
_IN_BOUNDS, _NO_UNSIGNED_WRAP = 1, 4
_HALF = 1 << 63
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


@evaluates("llvm.alloca", steps=12, honours=("elem_type", "alignment"))
def _alloca(op: Op, scope: Scope) -> Evaluator:
    pointers, layout = Pointers(scope.machine, op), llvm_layout(op.attributes["elem_type"])
    alignment = max(alignment_of(op), layout.alignment)
    return lambda count: pointers.allocate("stack", numbers([count], "a size")[0] * layout.stride, alignment)


@evaluates("llvm.intr.stacksave", steps=1)
def _save_stack(op: Op, scope: Scope) -> Evaluator:
    return lambda: len(scope.machine.memory.stack)


@evaluates("llvm.intr.stackrestore", steps=2)
def _restore_stack(op: Op, scope: Scope) -> Evaluator:
    return lambda depth: scope.machine.memory.unwind(numbers([depth], "an address")[0], op)


@evaluates("llvm.intr.lifetime.start", "llvm.intr.lifetime.end", steps=4, honours=("size",))
def _lifetime(op: Op, scope: Scope) -> Evaluator:
    pointers, mark = Pointers(scope.machine, op), scope.machine.origins.uninitialised(op)

    def forget(pointer: Any) -> None:
        block = pointers.block(known(pointer, "an address"), "ends the life of memory")
        block.mark = mark
        if block.buffer:
            block.buffer.marks.fill(mark)

    return forget


def global_address(machine: Machine, definition: Op) -> int:
    addresses = run_state(machine)
    if definition not in addresses:
        require_honoured(definition, GLOBAL)
        pointers, layout = Pointers(machine, definition), llvm_layout(definition.attributes["global_type"])
        alignment, initial = (
            max(alignment_of(definition), layout.alignment),
            definition.attributes.get("value"),
        )
        element = machine.element(innermost(layout).scalar)
        row = constant_row(machine, initial, layout) if initial and initial[0] not in "[#" else None
        if row is not None and row.data.size * element.bytes == layout.stride:
            address = addresses[definition] = pointers.holding("global", row, element, alignment)
        else:
            address = addresses[definition] = pointers.allocate("global", layout.stride, alignment)
            _initialise(pointers, address, layout)
        if "constant" in definition.attributes:
            pointers.block(address, "").allocation.read_only = "a constant global"
    return int(addresses[definition])


def _initialise(pointers: Pointers, address: int, layout: Layout) -> None:
    machine, definition = pointers.machine, pointers.op
    inner = [op.name for op in definition.children()[:-1]]
    if "value" in definition.attributes:
        pointers.store(address, layout, constant_value(machine, definition.attributes["value"], layout))
    elif inner == ["llvm.mlir.zero"]:
        pointers.fill(address, 0, layout.stride)
    elif not inner and "external" in definition.attributes["linkage"]:
        raise Unsupported(f"refers to @{definition.symbol}, which is defined elsewhere")
    elif inner not in ([], ["llvm.mlir.undef"], ["llvm.mlir.poison"]):
        scope = Scope(machine, definition)
        pointers.store(address, layout, *scope.body(definition.regions[0]).run(scope.frame()))


@evaluates("llvm.mlir.addressof", steps=1, honours=("global_name",))
def _address_of(op: Op, scope: Scope) -> Evaluator:
    definition = scope.machine.symbol(op, op.attributes["global_name"])
    if definition.name != "llvm.mlir.global":
        raise Unsupported("takes the address of a function, which the interpreter does not follow")
    address = global_address(scope.machine, definition)
    return lambda: address


def _steps_of(op: Op) -> tuple[int, list[int]]:
    """The bytes that a getelementptr always adds, and those for each unit of each dynamic index."""
    layout = Layout("array", 0, 1, parts=(llvm_layout(op.attributes["elem_type"]),))
    fixed, strides = 0, []
    for index in listed(op, "rawConstantIndices"):
        if layout.kind == "struct":
            fixed, layout = fixed + layout.offsets[index], layout.parts[index]
            continue
        layout = layout.parts[0]
        if index == _DYNAMIC_INDEX:
            strides.append(layout.stride)
        else:
            fixed += index * layout.stride
    return fixed, strides


@compiles(
    "llvm.getelementptr", steps=2, honours=("elem_type", "rawConstantIndices", "noWrapFlags", "inbounds")
)
def _element_pointer(op: Op, scope: Scope) -> Step:
    machine, blocks = scope.machine, Pointers(scope.machine, op).blocks
    (fixed, strides), site = _steps_of(op), Site(scope.machine, op, INDEX, INDEX)
    flags = integer(op.attributes.get("noWrapFlags", "0")) | _IN_BOUNDS * ("inbounds" in op.attributes)
    operands, out = scope.getter(op.operands), scope.slots[op.results[0]]
    types = [scope.element(value) for value in op.operands]

    def mark_of(base: int, offset: int) -> int:
        """Not zero if a flag does not hold."""
        block = blocks.get(base >> ADDRESS_BITS) if flags & _IN_BOUNDS and offset else None
        if block and not all(0 <= at - block.address <= block.size for at in (base, base + offset)):
            deed = f"leaves a buffer of {block.size} bytes despite inbounds"
            return machine.origins.mark(Origin("out-of-bounds", op, deed, block.allocation.op))
        wraps = (flags & _NO_UNSIGNED_WRAP and offset < 0) or (flags and not -_HALF <= base + offset < _HALF)
        return machine.origins.poison(op, "wraps despite its flags") if wraps else 0

    def general(values: Sequence[Any]) -> Any:
        tensors = [as_tensor(value, type_) for value, type_ in zip(values, types, strict=True)]
        base, *indices = (tensor.data.astype(object) for tensor in tensors)
        offset = fixed + sum(index * stride for index, stride in zip(indices, strides, strict=True))
        data = wrapped(base + offset, INDEX)
        machine.budget.spend(2 * ARRAY_OP_STEPS + 4 * data.size)
        marks = np.asarray(np.frompyfunc(mark_of, 2, 1)(base, offset), MARK)
        return as_scalar(inheriting(site, marked(data, marks), *tensors))

    def step(frame: Frame) -> None:
        base, *indices = values = operands(frame)
        try:
            offset = fixed
            for at, index in enumerate(indices):
                offset += index * strides[at]
            address = base + offset
            if flags & _IN_BOUNDS:
                block = blocks[base >> ADDRESS_BITS]
                plain = block.address <= base <= address <= block.address + block.size
            else:
                plain = 0 <= address < _HALF and (offset >= 0 or not flags)
        except (TypeError, KeyError):
            plain = False
        frame[out] = address if plain else general(values)

    return step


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

"""The ops of the LLVM dialect that make pointers."""

from collections.abc import Sequence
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
from workbench.execute.interpreter.core.operands import listed
from workbench.execute.interpreter.core.stops import Unsupported
from workbench.execute.interpreter.memory.alignment import alignment_of
from workbench.execute.interpreter.memory.llvm_globals import global_address
from workbench.execute.interpreter.memory.pointers import Pointers
from workbench.execute.interpreter.memory.store import ADDRESS_BITS
from workbench.execute.interpreter.structured.index_maps import INDEX
from workbench.execute.interpreter.values.aggregates import llvm_layout
from workbench.execute.interpreter.values.elementwise import Site, inheriting
from workbench.execute.interpreter.values.integers import wrapped
from workbench.execute.interpreter.values.model import (
    MARK,
    as_scalar,
    as_tensor,
    known,
    marked,
    numbers,
)
from workbench.execute.interpreter.values.origins import Origin
from workbench.execute.llvm_types import Layout
from workbench.ir.attributes import integer
from workbench.ir.tree import Op

_DYNAMIC_INDEX = -(1 << 31)
_IN_BOUNDS, _NO_UNSIGNED_WRAP = 1, 4
_HALF = 1 << 63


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

"""The ops of the LLVM dialect that make constants, and take aggregates and vectors apart."""

import math
from typing import Any

import numpy as np

from workbench.execute.interpreter.core.engine import Evaluator, Frame, Scope, Step, compiles, evaluates
from workbench.execute.interpreter.core.machine import Machine
from workbench.execute.interpreter.core.operands import listed
from workbench.execute.interpreter.core.stops import Unsupported
from workbench.execute.interpreter.memory.layout import static_shape
from workbench.execute.interpreter.memory.lowering import dealt
from workbench.execute.interpreter.rules.vector import vector_insert
from workbench.execute.interpreter.values.aggregates import innermost, lanes_of, llvm_layout, uniform
from workbench.execute.interpreter.values.exchange import constant_array
from workbench.execute.interpreter.values.integers import wrapped
from workbench.execute.interpreter.values.model import MARK, Tensor, as_scalar, marked
from workbench.execute.interpreter.values.poison import poison_value
from workbench.execute.llvm_types import Layout
from workbench.ir.attributes import integer, items
from workbench.ir.scan import unquote_bytes
from workbench.ir.tree import Op


def constant_row(machine: Machine, attribute: str, layout: Layout) -> Tensor:
    """The scalars of a constant whose type has just one kind of them. The attribute's own type may differ."""
    element = machine.element(innermost(layout).scalar)
    if attribute.startswith('"'):
        data = np.frombuffer(unquote_bytes(attribute), np.int8)
    else:
        data = constant_array(machine, attribute)
        machine.budget.reserve(data.shape)
        data = np.ascontiguousarray(data).reshape(-1)
    if data.dtype.kind == "c":
        data = data.view(data.real.dtype)
    if element.kind == "integer":  # A small float stands for its bits.
        data = wrapped(data.view(f"u{data.itemsize}") if data.dtype.kind in "fV" else data, element)
    count = _scalars(layout)
    if data.size not in (1, count):
        raise Unsupported(f"has {data.size} values for a type of {count}")
    return Tensor(data.astype(element.dtype, copy=False)).spread((count,))


def _scalars(layout: Layout) -> int:
    return sum(map(_scalars, layout.parts)) * (layout.count or 1) if layout.parts else 1


def constant_value(machine: Machine, attribute: str, layout: Layout) -> Any:
    if attribute == "#llvm.zero":
        return _zero(machine, layout)
    if attribute.startswith("["):
        pairs = zip(items(attribute), layout.members, strict=True)
        return tuple(constant_value(machine, item, member) for item, (_, member) in pairs)
    return dealt(constant_row(machine, attribute, layout), layout)


def _zero(machine: Machine, layout: Layout) -> Any:
    def leaf(part: Layout) -> Any:
        shape, element = lanes_of(part, machine.widen)
        return as_scalar(Tensor(np.zeros(shape, element.dtype)))

    return uniform(layout, leaf)


@compiles("llvm.mlir.constant", "llvm.mlir.zero", "llvm.mlir.undef", lanewise=True, honours=("value",))
def _constant(op: Op, scope: Scope) -> Step:
    machine, type_, slot = scope.machine, op.results[0].type, scope.slots[op.results[0]]
    if op.name == "llvm.mlir.undef":
        value = poison_value(type_, machine.origins.uninitialised(op), machine.widen)
    else:
        value = constant_value(machine, op.attributes.get("value", "#llvm.zero"), llvm_layout(type_))

    def step(frame: Frame) -> None:
        frame[slot] = value

    return step


@evaluates("llvm.freeze", steps=2)
def _freeze(op: Op, scope: Scope) -> Evaluator:
    mark = MARK(scope.machine.origins.unspecified(op, "gets an undefined value"))

    def frozen(value: Any) -> Any:
        if type(value) is tuple:
            return tuple(map(frozen, value))
        if type(value) is Tensor and value.marks is not None:
            return marked(value.data, np.where(value.marks != 0, mark, MARK(0)))
        return value

    return frozen


@compiles("llvm.extractvalue", honours=("position",))
def _extract_value(op: Op, scope: Scope) -> Step:
    source, out, position = scope.slots[op.operands[0]], scope.slots[op.results[0]], listed(op, "position")

    def step(frame: Frame) -> None:
        value = frame[source]
        for place in position:
            value = value[place]
        frame[out] = value

    return step


@evaluates("llvm.insertvalue", steps=3, honours=("position",))
def _insert_value(op: Op, scope: Scope) -> Evaluator:
    position = listed(op, "position")

    def inserted(whole: Any, value: Any, depth: int = 0) -> Any:
        if depth == len(position):
            return value
        at = position[depth]
        return (*whole[:at], inserted(whole[at], value, depth + 1), *whole[at + 1 :])

    return inserted


@evaluates("llvm.insertelement", steps=20)
def _insert_element(op: Op, scope: Scope) -> Evaluator:
    insert = vector_insert(op, scope)
    return lambda vector, value, position: insert(value, vector, position)


@evaluates("llvm.intr.vector.extract", "llvm.intr.vector.insert", honours=("pos",))
def _part(op: Op, scope: Scope) -> Evaluator:
    first, extracts = integer(op.attributes["pos"]), op.name.endswith("extract")
    where = slice(
        first, first + math.prod(static_shape((op.results[0] if extracts else op.operands[1]).type))
    )
    if extracts:
        return lambda vector: vector.moved(lambda array: array[where])
    return lambda vector, part: vector.replaced(where, part)


@evaluates("llvm.intr.vector.deinterleave2")
def _deinterleave(op: Op, scope: Scope) -> Evaluator:
    return lambda vector: (vector.moved(lambda it: it[::2]), vector.moved(lambda it: it[1::2]))

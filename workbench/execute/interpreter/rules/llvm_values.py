"""The ops of the LLVM dialect that make constants, and take aggregates and vectors apart."""

import math
from typing import Any

import numpy as np

from workbench.execute.interpreter.core.engine import Evaluator, Frame, Scope, Step, compiles, evaluates
from workbench.execute.interpreter.core.operands import listed
from workbench.execute.interpreter.memory.layout import static_shape
from workbench.execute.interpreter.rules.vector import vector_insert
from workbench.execute.interpreter.values.aggregates import llvm_layout
from workbench.execute.interpreter.values.llvm_constants import constant_value
from workbench.execute.interpreter.values.model import MARK, Tensor, marked
from workbench.execute.interpreter.values.poison import poison_value
from workbench.ir.attributes import integer
from workbench.ir.tree import Op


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


@evaluates("llvm.insertelement", steps=10)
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

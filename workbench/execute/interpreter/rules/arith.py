"""Constants, select and bitcast."""

from typing import Any

import numpy as np

from workbench.execute.interpreter.core.engine import WEIGHTS, Frame, Scope, Step, compiles
from workbench.execute.interpreter.core.machine import Machine
from workbench.execute.interpreter.values.aggregates import is_aggregate
from workbench.execute.interpreter.values.elementwise import (
    Site,
    elementwise_step,
    inheriting,
    kernel,
    settled,
    tensor_kernel,
)
from workbench.execute.interpreter.values.exchange import constant_array
from workbench.execute.interpreter.values.floats import require_real_bits
from workbench.execute.interpreter.values.integers import unsigned, wrapped
from workbench.execute.interpreter.values.model import Tensor, as_scalar, chosen, known
from workbench.ir.attributes import Array
from workbench.ir.tree import Op
from workbench.ir.types import shaped

WEIGHTS.add("arith.constant")


def constant_tensor(machine: Machine, attribute: str, type_: str) -> Tensor:
    element = machine.element(type_)
    return Tensor(constant_array(machine, attribute).astype(element.dtype, copy=False))


@compiles(
    "arith.constant",
    "index.constant",
    "index.bool.constant",
    lanewise=True,
    honours=("value",),
)
def _constant(op: Op, scope: Scope) -> Step:
    (result,) = op.results
    tensor = constant_tensor(scope.machine, op.attributes["value"], result.type)
    slot, value = scope.slots[result], tensor if shaped(result.type) else as_scalar(tensor)

    def step(frame: Frame) -> None:
        frame[slot] = value

    return step


@tensor_kernel("arith.select")
def _select_elements(site: Site, condition: Tensor, left: Tensor, right: Tensor) -> Tensor:
    result = inheriting(site, chosen(condition.data, left, right), condition)
    if condition.marks is None:
        return result
    same = (left.data == right.data) | ((left.data != left.data) & (right.data != right.data))
    return settled(site, result, same & (left.all_marks() == 0) & (right.all_marks() == 0))


@compiles("arith.select", lanewise=True)
def _select(op: Op, scope: Scope) -> Step:
    out, condition, left, right = (scope.slots[value] for value in (*op.results, *op.operands))
    parts = shaped(op.results[0].type)
    whole = is_aggregate(op.results[0].type) or (
        parts and not shaped(op.operands[0].type) and (parts.kind == "memref" or None in (parts.shape or ()))
    )
    by_element = None if whole else elementwise_step("arith.select", op, scope)

    def step(frame: Frame) -> None:
        choice = frame[condition]
        if type(choice) is Tensor:
            if by_element:
                by_element(frame)
                return
            choice = known(choice, "the choice of a buffer or shape")
        frame[out] = frame[left] if choice else frame[right]

    return scope.speculated(op, step) if whole else step


@kernel("arith.bitcast", "tensor.bitcast", "complex.bitcast")
def _bitcast(site: Site, value: Array) -> Any:
    if site.source == site.result:
        return value
    require_real_bits(site.machine.widen, site.source.kind, site.result.kind)
    bits = np.array(unsigned(value, site.source) if site.source.kind == "integer" else value).view(
        site.result.dtype
    )
    return wrapped(bits, site.result) if site.result.kind == "integer" else bits

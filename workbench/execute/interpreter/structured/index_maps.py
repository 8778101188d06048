"""Affine maps as functions of the operands of an op."""

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from workbench.execute.interpreter.core.machine import Machine
from workbench.execute.interpreter.core.stops import Faulted, UndefinedUse, Unsupported
from workbench.execute.interpreter.values.integers import wrapped
from workbench.execute.interpreter.values.model import (
    MARK,
    Tensor,
    as_scalar,
    as_tensor,
    marked,
    scalar_of,
)
from workbench.ir.affine import AffineMap, Binary, Dimension, Expression, Symbol, evaluate
from workbench.ir.tree import Op

Function = Callable[[Sequence[Any]], Any]

INDEX = scalar_of("index")
# With operands and results below this, no step of an expression can overflow unnoticed.
_SMALL = 1 << 31
_LIMIT = 1 << 63


def index_function(
    machine: Machine, op: Op, index_map: AffineMap
) -> Callable[[Sequence[Any]], Sequence[Any]]:
    """From the operands of a map to its results. Overflow and a divisor below 1 give poison."""
    results = index_map.results
    if results == tuple(map(Dimension, range(index_map.dimensions + index_map.symbols))):
        return lambda operands: operands
    quick = [_compile(result, index_map.dimensions) for result in results]

    def apply(operands: Sequence[Any]) -> Sequence[Any]:
        try:
            return [function(operands) for function in quick]
        except (TypeError, ArithmeticError):
            machine.budget.spend(100 * len(results))
            tensors = [as_tensor(operand, INDEX) for operand in operands]
            return [
                as_scalar(_general(machine, op, result, index_map.dimensions, tensors)) for result in results
            ]

    return apply


def _position(term: Dimension | Symbol, dimensions: int) -> int:
    return term.position + (dimensions if isinstance(term, Symbol) else 0)


def _compile(expression: Expression, dimensions: int) -> Function:
    if isinstance(expression, int):
        return lambda operands: expression
    if not isinstance(expression, Binary):
        return itemgetter(_position(expression, dimensions))
    left, right = _compile(expression.left, dimensions), _compile(expression.right, dimensions)
    kind = expression.operator

    def ring(operands: Sequence[Any]) -> Any:
        value = left(operands) + right(operands) if kind == "+" else left(operands) * right(operands)
        if -_LIMIT <= value < _LIMIT:
            return value
        raise ArithmeticError

    def divide(operands: Sequence[Any]) -> Any:
        dividend, divisor = left(operands), right(operands)
        if divisor <= 0:
            raise ArithmeticError
        if kind == "ceildiv":
            return -(-dividend // divisor)
        return dividend % divisor if kind == "mod" else dividend // divisor

    return ring if kind in "+*" else divide


def _general(
    machine: Machine, op: Op, expression: Expression, dimensions: int, operands: list[Tensor]
) -> Tensor:
    if isinstance(expression, int):
        return as_tensor(expression, INDEX)
    if not isinstance(expression, Binary):
        return operands[_position(expression, dimensions)]
    left, right = (
        _general(machine, op, side, dimensions, operands) for side in (expression.left, expression.right)
    )
    if expression.operator not in "+*" and (bad := (right.data <= 0) | (right.all_marks() != 0)).any():
        if isinstance(expression.right, int) and expression.right < 0:
            raise Unsupported("divides by a negative constant, which the affine dialect gives no meaning")
        fault = Faulted("undefined", f"divides by {right.data.min()}, which is not positive")
        stop = fault if right.marks is None else UndefinedUse(int(right.marks.max()), "a divisor")
        marks = np.where(bad, MARK(machine.origins.deferred(op, stop)), MARK(0))
        right = Tensor(np.where(bad, 1, right.data), marks)
    sides = [left.data, right.data]
    machine.budget.reserve(np.broadcast(*sides).shape)
    if any(((side >= _SMALL) | (side <= -_SMALL)).any() for side in sides):
        sides = [side.astype(object) for side in sides]
    exact = evaluate(Binary(expression.operator, Dimension(0), Dimension(1)), sides)
    result = wrapped(exact, INDEX)
    overflows = np.where(result != exact, MARK(machine.origins.poison(op, "overflows")), MARK(0))
    return marked(result, np.asarray(np.maximum(overflows, np.maximum(left.all_marks(), right.all_marks()))))

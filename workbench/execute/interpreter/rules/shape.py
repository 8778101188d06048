"""The shape dialect. A shape is a tensor of indices, a size is an index, and a witness is true."""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from workbench.execute.interpreter.core.engine import (
    TERMINATORS,
    Evaluator,
    Frame,
    Scope,
    Step,
    compiles,
    evaluates,
)
from workbench.execute.interpreter.core.operands import listed
from workbench.execute.interpreter.core.stops import Faulted, Unsupported
from workbench.execute.interpreter.memory.buffers import MemRef
from workbench.execute.interpreter.structured.index_maps import INDEX
from workbench.execute.interpreter.values.integers import wrapped
from workbench.execute.interpreter.values.model import Tensor, known, shape_text
from workbench.ir.attributes import integer
from workbench.ir.scan import unquote
from workbench.ir.tree import Op

TERMINATORS.update(("shape.assuming_yield", "shape.yield"))
Shape = list[int]


def _error(deed: str) -> Unsupported:
    """Such an op gives an error value, which lowered code does not have."""
    return Unsupported(f"{deed}, for which its result is not specified", obstacle="unspecified")


def _are_equal(*shapes: Shape) -> bool:
    return all(shape == shapes[0] for shape in shapes)


def _columns(shapes: tuple[Shape, ...]) -> list[set[int]]:
    """For each axis of a broadcast, the sizes other than 1."""
    rank = max(map(len, shapes), default=0)
    return [{shape[axis] for shape in shapes if len(shape) >= -axis} - {1} for axis in range(-rank, 0)]


def _are_broadcastable(*shapes: Shape) -> bool:
    return all(len(sizes) < 2 for sizes in _columns(shapes))


def _broadcast(*shapes: Shape) -> Shape:
    if not _are_broadcastable(*shapes):
        raise _error(f"gets {' and '.join(map(shape_text, shapes))}")
    return [min(sizes, default=1) for sizes in _columns(shapes)]


def _common(*values: Any) -> Any:
    if not _are_equal(*values):
        raise _error("gets operands that differ")
    return values[0]


def _extent(shape: Shape, axis: int) -> int:
    if not 0 <= axis < len(shape):
        raise _error(f"asks for dimension {axis} of a shape of rank {len(shape)}")
    return shape[axis]


def _split(shape: Shape, at: int) -> tuple[Shape, Shape]:
    if abs(at) > len(shape):
        raise _error(f"splits a shape of rank {len(shape)} at {at}")
    return shape[:at], shape[at:]


def _divide(left: int, right: int) -> int:
    if not right:
        raise Faulted("undefined", "divides by zero")
    return left // right


def _require(holds: Callable[..., bool], *shapes: Shape) -> bool:
    if not holds(*shapes):
        raise Faulted("assertion", f"fails for {' and '.join(map(shape_text, shapes))}")
    return True


def _held(value: Any) -> Any:
    """A number, or a list of them, as a value of the program."""
    if isinstance(value, list):
        return Tensor(np.array(value, np.int64))
    return value if isinstance(value, bool) else wrapped(value, INDEX).item()


def _on_lists(function: Callable[..., Any], op: Op, scope: Scope) -> Evaluator:
    def evaluate(*values: Any) -> Any:
        result = function(*(np.asarray(known(value, "a shape")).tolist() for value in values))
        return tuple(map(_held, result)) if isinstance(result, tuple) else _held(result)

    return evaluate


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "mul": operator.mul,
    "div": _divide,
    "concat": operator.concat,
    "rank": len,
    "num_elements": math.prod,
    "get_extent": _extent,
    "split_at": _split,
    "broadcast": _broadcast,
    "is_broadcastable": _are_broadcastable,
    "shape_eq": _are_equal,
    "cstr_broadcastable": partial(_require, _are_broadcastable),
    "cstr_eq": partial(_require, _are_equal),
    "assuming_all": lambda *witnesses: all(witnesses),
    "from_extents": lambda *sizes: list(sizes),
    "max": lambda left, right: np.maximum(left, right).tolist(),
    "min": lambda left, right: np.minimum(left, right).tolist(),
    **dict.fromkeys(("any", "meet", "index_to_size", "size_to_index"), _common),
    **dict.fromkeys(("to_extent_tensor", "from_extent_tensor", "value_as_shape"), _common),
}
for _name, _function in _FUNCTIONS.items():
    evaluates(f"shape.{_name}", honours=("error",))(partial(_on_lists, _function))


@evaluates(
    "shape.const_shape", "shape.const_size", "shape.const_witness", honours=("shape", "value", "passing")
)
def _constant(op: Op, scope: Scope) -> Evaluator:
    if op.name == "shape.const_witness":
        return lambda: op.attributes["passing"] == "true"
    return lambda: integer(op.attributes["value"]) if "value" in op.attributes else _held(listed(op, "shape"))


@evaluates("shape.shape_of", "shape.dim")
def _shape_of(op: Op, scope: Scope) -> Evaluator:
    def shape_of(value: Tensor | MemRef, *axis: Any) -> Any:
        shape = list(value.sizes if isinstance(value, MemRef) else value.shape)
        return _extent(shape, int(known(axis[0], "a dimension"))) if axis else _held(shape)

    return shape_of


@evaluates("shape.cstr_require", honours=("msg",))
def _require_true(op: Op, scope: Scope) -> Evaluator:
    def require(condition: Any) -> bool:
        if not known(condition, "an assertion"):
            raise Faulted("assertion", f"fails: {unquote(op.attributes['msg'])}")
        return True

    return require


@compiles("shape.assuming", steps=2)
def _assuming(op: Op, scope: Scope) -> Step:
    witness, body, set_results = scope.slots[op.operands[0]], scope.body(op.regions[0]), scope.setter(op)

    def step(frame: Frame) -> None:
        if not frame[witness]:
            raise Faulted("assertion", "has a witness that is false")
        set_results(frame, body.run(frame))

    return step


@compiles("shape.reduce", steps=8)
def _reduce(op: Op, scope: Scope) -> Step:
    operands, body, set_results = scope.getter(op.operands), scope.body(op.regions[0]), scope.setter(op)

    def step(frame: Frame) -> None:
        shape, *rest = operands(frame)
        carried: Any = rest
        for axis, size in enumerate(known(shape, "a shape").tolist()):
            carried = body.run(frame, (axis, size, *carried))
        set_results(frame, carried)

    return step

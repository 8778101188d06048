"""The ops of the shape dialect with which StableHLO's lowerings work out dynamic sizes."""

import itertools
from typing import Any

import numpy as np

from workbench.extend import (
    Evaluator,
    Faulted,
    MemRef,
    Op,
    Scope,
    Step,
    Tensor,
    Unsupported,
    compiles,
    evaluates,
    integers,
    known,
    register_terminator,
    shaped,
    unquote,
)

register_terminator("shape.assuming_yield")


def _extents(sizes: Any) -> Tensor:
    return Tensor(np.array(sizes, np.int64).reshape(-1))


def _broadcast(*shapes: Tensor) -> Tensor:
    axes = itertools.zip_longest(*(known(shape, "a shape").tolist()[::-1] for shape in shapes), fillvalue=1)
    sizes = [set(axis) - {1} or {1} for axis in axes]
    if any(len(each) > 1 for each in sizes):
        raise Faulted("undefined", f"gets shapes that do not broadcast: {[s.data.tolist() for s in shapes]}")
    return _extents([each.pop() for each in reversed(sizes)])


def _extent(shape: Tensor, axis: int) -> int:
    if not 0 <= known(axis, "an index") < shape.data.size:
        raise Faulted("out-of-bounds", f"asks for size {axis} of a shape of {shape.data.size}")
    return int(known(shape, "a shape")[axis])


def _require_equal(*shapes: Tensor) -> None:
    if len({tuple(known(shape, "a shape").tolist()) for shape in shapes}) > 1:
        raise Faulted("undefined", f"gets shapes that differ: {[shape.data.tolist() for shape in shapes]}")


_RULES: dict[str, Evaluator] = {
    "shape.shape_of": lambda value: _extents(value.sizes if isinstance(value, MemRef) else value.shape),
    "shape.broadcast": _broadcast,
    "shape.get_extent": _extent,
    "shape.rank": lambda shape: shape.data.size,
    "shape.num_elements": lambda shape: int(known(shape, "a shape").prod()),
    "shape.to_extent_tensor": lambda shape: shape,
    "shape.cstr_broadcastable": _broadcast,
    "shape.cstr_eq": _require_equal,
    "shape.assuming_all": lambda *_: None,
}


@evaluates(*_RULES, steps=4, honours=("error",))
def _rule(op: Op, scope: Scope) -> Evaluator:
    for value in (*op.operands, *op.results):
        if not shaped(value.type) and value.type not in ("index", "!shape.witness"):
            raise Unsupported(f"works on {value.type}, which may hold an error")
    return _RULES[op.name]


@evaluates("shape.const_shape", steps=1, honours=("shape",))
def _constant(op: Op, scope: Scope) -> Evaluator:
    return lambda: _extents(integers(op.attributes["shape"]))


@evaluates("shape.const_witness", steps=1, honours=("passing",))
@evaluates("shape.cstr_require", steps=1, honours=("msg",))
def _require(op: Op, scope: Scope) -> Evaluator:
    passing = op.attributes.get("passing") == "true"

    def require(holds: Any = passing) -> None:
        if not known(holds, "an assertion"):
            raise Faulted("assertion", f"fails: {unquote(op.attributes.get('msg', 'it never holds'))}")

    return require


@compiles("shape.assuming", steps=1, honours=())
def _assuming(op: Op, scope: Scope) -> Step:
    set_results, body = scope.setter(op), scope.body(op.regions[0])
    return lambda frame: set_results(frame, body.run(frame))

"""Scatter and sort, once a pass has lowered their regions to ops that the reference interpreter lacks."""

import re
from collections.abc import Sequence
from functools import cmp_to_key
from typing import Any

import numpy as np

from workbench.extend import (
    Array,
    Frame,
    Op,
    Scope,
    Step,
    Tensor,
    Unsupported,
    integer,
    integers,
    known,
    marked,
    quiet_body,
)


def mixed_step(op: Op, scope: Scope) -> Step:
    run = {"stablehlo.scatter": _scatter, "stablehlo.sort": _sort}.get(op.name)
    if run is None or any("!quant" in value.type for value in op.operands):
        raise Unsupported(
            "has ops of another dialect in its region, which StableHLO's interpreter cannot run"
        )
    operands, set_results, body = scope.getter(op.operands), scope.setter(op), quiet_body(op, scope)

    def step(frame: Frame) -> None:
        tensors = [scope.machine.origins.read(tensor, op) for tensor in operands(frame)]
        set_results(frame, run(op, tensors, lambda arguments: body.run(frame, arguments)))

    return step


def _at(tensor: Tensor, index: Any) -> Tensor:
    return tensor.moved(lambda array: array[index])


def _scatter(op: Op, tensors: list[Tensor], region: Any) -> Sequence[Tensor]:
    count = len(op.results)
    originals, indices, updates = tensors[:count], known(tensors[count], "an index"), tensors[count + 1 :]
    if any(each.data.dtype != update.data.dtype for each, update in zip(originals, updates, strict=True)):
        raise Unsupported("combines elements of several types")
    results = [Tensor(each.data.copy(), each.all_marks().copy()) for each in originals]
    places = _scattered(op, indices, originals[0].data.ndim, updates[0].shape)
    for source in np.ndindex(*updates[0].shape):
        target = tuple(int(axis[source]) for axis in places)
        if all(0 <= at < size for at, size in zip(target, originals[0].shape, strict=True)):
            combined = region([*(_at(r, target) for r in results), *(_at(u, source) for u in updates)])
            for result, new in zip(results, combined, strict=True):
                result.data[target], result.all_marks()[target] = new.data, new.all_marks()
    return [marked(result.data, result.marks) for result in results]


def _scattered(op: Op, indices: Array, rank: int, shape: tuple[int, ...]) -> list[Array]:
    """For each axis of the result, where along it each element of the updates goes."""
    text = op.attributes["scatter_dimension_numbers"]
    lists = {name: integers(value) for name, value in re.findall(r"(\w+) = (\[.*?\])", text)}
    vector = int(found[1]) if (found := re.search(r"index_vector_dim = (\d+)", text)) else 0
    windows, batches = lists.get("update_window_dims", []), lists.get("input_batching_dims", [])
    grid = np.indices(shape, np.int64)
    which = [grid[axis] for axis in range(len(shape)) if axis not in windows]
    starts = (indices[..., None] if vector == indices.ndim else np.moveaxis(indices, vector, -1))[
        tuple(which)
    ]
    places = [np.zeros(shape, np.int64) for _ in range(rank)]
    for column, axis in enumerate(lists.get("scatter_dims_to_operand_dims", [])):
        places[axis] += starts[..., column].astype(np.int64)
    for axis, source in zip(batches, lists.get("scatter_indices_batching_dims", []), strict=True):
        places[axis] += which[source - (source > vector)]
    kept = [axis for axis in range(rank) if axis not in lists.get("inserted_window_dims", []) + batches]
    for axis, source in zip(kept, windows, strict=True):
        places[axis] += grid[source]
    return places


def _sort(op: Op, tensors: list[Tensor], region: Any) -> Sequence[Tensor]:
    """It is stable, as the reference interpreter's is."""
    shape = tensors[0].shape
    axis = integer(op.attributes.get("dimension", "-1")) % len(shape)

    def order_of(rows: list[Tensor]) -> list[int]:
        def compare(left: int, right: int) -> int:
            (precedes,) = region([_at(row, at) for row in rows for at in (left, right)])
            return -1 if known(precedes, "a comparison") else 1

        return sorted(range(shape[axis]), key=cmp_to_key(compare))

    order = np.empty(shape, np.intp)
    for others in np.ndindex(*shape[:axis], *shape[axis + 1 :]):
        line = (*others[:axis], slice(None), *others[axis:])
        order[line] = order_of([_at(tensor, line) for tensor in tensors])
    return [tensor.moved(lambda array: np.take_along_axis(array, order, axis)) for tensor in tensors]

"""The tm_tensor dialect, on tensors and on buffers: scan, scatter, sort and attention."""

import math
from collections.abc import Callable, Sequence
from functools import cmp_to_key
from typing import Any

import numpy as np

from workbench.extend import (
    Faulted,
    Frame,
    MemRef,
    Op,
    Scope,
    Step,
    Tensor,
    Unsupported,
    as_scalar,
    as_tensor,
    combined,
    compiles,
    integer,
    known,
    listed,
    marked,
    quiet_body,
    register_terminator,
    rounded,
    runs_in_lanes,
    segment_sizes,
    through_undefined,
)

register_terminator("tm_tensor.yield")

#: From the frame and the contents of all operands to the new contents of the outputs.
Compute = Callable[..., Sequence[Tensor]]


def _step(op: Op, scope: Scope, compute: Compute) -> Step:
    operands, set_results, memory = scope.getter(op.operands), scope.setter(op), scope.machine.memory
    inputs = segment_sizes(op)[0]

    def step(frame: Frame) -> None:
        values = operands(frame)
        outputs = compute(frame, *(memory.read(v, op) if isinstance(v, MemRef) else v for v in values))
        if op.results:
            set_results(frame, outputs)
            return
        for buffer, output in zip(values[inputs:], outputs, strict=True):
            memory.write(buffer, output, op)

    return step


def _combiner(op: Op, scope: Scope) -> Callable[[Frame, Tensor, Tensor], Tensor]:
    """The op's region, applied to each pair of elements of two tensors of one shape."""
    if not runs_in_lanes(op.regions[0].blocks[0]):
        raise Unsupported("has a region that is more than arithmetic on scalars")
    body, element = quiet_body(op, scope), scope.element(op.operands[-1])

    def combine(frame: Frame, left: Tensor, right: Tensor) -> Tensor:
        pair = [scope.machine.origins.read(each, op).reshaped([-1]) for each in (left, right)]
        return as_tensor(body.run(frame, pair)[0], element).spread(pair[0].shape).reshaped(left.shape)

    return combine


def _part(tensor: Tensor, where: Any) -> Tensor:
    return tensor.moved(lambda array: array[where])


@compiles("tm_tensor.scan", steps=50, honours=("dimension", "inclusive"))
def _scan(op: Op, scope: Scope) -> Step:
    axis, inclusive = integer(op.attributes["dimension"]), integer(op.attributes["inclusive"])
    combine = _combiner(op, scope)

    def compute(frame: Frame, source: Tensor, output: Tensor, total: Tensor) -> Sequence[Tensor]:
        if not source.data.size:
            return output, total
        rows = [_part(source, (slice(None),) * axis + (at,)) for at in range(source.shape[axis])]
        sums = [rows[0] if inclusive else total]
        for row in rows[1:] if inclusive else rows[:-1]:
            total = combine(frame, sums[-1], row)
            sums.append(total)
        return combined(lambda *arrays: np.stack(arrays, axis), *sums), total

    return _step(op, scope, compute)


@compiles("tm_tensor.scatter", steps=50, honours=("dimension_map", "unique_indices"))
def _scatter(op: Op, scope: Scope) -> Step:
    axes, combine = listed(op, "dimension_map"), _combiner(op, scope)

    def compute(frame: Frame, updates: Tensor, indices: Tensor, original: Tensor) -> Sequence[Tensor]:
        update, *inside = np.indices(updates.shape).reshape(updates.data.ndim, -1)
        places = [np.zeros_like(update)] * (original.data.ndim - len(inside)) + inside
        starts = known(scope.machine.origins.read(indices, op), "an index")
        for column, axis in enumerate(axes):
            places[axis] = places[axis] + starts[update, column]
        try:
            cells = np.ravel_multi_index(places, original.shape)
        except ValueError:
            raise Faulted("out-of-bounds", f"writes outside a tensor of {list(original.shape)}") from None
        data, marks = original.data.flatten(), original.all_marks().flatten()
        waiting, flat = np.arange(cells.size), updates.reshaped([-1])
        while waiting.size:  # Each round takes the earliest update that is left for each cell.
            targets, first = np.unique(cells[waiting], return_index=True)
            new = combine(frame, _part(flat, waiting[first]), marked(data[targets], marks[targets]))
            data[targets], marks[targets] = new.data, new.all_marks()
            scope.machine.budget.spend(waiting.size // 16)
            waiting = np.delete(waiting, first)
        return [marked(data, marks).reshaped(original.shape)]

    return _step(op, scope, compute)


@compiles("tm_tensor.sort", steps=50, honours=("dimension",))
def _sort(op: Op, scope: Scope) -> Step:
    axis, body = integer(op.attributes["dimension"]), quiet_body(op, scope)

    def order_of(frame: Frame, rows: list[Tensor]) -> list[int]:
        items = [[as_scalar(_part(row, at)) for row in rows] for at in range(rows[0].data.size)]

        def precedes(left: int, right: int) -> bool:
            pairs = [each for pair in zip(items[left], items[right], strict=True) for each in pair]
            return bool(known(body.run(frame, pairs)[0], "a comparison"))

        def compare(left: int, right: int) -> int:
            forward, backward = precedes(left, right), precedes(right, left)
            if not forward and not backward and repr(items[left]) != repr(items[right]):
                raise Unsupported("sorts elements whose order its comparison leaves open")
            return backward - forward

        return sorted(range(len(items)), key=cmp_to_key(compare))

    def compute(frame: Frame, *tensors: Tensor) -> Sequence[Tensor]:
        shape = tensors[0].shape
        order = np.empty(shape, np.intp)
        for others in np.ndindex(*shape[:axis], *shape[axis + 1 :]):
            line = (*others[:axis], slice(None), *others[axis:])
            order[line] = order_of(frame, [_part(tensor, line) for tensor in tensors])
        return [tensor.moved(lambda array: np.take_along_axis(array, order, axis)) for tensor in tensors]

    return _step(op, scope, compute)


@compiles("tm_tensor.attention", steps=50, honours=())
def _attention(op: Op, scope: Scope) -> Step:
    element = scope.element(op.operands[-1])

    def attend(arrays: list[Any]) -> list[Any]:
        query, key, value = (array.astype(np.float64) for array in arrays[:3])
        scores = query @ key.swapaxes(-1, -2) / math.sqrt(query.shape[-1])
        for mask in arrays[3:]:
            scores = (
                np.where(mask, scores, -np.inf) if mask.dtype == bool else scores + mask.astype(np.float64)
            )
        if np.isneginf(scores).all(-1).any():
            raise Unsupported("masks a whole row, for which implementations differ")
        weights = np.exp(scores - scores.max(-1, keepdims=True))
        return [rounded(weights / weights.sum(-1, keepdims=True) @ value, element)]

    return _step(op, scope, lambda _, *tensors: through_undefined(scope.machine, op, tensors[:-1], attend))

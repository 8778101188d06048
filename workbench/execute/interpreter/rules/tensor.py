"""The tensor dialect."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.execute.interpreter.core.engine import (
    ARRAY_OP_STEPS,
    TERMINATORS,
    Evaluator,
    Frame,
    Scope,
    Step,
    compiles,
    evaluates,
)
from workbench.execute.interpreter.core.operands import SLICE, listed, mixed, reassociation, slice_of
from workbench.execute.interpreter.core.stops import Faulted, UndefinedUse, Unsupported
from workbench.execute.interpreter.memory.layout import filled_shape, require_fit, shaped_type, static_shape
from workbench.execute.interpreter.structured.index_maps import INDEX
from workbench.execute.interpreter.structured.lanes import quiet_body, runs_in_lanes, tabulate
from workbench.execute.interpreter.values.folding import stacked
from workbench.execute.interpreter.values.model import (
    MARK,
    Tensor,
    as_scalar,
    as_tensor,
    checked_indices,
    combined,
    known,
    marked,
    numbers,
    shape_text,
    undefined,
)
from workbench.ir.attributes import integer
from workbench.ir.tree import Op

TERMINATORS.add("tensor.yield")
EXPANSION = ("reassociation", "static_output_shape")


def require_sizes(sizes: Sequence[int]) -> None:
    if sizes and min(sizes) < 0:
        raise Faulted("undefined", f"has the negative size {shape_text(sizes)}")


def require_reshape(before: Sequence[int], after: Sequence[int]) -> None:
    require_sizes(after)
    if math.prod(before) != math.prod(after):
        raise Faulted("undefined", f"reshapes {shape_text(before)} elements to {shape_text(after)}")


def _result_shape(op: Op, scope: Scope, dynamic: Sequence[Any]) -> tuple[int, ...]:
    shape = filled_shape(op.results[0].type, *numbers(dynamic, "a size"))
    require_sizes(shape)
    scope.machine.budget.require_room(shape)
    return shape


def uninitialised(op: Op, scope: Scope, dynamic: Sequence[Any]) -> Tensor:
    mark = scope.machine.origins.uninitialised(op)
    return undefined(_result_shape(op, scope, dynamic), scope.element(op.results[0]), mark)


@evaluates("tensor.empty", steps=40, pure=True)
def _empty(op: Op, scope: Scope) -> Evaluator:
    return lambda *dynamic: uninitialised(op, scope, dynamic)


@evaluates("tensor.splat", pure=True)
def _splat(op: Op, scope: Scope) -> Evaluator:
    element = scope.element(op.results[0])
    return lambda value, *dynamic: as_tensor(value, element).spread(_result_shape(op, scope, dynamic))


@evaluates("tensor.from_elements", "vector.from_elements", steps=16)
def _from_elements(op: Op, scope: Scope) -> Evaluator:
    element, shape = scope.element(op.results[0]), static_shape(op.results[0].type)

    def from_elements(*values: Any) -> Tensor:
        if not any(type(value) is Tensor for value in values):
            return Tensor(np.array(values, element.dtype).reshape(shape))
        return stacked([as_tensor(value, element) for value in values]).reshaped(shape)

    return from_elements


@evaluates("tensor.cast", steps=4, pure=True)
def _cast(op: Op, scope: Scope) -> Evaluator:
    def cast(tensor: Tensor) -> Tensor:
        require_fit(tensor.shape, op.results[0].type)
        return tensor.moved(lambda array: array.view())

    return cast


def dimension(scope: Scope, op: Op, sizes: Sequence[int], axis: Any) -> Any:
    if type(axis) is int and 0 <= axis < len(sizes):
        return sizes[axis]
    axes = known(axis, "a dimension")
    if np.any((axes < 0) | (axes >= len(sizes))):
        raise Faulted("undefined", f"asks for a dimension that a value of rank {len(sizes)} does not have")
    return as_scalar(Tensor(np.asarray(np.array(sizes)[axes])))


@evaluates("tensor.dim", steps=3, lanewise=True, pure=True)
def _dim(op: Op, scope: Scope) -> Evaluator:
    return lambda tensor, axis: dimension(scope, op, tensor.shape, axis)


@evaluates("tensor.rank", steps=1, lanewise=True, pure=True)
def _rank(op: Op, scope: Scope) -> Evaluator:
    return lambda tensor: len(tensor.shape)


@evaluates("tensor.extract", steps=12, lanewise=True, pure=True)
def _extract(op: Op, scope: Scope) -> Evaluator:
    origins = scope.machine.origins

    def extract(tensor: Tensor, *indices: Any) -> Any:
        try:
            at = checked_indices(indices, tensor.shape, "reads", "tensor")
        except (Faulted, UndefinedUse) as stop:
            if not tensor.data.size:
                raise
            scope.machine.budget.spend(16 * ARRAY_OP_STEPS)
            return as_scalar(origins.read(_good_lanes(tensor, indices, origins.deferred(op, stop)), op))
        return as_scalar(origins.read(tensor.moved(lambda array: array[at]), op))

    return extract


def _good_lanes(tensor: Tensor, indices: Sequence[Any], mark: int) -> Tensor:
    """The element at each lane of `indices`. A lane whose index is undefined or out of bounds gets a mark."""
    lanes = [as_tensor(index, INDEX) for index in indices]
    marks: Any = MARK(0)
    for lane, size in zip(lanes, tensor.shape, strict=True):
        outside = np.where((lane.data < 0) | (lane.data >= size), MARK(mark), marks)
        marks = np.where(lane.all_marks() != 0, lane.all_marks(), outside)
    found = tensor.moved(lambda array: array[tuple(np.where(marks != 0, 0, lane.data) for lane in lanes)])
    return marked(found.data, np.where(marks != 0, marks, found.all_marks()))


@evaluates("tensor.insert", steps=16, pure=True)
def _insert(op: Op, scope: Scope) -> Evaluator:
    element = scope.element(op.results[0])

    def insert(value: Any, tensor: Tensor, *indices: Any) -> Tensor:
        return tensor.replaced(
            checked_indices(indices, tensor.shape, "writes", "tensor"), as_tensor(value, element)
        )

    return insert


def outside_slice(
    shape: Sequence[int], offsets: Sequence[int], sizes: Sequence[int], strides: Sequence[int]
) -> str | None:
    """The first part of a slice that leaves `shape`, in words. An empty slice has none."""
    for axis, extent in enumerate(shape):
        first = offsets[axis]
        last = first + (sizes[axis] - 1) * strides[axis]
        if not (0 <= first < extent and 0 <= last < extent) and 0 not in sizes:
            return f"indices {first} to {last} of dimension {axis}"
    return None


def slice_index(
    shape: Sequence[int], offsets: Sequence[int], sizes: Sequence[int], strides: Sequence[int], verb: str
) -> tuple[Any, ...]:
    """The NumPy index of a slice that must lie within a tensor."""
    require_sizes(sizes)
    if 0 in sizes:
        return np.ix_(*[np.zeros(size, int) for size in sizes])
    if outside := outside_slice(shape, offsets, sizes, strides):
        raise Faulted("out-of-bounds", f"{verb} {outside} of a tensor of {shape_text(shape)}")
    ranges = [
        (first, first + (size - 1) * stride, stride if size > 1 else 1)
        for first, size, stride in zip(offsets, sizes, strides, strict=True)
    ]
    if any(stride <= 0 for _, _, stride in ranges):
        return np.ix_(
            *[
                first + stride * np.arange(size)
                for (first, _, stride), size in zip(ranges, sizes, strict=True)
            ]
        )
    return (*[slice(first, last + 1, stride) for first, last, stride in ranges], ...)


def slice_source(source: Tensor, sizes: Sequence[int]) -> Tensor:
    """The source of an insertion, with the dimensions of size 1 that it lacks."""
    if [size for size in source.shape if size != 1] != [size for size in sizes if size != 1]:
        raise Faulted(
            "undefined", f"puts a tensor of {shape_text(source.shape)} into a slice of {shape_text(sizes)}"
        )
    return source.reshaped(sizes)


@evaluates("tensor.extract_slice", steps=30, pure=True, honours=SLICE)
def _extract_slice(op: Op, scope: Scope) -> Evaluator:
    place, static = slice_of(op), listed(op, "static_sizes")
    wanted = list(shaped_type(op.results[0].type).shape or ())
    kept = []
    for axis, size in enumerate(static):
        if size != 1 or wanted[:1] == [1]:
            kept.append(axis)
            del wanted[0]

    def extract_slice(source: Tensor, *dynamic: Any) -> Tensor:
        offsets, sizes, strides = place(dynamic)
        scope.machine.budget.require_room([abs(size) or 1 for size in sizes])
        where, shape = (
            slice_index(source.shape, offsets, sizes, strides, "reads"),
            [sizes[axis] for axis in kept],
        )
        return source.moved(lambda array: array[where].reshape(shape))

    return extract_slice


@evaluates("tensor.insert_slice", steps=45, pure=True, honours=SLICE)
def _insert_slice(op: Op, scope: Scope) -> Evaluator:
    place = slice_of(op)

    def insert_slice(source: Tensor, target: Tensor, *dynamic: Any) -> Tensor:
        offsets, sizes, strides = place(dynamic)
        part = slice_source(source, sizes)
        return target.replaced(slice_index(target.shape, offsets, sizes, strides, "writes"), part)

    return insert_slice


@evaluates("tensor.collapse_shape", pure=True, honours=("reassociation",))
def _collapse_shape(op: Op, scope: Scope) -> Evaluator:
    groups = reassociation(op)
    return lambda it: it.reshaped([math.prod(it.shape[axis] for axis in group) for group in groups])


@evaluates("tensor.expand_shape", pure=True, honours=EXPANSION)
def _expand_shape(op: Op, scope: Scope) -> Evaluator:
    groups, output = reassociation(op), mixed(op, "static_output_shape")

    def expand(source: Tensor, *dynamic: Any) -> Tensor:
        (sizes,) = output(dynamic)
        for group, size in zip(groups, source.shape, strict=True):
            require_reshape([size], [sizes[axis] for axis in group])
        require_fit(sizes, op.results[0].type)
        return source.reshaped(sizes)

    return expand


@evaluates("tensor.reshape", pure=True)
def _reshape(op: Op, scope: Scope) -> Evaluator:
    def reshape(source: Tensor, shape: Tensor) -> Tensor:
        sizes = known(shape, "a size").tolist()
        require_reshape(source.shape, sizes)
        require_fit(sizes, op.results[0].type)
        return source.reshaped(sizes)

    return reshape


@evaluates("tensor.concat", pure=True, honours=("dim",))
def _concat(op: Op, scope: Scope) -> Evaluator:
    axis = integer(op.attributes["dim"])

    def concat(*parts: Tensor) -> Tensor:
        if len({part.shape[:axis] + part.shape[axis + 1 :] for part in parts}) > 1:
            raise Faulted(
                "undefined", f"joins tensors of {' and '.join(shape_text(part.shape) for part in parts)}"
            )
        scope.machine.budget.reserve([sum(part.data.size for part in parts)])
        result = combined(lambda *arrays: np.concatenate(arrays, axis), *parts)
        require_fit(result.shape, op.results[0].type)
        return result

    return concat


@compiles("tensor.generate", steps=60, pure=True)
def _generate(op: Op, scope: Scope) -> Step:
    body, element = quiet_body(op, scope), scope.element(op.results[0])
    dynamic, out = scope.getter(op.operands), scope.slots[op.results[0]]

    def step(frame: Frame) -> None:
        shape = _result_shape(op, scope, dynamic(frame))
        scope.machine.budget.reserve((*shape, len(shape)))
        frame[out] = tabulate(op, body, frame, element, np.ones(shape, bool)).reshaped(shape)

    return step


@compiles("tensor.pad", steps=80, pure=True, honours=("static_low", "static_high", "nofold"))
def _pad(op: Op, scope: Scope) -> Step:
    body, element, block = quiet_body(op, scope), scope.element(op.results[0]), op.regions[0].blocks[0]
    operands, out, padding = (
        scope.getter(op.operands),
        scope.slots[op.results[0]],
        mixed(op, "static_low", "static_high"),
    )
    uniform = runs_in_lanes(block) and not any(index in scope.machine.tree.users for index in block.arguments)

    def step(frame: Frame) -> None:
        source, *dynamic = operands(frame)
        lows, highs = padding(dynamic)
        if min(lows + highs, default=0) < 0:
            raise Unsupported("pads by a negative amount, which MLIR gives no clear meaning")
        shape = [low + size + high for low, size, high in zip(lows, source.shape, highs, strict=True)]
        require_fit(shape, op.results[0].type)
        scope.machine.budget.reserve(shape if uniform else (*shape, len(shape)))
        inside = tuple(slice(low, low + size) for low, size in zip(lows, source.shape, strict=True))
        if math.prod(shape) == source.data.size:
            frame[out] = source.reshaped(shape)
        elif uniform:
            border = as_tensor(body.run(frame, [0] * len(shape))[0], element)
            frame[out] = border.spread(shape).replaced(inside, source)
        else:
            outside = np.ones(shape, bool)
            outside[inside] = False
            padded = Tensor(np.zeros(shape, element.dtype)).replaced(inside, source)
            frame[out] = padded.replaced(outside, tabulate(op, body, frame, element, outside))

    return step


def _scattered_index(
    op: Op, name: str, shape: Sequence[int], coordinates: Tensor, verb: str
) -> tuple[Any, ...]:
    """The index of one slice for each row of coordinates. A slice keeps the indexed dimensions, with size 1."""
    axes, rows = listed(op, name), known(coordinates, "an index").astype(np.int64)
    rows = rows.reshape(-1, *[1] * len(shape), len(axes))
    index = list(np.ix_(*[np.arange(size) for size in shape]))
    picked = checked_indices(list(np.moveaxis(rows, -1, 0)), [shape[axis] for axis in axes], verb, "tensor")
    for axis, positions in zip(axes, picked, strict=True):
        index[axis] = positions
    if "unique" in op.attributes and len(np.unique(rows.reshape(-1, len(axes)), axis=0)) < len(rows):
        raise Faulted("undefined", "has coordinates that are not unique, though it says so")
    return tuple(index)


@evaluates("tensor.gather", steps=100, pure=True, honours=("gather_dims", "unique"))
def _gather(op: Op, scope: Scope) -> Evaluator:
    axes, rank = listed(op, "gather_dims"), len(shaped_type(op.results[0].type).shape or ())

    def gather(source: Tensor, coordinates: Tensor) -> Tensor:
        batch = coordinates.shape[:-1]
        shape = (*batch, *[1 if axis in axes else size for axis, size in enumerate(source.shape)])
        if len(shape) != rank:
            shape = (*batch, *[size for axis, size in enumerate(source.shape) if axis not in axes])
        scope.machine.budget.reserve(shape)
        where = _scattered_index(op, "gather_dims", source.shape, coordinates, "reads")
        return source.moved(lambda array: array[where].reshape(shape))

    return gather


@evaluates("tensor.scatter", steps=100, pure=True, honours=("scatter_dims", "unique"))
def _scatter(op: Op, scope: Scope) -> Evaluator:
    def scatter(source: Tensor, target: Tensor, coordinates: Tensor) -> Tensor:
        where = _scattered_index(op, "scatter_dims", target.shape, coordinates, "writes")
        return target.replaced(where, source.reshaped(np.broadcast(*where).shape))

    return scatter

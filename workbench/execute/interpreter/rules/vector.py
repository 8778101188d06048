"""The vector ops that make, rearrange and print vectors."""

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from workbench.execute.interpreter.core.array_rules import register_rule
from workbench.execute.interpreter.core.engine import Evaluator, Scope, evaluates
from workbench.execute.interpreter.core.operands import DYNAMIC, case_name, listed, mixed
from workbench.execute.interpreter.core.printing import PUNCTUATION, printable
from workbench.execute.interpreter.core.stops import Unsupported
from workbench.execute.interpreter.memory.layout import static_shape
from workbench.execute.interpreter.values.floats import require_real_bits
from workbench.execute.interpreter.values.integers import unsigned, wrapped
from workbench.execute.interpreter.values.model import (
    MARK,
    Tensor,
    as_scalar,
    as_tensor,
    chosen,
    combined,
    marked,
    numbers,
    undefined,
)
from workbench.ir.attributes import Array, integer
from workbench.ir.scan import unquote
from workbench.ir.tree import Op
from workbench.ir.types import shaped
from workbench.toolchain.worker.jit.text import format_number


def as_result(op: Op) -> Callable[[Tensor], Any]:
    """From a Tensor to a value of the op's type, which may be a scalar."""
    return (lambda tensor: tensor) if shaped(op.results[0].type) else as_scalar


@evaluates("vector.broadcast", "vector.splat", steps=6)
def _broadcast(op: Op, scope: Scope) -> Evaluator:
    element, shape = scope.element(op.results[0]), static_shape(op.results[0].type)

    def broadcast(value: Any) -> Tensor:
        if type(value) is not float:
            return as_tensor(value, element).spread(shape)
        data = np.empty(shape, element.dtype)
        data.fill(value)
        return Tensor(data)

    return broadcast


@evaluates("vector.shape_cast", steps=8)
def _shape_cast(op: Op, scope: Scope) -> Evaluator:
    shape = static_shape(op.results[0].type)
    return lambda vector: vector.reshaped(shape)


@evaluates("vector.transpose", steps=8, honours=("permutation",))
def _transpose(op: Op, scope: Scope) -> Evaluator:
    order = listed(op, "permutation")
    return lambda vector: vector.transposed(order)


@evaluates("vector.flat_transpose", "llvm.intr.matrix.transpose", honours=("rows", "columns"))
def _flat_transpose(op: Op, scope: Scope) -> Evaluator:
    rows, columns = (integer(op.attributes[name]) for name in ("rows", "columns"))
    return lambda vector: vector.moved(lambda array: array.reshape(columns, rows).T.ravel())


def _position(op: Op, scope: Scope, shape: Sequence[int]) -> Callable[[Sequence[Any]], tuple[int, ...] | int]:
    """From the dynamic operands to a position, or to the mark of the poison that a bad position gives."""
    complete = (
        mixed(op, "static_position") if "static_position" in op.attributes else lambda dynamic: [dynamic]
    )

    is_one_index = "static_position" not in op.attributes and len(shape) == 1

    def position(dynamic: Sequence[Any]) -> tuple[int, ...] | int:
        if is_one_index and type(dynamic[0]) is int and 0 <= dynamic[0] < shape[0]:
            return (dynamic[0],)
        for index in dynamic:
            if type(index) is Tensor:
                return int(index.all_marks())
        (indices,) = complete(dynamic)
        if all(0 <= index < size for index, size in zip(indices, shape, strict=False)):
            return tuple(map(int, indices))
        return scope.machine.origins.poison(op, f"has the position {list(indices)}, which is out of bounds")

    if "static_position" in op.attributes and DYNAMIC not in listed(op, "static_position"):
        fixed = position(())
        return lambda dynamic: fixed
    return position


@evaluates(
    "vector.extract", "vector.extractelement", "llvm.extractelement", steps=6, honours=("static_position",)
)
def _extract(op: Op, scope: Scope) -> Evaluator:
    position, finish = _position(op, scope, static_shape(op.operands[0].type)), as_result(op)
    element, shape = scope.element(op.results[0]), static_shape(op.results[0].type)

    def extract(vector: Tensor, *dynamic: Any) -> Any:
        at = position(dynamic)
        if isinstance(at, int):
            return undefined(shape, element, at)
        where: Any = (*at, ...)
        return finish(Tensor(vector.data[where], None if vector.marks is None else vector.marks[where]))

    return extract


@evaluates("vector.insert", "vector.insertelement", steps=10, honours=("static_position",))
def vector_insert(op: Op, scope: Scope) -> Evaluator:
    element, shape = scope.element(op.results[0]), static_shape(op.results[0].type)
    position = _position(op, scope, shape)

    def insert(value: Any, vector: Tensor, *dynamic: Any) -> Tensor:
        at = position(dynamic)
        if isinstance(at, int):
            return undefined(shape, element, at)
        return vector.replaced((*at, ...), as_tensor(value, element).reshaped(shape[len(at) :]))

    return insert


@evaluates("vector.to_elements")
def _to_elements(op: Op, scope: Scope) -> Evaluator:
    def to_elements(vector: Tensor) -> Any:
        values: list[Any] = vector.data.ravel().tolist()
        if vector.marks is None and all(map(operator.eq, values, values)):
            return values[0] if len(values) == 1 else values
        marks = vector.all_marks()
        values = [
            as_scalar(marked(vector.data[(*at, ...)], marks[(*at, ...)])) for at in np.ndindex(vector.shape)
        ]
        scope.machine.budget.spend(10 * len(values))
        return values[0] if len(values) == 1 else values

    return to_elements


@evaluates("vector.extract_strided_slice", steps=8, honours=("offsets", "sizes", "strides"))
def _extract_strided_slice(op: Op, scope: Scope) -> Evaluator:
    where = _box(op, listed(op, "offsets"), listed(op, "sizes"))
    return lambda vector: vector.moved(lambda array: array[where])


@evaluates("vector.insert_strided_slice", steps=16, honours=("offsets", "strides"))
def _insert_strided_slice(op: Op, scope: Scope) -> Evaluator:
    offsets, shape = listed(op, "offsets"), static_shape(op.operands[0].type)
    where = _box(op, offsets, [1] * (len(offsets) - len(shape)) + list(shape))
    return lambda part, vector: vector.replaced(where, part)


def _box(op: Op, offsets: Sequence[int], sizes: Sequence[int]) -> tuple[slice, ...]:
    if set(listed(op, "strides")) - {1}:
        raise Unsupported("has strides other than 1, which MLIR does not define")
    return tuple(slice(offset, offset + size) for offset, size in zip(offsets, sizes, strict=True))


@evaluates("vector.shuffle", "llvm.shufflevector", steps=10, honours=("mask",))
def _shuffle(op: Op, scope: Scope) -> Evaluator:
    picks, element = np.array(listed(op, "mask")), scope.element(op.results[0])
    shape, first = static_shape(op.results[0].type), static_shape(op.operands[0].type)
    is_whole = bool(picks.min() >= 0)
    is_of_left = is_whole and bool(first) and bool(picks.max() < first[0])

    def shuffle(left: Tensor, right: Tensor) -> Tensor:
        if is_of_left:
            return marked(left.data[picks], None if left.marks is None else left.marks[picks])
        if not first:
            left, right = left.reshaped((1,)), right.reshaped((1,))
        result = combined(lambda *halves: np.concatenate(halves)[picks], left, right)
        if is_whole:
            return result
        poison = undefined((), element, scope.machine.origins.poison(op, "picks the lane -1"))
        return chosen((picks >= 0).reshape(-1, *[1] * (len(shape) - 1)), result, poison)

    return shuffle


@evaluates("vector.interleave", "llvm.intr.vector.interleave2")
def _interleave(op: Op, scope: Scope) -> Evaluator:
    shape = static_shape(op.results[0].type)
    return lambda *halves: combined(lambda *arrays: np.stack(arrays, axis=-1).reshape(shape), *halves)


@evaluates("vector.deinterleave")
def _deinterleave(op: Op, scope: Scope) -> Evaluator:
    return lambda vector: (vector.moved(lambda it: it[..., ::2]), vector.moved(lambda it: it[..., 1::2]))


@evaluates("vector.bitcast", steps=80)
def vector_bitcast(op: Op, scope: Scope) -> Evaluator:
    source, target = scope.element(op.operands[0]), scope.element(op.results[0])
    shape = static_shape(op.results[0].type)
    if source == target:
        return lambda value: as_result(op)(as_tensor(value, source).reshaped(shape))
    require_real_bits(scope.machine.widen, source.kind, target.kind)
    before, after = (scope.machine.element(f"i{type_.width}") for type_ in (source, target))
    if max(source.width, target.width) > 64:
        raise Unsupported("casts integers of more than 64 bits")

    def bitcast(vector: Tensor) -> Tensor:
        scope.machine.budget.reserve((vector.data.size, source.width))
        words = unsigned(np.array(vector.data).view(before.dtype), before).astype(np.uint64).reshape(-1, 1)
        bits = (words >> np.arange(source.width, dtype=np.uint64) & 1).reshape(-1, target.width)
        words = np.bitwise_or.reduce(bits << np.arange(target.width, dtype=np.uint64), axis=1)
        data = (
            (wrapped(words, after) if target.kind == "integer" else words.astype(after.dtype))
            .view(target.dtype)
            .reshape(shape)
        )
        if vector.marks is None:
            return Tensor(data)
        marks = np.repeat(scope.machine.origins.read(vector, op).all_marks(), source.width).reshape(
            -1, target.width
        )
        partly = MARK(scope.machine.origins.uncertain(op, "joins defined and undefined bits"))
        whole = marks.max(axis=1)
        return marked(data, np.where((whole != 0) & (marks.min(axis=1) == 0), partly, whole).reshape(shape))

    return lambda value: as_result(op)(bitcast(as_tensor(value, source)))


def _leading(shape: Sequence[int], counts: Sequence[int]) -> Array:
    """The mask that is set where each index is below its count."""
    rows = [np.arange(size) < count for size, count in zip(shape or (1,), counts, strict=True)]
    return np.asarray(reduce(np.logical_and.outer, rows)).reshape(shape)


@evaluates("vector.create_mask", pure=True)
def _create_mask(op: Op, scope: Scope) -> Evaluator:
    shape = static_shape(op.results[0].type)
    return lambda *counts: Tensor(_leading(shape, numbers(counts, "the size of a mask")))


@evaluates("vector.constant_mask", steps=1, honours=("mask_dim_sizes",))
def _constant_mask(op: Op, scope: Scope) -> Evaluator:
    mask = Tensor(_leading(static_shape(op.results[0].type), listed(op, "mask_dim_sizes")))
    return lambda: mask


@register_rule("llvm.intr.stepvector", honours=())
@register_rule("vector.step", honours=())
def _step(op: Op) -> Array:
    return np.arange(static_shape(op.results[0].type)[0])


@evaluates("vector.print", honours=("punctuation", "stringLiteral"))
def _print(op: Op, scope: Scope) -> Evaluator:
    machine = scope.machine
    ending = PUNCTUATION[case_name(op.attributes.get("punctuation", "newline"))]
    if "stringLiteral" in op.attributes:
        return lambda: machine.print(unquote(op.attributes["stringLiteral"]))
    if not op.operands:
        return lambda: machine.print(ending)
    element = scope.element(op.operands[0])
    if element.kind == "complex" or element.dtype.hasobject:
        raise Unsupported(f"prints {element.name}, which MLIR cannot print")
    is_vector = shaped(op.operands[0].type) is not None

    def print_value(value: Any) -> None:
        data = printable(as_tensor(value, element), unsigned=element.name == "index")
        machine.print(_nested((np.atleast_1d(data) if is_vector else data).tolist()) + ending)

    return print_value


def _nested(value: Any) -> str:
    return f"( {', '.join(map(_nested, value))} )" if isinstance(value, list) else format_number(value)

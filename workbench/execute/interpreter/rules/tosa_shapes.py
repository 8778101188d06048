"""The ops of TOSA that move or reduce elements."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from workbench.execute.interpreter.core.engine import Evaluator, Scope, evaluates
from workbench.execute.interpreter.core.stops import Faulted, Unsupported
from workbench.execute.interpreter.rules.tensor import require_reshape
from workbench.execute.interpreter.rules.tosa import (
    doubtful,
    filled,
    narrowed,
    require_no_zero_points,
    summable,
    tosa_rule,
)
from workbench.execute.interpreter.values.elementwise import Site, inheriting
from workbench.execute.interpreter.values.folding import fold, neutral
from workbench.execute.interpreter.values.integers import roomy, signed
from workbench.execute.interpreter.values.model import Tensor, checked_indices, combined, known, shape_text
from workbench.ir.attributes import Array, integer, integers
from workbench.ir.tree import Op


def attribute_or_operand(site: Site, attribute: str, operand: Tensor | None) -> list[int]:
    """What one version of MLIR has as an attribute, and another as an operand."""
    if operand is None:
        return integers(site.op.attributes[attribute])
    return [int(each) for each in known(operand, "a shape").flat]


def _axis(site: Site) -> int:
    return integer(site.op.attributes["axis"])


tosa_rule("identity")(lambda site, value: value.moved(lambda array: array.view()))
tosa_rule("reverse", honours=("axis",))(
    lambda site, value: value.moved(lambda array: np.flip(array, _axis(site)))
)
tosa_rule("transpose", honours=("perms",))(
    lambda site, value, order=None: value.transposed(attribute_or_operand(site, "perms", order))
)
tosa_rule("concat", honours=("axis",))(
    lambda site, *parts: combined(lambda *arrays: np.concatenate(arrays, _axis(site)), *parts)
)


@tosa_rule("reshape", honours=("new_shape",))
def _reshape(site: Site, value: Tensor, shape: Tensor | None = None) -> Tensor:
    sizes = attribute_or_operand(site, "new_shape", shape)
    if -1 in sizes:
        sizes[sizes.index(-1)] = value.data.size // -int(np.prod(sizes))
    require_reshape(value.shape, sizes)
    return value.reshaped(sizes)


@tosa_rule("tile", honours=("multiples",))
def _tile(site: Site, value: Tensor, multiples: Tensor | None = None) -> Tensor:
    counts = attribute_or_operand(site, "multiples", multiples)
    site.machine.budget.require_room([*value.shape, *counts])
    return value.moved(lambda array: np.tile(array, counts))


@tosa_rule("slice", honours=("start", "size"))
def _slice(site: Site, value: Tensor, start: Tensor | None = None, size: Tensor | None = None) -> Tensor:
    starts, sizes = attribute_or_operand(site, "start", start), attribute_or_operand(site, "size", size)
    where = []
    for first, count, whole in zip(starts, sizes, value.shape, strict=True):
        if first < 0 or first + count > whole:
            taken = f"{shape_text(sizes)} elements at {starts}"
            raise Faulted("out-of-bounds", f"takes {taken} of a tensor of {shape_text(value.shape)}")
        where.append(slice(first, whole if count == -1 else first + count))
    return value.moved(lambda array: array[tuple(where)])


@tosa_rule("pad")
def _pad(site: Site, value: Tensor, padding: Tensor, filler: Tensor | None = None) -> Tensor:
    widths = known(padding, "a shape").reshape(-1, 2)
    if (widths < 0).any():
        raise Unsupported("has a negative padding")
    shape = (widths.sum(axis=1) + value.shape).tolist()
    site.machine.budget.require_room(shape)
    inside = tuple(slice(low, low + size) for low, size in zip(widths[:, 0], value.shape, strict=True))
    return (filled(site, 0) if filler is None else filler.reshaped(())).spread(shape).replaced(inside, value)


@tosa_rule("gather")
def _gather(site: Site, values: Tensor, indices: Tensor) -> Tensor:
    where = checked_indices(
        [np.arange(values.shape[0])[:, None], indices], values.shape[:2], "reads", "tensor"
    )
    return values.moved(lambda array: array[where])


@tosa_rule("scatter")
def _scatter(site: Site, values: Tensor, indices: Tensor, new: Tensor) -> Tensor:
    where = checked_indices(
        [np.arange(values.shape[0])[:, None], indices], values.shape[:2], "writes", "tensor"
    )
    if (np.diff(np.sort(indices.data)) == 0).any():
        raise Faulted("undefined", "has the same index twice")
    return values.replaced(where, new)


def _on_shapes(function: Callable[..., Any], op: Op, scope: Scope) -> Evaluator:
    return lambda *shapes: Tensor(np.asarray(function(*(known(it, "a shape") for it in shapes)), np.int64))


def _dividing(function: Callable[..., Any], left: Array, right: Array) -> Any:
    if (left < 0).any() or (right <= 0).any():
        raise Faulted("undefined", f"divides {left.tolist()} by {right.tolist()}")
    return function(left, right)


_ON_SHAPES: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "max": np.maximum,
    "min": np.minimum,
    "mod": partial(_dividing, np.mod),
    "div_floor": partial(_dividing, np.floor_divide),
    "div_ceil": partial(_dividing, lambda left, right: -(-left // right)),
    "concat": lambda *shapes: np.concatenate(shapes),
    "slice": lambda shape, start, size: shape[start.item() :][: size.item()],
}
for _name, _function in _ON_SHAPES.items():
    evaluates(f"tosa.{_name}_shape")(partial(_on_shapes, _function))


@evaluates("tosa.dim", honours=("axis",))
def _dimension(op: Op, scope: Scope) -> Evaluator:
    return lambda tensor: Tensor(np.array([tensor.shape[integer(op.attributes["axis"])]]))


def _require_wide_sums(site: Site) -> None:
    if site.source.kind == "float" and site.source.width < 32:
        raise Unsupported("may accumulate in a wider type or not")


def _reduce(on_integers: str, on_floats: str, site: Site, value: Tensor) -> Tensor:
    name = f"arith.{on_floats if site.result.kind == 'float' else on_integers}"
    if name in ("arith.addf", "arith.mulf"):
        _require_wide_sums(site)
    axis = _axis(site)
    start = filled(site, 0) if name == "arith.addf" else neutral(name, site.result)
    result = fold(site, name, start, value.moved(lambda array: np.moveaxis(array, axis, 0)))
    if name == "arith.addi":
        result = inheriting(site, narrowed(site, summable(value.data, site.source).sum(axis)), result)
    if name.endswith("imumf"):
        result = doubtful(site, result, ~np.isfinite(result.data), "meets a NaN or an infinity")
    return result.moved(lambda array: np.expand_dims(array, axis))


for _names, _on_integers, _on_floats in (
    ("reduce_sum", "addi", "addf"),
    ("reduce_prod reduce_product", "muli", "mulf"),
    ("reduce_max", "maxsi", "maximumf"),
    ("reduce_min", "minsi", "minimumf"),
    ("reduce_all", "andi", ""),
    ("reduce_any", "ori", ""),
):
    tosa_rule(*_names.split(), honours=("axis", "nan_mode"))(partial(_reduce, _on_integers, _on_floats))


@tosa_rule("argmax", honours=("axis", "nan_mode"))
def _argmax(site: Site, value: Tensor) -> Tensor:
    axis = _axis(site)
    data = value.data.astype(np.float64) if site.source.kind == "float" else signed(value.data, site.source)
    marks = site.machine.origins.read(value, site.op).all_marks().max(axis)
    best = np.asarray(data.argmax(axis), site.result.dtype)
    result = inheriting(site, best, Tensor(best, np.asarray(marks)))
    return doubtful(site, result, ~np.isfinite(data.max(axis)), "meets a NaN or an infinity")


@tosa_rule("matmul", "matmul_t")
def _matmul(site: Site, left: Tensor, right: Tensor, *zero_points: Tensor) -> Tensor:
    _require_wide_sums(site)
    if site.op.name == "tosa.matmul_t":
        right = right.transposed((0, 2, 1)).spread((left.shape[0], *right.shape[:0:-1]))
    if (left.shape[0], left.shape[2]) != right.shape[:2]:
        raise Faulted("undefined", f"multiplies {shape_text(left.shape)} by {shape_text(right.shape)}")
    site.machine.budget.require_room([*left.shape, right.shape[2]])
    kind = site.result.kind[0]
    widen = "arith.extf" if kind == "f" else "arith.extsi"
    if site.source != site.result:
        left, right = site.apply(widen, left), site.apply(widen, right)
    if kind == "f":
        require_no_zero_points(zero_points)
    elif zero_points:
        left, right = (
            site.apply("arith.subi", factor, filled(site, known(point, "a zero point").item()))
            for factor, point in zip((left, right), zero_points, strict=True)
        )
    products = site.apply(
        f"arith.mul{kind}",
        left.moved(lambda array: array.transpose(2, 0, 1)[..., None]),
        right.moved(lambda array: array.transpose(1, 0, 2)[:, :, None]),
    )
    total = fold(site, f"arith.add{kind}", filled(site, 0), products)
    if kind == "f":
        return total
    exact = roomy(left.data, site.source) @ roomy(right.data, site.source)
    return inheriting(site, narrowed(site, exact), total)

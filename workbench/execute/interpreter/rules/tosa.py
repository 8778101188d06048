"""The elementwise ops of TOSA, by its specification. Where versions or targets differ, there is no opinion."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from workbench.execute.interpreter.core.engine import WEIGHTS, Evaluator, F, Honours, Scope, evaluates
from workbench.execute.interpreter.core.stops import Faulted, Unsupported
from workbench.execute.interpreter.memory.layout import require_fit
from workbench.execute.interpreter.rules.arith import constant_tensor
from workbench.execute.interpreter.values.elementwise import Site, inheriting, kernel
from workbench.execute.interpreter.values.integers import lowest, roomy, wrapped
from workbench.execute.interpreter.values.model import Scalar, Tensor, known, shape_text
from workbench.ir.attributes import Array, integer
from workbench.ir.tree import Op


def tosa_rule(*names: str, honours: Honours = ()) -> Callable[[F], F]:
    """Register `function(site, *tensors)`. A shape is a tensor of rank 1."""

    def register(function: F) -> F:
        def prepare(op: Op, scope: Scope) -> Evaluator:
            site = Site(scope.machine, op, scope.element(op.operands[0]), scope.element(op.results[0]))
            if "u" in site.source.dtype.kind + site.result.dtype.kind:
                raise Unsupported("is unsigned")

            def evaluate(*operands: Tensor) -> Tensor:
                result: Tensor = function(site, *operands)
                require_fit(result.shape, op.results[0].type)
                return result

            return evaluate

        evaluates(*(f"tosa.{name}" for name in names), honours=honours)(prepare)
        return function

    return register


def filled(site: Site, value: float) -> Tensor:
    return Tensor(np.array(value).astype(site.result.dtype))


def doubtful(site: Site, result: Tensor, where: Any, deed: str) -> Tensor:
    where = np.broadcast_to(where, result.shape)
    return inheriting(site, result, site.unspecified(result.data, where, deed))


def summable(integers: Array, type_: Scalar) -> Array:
    """The same numbers in a dtype in which sums of them do not wrap."""
    return integers.astype(np.int64 if type_.width <= 32 else object)


def narrowed(site: Site, exact: Any) -> Tensor:
    """TOSA leaves open what an integer op gives if it overflows."""
    result = wrapped(exact, site.result)
    return site.unspecified(result, result != exact, "overflows")


def require_no_zero_points(points: tuple[Tensor, ...]) -> None:
    if any(known(point, "a zero point").any() for point in points):
        raise Unsupported("is quantised")


def _broadcast(*operands: Tensor) -> list[Tensor]:
    try:
        shape = np.broadcast_shapes(*(operand.shape for operand in operands))
    except ValueError:
        shapes = " and ".join(shape_text(operand.shape) for operand in operands)
        raise Faulted("undefined", f"gets operands of {shapes}") from None
    return [operand.spread(shape) for operand in operands]


@evaluates("tosa.const", "tosa.const_shape", honours=("value", "values"))
def _constant(op: Op, scope: Scope) -> Evaluator:
    type_ = "index" if op.name.endswith("shape") else op.results[0].type
    tensor = constant_tensor(scope.machine, op.attributes.get("values") or op.attributes["value"], type_)
    return lambda: tensor


WEIGHTS.add("tosa.const")


def _plain(on_integers: str, on_floats: str, site: Site, *operands: Tensor) -> Any:
    name = on_floats if site.result.kind == "float" else on_integers
    if not name:
        raise Unsupported(f"is not defined on {site.result.name}")
    return site.apply(name, *_broadcast(*operands))


for _names, _on_integers, _on_floats in (
    ("intdiv int_div", "arith.divsi", ""),
    ("bitwise_and logical_and", "arith.andi", ""),
    ("bitwise_or logical_or", "arith.ori", ""),
    ("bitwise_xor logical_xor", "arith.xori", ""),
    ("logical_left_shift", "arith.shli", ""),
    ("logical_right_shift", "arith.shrui", ""),
    ("clz", "math.ctlz", ""),
    ("select", "arith.select", "arith.select"),
    ("pow", "", "math.powf"),
    *((n, "", f"math.{n}") for n in ("ceil", "floor", "exp", "log", "rsqrt", "sin", "cos", "tanh", "erf")),
):
    tosa_rule(*_names.split())(partial(_plain, _on_integers, _on_floats))


def _summing(exact: Callable[..., Any], on_floats: str, site: Site, *operands: Tensor) -> Any:
    if site.result.kind == "float":
        return site.apply(on_floats, *_broadcast(*operands))
    read = [site.machine.origins.read(operand, site.op) for operand in _broadcast(*operands)]
    total = exact(*[summable(operand.data, site.source) for operand in read])
    return inheriting(site, narrowed(site, total), *read)


tosa_rule("add")(partial(_summing, np.add, "arith.addf"))
tosa_rule("sub")(partial(_summing, np.subtract, "arith.subf"))
tosa_rule("abs")(partial(_summing, np.abs, "math.absf"))
tosa_rule("bitwise_not", "logical_not")(lambda site, value: site.apply("arith.xori", value, filled(site, -1)))
tosa_rule("reciprocal")(lambda site, value: _plain("", "arith.divf", site, filled(site, 1), value))


@tosa_rule("sigmoid")
def _sigmoid(site: Site, value: Tensor) -> Any:
    one, power = filled(site, 1), site.apply("math.exp", site.apply("arith.negf", value))
    return site.apply("arith.divf", one, site.apply("arith.addf", power, one))


def _compare(holds: np.ufunc, site: Site, *operands: Tensor) -> Tensor:
    left, right = _broadcast(*operands)
    if site.source.width == 1 and holds is not np.equal:
        raise Unsupported("orders booleans")
    return inheriting(site, holds(left.data, right.data), left, right)


def _extreme(side: str, site: Site, left: Tensor, right: Tensor) -> Any:
    floats = (
        f"arith.{side}numf" if "IGNORE" in site.op.attributes.get("nan_mode", "") else f"arith.{side}imumf"
    )
    return _plain(f"arith.{side}si", floats, site, left, right)


for _name in ("equal", "greater", "greater_equal"):
    tosa_rule(_name)(partial(_compare, getattr(np, _name)))
for _name in ("maximum", "minimum"):
    tosa_rule(_name, honours=("nan_mode",))(partial(_extreme, _name[:3]))


@tosa_rule("clamp", honours=("min_val", "max_val", "nan_mode", "min_int", "max_int", "min_fp", "max_fp"))
def _clamp(site: Site, value: Tensor) -> Tensor:
    def bound(side: str) -> Tensor:
        older = f"{side}_fp" if site.result.kind == "float" else f"{side}_int"
        text = site.op.attributes.get(f"{side}_val") or site.op.attributes[older]
        if site.result.kind == "float":
            return constant_tensor(site.machine, text, site.result.name)
        return filled(site, max(lowest(site.result), min(integer(text), ~lowest(site.result))))

    low, high = bound("min"), bound("max")
    result = _extreme("max", site, _extreme("min", site, value, high), low)
    return doubtful(
        site, result, (value.data != value.data) | (low.data > high.data), "meets a NaN or bounds that cross"
    )


@tosa_rule("negate")
def _negate(site: Site, value: Tensor, *zero_points: Tensor) -> Any:
    require_no_zero_points(zero_points)
    if site.result.kind == "float":
        return site.apply("arith.negf", value)
    result = site.apply("arith.subi", filled(site, 0), value)
    return doubtful(site, result, value.data == lowest(site.result), "overflows")


@tosa_rule("mul", honours=("shift",))
def _multiply(site: Site, left: Tensor, right: Tensor, shift: Tensor | None = None) -> Any:
    left, right = _broadcast(left, right)
    if site.result.kind == "float":
        return site.apply("arith.mulf", left, right)
    by = integer(site.op.attributes.get("shift", "0")) if shift is None else known(shift, "a shift").item()
    exact = (roomy(left.data, site.source) * roomy(right.data, site.source) + ((1 << by) >> 1)) >> by
    result = inheriting(site, wrapped(exact, site.result), left, right)
    return doubtful(site, result, (exact != result.data) & (by > 0), "overflows")


@tosa_rule("arithmetic_right_shift", honours=("round",))
def _rounding_shift(site: Site, value: Tensor, distance: Tensor) -> Any:
    value, distance = _broadcast(value, distance)
    result = site.apply("arith.shrsi", value, distance)
    if not integer(site.op.attributes["round"]):
        return result
    last_out = (value.data >> np.clip(distance.data - 1, 0, site.result.width - 1)) & (distance.data > 0)
    return site.apply("arith.addi", result, Tensor(wrapped(last_out, site.result)))


@tosa_rule("cast", honours=("input_unsigned = false",))
def _cast(site: Site, value: Tensor) -> Any:
    source, result = site.source, site.result
    if source == result:
        return value
    if result.width == 1:
        return doubtful(
            site, inheriting(site, value.data != 0, value), value.data != value.data, "casts a NaN"
        )
    if source.kind == "integer":
        signed, unsigned = ("sitofp", "uitofp") if result.kind == "float" else ("extsi", "extui")
        return site.apply(f"arith.{unsigned if source.width == 1 else signed}", value)
    if result.kind == "float":
        return site.apply("arith.truncf", value)
    whole = replace(site, result=source).apply("math.roundeven", value).data.astype(np.float64)
    low = lowest(result)
    fits = (whole >= low) & (whole < -float(low))
    saturated = np.where(fits, np.where(fits, whole, 0).astype(np.int64), np.where(whole < 0, low, ~low))
    unclear = np.isnan(whole) | (~fits & (source.width < 32))
    return doubtful(site, inheriting(site, wrapped(saturated, result), value), unclear, "is out of range")


@kernel("tosa.apply_scale", honours=("rounding_mode", "double_round"))
def _apply_scale(site: Site, value: Array, multiplier: Array, shift: Array) -> Tensor:
    attributes = site.op.attributes
    if "INEXACT" in attributes.get("rounding_mode", ""):
        raise Unsupported("leaves its rounding to the target")
    twice = attributes.get("double_round") == "true" or "DOUBLE" in attributes.get("rounding_mode", "")
    by = np.clip(shift, 1, 62).astype(np.int64)
    nudge = np.where(twice & (by > 31), np.where(value >= 0, 1 << 30, -(1 << 30)), 0)
    exact = np.asarray((value.astype(object) * multiplier + (1 << (by - 1)) + nudge) >> by, object)
    result = wrapped(exact, site.result)
    return site.unspecified(result, (by != shift) | (exact != result), "is out of range")

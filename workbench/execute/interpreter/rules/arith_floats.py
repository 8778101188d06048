"""The float ops of arith."""

import array
import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from workbench.execute.interpreter.core.stops import Unsupported
from workbench.execute.interpreter.values.elementwise import (
    FASTMATH,
    Shortcut,
    Site,
    inheriting,
    kernel,
    shortcut,
)
from workbench.execute.interpreter.values.floats import directed, from_integers, rounded, smallest_normal
from workbench.execute.interpreter.values.integers import lowest, signed, unsigned, wrapped
from workbench.execute.interpreter.values.model import Scalar, Tensor
from workbench.ir.attributes import Array, integer

ROUNDS = (*FASTMATH, "roundingmode")
_EXPONENT = "f8E8M0FNU"
_ROUNDING = ["to_nearest_even", "downward", "upward", "toward_zero", "to_nearest_away"]
_ORDERED: list[Callable[[Any, Any], Any]] = [
    lambda a, b: (a < b) & False,
    operator.eq,
    operator.gt,
    operator.ge,
    operator.lt,
    operator.le,
    lambda a, b: (a < b) | (a > b),
    lambda a, b: (a == a) & (b == b),
]
# Predicates 8 to 15 (ueq, ugt, uge, ult, ule, une, uno, true) are the negations of these.
_NEGATED = [6, 5, 4, 3, 2, 1, 7, 0]


def rounding_mode(site: Site) -> str:
    return (
        _ROUNDING[integer(site.op.attributes["roundingmode"])]
        if "roundingmode" in site.flags
        else _ROUNDING[0]
    )


def require_default_rounding(site: Site) -> None:
    if site.flags and rounding_mode(site) != _ROUNDING[0]:
        raise Unsupported(f"rounds {rounding_mode(site)}, which the interpreter does only in conversions")


def quick_rounding(type_: Scalar) -> Callable[[float], float]:
    """Rounds a Python float that is exact, or the result of one + - * / or sqrt in the type."""
    if type_.dtype == np.float64:
        return float
    cell: Any = array.array("f", [0]) if type_.dtype == np.float32 else np.zeros(1, type_.dtype)

    def round_once(value: float) -> float:
        cell[0] = value
        return float(cell[0])

    return round_once


def _arithmetic(operation: Any, site: Site, *operands: Array) -> Any:
    require_default_rounding(site)
    return operation(*operands)


def _quick_arithmetic(operation: Any, site: Site) -> Shortcut:
    if site.result.dtype == np.float64:
        return operation  # type: ignore[no-any-return]
    if site.result.dtype != np.float32:
        round_once = quick_rounding(site.result)
        return lambda left, right: round_once(operation(left, right))
    cell = array.array("f", [0])

    def single(left: float, right: float) -> float:
        cell[0] = operation(left, right)
        return cell[0]

    return single


for _name, _operation in (
    ("addf", operator.add),
    ("subf", operator.sub),
    ("mulf", operator.mul),
    ("divf", operator.truediv),
):
    kernel(f"arith.{_name}", honours=ROUNDS, keeps_nan=True)(partial(_arithmetic, _operation))
    shortcut(f"arith.{_name}")(partial(_quick_arithmetic, _operation))

kernel("arith.negf", honours=FASTMATH)(lambda site, value: -value)
shortcut("arith.negf")(lambda site: operator.neg)


@kernel("arith.remf", honours=FASTMATH)
def _remainder(site: Site, left: Array, right: Array) -> Array:
    return rounded(np.fmod(left.astype(np.float64), right.astype(np.float64)), site.result)


def _extreme(pick: np.ufunc, larger: bool, site: Site, left: Array, right: Array) -> Array:
    """-0.0 counts as less than 0.0. The "num" ops may give either."""
    result: Array = pick(left, right)
    tied = left == right
    return (
        np.where(tied, np.where(np.signbit(left) == larger, right, left), result)
        if np.count_nonzero(tied)
        else result
    )


def _quick_extreme(larger: bool, site: Site) -> Shortcut:
    def extreme(left: float, right: float) -> float:
        if left != right and left == left and right == right:
            return left if (left > right) == larger else right
        if left == right:
            return right if (math.copysign(1, left) < 0) == larger else left
        raise ArithmeticError

    return extreme


for _name, _pick in (
    ("maximumf", np.maximum),
    ("minimumf", np.minimum),
    ("maxnumf", np.fmax),
    ("minnumf", np.fmin),
    ("maximumnumf", np.fmax),
    ("minimumnumf", np.fmin),
):
    kernel(f"arith.{_name}", honours=FASTMATH)(partial(_extreme, _pick, _name.startswith("max")))
    shortcut(f"arith.{_name}")(partial(_quick_extreme, _name.startswith("max")))


@shortcut("arith.cmpf")
def _comparison(site: Site) -> Callable[[Any, Any], Any]:
    predicate = integer(site.op.attributes["predicate"])
    if predicate < len(_ORDERED):
        return _ORDERED[predicate]
    opposite = _ORDERED[_NEGATED[predicate - len(_ORDERED)]]
    return lambda left, right: opposite(left, right) ^ True


kernel("arith.cmpf", honours=(*FASTMATH, "predicate"))(
    lambda site, left, right: _comparison(site)(left, right)
)


@kernel("arith.extf", "arith.truncf", "arith.convertf", honours=ROUNDS)
def _convert(site: Site, value: Array) -> Tensor:
    mode = rounding_mode(site)
    result = rounded(value, site.result) if mode == _ROUNDING[0] else directed(value, site.result, mode)
    if site.result.name == _EXPONENT:  # MLIR's folder rounds to the nearest, and its lowering cuts.
        inexact = (result.astype(np.float64) != value.astype(np.float64)) & (value == value)
        return site.unspecified(result, inexact, "gets a value that is no power of two")
    return site.unspecified(result, site.result.width < 8 and value != value, "gets a NaN")


@kernel("arith.scaling_extf", "arith.scaling_truncf", honours=ROUNDS)
def _scaled(site: Site, value: Array, scale: Array) -> Tensor:
    if site.machine.element(site.op.operands[1].type).name != _EXPONENT:
        raise Unsupported(f"has a scale that is not {_EXPONENT}")
    scaling = np.multiply if site.op.name.endswith("extf") else np.divide
    return _convert(site, scaling(value.astype(np.float64), scale.astype(np.float64)))


shortcut("arith.extf")(lambda site: operator.pos)


@shortcut("arith.truncf")
def _quick_truncation(site: Site) -> Shortcut:
    """A double would be rounded twice on its way to a narrow type."""
    return (
        quick_rounding(site.result)
        if site.result.width > 8 and site.source.width <= 2 * site.result.width
        else None
    )


@kernel("arith.flush_denormals", honours=FASTMATH)
def _flush_denormals(site: Site, value: Array) -> Array:
    tiny = np.abs(value) < smallest_normal(site.source)
    return np.where(tiny, np.copysign(np.zeros((), value.dtype), value), value)


kernel("arith.sitofp")(lambda site, value: from_integers(signed(value, site.source), site.result))


@kernel("arith.uitofp", honours=("nonNeg",))
def _from_unsigned(site: Site, value: Array) -> Tensor:
    negative = "nonNeg" in site.flags and signed(value, site.source) < 0
    result = from_integers(unsigned(value, site.source), site.result)
    return site.poison(result, negative, "gets a negative value despite nneg")


@shortcut("arith.sitofp", "arith.uitofp")
def _quick_from_integer(site: Site) -> Shortcut:
    round_once = quick_rounding(site.result)

    def convert(value: int) -> float:
        if not 0 <= value < 1 << 24:
            raise ArithmeticError
        return round_once(value)

    return convert if site.source.width > 1 else None


def _to_integer(is_signed: bool, site: Site, value: Array) -> Tensor:
    type_ = site.result
    low = lowest(type_) if is_signed else 0
    whole = np.trunc(value.astype(np.float64))
    fitting = (whole >= float(low)) & (whole < float(low + (1 << type_.width)))
    whole = np.where(fitting, whole, 0)
    if type_.dtype.hasobject:
        integers = np.frompyfunc(int, 1, 1)(whole)
    else:
        integers = whole.astype(np.int64 if is_signed else np.uint64)
    result, finite = wrapped(integers, type_), np.isfinite(value)
    # MLIR's approximations of exp and sin convert a NaN, and count on getting some integer.
    return inheriting(
        site,
        site.poison(result, finite & ~fitting, f"converts a value that {type_.name} cannot hold"),
        site.unspecified(result, ~finite, "converts an infinity or NaN"),
    )


@shortcut("arith.fptosi", "arith.fptoui")
def _quick_to_integer(site: Site) -> Shortcut:
    limit = -lowest(site.result)

    def convert(value: float) -> int:
        if not 0 <= value < limit:
            raise ArithmeticError
        return int(value)

    return convert if site.result.width > 1 else None


kernel("arith.fptosi")(partial(_to_integer, True))
kernel("arith.fptoui")(partial(_to_integer, False))

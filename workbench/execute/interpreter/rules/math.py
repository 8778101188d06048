"""The math dialect. Functions are evaluated in float64 and rounded to the type."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from workbench.execute.interpreter.core.stops import Faulted
from workbench.execute.interpreter.rules.arith_floats import ROUNDS, quick_rounding, require_default_rounding
from workbench.execute.interpreter.values.elementwise import (
    FASTMATH,
    Shortcut,
    Site,
    kernel,
    shortcut,
)
from workbench.execute.interpreter.values.floats import fused, rounded, smallest_normal
from workbench.execute.interpreter.values.integers import lowest, signed, unsigned, wrapped
from workbench.execute.interpreter.values.model import MARK, Tensor, marked
from workbench.ir.attributes import Array

_ELEMENTS_PER_STEP = 32
# A Python call for each element costs about so many steps.
_EXACT_FMA_STEPS = 30


def _round_half_away(value: Array) -> Array:
    whole = np.trunc(value)
    return np.where(np.abs(value - whole) >= 0.5, whole + np.sign(value), whole)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in ("sin", "cos", "tan", "asin", "acos", "atan", "atan2")},
    **{
        name: getattr(np, name)
        for name in ("sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "sqrt", "cbrt")
    },
    **{name: getattr(np, name) for name in ("exp", "exp2", "expm1", "log", "log2", "log10", "log1p")},
    "ceil": np.ceil,
    "floor": np.floor,
    "trunc": np.trunc,
    "roundeven": np.rint,
    "round": _round_half_away,
    "erf": np.frompyfunc(math.erf, 1, 1),
    "erfc": np.frompyfunc(math.erfc, 1, 1),
    "rsqrt": lambda value: 1 / np.sqrt(value),
    # NumPy takes a scalar exponent of 0.5 for a square root, which differs at -0.0 and -inf.
    "powf": np.float_power,
}


def _function(function: Callable[..., Any], site: Site, *operands: Array) -> Array:
    result = np.asarray(function(*[operand.astype(np.float64) for operand in operands]), np.float64)
    site.machine.budget.spend(result.size // _ELEMENTS_PER_STEP)
    return rounded(result, site.result)


def _quick_function(function: Callable[[float], float], site: Site) -> Shortcut:
    """Only for f32: in f64 the last bit of NumPy and of libm may differ, and a result would depend on the path."""
    round_once = quick_rounding(site.result)
    return (lambda value: round_once(function(value))) if site.result.dtype == np.float32 else None


for _name, _on_doubles in _FUNCTIONS.items():
    kernel(f"math.{_name}", honours=FASTMATH)(partial(_function, _on_doubles))
for _name in ("exp", "log", "tanh", "sqrt", "sin", "cos", "erf"):
    shortcut(f"math.{_name}")(partial(_quick_function, getattr(math, _name)))
shortcut("math.rsqrt")(partial(_quick_function, lambda value: 1 / math.sqrt(value)))

kernel("math.sincos", honours=FASTMATH)(
    lambda site, value: (_function(np.sin, site, value), _function(np.cos, site, value))
)
kernel("math.absf", honours=FASTMATH)(lambda site, value: np.abs(value))
kernel("math.copysign", honours=FASTMATH)(lambda site, size, sign: np.copysign(size, sign))
kernel("math.isnan", honours=FASTMATH)(lambda site, value: np.isnan(value))
kernel("math.isinf", honours=FASTMATH)(lambda site, value: np.isinf(value))
kernel("math.isfinite", honours=FASTMATH)(lambda site, value: np.isfinite(value))
kernel("math.isnormal", honours=FASTMATH)(
    lambda site, value: np.isfinite(value) & (np.abs(value) >= smallest_normal(site.source))
)


@kernel("math.absi")
def _magnitude(site: Site, value: Array) -> Tensor:
    number = signed(value, site.source)
    broken = "is_int_min_poison" in site.flags and number == lowest(site.source)
    return site.poison(wrapped(np.abs(number), site.result), broken, "overflows despite is_int_min_poison")


@kernel("math.clampf", honours=FASTMATH)
def _clamp(site: Site, value: Array, low: Array, high: Array) -> Tensor:
    result = np.maximum(np.minimum(value, high), low)
    return site.poison(result, low > high, "has a lower bound above its upper bound")


@kernel("math.fma", "vector.fma", honours=ROUNDS, keeps_nan=True)
def _fma(site: Site, left: Array, right: Array, addend: Array) -> Array:
    require_default_rounding(site)
    size = max(left.size, right.size, addend.size)
    site.machine.budget.spend(size * _EXACT_FMA_STEPS if site.result.width == 64 else 12 + size // 8)
    return fused(left, right, addend, site.result)


@kernel("math.fpowi", honours=FASTMATH)
def _integer_power_of_float(site: Site, base: Array, exponent: Array) -> Array:
    power = signed(exponent, site.machine.element(site.op.operands[1].type))
    size = np.float_power(np.abs(base.astype(np.float64)), power.astype(np.float64))
    return rounded(np.where(np.signbit(base) & (power & 1 == 1), -size, size), site.result)


@kernel("math.ipowi")
def _integer_power(site: Site, base: Array, exponent: Array) -> Tensor:
    type_ = site.result

    def power(left: int, right: int) -> int:
        if right >= 0:
            return pow(left, right, 1 << type_.width)
        return pow(left, right % 2) if abs(left) == 1 else 0

    left, right = signed(base, type_), signed(exponent, type_)
    site.machine.budget.spend(4 * np.broadcast(left, right).size)
    result, by_zero = wrapped(np.frompyfunc(power, 2, 1)(left, right), type_), (left == 0) & (right < 0)
    if not np.any(by_zero):
        return Tensor(result)
    fault = Faulted("undefined", "divides by zero: it raises 0 to a negative power")
    return marked(result, np.where(by_zero, MARK(site.machine.origins.deferred(site.op, fault)), MARK(0)))


def _count(count: Callable[[int, int], int], site: Site, value: Array) -> Tensor:
    site.machine.budget.spend(value.size)
    counts = np.frompyfunc(count, 2, 1)(unsigned(value, site.source), site.source.width)
    broken = "is_zero_poison" in site.flags and value == 0
    return site.poison(wrapped(counts, site.result), broken, "gets 0 despite is_zero_poison")


kernel("math.ctpop")(partial(_count, lambda bits, width: bits.bit_count()))
kernel("math.ctlz")(partial(_count, lambda bits, width: width - bits.bit_length()))
kernel("math.cttz")(partial(_count, lambda bits, width: (bits & -bits).bit_length() - 1 if bits else width))

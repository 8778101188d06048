"""The math dialect. Functions are evaluated in float64 and rounded to the type."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from workbench.execute.interpreter.core.stops import Faulted
from workbench.execute.interpreter.rules.arith_floats import quick_rounding, require_default_rounding
from workbench.execute.interpreter.values.elementwise import (
    Shortcut,
    Site,
    inheriting,
    kernel,
    shortcut,
    tensor_kernel,
)
from workbench.execute.interpreter.values.floats import fused, rounded, smallest_normal
from workbench.execute.interpreter.values.integers import signed, unsigned, wrapped
from workbench.execute.interpreter.values.model import Tensor, known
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
    kernel(f"math.{_name}")(partial(_function, _on_doubles))
for _name in ("exp", "log", "tanh", "sqrt", "sin", "cos", "erf"):
    shortcut(f"math.{_name}")(partial(_quick_function, getattr(math, _name)))
shortcut("math.rsqrt")(partial(_quick_function, lambda value: 1 / math.sqrt(value)))

kernel("math.sincos")(lambda site, value: (_function(np.sin, site, value), _function(np.cos, site, value)))
kernel("math.absf")(lambda site, value: np.abs(value))
kernel("math.copysign")(lambda site, size, sign: np.copysign(size, sign))
kernel("math.isnan")(lambda site, value: np.isnan(value))
kernel("math.isinf")(lambda site, value: np.isinf(value))
kernel("math.isfinite")(lambda site, value: np.isfinite(value))
kernel("math.isnormal")(
    lambda site, value: np.isfinite(value) & (np.abs(value) >= smallest_normal(site.source))
)
kernel("math.absi")(lambda site, value: wrapped(np.abs(signed(value, site.source)), site.result))


@kernel("math.clampf")
def _clamp(site: Site, value: Array, low: Array, high: Array) -> Tensor:
    result = np.maximum(np.minimum(value, high), low)
    return site.poison(result, low > high, "has a lower bound above its upper bound")


@kernel("math.fma", "vector.fma")
def _fma(site: Site, left: Array, right: Array, addend: Array) -> Array:
    require_default_rounding(site)
    size = np.broadcast(left, right, addend).size
    site.machine.budget.spend(size * _EXACT_FMA_STEPS if site.result.width == 64 else 60 + size // 8)
    return fused(left, right, addend, site.result)


@kernel("math.fpowi")
def _integer_power_of_float(site: Site, base: Array, exponent: Array) -> Array:
    power = signed(exponent, site.machine.element(site.op.operands[1].type))
    size = np.float_power(np.abs(base.astype(np.float64)), power.astype(np.float64))
    return rounded(np.where(np.signbit(base) & (power & 1 == 1), -size, size), site.result)


@tensor_kernel("math.ipowi")
def _integer_power(site: Site, base: Tensor, exponent: Tensor) -> Tensor:
    type_ = site.result

    def power(left: int, right: int) -> int:
        if right >= 0:
            return pow(left, right, 1 << type_.width)
        if left == 0:
            raise Faulted("undefined", "divides by zero: it raises 0 to a negative power")
        return pow(left, right % 2) if abs(left) == 1 else 0

    right = signed(known(exponent, "an exponent"), type_)
    left = signed(np.where(base.all_marks() != 0, np.ones((), type_.dtype), base.data), type_)
    site.machine.budget.spend(4 * np.broadcast(left, right).size)
    return inheriting(site, wrapped(np.frompyfunc(power, 2, 1)(left, right), type_), base)


def _count(count: Callable[[int, int], int], site: Site, value: Array) -> Array:
    site.machine.budget.spend(value.size)
    return wrapped(np.frompyfunc(count, 2, 1)(unsigned(value, site.source), site.source.width), site.result)


kernel("math.ctpop")(partial(_count, lambda bits, width: bits.bit_count()))
kernel("math.ctlz")(partial(_count, lambda bits, width: width - bits.bit_length()))
kernel("math.cttz")(partial(_count, lambda bits, width: (bits & -bits).bit_length() - 1 if bits else width))

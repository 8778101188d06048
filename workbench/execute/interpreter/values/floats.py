"""Float arithmetic that rounds exactly once, where NumPy would round twice."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from workbench.execute.interpreter.core.stops import Unsupported
from workbench.execute.interpreter.values.model import Scalar, scalar_of
from workbench.ir.attributes import Array


def rounded(values: Any, type_: Scalar) -> Array:
    """The nearest values of a float type, ties to even."""
    array = np.asarray(values)
    if array.dtype == np.float64 and type_.dtype.itemsize < 4:
        single = array.astype(np.float32)
        array = _to_odd(single, array - single)
    elif array.dtype.itemsize < 4 and array.dtype != type_.dtype:
        array = array.astype(np.float32)  # Not every pair of narrow types has a cast.
    return array.astype(type_.dtype, copy=False)


def directed(values: Array, type_: Scalar, direction: str) -> Array:
    """Round "downward", "upward", "toward_zero" or "to_nearest_away"."""
    exact = values.astype(np.float64)
    nearest = rounded(exact, type_)
    error = exact - nearest.astype(np.float64)
    other = np.nextafter(nearest, np.copysign(np.inf, error).astype(type_.dtype))
    outward = np.signbit(error) == np.signbit(exact)
    moves = {
        "downward": error < 0,
        "upward": error > 0,
        "toward_zero": ~outward,
        "to_nearest_away": outward & (other.astype(np.float64) - exact == error),
    }[direction]
    return np.where(moves & (np.abs(error) > 0), other, nearest)


def from_integers(integers: Array, type_: Scalar) -> Array:
    if type_.dtype.itemsize >= 4 and not integers.dtype.hasobject:
        return integers.astype(type_.dtype)
    doubles = integers.astype(np.float64)
    if type_.dtype.itemsize < 8 and (np.abs(doubles) >= 2.0**53).any():
        errors = [
            whole - int(near) for whole, near in zip(integers.ravel().tolist(), doubles.flat, strict=True)
        ]
        doubles = _to_odd(doubles, np.array(errors, np.float64).reshape(doubles.shape))
    return rounded(doubles, type_)


#: The bits of a double after the 24 of a float, and the one after those.
_BELOW_A_FLOAT = np.uint64((1 << 28) - 1)


def fused(left: Array, right: Array, addend: Array, type_: Scalar) -> Array:
    """`left * right + addend` with one rounding."""
    if type_.width == 64:
        return np.asarray(np.frompyfunc(_fused_doubles, 3, 1)(left, right, addend), np.float64)
    product, addend = left.astype(np.float64) * right.astype(np.float64), addend.astype(np.float64)
    total = np.asarray(product + addend)
    if type_.dtype == np.float64:
        return total
    if type_.dtype == np.float32:
        # Rounding twice goes wrong only from a tie. Its last bits are 0, and yet it is no float.
        single, last_bits = total.astype(np.float32), total.view(np.uint64) & _BELOW_A_FLOAT
        if np.count_nonzero(last_bits) == total.size or not np.count_nonzero((single != total) > last_bits):
            return single
    share = total - product
    return rounded(_to_odd(total, (product - (total - share)) + (addend - share)), type_)


def _fused_doubles(left: float, right: float, addend: float) -> float:
    if not (math.isfinite(left) and math.isfinite(right) and left and right):
        return left * right + addend
    if not math.isfinite(addend):
        return addend
    exact = Fraction(left) * Fraction(right) + Fraction(addend)
    try:
        return float(exact)
    except OverflowError:
        return math.inf if exact > 0 else -math.inf


def _to_odd(nearest: Array, error: Array) -> Array:
    """Of the two neighbours of an inexact value, the odd one. Rounding that again is as good as once."""
    even = nearest.view(f"u{nearest.itemsize}") & 1 == 0
    other = np.nextafter(nearest, np.copysign(np.inf, error).astype(nearest.dtype))
    return np.where(even & (error != 0) & np.isfinite(nearest), other, nearest)


def smallest_normal(type_: Scalar) -> float:
    import ml_dtypes

    limits = ml_dtypes.finfo(scalar_of(type_.name).dtype)  # type: ignore[no-untyped-call]
    return float(limits.smallest_normal)


def require_real_bits(widen: bool, *kinds: str) -> None:
    if widen and set(kinds) != {"integer"}:
        raise Unsupported("depends on the bits of a float, which has no meaning in float64")

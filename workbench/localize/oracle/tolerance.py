"""Decides whether two arrays differ by more than rounding explains."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from workbench.execute.arithmetic import Arithmetic, epsilon
from workbench.ir.attributes import Array

#: A stage may be this many times further from the reference than stage 0 is from a float64 evaluation.
OWN_ERROR_FACTOR = 4
#: Where stage 0 cannot be evaluated in float64, sums get this many times the usual allowance.
BLIND_FACTOR = 8

#: By output: how far stage 0 is from a float64 evaluation, element by element.
OwnErrors = Mapping[str, Array]


def allowance(spacing: float) -> float:
    """The relative error that is let pass with no further evidence. Library functions differ by so much."""
    return spacing * (128 if spacing < 1e-4 else 2)


def widened(array: Array) -> Array:
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def distance(left: Array, right: Array) -> Array:
    """The absolute difference: 0 for equal infinities or two NaNs, and infinite if only one is such."""
    a, b = widened(left), widened(right)
    with np.errstate(all="ignore"):
        gap = np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0.0, np.abs(a - b))
    return np.where(np.isnan(gap), np.inf, gap)


def finite_magnitudes(array: Array) -> Array:
    magnitudes = np.abs(widened(array))
    return np.where(np.isfinite(magnitudes), magnitudes, 0.0)


def relative_error(expected: Array, actual: Array) -> float:
    """The largest error, as a fraction of the largest expected magnitude."""
    if expected.shape != actual.shape:
        return float("inf")
    largest = float(distance(expected, actual).max(initial=0))
    return largest / (float(finite_magnitudes(expected).max(initial=0)) or 1.0)


@dataclass(frozen=True)
class Fixed:
    """The user's own tolerance, as in numpy.isclose."""

    rtol: float | None = None
    atol: float | None = None

    def __bool__(self) -> bool:
        return self.rtol is not None or self.atol is not None


class Yardstick:
    """The tolerance for one set of inputs. The costly float64 evaluation waits until it could matter."""

    def __init__(
        self,
        arithmetic: Arithmetic,
        fixed: Fixed,
        measure: Callable[[], OwnErrors | None] = lambda: None,
        integral: bool = False,
    ) -> None:
        self.arithmetic, self.fixed, self._measure, self._integral = arithmetic, fixed, measure, integral
        self._lock = threading.Lock()
        self._measured: list[OwnErrors | None] = []

    def own_errors(self) -> OwnErrors | None:
        with self._lock:
            if not self._measured:
                self._measured.append(self._measure())
            return self._measured[0]

    def inexact(self) -> "Yardstick":
        """The same, without the demand that sums of small integers be exact, and zeros have the same sign."""
        return Yardstick(
            replace(self.arithmetic, signed_zeros=False, exact=False), self.fixed, self.own_errors
        )

    def unfixed(self) -> "Yardstick":
        """The same, as it would be had the user set no tolerance."""
        return Yardstick(self.arithmetic, Fixed(), self.own_errors, self._integral)

    def wrong(self, name: str, expected: Array, actual: Array, slack: float = 1) -> Array:
        """A mask of the elements that are past `slack` times the tolerance. The shapes must be equal."""
        if not epsilon(expected.dtype):
            return self._wrong_integers(name, expected, actual)
        wrong = self._wrong_floats(name, expected, actual, slack)
        if not self.signed_zeros:
            return wrong
        for part in (np.real, np.imag) if expected.dtype.kind == "c" else (np.asarray,):
            old, new = part(expected), part(actual)
            wrong = wrong | ((old == 0) & (new == 0) & (np.signbit(old) != np.signbit(new)))
        return np.asarray(wrong)

    @property
    def signed_zeros(self) -> bool:
        """Whether 0 is wrong in place of -0."""
        return self.arithmetic.signed_zeros and not self.fixed

    def _wrong_floats(self, name: str, expected: Array, actual: Array, slack: float) -> Array:
        gap = distance(expected, actual)
        if not gap.any():
            return gap > 0
        if self.fixed:
            return np.asarray(
                gap > (self.fixed.atol or 0) + (self.fixed.rtol or 0) * finite_magnitudes(expected)
            )
        if self.arithmetic.exact or self.is_exact(name, expected):
            return gap > 0
        floor = self._floor(expected, epsilon(expected.dtype))
        past = np.asarray(gap > slack * floor)
        return np.asarray(gap > slack * (floor + self._rounding(name, expected))) if past.any() else past

    def is_exact(self, name: str, expected: Array) -> bool:
        """Whether this output is a sum of small integers, which no order of additions can change."""
        if not (self._integral and self.arithmetic.integral):
            return False
        values = widened(expected)
        # Partial sums in another order may be larger than the result, so leave room.
        if (
            not (values == values.round()).all()
            or 4 * np.abs(values).max(initial=0) * self.arithmetic.epsilon > 1
        ):
            return False
        own = self.own_errors()
        return own is not None and name in own and not own[name].any()

    def _wrong_integers(self, name: str, expected: Array, actual: Array) -> Array:
        differs: Array = np.asarray(expected != actual)
        if differs.any() and self.arithmetic.sums and name in (own := self.own_errors() or {}):
            return np.asarray(
                differs & (own[name] == 0)
            )  # An integer that rounding decides, such as an argmax of a tie.
        return differs

    def _floor(self, expected: Array, spacing: float) -> Any:
        size = finite_magnitudes(expected)
        largest = float(size.max(initial=0))
        if self.arithmetic.sums:  # A sum that cancels keeps the error of its larger terms.
            typical = largest * float(np.sqrt(np.mean((size / largest) ** 2))) if largest else 0
            size = np.maximum(size, typical)
        # So does exp(x) - 1, and its like.
        cancelled = 4 * spacing * (1 if spacing < 1e-4 else min(1, largest)) * self.arithmetic.transcendental
        return allowance(spacing) * size + cancelled

    def _rounding(self, name: str, expected: Array) -> Any:
        own = (self.own_errors() or {}).get(name)
        if own is None:
            summed = BLIND_FACTOR * self._floor(expected, self.arithmetic.sum_epsilon) * self.arithmetic.sums
            return self._floor(expected, self.arithmetic.epsilon) + summed
        own = np.where(np.isfinite(own), own, 0)
        return OWN_ERROR_FACTOR * (own.max(initial=0) if self.arithmetic.sums else own)

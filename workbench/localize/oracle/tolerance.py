"""Decides whether two arrays differ by more than rounding explains."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from workbench.execute.arithmetic import Arithmetic, allowance, epsilon
from workbench.execute.outputs import chunks, identical
from workbench.ir.attributes import Array

#: A stage may be this many times further from the reference than the reference is from a float64 evaluation.
OWN_ERROR_FACTOR = 4
#: Where there is no such evaluation, sums get this many times the usual allowance.
BLIND_FACTOR = 8
#: An element may be off by this many times the most that any nudge moved it.
MOVEMENT_FACTOR = 16
NUDGES = 8
#: The same factor where nothing caps it, in a program without sums.
_APPROXIMATION_FACTOR = 2
_FLUSHED = 4 * float(np.finfo(np.float32).tiny)

#: By output: a distance for each element.
Distances = Mapping[str, Array]


def widened(array: Array) -> Array:
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def distance(left: Array, right: Array) -> Array:
    """The absolute difference: 0 for equal infinities or two NaNs, and infinite if only one is such."""
    a, b = widened(left), widened(right)
    with np.errstate(all="ignore"):
        gap = np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0.0, np.abs(a - b))
    return np.where(np.isnan(gap), np.inf, gap)


def distances(left: Mapping[str, Array], right: Mapping[str, Array]) -> dict[str, Array]:
    alike = (name for name in left if name in right and left[name].shape == right[name].shape)
    return {name: distance(left[name], right[name]) for name in alike}


def finite_magnitudes(array: Array) -> Array:
    magnitudes = np.abs(widened(array))
    return np.where(np.isfinite(magnitudes), magnitudes, 0.0)


def relative_error(expected: Array, actual: Array) -> float:
    """The largest error, as a fraction of the largest expected magnitude."""
    if expected.shape != actual.shape:
        return float("inf")
    if identical(expected, actual):
        return 0.0
    largest = max((float(gap.max()) for gap in map(distance, chunks(expected), chunks(actual))), default=0)
    return largest / (
        max((float(finite_magnitudes(each).max()) for each in chunks(expected)), default=0) or 1.0
    )


def unexplained(wrong: Array, excess: Array, name: str, samples: Iterable[Distances]) -> tuple[Array, bool]:
    """The elements of `wrong` that no sample moves by as much as their `excess`, and whether any sample moved."""
    moved = False
    for sample in samples if wrong.any() else ():
        if name in sample:
            explained = (excess <= sample[name]) & np.isfinite(excess)  # No movement explains a NaN.
            wrong, moved = wrong & ~explained, moved or bool(sample[name].any())
        if not wrong.any():
            break
    return np.asarray(wrong), moved


class Samples:
    """Measurements that each cost a run. One is made when it is first needed, and kept."""

    def __init__(self, count: int = 0, measure: Callable[[int], Distances | None] = lambda _: None) -> None:
        self._count, self._measure = count, measure
        self._lock = threading.Lock()
        self._made: list[Distances | None] = []

    def __iter__(self) -> Iterator[Distances]:
        for number in range(self._count):
            with self._lock:
                if number == len(self._made):
                    self._made.append(self._measure(number))
            if (sample := self._made[number]) is not None:
                yield sample


@dataclass(frozen=True)
class Fixed:
    """The user's own tolerance, as in numpy.isclose."""

    rtol: float | None = None
    atol: float | None = None

    def __bool__(self) -> bool:
        return self.rtol is not None or self.atol is not None


@dataclass(frozen=True, eq=False)
class Yardstick:
    """The tolerance for one set of inputs."""

    arithmetic: Arithmetic
    fixed: Fixed = Fixed()
    #: At most one sample: how far the reference is from a float64 evaluation.
    own: Samples = field(default_factory=Samples)
    #: How far the reference moves when its inputs and the results of its ops are nudged.
    movements: Samples = field(default_factory=Samples)
    #: Whether the inputs are small integers.
    integral: bool = False

    def own_errors(self) -> Distances | None:
        return next(iter(self.own), None)

    @property
    def signed_zeros(self) -> bool:
        """Whether 0 is wrong in place of -0."""
        return self.arithmetic.signed_zeros and not self.fixed

    def wrong(self, name: str, expected: Array, actual: Array, slack: float = 1) -> Array:
        """A mask of the elements that are past `slack` times the tolerance. The shapes must be equal."""
        if identical(expected, actual):
            return np.zeros(expected.shape, bool)
        if not epsilon(expected.dtype):
            return self._wrong_integers(name, expected, actual)
        gap = distance(expected, actual)
        if self.arithmetic.sums and not self.fixed:  # In another order, two infinities need not meet.
            gap = np.where(np.isnan(expected) & np.isinf(actual), 0.0, gap)
        wrong = self._wrong_floats(name, expected, gap, slack)
        if self.signed_zeros:
            for part in (np.real, np.imag) if expected.dtype.kind == "c" else (np.asarray,):
                old, new = part(expected), part(actual)
                wrong = wrong | ((old == 0) & (new == 0) & (np.signbit(old) != np.signbit(new)))
        return np.asarray(wrong)

    def is_exact(self, name: str, expected: Array) -> bool:
        """Whether this output is a sum of small integers, which no order of additions can change."""
        if not (self.integral and self.arithmetic.integral):
            return False
        values, size = widened(expected), finite_magnitudes(expected)
        # Partial sums in another order may be larger than the result, so leave room.
        reach = max(2 * size.max(initial=0), 4 * _typical(size))
        if not (values == values.round()).all() or reach * self.arithmetic.epsilon > 1:
            return False
        own = self.own_errors()
        return self.arithmetic.whole_constants if own is None else name in own and not own[name].any()

    def _wrong_floats(self, name: str, expected: Array, gap: Array, slack: float) -> Array:
        size, spacing = finite_magnitudes(expected), epsilon(expected.dtype)
        if self.fixed:
            return np.asarray(gap > (self.fixed.atol or 0) + (self.fixed.rtol or 0) * size)
        if not gap.any() or self.arithmetic.exact or self.is_exact(name, expected):
            return np.asarray(gap > 0)
        excess = gap / slack - self.floor(size, spacing)
        if not (excess > 0).any():
            return np.asarray(excess > 0)
        # A sum that cancels keeps the error of its terms. Those are at most of the output's typical size.
        pooled = np.maximum(size, _typical(size)) if self.arithmetic.sums else size
        beyond = gap / slack - self.floor(pooled, spacing)
        gross = np.asarray(beyond > (self._rounding(name, pooled) if (beyond > 0).any() else 0))
        if not self.arithmetic.sums:  # What follows an approximated function can magnify its error.
            samples = self.movements if self.arithmetic.transcendental else ()
            return unexplained(gross, beyond / _APPROXIMATION_FACTOR, name, samples)[0]
        if gross.any():
            return gross
        # How large the terms of each element really are shows in how far it moves.
        wrong, moved = unexplained(excess > 0, excess / MOVEMENT_FACTOR, name, self.movements)
        return unexplained(wrong & moved, excess / OWN_ERROR_FACTOR, name, self.own)[0]

    def _wrong_integers(self, name: str, expected: Array, actual: Array) -> Array:
        differs: Array = np.asarray(expected != actual)
        if differs.any() and self.arithmetic.sums and name in (own := self.own_errors() or {}):
            # Rounding decides some integers, such as the argmax of a tie.
            return np.asarray(differs & (own[name] == 0))
        return differs

    def floor(self, size: Array, spacing: float) -> Any:
        # exp(x) - 1 and its like keep the error of the 1, and approximations flush what is not normal.
        lost = 4 * spacing * min(1, float(size.max(initial=0))) * self.arithmetic.absolute
        return allowance(spacing) * size + lost + _FLUSHED * self.arithmetic.transcendental

    def _rounding(self, name: str, size: Array) -> Any:
        own = (self.own_errors() or {}).get(name)
        if own is None:
            summed = BLIND_FACTOR * self.floor(size, self.arithmetic.sum_epsilon) * self.arithmetic.sums
            return self.floor(size, self.arithmetic.epsilon) + summed
        own = np.where(np.isfinite(own), own, 0)
        return OWN_ERROR_FACTOR * (own.max(initial=0) if self.arithmetic.sums else own)


def _typical(size: Array) -> float:
    """The root of the mean square."""
    largest = float(size.max(initial=0))
    return largest * float(np.sqrt(np.mean((size / largest) ** 2))) if largest else 0

"""Arrays for the heat maps: what stands out in them, and dense blocks of their elements."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from workbench.ir.attributes import Array
from workbench.views.wire import Json

WORST_ELEMENTS = 10
_LARGEST = float(np.finfo(np.float64).max)


def _widen(array: Array) -> Array:
    """The same values in a type that a browser has."""
    if array.dtype.kind in "iub":
        return array.astype(array.dtype.name if array.dtype.itemsize == 8 else np.float64)
    if array.dtype.kind == "c":
        return array.astype(np.complex64 if array.dtype.itemsize <= 8 else np.complex128)
    return array.astype(np.float32 if array.dtype.itemsize <= 4 else np.float64)


def _distance(actual: Array, expected: Array) -> Array:
    """Zero where the two are the same, even if they are NaN or infinite."""
    if actual.dtype.kind in "iu" and actual.dtype == expected.dtype:
        # Subtraction modulo 2**64 is exact where floats would round.
        low, high = np.minimum(actual, expected), np.maximum(actual, expected)
        return np.asarray(high.view(np.uint64) - low.view(np.uint64), np.float64)
    wide = np.result_type(actual, expected, np.float64)
    with np.errstate(all="ignore"):
        apart = np.abs(actual.astype(wide) - expected.astype(wide))
    return np.where((actual == expected) | (np.isnan(actual) & np.isnan(expected)), 0.0, apart)


@dataclass(frozen=True, eq=False)
class ArrayPair:
    name: str
    actual: Array
    expected: Array | None = None
    #: Which elements of each nothing has defined, if any. Their numbers mean nothing.
    undefined: Array | None = None
    expected_undefined: Array | None = None
    #: Whether `expected` is the same op's value before the pass, and not the reference.
    is_before: bool = False

    @property
    def compared(self) -> bool:
        return self.expected is not None and self.expected.shape == self.actual.shape

    @cached_property
    def info(self) -> Json:
        """`ArrayInfo` of static/types.d.ts."""
        actual = _widen(self.actual).ravel()
        reference, spread, worst, facts = actual, 0.0, [], []
        unset, was_unset = (self._mask(each).ravel() for each in (self.undefined, self.expected_undefined))
        if self.expected is not None and self.compared:
            reference = _widen(self.expected).ravel()
            distance = np.where(was_unset, 0.0, np.where(unset, np.nan, _distance(actual, reference)))
            differing = np.flatnonzero(distance != 0)
            spread = float(np.max(distance, initial=0, where=np.isfinite(distance)))
            worst = [self._element(int(at), distance[at]) for at in _largest(distance, differing)]
            wanted = "before the pass" if self.is_before else "expected"
            facts.append(
                f"{len(differing):,} not exactly as {wanted}" if worst else f"All are exactly as {wanted}"
            )
        elif self.expected is not None:
            facts.append(f"The expected shape is {'x'.join(map(str, self.expected.shape)) or 'a scalar'}")
        if unset.any():
            facts.append(f"{np.count_nonzero(unset):,} undefined")
        for name, test in (("NaN", np.isnan), ("infinite", np.isinf)):
            if count := int(np.count_nonzero(test(actual) & ~unset)):
                facts.append(f"{count:,} {name}")
        # One scale for both maps, taken from the reference: garbage would wash everything else out.
        scale = np.abs(reference) if reference.dtype.kind == "c" else reference
        scale = scale[np.isfinite(scale) & ~(was_unset if self.compared else unset)]
        return {
            "name": self.name,
            "dtype": self.actual.dtype.name,
            "shape": self.actual.shape,
            "compared": self.compared,
            "sides": ("Before the pass", "After it") if self.is_before else ("Expected", "Actual"),
            "facts": f"{', '.join(facts)}." if facts else "",
            "low": float(scale.min()) if scale.size else 0,
            "high": float(scale.max()) if scale.size else 0,
            "spread": spread,
            "worst": worst,
        }

    def errors_only(self) -> "ArrayPair":
        """Where it is wrong and by about how much. An exact error would give away a value that became 0."""
        assert self.expected is not None
        with np.errstate(all="ignore"):
            sizes = 10 ** np.round(
                np.log10(_distance(_widen(self.actual).ravel(), _widen(self.expected).ravel()))
            )
            return ArrayPair(f"error of {self.name}", sizes.astype(np.float32).reshape(self.actual.shape))

    def _mask(self, undefined: Array | None) -> Array:
        return np.broadcast_to(False if undefined is None else undefined, self.actual.shape)

    def _element(self, at: int, distance: float) -> Json:
        assert self.expected is not None
        index = tuple(map(int, np.unravel_index(at, self.actual.shape)))
        is_unset = self._mask(self.undefined)[index]
        return {
            "index": index,
            "expected": str(self.expected[index]),
            "actual": "undefined" if is_unset else str(self.actual[index]),
            "difference": "" if is_unset else f"{distance:.3g}",
        }

    def block(self, origin: Sequence[int], extent: Sequence[int]) -> Json:
        """`Block` of static/types.d.ts."""
        window = tuple(slice(start, start + length) for start, length in zip(origin, extent, strict=True))
        is_complex = self.actual.dtype.kind == "c" or (
            self.expected is not None and self.expected.dtype.kind == "c"
        )

        def part(array: Array) -> Array:
            flat = _widen(np.asarray(array[window])).ravel()
            return (
                flat.astype(np.result_type(flat, np.complex64)).view(flat.real.dtype) if is_complex else flat
            )

        def marks(undefined: Array | None) -> Array | None:
            return None if undefined is None else np.asarray(undefined[window], np.uint8).ravel()

        expected = part(self.expected) if self.expected is not None and self.compared else None
        return {
            "origin": origin,
            "extent": extent,
            "complex": is_complex,
            "actual": part(self.actual),
            "expected": expected,
            "undefined": marks(self.undefined),
            "expectedUndefined": marks(self.expected_undefined),
        }

    def block_around(self, centre: Sequence[int], elements: int) -> Json:
        """At most so many elements. Leading axes are cut first, so that whole planes remain if they can."""
        shape, extent = self.actual.shape, list(self.actual.shape)
        long = [axis for axis, length in enumerate(shape) if length > 1]
        while np.prod(extent, dtype=object) > elements:
            leading = [axis for axis in long[:-2] if extent[axis] > 1]
            axis = leading[0] if leading else max(long[-2:], key=lambda axis: extent[axis])
            extent[axis] = (extent[axis] + 1) // 2
        origin = [
            min(max(0, at - size // 2), length - size)
            for at, size, length in zip(centre, extent, shape, strict=True)
        ]
        return self.block(origin, extent)


def _largest(distance: Array, among: Array) -> Array:
    """The places of the largest distances, NaN and infinity first, and the earliest of equals."""
    size = np.nan_to_num(distance[among], nan=_LARGEST, posinf=_LARGEST)
    if len(size) > WORST_ELEMENTS:
        kept = size >= np.partition(size, -WORST_ELEMENTS)[-WORST_ELEMENTS]
        among, size = among[kept], size[kept]
    return among[np.argsort(-size, kind="stable")[:WORST_ELEMENTS]]

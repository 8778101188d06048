"""Says in words which elements of an output are wrong, and what they look like."""

from itertools import permutations
from typing import NamedTuple

import numpy as np

from workbench.execute.arithmetic import epsilon
from workbench.ir.attributes import Array
from workbench.localize.model import Mismatch
from workbench.localize.oracle.tolerance import distance, finite_magnitudes, widened

_HUGE = 1e6
_MAX_SHIFT = 4
#: With fewer wrong elements, a pattern is as likely to be chance.
_ENOUGH_FOR_A_PATTERN = 4


def shape_text(shape: tuple[int, ...]) -> str:
    return "x".join(map(str, shape)) or "scalar"


def number_text(value: object, digits: int = 7) -> str:
    array = np.asarray(value)
    return str(array.item()) if array.dtype.kind in "biu" else f"{widened(array).item():.{digits}g}"


def describe(name: str, expected: Array, actual: Array, wrong: Array) -> Mismatch:
    """`wrong` is the mask of the elements that are past the tolerance, of which there is at least one."""
    gap = distance(expected, actual)
    count = int(wrong.sum())
    worst = np.unravel_index(int(np.argmax(np.where(wrong, gap, -1))), expected.shape)
    texts = [(number_text(actual[worst], n), number_text(expected[worst], n)) for n in (7, 10, 13, 17)]
    values = "{} where {} is right".format(*next((pair for pair in texts if len({*pair}) > 1), texts[0]))
    if expected.size == 1:
        text, outline = f"{_subject(name)} is {values}.", f"{_subject(name)} is wrong."
    else:
        share = f"All {count}" if count == expected.size else f"{count} of {expected.size}"
        where, index = _where(wrong), ", ".join(map(str, worst))
        looks, plain_looks = _looks(expected, actual, wrong)

        def pattern(details: list[str]) -> str:
            return (
                f"{share} elements of {name} {'is' if count == 1 else 'are'} wrong"
                f"{': ' if details else ''}{'; '.join(details)}."
            )

        text = f"{pattern([*where, *looks])} At [{index}] it has {values}."
        outline = f"{pattern([*where, *plain_looks])} The worst is at [{index}]."
    largest = float(gap[wrong & np.isfinite(gap)].max(initial=0))
    return Mismatch(name, count, expected.size, largest, text, outline)


def describe_shape(name: str, expected: Array, actual: Array) -> Mismatch:
    text = f"{_subject(name)} has the shape {shape_text(actual.shape)}, not {shape_text(expected.shape)}."
    return Mismatch(name, expected.size, expected.size, 0.0, text, text)


def _subject(name: str) -> str:
    return name[0].upper() + name[1:]


def _where(wrong: Array) -> list[str]:
    """The slices that hold all wrong elements, for each axis that has right slices too."""
    if wrong.sum() == 1:
        return []
    parts, box = [], 1
    for axis, size in enumerate(wrong.shape):
        hit = np.flatnonzero(wrong.any(axis=tuple(other for other in range(wrong.ndim) if other != axis)))
        box *= len(hit)
        if len(hit) < size and (text := _slices(hit, size, _axis_name(axis, wrong.ndim))):
            parts.append(text)
    if not parts:
        return []
    is_tile = len(parts) > 1 and box == wrong.sum() and all(" to " in part for part in parts)
    return [f"{'one tile, ' if is_tile else 'only '}{' and '.join(parts)}"]


def _axis_name(axis: int, rank: int) -> str:
    if rank == 1:
        return "element"
    return {1: "column", 2: "row"}.get(rank - axis, f"axis-{axis} slice")


def _slices(hit: Array, size: int, word: str) -> str:
    first, last, steps = int(hit[0]), int(hit[-1]), set(np.diff(hit).tolist())
    if len(hit) == 1:
        return (
            f"the last {word}"
            if last == size - 1
            else f"the first {word}"
            if first == 0
            else f"{word} {first}"
        )
    if steps == {1}:
        return (
            f"the last {len(hit)} {word}s"
            if last == size - 1 and 2 * len(hit) < size
            else f"{word}s {first} to {last}"
        )
    if len(steps) == 1 and len(hit) > 2:
        return f"one {word} in {steps.pop()}, from {first}"
    return f"{word}s {', '.join(map(str, hit))}" if len(hit) <= 4 else ""


def _looks(expected: Array, actual: Array, wrong: Array) -> tuple[list[str], list[str]]:
    """With figures, and without: an offset or a factor is often the very input or weight that was lost."""
    found = _likeness(expected, actual, wrong)
    if not isinstance(found, _Amount):
        return found, found
    return [found.exact], [found.vague]


class _Amount(NamedTuple):
    exact: str
    vague: str


def _likeness(expected: Array, actual: Array, wrong: Array) -> list[str] | _Amount:
    old, new = widened(expected), widened(actual)
    bad, right, found = new[wrong], old[wrong], []
    if not (bad.any() or right.any()):
        return ["they are zeros of the other sign"]
    scale = float(finite_magnitudes(expected).max(initial=0)) or 1.0
    for word, mask in (
        ("NaN", np.isnan(bad)),
        ("infinite", np.isinf(bad)),
        ("huge", np.isfinite(bad) & (np.abs(bad) > _HUGE * scale)),
    ):
        if mask.any() and bad.size > 1:
            found.append(f"{'all' if mask.all() else int(mask.sum())} {word}")
    if found or bad.size < _ENOUGH_FOR_A_PATTERN:
        return found
    room = 16 * epsilon(expected.dtype) * scale

    def close(a: Array, b: Array) -> bool:
        return a.size >= _ENOUGH_FOR_A_PATTERN and bool((distance(a, b) <= room).all())

    if (bad == bad[0]).all():
        return ["all have one value" if bad[0] else "all are 0"]
    if close(bad, -right):
        return ["the sign is flipped"]
    for order in list(permutations(range(old.ndim)))[1:] if old.ndim <= 4 else ():
        if close(new.ravel(), old.transpose(order).ravel()):
            return ["it is the right array transposed" + (f" by {list(order)}" if old.ndim > 2 else "")]
    for axis, size in enumerate(old.shape):
        a, b = np.moveaxis(new, axis, 0), np.moveaxis(old, axis, 0)
        for shift in range(1, min(_MAX_SHIFT, size // 2) + 1):
            if close(a[shift:], b[:-shift]) or close(a[:-shift], b[shift:]):
                return [
                    f"it is the right array shifted by {shift} {_axis_name(axis, old.ndim)}{'s' * (shift > 1)}"
                ]
    if not np.isfinite(right).all() or epsilon(expected.dtype) > 1e-4:
        return []
    if close(bad, right + (bad[0] - right[0])):
        return _Amount(f"each is off by {bad[0] - right[0]:.6g}", "all are off by one amount")
    largest = int(np.argmax(np.abs(right)))
    if (
        right[largest]
        and abs((factor := bad[largest] / right[largest]) - 1) > 1e-3
        and close(bad, right * factor)
    ):
        return _Amount(f"each is {factor:.6g} times the right value", "all are off by one factor")
    return []

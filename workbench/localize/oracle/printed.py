"""Compares what two runs printed."""

import math
import re

from workbench.execute.arithmetic import allowance, is_coarse
from workbench.localize.model import Mismatch
from workbench.localize.oracle.tolerance import Fixed

PRINTED = "printed output"

_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*(?:e[-+]?\d+)?|\bnan\b|\binf\b)", re.I)
# Where a buffer lies, and how it is laid out, is the compiler's choice.
_LAYOUT = re.compile(r"base@ = \S+|offset = -?\d+|strides = \[[^\]]*\]|Unranked ")
#: Floats print with six digits.
PRINT_ERROR = 2e-5


def _split(text: str) -> tuple[list[str], list[str]]:
    text = _LAYOUT.sub("", text)
    return ["".join(part.split()) for part in _NUMBER.split(text)], _NUMBER.findall(text)


def printed_numbers(text: str) -> list[float]:
    """The numbers in a program's output, without those that describe a buffer."""
    return [float(number) for number in _NUMBER.findall(re.sub(r"(?m)^.*base@.*?data =", "", text))]


def compare_printed(
    expected: str, actual: str, spacing: float, fixed: Fixed, signed_zeros: bool = False
) -> Mismatch | None:
    """`spacing` is that of the program's coarsest float type, or 0: then numbers must be equal."""
    if expected == actual:
        return None
    (words, numbers), (new_words, new_numbers) = _split(expected), _split(actual)
    if words != new_words:
        return Mismatch(PRINTED, 1, 1, 0.0, _first_other_line(expected, actual))
    fractions = [abs(float(text)) for text in numbers if "." in text]
    scale = max(fractions, default=0.0)

    def differs(old: str, new: str) -> bool:
        a, b = float(old), float(new)
        if old == new or (math.isnan(a) and math.isnan(b)):
            return False
        if a == b == 0:
            return signed_zeros and math.copysign(1, a) != math.copysign(1, b)
        if (
            old.lstrip("+-").isdecimal()
            and new.lstrip("+-").isdecimal()
            and (not is_coarse(spacing) or abs(a) >= 1e6)
        ):
            return a != b or abs(a) >= 2**53
        if fixed:
            return not (
                a == b or abs(a - b) <= (fixed.atol or 0) + max(fixed.rtol or 0, PRINT_ERROR) * abs(a)
            )
        room = (PRINT_ERROR + allowance(spacing)) * abs(a) + 4 * spacing * scale
        return not (a == b or (math.isfinite(a) and abs(a - b) <= room))

    wrong = [(old, new) for old, new in zip(numbers, new_numbers, strict=True) if differs(old, new)]
    if not wrong:
        return None
    errors = [abs(float(old) - float(new)) for old, new in wrong]
    description = f"It prints {wrong[0][1]} where {wrong[0][0]} is right"
    if len(numbers) > 1:
        description += f"; {len(wrong)} of {len(numbers)} printed numbers differ"
    return Mismatch(
        PRINTED, len(wrong), len(numbers), max(filter(math.isfinite, errors), default=0), description + "."
    )


def _first_other_line(expected: str, actual: str) -> str:
    old, new = expected.splitlines(), actual.splitlines()
    for number, (a, b) in enumerate(zip(old, new, strict=False), 1):
        if _LAYOUT.sub("", a) != _LAYOUT.sub("", b):
            return f"Line {number} of what it prints is {b[:80]!r}, and should be {a[:80]!r}."
    return f"It prints {len(new)} lines in place of {len(old)}."

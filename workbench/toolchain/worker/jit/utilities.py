"""What MLIR's runner libraries compute, on arrays. Both the JIT and the interpreter use it."""

from __future__ import annotations

from typing import Any

import numpy as np

_RELATIVE_ERRORS = {"float32": 1e-6, "float64": 1e-12}
_WORD = 1 << 32


def count_differences(actual: Any, expected: Any) -> int:
    """verifyMemRefF32 and its family. Layouts do not count, since they are the compiler's choice."""
    if actual.shape != expected.shape:
        return -1
    if epsilon := _RELATIVE_ERRORS.get(actual.dtype.name):
        with np.errstate(all="ignore"):
            near = np.abs(actual - expected) <= actual.dtype.type(epsilon) * np.abs(expected)
        return int(np.count_nonzero(~(near & np.isfinite(actual) & np.isfinite(expected))))
    if actual.itemsize == 2:  # Half floats are compared by their bits.
        actual, expected = actual.view(np.uint16), expected.view(np.uint16)
    return int(np.count_nonzero(actual != expected))


class Generator:
    """What rtsrand gives: a Mersenne twister, drawn from as GNU's C++ library does."""

    def __init__(self, seed: int) -> None:
        self._twister = np.random.RandomState(seed % _WORD)

    def _word(self) -> int:
        return int.from_bytes(self._twister.bytes(4), "little")

    def up_to(self, most: int) -> int:
        """rtrand: a number from 0 to `most`, both included."""
        while True:
            if most >= _WORD:
                number = self.up_to(most // _WORD) * _WORD + self._word()
                is_fair = number <= most
            else:
                number, rest = divmod(self._word() * (most + 1), _WORD)
                is_fair = rest >= _WORD % (most + 1)
            if is_fair:
                return number

    def permutation(self, count: int) -> list[int]:
        """shuffle: each place in turn swaps with one up to itself. Short lists get two places from one draw."""
        partners = [0]
        while (place := len(partners)) < count:
            if count * count < _WORD and (count - place) % 2 == 0:
                partners += divmod(self.up_to((place + 1) * (place + 2) - 1), place + 2)
            else:
                partners.append(self.up_to(place))
        order = list(range(count))
        for place, partner in enumerate(partners[:count]):
            order[place], order[partner] = order[partner], order[place]
        return order

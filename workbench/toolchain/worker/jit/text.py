"""What MLIR's runner utilities print, less all that may differ between two right runs of one program."""

from __future__ import annotations

import math
from typing import Any


def format_number(value: Any) -> str:
    """A Python number as C++ streams print it. A NaN has no sign."""
    if isinstance(value, complex):
        return f"({format_number(value.real)},{format_number(value.imag)})"
    return f"{value:g}" if isinstance(value, float) else str(int(value))


def format_shape(shape: tuple[int, ...]) -> str:
    """The heading of a printed memref. It shows every buffer as contiguous, and at address 0."""
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    return f"Unranked Memref base@ = 0x0 rank = {len(shape)} offset = 0 sizes = {list(shape)} strides = {strides}"


def format_memref(array: Any) -> str:
    """The output of printMemrefF32 and its like."""

    def rows(values: Any, depth: int) -> str:
        if depth == array.ndim:
            return format_number(values)
        between: str = ", " + "\n" * (depth + 1 < array.ndim) + " " * (depth + 1)
        return "[" + between.join(rows(value, depth + 1) for value in values) + "]"

    data = rows(array.tolist(), 0)
    return f"{format_shape(array.shape)} data = \n{data if array.ndim else f'[{data}]'}\n"

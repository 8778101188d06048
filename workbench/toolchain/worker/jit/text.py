"""What MLIR's runner utilities print, less all that may differ between two right runs of one program."""

from __future__ import annotations

import math
from typing import Any


def format_number(value: Any) -> str:
    """A Python number as C++ streams print it. A NaN has no sign."""
    if isinstance(value, complex):
        return f"({format_number(value.real)},{format_number(value.imag)})"
    return f"{value:g}" if isinstance(value, float) else str(int(value))


def _format_element(value: Any) -> str:
    if not isinstance(value, list):
        return format_number(value)
    parts = list(map(_format_element, value))
    if isinstance(value[0], list):  # The rows of a vector are spaced unevenly.
        parts[1:] = [*(f"  {part}" for part in parts[1:-1]), f" {parts[-1]}"]
    return f"({', '.join(parts)})"


def _format_character(code: int) -> str:
    """White space and bytes that are no text are escaped, or a wrong one would not show."""
    return f"\\x{code % 256:02X}" if code < 0 or chr(code).isspace() else chr(code)


def format_shape(shape: tuple[int, ...], ranked: bool = False) -> str:
    """The heading of a printed memref. It shows every buffer as contiguous, and at address 0."""
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    layout = f"rank = {len(shape)} offset = 0 sizes = {list(shape)} strides = {strides}"
    return f"{'' if ranked else 'Unranked '}Memref base@ = 0x0 {layout}"


def format_memref(array: Any, ranked: bool = False, rank: int | None = None) -> str:
    """The output of printMemrefF32 and its like. Axes past `rank` are those of its elements, which are vectors."""
    depth = array.ndim if rank is None else rank
    element = _format_character if array.dtype.name == "int8" else _format_element

    def rows(values: Any, axis: int) -> str:
        if axis == depth:
            return element(values)
        between: str = ", " + "\n" * (axis + 1 < depth) + " " * (axis + 1)
        return "[" + between.join(rows(value, axis + 1) for value in values) + "]"

    data = rows(array.tolist(), 0)
    return f"{format_shape(array.shape[:depth], ranked)} data = \n{data if depth else f'[{data}]'}\n"

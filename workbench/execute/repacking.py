"""Passes that keep the values of an argument or result, but hold them in another shape."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.execute.signature import Port
from workbench.ir.affine import affine_map
from workbench.ir.attributes import Array
from workbench.ir.types import integer_width, shaped


def is_repacked(old: Port, new: Port) -> bool:
    return _is_halved(old, new) or _positions(old, new) is not None


def packed(value: Array, old: Port, new: Port) -> Array:
    """A value of the type `old`, as the type `new` holds it."""
    if (positions := _positions(old, new)) is None:
        halves = np.ascontiguousarray(value, old.dtype).view(new.dtype)
        return halves.reshape(*value.shape, 2)
    spread = np.zeros([size or 0 for size in new.shape], value.dtype)
    spread[positions] = value
    return spread


def unpacked(value: Array, old: Port, new: Port) -> Array:
    if (positions := _positions(old, new)) is None:
        return np.ascontiguousarray(value).view(old.dtype).reshape(value.shape[:-1])
    return value[positions]


def _is_halved(old: Port, new: Port) -> bool:
    """An emulated integer is a vector of its low and high half."""
    width = integer_width(new.element)
    return (
        not old.in_memory
        and (new.kind, new.shape) == ("vector", (*old.shape, 2))
        and width in (8, 16, 32)
        and integer_width(old.element) == 2 * width
    )


def _positions(old: Port, new: Port) -> tuple[Array, ...] | None:
    """Where each element lies in a memref whose layout has been worked into its indices."""
    before, after = shaped(old.type), shaped(new.type)
    if not (before and after and old.kind == new.kind == "memref" and old.element == new.element):
        return None
    if not old.shape or None in (*old.shape, *new.shape) or after.extras != before.extras[1:]:
        return None
    indices = np.indices([size or 0 for size in old.shape], sparse=True)
    positions: Sequence[Any]
    if before.strided and None not in (*before.strided[0], before.strided[1]):
        strides, offset = before.strided
        positions = [sum(map(operator.mul, indices, strides), offset or 0)]
    elif before.extras and before.extras[0].startswith("affine_map<"):
        layout = affine_map(before.extras[0])
        positions = [] if layout.symbols else layout(*indices)
    else:
        return None
    fits = len(positions) == len(new.shape) and all(
        np.all((position >= 0) & (position < (size or 0)))
        for position, size in zip(positions, new.shape, strict=True)
    )
    return tuple(np.broadcast_arrays(*indices, *positions)[len(indices) :]) if positions and fits else None

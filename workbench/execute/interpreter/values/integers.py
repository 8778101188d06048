"""Integer arrays of any width. Odd widths are kept sign-extended, and those over 64 bits as Python ints."""

from typing import Any

import numpy as np

from workbench.execute.interpreter.values.model import Scalar
from workbench.ir.attributes import Array


def signed(array: Array, type_: Scalar) -> Array:
    return np.asarray(-array.astype(np.int8)) if type_.width == 1 else array


def unsigned(array: Array, type_: Scalar) -> Array:
    if not array.dtype.hasobject:
        array = array.view(f"u{array.itemsize}")
        if type_.width in (1, 8 * array.itemsize):
            return array
    return np.asarray(array & ((1 << type_.width) - 1), array.dtype)


def wrapped(integers: Any, type_: Scalar) -> Array:
    """The low bits of any integers, as a value of the type."""
    array = np.asarray(integers, object if isinstance(integers, int) else None)
    if array.dtype.hasobject or type_.dtype.hasobject:
        low = 0 if type_.dtype.kind in "ub" else lowest(type_)
        return np.asarray((array.astype(object) - low) % (1 << type_.width) + low, object).astype(type_.dtype)
    if type_.width == 1:
        return array if array.dtype == bool else np.asarray(array & 1, bool)
    array = array.astype(type_.dtype, copy=False)
    spare = 8 * array.itemsize - type_.width
    return np.asarray((array << spare) >> spare) if spare else array


def roomy(array: Array, type_: Scalar) -> Array:
    """The same numbers in a dtype in which their sums and products are exact."""
    return array.astype(np.int64 if type_.width < 32 else object)


def lowest(type_: Scalar) -> int:
    return -(1 << (type_.width - 1))

"""NumPy in place of the reference interpreter, which takes microseconds for each element.

An op with only one right answer always comes here. One whose rounding is open does so only when it is large.
The tests hold each of them against the reference.
"""

import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from workbench.dialects.stablehlo.specified import is_total_order
from workbench.extend import Array, Op, constant, integer, integers, listed, shaped

#: From the op and its operands to its result. None leaves the case to the reference.
Shortcut = Callable[..., Any]

_EXACT = {"add": np.add, "subtract": np.subtract, "multiply": np.multiply, "negate": np.negative}
_BITWISE = {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor, "not": np.invert}
_ROUNDED: dict[str, Callable[..., Any]] = {
    "exponential": np.exp,
    "log": np.log,
    "tanh": np.tanh,
    "sine": np.sin,
    "cosine": np.cos,
    "sqrt": np.sqrt,
    "power": np.power,
    "abs": np.abs,
    "divide": np.divide,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "logistic": lambda x: 1 / (1 + np.exp(-x)),
}
_COMPARISONS = {
    "EQ": np.equal,
    "NE": np.not_equal,
    "LT": np.less,
    "LE": np.less_equal,
    "GT": np.greater,
    "GE": np.greater_equal,
}
_REDUCERS = {"stablehlo.add": np.add, "stablehlo.maximum": np.maximum, "stablehlo.minimum": np.minimum}
#: They ask for an accuracy, or a type to sum in.
_OPEN_ATTRIBUTES = ("result_accuracy", "algorithm")


def shortcut(op: Op, arrays: list[Array], dtype: np.dtype[Any], large: bool) -> list[Array] | None:
    """The results, or None. Those of a large op on floats are float64."""
    name = op.name.removeprefix("stablehlo.").removeprefix("chlo.broadcast_")
    if len(op.results) != 1 or any(key in op.attributes for key in _OPEN_ATTRIBUTES):
        return None
    if op.name == "chlo.constant_like":
        return (
            [np.broadcast_to(constant(op.attributes["value"], {}), arrays[0].shape)]
            if dtype.kind != "c"
            else None
        )
    if op.dialect == "chlo":
        aligned = _aligned(op, arrays)
        if aligned is None:
            return None
        arrays = aligned
    result = _MOVES[name](op, *arrays) if name in _MOVES else None
    if result is None and len({array.shape for array in arrays}) == 1:
        result = _exact(op, name, arrays, dtype)
    static = op.dialect == "chlo" or not any("?" in value.type for value in op.operands)
    floats = all(each.kind in "fV" for each in (dtype, *(array.dtype for array in arrays)))
    if result is None and large and floats and arrays:
        wide = [array.astype(np.float64) for array in arrays]
        if name in _ROUNDED and len({array.shape for array in arrays}) == 1:
            result = _ROUNDED[name](*wide)
        elif name in _SUMS and static:
            result = _SUMS[name](op, *wide)
    return None if result is None else [np.asarray(result)]


def _aligned(op: Op, arrays: list[Array]) -> list[Array] | None:
    """The operands of a CHLO op that broadcasts as NumPy does."""
    rank, named = max((array.ndim for array in arrays), default=0), listed(op, "broadcast_dimensions")
    if not op.name.startswith("chlo.broadcast_") or list(named) != list(range(rank - len(named), rank)):
        return None
    try:
        return list(np.broadcast_arrays(*arrays))
    except ValueError:
        return None


def _exact(op: Op, name: str, arrays: list[Array], dtype: np.dtype[Any]) -> Any:
    kind, odd = arrays[0].dtype.kind, re.search(r"i[2-7]>", op.operands[0].type + op.results[0].type)
    if odd or kind == "c":
        return None
    if name in _EXACT and kind != "b":
        return _EXACT[name](*arrays)
    if name in _BITWISE:
        return _BITWISE[name](*arrays)
    if name == "select":
        return np.where(*arrays)
    if name == "compare":
        arrays = list(map(_in_total_order, arrays)) if kind in "fV" and is_total_order(op) else arrays
        return _COMPARISONS[op.attributes["comparison_direction"][-3:-1]](*arrays)
    if name == "convert" and dtype.kind in "fV" and kind in "fV":
        return arrays[0]
    return None


def _in_total_order(array: Array) -> Array:
    """Integers that compare as IEEE 754's totalOrder does, which the reference does not follow."""
    bits = array.view(f"i{array.itemsize}")
    return np.where(bits < 0, bits ^ np.iinfo(bits.dtype).max, bits)


def _static_result(op: Op) -> Any:
    parts = shaped(op.results[0].type)
    return None if not parts or parts.shape is None or None in parts.shape else parts.shape


def _reshape(op: Op, array: Array) -> Any:
    shape = _static_result(op)
    return array.reshape(shape) if shape is not None and np.prod(shape) == array.size else None


def _dynamic_reshape(op: Op, array: Array, sizes: Array) -> Any:
    shape = sizes.tolist()
    return array.reshape(shape) if min(shape, default=0) >= 0 and math.prod(shape) == array.size else None


def _broadcast(op: Op, array: Array) -> Any:
    shape, axes = _static_result(op), listed(op, "broadcast_dimensions")
    if shape is None or "?" in op.operands[0].type:
        return None
    others = [axis for axis in range(len(shape)) if axis not in axes]
    return np.broadcast_to(np.expand_dims(array.transpose(np.argsort(axes)), others), shape)


def _slice(op: Op, array: Array) -> Any:
    starts, limits, strides = (listed(op, key) for key in ("start_indices", "limit_indices", "strides"))
    inside = all(limit <= size for limit, size in zip(limits, array.shape, strict=True))
    return array[tuple(map(slice, starts, limits, strides))] if inside else None


def _window(array: Array, starts: tuple[Array, ...], sizes: Any) -> tuple[slice, ...] | None:
    room = [whole - size for whole, size in zip(array.shape, sizes, strict=True)]
    firsts = [min(max(int(start), 0), most) for start, most in zip(starts, room, strict=True)]
    spans = tuple(slice(first, first + size) for first, size in zip(firsts, sizes, strict=True))
    return spans if min(room, default=0) >= 0 else None


def _dynamic_slice(op: Op, array: Array, *starts: Array) -> Any:
    window = _window(array, starts, listed(op, "slice_sizes"))
    return None if window is None else array[window]


def _dynamic_update(op: Op, array: Array, update: Array, *starts: Array) -> Any:
    window = _window(array, starts, update.shape)
    if window is None:
        return None
    array = array.copy()
    array[window] = update
    return array


def _concatenate(op: Op, *arrays: Array) -> Any:
    axis = integer(op.attributes["dimension"])
    alike = len({array.shape[:axis] + array.shape[axis + 1 :] for array in arrays}) == 1
    return np.concatenate(arrays, axis) if alike else None


_MOVES: dict[str, Shortcut] = {
    "reshape": _reshape,
    "dynamic_reshape": _dynamic_reshape,
    "broadcast_in_dim": _broadcast,
    "transpose": lambda op, array: array.transpose(listed(op, "permutation")),
    "slice": _slice,
    "dynamic_slice": _dynamic_slice,
    "dynamic_update_slice": _dynamic_update,
    "concatenate": _concatenate,
    "get_dimension_size": lambda op, array: array.shape[integer(op.attributes["dimension"])],
}


def _dot_general(op: Op, left: Array, right: Array) -> Any:
    found = dict(re.findall(r"(\w+)_dimensions = (\[.*?\])", op.attributes["dot_dimension_numbers"]))
    batch, summed, right_batch, right_summed = (
        integers(found.get(f"{side}_{kind}", "[]"))
        for side in ("lhs", "rhs")
        for kind in ("batching", "contracting")
    )
    shared = dict(zip(right_batch + right_summed, batch + summed, strict=True))
    right_axes = [shared.get(axis, left.ndim + axis) for axis in range(right.ndim)]
    free = [axis for axis in (*range(left.ndim), *right_axes) if axis not in batch + summed]
    return np.einsum(left, range(left.ndim), right, right_axes, batch + free, optimize=True)


def _reducer(op: Op) -> Any:
    """The NumPy function of a region that only combines its two arguments."""
    block = op.regions[0].blocks[0]
    first, last = block.ops[0], block.ops[-1]
    plain = set(first.operands) == set(block.arguments) and last.operands == first.results
    return _REDUCERS.get(first.name) if plain and len(block.ops) == 2 else None


def _reduce(op: Op, array: Array, start: Array, *_: Array) -> Any:
    function = _reducer(op)
    return function and function.reduce(array, tuple(listed(op, "dimensions")), initial=start.item())


def _windows(op: Op, array: Array, sizes: Any, dilations: str, fill: Any) -> Any:
    """Windows over the last axes: each of those by position, then all of them by place in the window."""
    rank = len(sizes)
    pads = np.reshape(
        integers(op.attributes["padding"]) if "padding" in op.attributes else [0] * 2 * rank, (-1, 2)
    )
    if (pads < 0).any() or {*listed(op, "lhs_dilation"), *listed(op, "base_dilations")} - {1}:
        return None
    gaps, strides = (listed(op, key) or [1] * rank for key in (dilations, "window_strides"))
    spans = [(size - 1) * gap + 1 for size, gap in zip(sizes, gaps, strict=True)]
    array = np.pad(array, [(0, 0)] * (array.ndim - rank) + pads.tolist(), constant_values=fill)
    if any(span > size for span, size in zip(spans, array.shape[-rank:], strict=True)):
        return None
    view = np.lib.stride_tricks.sliding_window_view(array, spans, tuple(range(-rank, 0)))
    return view[tuple(slice(None, None, step) for step in [1] * (array.ndim - rank) + strides + gaps)]


def _reduce_window(op: Op, array: Array, start: Array, *_: Array) -> Any:
    function = _reducer(op)
    windows = function and _windows(op, array, listed(op, "window_dimensions"), "window_dilations", start)
    return (
        None
        if windows is None
        else function.reduce(windows, tuple(range(-array.ndim, 0)), initial=start.item())
    )


def _convolution(op: Op, image: Array, kernel: Array) -> Any:
    layouts = [part.split(", ") for part in re.findall(r"\[([\w, ]+)\]", op.attributes["dimension_numbers"])]
    if integer(op.attributes["batch_group_count"]) != 1 or "true" in op.attributes.get("window_reversal", ""):
        return None
    spatial, groups = [str(n) for n in range(image.ndim - 2)], integer(op.attributes["feature_group_count"])
    image = image.transpose([layouts[0].index(name) for name in ("b", "f", *spatial)])
    kernel = kernel.transpose([layouts[1].index(name) for name in ("o", "i", *spatial)])
    windows = _windows(op, image, kernel.shape[2:], "rhs_dilation", 0) if spatial else None
    if windows is None:
        return None
    summed = [1, *range(-len(spatial), 0)]
    pairs = zip(np.split(windows, groups, 1), np.split(kernel, groups), strict=True)
    result = np.concatenate([np.tensordot(part, weights, (summed, summed)) for part, weights in pairs], -1)
    return result.transpose([["b", *spatial, "f"].index(name) for name in layouts[2]])


_SUMS: dict[str, Shortcut] = {
    "dot_general": _dot_general,
    "dot": lambda op, left, right: left @ right,
    "reduce": _reduce,
    "reduce_window": _reduce_window,
    "convolution": _convolution,
}

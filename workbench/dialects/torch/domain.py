"""The operands on which PyTorch gives an answer, and yet no lowering owes it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.extend import Array, Op, Tensor, shaped

_HUGE = 1 << 31


def fringe(op: Op, operands: Sequence[Any], results: Sequence[Tensor]) -> str:
    """Why torch-mlir may assume that these operands never come, as a clause. Empty if it may not."""
    shapes = [each.shape for each in (*operands, *results) if type(each) is Tensor]
    for at, value in zip(op.operands, operands, strict=True):
        if type(value) is int and abs(value) >= _HUGE and not isinstance(at.owner, Op):
            return "gets an integer so large that calculating with it may overflow"
        parts = shaped(at.type) if type(value) is Tensor else None
        for axis in range(-len(parts.shape or ()), 0) if parts else ():
            is_open_one = parts and parts.shape and parts.shape[axis] is None and value.shape[axis] == 1
            if is_open_one and any(len(shape) >= -axis and shape[axis] != 1 for shape in shapes):
                return "gets the size 1 in a dynamic dimension, which torch-mlir does not broadcast"
    return ""


def writes_twice(name: str, operands: Sequence[Any]) -> bool:
    """Whether an op puts two values in one place. PyTorch does not say which of them stays."""
    packet = name.split(".")[1].strip("_")
    if packet == "scatter" and len(operands) == 4:
        _, axis, index, _ = operands
        ordered = np.sort(np.atleast_1d(index), axis)
        return bool((np.diff(ordered, axis=axis) == 0).any())
    if packet == "index_copy":
        return _repeats([operands[2]])
    if packet.removeprefix("unsafe_") in ("index_put", "index_put_impl") and not operands[3]:
        target, indices = operands[:2]
        if any(each is not None and each.dtype.kind != "i" for each in indices):
            return False
        pairs = zip(indices, target.shape, strict=False)
        return _repeats([each % max(size, 1) for each, size in pairs if each is not None])
    return False


def _repeats(indices: Sequence[Array]) -> bool:
    places = np.stack([each.ravel() for each in np.broadcast_arrays(*indices)], axis=1)
    return len(np.unique(places, axis=0)) < len(places)

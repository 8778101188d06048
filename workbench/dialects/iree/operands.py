"""Reads and writes the operands of ops that work on tensors and on buffers alike."""

from collections.abc import Sequence

import numpy as np

from workbench.dialects.iree.rules import Site
from workbench.extend import (
    Faulted,
    MemRef,
    Tensor,
    Unsupported,
)

Shaped = Tensor | MemRef


def shape_of(value: Shaped) -> tuple[int, ...]:
    return value.sizes if isinstance(value, MemRef) else value.shape


def tensor_of(site: Site, value: Shaped) -> Tensor:
    return site.machine.memory.read(value, site.op) if isinstance(value, MemRef) else value


def array_of(site: Site, value: Shaped) -> np.ndarray:
    tensor = site.machine.origins.read(tensor_of(site, value), site.op)
    if tensor.marks is not None and tensor.marks.any():
        raise Unsupported("has an operand that is partly undefined")
    return tensor.data


def flags_of(array: np.ndarray) -> np.ndarray:
    """A mask may be stored in bytes. IREE reads only their lowest bit."""
    if array.dtype.kind == "i" and (array >> 1).any():
        raise Faulted("undefined", "has a mask with other values than 0 and 1")
    return array.astype(bool)


def require_alike(*shapes: Sequence[int], but: int | None = None) -> None:
    """The verifier sees only static sizes. The shapes may differ along the axis `but`."""
    if len({tuple(size for axis, size in enumerate(shape) if axis != but) for shape in shapes}) > 1:
        shown = " and ".join("x".join(map(str, shape)) for shape in dict.fromkeys(map(tuple, shapes)))
        raise Faulted("undefined", f"gets operands whose sizes do not fit each other: {shown}")


def given_to(site: Site, output: Shaped, array: np.ndarray) -> Tensor:
    dtype = output.buffer.data.dtype if isinstance(output, MemRef) else output.data.dtype
    return stored(site, output, Tensor(array.astype(dtype)))


def stored(site: Site, output: Shaped, tensor: Tensor) -> Tensor:
    """The result, which an output that is a buffer now holds."""
    if isinstance(output, MemRef):
        site.machine.memory.write(output, tensor, site.op)
    return tensor

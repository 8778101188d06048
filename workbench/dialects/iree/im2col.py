"""`iree_linalg_ext.im2col`, which lays out the windows of a convolution as the rows of a matrix product."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from workbench.dialects.iree.operands import Shaped, shape_of, stored, tensor_of
from workbench.dialects.iree.rules import Site, rule
from workbench.extend import (
    Array,
    Faulted,
    Tensor,
    as_tensor,
    combined,
    integers,
    items,
)

_PADS = ("input_pad_low", "input_pad_high", "output_pad_low", "output_pad_high")
_DYNAMIC = -(1 << 63)
_HONOURS = " ".join(
    [
        "strides dilations batch_pos m_pos k_pos input_k_perm output_perm",
        *(f"static_{name}" for name in ("kernel_size", "offsets", "output_sizes", *_PADS)),
    ]
)


@rule("iree_linalg_ext.im2col", "vv*NNNNNNV", _HONOURS)
def _im2col(
    site: Site,
    image: Shaped,
    output: Shaped,
    offsets: list[int],
    sizes: list[int],
    *padding: list[Any],
) -> Tensor:
    *dynamic, filler = padding
    source, shape = tensor_of(site, image), shape_of(output)
    site.machine.budget.reserve(shape)
    before, _, low, high = (
        _filled(site.op.attributes.get(f"static_{name}", "[]"), given)
        for name, given in zip(_PADS, dynamic, strict=True)
    )
    positions, wanted = np.indices(shape, sparse=True), np.ones(shape, bool)
    for position, size, first, last in zip(positions, shape, low, high, strict=False):
        wanted &= (position >= first) & (position < size - last)
    index = _in_image(site, _coordinates(site, positions, offsets, sizes, wanted), len(source.shape))
    inside = wanted.copy()
    for axis, size in enumerate(source.shape):
        index[axis] = index[axis] - (before[axis] if before else 0)
        inside &= (index[axis] >= 0) & (index[axis] < size)
    if not filler and not inside.all():
        raise Faulted("out-of-bounds", "reads outside its input, and has no value to pad it with")
    where = tuple(np.broadcast_to(each, shape)[inside] for each in index)

    def gathered(elements: Array, fill: Any = 0) -> Array:
        result = np.full(shape, fill, elements.dtype)
        result[inside] = elements[where]
        return result

    element = site.scope.element(site.op.operands[0])
    return stored(site, output, combined(gathered, source, *(as_tensor(each, element) for each in filler)))


def _filled(static: str, dynamic: Iterable[int]) -> list[int]:
    given = iter(dynamic)
    return [next(given) if each == _DYNAMIC else each for each in integers(static)]


def _coordinates(
    site: Site, positions: Sequence[Array], offsets: list[int], dynamic: list[int], wanted: Array
) -> list[Array]:
    """Of each element of the output: its place in the batch, then among the windows, then within its window."""
    groups, sizes = items(site["static_output_sizes"]), iter(dynamic)
    order, found = integers(site["output_perm"]), list[Array]()
    for axis, offset in enumerate(_filled(site["static_offsets"], offsets)):
        basis, linear = _filled(groups[axis], sizes), positions[order.index(axis)] + offset
        if min(basis) < 1 or (wanted & ((linear < 0) | (linear >= math.prod(basis)))).any():
            raise Faulted("undefined", f"has an output that reaches past its sizes {basis}")
        found += np.unravel_index(linear % math.prod(basis), basis)
    return found


def _in_image(site: Site, coordinates: list[Array], rank: int) -> list[Any]:
    batch, windows, channels = (integers(site[f"{name}_pos"]) for name in ("batch", "m", "k"))
    order, start = integers(site["input_k_perm"]), len(batch) + len(windows)
    axes = [axis for axis in range(rank) if axis not in batch]
    within = {axis: coordinates[start + order.index(at)] for at, axis in enumerate(axes)}
    index = dict(zip(batch, coordinates, strict=False))
    index |= zip(channels, (within[axis] for axis in sorted(channels)), strict=True)
    steps = zip(windows, sorted(windows), integers(site["strides"]), integers(site["dilations"]), strict=True)
    for window, (axis, own, stride, dilation) in zip(coordinates[len(batch) :], steps, strict=False):
        index[axis] = window * stride + within[own] * dilation
    return [index[axis] for axis in range(rank)]

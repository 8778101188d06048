"""The convolutions and poolings of TOSA. Channels come last, and the batch first."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from workbench.execute.interpreter.core.operands import listed
from workbench.execute.interpreter.core.stops import Unsupported
from workbench.execute.interpreter.rules.tosa import doubtful, narrowed, tosa_rule
from workbench.execute.interpreter.values.elementwise import Site, inheriting
from workbench.execute.interpreter.values.integers import lowest
from workbench.execute.interpreter.values.model import Tensor, known
from workbench.ir.attributes import Array

# `local_bound` only says how much rounding to allow.
_CONVOLUTION = ("pad", "stride", "dilation", "acc_type", "local_bound")
_POOLING = ("pad", "stride", "kernel")


def _exact(site: Site, value: Tensor, zero_point: Tensor | None = None) -> Array:
    """The elements less their zero point, in a type in which sums lose next to nothing."""
    if value.marks is not None:
        raise Unsupported("reads undefined elements")
    if site.source.kind == "float" and site.source.width < 32 and site.op.attributes.get("acc_type") != "f32":
        raise Unsupported("may accumulate in a wider type or not")
    sums = np.float64 if site.result.dtype == np.float64 else np.float32
    data = value.data.astype(sums if site.source.kind == "float" else np.int64)
    return data if zero_point is None else data - known(zero_point, "a zero point").item()


def _padded(site: Site, array: Array, pads: Sequence[int], filler: float = 0) -> Array:
    widths = np.array([0, 0, *pads, 0, 0]).reshape(-1, 2)
    site.machine.budget.require_room((widths.sum(axis=1) + array.shape).tolist())
    return np.pad(array, widths, constant_values=filler)


def _taps(
    site: Site, array: Array, kernel: Sequence[int], strides: Sequence[int], dilations: Sequence[int]
) -> Iterator[tuple[tuple[int, ...], Array]]:
    """Each position in the kernel, with the elements that it meets in all windows."""
    spans = [size - (k - 1) * d for size, k, d in zip(array.shape[1:-1], kernel, dilations, strict=True)]
    for tap in itertools.product(*map(range, kernel)):
        where = (
            slice(at * d, at * d + span, stride)
            for at, d, span, stride in zip(tap, dilations, spans, strides, strict=True)
        )
        site.machine.budget.spend(50 + array.size // 64)
        yield tap, array[(slice(None), *where)]


def _narrowed(site: Site, total: Array) -> Tensor:
    return Tensor(total.astype(site.result.dtype)) if site.result.kind == "float" else narrowed(site, total)


def _factors(site: Site, value: Tensor, weights: Tensor, zero_points: Sequence[Tensor]) -> list[Array]:
    pairs = itertools.zip_longest((value, weights), zero_points)
    return [_exact(site, tensor, zero_point) for tensor, zero_point in pairs]


@tosa_rule("conv2d", "conv3d", honours=_CONVOLUTION)
def _convolution(site: Site, value: Tensor, weights: Tensor, bias: Tensor, *zero_points: Tensor) -> Tensor:
    data, kernel = _factors(site, value, weights, zero_points)
    pads, strides, dilations = (listed(site.op, name) for name in ("pad", "stride", "dilation"))
    taps = _taps(site, _padded(site, data, pads), kernel.shape[1:-1], strides, dilations)
    return _narrowed(
        site, sum((seen @ np.moveaxis(kernel, 0, -1)[tap] for tap, seen in taps), _exact(site, bias))
    )


@tosa_rule("depthwise_conv2d", honours=_CONVOLUTION)
def _depthwise(site: Site, value: Tensor, weights: Tensor, bias: Tensor, *zero_points: Tensor) -> Tensor:
    data, kernel = _factors(site, value, weights, zero_points)
    pads, strides, dilations = (listed(site.op, name) for name in ("pad", "stride", "dilation"))
    taps = _taps(site, _padded(site, data, pads), kernel.shape[:2], strides, dilations)
    products = ((seen[..., None] * kernel[tap]).reshape(*seen.shape[:3], -1) for tap, seen in taps)
    return _narrowed(site, sum(products, _exact(site, bias)))


@tosa_rule("transpose_conv2d", honours=("out_pad", "out_shape", "stride", "acc_type", "local_bound"))
def _transposed(site: Site, value: Tensor, weights: Tensor, bias: Tensor, *zero_points: Tensor) -> Tensor:
    data, kernel = _factors(site, value, weights, zero_points)
    (down, across), (top, bottom, left, right) = listed(site.op, "stride"), listed(site.op, "out_pad")
    rows, columns = (data.shape[1] - 1) * down + 1, (data.shape[2] - 1) * across + 1
    shape = (len(data), rows + kernel.shape[1] - 1, columns + kernel.shape[2] - 1, len(kernel))
    site.machine.budget.reserve(shape)
    total = np.zeros(shape, data.dtype)
    for y, x in np.ndindex(kernel.shape[1:3]):
        total[:, y : y + rows : down, x : x + columns : across] += data @ kernel[:, y, x].T
    # A negative padding crops.
    total = _padded(site, total, [max(0, each) for each in (top, bottom, left, right)])
    height, width = total.shape[1] + min(0, bottom), total.shape[2] + min(0, right)
    return _narrowed(site, total[:, max(0, -top) : height, max(0, -left) : width] + _exact(site, bias))


@tosa_rule("fully_connected")
def _fully_connected(site: Site, value: Tensor, weights: Tensor, bias: Tensor) -> Tensor:
    site.machine.budget.spend(value.data.size * weights.shape[0] // 1024)
    return _narrowed(site, _exact(site, value) @ _exact(site, weights).T + _exact(site, bias))


def _windows(site: Site, array: Array, filler: float = 0) -> Iterator[Array]:
    pads, kernel, strides = (listed(site.op, name) for name in ("pad", "kernel", "stride"))
    return (seen for _, seen in _taps(site, _padded(site, array, pads, filler), kernel, strides, (1, 1)))


@tosa_rule("max_pool2d", honours=(*_POOLING, "nan_mode"))
def _max_pool(site: Site, value: Tensor) -> Tensor:
    floats = site.source.kind == "float"
    data = known(value, "a pooled value").astype(np.float64 if floats else np.int64)
    largest = np.max(list(_windows(site, data, -np.inf if floats else lowest(site.source))), axis=0)
    result = inheriting(site, largest.astype(site.result.dtype))
    return doubtful(site, result, ~np.isfinite(largest), "meets a NaN or an infinity")


@tosa_rule("avg_pool2d", honours=(*_POOLING, "acc_type"))
def _average_pool(site: Site, value: Tensor, *zero_points: Tensor) -> Tensor:
    data = _exact(site, value, *zero_points[:1])
    total, count = (np.sum(list(_windows(site, each)), axis=0) for each in (data, np.ones_like(data)))
    if site.source.kind == "float":
        return _narrowed(site, total / count)
    # The specification divides by multiplying with a rounded reciprocal.
    bits = np.ceil(np.log2(count)).astype(np.int64)
    multiplier, shift = (((1 << 30) + 1) << bits) // count, 30 + bits
    mean = (total * multiplier + (1 << (shift - 1))) >> shift
    mean += known(zero_points[1], "a zero point").item() if zero_points else 0
    return _narrowed(site, np.clip(mean, lowest(site.result), ~lowest(site.result)))

"""The ops of TOSA that resample an image, or take its Fourier transform."""

from functools import partial
from typing import Any

import numpy as np

from workbench.execute.interpreter.core.engine import Evaluator, Scope, evaluates
from workbench.execute.interpreter.core.stops import Unsupported
from workbench.execute.interpreter.rules.tosa import narrowed, tosa_rule
from workbench.execute.interpreter.rules.tosa_shapes import attribute_or_operand
from workbench.execute.interpreter.values.elementwise import Site
from workbench.execute.interpreter.values.floats import rounded
from workbench.execute.interpreter.values.model import Tensor
from workbench.ir.tree import Op


@tosa_rule("resize", honours=("mode", "scale", "offset", "border"))
def _resize(site: Site, value: Tensor, *operands: Tensor) -> Tensor:
    scale, offset, border = (
        attribute_or_operand(site, name, operands[at] if operands else None)
        for at, name in enumerate(("scale", "offset", "border"))
    )
    nearest, floats = "NEAREST" in site.op.attributes["mode"], site.result.kind == "float"
    if not nearest:
        if value.marks is not None:
            raise Unsupported("reads undefined elements")
        value = Tensor(value.data.astype(np.float64 if floats else np.int64))
    for axis, (up, down), first, extra in zip((1, 2), (scale[:2], scale[2:]), offset, border, strict=True):
        size = value.shape[axis]
        count = ((size - 1) * up - first + extra) // down + 1
        site.machine.budget.reserve([value.data.size // max(size, 1), count])
        before, part = np.divmod(np.arange(count) * down + first, up)
        low, high = np.clip(before, 0, size - 1), np.clip(before + 1, 0, size - 1)
        if nearest:
            value = value.moved(partial(np.take, indices=np.where(2 * part >= up, high, low), axis=axis))
            continue
        weight = part.reshape(-1, *[1] * (3 - axis))
        mixed = value.data.take(low, axis) * (up - weight) + value.data.take(high, axis) * weight
        value = Tensor(mixed / up if floats else mixed)
    if nearest:
        return value if site.source == site.result else site.apply("arith.extsi", value)
    if floats:
        return site.unspecified(
            rounded(value.data, site.result), ~np.isfinite(value.data), "meets a NaN or an infinity"
        )
    return narrowed(site, value.data)


@evaluates("tosa.fft2d", "tosa.rfft2d", steps=200, honours=("inverse", "local_bound"))
def _fourier(op: Op, scope: Scope) -> Evaluator:
    element = scope.element(op.results[0])
    site = Site(scope.machine, op, element, element)

    def transform(*parts: Tensor) -> Any:
        if any(part.marks is not None for part in parts):
            raise Unsupported("reads undefined elements")
        scope.machine.budget.spend(parts[0].data.size // 4)
        real, *imaginary = (part.data.astype(np.float64) for part in parts)
        if not imaginary:
            result = np.fft.rfft2(real)
        elif op.attributes["inverse"] == "true":
            result = np.fft.ifft2(real + 1j * imaginary[0], norm="forward")
        else:
            result = np.fft.fft2(real + 1j * imaginary[0])
        return [
            site.unspecified(rounded(part, element), ~np.isfinite(result), "meets a NaN or an infinity")
            for part in (result.real, result.imag)
        ]

    return transform

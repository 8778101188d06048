"""Where the reference interpreter decides what StableHLO's specification leaves open, or departs from it."""

import numpy as np

from workbench.extend import Array, Op, Unsupported

_NEUTRAL = {"stablehlo.add": 0, "stablehlo.xor": 0, "stablehlo.multiply": 1}
_UNORDERABLE = ("stablehlo.subtract", "stablehlo.divide")
_IDEMPOTENT = ("stablehlo.maximum", "stablehlo.minimum", "stablehlo.and", "stablehlo.or")


def as_specified(op: Op, arrays: list[Array]) -> list[Array]:
    """Operands on which the reference gives the specified result. Raises Unsupported if there is none."""
    compared = [value.owner for inner in op.walk() if is_total_order(inner) for value in inner.operands]
    # JAX has a select make all zeros alike before it compares them.
    zeros = not op.regions or not all(
        isinstance(each, Op) and each.name == "stablehlo.select" for each in compared
    )
    if compared and any(_has_unordered(array, zeros) for array in arrays[: len(op.operands)]):
        raise Unsupported(
            "needs the total order of floats, which the reference lacks", obstacle="unspecified"
        )
    if op.name == "stablehlo.power" and arrays[0].dtype.kind in "iu" and _overflows(*arrays):
        raise Unsupported("overflows, and implementations differ in what that gives", obstacle="unspecified")
    if op.name == "stablehlo.select_and_scatter":
        _require_neutral(op, arrays[2])
    if op.name in ("stablehlo.gather", "stablehlo.dynamic_gather", "stablehlo.scatter"):
        at = len(op.results)
        return [*arrays[:at], _signed_indices(arrays[at], arrays[0]), *arrays[at + 1 :]]
    return arrays


def lawless(op: Op, arrays: list[Array]) -> bool:
    """Whether a reduction's body and initial values are plainly no monoid, so that its schedule decides the result."""
    if op.name not in ("stablehlo.reduce", "stablehlo.reduce_window"):
        return False
    block, count = op.regions[0].blocks[0], len(op.results)
    for at, (result, start) in enumerate(zip(block.ops[-1].operands, arrays[count:], strict=False)):
        maker, own = result.owner, {block.arguments[at], block.arguments[count + at]}
        if not isinstance(maker, Op) or not set(maker.operands) <= set(block.arguments):
            continue
        if set(maker.operands) != own or maker.name in _UNORDERABLE:
            return True
        if maker.name in _NEUTRAL and start != _NEUTRAL[maker.name]:
            return True
    return False


def is_total_order(op: Op) -> bool:
    return "TOTALORDER" in op.attributes.get("compare_type", "")


def _has_unordered(array: Array, zeros: bool) -> bool:
    """Whether it has a value on which the total order differs from the usual one."""
    return array.dtype.kind in "fV" and bool(
        (np.isnan(array) | ((array == 0) & np.signbit(array) & zeros)).any()
    )


def _overflows(base: Array, exponent: Array) -> bool:
    return bool((np.abs(base.astype(float)) ** exponent.clip(0) > np.iinfo(base.dtype).max).any())


def _require_neutral(op: Op, start: Array) -> None:
    """How often a reduction takes in its initial value is open. The reference does so twice here."""
    body = op.regions[1].blocks[0].ops
    name = body[0].name if len(body) == 2 else ""
    if name not in _IDEMPOTENT and (name not in _NEUTRAL or start != _NEUTRAL[name]):
        raise Unsupported("has an initial value that may not be neutral", obstacle="unspecified")


def _signed_indices(indices: Array, table: Array) -> Array:
    """The reference reads an unsigned index as signed. Past the table's end, all indices are alike."""
    if indices.dtype.kind != "u" or indices.max(initial=0) <= (most := np.iinfo(indices.dtype).max // 2):
        return indices
    if max(table.shape, default=0) > most:
        raise Unsupported("has an unsigned index that StableHLO's reference interpreter takes for negative")
    return np.asarray(np.minimum(indices, indices.dtype.type(most)))

"""Where the reference interpreter decides what StableHLO's specification leaves open, or departs from it."""

import numpy as np

from workbench.extend import Array, Op, Unsupported, Value, element_type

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


def misstated_type(op: Op) -> str | None:
    """The element type of the first comparison that orders it by the other signedness, as the verifier lets it."""
    for inner in (inner for inner in op.walk() if "compare_type" in inner.attributes):
        stated, type_ = inner.attributes["compare_type"], element_type(inner.operands[0].type)
        is_unsigned = type_.startswith("ui") or type_ == "i1"
        is_misstated = "SIGNED" in stated and ("UNSIGNED" in stated) != is_unsigned
        is_order = not inner.attributes["comparison_direction"].endswith(("EQ>", "NE>"))
        if is_misstated and is_order:
            return type_
    return None


def require_alike_in_either_sign(type_: str, arrays: list[Array]) -> None:
    """Implementations go by the type, or by what the comparison states."""
    if any(map(_has_top_bit, arrays)):
        raise Unsupported(f"compares {type_} as if it had the other signedness", obstacle="unspecified")


def lawless(op: Op, arrays: list[Array]) -> str:
    """Why the order in which an implementation works decides the result, if it does."""
    if op.name == "stablehlo.sort" and not _is_an_order(op):
        return f"{op.name} has a comparator that may be no order, so that the algorithm decides the result"
    if op.name in ("stablehlo.reduce", "stablehlo.reduce_window") and _is_no_monoid(op, arrays):
        return f"{op.name} has a body and an initial value that make its result depend on the schedule"
    return ""


def _is_an_order(sort: Op) -> bool:
    """Whether the two sides meet only in comparisons, of keys that are made in the same way."""
    block = sort.regions[0].blocks[0]
    keys: dict[Value, object] = {value: at // 2 for at, value in enumerate(block.arguments)}
    sides = {value: {at % 2} for at, value in enumerate(block.arguments)}
    for op in block.ops:
        own = [sides.get(value, set()) for value in op.operands]
        made_of = [keys.get(value, value) for value in op.operands]
        both = set[int]().union(*own)
        is_comparison = op.name == "stablehlo.compare" and made_of[0] == made_of[1] and own[0] != own[1]
        if len(both) == 2 and not is_comparison and any(len(each) == 1 for each in own):
            return False
        for at, result in enumerate(op.results):
            keys[result], sides[result] = hash((op.name, at, *op.attributes.items(), *made_of)), both
    return len(both) == 2


def _is_no_monoid(op: Op, arrays: list[Array]) -> bool:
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


def _has_top_bit(array: Array) -> bool:
    return array.dtype.kind in "biu" and bool(
        (array if array.dtype == bool else array >> 8 * array.itemsize - 1).any()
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

"""The ops of TOSA that scale integers or look them up."""

from typing import Any

import numpy as np

from workbench.execute.interpreter.core.operands import listed
from workbench.execute.interpreter.core.stops import Unsupported
from workbench.execute.interpreter.rules.tosa import doubtful, tosa_rule
from workbench.execute.interpreter.values.elementwise import Site, inheriting
from workbench.execute.interpreter.values.integers import lowest, unsigned, wrapped
from workbench.execute.interpreter.values.model import Scalar, Tensor, known
from workbench.ir.attributes import Array, integer


def _read_as(array: Array, type_: Scalar, is_unsigned: bool) -> Array:
    return (unsigned(array, type_) if is_unsigned else array).astype(object)


@tosa_rule(
    "rescale",
    honours=(
        "scale32",
        "rounding_mode",
        "per_channel",
        "input_unsigned",
        "output_unsigned",
        "input_zp",
        "output_zp",
        "multiplier",
        "shift",
        "double_round",
    ),
)
def _rescale(site: Site, value: Tensor, *operands: Tensor) -> Tensor:
    attributes = site.op.attributes
    mode = attributes.get("rounding_mode", "")
    if "INEXACT" in mode:
        raise Unsupported("leaves its rounding to the target")
    from_unsigned, to_unsigned = (
        attributes.get(f"{side}_unsigned") == "true" for side in ("input", "output")
    )
    if operands:
        multiplier, shift, zero, new_zero = (known(each, "a scale") for each in operands)
        zero, new_zero = (
            _read_as(zero, site.source, from_unsigned),
            _read_as(new_zero, site.result, to_unsigned),
        )
    else:
        multiplier, shift = (np.array(listed(site.op, name)) for name in ("multiplier", "shift"))
        zero, new_zero = (integer(attributes[name]) for name in ("input_zp", "output_zp"))
    centred = _read_as(value.data, site.source, from_unsigned) - zero
    by = np.clip(shift, 2, 62).astype(object)
    twice = attributes["scale32"] == "true" and ("DOUBLE" in mode or attributes.get("double_round") == "true")
    nudge = np.where(twice & (by > 31), np.where(centred >= 0, 1 << 30, -(1 << 30)), 0)
    scaled = ((centred * multiplier.astype(object) + (1 << (by - 1)) + nudge) >> by) + new_zero
    low = 0 if to_unsigned else lowest(site.result)
    result = wrapped(np.clip(scaled, low, low + (1 << site.result.width) - 1), site.result)
    unclear: Any = (by != shift) | (multiplier < 0) | (abs(scaled) >= 1 << 31) | (abs(centred) >= 1 << 31)
    shape = value.shape
    outcome = inheriting(site, result.reshape(shape), value)
    return doubtful(site, outcome, unclear.reshape(shape), "is out of range")


@tosa_rule("table")
def _table(site: Site, value: Tensor, table: Tensor) -> Tensor:
    entries, index = known(table, "a table").astype(np.int64), value.data.astype(np.int64)
    if (site.source.width, entries.size) == (8, 256):
        return inheriting(site, wrapped(entries[index + 128], site.result), value)
    if (site.source.width, entries.size) != (16, 513):
        raise Unsupported("has a table of a size that TOSA does not define")
    base, following = entries[(index >> 7) + 256], entries[(index >> 7) + 257]
    return inheriting(site, wrapped((base << 7) + (following - base) * (index & 127), site.result), value)

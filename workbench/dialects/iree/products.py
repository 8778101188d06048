"""The attention ops of `iree_linalg_ext`, and the microkernel for packed matrices."""

import string
from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.dialects.iree.operands import (
    Shaped,
    array_of,
    flags_of,
    given_to,
    require_alike,
    shape_of,
    stored,
    tensor_of,
)
from workbench.dialects.iree.rules import Site, rule
from workbench.extend import (
    Tensor,
    Unsupported,
    items,
    known,
    marked,
    split_commas,
    unquote,
)

#: The flag with which the mmt4d microkernel adds to its output.
_ACCUMULATE = 0x100
#: The low byte of its flags names the types. In one of them the right operand has 4 unsigned bits.
_TYPES, _UNSIGNED_NIBBLES, _LAST_TYPES = 0xFF, 0x08, 0x0A


def _subscripts(site: Site) -> list[str]:
    """Each indexing map as letters for einsum."""
    results = [split_commas(text[text.rindex("(") + 1 : -2]) for text in items(site["indexing_maps"])]
    if not all(name[0] == "d" and name[1:].isdecimal() for names in results for name in names):
        raise Unsupported("has an indexing map that is no permutation")
    return ["".join(string.ascii_letters[int(name[1:])] for name in names) for names in results]


def _require_one_size_each(site: Site, maps: Sequence[str]) -> None:
    sizes: dict[str, int] = {}
    for letters, value in zip(maps, site.scope.getter(site.op.operands)(site.frame), strict=True):
        shape = shape_of(value) if letters else ()
        require_alike(shape, list(map(sizes.setdefault, letters, shape)))


def _along(array: np.ndarray, own: str, wanted: str) -> np.ndarray:
    """With its axes in another order, and one of size 1 for each that it lacks."""
    ordered = np.einsum(f"{own}->{''.join(axis for axis in wanted if axis in own)}", array)
    return np.expand_dims(ordered, [at for at, axis in enumerate(wanted) if axis not in own])


@rule("iree_linalg_ext.attention", "vvvvVv", "indexing_maps decomposition_config")
def _attention(
    site: Site, query: Shaped, key: Shaped, value: Shaped, scale: Any, masks: list[Shaped], output: Shaped
) -> Tensor:
    weighted, _, total, rows = _attend(site, query, key, value, scale, masks, None)
    out = _subscripts(site)[-1]
    return given_to(site, output, weighted / _along(total, rows, out))


@rule("iree_linalg_ext.online_attention", "vvvvVvvv", "indexing_maps decomposition_config")
def _online_attention(
    site: Site, query: Shaped, key: Shaped, value: Shaped, scale: Any, masks: list[Shaped], *outputs: Shaped
) -> list[Tensor]:
    out, of_peak, of_total = _subscripts(site)[-3:]
    so_far, old_peak, old_total = (array_of(site, each).astype(np.float64) for each in outputs)
    weighted, peak, total, rows = _attend(site, query, key, value, scale, masks, (old_peak, of_peak))
    fade = np.exp(_along(old_peak, of_peak, rows) - peak)
    total = total + fade * _along(old_total, of_total, rows)
    arrays = (
        weighted + _along(fade, rows, out) * so_far,
        _along(peak, rows, of_peak),
        _along(total, rows, of_total),
    )
    return [given_to(site, output, array) for output, array in zip(outputs, arrays, strict=True)]


def _attend(
    site: Site,
    query: Shaped,
    key: Shaped,
    value: Shaped,
    scale: Any,
    masks: list[Shaped],
    least: tuple[np.ndarray, str] | None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, str]:
    """The values weighted by exp(score - peak); the peak and the sum of weights of each row; and the rows' axes."""
    if len(site.op.regions[0].blocks[0].ops) != 1:
        raise Unsupported("changes its scores in its region")
    maps = _subscripts(site)
    _require_one_size_each(site, maps)
    (q, k, v), out = maps[:3], maps[4 + len(masks)]
    rows, keys = (
        "".join(a for a in dict.fromkeys(q + k) if a in out),
        "".join(a for a in k if a in v and a not in out),
    )
    queries, table, values = (array_of(site, each).astype(np.float64) for each in (query, key, value))
    site.machine.budget.reserve([*queries.shape, *(table.shape[k.index(axis)] for axis in keys)])
    scores = np.einsum(f"{q},{k}->{rows}{keys}", queries, table) * known(scale, "a scale")
    for each in masks:
        mask = array_of(site, each)
        is_boolean = mask.dtype.kind in "bi"
        mask = _along(flags_of(mask) if is_boolean else mask, maps[4], rows + keys)
        scores = np.where(mask, scores, -np.inf) if is_boolean else scores + mask
    last = tuple(range(len(rows), scores.ndim))
    peak = scores.max(axis=last, initial=np.finfo(np.float32).min)
    peak = np.maximum(peak, _along(*least, rows)) if least else peak
    weights = np.exp(scores - np.expand_dims(peak, last))
    return np.einsum(f"{rows}{keys},{v}->{out}", weights, values), peak, weights.sum(axis=last), rows


@rule("iree_codegen.ukernel.generic", "VVN", "u_kernel_fn_name fn_def_attrs strided_dims")
def _microkernel(site: Site, inputs: list[Shaped], outputs: list[Shaped], scalars: list[int]) -> list[Any]:
    if (name := unquote(site["u_kernel_fn_name"])) != "iree_uk_mmt4d":
        raise Unsupported(f"calls the microkernel {name}, which the interpreter does not know")
    (output,), (left, right) = outputs, (tensor_of(site, each) for each in inputs)
    if scalars[:6] != [
        left.shape[0],
        right.shape[0],
        left.shape[1],
        left.shape[2],
        right.shape[2],
        left.shape[3],
    ]:
        raise Unsupported("gives the microkernel other sizes than its operands have")
    if (types := scalars[6] & _TYPES) > _LAST_TYPES:
        raise Unsupported("gives the microkernel types that the interpreter does not know")
    right = Tensor(right.data & 0xF, right.marks) if types == _UNSIGNED_NIBBLES else right
    start = tensor_of(site, output)
    wide = np.int64 if start.data.dtype.kind == "i" else np.float64
    site.machine.budget.reserve(left.shape + right.shape[:1])
    product = np.einsum("mkac,nkbc->mnab", left.data.astype(wide), right.data.astype(wide))
    # Padding may be undefined, and spoils only its own rows and columns.
    rows, columns = (np.abs(side.all_marks()).max(axis=(1, 3), initial=0) for side in (left, right))
    marks = np.maximum(rows[:, None, :, None], columns[None, :, None, :])
    if scalars[6] & _ACCUMULATE:
        product, marks = product + start.data.astype(wide), np.where(marks, marks, start.all_marks())
    result = stored(site, output, marked(product.astype(start.data.dtype), marks))
    return [result, 0][-len(site.op.results) :]

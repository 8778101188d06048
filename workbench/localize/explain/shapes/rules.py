"""The shapes that ops demand of their operands and results. A new op is one entry in `_RULES`."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from workbench.ir.affine import Dimension, affine_map
from workbench.ir.attributes import integers, items
from workbench.ir.scan import ParseError
from workbench.ir.tree import Op, Value
from workbench.ir.types import shaped
from workbench.localize.explain.shapes.model import Shape, ShapeCheck, shape_text

Checks = Iterator[ShapeCheck]

#: How MLIR writes a dynamic size in an attribute.
_DYNAMIC = -(1 << 63)


def shape_of(value: Value) -> Shape | None:
    parts = shaped(value.type)
    return parts.shape if parts else None


def shape_checks(op: Op) -> tuple[ShapeCheck, ...]:
    """The shapes that do not fit."""
    rule = _indexed if "indexing_maps" in op.attributes else _RULES.get(op.name)
    found: list[ShapeCheck] = []
    for step in (rule, _results_like_inits):
        try:
            found.extend(step(op) if step else ())
        except (LookupError, ParseError):
            continue  # The op is invalid in more than its shapes, and the verifier's message says how.
    return tuple(found)


def _ranked(value: Value) -> Shape:
    parts = shaped(value.type)
    if parts and parts.shape is None:
        raise LookupError(value.type)
    return shape_of(value) or ()


def _compare(op: Op, value: Value | int, expected: Sequence[int | None], because: str) -> Checks:
    """Hold a result, or the operand of this number, against a shape."""
    if isinstance(value, int):
        subject, actual = f"operand {value}", _ranked(op.operands[value])
    else:
        subject, actual = "the result" if len(op.results) == 1 else f"result {value.index}", _ranked(value)
    if len(expected) != len(actual):
        yield ShapeCheck(subject, tuple(expected), actual, tuple(range(len(actual))), because)
    elif wrong := tuple(d for d, sizes in enumerate(zip(expected, actual, strict=True)) if _clash(*sizes)):
        yield ShapeCheck(subject, tuple(expected), actual, wrong, because)


def _clash(one: int | None, other: int | None) -> bool:
    return one is not None and other is not None and one != other


def _product(sizes: Sequence[int | None]) -> int | None:
    return None if None in sizes else math.prod(size or 0 for size in sizes)


def _sizes(op: Op, name: str) -> Shape:
    return tuple(None if size == _DYNAMIC else size for size in integers(op.attributes[name]))


def _output(op: Op) -> Value | int:
    """Ops in destination-passing style write to their second operand."""
    return 1 if op.dialect == "linalg" or op.name in ("tensor.pack", "tensor.unpack") else op.results[0]


def _results_like_inits(op: Op) -> Checks:
    if op.dialect == "linalg" and op.name not in ("linalg.pack", "linalg.unpack"):
        first = len(op.operands) - len(op.results)
        for index, result in enumerate(op.results if first >= 0 else (), first):
            yield from _compare(op, result, _ranked(op.operands[index]), f"the shape of operand {index}")


def _transpose(op: Op) -> Checks:
    text = op.attributes.get("perms") or op.attributes["permutation"]
    if text.startswith("affine_map"):
        order = [result.position for result in affine_map(text).results if isinstance(result, Dimension)]
    else:
        order = integers(text)
    source = _ranked(op.operands[0])
    if sorted(order) == list(range(len(source))):
        yield from _compare(
            op, _output(op), [source[d] for d in order], f"{shape_text(source)} permuted by {order}"
        )


def _loops(op: Op, values: Sequence[Value | int], indices: Sequence[Sequence[object]]) -> Checks:
    """Dimensions with the same index must agree. The first to have it sets its size; None is free."""
    known: dict[object, tuple[int, str]] = {}
    for value, names in zip(values, indices, strict=False):
        shape = _ranked(op.operands[value] if isinstance(value, int) else value)
        fits = len(shape) == len(names)
        expected = [known[n][0] if n in known else shape[d] if fits else None for d, n in enumerate(names)]
        reasons = [
            known[n][1] for d, n in enumerate(names) if fits and n in known and _clash(known[n][0], shape[d])
        ]
        yield from _compare(
            op, value, expected, f"to match {' and '.join(reasons)}" if fits else "by its indices"
        )
        for d, (name, size) in enumerate(zip(names, shape, strict=False)):
            if fits and name is not None and size is not None:
                known.setdefault(name, (size, f"dimension {d} of operand {value}"))


def _indexed(op: Op) -> Checks:
    maps = [affine_map(text) for text in items(op.attributes["indexing_maps"])]
    indices = [
        [result if isinstance(result, Dimension) else None for result in each.results] for each in maps
    ]
    yield from _loops(op, range(len(op.operands)), indices)


def _contraction(indices: str, op: Op) -> Checks:
    yield from _loops(op, [0, 1, 2 if op.dialect == "linalg" else op.results[0]], indices.split(","))


def _dot_general(op: Op) -> Checks:
    fields = dict(re.findall(r"(\w+)_dimensions = (\[[^\]]*\])", op.attributes["dot_dimension_numbers"]))
    indices: list[list[tuple[str, int]]] = []
    for side, value in zip(("lhs", "rhs"), op.operands, strict=False):
        indices.append([(side, d) for d in range(len(_ranked(value)))])
        for role in ("batching", "contracting"):
            for number, d in enumerate(integers(fields.get(f"{side}_{role}", "[]"))):
                indices[-1][d] = (role, number)
    batch = sorted(index for index in indices[0] if index[0] == "batching")
    free = [index for index in indices[0] + indices[1] if index[0] in ("lhs", "rhs")]
    yield from _loops(op, [0, 1, op.results[0]], [*indices, batch + free])


def _broadcast(op: Op) -> Checks:
    source, target = _ranked(op.operands[0]), _ranked(op.operands[1])
    added = integers(op.attributes["dimensions"])
    rest = iter(source)
    same_rank = len(target) == len(source) + len(added)
    expected = [
        (target[d] if same_rank else None) if d in added else next(rest, None)
        for d in range(len(source) + len(added))
    ]
    yield from _compare(op, 1, expected, f"{shape_text(source)} with new dimensions at {added}")


def _stretch(op: Op) -> Checks:
    """A broadcast in which a size of 1 may grow."""
    source, expected = _ranked(op.operands[0]), list(_ranked(op.results[0]))
    if "broadcast_dimensions" in op.attributes:
        places = integers(op.attributes["broadcast_dimensions"])
    else:
        expected = [None] * (len(source) - len(expected)) + expected
        places = list(range(len(expected) - len(source), len(expected)))
    for size, d in zip(source, places, strict=False):
        expected[d] = expected[d] if size == 1 else size
    yield from _compare(op, op.results[0], expected, f"{shape_text(source)} placed at dimensions {places}")


def _regroup(op: Op) -> Checks:
    groups = [integers(group) for group in items(op.attributes["reassociation"])]
    expands = op.name.endswith("expand_shape")
    fine = _ranked(op.results[0] if expands else op.operands[0])
    expected = [_product([fine[d] for d in group]) for group in groups]
    yield from _compare(
        op, 0 if expands else op.results[0], expected, f"{shape_text(fine)} grouped as {groups}"
    )
    if "static_output_shape" in op.attributes:
        yield from _compare(op, op.results[0], _sizes(op, "static_output_shape"), "its output_shape")


def _reshape(op: Op) -> Checks:
    """Only the number of elements is fixed, so the expected shape is one of several that would do."""
    source, target = _ranked(op.operands[0]), _ranked(op.results[0])
    count = _product(source)
    if count is None or not _clash(count, _product(target)):
        return
    expected: Shape = (count,)
    for d in range(len(target)):
        others = _product(target[:d] + target[d + 1 :])
        if others and count % others == 0:
            expected = (*target[:d], count // others, *target[d + 1 :])
    because = f"or any other shape with the {count} elements of {shape_text(source)}"
    yield from _compare(op, op.results[0], expected, because)


def _slice(op: Op) -> Checks:
    inserts = "insert" in op.name
    sizes, whole = _sizes(op, "static_sizes"), _ranked(op.operands[inserts])
    tile = _ranked(op.operands[0] if inserts else op.results[0])
    expected = list(sizes)
    for d in range(len(sizes)):  # A slice may drop dimensions of size 1.
        while len(expected) > len(tile) and expected[d : d + 1] == [1] and tile[d : d + 1] != (1,):
            del expected[d]
    yield from _compare(op, 0 if inserts else op.results[0], expected, "the sizes of the slice")
    needed = list(whole)
    spans = zip(_sizes(op, "static_offsets"), sizes, _sizes(op, "static_strides"), whole, strict=False)
    for d, (offset, size, stride, room) in enumerate(spans):
        if offset is not None and size and stride is not None and room is not None:
            needed[d] = max(room, offset + (size - 1) * stride + 1)
    if wrong := tuple(d for d in range(len(whole)) if needed[d] != whole[d]):
        yield ShapeCheck(
            f"operand {int(inserts)}", tuple(needed), whole, wrong, "to hold the slice", at_least=True
        )


def _bounded_slice(op: Op) -> Checks:
    bounds = (integers(op.attributes[name]) for name in ("start_indices", "limit_indices", "strides"))
    expected = [
        len(range(start, end, step)) if step else None for start, end, step in zip(*bounds, strict=False)
    ]
    yield from _compare(op, op.results[0], expected, "the bounds of the slice")


def _vector_slice(op: Op) -> Checks:
    sizes = _sizes(op, "sizes")
    yield from _compare(
        op, op.results[0], sizes + _ranked(op.operands[0])[len(sizes) :], "the sizes of the slice"
    )


def _pack(op: Op) -> Checks:
    unpacks = op.name.endswith("unpack")
    plain, tiles = _ranked(op.operands[unpacks]), _sizes(op, "static_inner_tiles")
    places = integers(op.attributes["inner_dims_pos"])
    outer = list(plain)
    for d, tile in zip(places, tiles, strict=False):
        size = outer[d]
        outer[d] = -(-size // tile) if size is not None and tile else None
    order = integers(op.attributes.get("outer_dims_perm", "[]")) or range(len(outer))
    because = f"{shape_text(plain)} in tiles of {shape_text(tiles)} along {places}"
    yield from _compare(op, int(not unpacks), [*(outer[d] for d in order), *tiles], because)


def _for_each(rule: Callable[[Op], Checks], names: str) -> dict[str, Callable[[Op], Checks]]:
    return dict.fromkeys(names.split(), rule)


_CONTRACTIONS = {
    "linalg.dot": "k,k,",
    "linalg.matvec": "mk,k,m",
    "linalg.vecmat": "k,kn,n",
    "linalg.matmul": "mk,kn,mn",
    "linalg.matmul_transpose_a": "km,kn,mn",
    "linalg.matmul_transpose_b": "mk,nk,mn",
    "linalg.batch_matvec": "bmk,bk,bm",
    "linalg.batch_vecmat": "bk,bkn,bn",
    "linalg.batch_matmul": "bmk,bkn,bmn",
    "linalg.batch_matmul_transpose_a": "bkm,bkn,bmn",
    "linalg.batch_matmul_transpose_b": "bmk,bnk,bmn",
    "linalg.batch_reduce_matmul": "bmk,bkn,mn",
    "linalg.mmt4d": "MKmk,NKnk,MNmn",
    "linalg.batch_mmt4d": "bMKmk,bNKnk,bMNmn",
    "tosa.matmul": "bmk,bkn,bmn",
}
_RULES: dict[str, Callable[[Op], Checks]] = {
    **{name: partial(_contraction, indices) for name, indices in _CONTRACTIONS.items()},
    **_for_each(
        _transpose, "linalg.transpose memref.transpose vector.transpose tosa.transpose stablehlo.transpose"
    ),
    **_for_each(_stretch, "vector.broadcast stablehlo.broadcast_in_dim"),
    **_for_each(
        _regroup, "tensor.collapse_shape tensor.expand_shape memref.collapse_shape memref.expand_shape"
    ),
    **_for_each(_reshape, "tensor.reshape memref.reshape vector.shape_cast tosa.reshape stablehlo.reshape"),
    **_for_each(
        _slice, "tensor.extract_slice tensor.insert_slice tensor.parallel_insert_slice memref.subview"
    ),
    **_for_each(_pack, "linalg.pack linalg.unpack tensor.pack tensor.unpack"),
    "linalg.broadcast": _broadcast,
    "stablehlo.dot_general": _dot_general,
    "stablehlo.slice": _bounded_slice,
    "vector.extract_strided_slice": _vector_slice,
}

"""The strides and offset that a memref type states."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from workbench.execute.interpreter.core.stops import Faulted, Unsupported
from workbench.execute.interpreter.values.model import shape_text
from workbench.ir.affine import Dimension, affine_map, linear
from workbench.ir.types import ShapedType, shaped


@dataclass(frozen=True)
class Layout:
    """None stands for a dynamic number."""

    strides: tuple[int | None, ...]
    offset: int | None


def shaped_type(type_: str) -> ShapedType:
    parts = shaped(type_)
    if parts is None:
        raise Unsupported(f"uses the type {type_[:80]} where a tensor, vector or memref is expected")
    return parts


@lru_cache(4096)
def static_shape(type_: str) -> tuple[int, ...]:
    """The shape of a static type. That of a scalar is empty."""
    parts = shaped(type_)
    return () if parts is None else filled_shape(type_)


@lru_cache(1024)
def filled_shape(type_: str, *dynamic: int) -> tuple[int, ...]:
    shape = shaped_type(type_).shape
    if shape is None or shape.count(None) != len(dynamic):
        raise Unsupported(f"does not give the sizes of {type_[:80]}")
    given = iter(dynamic)
    return tuple(next(given) if size is None else size for size in shape)


def fits(shape: Sequence[int], type_: str) -> bool:
    stated = shaped_type(type_).shape
    if stated is None:
        return True
    return len(stated) == len(shape) and all(a in (None, b) for a, b in zip(stated, shape, strict=True))


def require_fit(shape: Sequence[int], type_: str) -> None:
    if not fits(shape, type_):
        raise Faulted("undefined", f"gives the type {type_} to a value of {shape_text(shape)}")


def row_major(sizes: Sequence[int]) -> tuple[int, ...]:
    strides, stride = [], 1
    for size in reversed(sizes):
        strides.append(stride)
        stride *= size
    return tuple(reversed(strides))


@lru_cache(4096)
def layout_of(type_: str) -> Layout | None:
    """None for an unranked type, and for a layout map that is not strided: it only hides where data is."""
    parts = shaped_type(type_)
    if parts.shape is None:
        return None
    if strided := parts.strided:
        return Layout(*strided)
    if parts.extras and parts.extras[0].startswith("affine_map<"):
        return _from_map(parts.extras[0])
    strides = row_major([size or 0 for size in parts.shape])
    return Layout(tuple(stride or None for stride in strides), 0)


def _from_map(text: str) -> Layout | None:
    layout = affine_map(text)
    terms = linear(layout.results[0]) if len(layout.results) == 1 and not layout.symbols else None
    if terms is None:
        return None
    return Layout(tuple(terms[0].get(Dimension(at), 0) for at in range(layout.dimensions)), terms[1])


@lru_cache(1024)
def placement(type_: str, sizes: tuple[int, ...]) -> tuple[int, tuple[int, ...], int]:
    """The offset, strides and number of cells of a new buffer. What the type leaves open is dense."""
    layout = layout_of(type_) or Layout((None,) * len(sizes), 0)
    strides = list(layout.strides)
    span = 1 + sum(abs(s or 0) * max(size - 1, 0) for s, size in zip(strides, sizes, strict=True))
    for axis in reversed(range(len(sizes))):
        if strides[axis] is None:
            strides[axis], span = span, span * max(sizes[axis], 1)
    found = tuple(stride or 0 for stride in strides)
    low, high = reach(0, sizes, found)
    offset = -low if layout.offset is None else layout.offset
    if offset + low < 0:
        raise Unsupported(f"needs a buffer of type {type_[:80]}, which starts before its own memory")
    return offset, found, 0 if 0 in sizes else offset + high + 1


def reach(offset: int, sizes: Sequence[int], strides: Sequence[int]) -> tuple[int, int]:
    """The lowest and the highest cell of a view that is not empty."""
    low = high = offset
    for size, stride in zip(sizes, strides, strict=True):
        if stride < 0:
            low += stride * max(size - 1, 0)
        else:
            high += stride * max(size - 1, 0)
    return low, high

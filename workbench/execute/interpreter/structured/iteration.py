"""The iteration space of a structured op, and how each operand is laid over it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from workbench.execute.interpreter.core.loops import points
from workbench.execute.interpreter.core.stops import Faulted, Unsupported
from workbench.execute.interpreter.values.model import Tensor, marked, shape_text
from workbench.ir.affine import AffineMap, Dimension, linear
from workbench.ir.attributes import Array

#: A box in the iteration space: one slice for each loop.
Tile = tuple[slice, ...]

_ALL = slice(None)


@dataclass(frozen=True)
class Indexing:
    """An indexing map, taken apart."""

    map: AffineMap
    #: For each result, the loop that it is, if it is just that.
    loops: tuple[int | None, ...]
    #: For each result, its factor for each loop and its constant. None if one result is not linear.
    terms: tuple[tuple[tuple[int, ...], int], ...] | None
    #: For each loop, whether a result may depend on it.
    uses: tuple[bool, ...]


@lru_cache(4096)
def indexing(index_map: AffineMap) -> Indexing:
    if index_map.symbols:
        raise Unsupported("has an indexing map with symbols")
    count = index_map.dimensions
    loops = tuple(result.position if isinstance(result, Dimension) else None for result in index_map.results)
    sums = [found for result in index_map.results if (found := linear(result))]
    if len(sums) < len(loops):
        return Indexing(index_map, loops, None, (True,) * count)
    terms = tuple(
        (tuple(factors.get(Dimension(at), 0) for at in range(count)), base) for factors, base in sums
    )
    return Indexing(
        index_map, loops, terms, tuple(any(factors[at] for factors, _ in terms) for at in range(count))
    )


def loop_sizes(indexings: Sequence[Indexing], shapes: Sequence[Sequence[int]]) -> tuple[int, ...]:
    """Each loop is as long as the dimensions that it indexes, and these have to agree."""
    sizes: dict[int, tuple[int, int]] = {}
    for operand, (operand_indexing, shape) in enumerate(zip(indexings, shapes, strict=True)):
        for loop, size in zip(operand_indexing.loops, shape, strict=True):
            if loop is not None and sizes.setdefault(loop, (size, operand))[0] != size:
                expected, first = sizes[loop]
                raise Faulted(
                    "out-of-bounds" if size < expected else "undefined",
                    f"has a loop of {expected} by operand {first}, but of {size} by operand {operand}",
                )
    return tuple(sizes[loop][0] for loop in range(indexings[0].map.dimensions))


def whole(sizes: Sequence[int]) -> Tile:
    return tuple(slice(0, size) for size in sizes)


def tiles(outer: Tile, loops: Sequence[int], limit: int) -> Iterator[Tile]:
    """`outer`, cut in order along `loops`, which it spans from 0, into tiles of up to `limit` of their points."""
    sizes = [outer[loop].stop for loop in loops]
    if math.prod(sizes) <= limit:
        yield outer
        return
    lengths: list[int] = []
    for size in reversed(sizes):
        lengths.insert(0, max(1, min(size, limit)))
        limit //= size
    tile = list(outer)
    for corner in points([range(0, size, length) for size, length in zip(sizes, lengths, strict=True)]):
        for loop, first, length, size in zip(loops, corner, lengths, sizes, strict=True):
            tile[loop] = slice(first, min(first + length, size))
        yield tuple(tile)


def extents(tile: Tile) -> tuple[int, ...]:
    return tuple(part.stop - part.start for part in tile)


def loop_indices(tile: Tile, loop: int) -> Array:
    return np.arange(tile[loop].start, tile[loop].stop).reshape(-1, *[1] * (len(tile) - loop - 1))


class Access:
    """An operand with one axis for each loop. An axis that it does not depend on has size 1."""

    def __init__(self, operand: Tensor, how: Indexing, sizes: Sequence[int], verb: str) -> None:
        self._how = how
        self._verb = verb
        self._shape = operand.shape
        #: With linear indexing, a view over the whole iteration space. Otherwise the operand itself.
        self.tensor = operand
        if how.terms is None:
            return
        for axis, (factors, base) in enumerate(how.terms):
            if how.loops[axis] is None:
                spans = [factor * (size - 1) for factor, size in zip(factors, sizes, strict=True)]
                self._require(
                    axis, base + sum(min(it, 0) for it in spans), base + sum(max(it, 0) for it in spans)
                )
        self.tensor = operand.moved(lambda array: self._view(array, sizes))

    def _require(self, axis: int, low: int, high: int) -> None:
        if low < 0 or high >= self._shape[axis]:
            raise Faulted(
                "out-of-bounds",
                f"{self._verb} index {low if low < 0 else high} of dimension {axis} "
                f"of an operand of {shape_text(self._shape)}",
            )

    def _view(self, array: Array, sizes: Sequence[int]) -> Array:
        how = self._how
        shape = [size if used else 1 for size, used in zip(sizes, how.uses, strict=True)]
        if None not in how.loops and len(set(how.loops)) == len(how.loops):
            order = sorted(range(array.ndim), key=lambda axis: how.loops[axis] or 0)
            return array.transpose(order)[(*[_ALL if used else None for used in how.uses], ...)]
        terms = how.terms or ()
        strides = [
            sum(factors[loop] * stride for (factors, _), stride in zip(terms, array.strides, strict=True))
            for loop in range(len(sizes))
        ]
        return as_strided(array[tuple(slice(base, None) for _, base in terms)], shape, strides)

    def _index(self, tile: Tile) -> tuple[object, ...]:
        if self._how.terms is not None:
            return (*[part if used else _ALL for part, used in zip(tile, self._how.uses, strict=True)], ...)
        shape = extents(tile)
        found = self._how.map(*[loop_indices(tile, loop) for loop in range(len(tile))])
        for axis, index in enumerate(found):
            self._require(axis, np.min(index), np.max(index))
        return tuple(np.broadcast_to(index, shape) for index in found)

    def read(self, tile: Tile) -> Tensor:
        index: Any = self._index(tile)
        marks = self.tensor.marks
        return marked(self.tensor.data[index], None if marks is None else marks[index])

    def write(self, tile: Tile, value: Tensor) -> None:
        index: Any = self._index(tile)
        self.tensor.data[index] = value.data
        self.tensor.all_marks()[index] = 0 if value.marks is None else value.marks

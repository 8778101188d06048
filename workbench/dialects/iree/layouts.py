"""How a tensor lies in a buffer: row by row, or in the tiles that its encoding has been resolved to."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from workbench.dialects.iree.storage import Resource, bytes_for
from workbench.extend import (
    Faulted,
    Machine,
    Op,
    Scalar,
    Tensor,
    Unsupported,
    filled_shape,
    integers,
    shaped,
)

_TILES = re.compile(
    r"#iree_encoding\.layout<\[#iree_cpu\.\w+<configuration = \{encoding_info = \{innerDimsPos = (\[[\d, ]*\]), "
    r"innerTileSizes = (\[[\d, ]*\]), outerDimsPerm = (\[[\d, ]*\])\}\}>\]>"
)
#: An encoding that is not resolved yet says what a tensor is for, and leaves its layout open.
_PLAIN = re.compile(r"#iree_encoding\.(?:encoding<|identity$|layout<\[#iree_encoding\.identity\w*(?:<>)?\]>)")


@dataclass(frozen=True)
class Layout:
    shape: tuple[int, ...]
    element: Scalar
    #: As in linalg.pack.
    tiled: tuple[int, ...] = ()
    tiles: tuple[int, ...] = ()
    outer_order: tuple[int, ...] = ()
    encoding: str = ""

    @classmethod
    def of(cls, machine: Machine, type_: str, dims: Sequence[int] = ()) -> "Layout":
        parts = shaped(type_)
        shape, element = filled_shape(type_, *dims), machine.element(type_)
        if min(shape, default=0) < 0:
            raise Faulted("undefined", f"gives {type_[:80]} a negative size")
        machine.budget.require_room(shape)
        encoding = parts.extras[0] if parts and parts.kind == "tensor" and parts.extras else ""
        if not encoding or _PLAIN.match(encoding):
            return cls(shape, element)
        if not (found := _TILES.fullmatch(encoding)):
            raise Unsupported(
                f"uses the encoding {encoding[:80]}, whose layout the interpreter does not know"
            )
        tiled, tiles, order = (tuple(integers(text)) for text in found.groups())
        return cls(shape, element, tiled, tiles, order or tuple(range(len(shape))), encoding)

    @property
    def stored_shape(self) -> tuple[int, ...]:
        if not self.tiles:
            return self.shape
        return (*(self._split[2 * axis] for axis in self.outer_order), *self.tiles)

    @property
    def bytes(self) -> int:
        return bytes_for(math.prod(self.stored_shape), self.element)

    def type(self, *, encoded: bool) -> str:
        encoding = f", {self.encoding}" if encoded and self.encoding else ""
        return f"tensor<{''.join(f'{size}x' for size in self.shape)}{self.element.name}{encoding}>"

    @property
    def _split(self) -> list[int]:
        """For each axis, the number of its tiles and their size."""
        tiles = dict(zip(self.tiled, self.tiles, strict=True))
        return [
            n
            for axis, size in enumerate(self.shape)
            for n in (-(-size // tiles.get(axis, 1)), tiles.get(axis, 1))
        ]

    @property
    def _order(self) -> list[int]:
        whole = [axis for axis in range(len(self.shape)) if axis not in self.tiled]
        return [*(2 * axis for axis in self.outer_order), *(2 * axis + 1 for axis in (*self.tiled, *whole))]

    @property
    def _padded(self) -> list[int]:
        return [count * tile for count, tile in zip(self._split[::2], self._split[1::2], strict=True)]

    def packed(self, tensor: Tensor) -> Tensor:
        if tensor.shape != self.shape:
            raise Faulted(
                "undefined", f"takes a tensor of the shape {tensor.shape} for {self.type(encoded=False)}"
            )
        if not self.tiles:
            return tensor
        padding = [(0, full - size) for full, size in zip(self._padded, self.shape, strict=True)]
        padded = tensor.moved(lambda array: np.pad(array, padding))
        return padded.reshaped(self._split).transposed(self._order).reshaped(self.stored_shape)

    def unpacked(self, stored: Tensor) -> Tensor:
        if not self.tiles:
            return stored.reshaped(self.shape)
        split = stored.reshaped([self._split[axis] for axis in self._order])
        padded = split.transposed(np.argsort(self._order).tolist()).reshaped(self._padded)
        return padded.moved(lambda array: array[tuple(map(slice, self.shape))])

    def read(self, resource: Resource) -> Tensor:
        return self.unpacked(resource.read(math.prod(self.stored_shape), self.element))

    def holding(self, machine: Machine, maker: Op, tensor: Tensor, size: int | None = None) -> Resource:
        resource = Resource.new(machine, maker, self.bytes if size is None else size)
        resource.write(self.packed(tensor), self.element)
        return resource


def window(
    shape: Sequence[int], offsets: Sequence[int], sizes: Sequence[int], strides: Sequence[int] = ()
) -> tuple[slice, ...]:
    """The index of a slice, which must lie inside `shape`."""
    steps = strides or [1] * len(shape)
    for full, offset, size, step in zip(shape, offsets, sizes, steps, strict=True):
        if step < 1:
            raise Unsupported(f"has the stride {step}")
        if size < 0 or (size and 0 not in sizes and not 0 <= offset < full - (size - 1) * step):
            raise Faulted(
                "out-of-bounds",
                f"takes {list(sizes)} elements at {list(offsets)} of a tensor of {list(shape)}",
            )
    return tuple(
        slice(at, at + size * step, step) for at, size, step in zip(offsets, sizes, steps, strict=True)
    )

"""Memref descriptors, as compiled code lays them out."""

from __future__ import annotations

import ctypes
import struct
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class View:
    allocated: int
    aligned: int
    offset: int
    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    itemsize: int

    def extent(self) -> tuple[int, int]:
        """The first byte that the elements take, and the one after the last."""
        first = self.aligned + self.offset * self.itemsize
        if 0 in self.sizes:
            return first, first
        steps = [(size - 1) * self.strides[axis] * self.itemsize for axis, size in enumerate(self.sizes)]
        return first + sum(s for s in steps if s < 0), first + sum(s for s in steps if s > 0) + self.itemsize

    def array(self, dtype: Any = None) -> Any:
        """The elements, in place."""
        dtype = dtype or f"V{self.itemsize}"
        low, high = self.extent()
        if low == high:
            return np.empty(self.sizes, dtype)
        memory: Any = (ctypes.c_char * (high - low)).from_address(low)
        first = self.aligned + self.offset * self.itemsize - low
        return np.ndarray(self.sizes, dtype, memory, first, [step * self.itemsize for step in self.strides])


def ranked(address: int, rank: int, itemsize: int, index_bytes: int = 8) -> View:
    layout = f"QQ{1 + 2 * rank}{'q' if index_bytes == 8 else 'i'}"
    allocated, aligned, offset, *rest = struct.unpack(
        layout, ctypes.string_at(address, struct.calcsize(layout))
    )
    return View(allocated, aligned, offset, tuple(rest[:rank]), tuple(rest[rank:]), itemsize)


def unranked(address: int, itemsize: int) -> View:
    rank, descriptor = struct.unpack("qQ", ctypes.string_at(address, 16))
    return ranked(descriptor, rank, itemsize)

"""Keeps what traced code shows: copies of its buffers, and the notes that it writes itself."""

from __future__ import annotations

import contextlib
import ctypes
from collections.abc import Callable, Iterable
from ctypes import c_int64
from functools import partial
from typing import Any

from . import libc
from .descriptors import View
from .heap import Stop
from .library import Functions
from .sizes import NOTES_BYTES, TAP_PREFIX
from .spool import Spool


class Probes:
    _spool: Spool

    def __init__(self, checked: Callable[[View], View]) -> None:
        self.notes = libc.reserve(NOTES_BYTES, usable=True)
        self._checked = checked
        self._size = self._room = 0
        self._buffers: dict[int, dict[str, Any]] = {}

    def functions(self, wanted: Iterable[str]) -> Functions:
        """The name of a tap holds its number, and the rank and item size of its buffer."""
        functions: Functions = {}
        for name in (name for name in wanted if name.startswith(TAP_PREFIX)):
            number, rank, itemsize = map(int, name[len(TAP_PREFIX) :].split("_"))
            functions[name] = (partial(self._tap, number, rank, itemsize), None, *[c_int64] * (3 + 2 * rank))
        return functions

    def start(self, spool: Spool, header: bytes, size: int, room: int) -> None:
        """`size` bytes of notes go back, and copies of buffers as long as there is `room`."""
        ctypes.memmove(self.notes, header, len(header))
        self._spool = spool
        self._size, self._room = min(size, NOTES_BYTES), room

    def report(self) -> dict[str, Any]:
        return {"notes": ctypes.string_at(self.notes, self._size), "taps": self._buffers}

    def _tap(self, number: int, rank: int, itemsize: int, *descriptor: int) -> None:
        allocated, aligned, offset, *rest = descriptor
        view = View(allocated, aligned, offset, tuple(rest[:rank]), tuple(rest[rank:]), itemsize)
        self._buffers.pop(number, None)
        with contextlib.suppress(Stop):  # The program does not read it here, so this is no fault.
            array = self._checked(view).array()
            fits = array.nbytes <= self._room
            self._room -= array.nbytes * fits
            self._buffers[number] = {
                "shape": view.sizes,
                "data": self._spool.put(array) if fits else None,
                "address": aligned + offset * itemsize,
                "strides": [stride * itemsize for stride in view.strides],
                "time": c_int64.from_address(self.notes).value,
            }

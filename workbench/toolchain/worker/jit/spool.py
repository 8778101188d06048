"""Hands large arrays to the parent in a file. In a reply they would be copied six times on the way."""

from __future__ import annotations

import resource
from typing import Any

import numpy as np

_LARGE = 1 << 18


class Spool:
    def __init__(self, path: str) -> None:
        self._path, self._size = path, 0

    def put(self, array: Any) -> bytes | tuple[int, int]:
        """Its bytes, or their place and size in the file."""
        if array.nbytes < _LARGE:
            return bytes(array.tobytes())
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)  # The lower one is for what the code prints.
        resource.setrlimit(resource.RLIMIT_FSIZE, (limits[1], limits[1]))
        with open(self._path, "ab" if self._size else "wb") as file:
            file.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        self._size += array.nbytes
        return self._size - array.nbytes, array.nbytes

"""Files that the kernel makes and the browser saves. They go in pieces, since a bundle may hold gigabytes."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from workbench import scratch
from workbench.errors import WorkbenchError
from workbench.ir.attributes import Array
from workbench.views.wire import Json

_PIECE = 4 << 20


class Downloads:
    def __init__(self) -> None:
        self._ready: dict[str, Path] = {}

    def offer(self, name: str, write: Callable[[Path], object]) -> Json:
        """`Offer` of static/types.d.ts."""
        path = scratch.folder_of(self) / name
        try:
            write(path)
        except OSError as error:
            raise scratch.NoRoom(error.strerror) from None
        self._ready[path.parent.name] = path
        return {"id": path.parent.name, "name": name, "size": path.stat().st_size}

    def piece(self, offer: str, start: int) -> Array:
        """The file is removed with its last piece."""
        if offer not in self._ready:
            raise WorkbenchError("This file is gone. Save it again.")
        piece = np.fromfile(self._ready[offer], np.uint8, _PIECE, offset=start)
        if start + len(piece) == self._ready[offer].stat().st_size:
            self._ready.pop(offer).unlink()
        return piece

"""Files on the kernel's side: those that the browser sends, and those that the user can pick."""

import os
import re
from pathlib import Path

from workbench import scratch
from workbench.errors import WorkbenchError
from workbench.toolchain.inputs.source import MAX_MODULE_BYTES

_MOST_NAMES = 1000


class Uploads:
    """The files last as long as this object."""

    def __init__(self) -> None:
        self._begun: set[str] = set()

    def begin(self, name: str, size: int) -> str:
        """Make an empty file, in a folder of its own so that it can keep its name, and give its path."""
        if size > MAX_MODULE_BYTES:
            raise WorkbenchError(
                f"{name} is over the upload limit of {MAX_MODULE_BYTES >> 30} GiB. Type its path instead."
            )
        folder = scratch.folder_of(self)
        path = os.path.join(folder, re.sub(r"[/\\\0]", "_", name)[-60:].strip(".") or "upload")
        self._begun.add(path)
        self.append(path, b"")
        return path

    def append(self, path: str, piece: bytes | memoryview) -> None:
        if path not in self._begun:
            raise WorkbenchError("This upload was never begun. Upload the file again.")
        try:
            with open(path, "ab") as file:
                file.write(piece)
        except OSError as error:
            raise scratch.NoRoom(error.strerror) from None

    def shown_name(self, path: str) -> str:
        return Path(path).name if path in self._begun else path


def browse(typed: str) -> list[str]:
    """The paths that begin with `typed`, up to the next slash."""
    folder, start = os.path.split(typed)
    try:
        entries = list(os.scandir(os.path.expanduser(folder) or "."))
        names = [entry.name + "/" * entry.is_dir() for entry in entries if entry.name.startswith(start)]
    except (OSError, ValueError):
        return []
    return [os.path.join(folder, name) for name in sorted(names) if start or name[0] != "."][:_MOST_NAMES]

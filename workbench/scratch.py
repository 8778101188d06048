"""Temporary folders. Each has its process in its name, so that the next one can remove what a killed one left."""

import contextlib
import errno
import os
import platform
import re
import shutil
import tempfile
import weakref
import zlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from workbench.errors import WorkbenchError

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class NoRoom(WorkbenchError):
    """A temporary file cannot be written. That says nothing about the module or its passes."""

    def __init__(self, cause: object) -> None:
        place = tempfile.tempdir or "the temporary folder"
        super().__init__(f"Cannot write temporary files in {place}: {cause}. Free some space, or set TMPDIR.")


def check_room(last_words: str) -> None:
    """Raises NoRoom if a child that failed complains of a full disk."""
    for cause in map(os.strerror, _NO_ROOM):
        if cause in last_words:
            raise NoRoom(cause)


@contextlib.contextmanager
def folder() -> Iterator[Path]:
    """A folder that lasts for the block. A full disk inside the block raises NoRoom."""
    path = _new_folder()
    try:
        yield path
    except OSError as error:
        if error.errno in _NO_ROOM:
            raise NoRoom(error.strerror) from None
        raise
    finally:
        shutil.rmtree(path, ignore_errors=True)


def folder_of(owner: object) -> Path:
    """A folder that lasts as long as `owner`."""
    path = _new_folder()
    weakref.finalize(owner, _remove, path, os.getpid())
    return path


def shown_name(path: Path) -> str:
    """For messages. Nobody wants to read the path of a temporary copy, and text must be Unicode."""
    name = path.name if path.parent.name.startswith(_prefix()) else path
    return os.fsencode(name).decode(errors="replace")


def _remove(path: Path, maker: int) -> None:
    if os.getpid() == maker:  # A fork has a copy of the owner, and the original still needs the files.
        shutil.rmtree(path, ignore_errors=True)


def _new_folder() -> Path:
    try:
        _sweep(tempfile.gettempdir())
        return Path(tempfile.mkdtemp(prefix=f"{_prefix()}{os.getpid()}-"))
    except OSError as error:
        raise NoRoom(error.strerror) from None


@cache
def _prefix() -> str:
    """Machines and containers may share the folder, and each numbers its processes on its own."""
    place = platform.node()
    with contextlib.suppress(OSError):
        place += os.readlink("/proc/self/ns/pid")
    return f"workbench-{zlib.crc32(place.encode(errors='replace')):08x}-"


@cache
def _sweep(parent: str) -> None:
    import psutil

    ours = re.compile(rf"{_prefix()}(\d{{1,9}})-")
    with contextlib.suppress(OSError):
        for name in os.listdir(parent):
            if (found := ours.match(name)) and not psutil.pid_exists(int(found[1])):
                shutil.rmtree(os.path.join(parent, name), ignore_errors=True)

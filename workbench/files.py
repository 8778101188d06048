"""Reading the user's text files, and writing files so that a failure loses nothing."""

import codecs
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from workbench.errors import WorkbenchError

_FENCE = re.compile(r"^[ \t]*(`{3,}|~{3,})[\w+-]*[ \t]*\n(.*?)^[ \t]*\1[ \t]*$", re.M | re.S)


def read_bytes(path: Path, limit: int) -> bytes:
    """The content of a file or pipe of at most `limit` bytes."""
    try:
        if path.stat().st_size <= limit:
            with path.open("rb") as file:
                data = file.read() if path.is_file() else file.read(limit + 1)
            if len(data) <= limit:
                return data
    except OSError as error:
        raise WorkbenchError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    raise WorkbenchError(f"{path} is over the limit of {limit >> 20} MiB. Pass a smaller file.")


def encoding_of(start: bytes) -> str:
    """The encoding of a file that begins with these bytes. PowerShell writes UTF-16."""
    return "utf-16" if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"


def decode(data: bytes) -> str:
    """A file's text, cleaned as by `clean`."""
    return clean(data.decode(encoding_of(data), errors="replace"))


def clean(text: str) -> str:
    """Text with Unix line ends and without a Markdown fence around it. Line numbers stay as they were."""
    text = text.removeprefix("\ufeff")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if ("```" in text or "~~~" in text) and (fence := _FENCE.search(text)):
        return "\n" * text.count("\n", 0, fence.start(2)) + fence[2]
    return text


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path to write, which takes the place of `path` only if the block completes."""
    scratch = path.with_name(f".{path.name}.{secrets.token_hex(4)}.part")
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    except OSError as error:
        raise WorkbenchError(
            f"Cannot write {path}: {error.strerror}. Choose another place; nothing there was changed."
        ) from None
    finally:
        scratch.unlink(missing_ok=True)

"""Reading the user's text files, and writing files so that a failure loses nothing."""

import codecs
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from workbench.errors import WorkbenchError, did_you_mean
from workbench.long_text import has

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_FENCE = re.compile(r"^[ \t]*+(`{3,}+|~{3,}+)[ \t]*+([\w+-]*+)[ \t]*+$", re.M)


def read_bytes(path: Path, limit: int) -> bytes:
    """The content of a file or pipe of at most `limit` bytes."""
    try:
        if path.stat().st_size <= limit:
            with path.open("rb") as file:
                data = file.read() if path.is_file() else file.read(limit + 1)
            if len(data) <= limit:
                return data
    except OSError as error:
        raise WorkbenchError(f"Cannot read {path}: {error.strerror}.{path_advice(path)}") from None
    except ValueError:
        raise WorkbenchError(f"{str(path)[:200]!r} is not a path. Check it for stray characters.") from None
    raise WorkbenchError(f"{path} is over the limit of {limit >> 20} MiB. Pass a smaller file.")


def path_advice(path: Path) -> str:
    """For a path that did not open: a sentence with a leading space, which names files of like name."""
    is_listed = not os.path.exists(path) and os.path.isdir(path.parent) and os.access(path.parent, os.R_OK)
    names = os.listdir(path.parent) if is_listed else []
    return did_you_mean(path.name, names) or " Check the path."


def encoding_of(start: bytes) -> str:
    """The encoding of a file that begins with these bytes. PowerShell writes UTF-16."""
    return "utf-16" if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"


def decode(data: bytes) -> str:
    """A file's text, cleaned as by `clean`."""
    return clean(data.decode(encoding_of(data), errors="replace"))


def without_colour(text: str) -> str:
    return _COLOUR.sub("", text) if "\x1b" in text else text


def clean(text: str) -> str:
    """Text with Unix line ends, and without colour codes or a Markdown fence. Line numbers stay as they were."""
    text = without_colour(text.removeprefix("\ufeff"))
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if has(text, "```") or has(text, "~~~"):
        fences = _FENCE.finditer(text)
        first = next(fences, None)
        if first and (last := next((f for f in fences if f[1] == first[1] and not f[2]), None)):
            return "\n" * text.count("\n", 0, first.end()) + text[first.end() : last.start()]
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

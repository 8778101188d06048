"""Reading the user's files, as people really save them."""

import io
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import webencodings

from workbench.errors import WorkbenchError, did_you_mean
from workbench.long_text import has

#: The first member of a bundle. Its name tells a bundle from other zip files, even one that is cut off.
BUNDLE_MARK = "mlir-workbench-bundle.txt"
#: What a zip file raises when it is damaged, encrypted or packed in an unknown way.
UNREADABLE_ZIP = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    RuntimeError,
    ValueError,
    OverflowError,
    OSError,
)
_NAME_OFFSET = 30
_PIECE_BYTES = 1 << 20

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_FENCE = re.compile(r"^[ \t]*+(`{3,}+|~{3,}+)[ \t]*+([\w+-]*+)[^`\n]*+$", re.M)
#: How a module begins, after its comments: with an alias, or with an op that is no file name in a message.
MODULE = re.compile(
    r'\A(?:\s*+//[^\n]*+)*+\s*+(?:[#!][\w$.-]+ *=|%[\w$.:, %-]+=|"\w+\.[\w.]+"\(|module\b|\w+\.[\w.]+ +(?:\w+ +)?[@%{])'
)


class Corrupt(WorkbenchError):
    """A compressed file is cut off or damaged."""


def pieces(path: Path) -> Iterator[bytes]:
    """The content of a file or pipe, unpacked if it is compressed."""
    with _opened(path) as file:
        done = 0
        try:
            # A read that meets a cut gives nothing, so each is small beside what came before it.
            while piece := file.read(min(256 + done // 32, _PIECE_BYTES)):
                done += len(piece)
                yield piece
        except Exception as error:  # Each decompressor has errors of its own.
            raise Corrupt(f"{path} is cut off or damaged: {error}. Fetch it again.") from None


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    from xopen import xopen

    try:
        file = xopen(path.expanduser(), "rb", threads=0)
    except OSError as error:
        raise WorkbenchError(f"Cannot read {path}: {error.strerror}.{path_advice(path)}") from None
    except (ValueError, RuntimeError):
        raise WorkbenchError(f"{str(path)[:200]!r} is not a path. Check it for stray characters.") from None
    with file:
        yield file


def read_bytes(path: Path, limit: int) -> bytes:
    """At most `limit` bytes, once unpacked."""
    refuse_bundle(path)
    data = io.BytesIO()
    if not os.path.isfile(path) or path.stat().st_size <= limit:
        for piece in pieces(path):
            if data.write(piece) and data.tell() > limit:
                break
        else:
            return data.getvalue()
    raise WorkbenchError(f"{path} is over the limit of {limit >> 20} MiB. Pass a smaller file.")


def text_pieces(path: Path) -> Iterator[str]:
    """The text of a file of any size, with Unix line ends."""
    ends = io.IncrementalNewlineDecoder(None, translate=True)
    yield from map(ends.decode, webencodings.iter_decode(pieces(path), "utf-8")[0])
    yield ends.decode("", final=True)


def decode(data: bytes, wanted: re.Pattern[str] = MODULE) -> str:
    """A file's text, cleaned as by `clean`."""
    return clean(webencodings.decode(data, "utf-8")[0], wanted)


def without_colour(text: str) -> str:
    return _COLOUR.sub("", text) if "\x1b" in text else text


def clean(text: str, wanted: re.Pattern[str] = MODULE) -> str:
    """Text with Unix line ends and without colour codes. Line numbers stay as they were.

    Of Markdown, it is the first fenced block in which `wanted` is found, or else the first of all.
    """
    text = without_colour(text.removeprefix("\ufeff"))
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    blocks = list(_fenced(text)) if has(text, "```") or has(text, "~~~") else []
    if not blocks:
        return text
    start, end = next((block for block in blocks if wanted.search(text[slice(*block)])), blocks[0])
    return "\n" * text.count("\n", 0, start) + text[start:end]


def _fenced(text: str) -> Iterator[tuple[int, int]]:
    opening = None
    for fence in _FENCE.finditer(text):
        if opening is None:
            opening = fence
        elif fence[1].startswith(opening[1]) and not fence[2]:
            yield opening.end(), fence.start()
            opening = None


def is_bundle(path: Path) -> bool:
    """Whether a file is meant to be a bundle, whole or not, whatever its name."""
    if not os.path.isfile(path):
        return False
    try:
        with path.open("rb") as file:
            start = file.read(_NAME_OFFSET + len(BUNDLE_MARK))
            return start.startswith(b"PK") and (
                start[_NAME_OFFSET:] == BUNDLE_MARK.encode()
                or BUNDLE_MARK in zipfile.ZipFile(file).namelist()
            )
    except UNREADABLE_ZIP:
        return False


def refuse_bundle(path: Path) -> None:
    if is_bundle(path):
        raise WorkbenchError(
            f"{path} is a bundle. `workbench replay` runs it again, `workbench report` shows it as it was "
            "saved, and wb.load opens it in Python."
        )


def path_advice(path: Path) -> str:
    """For a path that did not open: a sentence with a leading space, which names files of like name."""
    is_listed = not os.path.exists(path) and os.path.isdir(path.parent) and os.access(path.parent, os.R_OK)
    names = os.listdir(path.parent) if is_listed else []
    return did_you_mean(path.name, names) or " Check the path."

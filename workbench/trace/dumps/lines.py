"""Streams the lines of a log, with its large constants taken out."""

import gzip
import io
import lzma
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, cast

from workbench import files
from workbench.errors import WorkbenchError
from workbench.ir.constants import INLINE_LIMIT, Constants
from workbench.monitor import Monitor

MAX_LINE_BYTES = 1 << 30
#: So much hex text is remembered, to know a constant again by comparing and not by hashing.
_REMEMBERED_BYTES = 256 << 20
_REPORT_BYTES = 4 << 20
_BUFFER_BYTES = 1 << 20
#: What a decompressor raises on a file that is cut off or damaged.
DAMAGED = (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile)


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """The content of a file or pipe, which may be compressed."""
    try:
        with ExitStack() as stack:
            file: IO[bytes] = stack.enter_context(path.open("rb", buffering=_BUFFER_BYTES))
            start = cast(io.BufferedReader, file).peek(6)
            if start.startswith(b"\x1f\x8b"):
                file = cast(IO[bytes], stack.enter_context(gzip.open(file)))
            elif start.startswith(b"\xfd7zXZ\0"):
                file = stack.enter_context(lzma.open(file))
            yield file
    except OSError as error:
        raise WorkbenchError(f"Cannot read {path}: {error.strerror or error}. Check the path.") from None


class LineReader:
    """A large inline constant becomes a reference, and so does the data of a resource: `name: "@digest"`."""

    def __init__(self, constants: Constants, monitor: Monitor) -> None:
        self.constants, self.monitor = constants, monitor
        #: Whether a compressed file ended before its end.
        self.damaged = False
        #: Whether the last line that was given had no line end.
        self.unended = False
        #: The data of resources, by the name that their lines now hold.
        self.resources = Constants()
        self._known: dict[tuple[int, bytes, bytes], tuple[bytes, bytes]] = {}
        self._remembered = self._read = self._reported = 0

    def lines(self, file: IO[bytes]) -> Iterator[str]:
        try:
            for raw in self._raw_lines(file):
                self._read += len(raw)
                self.unended = not raw.endswith(b"\n")
                if self._read - self._reported > _REPORT_BYTES:
                    self._reported = self._read
                    self.monitor.report("Reading the log", detail=f"{self._read >> 20} MiB")
                if len(raw) > 2 * INLINE_LIMIT:
                    raw = self._without_data(raw)
                # MLIR prints no no-break space, but a copy from a CI system's page has them.
                yield files.without_colour(
                    raw.decode(errors="replace").replace("\xa0", " ").rstrip(" \t\r\n")
                )
        except DAMAGED:
            self.damaged = True

    def _raw_lines(self, file: IO[bytes]) -> Iterator[bytes]:
        start = file.peek(3)[:3]  # type: ignore[attr-defined]
        if files.encoding_of(start) == "utf-16":
            yield from (line.encode() for line in io.TextIOWrapper(file, "utf-16", "replace"))
            return
        if start == b"\xef\xbb\xbf":
            file.read(3)
        while raw := file.readline(MAX_LINE_BYTES):
            if len(raw) == MAX_LINE_BYTES:
                raise WorkbenchError(
                    f"A line of the log is over the limit of {MAX_LINE_BYTES >> 20} MiB. Write the log again "
                    "with --mlir-elide-elementsattrs-if-larger=1000000."
                )
            yield raw

    def _without_data(self, raw: bytes) -> bytes:
        pieces: list[bytes] = []
        position = 0
        while (start := raw.find(b'"0x', position)) >= 0:
            end = raw.find(b'"', start + 3)
            if end < 0:  # The log is cut off here.
                return b"".join(pieces) + raw[position : start + 3]
            inline = raw.endswith(b"dense<", 0, start)
            is_data = end - start - 3 > 2 * INLINE_LIMIT and (inline or raw.endswith(b": ", 0, start))
            name = self._store(raw, start + 3, end, inline) if is_data else b""
            if not name:
                pieces.append(raw[position : end + 1])
            elif inline:
                pieces += [raw[position : start - 1], b"_resource<", name]
            else:
                pieces += [raw[position:start], b'"@', name, b'"']
            position = end + 1
        return b"".join(pieces) + raw[position:]

    def _store(self, raw: bytes, start: int, end: int, inline: bool) -> bytes:
        key = end - start, raw[start - 5 : start + 64], raw[end - 64 : end]
        if (known := self._known.get(key)) and raw.startswith(known[0], start):
            return known[1]
        digits = raw[start:end]
        try:
            data = bytes.fromhex(digits.decode())
        except ValueError:
            return b""
        name = (self.constants if inline else self.resources).add(data).encode()
        if self._remembered + len(digits) <= _REMEMBERED_BYTES:
            self._remembered += len(digits)
            self._known[key] = digits, name
        return name

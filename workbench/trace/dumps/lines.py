"""Streams the lines of a log, with its large constants taken out."""

from collections.abc import Iterable, Iterator

from workbench import files
from workbench.errors import WorkbenchError
from workbench.ir.constants import INLINE_LIMIT, Constants
from workbench.monitor import Monitor

MAX_LINE_BYTES = 1 << 30
#: So much hex text is remembered, to know a constant again by comparing and not by hashing.
_REMEMBERED_BYTES = 256 << 20
_REPORT_BYTES = 4 << 20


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
        self._known: dict[tuple[int, str, str], tuple[str, str]] = {}
        self._remembered = self._read = self._reported = 0

    def lines(self, pieces: Iterable[str]) -> Iterator[str]:
        for line in self._split(pieces):
            if len(line) > 2 * INLINE_LIMIT:
                line = self._without_data(line)
            # MLIR prints no no-break space, but a copy from a CI system's page has them.
            yield files.without_colour(line.replace("\xa0", " ").rstrip(" \t"))

    def _split(self, pieces: Iterable[str]) -> Iterator[str]:
        held: list[str] = []
        size, self.unended = 0, False
        try:
            for piece in pieces:
                self._count(len(piece))
                first, *others = piece.split("\n") if "\n" in piece else [piece]
                held.append(first)
                if (size := size + len(first)) >= MAX_LINE_BYTES:
                    raise WorkbenchError(
                        f"A line of the log is over the limit of {MAX_LINE_BYTES >> 20} MiB. Write the log "
                        "again with --mlir-elide-elementsattrs-if-larger=1000000."
                    )
                if others:
                    line, held, size = "".join(held), others[-1:], len(others[-1])
                    yield line
                    yield from others[:-1]
        except files.Corrupt:
            self.damaged = True
        if size:
            self.unended = True
            yield "".join(held)

    def _count(self, size: int) -> None:
        self._read += size
        if self._read - self._reported > _REPORT_BYTES:
            self._reported = self._read
            self.monitor.report("Reading the log", detail=f"{self._read >> 20} MiB")

    def _without_data(self, raw: str) -> str:
        pieces: list[str] = []
        position = 0
        while (start := raw.find('"0x', position)) >= 0:
            end = raw.find('"', start + 3)
            if end < 0:  # The log is cut off here.
                return "".join(pieces) + raw[position : start + 3]
            inline = raw.endswith("dense<", 0, start)
            is_data = end - start - 3 > 2 * INLINE_LIMIT and (inline or raw.endswith(": ", 0, start))
            name = self._store(raw, start + 3, end, inline) if is_data else ""
            if not name:
                pieces.append(raw[position : end + 1])
            elif inline:
                pieces += [raw[position : start - 1], "_resource<", name]
            else:
                pieces += [raw[position:start], '"@', name, '"']
            position = end + 1
        return "".join(pieces) + raw[position:]

    def _store(self, raw: str, start: int, end: int, inline: bool) -> str:
        key = end - start, raw[start - 5 : start + 64], raw[end - 64 : end]
        if (known := self._known.get(key)) and raw.startswith(known[0], start):
            return known[1]
        digits = raw[start:end]
        try:
            data = bytes.fromhex(digits)
        except ValueError:
            return ""
        name = (self.constants if inline else self.resources).add(data)
        if self._remembered + len(digits) <= _REMEMBERED_BYTES:
            self._remembered += len(digits)
            self._known[key] = digits, name
        return name

"""The snapshots of a log. Their text is put together, and their structure read, only on demand."""

import re
import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import islice

from workbench.errors import WorkbenchError
from workbench.ir.constants import Constants
from workbench.ir.locations import file_positions
from workbench.ir.parser import parse_generic
from workbench.ir.relabel import last_lines, relabel, without_locations
from workbench.ir.scan import ParseError
from workbench.ir.snapshot import Snapshot, Structure
from workbench.ir.spans import Span, op_spans
from workbench.monitor import Monitor
from workbench.toolchain.base import Toolchain
from workbench.toolchain.choose import open_toolchain
from workbench.toolchain.model import Limits, Outcome, Source, ToolchainSpec
from workbench.trace.dumps.aliases import Aliases, Names
from workbench.trace.dumps.module import Module, Version, pieces_of, text_of
from workbench.trace.dumps.origins import Origins

_POSITION = re.compile(r' loc\("[^"\n]*":(\d+):\d+\)')
_DEFINITIONS = re.compile(r"(?:[#!][\w$.-]+ = .*\n)*")
#: A toolchain gets at most so much text in one run.
_BATCH_BYTES = 8 << 20


@dataclass(eq=False)
class Reader:
    """Has a toolchain read the text of stages: the user's, or else the default one."""

    given: Toolchain | None
    name: str
    limits: Limits
    constants: Constants
    names: Names = field(default_factory=Names)
    origins: Origins = field(default_factory=Origins)

    @cached_property
    def toolchain(self) -> Toolchain:
        return self.given or open_toolchain(ToolchainSpec())

    def read(self, text: str) -> Outcome:
        return self.toolchain.apply(Source(text, self.name), (), self.limits, Monitor(), self.constants)


class LogSnapshot(Snapshot):
    def __init__(self, version: Version, reader: Reader) -> None:
        self.version, self.reader, self.constants = version, reader, reader.constants
        #: The snapshots that are likely to be needed after this one.
        self.batch: _Batch | None = None

    @classmethod
    def of(cls, text: str, reader: Reader) -> "LogSnapshot":
        return cls(Module(text).version, reader)

    @property
    def text(self) -> str:  # type: ignore[override]
        return "".join(_shown(self.version, self.reader.names))

    @property
    def is_generic(self) -> bool:
        return self.version.pieces[0].startswith('"')

    def _load_structure(self) -> Structure | None:
        text = text_of(self.version)
        printed = self.batch.take(self) if self.batch and not self.is_generic else None
        structure = _from_positions(text, printed) if printed else _read_alone(text, self.reader)
        structure = structure and self.reader.origins.restored(text, structure)
        if not structure or not (above := _shown(self.version, self.reader.names)[0].count("\n")):
            return structure
        return Structure(
            structure.generic, {op: (a + above, b + above) for op, (a, b) in structure.spans.items()}
        )


@lru_cache(16)
def _shown(version: Version, names: Names) -> tuple[str, str]:
    return names.contract(pieces_of(version))


def top_level(ir: Snapshot) -> tuple[str, ...]:
    """The first line of a module, each op of its top level, and its last line; with aliases written out."""
    if isinstance(ir, LogSnapshot):
        return pieces_of(ir.version)
    head = _DEFINITIONS.match(ir.text)
    assert head
    return pieces_of(Module(Aliases().expand(ir.text[head.end() :], head[0].splitlines())).version)


def read_together(snapshots: Iterable[Snapshot | None], *, all_needed: bool = False) -> None:
    """Starting a binary takes longer than reading a stage, so read the next ones along with each."""
    members = list(dict.fromkeys(each for each in snapshots if isinstance(each, LogSnapshot)))
    batch = _Batch([each.version for each in members], len(members) if all_needed else 1)
    for member in members:
        member.batch = batch


class _Batch:
    def __init__(self, versions: list[Version], count: int) -> None:
        self._waiting, self._count = dict.fromkeys(versions), count
        self._printed: dict[Version, str] = {}
        self._lock = threading.Lock()

    def take(self, ir: LogSnapshot) -> str | None:
        with self._lock:
            if ir.version in self._waiting:
                self._read_from(ir.version, ir.reader)
            return self._printed.pop(ir.version, None)

    def _read_from(self, first: Version, reader: Reader) -> None:
        waiting, texts, size = list(self._waiting), {}, 0
        at = waiting.index(first)
        for version in islice([*waiting[at:], *reversed(waiting[:at])], self._count):
            texts[version] = text_of(version)
            del self._waiting[version]
            if (size := size + len(texts[version])) > _BATCH_BYTES:
                break
        self._count *= 4
        try:
            printed = reader.toolchain.generic_forms(list(texts.values()), reader.limits, reader.constants)
        except WorkbenchError:
            return
        self._printed |= {version: printed[n] for n, version in enumerate(texts) if n in printed}


def _from_positions(text: str, printed: str) -> Structure:
    """`printed` is the generic form, in which each op's location is where the parser found it."""
    lines, shown = printed.split("\n"), text.split("\n")
    starts = {}
    for op, at in last_lines(lines):
        found = _POSITION.match(lines[at], max(lines[at].rfind(" loc("), 0))
        if op and found:
            starts[op] = int(found[1])
    # The parser counts lines from wherever the text stood among others. The first op is on the second line.
    shift, spans, taken = 2 - min(starts.values(), default=0), {0: (1, len(shown) - 1)}, {1}
    for op in sorted(starts):
        if (line := starts[op] + shift) not in taken and line < len(shown):
            taken.add(line)
            spans[op] = line, _last_line(shown, line)
    return Structure(_POSITION.sub(" loc(unknown)", printed), spans)


def _last_line(lines: list[str], first: int) -> int:
    indent = len(lines[first - 1]) - len(lines[first - 1].lstrip(" "))
    inside = (" " * (indent + 1), *(" " * indent + mark for mark in "^})]>"))
    last = first
    while last < len(lines) and lines[last].startswith(inside):
        last += 1
    return last


def _read_alone(text: str, reader: Reader) -> Structure | None:
    if text.startswith('"'):
        try:
            parse_generic(text)
        except ParseError:
            pass
        else:
            return Structure(text, op_spans(relabel(text, 0)))
    try:
        ir = reader.read(text).ir
    except WorkbenchError:
        return None
    if not ir or not ir.structure or not ir.tree:
        return None
    generic, spans = without_locations(ir.structure.generic), ir.structure.spans
    return Structure(generic, spans if ir.text == text else _moved(ir, spans, text.count("\n")))


def _moved(ir: Snapshot, spans: Mapping[int, Span], count: int) -> dict[int, Span]:
    """The toolchain prints it otherwise than the log does, but its parser has noted where each op begins."""
    assert ir.tree
    moved = {}
    for op, (first, last) in spans.items():
        for position in file_positions(ir.tree.ops[op].location)[:1]:
            start = max(position.line, 1)
            moved[op] = start, min(start + last - first, count)
    return moved

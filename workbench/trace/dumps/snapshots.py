"""The snapshots of a log. Their text is put together, and their structure read, only on demand."""

from collections.abc import Callable

from workbench.errors import WorkbenchError
from workbench.ir.constants import Constants
from workbench.ir.locations import file_positions
from workbench.ir.parser import parse_generic
from workbench.ir.relabel import relabel, without_locations
from workbench.ir.scan import ParseError
from workbench.ir.snapshot import Snapshot, Structure
from workbench.ir.spans import op_spans
from workbench.toolchain.model import Outcome
from workbench.trace.dumps.module import Version, text_of

#: Has a toolchain read a module's text.
Reader = Callable[[str], Outcome]


class LogSnapshot(Snapshot):
    def __init__(self, version: Version, constants: Constants, read: Reader) -> None:
        self.version, self.constants = version, constants
        self._load_structure = lambda: _structure(text_of(version), read)

    @property
    def text(self) -> str:  # type: ignore[override]
        return text_of(self.version)


def _structure(text: str, read: Reader) -> Structure | None:
    if text.startswith('"'):
        try:
            parse_generic(text)
        except ParseError:
            pass
        else:
            return Structure(text, op_spans(relabel(text, 0)))
    try:
        ir = read(text).ir
    except WorkbenchError:
        return None
    if not ir or not ir.structure or not ir.tree:
        return None
    generic, spans = without_locations(ir.structure.generic), ir.structure.spans
    if ir.text == text:
        return Structure(generic, spans)
    # The toolchain prints it otherwise than the log does, but its parser has noted where each op begins.
    count, moved = text.count("\n"), {}
    for op, (first, last) in spans.items():
        for position in file_positions(ir.tree.ops[op].location)[:1]:
            start = max(position.line, 1)
            moved[op] = start, min(start + last - first, count)
    return Structure(generic, moved)

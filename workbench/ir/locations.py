"""Locations: the user's own, and the labels that carry lineage.

Before a pass runs, op `i` of stage `n` gets the location `"wb-stage-n":i:0`. Whatever the pass makes
from that op inherits the label.
"""

import re
from dataclasses import dataclass

from workbench.ir.scan import STRING, skip_brackets, unquote

LABEL_PREFIX = "wb-stage-"

_FILE = re.compile(rf"({STRING})(?::(\d{{1,10}})(?::(\d{{1,10}}))?)?")
# The first branch is the common case, and spares a bracket scan.
_LOCATION = re.compile(rf' ?\bloc\((?:unknown|"[^"\\\n]*":\d+:\d+)\)|{STRING}|//[^\n]*| ?(?<![\w.#!%@])loc\(')


@dataclass(frozen=True, order=True)
class OpRef:
    """Op number `op` (its `Op.id`) of stage number `stage`."""

    stage: int
    op: int


@dataclass(frozen=True)
class FilePosition:
    file: str
    line: int
    column: int = 0

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


def label(ref: OpRef) -> str:
    """The location that names an op."""
    return f'"{LABEL_PREFIX}{ref.stage}":{ref.op}:0'


def labels(location: str) -> list[OpRef]:
    """The ops that a location names, in order. A fused or call-site location can name several."""
    found = [
        OpRef(int(stage), position.line)
        for position in _positions(location)
        if position.file.startswith(LABEL_PREFIX)
        and (stage := position.file[len(LABEL_PREFIX) :]).isdecimal()
    ]
    return list(dict.fromkeys(found))


def file_positions(location: str) -> list[FilePosition]:
    """The places in the user's files that a location names, in order."""
    return [position for position in _positions(location) if not position.file.startswith(LABEL_PREFIX)]


def _positions(location: str) -> list[FilePosition]:
    found = _FILE.findall(location)
    return [FilePosition(unquote(file), int(line), int(column or 0)) for file, line, column in found if line]


def location_spans(text: str) -> list[tuple[int, int]]:
    """The start and end of each `loc(...)` in `text`, with the blank before it."""
    spans, position = [], 0
    while match := _LOCATION.search(text, position):
        position = match.end()
        if match[0][0] in " l":
            if match[0][-1] == "(":
                position = skip_brackets(text, position - 1)
            spans.append((match.start(), position))
    return spans


def strip_locations(text: str) -> str:
    """`text` without its `loc(...)`s. Every line keeps its number."""
    pieces, position = [], 0
    for start, end in location_spans(text):
        pieces.append(text[position:start] + "\n" * text.count("\n", start, end))
        position = end
    return "".join(pieces) + text[position:]

"""Edits the locations in printed IR, for where there is no live module to set them on."""

import re
from collections.abc import Callable, Iterator

from workbench.ir.locations import OpRef, label, location_spans
from workbench.ir.snapshot import Snapshot

# A string cannot hold these, because its quotes are escaped.
_PLAIN_LOCATION = re.compile(r' loc\("(?<![=,\[<(] loc\(")[^"\\\n]*":\d+:\d+\)')
_LAST_PLAIN_LOCATION = re.compile(_PLAIN_LOCATION.pattern + "$", re.M)
_OP_LINE = re.compile(r' *(?:%[^="]*= )?"')


def op_ids(generic: str) -> dict[int, int]:
    """The id of the op that begins on each line of a generic print."""
    starts = (number for number, line in enumerate(generic.split("\n"), 1) if _OP_LINE.match(line))
    return {number: op for op, number in enumerate(starts)}


def without_locations(text: str) -> str:
    """The print without debug info. A location that is an attribute's value stays."""
    return _remove(text, _PLAIN_LOCATION, lambda line, start, _: line[start - 1] not in "=,[<(")


def relabel(generic: str, stage: int) -> str:
    """A generic print in which each op's location is its label."""
    lines = _remove(generic, _LAST_PLAIN_LOCATION, lambda line, _, end: end == len(line)).split("\n")
    for op, index in last_lines(lines):
        lines[index] += f" loc({label(OpRef(stage, op))})"
    return "\n".join(lines)


def located_text(ir: Snapshot, location: Callable[[int], str]) -> str:
    """The custom form, with `location(op id)` on each op that it shows."""
    lines = ir.text.split("\n")
    for op, (_, last) in ir.structure.spans.items() if ir.structure else ():
        lines[last - 1] += f" loc({location(op)})"
    return "\n".join(lines)


def last_lines(lines: list[str]) -> Iterator[tuple[int, int]]:
    """Each op of a generic print, with the index of the line that ends it."""
    count, open_ops = 0, []
    for index, line in enumerate(lines):
        if _OP_LINE.match(line):
            if line.endswith("({"):
                open_ops.append(count)
            else:
                yield count, index
            count += 1
        elif open_ops and line.lstrip(" ").startswith("})"):
            yield open_ops.pop(), index


def _remove(text: str, common: re.Pattern[str], chosen: Callable[[str, int, int], bool]) -> str:
    """One substitution takes the common locations. Only lines that have others are scanned."""
    text = common.sub("", text)
    if "loc(" not in text:
        return text
    lines = text.split("\n")
    for index, line in enumerate(lines):
        if "loc(" in line:
            for start, end in reversed(location_spans(line)):
                if chosen(line, start, end):
                    lines[index] = lines[index][:start] + lines[index][end:]
    return "\n".join(lines)

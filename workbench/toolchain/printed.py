"""Reads diagnostics out of what an MLIR tool wrote to stderr."""

import re
from dataclasses import replace
from typing import cast

from workbench.ir.locations import LABEL_PREFIX, FilePosition, OpRef, file_positions, labels
from workbench.toolchain.model import Diagnostic, Severity

MAX_DIAGNOSTICS = 500
_MAX_MESSAGE = 4000
#: How far below its first line a message may end, and the excerpt of the source begin.
_EXCERPT_REACH = 12

_HEAD = re.compile(
    r"(?:(?P<location>loc\(.{0,2000}?\)): |(?P<file>\S[^\n]{0,1000}?):(?P<line>\d{1,9})(?::(?P<column>\d{1,9}))?: )?"
    r"(?P<severity>error|warning|remark|note): ?(?P<message>.*)"
)
_LEADING_LOCATION = re.compile(r'(loc\(.{0,2000}?\)|unknown|"[^"\n]*":\d+:\d+): ')
_CARET = re.compile(r"[ \t~]*\^[ ~]*")


def read_diagnostics(output: str) -> tuple[tuple[Diagnostic, ...], str]:
    """The diagnostics with their notes, each once, and the rest of the output."""
    lines = output.split("\n")
    heads = [(index, head) for index, line in enumerate(lines) if (head := _HEAD.match(line))]
    found: list[Diagnostic] = []
    rest = lines[: heads[0][0]] if heads else lines
    for number, (index, head) in enumerate(heads):
        body = lines[index + 1 : heads[number + 1][0] if number + 1 < len(heads) else len(lines)]
        message, after = _split_body(head["message"], body)
        rest += after
        diagnostic = _diagnostic(head, message)
        if diagnostic.severity == "note" and found:
            found[-1] = replace(found[-1], notes=(*found[-1].notes, diagnostic)[:MAX_DIAGNOSTICS])
        else:
            found.append(diagnostic)
    found = list(dict.fromkeys(found))
    # The error that ends a pass must get through a flood of remarks.
    late_errors = [d for d in found[MAX_DIAGNOSTICS:] if d.severity == "error"][:MAX_DIAGNOSTICS]
    return (*found[:MAX_DIAGNOSTICS], *late_errors), "\n".join(rest)


def _split_body(first: str, body: list[str]) -> tuple[str, list[str]]:
    """The whole message, and the lines after it and its excerpt."""
    start = 0
    if first.rstrip().endswith(("operation:", "{")):  # An op with regions follows.
        start = next((index + 1 for index, line in enumerate(body) if re.match(r"\}(?!.*\{$)", line)), 0)
    near = body[start : start + _EXCERPT_REACH]
    caret = next((start + index for index, line in enumerate(near) if index and _CARET.fullmatch(line)), None)
    end, after = (start, start) if caret is None else (caret - 1, caret + 1)
    return "\n".join([first, *body[:end]]), body[after:]


def _diagnostic(head: re.Match[str], message: str) -> Diagnostic:
    location = head["location"] or ""
    if leading := _LEADING_LOCATION.match(message):
        location, message = leading[1], message[leading.end() :]
    op, position = next(iter(labels(location)), None), next(iter(file_positions(location)), None)
    if head["file"] and head["file"] != "<unknown>":
        stage = head["file"].removeprefix(LABEL_PREFIX)
        if stage != head["file"] and stage.isdecimal():
            op = OpRef(int(stage), int(head["line"]))
        else:
            position = FilePosition(head["file"], int(head["line"]), int(head["column"] or 0))
    if len(message) > _MAX_MESSAGE:
        message = message[:_MAX_MESSAGE] + " ..."
    return Diagnostic(cast(Severity, head["severity"]), message, op, position)

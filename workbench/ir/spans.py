"""Finds the lines of each op in the custom form, from a print in which every op carries its label."""

from workbench.ir.locations import LABEL_PREFIX

Span = tuple[int, int]

_LABEL_START = f' loc("{LABEL_PREFIX}'


def op_spans(labelled: str) -> dict[int, Span]:
    """The first and last line, from 1, of each op that the custom form shows, by op id.

    MLIR prints a location at the end of an op's last line. The op began on the earliest line at that
    indentation which no other op has claimed, and which nothing indented less has come after.
    """
    spans: dict[int, Span] = {}
    unclaimed: list[tuple[int, int]] = []  # (indentation, line), both rising
    for number, line in enumerate(labelled.split("\n"), 1):
        body = line.lstrip(" ")
        if not body:
            continue
        indent = len(line) - len(body)
        while unclaimed and unclaimed[-1][0] > indent:
            unclaimed.pop()
        if body[0] == "^":
            continue
        if not unclaimed or unclaimed[-1][0] < indent:
            unclaimed.append((indent, number))
        op = _trailing_label(body)
        if op is not None:
            spans.setdefault(op, (unclaimed.pop()[1], number))
    return spans


def _trailing_label(line: str) -> int | None:
    start = line.rfind(_LABEL_START)
    if start < 0 or not line.endswith(":0)"):
        return None
    digits = line[line.find('":', start) + 2 : -3]
    return int(digits) if digits.isdecimal() else None

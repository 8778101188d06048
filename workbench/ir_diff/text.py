"""A diff for the terminal, laid out like a unified diff."""

import re
from collections.abc import Iterator, Sequence

from workbench.ir.snapshot import Snapshot
from workbench.ir_diff import Diff, Row, diff
from workbench.ir_diff.model import Marks

_MAX_DIFF_LINES = 60

_RED, _GREEN, _MAGENTA, _CYAN, _DIM, _BOLD = "31", "32", "35", "36", "2", "1"
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f]")


def diff_text(
    diff: Diff,
    before: Snapshot,
    after: Snapshot,
    names: tuple[str, str] = ("before", "after"),
    *,
    colour: bool = False,
    context: int = 3,
) -> str:
    """`-` and `+` mark old and new lines, `<` and `>` the two ends of a move, and `?` says what was modified."""
    printer = _Printer(diff, before, after, colour)
    lines = [printer.paint(f"--- {names[0]}", _BOLD), printer.paint(f"+++ {names[1]}", _BOLD)]
    lines += [printer.paint(note, _DIM) for note in (diff.reason, *diff.notes) if note]
    lines.append(printer.paint(diff.summary, _BOLD))
    for hunk in _hunks(diff.rows, context):
        lines.append(printer.paint("@@", _CYAN))
        lines += printer.hunk(hunk)
    return "\n".join(lines) + "\n"


def _hunks(rows: Sequence[Row], context: int) -> Iterator[Sequence[Row]]:
    start = end = 0
    for index, row in enumerate(rows):
        if row.marked:
            if not end or index - context > end:
                if end:
                    yield rows[start:end]
                start = max(0, index - context)
            end = index + context + 1
    if end:
        yield rows[start:end]


class _Printer:
    def __init__(self, diff: Diff, before: Snapshot, after: Snapshot, colour: bool) -> None:
        self.left, self.right = before.text.split("\n"), after.text.split("\n")
        self.colour = colour
        self.width = len(str(max(len(self.left), len(self.right))))
        self.remarks: dict[int | None, list[str]] = {}
        for change in diff.changes:
            ways = [str(detail) for detail in change.details if detail.aspect != "text"]
            self.remarks.setdefault(change.right_line, []).extend(ways)

    def hunk(self, rows: Sequence[Row]) -> Iterator[str]:
        for row in rows:
            if not row.marked:
                if row.right:
                    yield self.line(row.left, row.right, " ", self.right[row.right - 1], "", ())
                continue
            moved = row.kind == "moved"
            if row.left:
                sign, colour = ("<", _MAGENTA) if moved else ("-", _RED)
                yield self.line(row.left, None, sign, self.left[row.left - 1], colour, row.left_marks)
            if row.right:
                sign, colour = (">", _CYAN) if moved else ("+", _GREEN)
                yield self.line(
                    row.partner, row.right, sign, self.right[row.right - 1], colour, row.right_marks
                )
                for remark in self.remarks.get(row.right, ()):
                    yield self.line(None, None, "?", f"  {remark}", _DIM, ())

    def line(
        self, left: int | None, right: int | None, sign: str, text: str, colour: str, marks: Marks
    ) -> str:
        pieces = [self.paint(f"{left or '':>{self.width}} {right or '':>{self.width}} ", _DIM)]
        pieces.append(self.paint(f"{sign} ", colour))
        position = 0
        for start, end in marks:
            pieces += [self.paint(text[position:start], colour), self.paint(text[start:end], f"{colour};7")]
            position = end
        return "".join(pieces) + self.paint(text[position:], colour)

    def paint(self, text: str, colour: str) -> str:
        text = _CONTROL.sub("\ufffd", text)
        return f"\x1b[{colour}m{text}\x1b[0m" if self.colour and colour and text else text


def short_diff(before: Snapshot, after: Snapshot, names: tuple[str, str]) -> str:
    """Empty if only names and locations differ."""
    found = diff(before, after)
    if not any(row.marked for row in found.rows):
        return ""
    lines = diff_text(found, before, after, names).splitlines()
    more = [f"... and {len(lines) - _MAX_DIFF_LINES} more lines"] if len(lines) > _MAX_DIFF_LINES else []
    return "\n".join(lines[:_MAX_DIFF_LINES] + more)

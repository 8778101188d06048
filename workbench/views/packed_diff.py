"""A diff in the compact form that the viewer draws: runs of alike rows, and marks by page."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench.ir_diff import Diff
from workbench.views.wire import Json

#: As in static/rows.js.
_KINDS = {"same": 0, "ignored": 0, "removed": 1, "added": 2, "modified": 3, "replaced": 3, "moved": 4}
_LONGEST_NOTE = 400


@dataclass(frozen=True, eq=False)
class PackedDiff:
    summary: str
    notice: str
    #: Kind, first left line, first right line and count of each run. Line 0 is an absent side.
    runs: np.ndarray[Any, np.dtype[np.int32]]
    #: By side and page, then by line.
    marks: dict[tuple[str, int], dict[int, Json]]


def pack(diff: Diff, page_size: int) -> PackedDiff:
    notes: dict[tuple[str, int | None], str] = {}
    for change in diff.changes:
        words = "\n".join([change.description, *map(str, change.details)])[:_LONGEST_NOTE]
        notes["left", change.left_line] = notes["right", change.right_line] = words
    runs: list[list[int]] = []
    marks: dict[tuple[str, int], dict[int, Json]] = {}
    for row in diff.rows:
        kind, left, right = _KINDS[row.kind], row.left or 0, row.right or 0
        last = runs[-1] if runs else None
        if last and [kind, left, right] == [last[0], *(first and first + last[3] for first in last[1:3])]:
            last[3] += 1
        else:
            runs.append([kind, left, right, 1])
        if kind >= _KINDS["modified"]:
            for side, line, spans in (("left", left, row.left_marks), ("right", right, row.right_marks)):
                if line:
                    other = "to" if side == "left" else "from"
                    note = f"Moved {other} line {row.partner}" if row.partner else notes.get((side, line), "")
                    page = marks.setdefault((side, (line - 1) // page_size), {})
                    page[line] = {"spans": [column for span in spans for column in span], "note": note}
    notice = " ".join(filter(None, [diff.reason, *diff.notes]))
    return PackedDiff(diff.summary, notice, np.array(runs, np.int32).ravel(), marks)

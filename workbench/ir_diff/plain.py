"""The plain diff of two texts, line by line, in which names count."""

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import zip_longest

from workbench.ir.snapshot import Snapshot
from workbench.ir_diff.marks import Meaning, mark
from workbench.ir_diff.model import Diff, Row
from workbench.ir_diff.sequences import align
from workbench.ir_diff.side import lines_of


@dataclass(frozen=True)
class LinePatch:
    #: Each line of the right side: its number on the left, or its text.
    lines: tuple[int | str, ...]

    def apply(self, before: Snapshot) -> str:
        old = lines_of(before.constants.by_content(before.text))
        return "".join(f"{old[line - 1] if isinstance(line, int) else line}\n" for line in self.lines)


def text_diff(before: Snapshot, after: Snapshot) -> Diff:
    """Constants are still compared by their content, which the text does not show."""
    left, right = lines_of(before.text), lines_of(after.text)
    old, new = (lines_of(side.constants.by_content(side.text)) for side in (before, after))
    rows: list[Row] = []
    x = y = 1
    for i, j in (*align(old, new), (len(old), len(new))):
        for a, b in zip_longest(range(x, i + 1), range(y, j + 1)):
            if a and b:
                rows.append(
                    Row("modified", a, b, *mark(left[a - 1], right[b - 1], _as_is(before), _as_is(after)))
                )
            else:
                rows.append(Row("removed" if a else "added", a, b))
        rows.append(Row("same", i + 1, j + 1))
        x, y = i + 2, j + 2
    rows.pop()
    patch = LinePatch(tuple(r.left if r.left and not r.marked else new[r.right - 1] for r in rows if r.right))
    kept = sum(not row.marked for row in rows)
    removed, added = len(old) - kept, len(new) - kept
    summary = (
        f"{removed} line{'s' * (removed != 1)} removed, {added} added" if removed or added else "no change"
    )
    return Diff("text", summary, tuple(rows), patch)


def _as_is(side: Snapshot) -> Meaning:
    def meaning(token: str) -> list[Hashable]:
        return [side.constants.by_content(token) if token.startswith("dense_resource<") else token]

    return meaning

"""A diff as JSON."""

from dataclasses import asdict
from typing import Any

from workbench.ir_diff import Diff


def diff_json(diff: Diff, *, all_rows: bool = True) -> dict[str, Any]:
    """The fields of `Diff` under their own names. Without `all_rows`, only the rows that are marked."""
    return {
        "same": diff.same,
        "method": diff.method,
        "reason": diff.reason,
        "summary": diff.summary,
        "notes": list(diff.notes),
        "changes": [asdict(change) for change in diff.changes],
        "rows": [row._asdict() for row in diff.rows if all_rows or row.marked],
    }

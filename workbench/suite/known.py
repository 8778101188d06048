"""The file of known findings: one a line, without line numbers, so that edits to a test do not make them new."""

import os
from collections.abc import Iterable
from pathlib import Path

from workbench import files, outputs
from workbench.errors import WorkbenchError
from workbench.suite.model import Result

_MAX_BYTES = 16 << 20
_HEADING = "# Findings that do not fail `workbench check --known`: file, function, verdict and pass."


class Known:
    """Its paths start from its own folder, so it works from anywhere and in any checkout."""

    def __init__(self, path: Path, *, may_be_new: bool = False) -> None:
        self._path = outputs.expanded(path)
        is_new = may_be_new and not self._path.is_file()
        self._lines = [] if is_new else files.decode(files.read_bytes(self._path, _MAX_BYTES)).splitlines()
        self._entries = [*filter(None, map(_entry, self._lines))]
        if odd := next((entry for entry in self._entries if len(entry.split()) < 4), None):
            raise WorkbenchError(
                f"{path} has the line {odd[:80]!r}, which is not a file, a function, a verdict and a pass. "
                "--save-known writes such a file."
            )

    def _file(self, result: Result) -> str:
        path = Path(os.path.relpath(result.origin.file, self._path.parent)).as_posix()
        return " ".join(path.split()).replace("#", "%23")  # It would begin a comment.

    def _line(self, result: Result) -> str:
        function = (
            f"@{'_'.join(result.function.split())}"
            if result.function
            else f"chunk-{result.origin.chunk or 1}"
        )
        return f"{self._file(result)} {function} {result.verdict} {result.culprit}"

    def has(self, result: Result) -> bool:
        return result.standing == "finding" and self._line(result) in self._entries

    def gone(self, results: Iterable[Result]) -> tuple[str, ...]:
        """Its lines about files that were swept, and that no finding matches."""
        ran = [each for each in results if each.standing not in ("skipped", "error")]
        swept, found = set(map(self._file, ran)), {self._line(each) for each in ran if self.has(each)}
        return tuple(e for e in self._entries if e.rsplit(" ", 3)[0] in swept and e not in found)

    def save(self, results: Iterable[Result]) -> None:
        """Comments stay, and so do the lines about files that were not swept."""
        results = list(results)
        gone = self.gone(results)
        kept = [line for line in self._lines or [_HEADING] if _entry(line) not in gone]
        new = {self._line(each) for each in results if each.standing == "finding" and not self.has(each)}
        outputs.write_text(self._path, "\n".join([*kept, *sorted(new), ""]))


def _entry(line: str) -> str:
    return " ".join(f" {line}".partition(" #")[0].split())

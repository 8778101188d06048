"""What commands print: progress while they work, and a triage when they end."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import typer

from workbench.errors import WorkbenchError
from workbench.monitor import Monitor, Progress

if TYPE_CHECKING:
    from workbench.localize.model import Triage


@contextmanager
def progress() -> Iterator[Monitor]:
    """A monitor that draws on stderr, if that is a terminal."""
    if not sys.stderr.isatty():
        yield Monitor()
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status("Starting") as status:

        def show(now: Progress) -> None:
            status.update(Text(str(now)))

        yield Monitor(show)


def check_writable(*paths: Path | None) -> None:
    """Refuse a bad output path before the work, not after it."""
    for path in filter(None, paths):
        if path.is_dir() or not path.parent.is_dir():
            problem = "it is a folder" if path.is_dir() else f"there is no folder {path.parent}"
            raise WorkbenchError(f"Cannot write {path}: {problem}. Choose another place.")


def finish(triage: "Triage", as_json: bool, report: Path | None, save: Path | None) -> NoReturn:
    """Print the triage, write the files, and exit by its verdict."""
    from workbench.case import Case
    from workbench.localize.model import exit_code
    from workbench.views.as_json import triage_json
    from workbench.views.text import triage_text

    print(json.dumps(triage_json(triage), indent=2) if as_json else triage_text(triage), flush=True)
    case = Case(triage)
    if save:
        print(f"Saved {case.save(save)}", file=sys.stderr)
    if report:
        print(f"Wrote {case.report(report)}", file=sys.stderr)
    if not (as_json or save or report) and triage.finding.verdict != "ok":
        print("\nAdd --report bug.html to step through the passes, and --save bug.zip to replay them.")
    raise typer.Exit(exit_code(triage.finding.verdict))

"""What commands print: progress while they work, and a triage when they end."""

import json
import os
import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import typer

from workbench.cli.wrapping import wrapped_command
from workbench.errors import WorkbenchError
from workbench.monitor import Monitor, Progress

if TYPE_CHECKING:
    from workbench.localize.model import Triage
    from workbench.outputs import Kind

_HEARTBEAT_SECONDS = 30.0
#: The parameters that name a file to write.
_OUTPUTS: "dict[str, Kind]" = {
    "save": "bundle",
    "report": "report",
    "junit": "JUnit report",
    "save_known": "list of known findings",
}
#: The words that the eye looks for, by their ANSI colour: a stage's mark, a verdict and a replay's outcome.
_COLOURS = {
    "32": "right|ok|fixed",
    "33": "inconclusive|unavailable",
    "1;31": "wrong|failed|verifier|pass-failure|crash|hang|miscompile|memory|precision|input-fault|reproduced",
}


@contextmanager
def progress() -> Iterator[Monitor]:
    """A monitor that draws on stderr if that is a terminal, and otherwise writes a line now and then."""
    if not sys.stderr.isatty():
        with _heartbeat() as monitor:
            yield monitor
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status("Starting") as status:

        def draw(now: Progress) -> None:
            status.update(Text(str(now)))

        yield Monitor(draw)


@contextmanager
def _heartbeat() -> Iterator[Monitor]:
    """Short work says nothing. Long work shows in a CI log that it is alive, and where."""
    from workbench.views.text import printable

    latest, start, done = [Progress("Starting")], time.monotonic(), threading.Event()

    def beat() -> None:
        while not done.wait(_HEARTBEAT_SECONDS):
            print(
                f"[{time.monotonic() - start:.0f} s] {printable(str(latest[0]))}", file=sys.stderr, flush=True
            )

    def keep(now: Progress) -> None:
        latest[0] = now

    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield Monitor(keep)
    finally:
        done.set()
        thread.join()


def wants_colour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def show(text: str) -> None:
    """Print the text of a triage, in colour on a terminal."""
    if wants_colour():
        for colour, words in _COLOURS.items():
            pattern = rf"(?m)^([ >] +\d+  )(?:({words})(?= ))|^({words})(?=: )"
            text = re.sub(pattern, rf"\1\033[{colour}m\2\3\033[0m", text)
    print(text, flush=True)


def check_writable(context: typer.Context) -> None:
    """Refuse a bad output path before the work, not after it. Each file that another argument names is an input."""
    from workbench.outputs import check_outputs, expanded

    given = {**context.params, "--": wrapped_command(context)}
    wanted = {kind: given.pop(name) for name, kind in _OUTPUTS.items() if name in given}
    if folder := given.pop("one_pass", None):
        folder = expanded(folder)
        taken = {expanded(path).absolute() for path in wanted.values() if path}
        if (
            folder.absolute() in taken
            or not next(filter(os.path.lexists, (folder, *folder.parents))).is_dir()
        ):
            raise WorkbenchError(f"Cannot write into {folder}: it is no folder. Choose another place.")
    words = [
        str(each)
        for value in given.values()
        for each in (value if isinstance(value, list | tuple) else [value])
        if isinstance(each, str | Path)
    ]
    words += ["/dev/stdin"] * ("-" in words)
    # As in NAME=FILE, FILE.py:NAME and @FILE.
    check_outputs(wanted, [*words, *(part for word in words for part in re.split(r"[=:@\s]", word) if part)])


def write_files(
    triage: "Triage",
    report: Path | None,
    save: Path | None,
    one_pass: Path | None,
    include_data: bool = False,
) -> None:
    from workbench.case import Case

    case, culprit = Case(triage), triage.finding.culprit
    if save:
        print(f"Saved {case.save(save)}", file=sys.stderr)
    if report:
        print(f"Wrote {case.report(report, include_data=include_data)}", file=sys.stderr)
    if one_pass and culprit:
        try:
            said = f"To run pass {culprit.stage} alone:\n  {case.stages[culprit.stage].command(one_pass)}"
        except WorkbenchError as error:  # The verdict stands, and so does its exit status.
            said = f"--one-pass wrote nothing. {error}"
        print(said, file=sys.stderr)
    elif one_pass:
        print("--one-pass wrote nothing, since no single pass is at fault.", file=sys.stderr)


def finish(
    triage: "Triage",
    as_json: bool,
    report: Path | None,
    save: Path | None,
    one_pass: Path | None,
    include_data: bool,
) -> NoReturn:
    """Print the triage, write the files, and exit by its verdict."""
    from workbench.localize.model import exit_code
    from workbench.views.as_json import triage_json
    from workbench.views.text import triage_text

    show(json.dumps(triage_json(triage), indent=2) if as_json else triage_text(triage))
    write_files(triage, report, save, one_pass, include_data)
    if not (as_json or save or report or one_pass) and triage.finding.verdict != "ok":
        print("\nAdd --report bug.html to step through the passes, and --save bug.zip to replay them.")
    raise typer.Exit(exit_code(triage.finding.verdict))

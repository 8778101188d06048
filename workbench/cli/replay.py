"""`workbench replay` and `report`."""

import json
import sys
import traceback
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

from typer import Argument, Context, Exit, Option

from workbench.cli import options
from workbench.cli.output import check_writable, progress, show, write_files
from workbench.cli.wrapping import wrapped_command
from workbench.errors import WorkbenchError
from workbench.monitor import Monitor

if TYPE_CHECKING:
    from workbench.replay.choice import Choices
    from workbench.replay.rerun import Replayed

Bundle = Annotated[Path, Argument(metavar="F.zip", help="A bundle, as --save writes it.")]
Trust = Annotated[
    bool,
    Option("--trust", help="Use the binaries, libraries and Python code that the bundle names or holds."),
]
SharedLibs = Annotated[
    list[Path] | None,
    Option("--shared-lib", metavar="F.so", help="A library that the compiled code needs. Repeatable."),
]
SavedTimeout = Annotated[
    float | None,
    Option("--timeout", metavar="SECONDS", help="The limit for one pass or run. Default: the saved one."),
]
#: `git bisect run` stops at this status. It would take 2 for "bad".
_BISECT_ABORT = 128


def choices_of(
    opt: list[str] | None,
    opt_arg: list[str] | None,
    bindings: str | None,
    python: str | None,
    setup: str | None,
    shared_lib: list[Path] | None,
    timeout: float | None,
    trust: bool,
) -> "Choices":
    return {
        "opt": opt,
        "opt_args": opt_arg or (),
        "bindings": bindings,
        "python": python,
        "setup": setup,
        "shared_libs": shared_lib or (),
        "timeout": timeout,
        "trust": trust,
    }


def replay(
    context: Context,
    bundle: Annotated[Path, Argument(metavar="F.zip|FOLDER", help="A bundle, or a folder of them.")],
    opt: options.Opt = None,
    opt_arg: options.OptArgs = None,
    bindings: options.Bindings = None,
    python: options.Python = None,
    setup: options.Setup = None,
    shared_lib: SharedLibs = None,
    trust: Trust = False,
    timeout: SavedTimeout = None,
    repeat: Annotated[int, Option(metavar="N", min=1, help="Run it N times, and count the outcomes.")] = 1,
    bisect: Annotated[
        bool, Option("--bisect", help="Exit for `git bisect run`: 0 good, 1 bad, 125 cannot tell.")
    ] = False,
    as_json: options.Json = False,
    report: options.Report = None,
    include_data: options.IncludeData = False,
    save: options.Save = None,
    one_pass: options.OnePass = None,
) -> None:
    """Run a bundle again: reproduced, fixed, changed or unavailable.

    This runs native code and is not a sandbox.
    """
    from workbench.localize.model import exit_code
    from workbench.replay.bundle import load_bundle
    from workbench.replay.rerun import replay_triage

    choices = choices_of(opt, opt_arg, bindings, python, setup, shared_lib, timeout, trust)
    choices["command"] = wrapped_command(context)
    if (report or save or one_pass) and (bisect or bundle.is_dir()):
        raise WorkbenchError(
            "--report, --save and --one-pass are for one bundle, without --bisect. Leave them out."
        )
    if bisect:
        raise Exit(_bisect(bundle, repeat, choices, as_json))
    if bundle.is_dir():
        _replay_folder(bundle, repeat, choices, as_json)
    check_writable(context)
    with progress() as monitor:
        replayed = replay_triage(load_bundle(bundle), monitor, repeat, **choices)
    _print(replayed, as_json)
    write_files(replayed.triage, report, save, one_pass, include_data)
    raise Exit(exit_code(replayed.triage.finding.verdict))


def _print(replayed: "Replayed", as_json: bool) -> None:
    from workbench.replay.wording import replay_json, replay_text

    show(json.dumps(replay_json(replayed), indent=2) if as_json else replay_text(replayed))


def _bisect(bundle: Path, repeat: int, choices: "Choices", as_json: bool) -> int:
    """A compiler that does not run is a commit to skip. What no commit can cure stops the search."""
    from workbench.localize.job.trust import require_trust
    from workbench.replay.bundle import load_bundle
    from workbench.replay.choice import choose_job, withholds_toolchain
    from workbench.replay.rerun import BISECT_SKIP, replay_triage

    status = _BISECT_ABORT
    try:
        saved = load_bundle(bundle)
        job = choose_job(saved, **choices)[0]
        require_trust(job, job.passes)
        if withholds_toolchain(saved, choices):
            raise WorkbenchError("Name the compiler that is being bisected, with --opt or --bindings.")
        if not job.input.runs_passes:
            raise WorkbenchError(f"{bundle} holds a log, and no passes to run. Reduce it first.")
        status = BISECT_SKIP
        with progress() as monitor:
            replayed = replay_triage(saved, monitor, repeat, **choices)
    except WorkbenchError as error:
        print(f"error: {error}", file=sys.stderr)
        return status
    except Exception:
        traceback.print_exc()
        return _BISECT_ABORT
    _print(replayed, as_json)
    return replayed.bisect_code


def _replay_folder(folder: Path, repeat: int, choices: "Choices", as_json: bool) -> NoReturn:
    from workbench.files import is_bundle
    from workbench.localize.model import exit_code
    from workbench.localize.search.search import worker_count
    from workbench.replay.bundle import load_bundle
    from workbench.replay.rerun import replay_triage
    from workbench.replay.wording import replay_json, replay_table

    def replay_one(path: Path, monitor: Monitor) -> dict[str, Any]:
        try:
            found = replay_json(replay_triage(load_bundle(path), monitor, repeat, **choices))
        except WorkbenchError as error:
            found = {"error": str(error)}
        return {"bundle": path.relative_to(folder).as_posix(), **found}

    paths = sorted(filter(is_bundle, folder.rglob("*")))
    if not paths:
        raise WorkbenchError(f"{folder} holds no bundle. `workbench triage --save F.zip` writes one.")
    rows: list[dict[str, Any]] = []
    with progress() as monitor, monitor.workers(worker_count()) as (pool, branch):
        for path, future in [(path, pool.submit(replay_one, path, branch)) for path in paths]:
            monitor.report("Replaying", len(rows), len(paths), path.name)
            rows.append(future.result())
    print(json.dumps({"bundles": rows}, indent=2) if as_json else replay_table(rows))
    codes = {2 if "error" in row else exit_code(row["verdict"]) for row in rows}
    raise Exit(next(code for code in (2, 1, 3, 0) if code in codes))


def report(
    bundle: Bundle,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="F.html",
            help="Default: beside the bundle. F.md gets the text for an issue.",
        ),
    ] = None,
    include_data: options.IncludeData = False,
) -> None:
    """Write the HTML report of a bundle. It needs no toolchain, and runs nothing."""
    from workbench.outputs import check_outputs, expanded, unused
    from workbench.replay.bundle import load_bundle
    from workbench.views.report import write_report

    path = expanded(output) if output else unused(bundle.parent, bundle.stem, ".html")
    check_outputs({"report": path}, [bundle])
    write_report(load_bundle(bundle), path, include_data=include_data)
    print(f"Wrote {path}")

"""`workbench check`."""

import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Exit, Option

from workbench.cli import options
from workbench.cli.output import check_writable, progress, show
from workbench.cli.replay import SharedLibs
from workbench.cli.triage import Memory


def check(
    context: Context,
    paths: Annotated[list[Path], Argument(metavar="PATH ...", help="Lit tests, and folders of them.")],
    pipeline: Annotated[
        str | None,
        Option("--pipeline", "-p", metavar="TEXT|FILE", help="Run this on every module, not the RUN lines."),
    ] = None,
    opt: Annotated[
        list[str] | None,
        Option(metavar="[TOOL=]BINARY", help="Your build of the tool that the tests run. Repeatable."),
    ] = None,
    opt_arg: options.OptArgs = None,
    bindings: options.Bindings = None,
    python: options.Python = None,
    setup: options.Setup = None,
    feature: Annotated[
        list[str] | None, Option(metavar="NAME", help="A lit feature that your build has. Repeatable.")
    ] = None,
    trust: Annotated[
        bool, Option("--trust", help="Let RUN lines name programs, plugins and files of their own.")
    ] = False,
    every: Annotated[
        bool, Option("--all", help="Run every changed stage, even if the last is right.")
    ] = False,
    rtol: Annotated[float | None, Option(help="A fixed relative tolerance for floats.")] = None,
    atol: Annotated[float | None, Option(help="A fixed absolute tolerance for floats.")] = None,
    seed: Annotated[int, Option(help="The seed of generated inputs.")] = 0,
    lowering: Annotated[
        str | None, Option(metavar="TEXT|FILE", help="Passes that lower your own dialects before a run.")
    ] = None,
    shared_lib: SharedLibs = None,
    timeout: options.Timeout = None,
    memory: Memory = None,
    jobs: Annotated[
        int | None,
        Option("--jobs", "-j", metavar="N", min=1, help="Tests at once. Default: one for each core."),
    ] = None,
    known: Annotated[Path | None, Option(metavar="F.txt", help="Findings that do not fail the run.")] = None,
    save_known: Annotated[
        Path | None, Option(metavar="F.txt", help="Bring that file up to date with this sweep, or start it.")
    ] = None,
    as_json: options.Json = False,
    junit: Annotated[Path | None, Option(metavar="F.xml", help="Write JUnit XML.")] = None,
    html: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Write an index, and a report and a bundle for each finding."),
    ] = None,
    include_data: options.IncludeData = False,
) -> None:
    """Triage every function of a suite of lit tests. Exit 1 for a new finding, and 3 if none was judged."""
    from workbench.localize.job.jobs import Options
    from workbench.localize.search.search import worker_count
    from workbench.outputs import expanded, write_text
    from workbench.suite.index import findings_folder, write_index
    from workbench.suite.known import Known
    from workbench.suite.model import Settings, Sweep
    from workbench.suite.run import run_suite
    from workbench.suite.wording import sweep_json, sweep_junit, sweep_text

    if known and save_known and known.resolve() == save_known.resolve():
        del context.params["known"]  # It is read in order to be written.
    folder = findings_folder(expanded(html)) if html else None
    check_writable(context)
    accepted = Known(known) if known else None
    to_save = Known(save_known, may_be_new=True) if save_known else None
    common = Options(
        opt_args=opt_arg or (),
        bindings=bindings,
        python=python,
        setup=setup,
        all=every,
        rtol=rtol,
        atol=atol,
        seed=seed,
        lowering=lowering,
        shared_libs=shared_lib or (),
        timeout=timeout,
        memory_mb=memory,
    )
    settings = Settings(tuple(opt or ()), common, pipeline, tuple(feature or ()), trust, folder, include_data)
    try:
        with progress() as monitor:
            results = run_suite(list(map(expanded, paths)), settings, jobs or worker_count(), monitor)
    except KeyboardInterrupt:
        print("Interrupted. The same command goes on from here.", file=sys.stderr)
        raise
    sweep = Sweep(results)
    if accepted:
        sweep = Sweep(results, frozenset(filter(accepted.has, results)), accepted.gone(results))
    show(json.dumps(sweep_json(sweep), indent=2) if as_json else sweep_text(sweep))
    if junit:
        write_text(expanded(junit), sweep_junit(sweep))
    if to_save:
        to_save.save(results)
    if html:
        print(f"Wrote {write_index(sweep, expanded(html))}", file=sys.stderr)
    elif sweep.exit_code == 1 and not as_json:
        print("\nAdd --html FOLDER for a report and a bundle of each finding.")
    raise Exit(sweep.exit_code)

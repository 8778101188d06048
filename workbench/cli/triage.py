"""`workbench triage`, `trace` and `demo`."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from workbench.cli import options
from workbench.cli.compare import finish_comparison
from workbench.cli.output import check_writable, finish, progress
from workbench.cli.wrapping import WrappingCommand, wrapped_command
from workbench.errors import WorkbenchError
from workbench.monitor import Monitor

Input = Annotated[
    str | None,
    Argument(metavar="[INPUT]", help="A module, dump log, crash reproducer, lit test or .pt2; - for stdin."),
]
Pipeline = Annotated[
    str | None,
    Option("--pipeline", "-p", metavar="TEXT|FILE", help="MLIR's textual form, or flags as in a shell."),
]
Chunk = Annotated[
    int | None, Option(metavar="N", help="The `// -----` chunk of a lit test, from 1. 0: the whole file.")
]
Memory = Annotated[int | None, Option(metavar="MIB", help="The memory limit of a worker. Default: 8192.")]
_ONLY_FOR_RUNS = frozenset(
    {
        "entry",
        "driver",
        "inputs",
        "expect",
        "rtol",
        "atol",
        "every",
        "seed",
        "threads",
        "lowering",
        "run",
        "shared_lib",
    }
)


class TraceCommand(WrappingCommand):
    """`triage` without the flags that only matter when stages run."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.params = [param for param in self.params if param.name not in _ONLY_FOR_RUNS]


def triage(
    context: Context,
    module: Input = None,
    pipeline: Pipeline = None,
    opt: options.Opt = None,
    opt_arg: options.OptArgs = None,
    bindings: options.Bindings = None,
    python: options.Python = None,
    setup: options.Setup = None,
    chunk: Chunk = None,
    entry: Annotated[str | None, Option(metavar="NAME", help="The function to call.")] = None,
    driver: options.Driver = None,
    inputs: Annotated[
        list[Path] | None,
        Option(metavar="F.npz", help="Its arguments, by name or in order. Default: seeded sets."),
    ] = None,
    expect: Annotated[
        list[Path] | None, Option(metavar="F.npz", help="Its right outputs. Default: those of stage 0.")
    ] = None,
    rtol: Annotated[float | None, Option(help="A fixed relative tolerance for floats.")] = None,
    atol: Annotated[float | None, Option(help="A fixed absolute tolerance for floats.")] = None,
    every: Annotated[bool, Option("--all", help="Run every changed stage, however long it takes.")] = False,
    seed: Annotated[int, Option(help="The seed of generated inputs.")] = 0,
    threads: Annotated[
        str | None, Option(metavar="1,2,4", help="Time the last right stage on so many OpenMP threads.")
    ] = None,
    attribute: Annotated[
        list[str] | None, Option(metavar="NAME", help="Follow an attribute, such as 'dlti.*'. Repeatable.")
    ] = None,
    lowering: Annotated[
        str | None, Option(metavar="TEXT|FILE", help="Passes that lower your own dialects before a run.")
    ] = None,
    run: Annotated[
        str | None,
        Option(
            metavar="'CMD {module} {inputs} {outputs}'",
            help="Your own way to run a stage: a command, or FILE.py:NAME. Exit 125 where it cannot.",
        ),
    ] = None,
    shared_lib: Annotated[
        list[Path] | None, Option(metavar="F.so", help="A library that the compiled code needs. Repeatable.")
    ] = None,
    why: Annotated[
        bool | None,
        Option(
            "--why/--no-why",
            help="Find the culprit's first bad rewrite, the passes that it needs, and cures. Default: where cheap.",
            show_default=False,
        ),
    ] = None,
    timeout: options.Timeout = None,
    memory: Memory = None,
    as_json: options.Json = False,
    report: options.Report = None,
    include_data: options.IncludeData = False,
    save: options.Save = None,
    one_pass: options.OnePass = None,
) -> None:
    """Step through a pipeline, run its stages, and name the pass at fault."""
    from workbench.toolchain.warm import warm_up

    if not (bindings or python):
        warm_up(runs_programs=bool(opt or wrapped_command(context)), compiles=context.info_name != "trace")
    from workbench.localize.job.jobs import make_job
    from workbench.localize.triage import run_job

    check_writable(context)
    job = make_job(
        _spooled_stdin(context) if module == "-" else None if module is None else Path(module),
        pipeline,
        execute=context.info_name != "trace",
        command=wrapped_command(context),
        opt=opt,
        opt_args=opt_arg or (),
        bindings=bindings,
        python=python,
        setup=setup,
        chunk=chunk,
        entry=entry,
        driver=driver,
        inputs=inputs or None,
        expect=expect or None,
        rtol=rtol,
        atol=atol,
        all=every,
        seed=seed,
        why=why,
        threads=threads,
        attributes=attribute or (),
        lowering=lowering,
        run=run,
        shared_libs=shared_lib or (),
        timeout=timeout,
        memory_mb=memory,
    )
    with progress() as monitor:
        result = run_job(job, monitor)
    finish(result, as_json, report, save, one_pass, include_data)


def _spooled_stdin(context: Context) -> Path:
    """A file with all of stdin, for as long as the command runs. A log can be larger than memory."""
    from workbench import scratch

    path = context.with_resource(scratch.folder()) / "stdin"
    try:
        with path.open("wb") as file, nullcontext(Monitor()) if sys.stdin.isatty() else progress() as monitor:
            while piece := sys.stdin.buffer.read(1 << 20):
                file.write(piece)
                monitor.report("Reading stdin", detail=f"{file.tell() >> 20} MiB")
    except OSError as error:
        raise scratch.NoRoom(error.strerror) from None
    return path


def demo(
    context: Context,
    name: Annotated[str, Argument(metavar="NAME", help="Leave it out for the list.")] = "",
    as_json: options.Json = False,
    report: options.Report = None,
    include_data: options.IncludeData = False,
    save: options.Save = None,
    one_pass: options.OnePass = None,
) -> None:
    """Triage a pipeline with a planted fault, or compare variants."""
    from workbench.demos import COMPARISONS, DEMOS, demo_job
    from workbench.demos.comparisons import demo_plan
    from workbench.localize.triage import run_job
    from workbench.variants.run import run_comparison

    if not name:
        stories = {key: entry.story for key, entry in DEMOS.items()} | COMPARISONS
        print("\n".join(f"{key:<13} {story}" for key, story in stories.items()))
        return
    check_writable(context)
    if name in COMPARISONS:
        if one_pass:
            raise WorkbenchError(f"The demo {name} compares variants. Leave out --one-pass.")
        if not as_json:
            print(f"Demo: {COMPARISONS[name]}\n")
        with progress() as monitor:
            measured = run_comparison(demo_plan(name), monitor)
        finish_comparison(measured, as_json, report, save)
    job = demo_job(name)
    if not as_json:
        print(f"Demo: {DEMOS[name].story} The fault is planted.\n")
    with progress() as monitor:
        result = run_job(job, monitor)
    finish(result, as_json, report, save, one_pass, include_data)

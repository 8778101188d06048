"""Turns a user's arguments into a Job."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypedDict, Unpack

import numpy as np

from workbench.errors import WorkbenchError, did_you_mean
from workbench.execute.model import RunOptions
from workbench.localize.job.arguments import with_inputs_by_name
from workbench.localize.job.array_files import load_arrays
from workbench.localize.job.commands import CommandLike
from workbench.localize.job.functions import to_function
from workbench.localize.job.own_run import with_own_run
from workbench.localize.job.readers import Request, planned, read_request
from workbench.localize.model import Checks, Job
from workbench.localize.stage.sweep import thread_counts
from workbench.toolchain.model import Limits, ToolchainSpec
from workbench.toolchain.pipeline.commands import Route
from workbench.toolchain.pipeline.syntax import PipelineLike, parse_pipeline, print_pipeline, read_pipeline

PathLike = str | os.PathLike[str]


class Options(TypedDict, total=False):
    """The keywords of `wb.triage`. docs/reference.md describes each."""

    command: CommandLike | None
    opt: PathLike | Sequence[PathLike] | None
    opt_args: Sequence[str]
    bindings: str | None
    python: PathLike | None
    setup: str | None
    chunk: int | None
    timeout: float | None
    memory_mb: int | None
    entry: str | None
    driver: Callable[..., Any] | str | None
    inputs: Any
    keywords: Mapping[str, Any] | None
    dynamic_shapes: Any
    expect: Any
    rtol: float | None
    atol: float | None
    all: bool
    seed: int
    why: bool | None
    threads: int | str | Sequence[int] | None
    attributes: str | Sequence[str]
    lowering: "PipelineLike | None"
    run: Callable[..., Any] | CommandLike | None
    shared_libs: Sequence[PathLike]


def make_job(
    module: object,
    pipeline: "PipelineLike | None" = None,
    *,
    execute: bool = True,
    **options: Unpack[Options],
) -> Job:
    """`module` is anything that one of the readers takes."""
    if isinstance(module, str | os.PathLike) and os.fspath(module)[:1] == "~":
        module = os.path.expanduser(module)
    inputs = _named_arrays(options.get("inputs"))
    loaded = None if options.get("inputs") is None else [array for _, array in inputs]
    checks = make_checks({**options, "inputs": loaded}, execute)
    opts, names = _binaries(options), tuple(name for name, _ in inputs)
    options["opt"] = opts[:1]
    job = read_request(Request(module, pipeline, options, toolchain_spec(**options), checks, opts, names))
    if len(opts) > 1 and not job.toolchain.later:
        raise _second_binary(opts)
    return with_inputs_by_name(job, names)


def with_inputs(job: Job, values: object) -> Job:
    """The job with other inputs, in any form that `make_job` takes."""
    named = _named_arrays(values)
    job = replace(job, checks=replace(job.checks, inputs=tuple(array for _, array in named)))
    return with_inputs_by_name(job, [name for name, _ in named])


def with_pipeline(job: Job, pipeline: PipelineLike, **options: Unpack[Options]) -> Job:
    """The job with another pipeline. A command brings its tools, for which `options` may give stand-ins."""
    assert job.module
    if not isinstance(read := read_pipeline(pipeline), Route):
        return job.with_passes(read)
    opts = _binaries(options)
    options["opt"] = opts[:1]
    spec, passes, consumer = planned(read, toolchain_spec(**options), opts)
    return replace(job, toolchain=spec, input=replace(job.module, passes=passes, consumer=consumer))


def toolchain_spec(**options: Unpack[Options]) -> ToolchainSpec:
    opts, python, arguments = _binaries(options), options.get("python"), options.get("opt_args", ())
    if len(opts) > 1:
        raise _second_binary(opts)
    return ToolchainSpec(
        opts[0] if opts else None,
        (arguments,) if isinstance(arguments, str) else tuple(arguments),
        options.get("bindings"),
        os.fspath(python) if python else None,
        options.get("setup"),
    )


def _binaries(options: Options) -> tuple[str, ...]:
    opt = options.get("opt") or ()
    return tuple(dict.fromkeys(map(str, [opt] if isinstance(opt, str | os.PathLike) else opt)))


def _second_binary(opts: Sequence[str]) -> WorkbenchError:
    return WorkbenchError(
        f"--opt is given for {' and '.join(opts)}, but there is work for only one. Leave one out. To use both, "
        "give triage a command as the pipeline, as in 'a-opt --cse | b-opt --inline'."
    )


def make_checks(options: Options, execute: bool = True) -> Checks:
    for name in options:
        if name not in Options.__annotations__:
            raise WorkbenchError(f"There is no option {name!r}.{did_you_mean(name, Options.__annotations__)}")
    limits = Limits(
        _number(options, "timeout", Limits.seconds, above_zero=True),
        int(_number(options, "memory_mb", Limits.memory_mb, above_zero=True)),
    )
    lowering, expect = options.get("lowering"), options.get("expect")
    libraries = tuple(os.path.abspath(path) for path in options.get("shared_libs", ()))
    for path in libraries:
        if not os.path.isfile(path):
            raise WorkbenchError(f"There is no shared library {path}. Check the path.")
    if (driver := options.get("driver")) is not None and options.get("entry"):
        raise WorkbenchError("A driver names its entries itself. Leave out the entry.")
    expected: tuple[Any, ...] | Callable[..., Any] | None = expect if callable(expect) else as_arrays(expect)
    threads, attributes = options.get("threads"), options.get("attributes") or ()
    return Checks(
        execute,
        (options.get("entry") or "").removeprefix("@") or None,
        as_arrays(options.get("inputs")),
        expected,
        None if options.get("rtol") is None else _number(options, "rtol", 0),
        None if options.get("atol") is None else _number(options, "atol", 0),
        bool(options.get("all")),
        int(_number(options, "seed", 0)),
        run=with_own_run(
            RunOptions(
                limits,
                lowering=print_pipeline(parse_pipeline(lowering)) if lowering else "",
                shared_libs=libraries,
            ),
            options.get("run"),
        ),
        threads=() if threads is None else thread_counts(threads),
        attributes=(attributes,) if isinstance(attributes, str) else tuple(map(str, attributes)),
        driver=None if driver is None else to_function(driver, "driver"),
        why=None if (why := options.get("why")) is None else bool(why),
    )


def _number(options: Mapping[str, Any], name: str, default: float, *, above_zero: bool = False) -> float:
    value = options.get(name)
    if value is None:
        return default
    if (
        not isinstance(value, int | float | np.number)
        or not 0 <= value < math.inf
        or (above_zero and not value)
    ):
        wanted = "above 0" if above_zero else "of 0 or more"
        raise WorkbenchError(f"{name} must be a number {wanted}, and is {value!r}.")
    return float(value)


def as_arrays(values: object) -> tuple[Any, ...] | None:
    """One value for each argument or output: from files, a sequence, a mapping or a single array.

    Python numbers and lists stay as they are, until the signature says what type they are to have.
    """
    return None if values is None else tuple(value for _, value in _named_arrays(values))


def _named_arrays(values: object) -> list[tuple[str, Any]]:
    """The name is empty for a value that has none."""
    if isinstance(values, str | os.PathLike):
        values = load_arrays(values)
    if isinstance(values, Mapping):
        return [(str(name), value) for name, value in values.items()]
    items = values if isinstance(values, list | tuple) else [] if values is None else [values]
    return [
        named
        for item in items
        for named in (_named_arrays(item) if isinstance(item, str | os.PathLike) else [("", item)])
    ]

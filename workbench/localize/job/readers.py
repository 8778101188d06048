"""Tells what a user's argument is. A new kind of input is a reader, and its line in `READERS`."""

import os
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from workbench.errors import InvalidPipeline, WorkbenchError
from workbench.localize.job.commands import command_input, reading_toolchain
from workbench.localize.job.consumer import plan_consumer
from workbench.localize.job.tools import plan_route
from workbench.localize.model import Checks, Job
from workbench.toolchain.inputs.embedded import Reproducer, embedded_spec, run_lines, take_module
from workbench.toolchain.inputs.source import to_source
from workbench.toolchain.model import Consumer, Pass, Source, ToolchainSpec
from workbench.toolchain.pipeline.commands import Invocation, Route, choose_route
from workbench.toolchain.pipeline.syntax import PipelineLike, read_pipeline
from workbench.trace.inputs import Input, LogInput, ModuleInput
from workbench.trace.log import is_log

_REPRODUCE = "run-reproducer"
_GIVE_ONE = "Give one, such as --pipeline 'builtin.module(canonicalize,cse)'."


@dataclass(frozen=True, eq=False)
class Request:
    """The user's arguments, and the toolchain and checks that their options ask for."""

    subject: object
    pipeline: "PipelineLike | None"
    options: Mapping[str, Any]
    spec: ToolchainSpec
    checks: Checks
    #: Every binary that the user gave. `spec` has the first.
    opts: tuple[str, ...] = ()
    #: One for each of the inputs in `checks`. Empty for one that has none.
    input_names: tuple[str, ...] = ()

    def job(self, given: Input) -> Job:
        return Job(given, self.spec, self.checks.run.limits, self.checks)


#: Gives None for a subject that is not of its kind.
Reader = Callable[[Request], Job | None]

#: Asked in order, before the subject is taken for a module. Each is named as `package.module:function`.
#: Every triage imports them all, so a reader imports what is heavy only once the subject is its own.
READERS: list[str] = [
    "workbench.localize.job.readers:read_command",
    "workbench.localize.job.models:read_model",
    "workbench.localize.job.archives:read_archive",
    "workbench.localize.job.readers:read_dumps",
]


def read_request(request: Request) -> Job:
    for name in READERS:
        reader: Reader = pkgutil.resolve_name(name)
        if job := reader(request):
            return job
    return read_module(request)


def read_command(request: Request) -> Job | None:
    command = request.options.get("command")
    if command is None:
        if request.subject is None:
            raise WorkbenchError(
                "Give a module, a log or a reproducer; or your compiler's command, after --."
            )
        return None
    if request.subject is not None or request.pipeline is not None:
        raise WorkbenchError(
            "A command names its module and its passes itself. Leave out the input and the pipeline."
        )
    given = command_input(command, request.options.get("chunk"))
    return replace(request.job(given), toolchain=reading_toolchain(given, request.spec))


def read_dumps(request: Request) -> Job | None:
    log = request.subject
    if not isinstance(log, str | os.PathLike) or not is_log(log):
        return None
    if request.pipeline is None:
        return request.job(LogInput(os.fspath(log), request.options.get("chunk")))
    if os.path.isdir(log):
        raise WorkbenchError(f"{log} is a folder of dumps, which needs no pipeline. Leave it out.")
    if is_log(log, dumps=2):
        raise WorkbenchError(
            "This is a log of IR dumps, which needs no pipeline. Leave it out, or save one dump as a module."
        )
    return None  # One dump with its header is a module, as people cut it out of a log.


def read_module(request: Request) -> Job:
    """A module, or a crash reproducer or lit test, which bring their own pipeline."""
    whole = to_source(request.subject)
    source, reproducer = take_module(whole, request.options.get("chunk"))
    read = _own_pipeline(whole, reproducer) if request.pipeline is None else read_pipeline(request.pipeline)
    spec, passes, consumer = planned(read, embedded_spec(whole, request.spec), request.opts, reproducer)
    # As an unset shell variable leaves it. Only "builtin.module()" or an empty list asks for no pass.
    if isinstance(request.pipeline, str) and not (passes or consumer or "(" in request.pipeline):
        raise InvalidPipeline(f"The pipeline {request.pipeline!r:.80} has no pass. {_GIVE_ONE}")
    return Job(ModuleInput(source, passes, consumer), spec, request.checks.run.limits, request.checks)


def planned(
    read: tuple[Pass, ...] | Route,
    spec: ToolchainSpec,
    opts: Sequence[str],
    reproducer: Reproducer | None = None,
) -> tuple[ToolchainSpec, tuple[Pass, ...], Consumer | None]:
    """What runs a pipeline, its passes, and the program that gets its result."""
    if not isinstance(read, Route):
        return spec, read, None
    spec, passes = plan_route(read, spec, opts, reproducer)
    return spec, passes, plan_consumer(read, spec)


def _own_pipeline(source: Source, reproducer: Reproducer | None) -> Route:
    routes = run_lines(source)
    if reproducer and reproducer.pipeline:
        asking = [route for route in routes if any(flag.name == _REPRODUCE for flag in route.opts[0].flags())]
        return asking[0] if asking else Route((Invocation("", (f"--{_REPRODUCE}",)),))
    if not routes:
        raise InvalidPipeline(
            f"{source.name} has no `// RUN:` line or reproducer with a pipeline. {_GIVE_ONE}"
        )
    return choose_route(routes, f"The RUN lines of {source.name}")

"""Turns a user's named variants into jobs and functions, and refuses bad ones before any work."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from workbench.errors import WorkbenchError, did_you_mean
from workbench.localize.job.jobs import Options, make_job
from workbench.localize.model import Job

MAX_VARIANTS = 32
MAX_THREADS = 4096
_MAX_NAME = 60
_TOOLCHAIN = ("opt", "opt_args", "bindings", "python", "setup")
#: What one variant may set for itself. Inputs and tolerance are the same for all.
_OWN = ("module", "pipeline", "threads", "entry", "driver", "chunk", "lowering", "shared_libs", *_TOOLCHAIN)

Function = Callable[..., Any]


@contextmanager
def about(name: str) -> Iterator[None]:
    """Errors say which variant they are about."""
    try:
        yield
    except WorkbenchError as error:
        raise type(error)(f"Variant {name!r}: {error}") from None


def make_variants(module: object, variants: object, options: Options) -> dict[str, Job | Function]:
    if not isinstance(variants, Mapping) or not variants:
        raise WorkbenchError('Name the variants, as in {"plain": "plain.pipeline", "numpy": a_function}.')
    if len(variants) > MAX_VARIANTS:
        raise WorkbenchError(
            f"There are more variants than the limit of {MAX_VARIANTS}. Compare fewer at a time."
        )
    made: dict[str, Job | Function] = {}
    for name, value in variants.items():
        if not isinstance(name, str) or not 0 < len(name.strip()) <= _MAX_NAME or not name.isprintable():
            raise WorkbenchError(
                f"A variant's name must be a line of 1 to {_MAX_NAME} characters, and is {name!r:.80}."
            )
        with about(name):
            own = value if isinstance(value, Mapping) else {"pipeline": value}
            made[name] = value if callable(value) else _job(module, own, options)
    if not any(isinstance(each, Job) for each in made.values()):
        raise WorkbenchError(
            "All variants are Python functions. Add a pipeline; a Python pass goes in a list."
        )
    return made


def _job(module: object, own: Mapping[str, Any], options: Options) -> Job:
    if odd := next((key for key in own if key not in _OWN), None):
        raise WorkbenchError(
            f"it cannot set {odd!r}.{did_you_mean(str(odd), _OWN)} It can set {', '.join(_OWN)}."
        )
    # A variant that names its toolchain, or its way in, takes no part of the common one.
    dropped = _TOOLCHAIN * bool(own.keys() & {"opt", "bindings"})
    dropped += ("entry", "driver") * bool(own.keys() & {"entry", "driver"})
    merged: Any = {key: value for key, value in options.items() if key not in dropped} | dict(own)
    module, pipeline, threads = (
        merged.pop("module", module),
        merged.pop("pipeline", None),
        merged.pop("threads", None),
    )
    if module is None:
        raise WorkbenchError("it has no module. Give one for all variants, or one for each.")
    job = make_job(module, pipeline, **merged)
    if job.module is None:
        raise WorkbenchError(
            f"{module} is a dump log, which cannot be compiled again. Give its input and pipeline."
        )
    job = replace(job, checks=replace(job.checks, bisect=True))
    return job if threads is None else with_threads(job, threads)


def with_threads(job: Job, threads: object) -> Job:
    if type(threads) is not int or not 1 <= threads <= MAX_THREADS:
        raise WorkbenchError(f"threads must be a whole number from 1 to {MAX_THREADS}, and is {threads!r}.")
    return replace(job, checks=replace(job.checks, run=replace(job.checks.run, threads=threads)))

"""The public functions."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Unpack

from workbench.case import Case
from workbench.comparison import Comparison
from workbench.demos import COMPARISONS, demo_job
from workbench.demos.comparisons import demo_plan
from workbench.localize.job.jobs import Options, make_checks, make_job
from workbench.localize.model import Job
from workbench.localize.triage import run_job
from workbench.toolchain.bindings.capture import Captured
from workbench.toolchain.bindings.capture import capture as capture_runs
from workbench.toolchain.pipeline.syntax import PipelineLike
from workbench.variants.run import run_comparison
from workbench.widgets.again import Arguments
from workbench.widgets.progress import notebook_progress


def triage(
    module: object = None,
    pipeline: "PipelineLike | None" = None,
    *,
    execute: bool = True,
    **options: Unpack[Options],
) -> Case:
    """Step `module` through `pipeline`, run the stages, and name the pass at fault.

    `module` is a path, text, bytecode or a bindings Module; or a dump log, crash reproducer or lit test,
    which bring their own pipeline. The main options are `inputs`, `expect`, `entry`, `opt`, `bindings`
    and `timeout`. Without `execute`, it only steps through the passes. With `command`, it runs your own
    compiler command in place of a module and a pipeline.
    """
    arguments = Arguments(module, pipeline, {"execute": execute, **options})
    job = arguments.job()
    return _run(job, partial(arguments.again, job))


def demo(name: str) -> Case | Comparison:
    """Triage a pipeline with a planted fault, such as "transpose"; or compare, as "compare" and "ownership" do."""
    if name in COMPARISONS:
        with notebook_progress() as monitor:
            return Comparison(run_comparison(demo_plan(name), monitor))
    return _run(demo_job(name))


def load(path: str | os.PathLike[str], *, trust: bool = False) -> Case | Comparison:
    """Open a bundle. That needs no toolchain, and runs nothing.

    Only with `trust` will the case ever use the binaries, libraries and Python code that the bundle names.
    """
    from workbench.replay.bundle import load_bundle
    from workbench.replay.comparison import is_comparison, load_comparison

    if is_comparison(Path(path)):
        return Comparison(load_comparison(Path(path), trust=trust))
    return Case(load_bundle(path, trust=trust))


@contextmanager
def capture(*, execute: bool = True, **options: Unpack[Options]) -> Iterator[Sequence[Case]]:
    """Record each `PassManager.run` inside the block. A case is triaged, with `options`, when first looked at."""
    make_checks(options)  # A wrong option is refused before the block runs.
    with capture_runs() as records:
        yield _CapturedCases(records, execute, options)


class _CapturedCases(Sequence[Case]):
    def __init__(self, records: list[Captured], execute: bool, options: Options) -> None:
        self._records, self._execute, self._options = records, execute, options
        self._cases: dict[int, Case] = {}

    def __len__(self) -> int:
        return len(self._records)

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        if isinstance(chosen, range):
            return [self[number] for number in chosen]
        if chosen not in self._cases:
            record = self._records[chosen]
            options: Options = {
                **self._options,
                "bindings": self._options.get("bindings") or record.spec.bindings,
            }
            job = make_job(record.source, record.passes, execute=self._execute, **options)
            spec = replace(
                job.toolchain,
                allow_unregistered=record.spec.allow_unregistered,
                verify_each=record.spec.verify_each,
            )
            job = replace(job, toolchain=spec)
            self._cases[chosen] = _run(job)
        return self._cases[chosen]

    def __repr__(self) -> str:
        return f"<{len(self)} captured runs of a PassManager>"


def _run(job: Job, again: Callable[[], Job] | None = None) -> Case:
    with notebook_progress() as monitor:
        return Case(run_job(job, monitor), again)

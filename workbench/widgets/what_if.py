"""Variations of a run."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from workbench.errors import WorkbenchError
from workbench.localize.model import Job
from workbench.toolchain.inputs.source import to_source
from workbench.toolchain.model import Source
from workbench.toolchain.pipeline.syntax import split_options
from workbench.views.wire import Json
from workbench.widgets.again import with_scripts_anew
from workbench.widgets.runs import Run


def pass_rows(run: Run) -> list[Json] | None:
    """`PassRow` of static/types.d.ts. None if no pass can be run again, as for a log."""
    if not run.job or not run.job.module or run.trace.dumped:
        return None
    return [
        {"name": step.name, "options": step.options, "native": step.kind == "native"}
        for step in run.trace.passes
    ]


def with_passes_changed(run: Run, edits: Sequence[Json]) -> Run:
    """Each edit has a `stage`, whether its pass is `on`, and its `options`."""
    job, passes, words = _job(run), dict(enumerate(run.trace.passes, 1)), []
    for edit in edits:
        step = passes.pop(edit["stage"])
        if edit["on"]:
            passes[edit["stage"]] = replace(step, options=" ".join(split_options(edit["options"])))
        words.append(f"other options for {step.name}" if edit["on"] else f"without {step.name}")
    changed = tuple(passes[stage] for stage in sorted(passes))
    # Its first go differs from `run` by these edits alone. Only "Rerun" looks at the files.
    varied = run.varied(", ".join(words), lambda: with_scripts_anew(run.again(), changed))
    return replace(varied, job=job.with_passes(changed))


def from_edited_stage(run: Run, stage: int, path: str, same_outputs: bool) -> Run:
    """The text in `path` is the input of the passes after `stage`. It names constants as that stage does."""
    job, ir, edited = _job(run), run.trace.stages[stage].ir, to_source(path).data
    assert ir and isinstance(edited, str)
    source = Source(ir.constants.restore(edited), f"stage-{stage}-edited.mlir")
    checks = replace(job.checks, expect=None)
    if same_outputs and (triage := run.triage):
        checks = replace(
            checks,
            inputs=triage.inputs or checks.inputs,
            expect=job.checks.expect or tuple(triage.expected.values()) or None,
        )
    job = replace(job.with_passes(run.trace.passes[stage:], source), checks=checks)
    return replace(run.varied(f"stage {stage} edited", partial(with_scripts_anew, job, job.passes)), job=job)


def _job(run: Run) -> Job:
    if not run.job or not run.job.module:
        raise WorkbenchError("This case has no pipeline that could be run again.")
    return run.job

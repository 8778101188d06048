"""Variations of a run."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from workbench.errors import WorkbenchError
from workbench.localize.job.trust import require_trust
from workbench.localize.model import Job
from workbench.toolchain.inputs.source import to_source
from workbench.toolchain.model import Pass, Source
from workbench.toolchain.pipeline.syntax import split_options
from workbench.trace.edited import EditedInput
from workbench.trace.inputs import ModuleInput
from workbench.views.wire import Json
from workbench.widgets.again import with_passes, with_scripts_anew
from workbench.widgets.runs import Run


def pass_rows(run: Run) -> list[Json] | None:
    """`PassRow` of static/types.d.ts. None if no pass can be run again, as for a log."""
    if not _can_vary(run):
        return None
    return [{"name": step.name, "options": step.options, "kind": step.kind} for step in run.trace.passes]


def with_passes_changed(run: Run, edits: Sequence[Json]) -> Run:
    """Each edit has a `stage`, whether its pass is `on`, and its `options`."""
    job, passes, words = _job(run), dict(enumerate(run.trace.passes, 1)), []
    for edit in edits:
        step = passes.pop(edit["stage"])
        if edit["on"]:
            passes[edit["stage"]] = replace(step, options=" ".join(split_options(edit["options"])))
        words.append(f"other options for {step.name}" if edit["on"] else f"without {step.name}")
    changed = _runnable(job, [passes[stage] for stage in sorted(passes)])
    # Its first go differs from `run` by these edits alone. Only "Rerun" looks at the files.
    varied = run.varied(", ".join(words), lambda: with_scripts_anew(run.again(), changed))
    return replace(varied, job=with_passes(job, changed), edited=run.edited)


def from_edited_stage(run: Run, stage: int, path: str, same_outputs: bool) -> Run:
    """The text in `path` is the input of the passes after `stage`. It names constants as that stage does.

    With `same_outputs`, it is held against the input of `run`. Without, it is a new input, and its own reference.
    """
    job, ir, edited = _job(run), run.trace.stages[stage].ir, to_source(path).data
    assert ir and isinstance(edited, str)
    source = Source(ir.constants.restore(edited), f"stage-{stage}-edited.mlir")
    rest = ModuleInput(source, _runnable(job, run.trace.passes[stage:]))
    # An input that is at fault itself is no reference.
    if same_outputs and run.trace.stages[0].status == "ok" and run.outcome != "input-fault":
        job = replace(job, input=EditedInput(run.trace, stage, rest))
    else:
        job = replace(
            job, input=rest, checks=job.checks if same_outputs else replace(job.checks, expect=None)
        )
    words = "edited again" if stage == run.edited else f"stage {stage} edited"
    words += ", as a new input" * (job.input is rest)
    varied = run.varied(words, partial(with_scripts_anew, job))
    return replace(varied, job=job, edited=0 if job.input is rest else 1)


def _can_vary(run: Run) -> bool:
    return bool(run.job and (run.job.module or isinstance(run.job.input, EditedInput)))


def _job(run: Run) -> Job:
    if not run.job or not _can_vary(run):
        raise WorkbenchError("This case has no pipeline that could be run again.")
    return run.job


def _runnable(job: Job, passes: Sequence[Pass]) -> tuple[Pass, ...]:
    kept = tuple(step for step in passes if step.kind != "edit")
    require_trust(job, kept)
    return kept

"""Variations of a triage's job."""

from collections.abc import Sequence
from dataclasses import replace

from workbench.localize.model import Job, Triage
from workbench.toolchain.inputs.source import to_source
from workbench.toolchain.model import Source
from workbench.toolchain.pipeline.syntax import split_options
from workbench.views.wire import Json


def with_passes_changed(triage: Triage, edits: Sequence[Json]) -> tuple[Job, str]:
    """Each edit has a `stage`, whether its pass is `on`, and its `options`. Also gives the change in words."""
    passes, words = dict(enumerate(triage.trace.passes, 1)), []
    for edit in edits:
        step = passes.pop(edit["stage"])
        if edit["on"]:
            passes[edit["stage"]] = replace(step, options=" ".join(split_options(edit["options"])))
        words.append(f"other options for {step.name}" if edit["on"] else f"without {step.name}")
    return triage.job.with_passes(tuple(passes[stage] for stage in sorted(passes))), ", ".join(words)


def from_edited_stage(triage: Triage, stage: int, path: str, same_outputs: bool) -> Job:
    """The text in `path` is the input of the passes after `stage`. It names constants as that stage does."""
    ir, edited = triage.trace.stages[stage].ir, to_source(path).data
    assert ir and isinstance(edited, str)
    source = Source(ir.constants.restore(edited), f"stage-{stage}-edited.mlir")
    checks = replace(triage.job.checks, expect=None)
    if same_outputs:
        results = tuple(array for name, array in triage.expected.items() if name.startswith("result"))
        checks = replace(
            checks, inputs=triage.inputs or checks.inputs, expect=triage.job.checks.expect or results or None
        )
    return replace(triage.job.with_passes(triage.trace.passes[stage:], source), checks=checks)

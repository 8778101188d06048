"""Judges a program that a pass compiles for its own use, as IREE does to evaluate constants."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby

from workbench.errors import WorkbenchError
from workbench.localize.model import Job, Note, Triage
from workbench.localize.parts.split import checks_of_part, with_modules
from workbench.trace.inputs import RecordedInput
from workbench.trace.model import Trace


def with_nested(triage: Triage, foreign: Sequence[int], judge: Callable[[Job, Trace], Triage]) -> Triage:
    """Its stages get their marks. A culprit among them has the word only where the pass that ran them is blamed."""
    changed = [stage.index for stage in triage.trace.stages if stage.changed]
    runs = [list(run) for is_foreign, run in groupby(changed, set(foreign).__contains__) if is_foreign]
    for stages in runs:
        culprit, outer = triage.finding.culprit, next((at for at in changed if at > stages[-1]), None)
        is_blamed = bool(culprit and culprit.stage == outer)
        # Under any other finding, these stages have nothing to add that is worth their time.
        if culprit and not is_blamed:
            continue
        modules = {at: ir for at in stages if (ir := triage.trace.stages[at].ir)}
        trace = replace(
            with_modules(triage.trace, {0: modules.pop(stages[0]), **modules}), input_lines=(), gaps=()
        )
        checks = replace(checks_of_part(triage.job.checks, None, None), one_set=True)
        try:
            own = judge(replace(triage.job, input=RecordedInput(trace), checks=checks), trace)
        except WorkbenchError:
            continue
        marks = [
            replace(own.checks[at], run=None) if at in modules else was
            for at, was in enumerate(triage.checks)
        ]
        triage = replace(triage, checks=tuple(marks))
        if own.finding.culprit:
            triage = _telling(triage, own, is_blamed)
    return triage


def _telling(triage: Triage, own: Triage, is_blamed: bool) -> Triage:
    summary = f"In a program that a pass compiles for its own use: {own.finding.summary}"
    if is_blamed:
        evidence = (*own.finding.evidence, f"The module itself goes wrong next. {triage.finding.summary}")
        return replace(
            triage, finding=replace(own.finding, summary=summary, evidence=evidence), part=own.part
        )
    assert own.finding.culprit
    note = Note(
        "earlier fault", f"{summary} The module itself shows no harm from it.", own.finding.culprit.stage
    )
    return replace(triage, notes=(*triage.notes, note))

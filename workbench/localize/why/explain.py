"""Adds to a finding what further runs can tell. Without `Checks.why`, only those runs are made that are cheap."""

from dataclasses import replace

from workbench.errors import WorkbenchError
from workbench.ir_diff.text import short_diff
from workbench.localize.model import Note, Triage
from workbench.localize.search.panel import SECOND
from workbench.localize.why.cures import describe_cure, find_cures, who_left_it
from workbench.localize.why.inside import steps_of
from workbench.localize.why.needs import are_the_only_way, describe_needs, earlier_changes, needed_passes
from workbench.localize.why.steps import Opaque
from workbench.localize.why.trial import Trial
from workbench.monitor import Monitor
from workbench.toolchain.base import Toolchain

TOPIC = "rewrite"
#: Cheap is counted: in lines of the module before the pass, in lines of all stages, and in passes.
_CHEAP_MODULE, _CHEAP_TRACE, _CHEAP_PASSES = 1000, 1500, 8
_CHEAP_STEPS = SECOND // 4


def with_why(triage: Triage, toolchain: Toolchain, monitor: Monitor) -> Triage:
    culprit, wanted = triage.finding.culprit, triage.job.checks.why
    if not culprit or wanted is False or not can_vary(triage):
        return triage
    trial = Trial(triage, culprit.stage, toolchain, monitor)
    if sentence := who_left_it(trial):
        triage = _telling(triage, sentence)
    if wanted or (_runs_are_cheap(trial) and trial.before.text.count("\n") <= _CHEAP_MODULE):
        triage = with_inside(triage, trial, is_asked=bool(wanted))
    lines = sum(stage.ir.text.count("\n") for stage in triage.trace.stages if stage.ir and stage.changed)
    # Each trial of a pass that hangs takes the whole time limit.
    is_cheap = _runs_are_cheap(trial) and lines <= _CHEAP_TRACE and trial.stage.status != "hang"
    if not wanted and not is_cheap:
        return triage
    changes = len(earlier_changes(trial))
    needs = needed_passes(trial) if changes and (wanted or changes <= _CHEAP_PASSES) else None
    if needs is not None:
        sentence = describe_needs(triage.trace, culprit.stage, needs, are_the_only_way(trial, needs))
        triage = _telling(triage, sentence)
    cures = find_cures(trial, needs or ())
    for cure in cures:
        triage = _telling(triage, describe_cure(cure))
    return replace(triage, finding=replace(triage.finding, needs=needs, cures=cures))


def can_vary(triage: Triage) -> bool:
    """Whether its passes can be run again one by one."""
    return bool(triage.job.module) and not triage.trace.dumped


def with_inside(triage: Triage, trial: Trial, is_asked: bool) -> Triage:
    """With `is_asked`, a note tells the outcome even if that is only why the pass cannot be looked into."""
    index = trial.stage.index
    try:
        found = steps_of(trial).first_bad()
    except WorkbenchError as obstacle:
        reason = (
            str(obstacle) if isinstance(obstacle, Opaque) else f"{trial.step.name} was not opened: {obstacle}"
        )
        return replace(triage, notes=(*triage.notes, Note(TOPIC, reason, index))) if is_asked else triage
    before, after = (outcome.ir for outcome in found.around) if found.around else (None, None)
    diff = ""
    # Where the step is all that the pass did, the diff of its stage says the same.
    whole = [ir and ir.digest for ir in (trial.before, trial.stage.ir)]
    if before and after and (is_asked or [before.digest, after.digest] != whole):
        diff = short_diff(before, after, ("without that step", "with it"))
    folds = " The diff also holds any folding that it set off." * bool(
        diff and found.rewrite.kind == "pattern"
    )
    notes = (*triage.notes, *[Note(TOPIC, found.sentence + folds, index, diff)] * bool(diff or is_asked))
    finding = triage.finding
    finding = replace(finding, inside=found.rewrite, evidence=(found.sentence, *finding.evidence))
    return replace(triage, finding=finding, notes=notes)


def _runs_are_cheap(trial: Trial) -> bool:
    runs = [check.run for check in trial.triage.checks if check.run]
    return not trial.before.constants.heavy and all(run.steps <= _CHEAP_STEPS for run in runs)


def _telling(triage: Triage, sentence: str) -> Triage:
    return replace(triage, finding=replace(triage.finding, evidence=(*triage.finding.evidence, sentence)))

"""Looks for changes to a pipeline that cure it. Each is tried on the whole pipeline before it is offered."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, islice

from workbench.errors import InvalidPipeline
from workbench.localize.explain.places import Places
from workbench.localize.job.consumer import try_consumer
from workbench.localize.model import Cure, Place
from workbench.localize.notes.leftovers import converters, find_leftovers, is_translatable, leftover_notes
from workbench.localize.why.trial import Trial
from workbench.toolchain.model import Pass
from workbench.toolchain.pipeline.expand import expand
from workbench.toolchain.pipeline.syntax import parse_pipeline, print_pipeline
from workbench.trace.model import Trace

_MAX_CURES = 2
#: So many passes are added, one after the other, to finish a lowering.
_MAX_ADDED = 6
#: So many of the passes after one that fails are each tried before it.
_MAX_MOVED = 3
#: Without such a pass, code can be right and still not be what the pipeline is for.
_FREES = re.compile(r"dealloc")
_LOWERS = re.compile(r"-to-|lower|bufferiz")

_Candidate = tuple[str, list[Pass]]


def find_cures(trial: Trial, needs: Sequence[int]) -> tuple[Cure, ...]:
    tried = (_as_cure(trial, change, trial.through(passes)) for change, passes in _candidates(trial, needs))
    return tuple(islice(filter(None, tried), _MAX_CURES))


def describe_cure(cure: Cure) -> str:
    outcome = "is right" if cure.checked else "runs to its end"
    return f"To cure it, {cure.change}. That was tried, and the pipeline {outcome}."


def finish_lowering(trial: Trial) -> Cure | None:
    """For a command that fails after its last pass: the passes to add, so that it does not."""
    trace, added = trial.trace, list[str]()
    while len(added) < _MAX_ADDED and (left := find_leftovers(trace)) and left.missing:
        name, made = left.missing
        # As late as can be: in the last tool, and among its conversions to LLVM.
        segment = trace.passes[-1].segment
        late = (
            at
            for at, each in enumerate(trace.passes)
            if each.segment == segment and each.name.endswith("-to-llvm")
        )
        after = max(made, next(late, len(trace.passes)))
        if not (step := _placed(trial, name, trace.passes[-1])):
            return None
        added.append(f"{step} after {trace.stages[after].name}" if after else f"{step} first")
        longer = trial.through([*trace.passes[:after], step, *trace.passes[after:]])
        if not longer or longer.failed:
            return None
        if cure := _as_cure(trial, f"run {', and '.join(added)}", trace := longer):
            return cure
    return None


def who_left_it(trial: Trial) -> str | None:
    """For a pass that cannot handle an op: the pass that made the op, and one that should have converted it."""
    if not (place := _obstacle(trial)) or trial.stage.index == 1:
        return None
    stages, lineage = trial.trace.stages[: trial.stage.index], Places(trial.trace).lineage
    made = lineage.made_by(place.ref)
    origin = f"was made by pass {made}, {stages[made].name}" if made else "is in the input"
    touched = [stages[index] for index in lineage.touched_by(place.ref) if made < index < len(stages)]
    passed = [stage for stage in stages[made + 1 :] if stage.name in converters(place.name)]
    later = [(passed, "left it there"), (touched, "changed it")]
    fate = next((f", and pass {by[-1].index}, {by[-1].name}, {verb}" for by, verb in later if by), "")
    return f"The {place.name} that it stops at {origin}{fate}."


def _obstacle(trial: Trial) -> Place | None:
    earlier = (place for place in trial.triage.finding.places if place.ref.stage < trial.stage.index)
    return next(earlier, None) if trial.stage.status == "pass-failure" else None


def _candidates(trial: Trial, needs: Sequence[int]) -> Iterator[_Candidate]:
    passes, at, culprit = list(trial.trace.passes), trial.stage.index - 1, trial.step
    for name in converters(place.name)[:2] if (place := _obstacle(trial)) else ():
        if all(name != each.name for each in passes[at : at + 1 + _MAX_MOVED]) and (
            step := _placed(trial, name, culprit)
        ):
            yield f"run {step} before {culprit.name}", [*passes[:at], step, *passes[at:]]
    if trial.stage.status == "pass-failure":
        for later in range(at + 1, min(at + 1 + _MAX_MOVED, len(passes))):
            if (step := passes[later]).segment == culprit.segment:
                moved = [*passes[:at], step, *passes[at:later], *passes[later + 1 :]]
                yield f"run pass {later + 1}, {step.name}, before {culprit.name}", moved
    for stage in needs if len(needs) <= _MAX_CURES else ():
        yield f"leave out pass {stage}, {passes[stage - 1].name}", passes[: stage - 1] + passes[stage:]
    if passes[at + 1 :]:
        yield f"leave out pass {at + 1}, {culprit.name}", passes[:at] + passes[at + 1 :]


def _placed(trial: Trial, name: str, beside: Pass) -> Pass | None:
    """None if the toolchain lacks the pass."""
    try:
        return expand(trial.toolchain, [replace(parse_pipeline(name)[0], segment=beside.segment)]).written[0]
    except InvalidPipeline:
        return None


def _as_typed(trial: Trial, passes: Sequence[Pass]) -> str:
    """For `--pipeline`. With several tools, that is a command."""
    spec = trial.job.toolchain
    if not spec.later:
        return print_pipeline(passes)
    return " | ".join(
        shlex.join([part.opt or "mlir-opt", *part.opt_args, f"--pass-pipeline={print_pipeline(list(steps))}"])
        for part, steps in groupby(passes, spec.part)
    )


def _as_cure(trial: Trial, change: str, trace: Trace | None) -> Cure | None:
    """None unless the pipeline ends well, does all that it was meant to, and gives no wrong result."""
    job, original = trial.job, trial.trace
    if not trace or trace.failed or not (ir := trace.stages[-1].ir) or leftover_notes(trace):
        return None
    left_out = " ".join({step.name for step in original.passes} - {step.name for step in trace.passes})
    if _FREES.search(left_out) or (_LOWERS.search(left_out) and not is_translatable(ir.text)):
        return None
    consumer = job.module.consumer if job.module else None
    if consumer and try_consumer(consumer, ir, job.limits, trial.monitor).failure:
        return None
    state = trial.state(trace) if job.checks.execute else "unknown"
    # Only a right result cures a wrong one.
    if state == "wrong" or (state == "unknown" and trial.triage.finding.culprit and not original.failed):
        return None
    return Cure(change, _as_typed(trial, trace.passes), checked=state == "right")

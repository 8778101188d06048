"""Looks inside a pass: finds its first bad step, or opens it into stages of their own."""

from dataclasses import replace
from itertools import islice

from workbench.errors import WorkbenchError
from workbench.localize.model import Rewrite
from workbench.localize.why.inner_passes import InnerPasses
from workbench.localize.why.patterns import Patterns, Sweeps
from workbench.localize.why.schedules import INTERPRETER, Schedule
from workbench.localize.why.steps import Opaque, Steps
from workbench.localize.why.trial import Trial
from workbench.toolchain import rewrites
from workbench.toolchain.model import Limits, Pass
from workbench.trace.model import Stage, Trace

MAX_STAGES = 200
#: A pass that hangs is watched for so long.
_HANG_SECONDS = 1


def steps_of(trial: Trial) -> Steps:
    """Raises Opaque."""
    step, limits = trial.step, trial.job.limits
    if step.kind == "python":
        raise Opaque(f"{step.name} has no steps that can be seen: it is not built into the compiler.")
    if step.kind == "transform" or step.name == INTERPRETER:
        return Schedule(trial)
    hangs = trial.stage.status == "hang"
    if rewrites.can_count(trial.tool):
        limits = Limits(min(limits.seconds, _HANG_SECONDS), limits.memory_mb) if hangs else limits
        log = rewrites.action_log(trial.tool, trial.before.source(), step, limits, trial.monitor)
        if log.runs_passes and not hangs and (inner := InnerPasses(trial)).count:
            return inner
        if log.attempts or log.folds:
            return Patterns(trial, log)
        raise Opaque(f"No pattern is to blame: {step.name} applies none, and runs no other pass.")
    if step.name == "canonicalize" and not hangs:
        return Sweeps(trial)
    if not hangs and (inner := InnerPasses(trial)).count:
        return inner
    raise Opaque(
        f"{trial.tool.info} cannot count the patterns of {step.name}. An opt binary can: pass --opt."
    )


def opened(trial: Trial) -> Trace:
    """The stages before the pass, and then one for each of its steps."""
    steps, stages = steps_of(trial), list(trial.trace.stages[: trial.stage.index])
    numbers = list(islice(steps.shown(), MAX_STAGES + 1))
    if not numbers:
        raise WorkbenchError(f"No step of {steps.name} changes the module. Choose a pass that does.")
    for number in numbers[:MAX_STAGES]:
        outcome, before = steps.after(number), stages[-1].ir
        if outcome.status != "ok":
            if trial.stage.status == "ok" or trial.in_place(outcome) != "same":
                continue  # A pass may go through invalid IR. The next stage then holds this step too.
            outcome = replace(outcome, status=trial.stage.status)
        is_same = outcome.ir and before and outcome.ir.digest == before.digest
        step = Pass(_title(steps.rewrite(number), steps.name), segment=trial.step.segment)
        ir = before if is_same and outcome.status == "ok" else outcome.ir
        # The ops that MLIR names are those of another run.
        diagnostics = tuple(replace(each, op=None, position=None) for each in outcome.diagnostics)
        stages.append(
            Stage(
                len(stages),
                step,
                ir,
                outcome.status,
                ir is not before,
                None,
                diagnostics,
                ending=outcome.ending,
            )
        )
        if outcome.status != "ok":
            break
    note = f"From stage {trial.stage.index} on, the stages are the steps inside {steps.name}."
    cut = (f"Only the first {MAX_STAGES} steps of {steps.name} are shown.",) * (len(numbers) > MAX_STAGES)
    passes = tuple(stage.step for stage in stages if stage.step)
    return replace(trial.trace, stages=tuple(stages), passes=passes, notes=(note,), gaps=cut, dumped=True)


def _title(rewrite: Rewrite, outer: str) -> str:
    name = rewrite.name or {"fold": "folding", "pass": f"{outer} itself"}.get(rewrite.kind, "a pattern")
    return f"{name} on {rewrite.op}" if rewrite.op else name

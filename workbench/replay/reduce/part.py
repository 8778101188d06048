"""Reduces a finding about one kernel to that kernel: a small module, its inputs, and the pass at fault."""

import contextlib
from dataclasses import replace

from workbench.errors import WorkbenchError
from workbench.localize.model import Job, Part, Triage
from workbench.localize.parts.split import checks_of_part
from workbench.localize.triage import job_toolchain, judge_trace, run_job
from workbench.monitor import Monitor
from workbench.toolchain.model import Pass, Source
from workbench.trace.inputs import ModuleInput, RecordedInput
from workbench.trace.model import Stage


def reduced_to_part(
    saved: Triage, part: Part, job: Job, source_name: str, monitor: Monitor
) -> tuple[Triage, str]:
    """The small triage, and a sentence on how it came about."""
    assert saved.finding.culprit
    stage = saved.trace.stages[saved.finding.culprit.stage]
    step = _anchored(stage, part)
    checks = checks_of_part(job.checks, part.entry, part.inputs)
    job = replace(job, checks=replace(checks, run=replace(checks.run, compiles=False)))
    with contextlib.suppress(WorkbenchError):
        again = run_job(
            replace(job, input=ModuleInput(Source(part.before.source(), source_name), (step,))), monitor
        )
        if again.finding.culprit and again.finding.verdict == saved.finding.verdict:
            return again, f"It is {part.title}, with the inputs that reach it in the program."
    stages = Stage(0, None, part.before), replace(stage, index=1, step=step, ir=part.after)
    trace = replace(
        saved.trace,
        stages=stages,
        passes=(step,),
        input_name=source_name,
        input_lines=(),
        relocated=False,
        notes=(),
        gaps=(),
    )
    job = replace(job, input=RecordedInput(trace))
    return judge_trace(job, trace, job_toolchain(job), monitor), (
        f"It is {part.title}, with the inputs that reach it in the program. The pass does not go wrong on it "
        "when it runs by itself here, so the stage after it is as it was recorded."
    )


def _anchored(stage: Stage, part: Part) -> Pass:
    """A dump names only the op that its pass ran on, and a pipeline needs all ops around that."""
    step, tree = stage.step, part.before.tree
    assert step
    for op in tree.ops[1:] if tree and step.anchor else ():
        chain = [op, *op.ancestors()][-2::-1]
        if (
            op.name == step.anchor[-1]
            and chain[0].symbol == part.symbol
            and stage.symbol in (None, op.symbol)
        ):
            return replace(step, anchor=tuple(each.name for each in chain))
    return step

"""Tells whether a draft still fails alike, by the cheapest means that can."""

from contextlib import closing
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from workbench.errors import WorkbenchError
from workbench.execute.arithmetic import epsilon
from workbench.execute.interpreter import DEFAULT_STEPS, interpret
from workbench.execute.model import Run
from workbench.execute.outputs import named_outputs
from workbench.execute.runner import Runner
from workbench.localize.model import Job
from workbench.localize.oracle.tolerance import relative_error, widened
from workbench.localize.triage import judge_trace
from workbench.monitor import Monitor
from workbench.replay.reduce.draft import Draft
from workbench.replay.reduce.failure import Failure
from workbench.replay.reduce.values import Values
from workbench.toolchain.base import Toolchain
from workbench.toolchain.model import Source
from workbench.trace.model import Stage, Trace

#: "sound": the passes work on it. "other": it is invalid or undefined, or fails in another way.
Answer = Literal["same", "sound", "other"]

#: A float that is off by more than this part of the largest one is wrong without a closer look.
_PLAINLY_WRONG = 0.05
_FEWEST_STEPS = DEFAULT_STEPS // 256


@dataclass(frozen=True, eq=False)
class Oracle:
    #: Its passes are the shrunk pipeline, and its limits are those for one attempt.
    job: Job
    toolchain: Toolchain
    failure: Failure
    #: Whether the failure is one of a pass or of the verifier, and not one that shows in a run.
    in_passes: bool
    relocate: bool = True
    #: Whether the interpreter alone may say "same". The whole triage confirms it in the end.
    quick: bool = False
    #: Whether the first draft runs to its end in the interpreter. Then every draft must.
    defined: bool = False
    #: What the interpreter may spend on a draft. An edit can make a loop endless.
    steps: int = DEFAULT_STEPS

    def calibrated(self, draft: Draft, monitor: Monitor) -> "Oracle":
        """With a few times the steps that the first draft needs."""
        steps = _FEWEST_STEPS
        while (run := replace(self, steps=steps).run(draft, monitor)).status == "timeout":
            if steps >= DEFAULT_STEPS:
                return replace(self, steps=_FEWEST_STEPS)
            steps *= 4
        return replace(self, steps=4 * steps, defined=run.status == "ok")

    def ask(self, draft: Draft, monitor: Monitor) -> Answer:
        trace = self.trace(draft, monitor)
        return self.judge(draft, trace, monitor) if trace else "other"

    def trace(self, draft: Draft, monitor: Monitor) -> Trace | None:
        """Without the cross-checks of a real trace. None if the draft does not parse."""
        job, stages = self.job, list[Stage]()
        source = Source(draft.constants.restore(draft.text))
        try:
            steps = self.toolchain.step(source, job.passes, job.limits, monitor, relocate=self.relocate)
            with closing(steps):
                for index, (step, made) in enumerate(zip((None, *job.passes), steps, strict=False)):
                    changed = not index or made.ir is not stages[-1].ir
                    stages.append(
                        Stage(
                            index,
                            step,
                            made.ir,
                            made.status,
                            changed,
                            None,
                            made.diagnostics,
                            made.stderr,
                            made.ending,
                        )
                    )
        except WorkbenchError:
            return None
        return Trace(tuple(stages), job.passes, self.toolchain.info, source.name, relocated=self.relocate)

    def judge(self, draft: Draft, trace: Trace, monitor: Monitor) -> Answer:
        if trace.failed:
            if not self.failure.matches(Failure.of_stage(trace.failed), any_crash=False):
                return "other"
            return "other" if self.is_undefined(draft, monitor) else "same"
        if self.in_passes or (self.job.passes and not any(stage.changed for stage in trace.stages[1:])):
            return "sound"
        try:
            if self.quick and (answer := self.interpreted(draft, trace, monitor)):
                return answer
            if not self.quick and self.is_undefined(draft, monitor):
                return "other"
            triage = judge_trace(
                replace(self.job, checks=draft.checks(self.job.checks)), trace, self.toolchain, monitor
            )
        except WorkbenchError:
            return "other"
        if triage.finding.verdict == "ok":
            return "sound"
        return "same" if Failure.of(triage) == self.failure else "other"

    def is_undefined(self, draft: Draft, monitor: Monitor) -> bool:
        return self.defined and self.run(draft, monitor).status in ("fault", "timeout")

    def interpreted(self, draft: Draft, trace: Trace, monitor: Monitor) -> Answer | None:
        """None where it takes the JIT, or a judgement of rounding."""
        if draft.inputs is None:
            return None
        with Runner(trace, self.toolchain, draft.entry, self.job.checks.run, monitor) as runner:
            before = runner.interpret(0, draft.inputs, steps=self.steps)
            if self.job.passes and before.status in ("fault", "timeout"):
                return "other"
            last = len(trace.stages) - 1
            after = runner.interpret(last, draft.inputs, steps=self.steps) if last else before
        if "unsupported" in (before.status, after.status):
            return None
        if after.status == "timeout":
            return "other"
        if after.fault:
            return "same" if after.fault.kind == self.failure.mark else "other"
        old, new = named_outputs(before), named_outputs(after)
        pairs = [(old[name], new[name]) for name in old if name in new]
        if before.printed == after.printed and all(a.tobytes() == b.tobytes() for a, b in pairs):
            return "sound"
        if self.failure.verdict != "miscompile":
            return None if self.failure.verdict == "precision" else "other"
        if self.failure.mark != "wrong":
            return "other"
        # Where stage 0 overflows, or is not a number, no difference is plain.
        finite = all(np.isfinite(widened(a)).all() for a, _ in pairs)
        wrong = (relative_error(a, b) > (_PLAINLY_WRONG if epsilon(a.dtype) else 0) for a, b in pairs)
        return "same" if finite and any(wrong) else None

    def run(self, draft: Draft, monitor: Monitor, values: Values | None = None) -> Run:
        """The draft itself, in the interpreter."""
        if draft.inputs is None or draft.entry is None:
            return Run("interpreter", "unsupported")
        options = self.job.checks.run
        return interpret(
            draft.snapshot,
            draft.entry,
            draft.inputs,
            options,
            monitor=monitor,
            listener=values,
            steps=self.steps,
        )

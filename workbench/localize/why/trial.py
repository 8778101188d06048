"""Tells whether a variation of a triage has the same failure, by the cheapest means that saw the original."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Literal

from workbench.errors import WorkbenchError
from workbench.ir.snapshot import Snapshot
from workbench.localize.explain.places import Places
from workbench.localize.job.driver import open_runner
from workbench.localize.model import Checks, Triage
from workbench.localize.oracle.baseline import BaselineBuilder
from workbench.localize.oracle.inputs import GIVEN
from workbench.localize.oracle.reference import Reference, State
from workbench.localize.parts.judge import check_in_parts
from workbench.localize.search.panel import Panel
from workbench.localize.search.probe import Probe
from workbench.monitor import Monitor
from workbench.toolchain.base import Toolchain
from workbench.toolchain.model import Outcome, Pass, Source
from workbench.toolchain.rewrites import without_stack_names
from workbench.trace.model import Stage, Trace
from workbench.trace.own_run import ends_alike
from workbench.trace.stepping import step_unchecked

#: "other": it fails in another way, or cannot be judged.
Answer = Literal["same", "sound", "other"]
_ANSWERS: dict[State, Answer] = {"wrong": "same", "right": "sound", "unknown": "other"}


class Trial:
    """`stage` is the one whose pass is looked into: the culprit's, where there is one."""

    def __init__(self, triage: Triage, stage: int, toolchain: Toolchain, monitor: Monitor) -> None:
        self.triage, self.trace, self.job = triage, triage.trace, triage.job
        self.toolchain, self.monitor, self.stage = toolchain, monitor, triage.trace.stages[stage]
        self._answers: dict[str, Answer] = {}

    @property
    def step(self) -> Pass:
        assert self.stage.step
        return self.stage.step

    @property
    def before(self) -> Snapshot:
        ir = self.trace.stages[self.stage.index - 1].ir
        assert ir
        return ir

    @cached_property
    def tool(self) -> Toolchain:
        """The toolchain of the pass."""
        return without_stack_names(self.toolchain.part(self.step))

    @cached_property
    def source(self) -> Source:
        return Source(self.before.source(), self.trace.input_name)

    def apply(
        self, passes: Sequence[Pass], tool: Toolchain | None = None, text: str | None = None
    ) -> Outcome:
        """On the module before the pass, or on `text`."""
        source = self.source if text is None else Source(self.before.constants.restore(text))
        constants = self.before.constants.copy()
        return (tool or self.tool).apply(source, passes, self.job.limits, self.monitor, constants)

    def in_place(self, outcome: Outcome) -> Answer:
        """What becomes of the failure if the pass ends so."""
        if self.stage.status != "ok":
            return (
                "sound" if outcome.status == "ok" else "same" if ends_alike(self.stage, outcome) else "other"
            )
        if outcome.status != "ok" or not (ir := outcome.ir):
            return "other"
        if ir.digest == self.before.digest:
            return "sound"
        if self.stage.ir and ir.digest == self.stage.ir.digest:
            return "same"
        if ir.digest not in self._answers:
            stages = (*self.trace.stages[: self.stage.index], replace(self.stage, ir=ir))
            self._answers[ir.digest] = _ANSWERS[self.state(replace(self.trace, stages=stages))]
        return self._answers[ir.digest]

    def through(self, passes: Sequence[Pass]) -> Trace | None:
        """The input through another pipeline. None if the toolchain refuses that."""
        assert self.job.module
        toolchain = without_stack_names(self.toolchain)
        start = replace(self.trace, stages=(), passes=tuple(passes), notes=())
        try:
            trace = step_unchecked(toolchain, self.job.module.source, start, self.job.limits, self.monitor)
        except WorkbenchError:
            return None
        return None if trace.gaps else trace

    def fails_last(self, passes: Sequence[Pass]) -> bool | None:
        """Whether the last of these passes, and no other, has the failure. None if that cannot be judged."""
        trace = self.through(passes)
        if not trace or len(trace.stages) <= len(passes):
            return False
        last = trace.stages[-1]
        if self.stage.status != "ok" or last.status != "ok":
            return self.stage.status != "ok" and self.in_place(outcome_of(last)) == "same"
        earlier = replace(trace, stages=trace.stages[:-1])
        if not last.changed or (after := self.state(trace)) == "right":
            return False
        before = self.state(earlier)
        return False if before == "wrong" else None if "unknown" in (before, after) else True

    def state(self, trace: Trace) -> State:
        """Of the last stage, on the inputs that showed the failure."""
        last = max(stage.index for stage in trace.stages if stage.changed)
        if not last:
            return "right"
        try:
            if self._references:
                return self._probed(trace, last, self._references)
            job = replace(self.job, checks=self.checks)
            finding = check_in_parts(job, Places(trace), self.toolchain, self.monitor).finding
        except WorkbenchError:
            return "unknown"
        return "right" if finding.verdict == "ok" else "wrong" if finding.culprit else "unknown"

    @cached_property
    def checks(self) -> Checks:
        """For the entry and the inputs that showed the failure."""
        triage, checks = self.triage, self.triage.entry_checks
        if not triage.input_set or triage.trace.failed or triage.part:
            return self.job.checks
        belongs = triage.input_set == GIVEN or callable(checks.expect)
        return replace(
            checks, inputs=triage.inputs, expect=checks.expect if belongs else None, all_stages=False
        )

    @cached_property
    def _references(self) -> tuple[Reference, ...]:
        """Empty unless a plain run against them shows the failure. Some checks take more, such as that of leaks."""
        if self.triage.part or self.triage.checks[self.stage.index].mark != "wrong":
            return ()
        with open_runner(self.trace, self.toolchain, self.checks, self.monitor) as runner:
            panel = Panel(runner, self.toolchain, self.checks)
            references = BaselineBuilder(panel, self.checks, 0, self.monitor).build(search=False).references
        if references and self._probed(self.trace, self.stage.index, references) != "wrong":
            return ()
        return references

    def _probed(self, trace: Trace, stage: int, references: Sequence[Reference]) -> State:
        with open_runner(trace, self.toolchain, self.checks, self.monitor) as runner:
            return Probe(Panel(runner, self.toolchain, self.checks), references).judge(stage).state


def outcome_of(stage: Stage) -> Outcome:
    return Outcome(stage.status, stage.ir, stage.seconds, stage.diagnostics, stage.stderr, stage.ending)

"""Examines one unit: finds its reference, and runs the checks in order."""

from bisect import bisect_right
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

from workbench.execute.arithmetic import arithmetic_of
from workbench.ir.attributes import Array
from workbench.localize.checks.examination import Examination
from workbench.localize.checks.order import CHECKS
from workbench.localize.checks.owners import read_before_written
from workbench.localize.explain import coverage, findings, wording
from workbench.localize.explain.places import Places
from workbench.localize.model import Coverage, Finding, Job, Note, StageCheck
from workbench.localize.oracle.baseline import Baseline, BaselineBuilder, Rejection
from workbench.localize.oracle.inputs import InputSet
from workbench.localize.oracle.reference import Reference
from workbench.localize.oracle.tolerance import Yardstick
from workbench.localize.search import races
from workbench.localize.search.panel import Panel
from workbench.localize.search.probe import Probe
from workbench.localize.search.search import Search
from workbench.localize.search.skipping import try_skipping
from workbench.localize.units import Unit
from workbench.monitor import Monitor
from workbench.toolchain.base import Toolchain

#: If stage 0 cannot run, so many later stages are tried as the reference.
_MAX_LATE_REFERENCES = 48


@dataclass(frozen=True, eq=False)
class Outcome:
    """What became of one unit."""

    unit: Unit
    entry: str | None
    result: Finding | Coverage
    #: What could not be checked, beside what the finding says.
    caveats: tuple[str, ...] = ()
    marks: Mapping[int, StageCheck] = field(default_factory=dict)
    inputs: InputSet | None = None
    expected: Mapping[str, Array] = field(default_factory=dict)
    notes: tuple[Note, ...] = ()

    def mark_at(self, stage: int) -> StageCheck:
        """A stage that leaves the unit as it was is what the one before it is."""
        own = self.unit.stages[place - 1] if (place := bisect_right(self.unit.stages, stage)) else 0
        check = self.marks.get(own, StageCheck("not run" if own else "input"))
        return replace(check, mark="right") if check.mark == "input" and stage else check


@dataclass(frozen=True, eq=False)
class Examiner:
    job: Job
    places: Places
    toolchain: Toolchain | None
    pool: ThreadPoolExecutor
    monitor: Monitor

    def examine(self, unit: Unit, panel: Panel, share: float) -> Outcome:
        """`share` is the part of the usual search for inputs that this unit gets."""
        job, entry = replace(self.job, checks=unit.checks), panel.runner.signature.entry
        marks: dict[int, StageCheck] = {}
        baseline, start = self._baseline(unit, panel, share, marks)
        if not baseline.references:
            outcome = Outcome(
                unit, entry, findings.no_reference(unit.trace, baseline.rejections), marks=marks
            )
            return self._with_fault(outcome, baseline.fault, start, job) if baseline.fault else outcome
        stages = [stage for stage in unit.stages if stage >= start]
        search = Search(Probe(panel, baseline.references), stages, self.pool, self.monitor)
        exam = Examination(job, self.places, self.toolchain, search)
        result = next(filter(None, (check(exam) for check in CHECKS)), None) or coverage.coverage(
            search, job.checks
        )
        caveats = [f"Stage {stage} cannot be run: {marks[stage].detail}." for stage in list(marks)[:1]]
        culprit = result.culprit.stage if isinstance(result, Finding) and result.culprit else None
        if isinstance(result, Coverage):
            caveats += (*coverage.gaps(search), *exam.caveats)
            if baseline.ending == "budget" and len(baseline.references) < 3:
                caveats.append(
                    "Each run is so much work that few inputs were tried. Give your own with --inputs."
                )
        elif culprit and (culprit not in search.judged or search.judged[culprit].state != "wrong"):
            exam.condemn(culprit, result.summary.rstrip("."))
        caveats += coverage.disputes(search, culprit)
        notes = (*exam.owners.notes(culprit), *read_before_written(panel, exam.shown))
        shown = exam.shown
        return Outcome(
            unit, entry, result, tuple(caveats), marks | exam.marks(), shown.inputs, shown.outputs, notes
        )

    def _baseline(
        self, unit: Unit, panel: Panel, share: float, marks: dict[int, StageCheck]
    ) -> tuple[Baseline, int]:
        """The references from the first stage that can run, and that stage. Those before it get their marks."""
        stages, tried = unit.stages, list[Baseline]()
        for stage in stages[:: -(-len(stages) // _MAX_LATE_REFERENCES)]:
            ir = unit.trace.stages[stage].ir
            if ir and ir.tree:
                self.monitor.report("Running the input" if not tried else "Looking for a stage that can run")
                builder = BaselineBuilder(panel, unit.checks, stage, self.monitor, share)
                # Nothing is held against a late reference that is the last stage.
                search = not unit.trace.failed and (not tried or stage != stages[-1])
                tried.append(baseline := builder.build(search and not unit.checks.one_set))
                if (
                    baseline.references
                    or not baseline.rejections
                    or not baseline.rejections[-1].is_of_the_stage
                ):
                    return baseline, stage
                seen = baseline.rejections[-1].seen
                marks[stage] = StageCheck("not run", wording.why_not_run(seen), run=seen.run)
        return tried[0], stages[0]

    def _with_fault(self, outcome: Outcome, rejection: Rejection, stage: int, job: Job) -> Outcome:
        """The first stage that can run is faulty."""
        seen, trace = rejection.seen, outcome.unit.trace
        detail = seen.fault.message if seen.fault else seen.mismatches[0].description.rstrip(".")
        # A fault of the user's own lowering, or of their runtime, says nothing about their input.
        is_proof = seen.by.abilities.independent or (
            seen.by.abilities.repeatable and not job.checks.run.lowering
        )
        if stage == 0 and is_proof:
            finding = findings.input_fault(self.places, rejection, bool(job.module and job.module.exported))
        else:
            finding = findings.wrong_from_the_start(trace, rejection, stage, detail)
        if stage and seen.fault and not races.is_race(seen.fault):
            any_end = Reference(rejection.inputs, {}, None, Yardstick(arithmetic_of([])))
            finding = try_skipping(finding, job, trace, self.toolchain, any_end, seen.by, self.monitor)
        marks = {**outcome.marks, stage: StageCheck("wrong", detail, seen.run.executor, seen.error, seen.run)}
        return replace(
            outcome, result=finding, marks=marks, inputs=rejection.inputs, expected=rejection.expected or {}
        )

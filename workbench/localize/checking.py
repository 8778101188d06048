"""Runs the stages of a trace, and makes a Triage of what they give."""

from dataclasses import replace

from workbench.errors import WorkbenchError
from workbench.execute.signature import NotRunnable, functions
from workbench.localize.checks import races
from workbench.localize.checks.leaks import find_lost_free
from workbench.localize.explain import findings, wording
from workbench.localize.explain.places import Places
from workbench.localize.job.driver import open_runner
from workbench.localize.model import Finding, Job, Mark, StageCheck, Triage
from workbench.localize.oracle.baseline import Baseline, BaselineBuilder, Rejection
from workbench.localize.oracle.reference import Reference
from workbench.localize.oracle.vetting import defined_ones, excused
from workbench.localize.search.executors import Executors
from workbench.localize.search.probe import Judgement, Probe
from workbench.localize.search.search import CHEAP_SECONDS, SPARE_SECONDS, Boundary, Search, worker_count
from workbench.localize.search.skipping import narrow_by_skipping
from workbench.monitor import Monitor
from workbench.toolchain.base import Toolchain
from workbench.trace.model import Trace

#: If stage 0 cannot run, so many later stages are tried as the reference.
_MAX_LATE_REFERENCES = 48


def blank_checks(trace: Trace) -> tuple[StageCheck, ...]:
    """The marks that need no run."""

    def mark(status: str, changed: bool) -> Mark:
        return "failed" if status != "ok" else "not run" if changed else "unchanged"

    marks = [mark(stage.status, stage.changed) for stage in trace.stages]
    return tuple(
        StageCheck("input" if not index and mark == "not run" else mark) for index, mark in enumerate(marks)
    )


def stage_check(judgement: Judgement, against_expect: bool) -> StageCheck:
    marks: dict[str, Mark] = {"right": "right", "wrong": "wrong", "unknown": "not run"}
    seen = judgement.decisive
    # After a fault in the interpreter, the compiled code may still have outputs to show.
    shown = next((other for other in (seen, *judgement.observations) if other.run.status == "ok"), seen)
    is_input = judgement.stage == 0 and judgement.state == "right" and not against_expect
    return StageCheck(
        "input" if is_input else marks[judgement.state],
        wording.stage_detail(judgement),
        seen.run.executor if judgement.state != "unknown" else None,
        shown.error,
        shown.run,
    )


def check_stages(job: Job, places: Places, toolchain: Toolchain | None, monitor: Monitor) -> Triage:
    trace = places.trace
    failed = trace.failed
    stages = [s.index for s in trace.stages[: failed.index if failed else None] if s.ir and s.changed]
    first = trace.stages[stages[0]].ir if stages else None
    if first and first.tree and not functions(first.tree) and job.module:
        raise WorkbenchError(
            f"{trace.input_name} has no function with a body, so there is no entry to run. Add one, or use "
            "`workbench trace`, which steps through the passes without running them."
        )
    with monitor.workers(worker_count()) as (pool, branch):
        try:
            if not first or not first.tree:
                raise NotRunnable("No toolchain here can read the IR, so it cannot be run.")
            runner = open_runner(trace, toolchain, job.checks, branch)
        except NotRunnable as reason:
            return Triage(job, trace, findings.nothing_ran(trace, None, str(reason)), blank_checks(trace))
        with runner:
            checking = _Checking(job, places, toolchain, Executors(runner, toolchain, job.checks), monitor)
            baseline, start = checking.baseline(stages)
            if not baseline.references:
                return checking.without_reference(baseline, start)
            stages = stages[stages.index(start) :]
            probe = Probe(checking.executors, defined_ones(checking.executors, baseline.references, stages))
            try:
                return checking.with_search(Search(probe, stages, pool, monitor))
            finally:
                branch.cancel()  # Stop the runs that are under way before their runner closes.


class _Checking:
    def __init__(
        self, job: Job, places: Places, toolchain: Toolchain | None, executors: Executors, monitor: Monitor
    ) -> None:
        self.job, self.places, self.toolchain, self.executors, self.monitor = (
            job,
            places,
            toolchain,
            executors,
            monitor,
        )
        self.trace = places.trace
        self.checks = list(blank_checks(self.trace))
        #: Why the input is not the reference, if it is not.
        self.unrunnable: tuple[str, ...] = ()

    def baseline(self, stages: list[int]) -> tuple[Baseline, int]:
        """The references from the first stage that can run, and that stage."""
        tried: list[Baseline] = []
        for stage in stages[:: -(-len(stages) // _MAX_LATE_REFERENCES)]:
            ir = self.trace.stages[stage].ir
            if ir and ir.tree:
                self.monitor.report("Running the input" if not tried else "Looking for a stage that can run")
                builder = BaselineBuilder(self.executors, self.job.checks, stage, self.monitor)
                tried.append(builder.build(search=not self.trace.failed))
                rejections = [each for each in tried[-1].rejections if not each.inputs.risky]
                if tried[-1].references or not rejections or rejections[-1].seen.run.status != "unsupported":
                    return tried[-1], stage
                self.checks[stage] = StageCheck("not run", wording.why_not_run(rejections[-1].seen))
                self.unrunnable = (f"Stage {stages[0]} cannot be run: {self.checks[stages[0]].detail}.",)
        return tried[0], stages[0]

    def without_reference(self, baseline: Baseline, stage: int) -> Triage:
        rejection = baseline.fault
        if rejection is None:
            return self.triage(findings.nothing_ran(self.trace, baseline, ""))
        seen = rejection.seen
        detail = seen.fault.message if seen.fault else seen.mismatches[0].description.rstrip(".")
        self.checks[stage] = StageCheck("wrong", detail, seen.run.executor, seen.error, seen.run)
        finding = (
            findings.input_fault(self.places, rejection) if stage == 0 else self.late_fault(rejection, stage)
        )
        inputs = rejection.inputs
        return replace(
            self.triage(finding),
            inputs=inputs.arrays,
            input_set=inputs.name,
            expected=rejection.expected or {},
        )

    def late_fault(self, rejection: Rejection, stage: int) -> Finding:
        """The first stage that can run is faulty, and may have been so from the start."""
        finding = Finding(
            "inconclusive",
            f"Stage {stage} is the first that can run, and it is wrong: {self.checks[stage].detail}. "
            "The input itself, or any pass up to it, may be at fault.",
            suspects=findings.changed_between(self.trace, 0, stage),
            fault=rejection.seen.fault,
            mismatches=rejection.seen.mismatches,
            next_step="Give the passes that lower the earlier stages with --lowering, so that they can run.",
        )
        if races.is_race(finding.fault):  # One run without a pass cannot show that a race is gone.
            return finding
        if not (self.toolchain and self.job.module and finding.suspects and rejection.seen.fault):
            return finding
        return narrow_by_skipping(
            finding,
            self.job,
            self.trace,
            self.toolchain,
            rejection.inputs.arrays,
            lambda run: run.status == "ok",
            self.monitor,
        )

    def with_search(self, search: Search) -> Triage:
        probe, every = search.probe, self.job.checks.all_stages
        cheap = not self.job.checks.bisect and search.seconds_left() < CHEAP_SECONDS
        boundary = search.first_wrong(every or cheap)
        dropped: tuple[str, ...] = ()
        while boundary and (excuse := excused(self.places, probe, boundary.wrong)):
            others, why = excuse
            dropped += (why,) * (why not in dropped)
            probe = Probe(self.executors, others)
            search = Search(probe, search.stages, search.pool, self.monitor)
            boundary = search.first_wrong(every or cheap)
        shown = next((reference for reference in probe.references if reference.telling), probe.references[0])
        if boundary:
            shown = boundary.wrong.reference
            finding = self.blame(search, boundary)
            fault = boundary.wrong.fault
            slow = fault and fault.kind in ("endless", "out-of-memory")
            if every or (not slow and search.seconds_left() < SPARE_SECONDS):
                search.judge_all(search.stages, [shown])
        elif lost := find_lost_free(search):
            finding, shown = findings.leak(self.places, lost), lost.after.reference
        else:
            finding = findings.nothing_wrong(self.trace, search, self.job.checks)
        self.mark(search, shown)
        disputes = tuple(judgement.dispute for judgement in probe.disputes())
        if len(disputes) > 2:
            disputes = (disputes[0], f"The executors disagree on {len(disputes) - 1} later stages too.")
        if finding.culprit and not boundary:
            leaking = finding.culprit.stage
            self.checks[leaking] = replace(self.checks[leaking], mark="wrong", detail="it leaks memory")
        triage = self.triage(
            replace(finding, unchecked=self.unrunnable + finding.unchecked + dropped + disputes)
        )
        return replace(
            triage, inputs=shown.inputs.arrays, input_set=shown.inputs.name, expected=shown.outputs
        )

    def blame(self, search: Search, boundary: Boundary) -> Finding:
        self.monitor.report("Looking for the op", detail=self.trace.stages[boundary.wrong.stage].name)
        if races.is_race(boundary.wrong.fault) and (
            own := self.race_in_input(search, boundary.wrong.reference)
        ):
            return own
        finding = findings.wrong_result(self.places, search.probe, boundary)
        if finding.culprit:
            return finding
        unknown = [search.judged[s] for s in sorted(search.judged) if s < boundary.wrong.stage]
        start = boundary.right.stage if boundary.right else -1
        finding = replace(
            finding,
            unchecked=findings.not_run([j for j in unknown if j.state == "unknown" and j.stage > start]),
        )
        if races.is_race(finding.fault):  # One run without a pass cannot show that a race is gone.
            return findings.unplaced_race(finding)
        if not (self.toolchain and self.job.module and finding.suspects):
            return finding
        reference = boundary.wrong.reference
        return narrow_by_skipping(
            finding,
            self.job,
            self.trace,
            self.toolchain,
            reference.inputs.arrays,
            lambda run: reference.observe(run).state == "right",
            self.monitor,
        )

    def race_in_input(self, search: Search, reference: Reference) -> Finding | None:
        if reference.stage != 0 or not races.may_race(self.trace.stages[0].ir):
            return None
        seen = reference.observe(races.sample(self.executors, 0, reference, wide=True))
        if not races.is_race(seen.fault):
            return None
        search.judged[0] = Judgement(0, "wrong", reference, seen)
        return findings.input_fault(self.places, Rejection(reference.inputs, seen))

    def mark(self, search: Search, shown: Reference) -> None:
        for stage, judgement in search.judged.items():
            if judgement.state == "right" and judgement.reference is not shown:
                on_shown = search.probe.judge_on(stage, shown)
                judgement = on_shown if on_shown.state == "right" else judgement
            self.checks[stage] = stage_check(judgement, self.job.checks.expect is not None)

    def triage(self, finding: Finding) -> Triage:
        return Triage(
            self.job, self.trace, finding, tuple(self.checks), self.executors.runner.signature.entry
        )

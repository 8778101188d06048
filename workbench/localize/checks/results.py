"""Finds the first stage whose results are wrong, or that is undefined, races or does not end."""

from workbench.localize.checks.examination import Examination
from workbench.localize.explain import findings
from workbench.localize.model import Finding
from workbench.localize.oracle.baseline import Rejection
from workbench.localize.oracle.reference import Reference
from workbench.localize.search import races
from workbench.localize.search.probe import Judgement
from workbench.localize.search.search import CHEAP_WORK, SPARE_WORK
from workbench.localize.search.skipping import try_skipping


def wrong_results(exam: Examination) -> Finding | None:
    search, checks = exam.search, exam.job.checks
    boundary = search.first_wrong(
        checks.all_stages or (not checks.bisect and search.work_left() < CHEAP_WORK)
    )
    if boundary is None:
        return None
    wrong = boundary.wrong
    exam.exposing = reference = wrong.reference
    search.monitor.report("Looking for the op", detail=exam.trace.stages[wrong.stage].name)
    is_race = races.is_race(wrong.fault)
    finding = (is_race and _race_in_input(exam, reference)) or findings.wrong_result(
        exam.places, search, boundary
    )
    if finding.suspects and not is_race:  # One run without a pass cannot show that a race is gone.
        finding = try_skipping(
            finding, exam.job, exam.trace, exam.toolchain, reference, wrong.decisive.by, search.monitor
        )
    slow = (wrong.fault and wrong.fault.kind in ("endless", "out-of-memory")) or any(
        seen.run.obstacle == "steps" for seen in wrong.observations
    )
    slow = slow or not search.probe.panel.options.compiles  # The work of the reference says little then.
    if checks.all_stages or (not slow and search.work_left() < SPARE_WORK):
        search.judge_all(search.stages, [reference])
    return finding


def _race_in_input(exam: Examination, reference: Reference) -> Finding | None:
    if reference.stage != 0 or not races.may_race(exam.trace.stages[0].ir):
        return None
    seen = races.sample(exam.search.probe.panel, 0, reference, wide=True)
    if not races.is_race(seen.fault):
        return None
    exam.search.judged[0] = Judgement(0, "wrong", reference, (seen,))
    return findings.input_fault(exam.places, Rejection(reference.inputs, seen))

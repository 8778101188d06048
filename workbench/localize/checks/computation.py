"""Finds the pass after which a program with few bits computes something else, though rounding hides that."""

from collections.abc import Sequence
from dataclasses import replace

from workbench.localize.checks.examination import Examination
from workbench.localize.explain import findings
from workbench.localize.model import Finding
from workbench.localize.oracle.reference import Reference
from workbench.localize.oracle.rounding import wide_mismatches
from workbench.localize.search.panel import same_bits
from workbench.localize.search.probe import Probe
from workbench.localize.search.search import Boundary

_MAX_SETS = 6


def other_computation(exam: Examination) -> Finding | None:
    probe, judged = exam.search.probe, exam.search.judged
    usable = [each for each in probe.references if each.telling and not each.inputs.risky]
    if not usable or not usable[0].yardstick.arithmetic.coarse or usable[0].yardstick.fixed:
        return None
    stages = [stage for stage in exam.search.stages if stage not in judged or judged[stage].watched]
    for reference in usable[: 1 if usable[0].slow else _MAX_SETS]:
        if boundary := _first_change(probe, stages, reference):
            break
    else:
        return None
    wrong, exam.exposing = boundary.wrong, reference

    def still(stage: int) -> bool | None:
        return (
            stage in judged and same_bits(probe.judge_on(stage, reference).decisive.run, wrong.decisive.run)
        ) or None

    exam.search.judge_all([wrong.stage], [reference])
    exam.condemn(wrong.stage, wrong.decisive.mismatches[0].description.rstrip("."), still)
    return findings.wrong_result(exam.places, exam.search, boundary)


def _first_change(probe: Probe, stages: Sequence[int], reference: Reference) -> Boundary | None:
    """Halve the stages until the two that differ are neighbours. Only those can be excused by their own ops."""
    if len(stages) < 2:
        return None
    panel, first, last = probe.panel, stages[0], stages[-1]
    if panel.wide(last, reference.inputs).status != "ok":
        runs = (panel.wide(stage, reference.inputs) for stage in reversed(stages))
        tail = next((count for count, run in enumerate(runs) if run.status == "ok"), len(stages))
        return _first_change(probe, stages[:-tail], reference)
    if panel.wide(first, reference.inputs).status != "ok":
        return _first_change(probe, stages[1:], reference)
    before, after = probe.judge_on(first, reference), probe.judge_on(last, reference)
    if same_bits(before.decisive.run, after.decisive.run):
        return None
    mismatches = wide_mismatches(panel, first, last, reference, excusing=len(stages) == 2)
    if not mismatches:
        return None
    if len(stages) == 2:
        seen = replace(after.decisive, state="wrong", mismatches=mismatches)
        return Boundary(replace(after, state="wrong", observations=(seen,), rounding=None, wide=True), before)
    middle = len(stages) // 2
    if panel.wide(stages[middle], reference.inputs).status != "ok":
        return _first_change(probe, [*stages[:middle], *stages[middle + 1 :]], reference)
    return _first_change(probe, stages[: middle + 1], reference) or _first_change(
        probe, stages[middle:], reference
    )

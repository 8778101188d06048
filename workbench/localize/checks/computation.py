"""Finds the pass after which a program with few bits computes something else, though rounding hides that."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from workbench.localize.checks.examination import Examination
from workbench.localize.explain import findings, wording
from workbench.localize.model import Finding, Mismatch
from workbench.localize.oracle.reference import Reference
from workbench.localize.oracle.rounding import wide_mismatches
from workbench.localize.search.panel import same_bits
from workbench.localize.search.probe import Judgement, Probe
from workbench.localize.search.search import Boundary

_MAX_SETS = 6
#: Two stages whose bits differ get so many seconds of work each, to be evaluated in float64.
_PATIENCE = 10


def other_computation(exam: Examination) -> Finding | None:
    probe, unknown = exam.search.probe, set[int]()
    usable = [each for each in probe.references if each.telling and not each.inputs.risky]
    if not usable or not usable[0].yardstick.arithmetic.coarse or usable[0].yardstick.fixed:
        return None
    for reference in usable[: 1 if usable[0].slow else _MAX_SETS]:
        for before, after in _changes(probe, exam.search.stages, reference):
            if after.stage in unknown:
                continue
            runs = (
                probe.panel.wide(each.stage, reference.inputs, patience=_PATIENCE) for each in (after, before)
            )
            if any(run.status != "ok" for run in runs):
                unknown.add(after.stage)
            elif mismatches := wide_mismatches(probe.panel, before.stage, after.stage, reference):
                return _blame(exam, before, after, mismatches)
    if unknown:
        exam.caveats.append(wording.not_evaluated_wide(sorted(unknown)))
    return None


def _changes(
    probe: Probe, stages: Sequence[int], reference: Reference
) -> Iterator[tuple[Judgement, Judgement]]:
    """The neighbours whose outputs differ in their bits, found by halving. Only those can compute something else."""
    if len(stages) < 2:
        return
    middle = len(stages) // 2
    before, after = (probe.judge_on(stage, reference) for stage in (stages[0], stages[-1]))
    if before.state != "right" or after.state != "right":
        yield from _changes(probe, stages[:-1] if before.state == "right" else stages[1:], reference)
    elif _alike(before, after):
        return
    elif len(stages) == 2:
        if not _alike(
            probe.judge_on(before.stage, reference, before.decisive.by is not after.decisive.by), after
        ):
            yield before, after
    elif (
        after.watched and wide_mismatches(probe.panel, stages[0], stages[-1], reference, excusing=False) == ()
    ):
        return
    elif probe.judge_on(stages[middle], reference).state != "right":
        yield from _changes(probe, [*stages[:middle], *stages[middle + 1 :]], reference)
    else:
        yield from _changes(probe, stages[: middle + 1], reference)
        yield from _changes(probe, stages[middle:], reference)


def _alike(one: Judgement, other: Judgement) -> bool:
    return any(same_bits(a.run, b.run) for a in one.by("right") for b in other.by("right"))


def _blame(
    exam: Examination, before: Judgement, after: Judgement, mismatches: tuple[Mismatch, ...]
) -> Finding:
    search, reference = exam.search, after.reference

    def still(stage: int) -> bool | None:
        return (stage in search.judged and _alike(search.probe.judge_on(stage, reference), after)) or None

    search.judge_all([before.stage, after.stage], [reference])
    exam.exposing = reference
    exam.condemn(after.stage, mismatches[0].description.rstrip("."), still)
    wide = search.probe.panel.wide(after.stage, reference.inputs)
    witness = next(each for each in search.probe.panel.independent if each.name == wide.executor)
    seen = replace(after.decisive, state="wrong", by=witness, mismatches=mismatches)
    wrong = replace(after, state="wrong", observations=(seen,), rounding=None, wide=True)
    return findings.wrong_result(exam.places, search, Boundary(wrong, before))

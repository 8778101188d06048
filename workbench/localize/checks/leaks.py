"""Finds the pass that lost a free. Code that has no deallocation yet does not leak."""

import re
from collections import Counter
from itertools import pairwise

from workbench.execute.model import Leak, Run
from workbench.localize.checks.examination import Examination
from workbench.localize.explain import findings
from workbench.localize.model import Finding
from workbench.localize.search.probe import Judgement

_FREES = re.compile(r"\bdealloc\b|call @\w*free\b")


def lost_free(exam: Examination) -> Finding | None:
    search, probe = exam.search, exam.search.probe
    right = [judgement for _, judgement in sorted(search.judged.items()) if judgement.state == "right"]
    # A later pass may well put back the frees that an earlier one took out.
    if not right or not _leaked(right[-1].decisive.run):
        return None
    frees = {s: len(_FREES.findall(ir.text)) for s in search.stages if (ir := exam.trace.stages[s].ir)}
    for first, second in pairwise(stage for stage in search.stages if stage <= right[-1].stage):
        if not frees[first] or (
            frees[second] >= frees[first] and not {first, second} <= search.judged.keys()
        ):
            continue
        search.judge_all([first, second])
        before = search.judged[first]
        after = probe.judge_on(second, before.reference)
        if before.decisive.by is not after.decisive.by:  # Only one executor's counts can be compared.
            before, after = (
                probe.judge_on(stage, before.reference, thorough=True) for stage in (first, second)
            )
        if lost := _lost_between(before, after):
            break
    else:
        return None
    exam.exposing, usual = before.reference, _leaked(before.decisive.run)

    def still(stage: int) -> bool | None:
        later = probe.judge_on(stage, before.reference) if stage in search.judged else None
        return _leaked(later.decisive.run) > usual if later and later.state == "right" else None

    exam.condemn(second, "it leaks memory", still)
    return findings.leak(exam.places, first, second, *lost)


def _leaked(run: Run) -> int:
    return sum(leak.blocks for leak in run.leaks)


def _lost_between(before: Judgement, after: Judgement) -> tuple[Leak, int] | None:
    """A leak that is new, and how many fewer blocks are freed."""
    pairs = (
        (old.run, new.run) for old in before.by("right") for new in after.by("right") if old.by is new.by
    )
    old, new = next(pairs, (None, None))
    if not old or not new or _leaked(new) <= _leaked(old) or new.frees >= old.frees:
        return None
    sizes = [Counter((leak.blocks, leak.bytes) for leak in run.leaks) for run in (new, old)]
    fresh = [leak for leak in new.leaks if (leak.blocks, leak.bytes) in sizes[0] - sizes[1]]
    return fresh[-1], old.frees - new.frees

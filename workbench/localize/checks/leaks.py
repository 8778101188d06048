"""Finds the pass that lost a free. Code that has no deallocation yet does not leak."""

import re
from dataclasses import dataclass
from itertools import pairwise

from workbench.execute.model import Leak, Run
from workbench.localize.search.probe import Judgement
from workbench.localize.search.search import Search

_FREES = re.compile(r"\bdealloc\b|call @\w*free\b")


@dataclass(frozen=True, eq=False)
class LostFree:
    before: Judgement
    after: Judgement
    leak: Leak
    #: How many fewer blocks are freed.
    count: int


def leaked_blocks(run: Run) -> int:
    return sum(leak.blocks for leak in run.leaks)


def find_lost_free(search: Search) -> LostFree | None:
    """Among the stages that give the right result."""
    right = [judgement for _, judgement in sorted(search.judged.items()) if judgement.state == "right"]
    # A later pass may well put back the frees that an earlier one took out.
    if not right or not any(leaked_blocks(seen.run) for seen in right[-1].observations):
        return None
    trace = search.probe.trace
    frees = {s: len(_FREES.findall(ir.text)) for s in search.stages if (ir := trace.stages[s].ir)}
    for first, second in pairwise(stage for stage in search.stages if stage <= right[-1].stage):
        if frees[first] and (frees[second] < frees[first] or {first, second} <= search.judged.keys()):
            search.judge_all([first, second])
            before = search.judged[first]
            if found := _lost_between(before, search.probe.judge_on(second, before.reference)):
                return found
    return None


def _lost_between(before: Judgement, after: Judgement) -> LostFree | None:
    for old, new in ((before.interpreted, after.interpreted), (before.compiled, after.compiled)):
        if old and new and old.state == new.state == "right":
            if leaked_blocks(new.run) <= leaked_blocks(old.run) or new.run.frees >= old.run.frees:
                return None
            known = [(leak.blocks, leak.bytes) for leak in old.run.leaks]
            fresh = []
            for leak in new.run.leaks:
                if (leak.blocks, leak.bytes) in known:
                    known.remove((leak.blocks, leak.bytes))
                else:
                    fresh.append(leak)
            return LostFree(before, after, fresh[0], old.run.frees - new.run.frees)
    return None

"""Finds the pass that took from the caller a buffer that it was to free."""

from workbench.localize.checks.examination import Examination
from workbench.localize.checks.owners import BORROWED, FRESH, describe_owner
from workbench.localize.explain import findings
from workbench.localize.model import Finding


def lost_ownership(exam: Examination) -> Finding | None:
    """Only a change that no later pass undoes, to a result that the caller had been told to free."""
    history, trace = exam.owners, exam.trace

    def is_promised(result: int, stage: int) -> bool:
        """Between bufferization and deallocation nobody owns a result yet, and a pass may choose any buffer."""
        deallocated = any("dealloc" in each.name for each in trace.stages[1 : stage + 1])
        return deallocated or history.timeline(result)[0] == (0, FRESH)

    found = [
        (change, result)
        for result in history.results
        for change in history.changes(result)[-1:]
        if change.before == FRESH
        and change.after.kind in BORROWED
        and len(history.suspects(change)) == 1
        and history.timeline(result)[-1][0] == exam.search.stages[-1]
        and is_promised(result, change.since)
    ]
    if not found or trace.failed:
        return None
    change, result = min(found, key=lambda pair: pair[0].stage)
    subject, owner = history.subject(result), describe_owner(change.after)
    exam.condemn(change.stage, f"{subject} is {owner}", lambda stage: stage in history.owners or None)
    is_global = change.after.kind == "global"
    return findings.taken_buffer(
        exam.places, change.since, change.stage, subject, owner, is_global, history.story(result)
    )

"""Runs a triage again when something else has killed one of its workers, so that no pass is blamed for that."""

from collections.abc import Callable
from dataclasses import replace

from workbench.errors import WorkbenchError
from workbench.localize.model import Finding, Note, Triage
from workbench.toolchain.process.watch import outside_kills

ATTEMPTS = 3
_ADVICE = "The system does that when memory runs out: free some, or set --memory below what is free."


def undisturbed(attempt: Callable[[], Triage]) -> Triage:
    """The first triage in which no worker was killed from outside, or else the last, saying so."""
    ends = set()
    for left in reversed(range(ATTEMPTS)):
        kills = outside_kills.count
        try:
            triage = attempt()
        except WorkbenchError as error:
            if outside_kills.count == kills:
                raise
            if not left:
                raise WorkbenchError(f"{_killed()} {_ADVICE} The last run ended so:\n{error}") from None
            ends.add(-1)
            continue
        if outside_kills.count == kills:
            return triage
        ends.add(len(triage.trace.stages))
    failed = triage.trace.failed
    if failed and failed.status == "crash" and len(ends) > 1:
        summary = f"{_killed()} The runs did not end in the same pass, so none is blamed. {_ADVICE}"
        return replace(triage, finding=Finding("inconclusive", summary))
    return replace(triage, notes=(*triage.notes, Note("killed", f"{_killed()} {_ADVICE}")))


def _killed() -> str:
    return f"In each of {ATTEMPTS} runs, a worker was killed, and not by the workbench."

"""What differs between a saved triage and its replay: in the IR, and around it."""

from collections.abc import Sequence

from workbench.ir.snapshot import Snapshot
from workbench.ir_diff.text import short_diff
from workbench.localize.model import Triage
from workbench.replay.environment import environment
from workbench.trace.model import Trace
from workbench.trace.own_run import without_counters


def first_difference(saved: Trace, new: Trace) -> tuple[int, str] | None:
    """The first stage that is not as it was saved, and how, as lines of text. Names do not count."""
    for old, fresh in zip(saved.stages, new.stages, strict=False):
        if old.name != fresh.name:
            return old.index, f"Its pass was {old.name}, and is now {fresh.name}."
        if old.status != fresh.status:
            return old.index, f"Its status was {old.status}, and is now {fresh.status}."
        if old.ir and fresh.ir and (old.changed or fresh.changed) and not _alike(old.ir, fresh.ir):
            names = f"saved, {saved.toolchain}", f"now, {new.toolchain}"
            if text := short_diff(old.ir, fresh.ir, names):
                return old.index, text
    return None


def _alike(first: Snapshot, second: Snapshot) -> bool:
    return first.digest == second.digest or without_counters(first) == without_counters(second)


def first_unsteady(traces: Sequence[Trace]) -> int | None:
    """The first stage that is not the same in all runs."""
    return min(
        (found[0] for other in traces[1:] if (found := first_difference(traces[0], other))), default=None
    )


def environment_changes(saved: Triage, new: Triage) -> dict[str, tuple[str, str]]:
    """Each fact that differs, with its saved and its present value."""
    then, now = saved.trace.toolchain, new.trace.toolchain
    changes = {}
    if str(then) != str(now):
        changes["toolchain"] = str(then), str(now)
    elif then.fingerprint != now.fingerprint:
        changes["toolchain build"] = then.fingerprint, now.fingerprint
    old, present = saved.recorded.environment if saved.recorded else {}, environment()
    return changes | {
        name: (old[name], present[name]) for name in present if old.get(name, present[name]) != present[name]
    }

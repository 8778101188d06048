"""Looks inside the culprit: bisects its rewrites, names the pattern, and shows what that one did."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

from workbench.ir.snapshot import Snapshot
from workbench.localize.model import Note
from workbench.monitor import Monitor
from workbench.replay.differences import short_diff
from workbench.replay.reduce.draft import Draft
from workbench.replay.reduce.oracle import Answer, Oracle
from workbench.toolchain import rewrites
from workbench.toolchain.model import Pass
from workbench.trace.model import Trace

TOPIC = "rewrite"
#: As many as `canonicalize` makes by default.
_MAX_SWEEPS = 10
_MAX_REWRITES = 1 << 16


@dataclass(frozen=True)
class _Step:
    answer: Answer
    trace: Trace | None

    @property
    def ir(self) -> Snapshot | None:
        return self.trace.stages[-1].ir if self.trace else None


class _Cannot(Exception):
    """Why the rewrites cannot be bisected, as a clause."""


def find_rewrite(oracle: Oracle, draft: Draft, monitor: Monitor) -> Note:
    """`oracle` has a single pass, which fails on `draft`."""
    step = oracle.job.passes[0]
    try:
        if step.kind != "native":
            raise _Cannot("it is not built into the compiler")
        if rewrites.can_count(oracle.toolchain.part(step)):
            text, detail = _by_counter(oracle, draft, monitor)
        elif step.name == "canonicalize":
            text, detail = _by_option(oracle, draft, monitor)
        else:
            raise _Cannot(
                f"{oracle.toolchain.info} has no debug counters. An opt binary has them: pass --opt"
            )
    except _Cannot as obstacle:
        text, detail = f"The rewrites of {step.name} cannot be bisected: {obstacle}.", ""
    return Note(TOPIC, text, 1, detail)


def _attempt(oracle: Oracle, draft: Draft, trace: Trace | None, monitor: Monitor) -> _Step:
    return _Step(oracle.judge(draft, trace, monitor) if trace else "other", trace)


def _by_counter(oracle: Oracle, draft: Draft, monitor: Monitor) -> tuple[str, str]:
    @cache
    def after(count: int) -> _Step:
        monitor.report("Bisecting the rewrites", detail=f"the first {count}")
        return _attempt(
            oracle,
            draft,
            oracle.trace(draft, monitor, rewrites.counted(oracle.toolchain.part(step), count)),
            monitor,
        )

    step = oracle.job.passes[0]
    if after(0).answer == "same":
        return _no_pattern(step)
    if oracle.failure.verdict == "hang" and after(0).answer == "sound":
        raise _Cannot("it ends when no pattern may apply, so patterns may be undoing each other for ever")
    if oracle.failure.verdict == "hang":
        raise _Cannot("it fails in another way when no pattern may apply")
    tried = rewrites.pattern_log(
        oracle.toolchain.part(step), draft.constants.restore(draft.text), step, oracle.job.limits, monitor
    )
    count = _first_failing(after, len(tried))
    pattern = tried[count - 1]
    name = f"the pattern {pattern.name}" if pattern.name else "a pattern without a name"
    return _found(step, f"{name}, applied to `{pattern.op}` (attempt {count} of {len(tried)})", after, count)


def _by_option(oracle: Oracle, draft: Draft, monitor: Monitor) -> tuple[str, str]:
    """The limit on rewrites holds for each sweep over the module, so the sweeps are run one by one."""
    step = oracle.job.passes[0]

    def run(sweeps: int, count: int) -> _Step:
        monitor.report("Bisecting the rewrites", detail=f"sweep {sweeps + 1}")
        passes = (*[rewrites.one_sweep(step, -1)] * sweeps, rewrites.one_sweep(step, count))
        limited = replace(oracle, job=oracle.job.with_passes(passes))
        return _attempt(limited, draft, limited.trace(draft, monitor), monitor)

    sweeps = next((sweeps for sweeps in range(_MAX_SWEEPS) if run(sweeps, -1).answer == "same"), None)
    if sweeps is None:
        raise _Cannot("it does not fail when it runs one sweep at a time")
    after = cache(lambda count: run(sweeps, count))
    if after(0).answer == "same":
        return _no_pattern(step)
    limit = 1
    while limit < _MAX_REWRITES and after(limit).answer != "same":
        limit *= 2
    count = _first_failing(after, limit)
    text, detail = _found(step, f"rewrite {count} of sweep {sweeps + 1}", after, count)
    return f"{text} Only an opt binary tells the name of its pattern: pass --opt.", detail


def _first_failing(after: Callable[[int], _Step], high: int) -> int:
    if not high or after(high).answer != "same":
        raise _Cannot("it does not fail in the same way when its rewrites are counted")
    low = 0
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if after(middle).answer == "same" else (middle, high)
    if after(low).answer != "sound":
        raise _Cannot("it fails in another way when it is stopped early, as a conversion does")
    return high


def _no_pattern(step: Pass) -> tuple[str, str]:
    return (
        f"No pattern is to blame: {step.name} fails alike when none may apply. "
        "The fault is in an op's fold, or in the pass's own code.",
        "",
    )


def _found(step: Pass, rewrite: str, after: Callable[[int], _Step], count: int) -> tuple[str, str]:
    before, now = after(count - 1).ir, after(count).ir
    text = f"Inside {step.name}, the failure begins with {rewrite}."
    if not before or not now:
        return text, ""
    detail = short_diff(before, now, ("without that rewrite", "with it"))
    return f"{text} The diff also holds any folding that it set off.", detail

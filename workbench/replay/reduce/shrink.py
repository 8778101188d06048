"""Reduces a triage: the pipeline, then the module, then the rewrites of the pass."""

import math
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Unpack

from workbench.errors import Cancelled, WorkbenchError
from workbench.localize.explain.wording import ADVICE_TO_REDUCE, counted
from workbench.localize.job.trust import require_trust
from workbench.localize.model import Job, Note, Triage
from workbench.localize.triage import run_job
from workbench.localize.why.explain import can_vary, with_inside
from workbench.localize.why.trial import Trial
from workbench.monitor import Monitor
from workbench.replay.choice import Choices, choose_job
from workbench.replay.reduce.draft import Draft
from workbench.replay.reduce.failure import Failure
from workbench.replay.reduce.oracle import Oracle
from workbench.replay.reduce.part import reduced_to_part
from workbench.replay.reduce.search import OutOfTime, Search
from workbench.replay.reduce.start import starts
from workbench.replay.rerun import replay_triage
from workbench.replay.wording import headline
from workbench.toolchain.base import Toolchain
from workbench.toolchain.choose import open_toolchain
from workbench.toolchain.model import Source

INPUT_NAME = "reduced.mlir"
#: While reducing, a pass that takes longer is taken to hang. The result is held to the real limit.
_HANG_SECONDS = 1.0
#: Otherwise an attempt may take this long, and so many times as long as the first one.
_PATIENCE_SECONDS, _PATIENCE_FACTOR = 5.0, 10


@dataclass(frozen=True, eq=False)
class Reduced:
    triage: Triage
    #: Each as (before, after). The module op itself is not counted.
    ops: tuple[int, int]
    passes: tuple[int, int]


def reduce_triage(saved: Triage, monitor: Monitor, seconds: float, **choices: Unpack[Choices]) -> Reduced:
    """`seconds` bounds the search. Interrupted, it ends early, and still gives its best."""
    if isinstance(seconds, bool) or not isinstance(seconds, int | float) or not 0 <= seconds <= math.inf:
        raise WorkbenchError(f"seconds must be a number of 0 or more, and is {seconds!r}.")
    if saved.finding.verdict == "ok" or not (Failure.of(saved).mark or saved.finding.culprit):
        raise WorkbenchError(f"There is no failure to reduce: the verdict is {saved.finding.verdict}.")
    deadline = time.monotonic() + seconds
    job, left_out = choose_job(saved, **choices)
    if saved.part:
        result, ending = reduced_to_part(saved, saved.part, job, INPUT_NAME, monitor)
        return _told(saved, result, ending, _op_count(result), left_out)
    toolchain = open_toolchain(job.toolchain)
    start, fresh = _start(saved, job, toolchain, monitor), saved
    if start is None:  # Another version may not read the saved stages, but may make its own.
        fresh = _reproduce(saved, monitor, choices)
        start = _start(fresh, job, toolchain, monitor)
    if start is None:
        result, ending = _cut_short(fresh, job, monitor)
    else:
        result, ending = _shrink(*start, job, deadline, monitor)
    return _told(saved, result, ending, start[1].size[0] if start and start[1].tree else 0, left_out)


def _told(saved: Triage, result: Triage, ending: str, lowered: int, left_out: tuple[str, ...]) -> Reduced:
    """`lowered` is the number of ops that the search began with."""
    ops, passes = (_op_count(saved), _op_count(result)), (len(saved.trace.passes), len(result.trace.passes))
    grown = f", which had become {lowered} before the failure," * (ops[0] < ops[1] <= lowered)
    story = (
        f"Reduced from {counted(ops[0], 'op')}{grown} and {counted(passes[0], 'pass')} "
        f"to {counted(ops[1], 'op')} and {counted(passes[1], 'pass')}. {ending}"
    )
    notes = (*(Note("replay", text) for text in left_out), Note("reduction", story), *result.notes)
    finding = replace(result.finding, next_step=result.finding.next_step.removesuffix(ADVICE_TO_REDUCE))
    return Reduced(replace(result, finding=finding, notes=notes), ops, passes)


def _op_count(triage: Triage) -> int:
    """Of text without an op tree, the lines that are more than a bracket or a comment."""
    ir = next((stage.ir for stage in triage.trace.stages if stage.ir), None)
    if ir and ir.tree:
        return len(ir.tree.ops) - 1
    return sum(line.lstrip()[:1] not in "}^/#" for line in ir.text.splitlines()) if ir else 0


def _reproduce(saved: Triage, monitor: Monitor, choices: Choices) -> Triage:
    replayed = replay_triage(saved, monitor, **choices)
    if replayed.word != "reproduced":
        lines = [
            "The failure does not reproduce here, so it cannot be reduced.",
            headline(replayed),
            *replayed.notes,
        ]
        raise WorkbenchError("\n".join(lines))
    return replayed.triage


def _start(triage: Triage, job: Job, toolchain: Toolchain, monitor: Monitor) -> tuple[Oracle, Draft] | None:
    """The shortest pipeline that fails alike, with its input. None if the module has to stay as it is."""
    failure = Failure.of(triage)
    if failure.verdict == "input-fault" and failure.mark == "wrong":
        return None  # Any other module would be unlike `expect` too.
    for draft, passes in starts(triage, job):
        require_trust(job, passes)
        monitor.report("Shrinking the pipeline", detail=counted(len(passes), "pass"))
        trial = job.with_passes(passes, Source(""))
        oracle = Oracle(trial, toolchain, failure, bool(triage.trace.failed), triage.trace.relocated)
        if failure.verdict == "hang":
            oracle = _within(oracle, _HANG_SECONDS)
        began = time.monotonic()
        if not (trace := oracle.trace(draft, monitor)):
            continue
        # Another build has other words for an error, and other frames in a crash.
        if trace.failed and Failure.of_stage(trace.failed).but_for_mark() == failure.but_for_mark():
            is_same_build = triage.trace.toolchain == toolchain.info and failure.verdict != "crash"
            oracle = oracle if is_same_build else replace(oracle, failure=Failure.of_stage(trace.failed))
        oracle = oracle.calibrated(draft, monitor)
        if (
            not oracle.in_passes
            and len(passes) <= 1
            and not trace.failed
            and job.checks.rtol is None
            and job.checks.atol is None
        ):
            oracle = replace(oracle, quick=oracle.interpreted(draft, trace, monitor) == "same")
        if oracle.judge(draft, trace, monitor) == "same":
            patience = max(_PATIENCE_SECONDS, _PATIENCE_FACTOR * (time.monotonic() - began))
            return _fewer_passes(_within(oracle, patience), draft, monitor), draft
    return None


def _within(oracle: Oracle, seconds: float) -> Oracle:
    job, run = oracle.job, oracle.job.checks.run
    if oracle.failure.mark != "endless":
        run = replace(
            run, limits=replace(run.limits, seconds=min(run.limits.seconds, max(seconds, _PATIENCE_SECONDS)))
        )
    limits = replace(job.limits, seconds=min(job.limits.seconds, seconds))
    return replace(oracle, job=replace(job, limits=limits, checks=replace(job.checks, run=run)))


def _fewer_passes(oracle: Oracle, draft: Draft, monitor: Monitor) -> Oracle:
    for index in reversed(range(len(oracle.job.passes) - 1)):
        passes = oracle.job.passes
        monitor.report("Shrinking the pipeline", detail=counted(len(passes), "pass"))
        shorter = replace(oracle, job=oracle.job.with_passes(passes[:index] + passes[index + 1 :]))
        if shorter.ask(draft, monitor) == "same":
            oracle = shorter
    return oracle


def _shrink(oracle: Oracle, draft: Draft, job: Job, deadline: float, monitor: Monitor) -> tuple[Triage, str]:
    search = Search(oracle, draft, deadline, monitor)
    ending, is_stopped = "No edit that was tried makes it smaller.", False
    try:
        search.run()
    except OutOfTime:
        ending = "The time ran out; reduce the result again to go on."
    except (KeyboardInterrupt, Cancelled):
        ending, is_stopped, monitor = "It was interrupted; reduce the result again to go on.", True, Monitor()
    best, triage = _last_confirmed(oracle, search.kept, job, monitor)
    if best is not search.kept[-1] and not is_stopped:
        if oracle.quick:  # The interpreter alone was misled, so from here on the whole triage decides.
            return _shrink(replace(oracle, quick=False), best, job, deadline, monitor)
        ending = "Smaller modules failed alike, but not each time or not within the real limits."
    if (culprit := triage.finding.culprit) and can_vary(triage) and not is_stopped:
        with suppress(KeyboardInterrupt, Cancelled):
            triage = with_inside(
                triage, Trial(triage, culprit.stage, oracle.toolchain, monitor), is_asked=True
            )
    return triage, ending


def _last_confirmed(oracle: Oracle, kept: list[Draft], job: Job, monitor: Monitor) -> tuple[Draft, Triage]:
    """The smallest draft whose whole triage, within the real limits, has the failure."""
    found, low, high, index = None, -1, len(kept), len(kept) - 1
    while high - low > 1:
        monitor.report("Confirming the result")
        if triage := _confirmed(oracle, kept[index], job, monitor):
            found, low = (kept[index], triage), index
        else:
            high = index
        index = (low + high) // 2
    if found is None:
        raise WorkbenchError(
            "The failure does not come each time, so it cannot be reduced. `workbench replay --repeat 20` measures it."
        )
    return found


def _confirmed(oracle: Oracle, draft: Draft, job: Job, monitor: Monitor) -> Triage | None:
    try:
        read = oracle.toolchain.apply(Source(draft.constants.restore(draft.text)), (), job.limits, monitor).ir
        assert read
        checks = replace(draft.checks(job.checks), execute=job.checks.execute and not oracle.in_passes)
        source = Source(read.source(), INPUT_NAME)
        triage = run_job(replace(job.with_passes(oracle.job.passes, source), checks=checks), monitor)
    except WorkbenchError:
        return None
    return triage if oracle.failure.matches(Failure.of(triage), any_crash=True) else None


def _cut_short(triage: Triage, job: Job, monitor: Monitor) -> tuple[Triage, str]:
    """The user's own input, without the passes after the failure."""
    finding = triage.finding
    if job.module is None or triage.trace.dumped:
        raise WorkbenchError(
            "The failure does not show when the log's pass runs here on the stage before it. "
            "Name the compiler that wrote the log with --opt or --bindings."
        )
    end = finding.culprit.stage if finding.culprit else max(finding.suspects, default=0)
    shorter = run_job(job.with_passes(triage.trace.passes[:end]), monitor)
    why = "its own locations or expected outputs"
    result = shorter if Failure.of(shorter).but_for_mark() == Failure.of(triage).but_for_mark() else triage
    return result, f"The module stays as it is: the failure needs {why}."

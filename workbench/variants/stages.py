"""Times the stages of a triage, to find the pass that made the code slower or faster."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from workbench.execute.runner import Runner
from workbench.execute.signature import check_inputs
from workbench.ir.attributes import Array
from workbench.localize.model import Triage
from workbench.localize.stage import inspect
from workbench.monitor import Monitor
from workbench.variants.measure import Repeats, time_stage, why_untimed
from workbench.variants.model import StageTime, Times
from workbench.variants.variants import with_threads

#: A smaller ratio between two stages may be code alignment, or a busy machine.
NOTABLE = 1.3
#: Nor does a smaller difference count, whatever the ratio.
_LEAST_SECONDS = 2e-6


@contextmanager
def _opened(
    triage: Triage, stage: int, arrays: Sequence[object], threads: int | None, monitor: Monitor
) -> Iterator[tuple[Runner, tuple[Array, ...]]]:
    job = triage.job if threads is None else with_threads(triage.job, threads)
    with inspect.stage_runner(replace(triage, job=job), stage, monitor) as runner:
        yield (
            runner,
            check_inputs(runner.signature, arrays) if arrays else inspect.triage_inputs(triage, runner),
        )


def time_one(
    triage: Triage, stage: int, arrays: Sequence[object], plan: Repeats, threads: int | None, monitor: Monitor
) -> Times:
    with _opened(triage, stage, arrays, threads, monitor) as (runner, inputs):
        run, times = time_stage(runner, stage, inputs, plan)
    if times is None:
        raise inspect.run_failure(triage, stage, run)
    return times


def time_all(
    triage: Triage, arrays: Sequence[object], plan: Repeats, threads: int | None, monitor: Monitor
) -> tuple[StageTime, ...]:
    """The input and every stage that a pass changed, up to the first that is wrong."""
    stages = [stage for stage in triage.trace.stages if stage.changed and stage.ir and stage.status == "ok"]
    found: list[StageTime] = []
    with _opened(triage, stages[0].index if stages else 0, arrays, threads, monitor) as (runner, inputs):
        for stage in stages:
            monitor.report("Timing stages", len(found), len(stages), stage.name)
            if triage.checks[stage.index].mark == "wrong":
                found.append(StageTime(stage.index, stage.name, problem="it is wrong"))
                break
            run, times = time_stage(runner, stage.index, inputs, plan)
            before = next((each for each in reversed(found) if each.times), None)
            change = _change(before.times, times) if before else None
            if before and change:  # The load on the machine may have changed, so measure both again.
                old, times = (time_stage(runner, at, inputs, plan)[1] for at in (before.stage, stage.index))
                found[found.index(before)] = replace(before, times=old or before.times)
                again = _change(old, times)
                change = again if again and (again > 1) == (change > 1) else None
            problem = "" if times else why_untimed(run) or "it failed when it ran again"
            found.append(StageTime(stage.index, stage.name, times, problem, change))
    return tuple(found)


def _change(old: Times | None, new: Times | None) -> float | None:
    """The ratio of the medians, if both the quartiles and the fastest calls are well apart."""
    if not old or not new:
        return None
    fast, slow = sorted((old, new), key=lambda times: times.median)
    apart = slow.quartiles[0] > NOTABLE * fast.quartiles[1] and min(slow.samples) > NOTABLE * min(
        fast.samples
    )
    return new.median / old.median if apart and slow.median - fast.median > _LEAST_SECONDS else None

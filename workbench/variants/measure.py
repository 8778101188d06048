"""Times one stage, or one Python function, in the same way."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from workbench.errors import WorkbenchError
from workbench.execute.model import Run
from workbench.execute.runner import Runner
from workbench.execute.script import time_last_call
from workbench.ir.attributes import Array
from workbench.ir.snapshot import Snapshot
from workbench.monitor import Monitor
from workbench.variants.model import Times

MAX_REPEATS = 100_000
#: Without a number of repeats, the calls fill about so long, within these counts.
_SECONDS, _FEWEST, _MOST = 0.5, 5, 200
_TICK = 1e-9


@dataclass(frozen=True)
class Repeats:
    warmup: int = 2
    #: None: as many as fit in half a second, from 5 to 200.
    repeats: int | None = None

    def __post_init__(self) -> None:
        for name, value, least in (("warmup", self.warmup, 0), ("repeats", self.repeats, 1)):
            if (value, name) != (None, "repeats") and (
                type(value) is not int or not least <= value <= MAX_REPEATS
            ):
                raise WorkbenchError(
                    f"{name} must be a whole number from {least} to {MAX_REPEATS}, and is {value!r}."
                )

    def count(self, seconds: float) -> int:
        """`seconds` is what a first call took."""
        return self.repeats or max(_FEWEST, min(_MOST, int(_SECONDS / max(seconds, _TICK))))


def time_stage(
    runner: Runner, stage: int, inputs: Sequence[Array], plan: Repeats
) -> tuple[Run, Times | None]:
    """The first run, whose outputs are those of the timed code, and the times of the last call repeated."""
    timing, setup = time_last_call(runner, stage, inputs, plan.warmup, plan.count)
    if timing.run.status != "ok":
        return timing.run, None
    samples = tuple(max(seconds, _TICK) for seconds in timing.seconds)
    left = _unlowered(runner.trace.stages[stage].ir)
    return timing.run, Times(samples, plan.warmup, timing.compile_seconds, setup, timing.threads, left)


def why_untimed(run: Run) -> str:
    """A clause."""
    return run.fault.message if run.fault else run.reason.rstrip(".")


def _unlowered(ir: Snapshot | None) -> tuple[str, ...]:
    dialects = {op.dialect for op in ir.tree.ops} if ir and ir.tree else set()
    return tuple(sorted(dialects - {"builtin", "llvm", "omp"}))


def time_function(prepare: Callable[[], Callable[[], object]], plan: Repeats, monitor: Monitor) -> Times:
    """`prepare` gives the call with fresh copies of its arguments, and is not timed."""

    def once() -> float:
        monitor.check()
        call = prepare()
        start = time.perf_counter()
        call()
        return max(time.perf_counter() - start, _TICK)

    count = plan.count(once())
    return Times(tuple([once() for _ in range(plan.warmup + count)][plan.warmup :]), plan.warmup)

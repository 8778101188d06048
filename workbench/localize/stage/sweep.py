"""Times one stage on several numbers of OpenMP threads."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from statistics import median

from workbench.errors import WorkbenchError
from workbench.execute.model import Timing
from workbench.execute.outputs import named_outputs
from workbench.execute.parallel import constructs, uses_openmp
from workbench.execute.runner import Runner
from workbench.ir.attributes import Array
from workbench.localize.explain.wording import counted, sentence
from workbench.localize.job.driver import open_runner
from workbench.localize.model import Note, Triage
from workbench.localize.oracle.tolerance import relative_error
from workbench.monitor import Monitor
from workbench.toolchain.base import Toolchain

MAX_THREADS = 1024
MAX_COUNTS = 32
REPEATS = 7


@dataclass(frozen=True)
class SweepRow:
    #: What OMP_NUM_THREADS was set to, and how many threads the process then had.
    asked: int
    used: int
    #: The median time of a call, and the fastest and slowest.
    seconds: float
    fastest: float
    slowest: float
    #: Against the first row: its time over this one, and the largest relative difference of the outputs.
    speedup: float
    difference: float


@dataclass(frozen=True)
class Sweep:
    stage: int
    rows: tuple[SweepRow, ...]
    #: What the figures mean, in sentences.
    summary: str

    @property
    def table(self) -> str:
        lines = ["threads  used   median ms  (fastest to slowest)  speed-up  difference"]
        for row in self.rows:
            spread = f"({1e3 * row.fastest:.3g} to {1e3 * row.slowest:.3g})"
            lines.append(
                f"{row.asked:>7}  {row.used:>4}  {1e3 * row.seconds:>10.3f}  {spread:<20}  "
                f"{row.speedup:>7.2f}x  {row.difference:>10.2g}"
            )
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"{self.summary}\n{self.table}"


def sweep(
    runner: Runner, stage: int, inputs: Sequence[Array], counts: Sequence[int], repeats: int, monitor: Monitor
) -> Sweep:
    timings: list[Timing] = []
    for done, count in enumerate(counts):
        monitor.report("Timing", done, len(counts), counted(count, "thread"))
        timings.append(runner.time(stage, inputs, 1, repeats, replace(runner.options, threads=count)))
        if (run := timings[-1].run).status != "ok":
            cause = run.fault.message if run.fault else run.reason
            raise WorkbenchError(
                sentence(f"Stage {stage} cannot be timed on {counted(count, 'thread')}: {cause}")
            )
    first = named_outputs(timings[0].run)
    rows = tuple(
        SweepRow(
            count,
            timing.threads,
            median(timing.seconds),
            min(timing.seconds),
            max(timing.seconds),
            median(timings[0].seconds) / max(median(timing.seconds), 1e-9),
            max((relative_error(first[n], a) for n, a in named_outputs(timing.run).items()), default=0.0),
        )
        for count, timing in zip(counts, timings, strict=True)
    )
    return Sweep(stage, rows, _summary(runner, stage, rows))


def _summary(runner: Runner, stage: int, rows: Sequence[SweepRow]) -> str:
    ir = runner.trace.stages[stage].ir
    if not uses_openmp(ir):
        serial = ", ".join(constructs(ir.text)) if ir else ""
        why = f" Its {serial} runs in order until a pass lowers it to OpenMP." if serial else ""
        return f"Stage {stage} has no OpenMP region, so the number of threads has no effect.{why}"
    if len({row.used for row in rows}) == 1 and len({row.asked for row in rows}) > 1:
        return (
            f"Stage {stage} uses {counted(rows[0].used, 'thread')} whatever is asked for. Look for a "
            "num_threads or if clause on its omp.parallel, or a region that these inputs do not reach."
        )
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    best = max(rows, key=lambda row: row.speedup)
    gain = "" if best is rows[0] else f", {best.speedup:.2f} times as fast as on {rows[0].used}"
    machine = f"This machine has {counted(cores, 'core')}."
    return f"Stage {stage} is fastest on {counted(best.used, 'thread')}{gain}. {machine}"


def thread_counts(counts: object) -> tuple[int, ...]:
    """From a number, a sequence of them, or text such as "1,2,4"."""
    parts = (
        counts.split(",") if isinstance(counts, str) else counts if isinstance(counts, Iterable) else [counts]
    )
    texts = [str(part).strip() for part in islice(parts, MAX_COUNTS + 1)]
    if not 0 < len(texts) <= MAX_COUNTS or not all(
        re.fullmatch(r"[0-9]{1,4}", text) and 0 < int(text) <= MAX_THREADS for text in texts
    ):
        raise WorkbenchError(
            f"threads must be 1 to {MAX_COUNTS} whole numbers from 1 to {MAX_THREADS}, such as 1,2,4, "
            f"and is {counts!r}."
        )
    return tuple(map(int, texts))


def sweep_notes(triage: Triage, toolchain: Toolchain | None, monitor: Monitor) -> list[Note]:
    """The sweep that the user asked for, of the last stage that is right."""
    checks = triage.job.checks
    if not checks.threads:
        return []
    right = [at for at, check in enumerate(triage.checks) if check.run and check.mark in ("right", "input")]
    if not right:
        return [Note("threads", "No stage was timed, since none was run and found right.")]
    try:
        with open_runner(triage.trace, toolchain, checks, monitor) as runner:
            result = sweep(runner, right[-1], triage.inputs, checks.threads, REPEATS, monitor)
    except WorkbenchError as error:
        return [Note("threads", str(error), right[-1])]
    return [Note("threads", result.summary, result.stage, result.table)]

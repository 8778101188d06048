"""Makes a trace by running a pipeline one pass at a time."""

import re
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import count

from workbench.errors import UnreadableModule
from workbench.ir.snapshot import Snapshot
from workbench.monitor import Monitor
from workbench.toolchain.base import Toolchain
from workbench.toolchain.model import Limits, Outcome, Pass, Source
from workbench.toolchain.pipeline.expand import expand
from workbench.toolchain.pipeline.misplaced import is_misplaced, place_passes
from workbench.toolchain.process.session import WorkerError
from workbench.trace.input_lines import input_lines
from workbench.trace.model import Stage, Trace

_COUNTED_SYMBOL = re.compile(r'(?:@|sym_name = ")[\w$.-]*?\d+\b')


def trace_pipeline(
    toolchain: Toolchain,
    source: Source,
    passes: Sequence[Pass],
    limits: Limits,
    monitor: Monitor,
    on_stage: Callable[[Trace], None] | None = None,
) -> Trace:
    """Step through `passes`, as `parse_pipeline` gives them. `on_stage` gets the trace as it grows."""
    try:
        trace = _checked_trace(toolchain, source, passes, limits, monitor, on_stage)
        if not any(is_misplaced(diagnostic.message) for diagnostic in trace.stages[-1].diagnostics):
            return trace
    except UnreadableModule as error:
        if not is_misplaced(str(error)):
            raise
    placed = place_passes(toolchain, passes, limits, monitor)
    return _checked_trace(toolchain, source, placed, limits, monitor, on_stage)


def _checked_trace(
    toolchain: Toolchain,
    source: Source,
    passes: Sequence[Pass],
    limits: Limits,
    monitor: Monitor,
    on_stage: Callable[[Trace], None] | None,
) -> Trace:
    """The stages, held against a run of the whole pipeline."""
    written, flat = expand(toolchain, passes)
    empty = Trace((), flat, toolchain.info, source.name)
    start = time.monotonic()
    with monitor.workers(1) as (pool, branch):
        run_unsplit = partial(toolchain.apply, source, written, limits, branch)
        # After stage 0, it need not decode the weights again, nor hold them while the stepping worker does.
        unsplit = None if toolchain.reads_first else pool.submit(run_unsplit)

        def watch(trace: Trace) -> None:
            nonlocal unsplit
            if not unsplit and (ir := trace.stages[0].ir):
                unsplit = pool.submit(run_unsplit, ir.constants.copy())
            if on_stage:
                on_stage(trace)

        trace = _step(toolchain, source, empty, limits, monitor, watch)
        if trace.gaps or trace.stages[-1].status == "hang" or trace.stages[0].status != "ok":
            return trace
        assert unsplit
        monitor.report("Checking the unsplit pipeline")
        patience = limits.seconds + 2 * (time.monotonic() - start)
        try:
            whole = unsplit.result(patience)
        except TimeoutError:
            whole = Outcome("hang", None, ending=f"does not finish in {patience:.0f} s")
        except WorkerError as error:
            return replace(trace, gaps=(f"The stages were not held against a run in one go. {error}",))
    if _ends_alike(trace.stages[-1], whole):
        return trace
    untouched = _step(toolchain, source, replace(empty, relocated=False), limits, monitor, on_stage)
    if not untouched.gaps and _ends_alike(untouched.stages[-1], whole):
        note = (
            "A pass reads locations, so they were left as they are, and lineage is inferred from structure."
        )
        return replace(untouched, notes=(note,))
    return replace(trace, gaps=(_describe_gap(trace.stages[-1], whole),))


def _step(
    toolchain: Toolchain,
    source: Source,
    trace: Trace,
    limits: Limits,
    monitor: Monitor,
    on_stage: Callable[[Trace], None] | None,
) -> Trace:
    monitor.report("Reading the module")
    with closing(toolchain.step(source, trace.passes, limits, monitor, relocate=trace.relocated)) as outcomes:
        for index in count():
            try:
                outcome = next(outcomes)
            except StopIteration:
                break
            except WorkerError as error:
                if not index:
                    raise
                lost = f"Pass {index}, {trace.passes[index - 1].name}, and those after it were not recorded."
                return replace(trace, gaps=(f"{lost} {error}",))
            stage = Stage(
                index,
                trace.passes[index - 1] if index else None,
                outcome.ir,
                outcome.status,
                changed=not index or outcome.ir is not trace.stages[-1].ir,
                seconds=outcome.seconds,
                diagnostics=outcome.diagnostics,
                stderr=outcome.stderr,
                ending=outcome.ending,
                statistics=outcome.statistics,
            )
            measured = [
                replace(earlier, seconds=measure.seconds, statistics=measure.statistics)
                for earlier, measure in zip(
                    trace.stages[index - len(outcome.earlier) :], outcome.earlier, strict=True
                )
            ]
            trace = replace(trace, stages=(*trace.stages[: index - len(measured)], *measured, stage))
            if index == 0 and outcome.ir:
                trace = replace(
                    trace, input_lines=input_lines(toolchain, source, outcome.ir, limits, monitor)
                )
            if on_stage:
                on_stage(trace)
            if index < len(trace.passes):
                monitor.report("Running passes", index, len(trace.passes), trace.passes[index].name)
    return trace


def _ends_alike(last: Stage, whole: Outcome) -> bool:
    if last.status != "ok" or whole.status != "ok":
        return last.status != "ok" and whole.status != "ok"
    assert last.ir and whole.ir
    return last.ir.digest == whole.ir.digest or without_counters(last.ir) == without_counters(whole.ir)


def without_counters(ir: Snapshot) -> str:
    """The text with numbered symbols renumbered in order. Some passes take those from a global counter."""
    numbers: dict[str, int] = {}
    text = ir.constants.by_content(ir.text)
    return _COUNTED_SYMBOL.sub(lambda match: f"@{numbers.setdefault(match[0], len(numbers))}", text)


def _describe_gap(last: Stage, whole: Outcome) -> str:
    if whole.status != "ok":
        error = next((d.message for d in whole.diagnostics if d.severity == "error"), "")
        how = whole.ending or f"fails with {error!r}"
        difference = f"Run in one go, the pipeline {how}, but pass by pass it does not."
    elif last.status != "ok":
        difference = f"Run in one go, the pipeline succeeds, but pass by pass it stops at {last.name}."
    else:
        difference = "Run pass by pass, the pipeline ends in other IR than in one go."
    return f"{difference} A pass may be non-deterministic, or may depend on state that another one left."

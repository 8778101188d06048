"""Makes a trace by running a pipeline one pass at a time."""

from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from itertools import count

from workbench.errors import UnreadableModule, WorkbenchError
from workbench.monitor import Monitor
from workbench.toolchain.base import Toolchain
from workbench.toolchain.chain import BrokenPipe
from workbench.toolchain.model import Limits, Pass, Source
from workbench.toolchain.pipeline.expand import expand
from workbench.toolchain.pipeline.misplaced import is_misplaced, place_passes
from workbench.toolchain.process.session import WorkerError
from workbench.toolchain.process.watch import outside_kills
from workbench.trace.dumped import NoDumps
from workbench.trace.input_lines import input_lines
from workbench.trace.model import Stage, Trace
from workbench.trace.own_run import OwnRun, describe_difference, ends_alike, with_threads_apart

_OnStage = Callable[[Trace], None]


def trace_pipeline(
    toolchain: Toolchain,
    source: Source,
    passes: Sequence[Pass],
    limits: Limits,
    monitor: Monitor,
    on_stage: _OnStage | None = None,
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
    on_stage: _OnStage | None,
) -> Trace:
    """The stages, held against the user's own run: the whole pipeline as it was given."""
    written, flat, unsplit = expand(toolchain, passes)
    own = OwnRun(toolchain, source, written, limits, monitor)

    def step(steps: Sequence[Pass], relocate: bool = True, watch: _OnStage | None = on_stage) -> Trace:
        empty = Trace((), tuple(steps), toolchain.info, source.name, relocated=relocate)
        return step_unchecked(toolchain, source, empty, limits, monitor, watch)

    if unsplit and own.can_dump:
        why = f"{unsplit[0].name} holds a pass that cannot run by itself."
        if (read := step(())).stages[0].status != "ok":
            return read
        with suppress(NoDumps):
            return _told(own.from_dumps(read, why), on_stage)
    with own.in_background() as start:

        def watch(trace: Trace) -> None:
            start(trace.stages[0].ir)
            if on_stage:
                on_stage(trace)

        kills = outside_kills.count
        trace = step(flat, watch=watch)
        # After a kill from outside, the whole triage starts again.
        if trace.gaps or trace.stages[0].status != "ok" or outside_kills.count != kills:
            return trace
        try:
            whole = own.result(trace.stages[-1])
        except WorkerError as error:
            return replace(trace, gaps=(f"The stages were not held against a run in one go. {error}",))
    last = trace.stages[-1]
    if whole is None or ends_alike(last, whole, is_exact=last.step in written):
        return trace
    if "ok" in (last.status, whole.status) and own.threads:
        threaded, whole = whole, own.without_threads()
        if ends_alike(last, whole):
            return with_threads_apart(trace, threaded)
    if "ok" in (last.status, whole.status):
        untouched = step(flat, relocate=False)
        if not untouched.gaps and ends_alike(untouched.stages[-1], whole):
            note = "A pass reads locations, so they were left as they are, and lineage is inferred from structure."
            return replace(untouched, notes=(note,))
    difference = describe_difference(last, whole)
    with suppress(WorkbenchError):
        if own.can_dump:
            dumped = own.from_dumps(trace, difference, whole)
            if _stands_for_run(trace, dumped):
                return _told(trace, on_stage)
            if not dumped.gaps:
                return _told(dumped, on_stage)
        elif flat != written and ends_alike((coarse := step(written)).stages[-1], whole):
            return replace(coarse, notes=(f"Each registered pipeline is one stage. {difference}",))
    if "ok" not in (last.status, whole.status):
        return _told(replace(trace, notes=(difference,)), on_stage)
    gap = f"{difference} A pass may be non-deterministic, or may depend on state that another one left."
    return _told(replace(trace, gaps=(gap,)), on_stage)


def _stands_for_run(stepped: Trace, dumped: Trace) -> bool:
    """Whether both fail in the same pass, or the run only carries IR to its end that a pass left invalid."""
    last, failed = stepped.stages[-1], dumped.failed
    if not failed:
        return last.status == "verifier" and bool(dumped.gaps)
    return last.status != "ok" and last.name == failed.name


def _told(trace: Trace, on_stage: _OnStage | None) -> Trace:
    if on_stage:
        on_stage(trace)
    return trace


def step_unchecked(
    toolchain: Toolchain,
    source: Source,
    trace: Trace,
    limits: Limits,
    monitor: Monitor,
    on_stage: _OnStage | None = None,
) -> Trace:
    """Add the stages to a trace that has only its passes."""
    monitor.report("Reading the module")
    with closing(toolchain.step(source, trace.passes, limits, monitor, relocate=trace.relocated)) as outcomes:
        for index in count():
            try:
                outcome = next(outcomes)
            except StopIteration:
                break
            except BrokenPipe as error:
                return replace(trace, gaps=(str(error),))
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
            if index == 0 and outcome.ir and not trace.input_lines:
                trace = replace(
                    trace, input_lines=input_lines(toolchain, source, outcome.ir, limits, monitor)
                )
            if on_stage:
                on_stage(trace)
            if index < len(trace.passes):
                monitor.report("Running passes", index, len(trace.passes), trace.passes[index].name)
    return trace

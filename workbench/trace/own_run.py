"""The user's own run: the whole pipeline in one go, as it was given. Stages must agree with it, or come from it."""

import math
import re
import textwrap
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace

from workbench.ir.constants import Constants
from workbench.ir.snapshot import Snapshot
from workbench.monitor import Monitor
from workbench.toolchain.base import Toolchain
from workbench.toolchain.model import Diagnostic, Limits, Outcome, Pass, Source
from workbench.toolchain.process.clock import pass_seconds
from workbench.trace.dumped import run_with_dumps
from workbench.trace.model import Stage, Trace

_COUNTED_SYMBOL = re.compile(r'(?:@|sym_name = ")[\w$.-]*?\d+\b')
#: What may differ between two prints of one error.
_INCIDENTAL = re.compile(r"loc\(.*\)|\d+")


class OwnRun:
    def __init__(
        self, toolchain: Toolchain, source: Source, passes: Sequence[Pass], limits: Limits, monitor: Monitor
    ) -> None:
        self._toolchain, self._source, self._passes = toolchain, source, passes
        self._limits, self._monitor = limits, monitor
        self._started, self._patience = time.monotonic(), math.inf
        self._running: Future[Outcome] | None = None
        parts = {toolchain.part(step) for step in passes}
        self.threads = any(part.spec.threads for part in parts)
        self.can_dump = len(parts) == 1 and all(step.kind == "native" for step in passes)

    @contextmanager
    def in_background(self) -> Iterator[Callable[[Snapshot | None], None]]:
        """Gives a function to call with stage 0. The run has started by then, and ends with the block."""
        with self._monitor.workers(1) as (pool, branch):
            self._stop = branch.cancel

            def start(first: Snapshot | None) -> None:
                if not self._running and (first or not self._toolchain.reads_first):
                    constants = first.constants.copy() if first else None
                    self._running = pool.submit(self._run, True, branch, constants)

            # After stage 0, it need not decode the weights again, nor hold them while the stepping worker does.
            start(None)
            yield start

    def result(self, last: Stage) -> Outcome | None:
        """Once stepping has come to `last`. None if that is a hang, and this run has not got further."""
        assert self._running
        self._patience = self._limits.seconds + 2 * (time.monotonic() - self._started)
        if last.status == "hang":
            return self._running.result() if self._running.done() else None
        self._monitor.report("Checking the unsplit pipeline")
        try:
            return self._running.result(self._patience)
        except TimeoutError:  # The machine may only be busy. The limit of a new run does not count that.
            self._stop()
            return self._run(True, self._monitor)

    def without_threads(self) -> Outcome:
        return self._run(False, self._monitor)

    def _run(self, threads: bool, monitor: Monitor, constants: Constants | None = None) -> Outcome:
        """A registered pipeline is many passes, so the limit is what stepping has shown the whole to need."""
        seconds = self._patience / max(1, len(self._passes))
        limits = replace(self._limits, seconds=math.ceil(seconds) if seconds < math.inf else seconds)
        return self._toolchain.apply(self._source, self._passes, limits, monitor, constants, threads=threads)

    def from_dumps(self, stepped: Trace, why: str, whole: Outcome | None = None) -> Trace:
        """`stepped` gives stage 0. `why` is a sentence, and `whole` how the run ends without dumps, if known."""
        first, toolchain = stepped.stages[0].ir, self._toolchain.part(self._passes[0])
        assert first
        self._monitor.report("Running the pipeline with dumps")
        seconds = pass_seconds(self._limits, first.text.count("\n"), first.constants)
        limits = replace(self._limits, seconds=seconds)
        dumps = run_with_dumps(toolchain, self._source, self._passes, limits, self._monitor)
        self._patience = min(self._patience, seconds + 2 * (time.monotonic() - self._started))
        note = f"The stages are the dumps of one run of the whole pipeline. {why}"
        trace = dumps.trace()
        trace = replace(trace, input_lines=stepped.input_lines, notes=(note, *trace.notes))
        if trace.gaps or (trace.failed and not whole):
            return trace
        return self._held_against(trace, whole or self._run(True, self._monitor))

    def _held_against(self, trace: Trace, whole: Outcome) -> Trace:
        """Dumps are made without threads, and printing can disturb a pass."""
        last = trace.failed or trace.stages[-1]
        if last.status == "ok" and last.ir:  # A dump may be printed otherwise than a result.
            reader = self._toolchain.part(self._passes[0])
            read = reader.apply(Source(last.ir.text), (), self._limits, self._monitor, last.ir.constants)
            if read.status != "ok":
                return replace(
                    trace, gaps=("The pipeline ends in invalid IR, which its run does not verify.",)
                )
            last = replace(last, ir=read.ir)
        if (last.status != "ok" and whole.status != "ok") or ends_alike(last, whole):
            return trace
        if self.threads and ends_alike(last, self.without_threads()):
            return with_threads_apart(trace, whole)
        return replace(
            trace, gaps=("Two runs of the pipeline end differently. A pass may be non-deterministic.",)
        )


def ends_alike(last: Stage, whole: Outcome, is_exact: bool = True) -> bool:
    """With `is_exact`, the last pass is as the user wrote it, so that a failure without words is the same one."""
    if last.status == whole.status == "ok":
        assert last.ir and whole.ir
        return last.ir.digest == whole.ir.digest or without_counters(last.ir) == without_counters(whole.ir)
    if "ok" in (last.status, whole.status) or (last.ending or whole.ending):
        return last.status == whole.status and is_exact
    ours, theirs = _errors(last.diagnostics), _errors(whole.diagnostics)
    # With several functions, the run may meet another's error first.
    return ours[0] in theirs if ours else is_exact and not theirs


def without_counters(ir: Snapshot) -> str:
    """The text with numbered symbols renumbered in order. Some passes take those from a global counter."""
    numbers: dict[str, int] = {}
    text = ir.constants.by_content(ir.text)
    return _COUNTED_SYMBOL.sub(lambda match: f"@{numbers.setdefault(match[0], len(numbers))}", text)


def with_threads_apart(trace: Trace, threaded: Outcome) -> Trace:
    """`trace` agrees with the run without threads, and not with that with them."""
    if trace.failed:
        note = f"With threads, the pipeline {_how(threaded)}. The stages show a run without them."
        return replace(trace, notes=(*trace.notes, note))
    how = "ends in other IR" if threaded.status == "ok" else _how(threaded)
    gap = (
        f"Only with threads, as it was given, the pipeline {how}; with --mlir-disable-threading it does not. "
        "A pass may have a data race, such as on state that it shares between functions."
    )
    return replace(trace, gaps=(gap,))


def describe_difference(last: Stage, whole: Outcome) -> str:
    if whole.status == last.status == "ok":
        return "Run pass by pass, the pipeline ends in other IR than in one go."
    stepped = "it does not" if last.status == "ok" else f"{last.name} {_how(last)}"
    return f"Run in one go, the pipeline {_how(whole)}, but pass by pass {stepped}."


def _how(end: Outcome | Stage) -> str:
    error = next(
        (each.message.partition("\n")[0] for each in end.diagnostics if each.severity == "error"), ""
    )
    verb = {"ok": "succeeds", "verifier": "leaves invalid IR"}.get(end.status, "fails")
    return end.ending or (
        f"{verb} ({textwrap.shorten(error, 120)})" if error and end.status != "ok" else verb
    )


def _errors(diagnostics: Sequence[Diagnostic]) -> list[str]:
    return [_INCIDENTAL.sub("", d.message.partition("\n")[0]) for d in diagnostics if d.severity == "error"]

"""Makes a trace from the IR dumps that a compiler wrote."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from workbench import files, scratch
from workbench.errors import WorkbenchError
from workbench.ir.constants import Constants
from workbench.ir.relabel import without_locations
from workbench.monitor import Monitor
from workbench.toolchain.base import Toolchain
from workbench.toolchain.model import Limits, Pass, ToolchainInfo
from workbench.toolchain.printed import read_diagnostics
from workbench.trace.dumps.failures import crash_ending, failure_status, pass_after, with_op
from workbench.trace.dumps.header import read_header
from workbench.trace.dumps.history import Event, History, replay
from workbench.trace.dumps.module import Module
from workbench.trace.dumps.runs import possible_runs, split_runs
from workbench.trace.dumps.snapshots import LogSnapshot, Reader, read_together
from workbench.trace.dumps.split import Log, numbered_files, split_log
from workbench.trace.model import Stage, Trace

#: A log is known by a dump's header within so many bytes of its start.
SNIFFED_BYTES = 32 << 20
_WHOLE_MODULES = "--mlir-print-ir-module-scope --mlir-disable-threading"


def is_log(log: object, dumps: int = 1) -> bool:
    """Whether this is a file or text with so many IR dumps in it, or a folder of numbered modules."""
    if not isinstance(log, str | os.PathLike):
        return False
    given = _path_or_text(log)
    if isinstance(given, str):
        return _count_headers(given) >= dumps
    if os.path.isdir(given):
        return bool(numbered_files(given))
    if not os.path.isfile(given):
        return False
    held, read = "", 0
    with suppress(files.Corrupt):
        for piece in files.text_pieces(given):
            held = held[-4096:] + piece
            if found := _count_headers(held):
                if (dumps := dumps - found) <= 0:
                    return True
                held = ""
            if (read := read + len(piece)) >= SNIFFED_BYTES:
                break
    return False


@dataclass(frozen=True, eq=False)
class LoggedRun:
    """One run of a compiler. Stage n of its trace is its nth "After" dump."""

    log: Log
    reader: Reader
    monitor: Monitor
    #: Adds what is known of the run from outside its log, such as how its process ended.
    completed: Callable[[Trace], Trace] = lambda trace: trace

    @cached_property
    def _history(self) -> History:
        return replay(self.log, self.monitor)

    @cached_property
    def trace(self) -> Trace:
        return self._trace(self._history)

    def with_start_of(self, stage: int) -> Trace | None:
        """The trace with one more stage, if the pass around this stage's had changed the module before it began."""
        history = self._history
        if stage not in history.drifted:
            return None
        events = [*history.events[: stage - 1], history.drifted[stage], *history.events[stage - 1 :]]
        trace = self._trace(replace(history, events=events, drifted={}))
        note = f"Stage {stage} is what {trace.stages[stage].name} had done before it ran other passes."
        return replace(trace, notes=(*trace.notes, note))

    def with_all_starts(self) -> Trace:
        """As `with_start_of`, for every such stage."""
        history, events = self._history, []
        for stage, event in enumerate(history.events, 1):
            events += [history.drifted[stage], event] if stage in history.drifted else [event]
        return self._trace(replace(history, events=events, drifted={}))

    def as_several(self) -> "list[LoggedRun]":
        """The runs that this may be, where the log cannot tell."""
        *earlier, last = possible_runs(self.log)
        return [*(LoggedRun(log, self.reader, self.monitor) for log in earlier), replace(self, log=last)]

    def _trace(self, history: History) -> Trace:
        stages, name = _Stages(history, self.reader), self.reader.name
        gaps = stages.finish(self.log)
        read_together(stage.ir for stage in stages.stages)
        trace = Trace(
            tuple(stages.stages),
            tuple(stage.step for stage in stages.stages if stage.step),
            ToolchainInfo("log", name, "unknown"),
            name,
            relocated=False,
            notes=_notes(history, self.log, self.reader.constants),
            gaps=gaps,
        )
        return self.completed(trace)


def read_runs(
    log: str | os.PathLike[str], toolchain: Toolchain | None, limits: Limits, monitor: Monitor
) -> list[LoggedRun]:
    """`toolchain`, or the default one, reads a stage when its ops are needed."""
    given, constants = _path_or_text(log), Constants()
    dumps, names = split_log(given, constants, monitor)
    if not dumps.dumps:
        raise WorkbenchError(
            "The log holds no IR dump. Write one with --mlir-print-ir-after-all, and keep stderr: 2> passes.log"
        )
    name = "pasted.log" if isinstance(given, str) else scratch.shown_name(given)
    reader = Reader(toolchain, name, limits, constants, names, dumps.origins)
    # The dumps of a folder are in the order of their files, which is not that of time.
    runs = [dumps] if isinstance(given, Path) and given.is_dir() else split_runs(dumps)
    return [LoggedRun(run, reader, monitor) for run in runs]


def read_log(
    log: str | os.PathLike[str],
    toolchain: Toolchain | None,
    limits: Limits,
    monitor: Monitor,
    on_stage: Callable[[Trace], None] | None = None,
) -> Trace:
    """The trace of the log's first run."""
    trace = read_runs(log, toolchain, limits, monitor)[0].trace
    if on_stage:
        on_stage(trace)
    return trace


def _path_or_text(log: str | os.PathLike[str]) -> Path | str:
    return log if isinstance(log, str) and "\n" in log else Path(log)


def _count_headers(text: str) -> int:
    lines = (line for line in text.split("\n") if " IR Dump " in line) if " IR Dump " in text else ()
    return sum(bool(read_header(files.without_colour(line))) for line in lines)


class _Stages:
    def __init__(self, history: History, reader: Reader) -> None:
        self.history, self.reader = history, reader
        self.last = LogSnapshot(history.first, reader) if history.first else None
        self.stages = [Stage(0, None, self.last)]
        #: The dump of each stage whose header says "Failed".
        self.failed: dict[int, str | None] = {}
        for event in history.events:
            self.add(event, event.output)

    def add(self, event: Event, output: str) -> None:
        diagnostics, stderr = read_diagnostics(output)
        step = Pass(event.header.name, event.header.options, (event.op,) if event.op else ())
        before, index = self.last, len(self.stages)
        if event.module and not (before and before.version is event.module):
            self.last = LogSnapshot(event.module, self.reader)
        ir = self.last if event.module else None
        self.stages.append(
            Stage(
                index,
                step,
                ir,
                changed=ir is not before,
                diagnostics=diagnostics,
                stderr=stderr,
                symbol=event.symbol,
                holder=event.holder,
            )
        )
        if event.header.failed:
            self.failed[index] = event.dump

    def finish(self, log: Log) -> tuple[str, ...]:
        """Read the end of the log, and tell the kinds of failure apart. Gives the gaps."""
        history, gaps = self.history, []
        late, rest = read_diagnostics(history.output)
        errors = [error for error in late if error.severity == "error" and (error.position or error.notes)]
        ending = crash_ending(rest)
        if self.failed:
            # With threads, MLIR holds diagnostics back until all functions are done.
            first = self.stages[min(self.failed)]
            later = [
                d
                for stage in self.stages[first.index + 1 :]
                if stage.index not in self.failed
                for d in stage.diagnostics
            ]
            self.stages[first.index] = replace(first, diagnostics=(*first.diagnostics, *later, *late))
        elif history.unfinished and (ending or errors or history.ends_early):
            self.add(history.unfinished, history.unfinished.output + history.output)
            if ending:
                self.stages[-1] = replace(self.stages[-1], status="crash", ending=ending)
            elif errors:
                self.failed[len(self.stages) - 1] = None
            else:
                gaps.append(
                    f"The log has no dump after its last pass, {self.stages[-1].name}: it is cut off, that pass "
                    "never ended, or --mlir-print-ir-after-all was not given."
                )
        elif ending:
            # Without a module, it crashed while it printed what the last pass had made.
            if self.stages[-1].ir and (step := pass_after([s.step for s in self.stages if s.step], rest)):
                self.stages.append(Stage(len(self.stages), step, None))
            if self.stages[-1].ir:
                gaps.append(
                    "The log ends with a crash, and does not show that it was in a pass. Write the log again "
                    "with --mlir-print-ir-before-all too."
                )
            else:
                self.stages[-1] = replace(
                    self.stages[-1], status="crash", ending=ending, diagnostics=late, stderr=rest
                )
        elif errors:
            gaps.append(
                f"The log ends with an error that belongs to no dump: {errors[0].message.partition(chr(10))[0]}. "
                "Write the log again with --mlir-print-ir-before-all too."
            )
        for index, dump in self.failed.items():
            self.stages[index] = self.as_failed(self.stages[index], dump)
        lost = [s for s in self.stages[1:] if not s.ir and s.status == "ok"]
        if log.cut_off and not ending:
            gaps.append(f"The log is cut off at stage {len(self.stages) - 1}, {self.stages[-1].name}.")
        elif lost and lost[0] is not self.stages[-1]:
            gaps.append(f"The log does not show the result of {_listed([stage.index for stage in lost])}.")
        return tuple(gaps)

    def as_failed(self, stage: Stage, dump: str | None) -> Stage:
        status = failure_status(stage.diagnostics, dump, stage.ir, self.reader)
        before = next((other for other in reversed(self.stages[: stage.index]) if other.ir), None)
        ir = stage.ir
        is_mixed = dump and dump.startswith('"') and isinstance(ir, LogSnapshot) and not ir.is_generic
        if dump and is_mixed and before and before.ir and before.ir.structure:
            # No toolchain gives the ops of invalid IR. In generic form throughout, it needs none.
            module = Module(without_locations(before.ir.structure.generic))
            module.update(dump, is_top=False)
            ir = LogSnapshot(module.version, self.reader)
        holder = replace(stage, ir=ir) if status == "verifier" and ir else before
        diagnostics = tuple(
            with_op(error, holder.ir, holder.index) if holder and holder.ir else error
            for error in stage.diagnostics
        )
        return replace(stage, status=status, ir=ir, diagnostics=diagnostics)


def _notes(history: History, log: Log, constants: Constants) -> tuple[str, ...]:
    notes = []
    if not history.first:
        notes.append(
            "The log lacks the input, so the first pass cannot be checked. Add --mlir-print-ir-before-all, "
            "or --mlir-print-ir-before=FIRST-PASS."
        )
    if history.partial:
        notes.append(
            "The log begins with dumps of single ops, so the first stages lack the rest of the module. "
            f"Add {_WHOLE_MODULES}."
        )
    if any(constants.missing(text) for text in {dump.text for dump in log.dumps} if text):
        notes.append(
            "The log lacks the data of some constants, so the stages that use them cannot run. Leave out "
            "--mlir-elide-elementsattrs-if-larger, --mlir-elide-resource-strings-if-larger and "
            "--mlir-print-local-scope."
        )
    if history.guessed:
        notes.append(
            f"Some dumps fit several ops equally well, and were taken to be of the first. Add {_WHOLE_MODULES}."
        )
    if history.drifted:
        notes.append(
            f"The diff of {_listed([*history.drifted])} also holds changes that the pass around it had made "
            "before it began."
        )
    return tuple(notes)


def _listed(stages: list[int]) -> str:
    more = f" and {len(stages) - 8} more" if len(stages) > 8 else ""
    return f"stage{'s' * (len(stages) > 1)} {', '.join(map(str, stages[:8]))}{more}"

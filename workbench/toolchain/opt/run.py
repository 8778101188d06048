"""One run of an opt binary, with a print of the module after each group of passes.

Two passes follow each group. `snapshot-op-locations` writes the module to a file and gives each op its
line in that file as its location. `print-op-stats` then writes a table to stderr, which marks the end of
the group there. Dumps go to files, because stderr is unbuffered and a dump there costs a system call a token.
"""

import contextlib
import os
import queue
import re
import shutil
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO

from workbench.ir.constants import Constants
from workbench.monitor import Monitor
from workbench.scratch import check_room
from workbench.toolchain.bindings.live_module import OWN_WORK_SECONDS
from workbench.toolchain.model import Limits
from workbench.toolchain.opt.binary import Binary
from workbench.toolchain.process.clock import pass_seconds
from workbench.toolchain.process.launch import Host, launch
from workbench.toolchain.process.watch import Output, Process, ProcessDied, describe_exit, run_program

SNAPSHOT, MARKER = "snapshot-op-locations", "print-op-stats"
SNAPSHOT_FILE = "wb-snapshot-"
PRINT_FLAGS = ("--mlir-print-debuginfo", "--mlir-print-local-scope")

_MARK = b"Operations encountered:\n-----------------------\n"
_MARK_TABLE = re.compile(r"(?: +\S+ *, \d+\n)*")
_REPORT = re.compile(r"===-+===\n +\.\.\. (Pass statistics|Execution time) report \.\.\.\n===-+===\n")
_TIME = re.compile(r"^(?: +(\d+\.\d+) \( *[\d.]+%\))+  (\S.*)$", re.M)
_STATISTIC = re.compile(r"^ +\(S\) +(\d+) (\S+)", re.M)
_FAILURE_DUMP = re.compile(r"^// -----// IR Dump After .* Failed.*\n(.*\n(?:[ ^].*\n|\n)*\}.*\n)", re.M)
# Before Python 3.11.5, a possessive repeat of a group matches wrongly. An atomic group does not.
_MODULE = re.compile(r'^(?:module|"builtin).*\n(?>(?:(?!\}).*\n)*)\}.*\n', re.M)
_GENERIC_OPTIONS = ("print-op-generic", "print-debuginfo", "print-local-scope")
#: Linux takes 128 KiB in one argument, and Windows 32,767 characters in all.
_MAX_ARGUMENT = 20_000
#: A run that takes longer than this hands over the prints that it has.
_PAUSE_SECONDS = 0.5


@dataclass
class Print:
    """The module after a group of passes, and what the group wrote."""

    #: With the locations that the group left. Empty if no print was asked for.
    generic: str = ""
    #: The custom form, where each op's location is its line in `generic`. None if this run cannot give it.
    custom: str | None = None
    output: str = ""
    seconds: float = 0
    statistics: tuple[tuple[str, int], ...] = ()


@dataclass
class Run:
    #: One for each group that succeeded.
    prints: list[Print] = field(default_factory=list)
    #: The group that did not succeed, if any. It has a print only where `dump_failure` asked for one.
    failed: Print | None = None
    death: ProcessDied | None = None


@dataclass(frozen=True)
class Plan:
    #: Textual pipelines, each with the number of passes in it.
    groups: Sequence[tuple[str, int]]
    relocate: bool = True
    #: Print only the last group's module.
    only_last: bool = False
    verify: bool = True
    dump_failure: bool = False
    #: Never let the tool print in custom form.
    generic: bool = False
    threads: bool = False


def can_mark(binary: Binary, pipeline: str, relocate: bool) -> bool:
    """Whether one run can tell the groups of `pipeline` apart. If not, a run takes a single group."""
    able = SNAPSHOT in binary.passes if relocate else "mlir-print-ir-tree-dir" in binary.flags
    return able and MARKER in binary.passes and SNAPSHOT not in pipeline and MARKER not in pipeline


@dataclass
class Runner:
    binary: Binary
    constants: Constants
    limits: Limits
    monitor: Monitor
    scratch: Path
    #: The size of the module as it was last seen.
    lines: int = 0

    def run(self, module: bytes, plan: Plan) -> Run:
        """The first group must be empty: its end tells that the module was read."""
        run = Run()
        deque(self.stream(module, plan, run), 0)
        return run

    def stream(
        self, module: bytes, plan: Plan, run: Run, on_group: Callable[[int], None] = lambda _: None
    ) -> Generator[None]:
        """Fills `run`. While the tool is slow, it pauses now and then for the caller to use the prints so far.

        Their times and statistics come only at the end.
        """
        shutil.rmtree(self.scratch / "dumps", ignore_errors=True)
        if not can_mark(self.binary, ",".join(text for text, _ in plan.groups), plan.relocate):
            yield from self._run_plain(module, plan, run)
            return
        # A pass that puts an op's text into the IR obeys the print flags, so all runs must use the same ones.
        custom = self._prints_custom(plan)
        both = custom and plan.relocate
        parts = []
        for index, (text, _) in enumerate(plan.groups):
            parts += [text] if text else []
            if plan.relocate and self._is_printed(plan, index):
                options = "".join(f" {option}=true" for option in _GENERIC_OPTIONS) * both
                parts.append(f'{SNAPSHOT}{{filename="{self.scratch / SNAPSHOT_FILE}{index}"{options}}}')
            parts.append(MARKER)
        flags = [] if custom else ["--mlir-print-op-generic"]
        if both or not plan.relocate:
            dump = f"after={SNAPSHOT}" if both else f"before={MARKER}"
            flags += [f"--mlir-print-ir-{dump}", f"--mlir-print-ir-tree-dir={self.scratch / 'dumps'}"]

        def collect(output: str, seconds: float) -> None:
            index = len(run.prints)
            run.prints.append(Print(output=output, seconds=seconds))
            if self._is_printed(plan, index):
                number = 0 if plan.only_last else index
                dumped = self._take_dump(number, output) if both or not plan.relocate else None
                snapshot = self._take(self.scratch / f"{SNAPSHOT_FILE}{index}") if plan.relocate else dumped
                run.prints[-1].generic, run.prints[-1].custom = snapshot or "", dumped if both else None
                self.lines = run.prints[-1].generic.count("\n")
            on_group(index)

        pauses = not plan.only_last and (both or not custom)
        rest, run.death = yield from self._watch(module, ",".join(parts), flags, plan, collect, pauses=pauses)
        rest = _take_reports(rest, run.prints)
        if len(run.prints) < len(plan.groups):
            run.failed = self._failure(rest)
        else:  # A crash while the tool shuts down is no fault of the last pass.
            run.prints[-1].output += rest
            run.death = None
        if custom and not both:
            modules = self.reprint([step.generic for step in run.prints], "--mlir-print-op-generic")[0]
            if len(modules) != len(run.prints):
                run.prints, run.failed = [], None
                yield from self.stream(module, replace(plan, generic=True), run, on_group)
                return
            for step, generic in zip(run.prints, modules, strict=True):
                step.generic = generic

    def reprint(self, modules: Iterable[str], *flags: str) -> tuple[list[str], str]:
        """In one run, the print with locations of each module that is valid; and the errors of the others."""
        argv = [*self.binary.argv, "--split-input-file", *PRINT_FLAGS, *flags]
        argv += self.binary.known("--mlir-disable-threading")
        limits = Limits(OWN_WORK_SECONDS, self.limits.memory_mb)
        try:
            done = run_program(argv, limits, self.monitor, "// -----\n".join(modules).encode())
        except ProcessDied:
            return [], ""
        return _MODULE.findall(self.constants.extract(done.stdout.decode(errors="replace"))), done.stderr

    def _run_plain(self, module: bytes, plan: Plan, run: Run) -> Generator[None]:
        """A run for the input, unless only the end is wanted, and a run for all the passes."""
        text = ",".join(text for text, _ in plan.groups if text)
        count = sum(count for _, count in plan.groups)
        for pipeline, passes in [("", 0), (text, count)][: min(2, len(plan.groups))]:
            start, result = time.monotonic(), self.scratch / "result"
            result.unlink(missing_ok=True)
            alone = replace(plan, groups=[(pipeline, passes)])
            allowance = run.prints[0].seconds if run.prints else 0
            rest, run.death = yield from self._watch(
                module, pipeline, ["--mlir-print-op-generic"], alone, None, allowance
            )
            step = Print(seconds=time.monotonic() - start - allowance)
            step.output = _take_reports(rest, [step])
            if run.death or not result.exists():
                run.failed = self._failure(step.output)
                break
            step.generic = self._take(result)
            run.prints.append(step)
            self.lines = step.generic.count("\n")

    def _prints_custom(self, plan: Plan) -> bool:
        """Whether the flags can ask for the custom form, because the snapshot pass has flags of its own."""
        return (
            not (plan.generic or plan.dump_failure)
            and "mlir-print-ir-tree-dir" in self.binary.flags
            and self.binary.passes.get(SNAPSHOT, frozenset()) >= set(_GENERIC_OPTIONS)
        )

    @staticmethod
    def _is_printed(plan: Plan, index: int) -> bool:
        return not plan.only_last or index == len(plan.groups) - 1

    def _take(self, path: Path) -> str:
        text = path.read_text("utf-8", "replace")
        path.unlink()
        return self.constants.extract(text).rstrip("\n") + "\n"

    def _take_dump(self, number: int, output: str) -> str:
        found = list((self.scratch / "dumps").rglob(f"{number}_*"))
        if not found:  # The tool goes on after it has failed to make the file.
            check_room(output)
        return self._take(found[0]).partition("\n")[2]

    def _failure(self, output: str) -> Print:
        dump = _FAILURE_DUMP.search(output)
        if not dump:
            return Print(output=output)
        return Print(self.constants.extract(dump[1]), output=output[: dump.start()] + output[dump.end() :])

    def _watch(
        self,
        module: bytes,
        pipeline: str,
        flags: list[str],
        plan: Plan,
        on_mark: Callable[[str, float], None] | None,
        allowance: float = 0,
        pauses: bool = False,
    ) -> Generator[None, None, tuple[str, ProcessDied | None]]:
        """Run to the end. Gives the output after the last mark, and how the process died if it did."""
        flags = [*flags, *PRINT_FLAGS]
        flags += self.binary.known("--mlir-timing", "--mlir-pass-statistics")
        flags += [] if plan.threads else self.binary.known("--mlir-disable-threading")
        flags += [] if plan.verify else ["--verify-each=false"]
        if plan.dump_failure:
            flags += self.binary.known("--mlir-print-ir-after-failure", "--mlir-print-ir-module-scope")
        result = str(self.scratch / "result")
        argv = [*self.binary.argv, pipeline_flag(f"builtin.module({pipeline})", self.scratch)]
        output = _MarkedOutput(marked=on_mark is not None, keep_all=plan.dump_failure)
        since = paused = time.monotonic()
        child = launch(Host(), [*argv, *flags, "-o", result])
        with Process(child, self.limits, self.monitor, output) as process:
            stdout = Output()
            process.in_background(lambda: stdout.drain(child.stdout))
            process.feed(module)
            for index, (_, count) in enumerate([*plan.groups, ("", 0)]):
                if (
                    pauses
                    and 0 < index < len(plan.groups)
                    and output.is_silent_until(paused + _PAUSE_SECONDS)
                ):
                    yield
                    paused = time.monotonic()
                limit = pass_seconds(self.limits, self.lines, self.constants) * count or OWN_WORK_SECONDS
                try:
                    text, now, ended = process.receive(output.pieces, process.clock(limit + allowance))
                except ProcessDied as death:
                    ending = f"did not finish in {limit:g} s" if death.status == "hang" else death.ending
                    return _without_table(death.output), ProcessDied(death.status, ending, "")
                if ended or not on_mark:
                    break
                # The time to read and print the module is not the pass's.
                allowance = allowance if index else now - since
                on_mark(_without_table(text), now - since)
                since = now
            code, text = process.wait(), stdout.take() + _without_table(text)
        if code:
            check_room(text)
        # Only a tool that fails in an orderly way gets to print its reports.
        orderly = code == 0 or (code == 1 and (_REPORT.search(text) or "--mlir-timing" not in flags))
        return text, None if orderly else ProcessDied("crash", describe_exit(code), "")


def pipeline_flag(pipeline: str, folder: Path) -> str:
    """The argument that sets the pipeline. A long one goes through a response file in `folder`."""
    flag = f"--pass-pipeline={pipeline}"
    if len(flag) <= _MAX_ARGUMENT:
        return flag
    special = r'["]' if os.name == "nt" else r'["\\]'
    (folder / "pipeline.rsp").write_text('"' + re.sub(special, r"\\\g<0>", flag) + '"', encoding="utf-8")
    return f"@{folder / 'pipeline.rsp'}"


class _MarkedOutput(Output):
    """Cuts stderr at each mark, into (text, time, whether the process ended)."""

    def __init__(self, marked: bool, keep_all: bool) -> None:
        super().__init__(keep_all)
        self._marked, self._arrived = marked, threading.Event()
        self.pieces: queue.SimpleQueue[tuple[str, float, bool]] = queue.SimpleQueue()

    def is_silent_until(self, deadline: float) -> bool:
        """Wait for the next piece, but not past the deadline."""
        while self.pieces.empty() and time.monotonic() < deadline:
            self._arrived.wait(deadline - time.monotonic())
            self._arrived.clear()
        return self.pieces.empty()

    def _put(self, ended: bool) -> None:
        self.pieces.put((self.take_now(), time.monotonic(), ended))
        self._arrived.set()

    def drain(self, pipe: IO[bytes]) -> None:
        held = b""
        while chunk := pipe.read1(1 << 16):  # type: ignore[attr-defined]
            *finished, held = (held + chunk).split(_MARK) if self._marked else [held + chunk]
            for piece in finished:
                self.add(piece)
                self._put(ended=False)
            self.add(held[: -len(_MARK)])
            held = held[-len(_MARK) :]
        self.add(held)
        self._put(ended=True)

    def take(self) -> str:
        """What a process that was just killed wrote last."""
        with contextlib.suppress(queue.Empty):
            return self.pieces.get(timeout=2)[0]
        return self.take_now()


def _without_table(text: str) -> str:
    table = _MARK_TABLE.match(text)
    return text[table.end() if table else 0 :]


def _take_reports(output: str, prints: list[Print]) -> str:
    """Give each print its time and statistics from the tool's closing reports. Gives the rest of the output."""
    rest, *parts = _REPORT.split(output)
    reports = dict(zip(parts[::2], parts[1::2], strict=True))
    groups = re.split(r"^PrintOpStats.*", reports.get("Pass statistics", ""), flags=re.M)
    for step, group in zip(prints, groups, strict=False):
        totals: Counter[str] = Counter()
        for value, name in _STATISTIC.findall(group):
            totals[name] += int(value)
        step.statistics = tuple(totals.items())
    times = [0.0]
    for seconds, name in _TIME.findall(reports.get("Execution time", "")):
        if name.startswith("PrintOpStats"):
            times.append(0.0)
        elif name not in ("Parser", "LocationSnapshot", "Output", "Rest", "Total"):
            times[-1] += float(seconds)
    if "bytes left out" not in reports.get("Execution time", "bytes left out"):
        for step, measured in zip(prints, times, strict=False):
            step.seconds = measured
    return rest

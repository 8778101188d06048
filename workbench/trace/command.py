"""Runs the user's own compiler command, and makes a trace of the dumps that it prints."""

import codecs
import itertools
import os
import queue
import re
import shutil
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from workbench import scratch
from workbench.errors import WorkbenchError
from workbench.ir.constants import Constants
from workbench.monitor import Monitor
from workbench.toolchain.base import Toolchain
from workbench.toolchain.model import Limits, Pass, Source, Status, ToolchainInfo
from workbench.toolchain.printed import read_diagnostics
from workbench.toolchain.process.launch import Host, launch
from workbench.toolchain.process.watch import Output, Process, ProcessDied, describe_exit, run_program
from workbench.trace.compiled import with_compiled_stage
from workbench.trace.dumps.aliases import Names
from workbench.trace.dumps.failures import crash_ending
from workbench.trace.dumps.runs import split_runs
from workbench.trace.dumps.snapshots import Reader
from workbench.trace.dumps.split import Log, split_log
from workbench.trace.inputs import DumpsInput
from workbench.trace.log import LoggedRun, is_log
from workbench.trace.model import Stage, Trace

#: A dump before each pass shows the input, and the pass in which a crash was.
_PRINT_FLAGS = ("--mlir-print-ir-before-all", "--mlir-print-ir-after-all", "--mlir-disable-threading")
#: With these, the dumps go elsewhere, or lack what it takes to run them.
_HINDERING = re.compile(r"--?mlir-(?:print-ir-tree-dir|print-skip-regions|elide-[\w-]+)(?:=|$)")
_OUTPUT = re.compile(r"--?(?:o|output)(?:=(.+))?")
_CHUNK = 1 << 16
_MAX_WAITING_CHUNKS = 1024
_CHUNKS_PER_LOOK = 32
#: A shell, or a script around the compiler, gives a status above this for a child that a signal killed.
_SIGNALLED = 128
#: The run as it was given may take so many times as long as that with dumps, since idle threads use CPU time too.
_PATIENCE = 4


@dataclass(frozen=True)
class CommandInput(DumpsInput):
    command: tuple[str, ...] = ()
    #: The modules that it names, each with its place among the words.
    modules: tuple[tuple[int, Source], ...] = ()
    run: int | None = None
    #: Read `modules` and write the output in a folder of its own, as a replay does.
    apart: bool = False

    @property
    def runs_passes(self) -> bool:
        """A bundle that is not trusted gives a job without its command."""
        return bool(self.command)

    def all_runs(self, toolchain: Toolchain | None, limits: Limits, monitor: Monitor) -> list[LoggedRun]:
        if not self.command:
            raise WorkbenchError(
                "The bundle's command runs only with trust. Open it with --trust, or trust=True."
            )
        name = os.path.basename(self.command[0])
        # With no tool to read the user's dialects, the generic form is the one that needs none.
        flags = (*_PRINT_FLAGS, *([] if toolchain else ["--mlir-print-op-generic"]))
        with scratch.folder() as folder:
            argv = self._arguments(folder)
            flagged, start = _with_flags(argv, flags), time.monotonic()
            done = _execute(flagged, folder, limits, monitor)
            seconds, is_altered = time.monotonic() - start, not done.failure and flagged != argv
            if not done.log.dumps and done.failure and done.failure.status != "hang":
                done = _execute(
                    argv, folder, limits, monitor
                )  # It may not take the flags, and print by itself.
            if not done.log.dumps and not done.failure:
                raise WorkbenchError(
                    f"{name} printed no IR dump. It must take --mlir-print-ir-after-all, as it does once it calls "
                    "registerPassManagerCLOptions and applyPassManagerCLOptions, or print such dumps by itself."
                )
            product = b"" if done.failure else _product(argv, folder)
            gaps = self._as_given(folder, limits, seconds, monitor) if is_altered else ()
        shown = self.modules[0][1].name if self.modules else name
        reader = Reader(toolchain, shown, limits, done.constants, done.names, done.log.origins)
        info = toolchain.info if toolchain else ToolchainInfo("log", name, "unknown")

        def named(trace: Trace) -> Trace:
            return replace(trace, toolchain=replace(info, kind="log", name=name))

        def ended(trace: Trace) -> Trace:
            if done.failure:
                return _with_failure(named(trace), done.failure, done.log.output, name)
            whole = with_compiled_stage(named(trace), product)
            return replace(whole, gaps=(*gaps, *whole.gaps))

        *earlier, last = split_runs(done.log) if done.log.dumps else [done.log]
        return [
            *(LoggedRun(log, reader, monitor, named) for log in earlier),
            LoggedRun(last, reader, monitor, ended),
        ]

    def _as_given(self, folder: Path, limits: Limits, seconds: float, monitor: Monitor) -> tuple[str, ...]:
        """Why dumps that took `seconds` do not stand for the command with threads and without our flags."""
        monitor.report("Running the command as it was given")
        limits = replace(limits, seconds=limits.seconds + _PATIENCE * seconds)
        try:
            done = run_program(self._arguments(folder, again=True), limits, monitor)
        except ProcessDied as death:
            ending = death.ending
        else:
            if not done.code:
                return ()
            ending = describe_exit(done.code)
        return (
            f"Only as it was given, with threads and without dumps, the command {ending}. "
            "A pass may have a data race, such as on state that it shares between functions.",
        )

    def _arguments(self, folder: Path, again: bool = False) -> list[str]:
        """With `again`, the output of the first run stays, and a module that it has replaced is read from a copy."""
        argv = list(self.command)
        if not self.apart and not again:
            return argv
        written = (output := output_of(argv)) and os.path.realpath(output[1])
        for at, source in self.modules:
            if 0 < at < len(argv) and (self.apart or os.path.realpath(argv[at]) == written):
                path = folder / str(at) / (Path(argv[at]).name or "input.mlir")
                path.parent.mkdir(exist_ok=True)
                path.write_bytes(source.data.encode() if isinstance(source.data, str) else source.data)
                argv[at] = str(path)
        if output and output[1] != "-":
            at, path_text = output
            argv[at] = argv[at].removesuffix(path_text) + str(folder / f"output{Path(path_text).suffix}")
        return argv


def check_command(command: Sequence[str]) -> str:
    """The path of its program."""
    if not command:
        raise WorkbenchError(
            "The command is empty. Give it as a list of words, such as ['iree-compile', 'm.mlir']."
        )
    path = shutil.which(command[0])
    if not path:
        cause = "is not an executable file" if os.path.exists(command[0]) else "is not a file, nor on PATH"
        raise WorkbenchError(f"The command's program {command[0]} {cause}. Check its name.")
    if flag := next(filter(_HINDERING.match, command), None):
        raise WorkbenchError(f"With {flag}, the command's dumps cannot be read or run. Leave it out.")
    return path


def output_of(argv: Sequence[str]) -> tuple[int, str] | None:
    """The word that names the output file, and that file."""
    for at, word in enumerate(argv):
        if (found := _OUTPUT.fullmatch(word)) and (found[1] or at + 1 < len(argv)):
            return (at, found[1]) if found[1] else (at + 1, argv[at + 1])
    return None


def opt_beside(program: str) -> str | None:
    """`my-opt` for `my-compile`: the opt binary of the same build. An opt binary reads its own dumps."""
    for path in map(Path, (program, os.path.realpath(program))):
        if re.fullmatch(r".+-opt(?:-\d+)?", path.stem):
            return str(path)
        words = path.stem.split("-")
        version = f"-{words.pop()}" if words[-1].isdecimal() else ""
        for count in range(len(words), 0, -1):
            if found := shutil.which(f"{'-'.join(words[:count])}-opt{version}", path=str(path.parent)):
                return found
    return None


def _with_flags(argv: list[str], flags: Sequence[str]) -> list[str]:
    given = {word.lstrip("-").partition("=")[0] for word in argv}
    return [*argv, *(flag for flag in flags if flag.lstrip("-") not in given)]


def _product(argv: Sequence[str], folder: Path) -> bytes:
    output = output_of(argv)
    path = Path(output[1]) if output and output[1] != "-" else folder / "stdout"
    return path.read_bytes() if path.is_file() else b""


@dataclass(frozen=True)
class _Failure:
    status: Status
    ending: str


@dataclass(frozen=True)
class _Done:
    log: Log
    names: Names
    constants: Constants
    failure: _Failure | None


class _Stream(Output):
    """Hands stderr on as it comes. An empty chunk ends it."""

    def __init__(self) -> None:
        super().__init__()
        self.chunks: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self.wanted = True

    def drain(self, pipe: IO[bytes]) -> None:
        while chunk := pipe.read1(_CHUNK):  # type: ignore[attr-defined]
            self.chunks.put(chunk)
            # MLIR writes a token at a time. Waking for each would cost more than the compiler does.
            time.sleep(0.002 * (len(chunk) < _CHUNK // 4))
            while self.wanted and self.chunks.qsize() > _MAX_WAITING_CHUNKS:
                time.sleep(0.01)
        self.chunks.put(b"")

    def take(self) -> str:
        return ""


def _execute(argv: Sequence[str], folder: Path, limits: Limits, monitor: Monitor) -> _Done:
    stream, constants, stdout = _Stream(), Constants(), folder / "stdout"
    failures: list[_Failure] = []
    with stdout.open("wb") as file, Process(launch(Host(), argv), limits, monitor, stream) as process:
        copied: queue.SimpleQueue[None] = queue.SimpleQueue()
        process.feed(b"")

        def copy() -> None:
            shutil.copyfileobj(process.child.stdout, file)
            copied.put(None)

        process.in_background(copy)

        def chunks() -> Iterator[bytes]:
            """The time limit is for one pass, so it counts from the last dump."""
            clock, looks = process.clock(limits.seconds), itertools.count(1)
            try:
                while chunk := process.receive(stream.chunks, clock):
                    yield chunk
                    if b" IR Dump " in chunk:
                        clock = process.clock(limits.seconds)
                    elif next(looks) % _CHUNKS_PER_LOOK == 0 and clock.has_run_out():
                        raise process.stop("hang", f"did not finish in {limits.seconds:g} s")
                process.receive(copied, clock)
            except ProcessDied as death:
                failures.append(_Failure(death.status, death.ending))

        try:
            log, names = split_log(codecs.iterdecode(chunks(), "utf-8", "replace"), constants, monitor)
        finally:
            stream.wanted = False
        if not failures and (code := process.wait()):
            crash = crash_ending(log.output)
            is_crash = crash or code < 0 or code > _SIGNALLED
            ending = crash if crash and code > 0 else describe_exit(code)
            failures.append(_Failure("crash" if is_crash else "pass-failure", ending))
    if not log.dumps and is_log(stdout):
        printed, names = split_log(stdout, constants, monitor)
        log = replace(printed, output=printed.output + log.output)
    return _Done(log, names, constants, failures[0] if failures else None)


def _with_failure(trace: Trace, failure: _Failure, output: str, name: str) -> Trace:
    """The log alone may not show that its compiler failed, or how."""
    *stages, last = trace.stages
    if trace.failed:
        is_vague = last.status == "crash" and failure.status == "crash" and last.ending == "crashed"
        return replace(trace, stages=(*stages, replace(last, ending=failure.ending))) if is_vague else trace
    if last.ir or not last.step:
        place = f"after {last.name}" if last.step else "before any dump"
        stages, last = [*stages, last], Stage(last.index + 1, Pass(f"({name}, {place})"), None)
    diagnostics, rest = read_diagnostics(output)
    last = replace(last, status=failure.status, ending=failure.ending, diagnostics=diagnostics, stderr=rest)
    passes = tuple(stage.step for stage in (*stages, last) if stage.step)
    return replace(
        trace, stages=(*stages, last), passes=passes, gaps=(), notes=trace.notes if stages[0].ir else ()
    )

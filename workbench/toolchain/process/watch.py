"""Watches a child process: its time, its memory, its output, and the user's wish to stop."""

import contextlib
import queue
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import IO, Any, Literal, Self, TypeVar

import psutil

from workbench.monitor import Monitor
from workbench.toolchain.model import Limits
from workbench.toolchain.process.clock import Clock
from workbench.toolchain.process.launch import KILLED, Child, Host, launch
from workbench.toolchain.worker.serve import END_OF_OUTPUT

T = TypeVar("T")

#: So much is kept from the start of an output, and as much from its end.
KEPT_OUTPUT = 128 * 1024
_MAX_LOG_BYTES = 8 << 30
_POLL_SECONDS = 0.05


class ProcessDied(Exception):
    """The child crashed or was stopped. `ending` is a predicate, such as "was killed by SIGSEGV"."""

    def __init__(self, status: Literal["crash", "hang"], ending: str, output: str) -> None:
        super().__init__(ending)
        self.status, self.ending, self.output = status, ending, output


def describe_exit(code: int) -> str:
    if code >= 0:
        return f"exited with status {code}"
    names = {number.value: number.name for number in signal.Signals}
    return f"was killed by {names.get(-code, f'signal {-code}')}"


class _OutsideKills:
    """Counts the children that were killed, and not by us. Work during which it grows is not to be trusted."""

    count = 0

    def record(self, code: int) -> bool:
        """Whether this exit code tells of such a kill."""
        if code in KILLED:
            self.count += 1
        return code in KILLED


outside_kills = _OutsideKills()


class Output:
    """The start and the end of what a child writes, however much that is."""

    #: How many passes it shows to have begun or ended. The time limit starts anew with each.
    milestones = 0

    def __init__(self, keep_all: bool = False) -> None:
        self._head, self._tail, self._dropped = bytearray(), bytearray(), 0
        self._kept = sys.maxsize if keep_all else KEPT_OUTPUT
        self._lock = threading.Lock()
        self._settled = threading.Event()

    def drain(self, pipe: IO[bytes]) -> None:
        while chunk := pipe.read1(1 << 16):  # type: ignore[attr-defined]
            self.add(chunk)
        self._settled.set()

    def add(self, chunk: bytes) -> None:
        with self._lock:
            self._tail += chunk
            if (excess := len(self._tail) - self._kept) > 0:
                kept = min(excess, self._kept - len(self._head))
                self._head += self._tail[:kept]
                self._dropped += excess - kept
                del self._tail[:excess]
            if END_OF_OUTPUT in self._tail[-len(chunk) - len(END_OF_OUTPUT) :]:
                self._settled.set()

    def take(self) -> str:
        """All since the last take, up to the end of the worker's call or of the process."""
        self._settled.wait(2)
        return self.take_now()

    def take_now(self) -> str:
        with self._lock:
            gap = f"\n[... {self._dropped} bytes left out ...]\n".encode() if self._dropped else b""
            data = self._head + gap + self._tail
            self._head, self._tail, self._dropped = bytearray(), bytearray(), 0
            self._settled.clear()
        return data.replace(END_OF_OUTPUT, b"").decode(errors="replace")


class DumpOutput(Output):
    """Also keeps all of it in a file, as a log of IR dumps."""

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__()
        self._file, self._held = file, b""

    def add(self, chunk: bytes) -> None:
        # Passes that start each other for ever must still run out of time, and not fill the disk.
        if self._file.tell() < _MAX_LOG_BYTES:
            with contextlib.suppress(OSError):  # The log is then cut off, which its reader tells.
                self._file.write(chunk.replace(END_OF_OUTPUT, b""))
            self.milestones += b" IR Dump " in self._held + chunk
            self._held = (self._held + chunk)[-8:]
        super().add(chunk)


class Process:
    """A child under watch. Leaving the `with` block kills it."""

    def __init__(self, child: Child, limits: Limits, monitor: Monitor, output: Output | None = None) -> None:
        self.child, self.limits, self.monitor = child, limits, monitor
        self.output = output or Output()
        self._threads: list[threading.Thread] = []
        self._code: int | None = None
        self.in_background(lambda: self.output.drain(child.stderr))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._kill()
        for thread in self._threads:
            with contextlib.suppress(RuntimeError):  # It never started.
                thread.join(5)
        if not any(thread.is_alive() for thread in self._threads):
            for pipe in (self.child.stdin, self.child.stdout, self.child.stderr):
                with contextlib.suppress(OSError):
                    pipe.close()

    def in_background(self, work: Callable[[], object]) -> None:
        """Do blocking I/O on the child's pipes in a thread, which must end when the child does."""
        self._threads.append(threading.Thread(target=work, name="workbench-pipe", daemon=True))
        try:
            self._threads[-1].start()
        except BaseException:  # An interrupt likes to land here, before any `with` block has begun.
            self.close()
            raise

    def feed(self, data: bytes) -> None:
        """Make `data` the whole of the child's stdin."""

        def write() -> None:
            with contextlib.suppress(OSError), self.child.stdin as pipe:
                pipe.write(data)

        self.in_background(write)

    def wait(self) -> int:
        """The exit code. Call it only once the child has closed its pipes."""
        if self._code is None:
            self._code = self.child.wait()
            outside_kills.record(self._code)
        return self._code

    def _kill(self) -> None:
        self.child.kill()
        if self._code is None:
            self._code = self.child.wait()

    def clock(self, seconds: float) -> Clock:
        return Clock(self.child.pid, seconds)

    def receive(self, messages: queue.SimpleQueue[T], clock: Clock) -> T:
        """The next message. Raises ProcessDied past the memory limit, or once the clock has run out."""
        milestones = self.output.milestones
        while True:
            self.monitor.check()
            with contextlib.suppress(queue.Empty):
                return messages.get(timeout=_POLL_SECONDS)
            if self._resident_mb() > self.limits.memory_mb:
                raise self.stop("crash", f"ran out of memory (the limit is {self.limits.memory_mb} MiB)")
            if milestones != (milestones := self.output.milestones):
                clock = self.clock(clock.seconds)
            if clock.has_run_out():
                raise self.stop("hang", f"did not finish in {clock.seconds:g} s")

    def stop(self, status: Literal["crash", "hang"], ending: str) -> ProcessDied:
        self._kill()
        return ProcessDied(status, ending, self.output.take())

    def _resident_mb(self) -> float:
        try:
            return float(psutil.Process(self.child.pid).memory_info().rss) / 2**20
        except psutil.Error:
            return 0


@dataclass(frozen=True)
class Finished:
    code: int
    stdout: bytes
    stderr: str


def run_program(
    argv: Sequence[str], limits: Limits, monitor: Monitor, stdin: bytes = b"", stderr: Output | None = None
) -> Finished:
    """Run a program to its end. Raises ProcessDied only if it passes a limit."""
    with Process(launch(Host(), argv), limits, monitor, stderr) as process:
        done: queue.SimpleQueue[Any] = queue.SimpleQueue()
        process.feed(stdin)
        process.in_background(lambda: done.put(process.child.stdout.read()))
        stdout = process.receive(done, process.clock(limits.seconds))
        return Finished(process.wait(), stdout, process.output.take())

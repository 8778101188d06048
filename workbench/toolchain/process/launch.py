"""Starts and kills processes. Every POSIX-only call of the parent process is in this file.

On POSIX a fork server starts each child, and kills them all when this process dies. Elsewhere each child
is a plain subprocess, which imports MLIR anew.
"""

import atexit
import contextlib
import os
import pickle
import signal
import socket
import struct
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from workbench import scratch
from workbench.errors import WorkbenchError

CAN_FORK = os.name == "posix"
_SCRIPT = str(Path(__file__).parents[1] / "worker" / "start.py")
_START_SECONDS = 120
#: The exit codes of a process that someone ended on purpose: a user, or a system that is out of memory.
KILLED = (-signal.SIGKILL, -signal.SIGTERM, -signal.SIGHUP) if CAN_FORK else ()


@dataclass(frozen=True)
class Host:
    """A Python, and the bindings packages to try in it, comma-separated. None for a host of programs."""

    python: str = sys.executable
    packages: str = ""


@dataclass(frozen=True)
class Child:
    pid: int
    stdin: IO[bytes]
    stdout: IO[bytes]
    stderr: IO[bytes]
    #: Blocks until the end, and gives the exit code: minus the signal if one killed it. Call it once.
    wait: Callable[[], int]
    #: Kills it, and all that it started.
    kill: Callable[[], None]


class HostFailed(Exception):
    """The Python did not start, or could not import the bindings. Holds its last words."""


def launch(host: Host, argv: Sequence[str] = ()) -> Child:
    """Start a program, or without `argv` a worker that serves one session."""
    if not CAN_FORK:
        return _launch_plain(argv or [host.python, _SCRIPT, host.packages])
    if not argv:
        return _fork(host, argv, _environment())
    with contextlib.ExitStack() as cleanup:
        # A program that dies leaves its temporary files, as LLVM does while it symbolizes a stack.
        folder = cleanup.enter_context(scratch.folder())
        child = _fork(host, argv, {**_environment(), "TMPDIR": str(folder)})
        kept = cleanup.pop_all()

    def wait() -> int:
        with kept:
            return child.wait()

    return replace(child, wait=wait)


def _fork(host: Host, argv: Sequence[str], environment: dict[str, str]) -> Child:
    with _lock:
        for _ in range(3):
            with contextlib.suppress(ConnectionError):
                if host not in _servers:
                    _servers[host] = _ForkServer(host)
                return _servers[host].fork(argv, environment)
            if server := _servers.pop(host, None):
                server.close()
    raise WorkbenchError("The worker process dies as soon as it starts. Run `workbench doctor`.")


def start_ahead(hosts: Sequence[Host]) -> None:
    """Start their servers in the background. One that fails will do so again when it is needed, and be heard then."""

    def start() -> None:
        for host in hosts:
            with _lock, contextlib.suppress(HostFailed, OSError, WorkbenchError):
                if host not in _servers:
                    _servers[host] = _ForkServer(host)

    if CAN_FORK:
        threading.Thread(target=start, name="workbench-start").start()


def restart(host: Host) -> None:
    """Make the next worker of `host` import its bindings anew. Its running workers end."""
    with _lock:
        if server := _servers.pop(host, None):
            server.close()


def open_terminal() -> tuple[int, int, str] | None:
    """The two ends of a new terminal, and the path at which a child writes to it. None without POSIX."""
    if not CAN_FORK:
        return None
    ours, theirs = os.openpty()
    return ours, theirs, os.ttyname(theirs)


def _environment() -> dict[str, str]:
    # A worker needs no BLAS, and BLAS threads do not survive a fork.
    return {**os.environ, "OPENBLAS_NUM_THREADS": "1"}


def _launch_plain(argv: Sequence[str]) -> Child:
    pipe = subprocess.PIPE
    try:
        process = subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=pipe, env=_environment())
    except OSError as error:
        raise HostFailed(error.strerror) from None
    assert process.stdin and process.stdout and process.stderr
    return Child(process.pid, process.stdin, process.stdout, process.stderr, process.wait, process.kill)


class _ForkServer:
    def __init__(self, host: Host) -> None:
        environment = _environment()
        if host.python == sys.executable:  # The user may have put their build on sys.path.
            environment["PYTHONPATH"] = os.pathsep.join(filter(None, sys.path))
        with scratch.folder() as folder, (folder / "log").open("w+b") as log:
            self.control, theirs = socket.socketpair()
            try:
                self.process = subprocess.Popen(
                    [host.python, _SCRIPT, host.packages, str(theirs.fileno())],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    pass_fds=[theirs.fileno()],
                    env=environment,
                    start_new_session=True,  # Ctrl-C is for the parent, which then stops its workers.
                )
            except OSError as error:
                self.control.close()
                raise HostFailed(error.strerror) from None
            finally:
                theirs.close()
            ready, was_killed = b"", False
            try:
                self.control.settimeout(_START_SECONDS)
                with contextlib.suppress(OSError, subprocess.TimeoutExpired):
                    ready = self.control.recv(1)
                    was_killed = not ready and self.process.wait(5) in KILLED
            finally:
                if not ready:
                    self.process.kill()
                    self.close()
            if was_killed:
                raise ConnectionError
            if not ready:
                log.seek(0)
                raise HostFailed(log.read().decode(errors="replace").strip()[-2000:] or "it gave no message")

    def fork(self, argv: Sequence[str], environment: dict[str, str]) -> Child:
        with contextlib.ExitStack() as cleanup:
            ours, theirs = [], []
            for mode in ("wb", "rb", "rb", "wb", "rb"):
                read, write = os.pipe()
                ours.append(cleanup.enter_context(os.fdopen(write if mode == "wb" else read, mode)))
                theirs.append(read if mode == "wb" else write)
            stdin, stdout, stderr, order, status = ours
            _widen(stdin.fileno())
            try:
                socket.send_fds(self.control, [b"f"], theirs)
            finally:
                for pipe in theirs:
                    os.close(pipe)
            with order:
                pickle.dump((list(argv), os.getcwd(), environment), order, 4)
            pid = _read_number(status)
            if pid is None:
                raise ConnectionError
            cleanup.pop_all()

        def wait() -> int:
            code = _read_number(status)
            if code is None:  # The server is gone, and cannot end what the child has started.
                kill()
            status.close()
            return -signal.SIGKILL if code is None else code

        def kill() -> None:
            if not status.closed:
                with contextlib.suppress(OSError):
                    os.killpg(pid, signal.SIGKILL)

        return Child(pid, stdin, stdout, stderr, wait, kill)

    def close(self) -> None:
        self.control.close()
        try:
            self.process.wait(5)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()


def _widen(pipe: int) -> None:
    """A module with its weights then goes through in far fewer turns."""
    if sys.platform == "linux":
        import fcntl

        with contextlib.suppress(OSError):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 1 << 20)


def _read_number(pipe: IO[bytes]) -> int | None:
    data = pipe.read(4)
    return int(struct.unpack("i", data)[0]) if len(data) == 4 else None


_lock = threading.Lock()
_servers: dict[Host, _ForkServer] = {}


@atexit.register
def _close_servers() -> None:
    for server in list(_servers.values()):
        server.control.close()


def _forget_servers() -> None:
    """A fork of this process must not keep the servers alive, nor share their sockets."""
    global _lock
    _close_servers()
    _servers.clear()
    _lock = threading.Lock()


if CAN_FORK:
    os.register_at_fork(after_in_child=_forget_servers)

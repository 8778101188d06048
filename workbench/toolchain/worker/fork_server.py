"""Forks a fresh process for each session or program, so that MLIR is imported once. POSIX only.

A request is one byte with five file descriptors: stdin, stdout, stderr, a pipe that holds the pickled
order, and a pipe on which the server writes the child's pid and later its exit code. When the socket
closes, the parent is gone, and the server kills its children.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import pickle
import resource
import select
import signal
import socket
import struct
import sys
from collections.abc import Callable

_PR_SET_PDEATHSIG = 1


def run(descriptor: int, serve: Callable[[], None]) -> None:
    control = socket.socket(fileno=descriptor)
    wake_read, wake_write = os.pipe()
    os.set_blocking(wake_write, False)
    signal.set_wakeup_fd(wake_write, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    children: dict[int, int] = {}
    try:
        control.sendall(b"r")
        while True:
            ready = select.select([descriptor, wake_read], [], [])[0]
            if wake_read in ready:
                os.read(wake_read, 4096)
                _reap(children)
            if descriptor in ready:
                request, pipes, _, _ = socket.recv_fds(control, 1, 5)
                if not request:
                    return
                pid = os.fork()
                if pid == 0:
                    _become(
                        pipes[:4], [descriptor, wake_read, wake_write, pipes[4], *children.values()], serve
                    )
                with contextlib.suppress(OSError):
                    os.setpgid(pid, pid)
                children[pid] = pipes.pop()
                _tell(children[pid], pid)
                for pipe in pipes:
                    os.close(pipe)
    except ConnectionError:
        return
    finally:
        for pid in children:
            _kill_group(pid)


def die_with_parent() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _reap(children: dict[int, int]) -> None:
    while children:
        pid, status = os.waitpid(-1, os.WNOHANG)
        if not pid:
            return
        _kill_group(pid)
        if pid in children:
            _tell(children[pid], os.waitstatus_to_exitcode(status))
            os.close(children.pop(pid))


def _kill_group(pid: int) -> None:
    with contextlib.suppress(OSError):
        os.killpg(pid, signal.SIGKILL)


def _tell(pipe: int, number: int) -> None:
    with contextlib.suppress(BrokenPipeError):
        os.write(pipe, struct.pack("i", number))


def _become(pipes: list[int], unwanted: list[int], serve: Callable[[], None]) -> None:
    """Turn this fork into the ordered process. Never returns."""
    try:
        os.setpgid(0, 0)
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        die_with_parent()
        for target, pipe in enumerate(pipes[:3]):
            os.dup2(pipe, target)
        for pipe in unwanted + pipes[:3]:
            os.close(pipe)
        with os.fdopen(pipes[3], "rb") as order:
            argv, folder, environment = pickle.load(order)
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(environment)
        if argv:
            signal.signal(signal.SIGPIPE, signal.SIG_DFL)
            os.execvp(argv[0], argv)
        serve()
        os._exit(0)
    except OSError as error:
        os.write(2, f"{error}\n".encode())
    finally:
        os._exit(127)

"""The requests of the parent: lower a module, compile it, and call it in a fork."""

from __future__ import annotations

import contextlib
import ctypes
import os
import pickle
import select
import signal
import struct
import tempfile
import traceback
from typing import IO, Any

from .. import mlir_api, printing
from ..fork_server import die_with_parent
from . import libc
from .calls import PRINT_LIMIT, Caller
from .clock import Clock
from .heap import Stop
from .runtime import Runtime

_POLL_SECONDS = 0.05

_engine: Any = None
_runtime: Runtime
_entries: dict[str, int] = {}
_fork: _Fork | None = None


def lower(text: str, pipeline: str) -> tuple[bool, str]:
    """The lowered module with its locations, or else the errors, as an opt binary prints them."""
    try:
        module = mlir_api.ir.Module.parse(text)
        manager = mlir_api.PassManager.parse(pipeline)
        manager.enable_verifier(False)
        manager.run(module.operation)
        module.operation.verify()
    except mlir_api.ir.MLIRError as error:
        return False, _errors(error)
    except ValueError as error:
        return False, f"error: {error}"
    return True, printing.asm(module.operation, locations=True, elide=False)


def _errors(error: Any) -> str:
    return "\n".join(f"{each.location}: error: {each.message}" for each in error.error_diagnostics) or str(
        error
    )


def build(
    text: str,
    level: int,
    entries: list[str],
    imports: list[str],
    libraries: list[str],
    weights: list[tuple[str, str, int, int, bool]],
) -> tuple[str, str]:
    """Compile. Gives nothing, or a kind of problem and its subject.

    A weight is (symbol, path, size, alignment, writable).
    """
    global _engine, _runtime
    _runtime = Runtime()
    symbols, loaded = _runtime.symbols(set(imports)), []
    for library in libraries:
        try:
            loaded.append(ctypes.CDLL(library, ctypes.RTLD_GLOBAL))
        except OSError as error:
            return "library", str(error)
    loaded.append(libc.c)
    with contextlib.suppress(OSError):  # LLVM calls it for wide divisions and half floats.
        ctypes.CDLL("libgcc_s.so.1", ctypes.RTLD_GLOBAL)
    for symbol, path, size, alignment, writable in weights:
        symbols[symbol] = libc.map_file(path, size, alignment, writable)
        _runtime.globals[symbols[symbol]] = size
    for name in set(imports) - symbols.keys():
        if not any(hasattr(library, name) for library in loaded):
            return "symbol", name
    try:
        module = mlir_api.ir.Module.parse(text)
        engine = mlir_api.submodule("execution_engine").ExecutionEngine
        _engine = engine(module, opt_level=level, shared_libs=libraries, enable_object_dump=False)
    except mlir_api.ir.MLIRError as error:
        return "module", _errors(error)
    except RuntimeError as error:
        return "module", f"error: {error}"
    for name in symbols.keys() & {*imports, *(weight[0] for weight in weights)}:
        _engine.raw_register_runtime(name, ctypes.c_void_p(symbols[name]))
    _entries.update({name: _engine.raw_lookup(name) for name in entries})
    return ("", "") if all(_entries.values()) else ("module", "error: the compiled code cannot be linked")


def call(
    request: dict[str, Any], settings: dict[str, Any], seconds_limit: float, keep: bool
) -> dict[str, Any]:
    """Call compiled code in a fork. With `keep`, the next call goes to the same fork, if it lives."""
    global _fork
    fork = _fork or _Fork(settings)
    reply = fork.ask(request, seconds_limit, settings["memory"])
    _fork = fork if keep and "stop" not in reply else None
    if _fork is None:
        ending = fork.close()
        if reply.get("stop") == {"kind": "died"}:
            flooded = ending == -signal.SIGXFSZ
            reply["stop"] = (
                {"kind": "flood", "size": PRINT_LIMIT} if flooded else {"kind": "died", "code": ending}
            )
    return reply


def _scratch_file() -> IO[bytes]:
    """In memory where possible: on a full disk, output would go missing in silence."""
    return (
        os.fdopen(os.memfd_create("printed"), "wb")
        if hasattr(os, "memfd_create")
        else tempfile.TemporaryFile()
    )


class _Fork:
    def __init__(self, settings: dict[str, Any]) -> None:
        self.output = _scratch_file()
        self.read_so_far = 0
        requests, to_fork = os.pipe()
        self.replies, from_fork = os.pipe()
        self.pid = os.fork()
        if not self.pid:
            try:
                caller = Caller(_runtime, _entries, os.fdopen(requests, "rb"), os.fdopen(from_fork, "wb"))
                die_with_parent()
                os.close(to_fork)
                os.dup2(self.output.fileno(), 1)
                if hasattr(_engine, "initialize"):
                    _engine.initialize()
                caller.serve(settings)
            except Exception:
                caller.end(Stop("failed", reason=traceback.format_exc()))
            finally:
                os._exit(1)
        os.close(requests)
        os.close(from_fork)
        self.requests = os.fdopen(to_fork, "wb")

    def ask(self, request: dict[str, Any], seconds: float, memory: int) -> dict[str, Any]:
        with contextlib.suppress(OSError):
            pickle.dump(request, self.requests, 4)
            self.requests.flush()
        reply = self._await(Clock(self.pid, seconds), memory + self._resident())
        printed = os.pread(self.output.fileno(), os.fstat(self.output.fileno()).st_size, self.read_so_far)
        self.read_so_far += len(printed)
        return {**reply, "printed": printed}

    def _await(self, clock: Clock, memory: int) -> dict[str, Any]:
        data = bytearray()
        while len(data) < 8 or len(data) < 8 + struct.unpack_from("Q", data)[0]:
            if select.select([self.replies], [], [], _POLL_SECONDS)[0]:
                chunk = os.read(self.replies, 1 << 20)
                if not chunk:
                    return {"stop": {"kind": "died"}}
                data += chunk
            elif clock.has_run_out(_POLL_SECONDS):
                return {"stop": {"kind": "timeout"}}
            elif self._resident() > memory:
                return {"stop": {"kind": "out-of-memory", "op": -1}}
        reply: dict[str, Any] = pickle.loads(memoryview(data)[8:])
        return reply

    def _resident(self) -> int:
        try:
            with open(f"/proc/{self.pid}/statm") as figures:
                return int(figures.read().split()[1]) * libc.PAGE
        except OSError:
            return 0

    def close(self) -> int:
        """Gives the exit code."""
        os.kill(self.pid, signal.SIGKILL)
        code = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        os.close(self.replies)
        self.output.close()
        with contextlib.suppress(OSError):
            self.requests.close()
        return code

"""A lowered stage, compiled in a worker."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from workbench import scratch
from workbench.execute.jit import abi, linking
from workbench.execute.jit.faults import Wording
from workbench.execute.jit.guards import add_guards
from workbench.execute.jit.helpers import add_helpers
from workbench.execute.jit.lowering import Lowered, describe_errors, own_work
from workbench.execute.jit.portable import to_default_syntax
from workbench.execute.jit.state import expose_globals
from workbench.execute.jit.steps import count_steps
from workbench.execute.jit.taps import note_values
from workbench.execute.jit.watch import watch_accesses
from workbench.execute.model import Leak, Obstacle, Run, RunOptions, Timing, Unsupported
from workbench.execute.signature import Signature
from workbench.ir.attributes import Array
from workbench.monitor import Monitor
from workbench.toolchain import native
from workbench.toolchain.process.session import WorkerError
from workbench.toolchain.process.watch import ProcessDied
from workbench.toolchain.worker.jit.sizes import GLOBALS_FUNCTION

UNLIMITED = 1 << 62
_FUNCTION = re.compile(r"^(  llvm\.func (?!.*passthrough).*?)(?: attributes \{(.*)\})? \{$", re.M)
_ADDRESS = re.compile(r"base@ = 0x[0-9a-f]+")


@dataclass(frozen=True)
class Build:
    """How to compile."""

    level: int
    #: Use the guarded allocator, fill the stack, and count steps.
    guarded: bool
    #: Test each load and store against the bounds of its buffer.
    checked: bool
    #: Let a run watch an address.
    watched: bool = False


#: Exact, quick to compile, and hides no undefined behaviour.
CHECKED = Build(0, guarded=True, checked=True)
#: For long runs. Guard pages and red zones catch what goes wrong, but not which op did it.
FAST = Build(1, guarded=True, checked=False)
FAST_CHECKED = Build(1, guarded=True, checked=True)
WATCHED = Build(1, guarded=True, checked=False, watched=True)
TIMED = Build(3, guarded=False, checked=False)


class TooLong(Exception):
    """The run made more accesses than it was allowed."""


class Program:
    """Not thread-safe. Raises Unsupported if the module cannot be compiled."""

    def __init__(
        self, lowered: Lowered, build: Build, entries: Sequence[str], options: RunOptions, monitor: Monitor
    ) -> None:
        start = time.perf_counter()
        self.lowered, self.build, self.alive = lowered, build, True
        self._spool = scratch.folder_of(self) / "spool"
        self._functions: dict[Signature, abi.Function] = {}
        text, self.notes = note_values(lowered.text)
        if not options.trusted:
            linking.refuse_untrusted(text)
        text = count_steps(add_guards(text, checked=build.checked)) if build.guarded else text
        text = watch_accesses(text, self.notes) if build.watched else text
        text = _FUNCTION.sub(_compile_quickly, text) if build.level == 1 else text
        linked = linking.link(lowered, text, options.shared_libs, guarded=build.guarded)
        text, self._globals = expose_globals(linked.text)
        entries = [*entries, *[GLOBALS_FUNCTION] * bool(self._globals)]
        text, imports = add_helpers(text, optimised=build.level > 0)
        bindings, limits = native.engine_for(lowered.toolchain), own_work(options.limits, text)
        self._engine = native.Engine(bindings, limits, monitor)
        linked = replace(linked, imports=linked.imports + imports)
        try:
            is_foreign = bindings is not lowered.toolchain
            errors = self._compile(to_default_syntax(text) if is_foreign else text, entries, linked)
            if (
                errors
                and is_foreign
                and (plain := native.through_llvm_ir(lowered.toolchain, text, limits, monitor))
            ):
                errors = self._compile(to_default_syntax(plain), entries, linked)
            if errors:
                message, blocker = describe_errors(errors)
                raise Unsupported(
                    f"the lowered stage cannot be compiled: {message}", blocker, obstacle="failure"
                )
        except BaseException:
            self.close()
            raise
        self.compile_seconds = time.perf_counter() - start

    def _compile(self, text: str, entries: Sequence[str], linked: linking.Linked) -> str | None:
        """Gives MLIR's errors, if it rejects the module."""
        try:
            problem, subject = self._engine.build(
                text=text,
                level=self.build.level,
                entries=list(entries),
                imports=linked.imports,
                libraries=linked.libraries,
                weights=linked.weights,
            )
        except ProcessDied as death:
            last_words = death.output.strip().partition("\n")[0][:200]
            raise Unsupported(
                f"LLVM {death.ending} while it compiled the stage: {last_words}".rstrip(": "),
                obstacle="failure",
            ) from None
        except WorkerError as error:
            raise _worker_failed(error) from None
        if problem == "symbol":
            raise Unsupported(
                f"nothing defines the symbol {subject}; give the shared library that has it",
                final=True,
                obstacle="device" if subject.startswith("mgpu") else "op",
            )
        if problem == "library":
            raise Unsupported(f"a shared library cannot be loaded: {subject}", final=True, obstacle="failure")
        return subject if problem else None

    def close(self) -> None:
        self.alive = False
        self._engine.close()

    def _ask(
        self,
        signature: Signature,
        values: Sequence[Array],
        options: RunOptions,
        accesses: int = UNLIMITED,
        repeats: int = 1,
        keep: bool = False,
        probe: dict[str, Any] | None = None,
    ) -> dict[str, Any]:
        if signature not in self._functions:
            self._functions[signature] = abi.Function(self.lowered.text, signature)
        function = self._functions[signature]
        threads = {} if options.threads is None else {"OMP_NUM_THREADS": str(options.threads)}
        # Threads that spin while they wait only help a timing.
        waiting = {"KMP_BLOCKTIME": "0"} if self.build.guarded else {}
        settings = {
            "fill": options.fill & 0xFF,
            "guard": options.guard and self.build.guarded,
            "memory": options.limits.memory_mb << 20,
            "accesses": accesses,
            "environment": threads | waiting,
        }
        request = {
            **function.request(values),
            "alignment": self.lowered.alignment,
            "repeats": repeats,
            "steps": UNLIMITED if options.steps is None else min(options.steps, UNLIMITED),
            "state": {
                name: (found.number, found.size)
                for name, port in signature.state
                if (found := self._globals.get(name)) and found.holds(port)
            },
            "global_count": len(self._globals),
            "probe": probe,
            "spool": str(self._spool),
        }
        try:
            reply = self._engine.call(request, settings, options.limits.seconds * repeats, keep)
        except BaseException as error:
            self.close()
            if isinstance(error, ProcessDied | WorkerError):
                raise _worker_failed(error) from None
            raise
        _unspool(reply, self._spool)
        return reply

    def probe(
        self, signature: Signature, values: Sequence[Array], options: RunOptions, header: bytes, room: int
    ) -> dict[str, Any]:
        """Run traced code for its notes and taps alone. See `worker.jit.probes`."""
        return self._ask(
            signature, values, options, probe={"header": header, "size": self.notes.size, "room": room}
        )

    def call(
        self,
        signature: Signature,
        values: Sequence[Array],
        options: RunOptions,
        *,
        accesses: int = UNLIMITED,
        repeats: int = 1,
        keep: bool = False,
    ) -> Timing:
        """Call a function by its own signature. With `keep`, the next call finds the globals as this one left them."""
        reply = self._ask(signature, values, options, accesses, repeats, keep)
        function = self._functions[signature]
        printed = _ADDRESS.sub("base@ = 0x0", reply["printed"].decode(errors="replace"))
        wording = Wording(
            self.lowered, options, function.buffer_positions, function.view_positions, self.build.checked
        )
        if "stop" in reply:
            return Timing(
                replace(_stopped(reply["stop"], printed, wording, options), steps=reply.get("steps", 0))
            )
        ownership = function.ownership(reply) if self.build.guarded else ()
        for number, view in enumerate(reply["views"]):
            if "data" not in view:
                return Timing(
                    Run(
                        "jit",
                        "fault",
                        printed=printed,
                        fault=wording.escaped(view, number),
                        ownership=ownership,
                        steps=reply["steps"],
                    )
                )
        run = Run(
            "jit",
            "ok",
            function.results(reply),
            function.buffers(reply, values),
            printed,
            leaks=tuple(Leak(*leak) for leak in sorted(reply["leaks"]) if leak[0] in self.lowered.allocators),
            frees=reply["frees"],
            ownership=ownership,
            seconds=reply["seconds"][-1],
            steps=reply["steps"],
            state=function.state(reply),
        )
        return Timing(run, self.compile_seconds, tuple(reply["seconds"]), reply["threads"])


def _unspool(reply: dict[str, Any], spool: Path) -> None:
    """Put the content of each large array in its place in the reply. See `worker.jit.spool`."""

    def content(data: Any) -> Any:
        if not isinstance(data, tuple):
            return data
        with spool.open("rb") as file:
            file.seek(data[0])
            file.readinto(whole := bytearray(min(data[1], spool.stat().st_size)))
        return whole

    reply["buffers"] = list(map(content, reply.get("buffers", ())))
    for each in (*reply.get("views", ()), *reply.get("taps", {}).values()):
        if "data" in each:
            each["data"] = content(each["data"])
    spool.unlink(missing_ok=True)


def _compile_quickly(function: re.Match[str]) -> str:
    """For code that runs once, unrolling and vectorising cost more time than they save."""
    others = f", {function[2]}" if function[2] else ""
    return f'{function[1]} attributes {{passthrough = ["optsize", "noimplicitfloat"]{others}}} {{'


def _worker_failed(error: ProcessDied | WorkerError) -> Unsupported:
    what = (
        error.ending if isinstance(error, ProcessDied) else f"failed: {str(error).strip().splitlines()[-1]}"
    )
    return Unsupported(f"the worker {what}", obstacle="failure")


def _stopped(facts: dict[str, object], printed: str, wording: Wording, options: RunOptions) -> Run:
    if facts["kind"] == "too-long":
        raise TooLong
    if facts["kind"] in ("steps", "timeout"):
        obstacle: Obstacle = "steps" if facts["kind"] == "steps" else "clock"
        limit = f"{options.steps:,} steps" if obstacle == "steps" else f"{options.limits.seconds:g} s"
        reason = f"the code did not finish in {limit}"
        return Run("jit", "timeout", printed=printed, reason=reason, obstacle=obstacle)
    fault = wording.fault(facts, printed)
    if fault.kind == "assertion":  # Its message is the last line.
        printed = printed.rstrip("\n").rpartition("\n")[0]
        printed += "\n" * bool(printed)
    return Run("jit", "fault", printed=printed, fault=fault)

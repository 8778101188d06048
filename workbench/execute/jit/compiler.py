"""Chooses how to lower and compile each stage, and keeps the last few programs alive."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial

from workbench.cache import key_of
from workbench.execute.jit.lowering import Lowered, Lowering
from workbench.execute.jit.program import CHECKED, FAST, FAST_CHECKED, UNLIMITED, Build, Program, TooLong
from workbench.execute.jit.taps import Tap
from workbench.execute.model import Run, RunOptions, Unsupported
from workbench.execute.ports import launcher_of
from workbench.execute.signature import Signature, functions
from workbench.ir.attributes import Array
from workbench.ir.snapshot import Snapshot
from workbench.monitor import Monitor
from workbench.toolchain.base import Toolchain
from workbench.toolchain.choose import default_toolchain
from workbench.toolchain.process.launch import CAN_FORK
from workbench.toolchain.warm import DEFAULT_PACKAGE
from workbench.trace.model import Trace

#: Each holds a worker process.
_KEPT_PROGRAMS = 4
_KEPT_LOWERINGS = 8
#: About 0.3 s of checked code. A longer run is cheaper to compile again, optimised.
CHECKED_ACCESSES = CHECKED_STEPS = 30_000_000
_FOUND_BY_CHECKS = ("out-of-bounds", "use-after-free", "stack-escape", "undefined")


@dataclass(frozen=True)
class Unit:
    """All that decides what a stage is compiled to."""

    ir: Snapshot
    entries: tuple[str, ...]
    alternative: bool
    lowering: str
    shared_libs: tuple[str, ...]
    trusted: bool
    taps: tuple[Tap, ...] = ()

    @classmethod
    def of(
        cls, ir: Snapshot, entries: Sequence[str], options: RunOptions, alternative: bool = False
    ) -> "Unit":
        return cls(
            ir, tuple(entries), alternative, options.lowering, tuple(options.shared_libs), options.trusted
        )

    @property
    def is_heavy(self) -> bool:
        return self.ir.constants.heavy


class Compiler:
    """Thread-safe: a program serves one thread at a time."""

    def __init__(self, toolchain: Toolchain | None, monitor: Monitor, trace: Trace | None = None) -> None:
        self._toolchain, self._monitor = toolchain, monitor
        #: The pass that made each module, or else reads it. In a command with several tools, its tool lowers it.
        stages, first = (trace.stages, next(iter(trace.passes), None)) if trace else ((), None)
        self._makers = {stage.ir: stage.step or first for stage in reversed(stages)}
        self._lock = threading.Lock()
        self._closed = False
        self._idle: list[tuple[Unit, Program]] = []
        self._lowered: dict[Unit, tuple[Lowered, float]] = {}
        #: The runs that were too long to check. They are so with another fill too.
        self._long: set[tuple[Unit, str]] = set()
        self._refused: dict[Unit, Unsupported] = {}

    def close(self) -> None:
        with self._lock:
            idle, self._idle, self._closed = self._idle, [], True
        for _, program in idle:
            program.close()

    def run(
        self,
        unit: Unit,
        signature: Signature,
        values: Sequence[Array],
        options: RunOptions,
    ) -> Run:
        """Checked if that is quick, else optimised. The choice rests on the stage and its inputs alone."""

        def attempt(build: Build, options: RunOptions = options, accesses: int = UNLIMITED) -> Run:
            with self.program(unit, build, options) as program:
                try:
                    return program.call(signature, values, options, accesses=accesses).run
                except Unsupported:
                    if program.alive:
                        raise
            # Compiled code runs in a fork, so it was not what killed the worker.
            with self.program(unit, build, options, reuse=False) as program:
                return program.call(signature, values, options, accesses=accesses).run

        is_short = options.steps is not None and options.steps <= CHECKED_STEPS
        work = unit, key_of(*(part for value in values for part in (repr(value.shape), value.tobytes())))
        if not unit.is_heavy and (is_short or work not in self._long):
            with suppress(TooLong):
                short = options if is_short else replace(options, steps=CHECKED_STEPS)
                run = attempt(CHECKED, short, CHECKED_ACCESSES)
                if is_short or run.obstacle != "steps":
                    return run
            self._long.add(work)
        run = attempt(FAST)
        if run.fault and run.fault.op is None and run.fault.kind in _FOUND_BY_CHECKS:
            again = attempt(FAST_CHECKED)
            return again if again.fault else run
        return run

    @contextmanager
    def program(
        self, unit: Unit, build: Build, options: RunOptions, *, reuse: bool = True
    ) -> Iterator[Program]:
        with self._lock:
            kept = next(
                (each for each in self._idle if reuse and each[0] == unit and each[1].build == build), None
            )
            if kept:
                self._idle.remove(kept)
        program = kept[1] if kept else self._compile(unit, build, options)
        try:
            yield program
        finally:
            with self._lock:
                stays = reuse and program.alive and not self._closed
                self._idle += [(unit, program)] * stays
                surplus = [self._idle.pop(0)[1]] if len(self._idle) > _KEPT_PROGRAMS else []
            for each in surplus + [program] * (not stays and program.alive):
                each.close()

    def _compile(self, unit: Unit, build: Build, options: RunOptions) -> Program:
        if not CAN_FORK:
            raise Unsupported("the JIT needs a POSIX system", obstacle="failure")
        defined = functions(unit.ir.tree) if unit.ir.tree else {}
        if any(launcher_of(defined[name]) for name in unit.entries if name in defined):
            raise Unsupported("the JIT cannot launch a kernel that has no host code")
        if refusal := self._refused.get(unit):
            raise Unsupported(refusal.reason, refusal.blocker, obstacle=refusal.obstacle)

        def compiled(lowered: Lowered, seconds: float) -> Program:
            program = Program(lowered, build, unit.entries, options, self._monitor)
            program.compile_seconds += seconds
            return program

        if known := self._lowered.get(unit):
            return compiled(*known)
        problems = []
        for lower in self._lowerings(unit, options):
            try:
                start = time.perf_counter()
                result = lower(), time.perf_counter() - start
                program = compiled(*result)
            except Unsupported as problem:
                problems.append(problem)
                if problem.final:
                    break
                continue
            with self._lock:
                self._lowered = dict([*self._lowered.items(), (unit, result)][-_KEPT_LOWERINGS:])
            return program
        telling = next((each for each in problems if each.final), problems[0])
        self._refused[unit] = Unsupported(telling.reason, telling.blocker, obstacle=telling.obstacle)
        raise telling

    def _lowerings(self, unit: Unit, options: RunOptions) -> Iterator[Callable[[], Lowered]]:
        """In the order in which they are tried."""
        lowering = Lowering(unit.ir, unit.entries, unit.taps, options, self._monitor)
        toolchain = (self._toolchain or default_toolchain()).part(self._makers.get(unit.ir))
        choices = (True,) if unit.alternative else (False, True)
        if unit.ir.structure:
            yield from (partial(lowering.with_toolchain, toolchain, choice) for choice in choices)
        if self._toolchain is None or toolchain.info.name != DEFAULT_PACKAGE or not unit.ir.structure:
            yield from (partial(lowering.from_custom_form, choice) for choice in choices)

"""Runs the stages of one trace, all in the terms of the first stage's signature."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

from workbench import packs
from workbench.errors import WorkbenchError
from workbench.execute.built_in import Interpreter, Jit
from workbench.execute.calling import Convention, follow
from workbench.execute.executor import FACTORIES, Call, Executor, Nudge, Setting
from workbench.execute.jit.compiler import Compiler, Unit
from workbench.execute.jit.program import FAST, FAST_CHECKED, TIMED, Program
from workbench.execute.model import Run, RunOptions, Timing, Unsupported
from workbench.execute.signature import NotRunnable, Signature, check_inputs, find_signature, first_callable
from workbench.execute.spreading import spread
from workbench.execute.symbols import is_observable, is_public
from workbench.ir.attributes import Array
from workbench.ir.snapshot import Snapshot
from workbench.monitor import Monitor
from workbench.toolchain.base import Toolchain
from workbench.trace.model import Stage, Trace

#: Executes a stage's own function on its own arguments.
_Execute = Callable[[Snapshot, Signature, Sequence[Array]], Run]


class Runner:
    """Thread-safe. Leaving the `with` block ends its workers.

    A stage that cannot be run gives an "unsupported" Run. Only wrong inputs and a wrong entry raise.
    """

    def __init__(
        self,
        trace: Trace,
        toolchain: Toolchain | None,
        entry: str | None,
        options: RunOptions,
        monitor: Monitor,
    ) -> None:
        self.trace, self.options = trace, options
        self._entry, self._toolchain, self._monitor = entry, toolchain, monitor
        self.compiler = Compiler(toolchain, monitor, trace)
        self.interpreter, self.jit = Interpreter(monitor), Jit(self.compiler)
        self._second_jit = Jit(self.compiler, alternative=True)
        self._added: list[Executor] | None = None
        self._lock = threading.Lock()
        self._conventions: dict[str, list[Convention | Unsupported]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for executor in (self.jit, *(self._added or ())):
            executor.close()

    @property
    def executors(self) -> tuple[Executor, ...]:
        """In the order in which they are asked: ours, and then those that were registered."""
        with self._lock:
            if self._added is None:
                stages = self.trace.stages
                packs.load_for(stage.ir.text for stage in stages if stage.changed and stage.ir)
                setting = Setting(
                    [stage.ir for stage in stages], self._toolchain, self.options, self._monitor
                )
                self._added = [made for factory in FACTORIES if (made := factory(setting))]
        return (self.interpreter, self.jit, *self._added, self._second_jit)

    @property
    def entries(self) -> list[str]:
        """The functions that a run calls."""
        return [self.signature.entry]

    @cached_property
    def _first(self) -> tuple[int, Snapshot]:
        stage = first_callable(self.trace, self._entry)
        if stage and stage.ir:
            return stage.index, stage.ir
        raise NotRunnable("No toolchain here can read the module, so it cannot be run.")

    @cached_property
    def signature(self) -> Signature:
        """That of the first stage that arrays can call. Raises NotRunnable if there is nothing to call."""
        return find_signature(self._first[1], self._entry)

    def signature_of(self, entry: str) -> Signature:
        return find_signature(self._first[1], entry)

    def execute(
        self,
        executor: Executor,
        stage: int,
        inputs: Sequence[object],
        options: RunOptions | None = None,
        *,
        wide: bool = False,
        nudge: Nudge | None = None,
    ) -> Run:
        chosen = options or self.options

        def execute(ir: Snapshot, own: Signature, arguments: Sequence[Array]) -> Run:
            try:
                return executor.run(Call(ir, own, arguments, chosen, wide, nudge))
            except (Unsupported, WorkbenchError):
                raise
            except Exception as error:
                reason = f"{executor.title} failed ({type(error).__name__}: {error})"
                raise Unsupported(reason, obstacle="failure") from error

        values = check_inputs(self.signature, inputs)
        return self._call(executor.name, stage, self.signature, values, chosen, execute, wide)

    def first_call(self, entry: str, stage: int, inputs: Sequence[Array], options: RunOptions) -> Call:
        """How a run of the stage calls one of the `entries`. Raises Unsupported."""
        calls: list[Call] = []

        def note(ir: Snapshot, own: Signature, arguments: Sequence[Array]) -> Run:
            calls.append(Call(ir, own, arguments, options))
            raise Unsupported("it is not run")

        run = self._call("", stage, self.signature_of(entry), inputs, options, note)
        if not calls:
            raise Unsupported(run.reason, obstacle="signature")
        return calls[0]

    def run(
        self,
        stage: int,
        inputs: Sequence[object],
        options: RunOptions | None = None,
        *,
        alternative: bool = False,
    ) -> Run:
        """In the JIT. With `alternative`, through the second reference lowering."""
        return self.execute(self._second_jit if alternative else self.jit, stage, inputs, options)

    def interpret(
        self, stage: int, inputs: Sequence[object], options: RunOptions | None = None, **keywords: Any
    ) -> Run:
        """In the interpreter, which gets the keywords, but for `entry`: another function to call."""
        from workbench.execute.interpreter import interpret

        chosen = options or self.options

        def execute(ir: Snapshot, own: Signature, arguments: Sequence[Array]) -> Run:
            return interpret(
                ir, own.entry, arguments, chosen, monitor=self._monitor, signature=own, **keywords
            )

        signature = self.signature_of(keywords.pop("entry")) if "entry" in keywords else self.signature
        values = check_inputs(signature, inputs)
        return self._call(
            "interpreter", stage, signature, values, chosen, execute, bool(keywords.get("widen"))
        )

    def time(
        self,
        stage: int,
        inputs: Sequence[object],
        warmup: int = 1,
        repeats: int = 5,
        options: RunOptions | None = None,
    ) -> Timing:
        """Optimised and without guards. Each call gets the same inputs."""
        with self.process(stage, [self.signature.entry], options, timed=True) as process:
            return process.time(self.signature.entry, inputs, warmup, repeats)

    @contextmanager
    def process(
        self,
        stage: int,
        entries: Sequence[str],
        options: RunOptions | None = None,
        *,
        timed: bool = False,
        alternative: bool = False,
    ) -> Iterator["StageProcess"]:
        """One process in which to call several entries in order. With `timed`, optimised and without guards."""
        signatures = {entry: self.signature_of(entry) for entry in entries}
        with ExitStack() as cleanup:
            yield StageProcess(self, stage, signatures, options or self.options, timed, cleanup, alternative)

    def _stage(self, index: int) -> Stage:
        if not 0 <= index < len(self.trace.stages):
            raise WorkbenchError(
                f"There is no stage {index}. The stages are 0 to {len(self.trace.stages) - 1}."
            )
        return self.trace.stages[index]

    def _call(
        self,
        executor: str,
        index: int,
        signature: Signature,
        values: Sequence[Array],
        options: RunOptions,
        execute: _Execute,
        widened: bool = False,
    ) -> Run:
        stage = self._stage(index)
        try:
            if stage.ir is None or stage.status == "verifier":
                raise Unsupported("this stage has no module" if stage.ir is None else "this stage is invalid")
            convention = self._convention(index, signature)
            sizes = self._result_sizes(convention, values, options) if convention.needs_sizes else ()
            state = tuple(each for each in signature.state if is_observable(stage.ir, each[0]))
            own = replace(convention.signature, state=state)
            arguments = convention.arguments(values, sizes, options.fill)
            run = execute(stage.ir, spread(own, arguments) if options.spread else own, arguments)
            return convention.translate(run, values, widened)
        except Unsupported as problem:
            return problem.as_run(executor)

    def _convention(self, index: int, signature: Signature) -> Convention:
        first = self._first[0]
        if index < first:
            raise Unsupported(
                "its signature has a type that no array can stand for"
                if (ir := self.trace.stages[index].ir) and ir.tree
                else "no toolchain here can read this stage"
            )
        with self._lock:
            known = self._conventions.setdefault(signature.entry, [Convention.first(signature)])
            for position in range(first + len(known), index + 1):
                # A log may lack a dump, or hold one that cannot be read. The next is compared with the last good one.
                last = next(p for p in reversed(range(len(known))) if self._is_known(known[p], first + p))
                good, before, after = (
                    known[last],
                    self.trace.stages[first + last].ir,
                    self.trace.stages[position].ir,
                )
                assert isinstance(good, Convention) and before
                try:
                    _require_globals(signature, before, after or before)
                    for module in (*self.trace.stages[position].via, after) if after else ():
                        good, before = follow(good, before, module, first + last), module
                    known.append(good)
                except Unsupported as problem:
                    known.append(problem)
            found = known[index - first]
        if isinstance(found, Unsupported):
            raise Unsupported(found.reason, found.blocker, obstacle="signature")
        return found

    def _is_known(self, convention: Convention | Unsupported, index: int) -> bool:
        return isinstance(convention, Convention) and self.trace.stages[index].ir is not None

    def _result_sizes(
        self, convention: Convention, values: Sequence[Array], options: RunOptions
    ) -> Sequence[Array]:
        """The results of the last stage that still returned them, since the caller must now allocate them."""

        def execute(ir: Snapshot, own: Signature, arguments: Sequence[Array]) -> Run:
            return self.jit.run(Call(ir, own, arguments, replace(options, steps=None)))

        run = self._call("jit", convention.sizing_stage or 0, convention.original, values, options, execute)
        if run.status != "ok":
            raise Unsupported(
                f"only stage {convention.sizing_stage} knows the sizes of the results, and it does not run"
            )
        return run.results


def _require_globals(signature: Signature, before: Snapshot, after: Snapshot) -> None:
    """Only a private global may go: another module could read a public one."""
    if signature.state and before.tree and after.tree:
        old, new = before.tree.definitions, after.tree.definitions
        for name, _ in signature.state:
            if name in old and name not in new and is_public(old[name]):
                raise Unsupported(f"the public global @{name} is gone")


class StageProcess:
    """Calls the entries of one stage. Globals keep their values from call to call, until one fails."""

    def __init__(
        self,
        runner: Runner,
        stage: int,
        signatures: dict[str, Signature],
        options: RunOptions,
        timed: bool,
        cleanup: ExitStack,
        alternative: bool,
    ) -> None:
        self._runner, self._stage, self._signatures = runner, stage, signatures
        self._options, self._timed, self._cleanup = options, timed, cleanup
        self._program: Program | None = None
        self._failed, self._alternative = False, alternative

    def call(self, entry: str, inputs: Sequence[object]) -> Run:
        return self.time(entry, inputs, warmup=0, repeats=1).run

    def time(self, entry: str, inputs: Sequence[object], warmup: int = 1, repeats: int = 5) -> Timing:
        if entry not in self._signatures:
            raise WorkbenchError(
                f"@{entry} is not among the entries of this process: {', '.join(self._signatures)}."
            )
        if warmup < 0 or repeats < 1:
            raise WorkbenchError("Timing needs at least one repeat, and a warm-up of zero or more.")
        timings: list[Timing] = []

        def execute(ir: Snapshot, own: Signature, arguments: Sequence[Array]) -> Run:
            if self._failed:
                raise Unsupported("an earlier call ended the process")
            timings.append(
                self._compiled(ir).call(own, arguments, self._options, repeats=warmup + repeats, keep=True)
            )
            return timings[0].run

        signature = self._signatures[entry]
        run = self._runner._call(
            "jit", self._stage, signature, check_inputs(signature, inputs), self._options, execute
        )
        self._failed |= run.status != "ok" and self._program is not None
        return replace(timings[0], run=run, seconds=timings[0].seconds[warmup:]) if timings else Timing(run)

    def _compiled(self, ir: Snapshot) -> Program:
        if self._program is None:
            unit = Unit.of(ir, list(self._signatures), self._options, self._alternative)
            build = TIMED if self._timed else FAST if unit.is_heavy else FAST_CHECKED
            opened = self._runner.compiler.program(unit, build, self._options, reuse=False)
            self._program = self._cleanup.enter_context(opened)
        return self._program

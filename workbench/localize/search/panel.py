"""The executors of a triage, grouped by what their word is worth, and how much work each may do."""

import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

from workbench.execute.cached import CachedRunner
from workbench.execute.executor import Executor, Nudge
from workbench.execute.interpreter import DEFAULT_STEPS
from workbench.execute.model import Fault, Run, RunOptions
from workbench.execute.outputs import SharedOutputs, identical, named_outputs, output_bytes
from workbench.execute.runner import Runner
from workbench.execute.symbols import reached
from workbench.ir.attributes import Array
from workbench.ir.tree import Op
from workbench.localize.model import Checks
from workbench.localize.oracle.inputs import InputSet
from workbench.localize.oracle.reference import Observation, Reference
from workbench.toolchain.base import Toolchain

#: Work is counted in scalar ops of the interpreter. So many take about a second.
SECOND = DEFAULT_STEPS
#: The second fill byte. As a float it is large and finite, so `max` cannot swallow it as it does NaN.
OTHER_FILL = 0x5A
#: Code is taken never to end when it does so many times the work of the reference, and at least so much.
ENDLESS_FACTOR, ENDLESS_WORK = 1000, 3 * SECOND
#: So many seconds of work an independent executor gets where nothing can be compiled.
_PATIENCE_ALONE = 20
#: A run takes about so many times the memory of its outputs, while it lasts.
_RUN_MEMORY = 16
VARIES = Fault("uninitialised", "the result depends on what fresh memory holds")


def work_of(executor: Executor, run: Run) -> int:
    """An executor that counts no steps is taken to be slow."""
    return run.steps // executor.abilities.pace if executor.abilities.pace else SECOND // 4


class Panel:
    def __init__(self, runner: Runner, toolchain: Toolchain | None, checks: Checks) -> None:
        self.runner, self.trace = runner, runner.trace
        # On one thread, values do not depend on timing. `races` tries several.
        self.options = replace(runner.options, threads=1)
        self.other_fill = OTHER_FILL if self.options.fill != OTHER_FILL else RunOptions.fill
        self._runs = CachedRunner(runner, toolchain, checks.cache)
        self._wide: dict[tuple[int, InputSet], Run] = {}
        self._ops: dict[int, list[Op]] = {}
        self._outputs = SharedOutputs()
        self._turn: AbstractContextManager[object] = nullcontext()
        self._one_at_a_time = threading.Lock()
        asked = [each for each in runner.executors if not each.abilities.reserve]
        self.independent = [each for each in asked if each.abilities.independent]
        self.dependent = [each for each in asked if not each.abilities.independent]
        self.reserve = [each for each in runner.executors if each.abilities.reserve]

    def ops(self, stage: int) -> list[Op]:
        """Those that a run can reach."""
        if stage not in self._ops:
            ir = self.trace.stages[stage].ir
            self._ops[stage] = reached(ir.tree, self.runner.entries) if ir and ir.tree else []
        return self._ops[stage]

    def run(
        self,
        executor: Executor,
        stage: int,
        arrays: Sequence[Array],
        work: int | None = None,
        *,
        usual: Run | None = None,
        options: RunOptions | None = None,
        wide: bool = False,
        nudge: Nudge | None = None,
    ) -> Run:
        """It ends after so much `work`, or once it has taken many times the steps of the `usual` run."""
        pace = executor.abilities.pace
        steps = 8 * usual.steps + pace * SECOND // 10 if usual else (work or 0) * pace
        options = replace(options or self.options, steps=steps if steps and pace else None)
        with self._turn:
            run = self._outputs.share(
                self._runs.run(executor, stage, arrays, options, wide=wide, nudge=nudge)
            )
        if 2 * _RUN_MEMORY * output_bytes(run) > options.limits.memory_mb << 20:
            self._turn = self._one_at_a_time
        return run

    def wide(self, stage: int, inputs: InputSet, nudge: Nudge | None = None, patience: int = 1) -> Run:
        """In float64, by the first executor that can within `patience` seconds of work."""
        run = self._wide.get((stage, inputs))
        if run and not nudge and (run.obstacle != "steps" or patience == 1):
            return run
        work = max(patience * SECOND, 2 * run.steps if run else 0)
        for executor in (each for each in self.independent if each.abilities.sees_values):
            if (run := self.run(executor, stage, inputs.arrays, work, wide=True, nudge=nudge)).status == "ok":
                break
        assert run
        if not nudge:
            self._wide[stage, inputs] = run
        return run

    def observe(
        self,
        executor: Executor,
        stage: int,
        reference: Reference,
        *,
        patience: float = 1,
        twice: bool = False,
    ) -> Observation:
        """An independent executor gives up after `patience` seconds of work, and any other runs to the end.

        With `twice`, run again with other bytes in fresh memory.
        """
        arrays = reference.inputs.arrays
        if executor.abilities.independent:
            patience = patience if self.options.compiles else max(patience, _PATIENCE_ALONE)
            return reference.observe(self.run(executor, stage, arrays, int(patience * SECOND)), executor)
        work = None if reference.stage is None else max(ENDLESS_WORK, ENDLESS_FACTOR * reference.work)
        run = self.run(executor, stage, arrays, work)
        if run.obstacle == "steps" and work and reference.stage is not None:
            # One step of an interpreter can stand for thousands of trips of a loop.
            usual = ENDLESS_FACTOR * work_of(executor, self.run(executor, reference.stage, arrays))
            run = self.run(executor, stage, arrays, usual) if usual > work else run
            if run.obstacle == "steps":
                ending = (
                    f"the code is still running after {ENDLESS_FACTOR} times the work that the input needs"
                )
                return Observation("wrong", run, executor, fault=Fault("endless", ending))
        seen = reference.observe(run, executor)
        if not twice or run.status != "ok" or (executor.abilities.reserve and seen.state != "right"):
            return seen
        other = self.refilled(executor, stage, arrays, run)
        worse = reference.observe(other, executor) if other and seen.state != "wrong" else seen
        if other is None or (other.status == "ok" and not reference.like(run).mismatches(other)):
            return replace(worse, varies=False)
        return replace(worse, state="wrong", fault=VARIES, varies=True)

    def refilled(self, executor: Executor, stage: int, arrays: Sequence[Array], run: Run) -> Run | None:
        """The run with the other fill byte, if it ends otherwise than `run` did."""
        if not executor.abilities.fills_memory:
            return None
        other = self.run(
            executor, stage, arrays, usual=run, options=replace(self.options, fill=self.other_fill)
        )
        return None if other.status in ("timeout", "unsupported") or same_bits(other, run) else other


def same_bits(one: Run, other: Run) -> bool:
    ours, theirs = (list(named_outputs(run).values()) for run in (one, other))
    is_alike = (one.status, one.printed, len(ours)) == (other.status, other.printed, len(theirs))
    return is_alike and all(map(identical, ours, theirs))

"""The value of one op, or of the nearest op round it that has one, and what that was before the pass."""

from dataclasses import dataclass

import numpy as np

from workbench.errors import WorkbenchError
from workbench.execute.interpreter import DEFAULT_STEPS
from workbench.execute.jit.tracing import Tracer
from workbench.execute.model import Run, Unsupported
from workbench.execute.outputs import named_outputs
from workbench.execute.recording import ValueRecorder
from workbench.execute.runner import Runner
from workbench.ir.attributes import Array
from workbench.ir.locations import OpRef
from workbench.ir.tree import Op
from workbench.ir_diff.model import Diff
from workbench.localize.model import Triage
from workbench.localize.stage.inspect import run_failure, stage_runner, triage_inputs
from workbench.monitor import Monitor

_STEPS_FOR_A_VALUE = 100 * DEFAULT_STEPS
#: What compiled code gives differently with these bytes in fresh memory is undefined.
_FILLS = (0xFF, 0x5A)


@dataclass(frozen=True, eq=False)
class Shown:
    name: str
    array: Array
    #: Which elements nothing has defined, if any.
    undefined: Array | None = None


@dataclass(frozen=True, eq=False)
class OpValue:
    """What an op gave when it last ran: its results, or else the buffers that it was given."""

    op: Op
    parts: tuple[Shown, ...]

    def beside(self, earlier: "OpValue | None") -> list[tuple[Shown, Shown | None]]:
        """Each part with the first of the same shape that is left. A tensor may have become a buffer."""
        left, pairs = list(earlier.parts if earlier else ()), []
        for part in self.parts:
            alike = [other for other in left if other.array.shape == part.array.shape]
            other = next((other for other in alike if other.name == part.name), next(iter(alike), None))
            left = [each for each in left if each is not other]
            pairs.append((part, other))
        return pairs


def fetch_value(triage: Triage, ref: OpRef, monitor: Monitor) -> tuple[Array, ...]:
    """That of this very op, however long it takes."""
    with stage_runner(triage, ref.stage, monitor) as runner:
        reader = _Reader(triage, runner, ref.stage, _STEPS_FOR_A_VALUE)
        op = _op(triage, ref)
        if parts := reader.read(op):
            return tuple(part.array for part in parts)
    raise reader.failure() or WorkbenchError(
        f"This {op.name} gave no array: it did not run, has no result, or is in the body of a structured op. "
        "Choose the op around it."
    )


def nearest_value(
    triage: Triage, ref: OpRef, before: tuple[int, Diff] | None, monitor: Monitor
) -> tuple[OpValue, OpValue | None]:
    """Also that of its counterpart in the stage `before`, whose diff to this stage is given, if it has one."""
    with stage_runner(triage, ref.stage, monitor) as runner:
        reader, asked = _Reader(triage, runner, ref.stage, DEFAULT_STEPS), _op(triage, ref)
        values = (OpValue(op, parts) for op in (asked, *asked.ancestors()) if (parts := reader.read(op)))
        value = next(values, None)
        if value is None:
            raise reader.failure() or WorkbenchError(
                f"This {asked.name} has no value to show on these inputs, and neither has an op round it."
            )
        source = before and _counterpart(value.op, before[1])
        if not before or source is None:
            return value, None
        old = _op(triage, OpRef(before[0], source))
        parts = _Reader(triage, runner, before[0], DEFAULT_STEPS).read(old)
        return value, OpValue(old, parts) if parts else None


def _op(triage: Triage, ref: OpRef) -> Op:
    ir = triage.trace.stages[ref.stage].ir
    if not ir or not ir.tree:
        raise WorkbenchError(f"No toolchain here can read stage {ref.stage}, so it has no values to fetch.")
    return ir.tree.ops[ref.op]


def _counterpart(op: Op, diff: Diff) -> int | None:
    """Of the ops that one op was rewritten into, only the last of the outermost gives its value."""
    if kept := [left for left, right in diff.matching.items() if right == op.id]:
        return kept[0]

    def source(other: Op) -> int | None:
        return next(iter(diff.sources.get(other.id, ())), None)

    later = op.block.ops[op.block.ops.index(op) + 1 :] if op.block else []
    is_part = any(source(other) == source(op) for other in (*later, *op.ancestors()))
    return None if is_part or source(op) in diff.matching else source(op)


class _Reader:
    """Asks the interpreter, which sees every op, and where that gives up, compiled code."""

    def __init__(self, triage: Triage, runner: Runner, stage: int, steps: int) -> None:
        self._triage, self._runner, self._stage, self._steps = triage, runner, stage, steps
        self._inputs = triage_inputs(triage, runner)
        self._last: Run | None = None

    def read(self, op: Op) -> tuple[Shown, ...]:
        if "function_type" in op.attributes:
            return self._outputs() if op.symbol == self._runner.signature.entry else ()
        if not op.parent:
            return self._outputs()
        if not self._gave_up():
            recorder = ValueRecorder(op)
            self._last = self._runner.interpret(
                self._stage, self._inputs, listener=recorder, steps=self._steps
            )
            if recorder.arrays is not None and self._last.status != "timeout":
                return _named(op, list(zip(recorder.arrays, recorder.undefined, strict=True)))
        return self._compiled(op) if self._gave_up() and "function_type" in op.parent.attributes else ()

    def failure(self) -> WorkbenchError | None:
        is_bad = self._last and self._last.status != "ok"
        return run_failure(self._triage, self._stage, self._last) if self._last and is_bad else None

    def _gave_up(self) -> bool:
        return self._last is not None and self._last.status in ("unsupported", "timeout")

    def _compiled(self, op: Op) -> tuple[Shown, ...]:
        runner = self._runner
        assert op.parent
        try:
            call = runner.first_call(runner.signature.entry, self._stage, self._inputs, runner.options)
            products = Tracer(runner.compiler, call, op.parent, {op.id}).record(*_FILLS).steps[op].products
        except Unsupported:
            return ()
        return _named(op, [(each.array, each.undefined) for each in products if each.array is not None])

    def _outputs(self) -> tuple[Shown, ...]:
        """The value of the entry function, and of the module."""
        run = self._triage.checks[self._stage].run
        for executor in self._runner.executors:
            if not run or run.status not in ("ok", "fault"):
                run = self._runner.execute(executor, self._stage, self._inputs)
        assert run
        self._last = run
        return tuple(Shown(name, np.asarray(array)) for name, array in named_outputs(run).items())


def _named(op: Op, arrays: list[tuple[Array, Array | None]]) -> tuple[Shown, ...]:
    return tuple(
        Shown(f"result {index}" if index < len(op.results) else f"buffer {index - len(op.results)}", *each)
        for index, each in enumerate(arrays)
    )

"""The steps of a transform schedule: the ops of its entry point. It is stopped by leaving out the later ones."""

from dataclasses import replace
from pathlib import Path

from workbench.ir.snapshot import Snapshot
from workbench.ir.spans import Span
from workbench.ir.tree import Op
from workbench.localize.model import Rewrite
from workbench.localize.why.steps import Opaque, Steps
from workbench.localize.why.trial import Trial
from workbench.toolchain.model import Outcome, Pass
from workbench.toolchain.pipeline.scripted import pass_from_file
from workbench.toolchain.pipeline.syntax import split_options

INTERPRETER = "transform-interpreter"


class Schedule(Steps):
    def __init__(self, trial: Trial) -> None:
        super().__init__(trial)
        self._step = trial.step
        self._entry = (
            self._step.name if self._step.code else _option(self._step, "entry-point") or "__transform_main"
        )
        if not self._step.code and not self._sequence(trial.before):
            self._step = self._preloaded()
        held = trial.apply((), text=self._step.code).ir if self._step.code else trial.before
        sequence = held and self._sequence(held)
        if not held or not sequence:
            raise Opaque(f"The schedule has no named sequence @{self._entry}.")
        self._held, self._ops = held, _steps_of(sequence)
        self.count = len(self._ops)

    def _sequence(self, ir: Snapshot) -> Op | None:
        ops = ir.tree.ops if ir.tree else ()
        return next(
            (op for op in ops if op.name == "transform.named_sequence" and op.symbol == self._entry), None
        )

    def _preloaded(self) -> Pass:
        earlier = self.trial.trace.passes[: self.trial.stage.index]
        paths = [path for step in earlier if (path := _option(step, "transform-library-paths"))]
        if len(paths) != 1 or not Path(paths[0]).is_file():
            raise Opaque("The schedule is neither in the module nor in a single file.")
        step = pass_from_file(
            "transform", [f"file={paths[0]}", f"entry={self._entry}"], self._step.anchor, Path()
        )
        return replace(step, segment=self._step.segment)

    def _run(self, number: int) -> Outcome:
        lines = self._held.text.split("\n")
        for op in reversed(self._ops[number:]):
            first, last = _span(self._held, op)
            del lines[first - 1 : last]
        if self._step.code:
            return self.trial.apply(
                [replace(self._step, code=self._held.constants.restore("\n".join(lines)))]
            )
        outcome = self.trial.apply([self._step], text="\n".join(lines))
        return self._with_whole_schedule(outcome) if outcome.status == "ok" else outcome

    def _with_whole_schedule(self, outcome: Outcome) -> Outcome:
        """A diff should show what the step did, and not that the schedule was cut."""
        ir, whole = outcome.ir, self._sequence(self._held)
        if not ir or not whole or not (cut := self._sequence(ir)):
            return outcome
        (first, last), (start, end), lines = _span(ir, cut), _span(self._held, whole), ir.text.split("\n")
        lines[first - 1 : last] = self._held.text.split("\n")[start - 1 : end]
        return replace(outcome, ir=self.trial.apply((), text=ir.constants.restore("\n".join(lines))).ir)

    def rewrite(self, number: int) -> Rewrite:
        return Rewrite("step", self._ops[number - 1].name)

    def phrase(self, number: int) -> str:
        return f"step {number} of {self.count} of the schedule, {self._ops[number - 1].name}"


def _steps_of(sequence: Op) -> list[Op]:
    *ops, _ = sequence.regions[0].blocks[0].ops
    return _steps_of(ops[0]) if len(ops) == 1 and ops[0].name == "transform.sequence" else ops


def _span(ir: Snapshot, op: Op) -> Span:
    span = ir.span(op)
    assert span
    return span


def _option(step: Pass, name: str) -> str:
    options = (option.partition("=") for option in split_options(step.options))
    return next((value.strip("\"'{}") for key, _, value in options if key == name), "")

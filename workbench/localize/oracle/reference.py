"""What the outputs should be on one set of inputs, and how a run measures up to that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from workbench.execute.arithmetic import epsilon
from workbench.execute.executor import Executor
from workbench.execute.interpreter import DEFAULT_STEPS
from workbench.execute.model import Fault, Run
from workbench.execute.outputs import chunks, identical, named_outputs
from workbench.ir.attributes import Array
from workbench.localize.model import Mismatch
from workbench.localize.oracle.describe import describe, describe_shape
from workbench.localize.oracle.inputs import InputSet
from workbench.localize.oracle.printed import PRINTED, compare_printed, printed_numbers
from workbench.localize.oracle.tolerance import Fixed, Samples, Yardstick, relative_error, widened

State = Literal["right", "wrong", "unknown"]

_SLOW_WORK = DEFAULT_STEPS // 3
#: So few integers, all 0, are an answer such as "false" or "none", not a blank.
_SMALL_ANSWER = 4
#: So few floats are an answer too, once they have been blank on so many sets.
_MANY_SETS = 20


@dataclass(frozen=True, eq=False)
class Observation:
    """What one executor saw of one stage, on one set of inputs."""

    state: State
    run: Run
    by: Executor
    mismatches: tuple[Mismatch, ...] = ()
    #: That of the run, or one that only several runs together show.
    fault: Fault | None = None
    #: Whether the outputs changed with the content of fresh memory. None if that was not tried.
    varies: bool | None = None
    error: float | None = None


def most_telling(observations: Sequence[Observation]) -> Observation:
    """Of runs that did not end well: a fault, else the last that was too long, else the first real obstacle."""
    long = [seen for seen in reversed(observations) if seen.run.status == "timeout"]
    # Code that is past one executor's level is another's to run, so that one's reason tells.
    blocked = [seen for seen in observations if seen.run.obstacle != "lowered"]
    blocked.sort(key=lambda seen: seen.run.obstacle != "outside")
    return [*(seen for seen in observations if seen.state == "wrong"), *long, *blocked, *observations][0]


@dataclass(frozen=True, eq=False)
class Reference:
    inputs: InputSet
    outputs: Mapping[str, Array]
    #: None if stage 0 could not be run.
    printed: str | None
    yardstick: Yardstick
    #: The stage that gave the outputs, or None if they are the user's `expect` alone.
    stage: int | None = 0
    #: About how much work a run is.
    work: int = 0
    #: Whether that stage was seen to give the outputs that the user expects.
    expected: bool = False
    #: What the executors saw of that stage.
    seen: tuple[Observation, ...] = ()

    @property
    def slow(self) -> bool:
        """Whether a run takes so long that the search should make no more of them than it must."""
        return self.work >= _SLOW_WORK

    def observe(self, run: Run, by: Executor) -> Observation:
        if run.status == "fault":
            return Observation("wrong", run, by, fault=run.fault)
        if run.status != "ok":
            return Observation("unknown", run, by)
        mismatches = self.mismatches(run)
        actual = named_outputs(run)
        errors = [
            relative_error(array, actual[name]) for name, array in self.outputs.items() if name in actual
        ]
        return Observation(
            "wrong" if mismatches else "right", run, by, mismatches, error=max(errors, default=None)
        )

    def mismatches(self, run: Run, slack: float = 1) -> tuple[Mismatch, ...]:
        found = []
        for name, actual in named_outputs(run).items():
            expected = self.outputs.get(name)
            if expected is None:
                continue
            if expected.shape != actual.shape:
                found.append(describe_shape(name, expected, actual))
            elif (wrong := self.yardstick.wrong(name, expected, actual, slack)).any():
                found.append(describe(name, expected, actual, wrong))
        if self.printed is not None:
            spacing, fixed = slack * self.yardstick.arithmetic.epsilon, self.yardstick.fixed
            other = compare_printed(self.printed, run.printed, spacing, fixed, self.yardstick.signed_zeros)
            found += filter(None, [other])
        return tuple(found)

    def like(self, run: Run) -> "Reference":
        """The same inputs and tolerance, with the outputs of `run` as the right ones."""
        return replace(self, outputs=named_outputs(run), printed=run.printed)

    def lenient(self) -> "Reference":
        """The same, as it would be had the user set no tolerance."""
        return replace(self, yardstick=replace(self.yardstick, fixed=Fixed()))

    def settled(self) -> "Reference":
        """The same, for use after its runner has closed: it measures nothing more."""
        self.yardstick.own_errors()
        return replace(self, yardstick=replace(self.yardstick, movements=Samples()))

    def inexact(self) -> "Reference":
        """The same, without the demand that sums of small integers be exact, and zeros have the same sign."""
        arithmetic = replace(self.yardstick.arithmetic, signed_zeros=False, exact=False)
        return replace(self, yardstick=replace(self.yardstick, arithmetic=arithmetic, integral=False))

    @cached_property
    def telling(self) -> bool:
        """False if there is no output, or all is zero or NaN: almost any program would agree with that."""
        inputs = {f"argument {index}": array for index, array in enumerate(self.inputs.arrays)}
        made = {n: a for n, a in self.outputs.items() if n not in inputs or not identical(a, inputs[n])}
        if self.printed:
            numbers = np.array(printed_numbers(self.printed) or [1])
            made[PRINTED] = numbers if self.yardstick.arithmetic.epsilon else numbers.astype(bool)
        return any(
            (0 < array.size <= _SMALL_ANSWER and not epsilon(array.dtype))
            or any(np.nan_to_num(widened(each)).any() for each in chunks(array))
            for array in (made or self.outputs).values()
        )


def proves_nothing(references: Sequence[Reference]) -> bool:
    """Whether the outputs are blank, where better inputs might have given others."""
    if any(reference.telling for reference in references):
        return False
    first = references[0]
    count = sum(array.size for array in first.outputs.values()) + len(printed_numbers(first.printed or ""))
    is_constant = not first.inputs.arrays or (len(references) >= _MANY_SETS and count <= _SMALL_ANSWER)
    return not (count and is_constant)

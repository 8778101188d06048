"""What the loops of all dialects share."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from workbench.execute.interpreter.core.engine import Body, Frame
from workbench.execute.interpreter.core.machine import Machine
from workbench.execute.interpreter.core.stops import Faulted
from workbench.execute.interpreter.values.model import numbers
from workbench.ir.tree import Op


def loop_range(low: int, high: int, step: int) -> range:
    if step <= 0:
        raise Faulted("undefined", f"has the step {step}, which is not positive")
    return range(low, high, step)


def loop_ranges(lows: Sequence[Any], highs: Sequence[Any], steps: Sequence[Any]) -> list[range]:
    return [loop_range(*numbers(bounds, "a loop bound")) for bounds in zip(lows, highs, steps, strict=True)]


def trips(loop: range) -> int:
    """`len` without its limit."""
    return max(0, -((loop.start - loop.stop) // loop.step))


def points(ranges: Sequence[range]) -> Iterator[tuple[int, ...]]:
    """`itertools.product`, without listing the ranges first."""
    if not ranges:
        yield ()
    elif all(ranges):
        for outer in points(ranges[:-1]):
            for inner in ranges[-1]:
                yield (*outer, inner)


def run_in_order(
    machine: Machine, body: Body, frame: Frame, loop: range, carried: Sequence[Any]
) -> Sequence[Any]:
    machine.budget.foresee(trips(loop) * body.least_steps)
    run = body.run
    for index in machine.sample.prefix(body.op, loop) if machine.sample else loop:
        carried = run(frame, (index, *carried))
    return carried


def parallel_points(
    machine: Machine, op: Op, body: Body, ranges: Sequence[range]
) -> Iterator[tuple[int, ...]]:
    """The iterations of a parallel loop, watched for races."""
    machine.budget.foresee(math.prod(map(trips, ranges)) * body.least_steps)
    return machine.races.concurrently(op, machine.sample.points(ranges) if machine.sample else points(ranges))

"""The async dialect. A task runs to its end as soon as it is made, so a missing wait is not seen."""

import itertools

from workbench.execute.interpreter.core.engine import (
    TERMINATORS,
    Evaluator,
    Frame,
    Scope,
    Step,
    compiles,
    evaluates,
)
from workbench.execute.interpreter.core.operands import segments
from workbench.ir.tree import Op

TERMINATORS.add("async.yield")


@compiles("async.execute", steps=8)
def _execute(op: Op, scope: Scope) -> Step:
    """A token stands for nothing, and an async value is its content."""
    body, memory = scope.body(op.regions[0]), scope.machine.memory
    values, set_results = scope.getter(segments(op)[1]), scope.setter(op)

    def step(frame: Frame) -> None:
        depth = len(memory.stack)
        set_results(frame, [None, *body.run(frame, values(frame))])
        memory.unwind(depth, op)

    return step


@evaluates("async.await", "async.await_all", steps=1)
def _await(op: Op, scope: Scope) -> Evaluator:
    return lambda value: value


@evaluates("async.create_group", steps=1)
def _create_group(op: Op, scope: Scope) -> Evaluator:
    return lambda size: itertools.count()


@evaluates("async.add_to_group", steps=1)
def _add_to_group(op: Op, scope: Scope) -> Evaluator:
    return lambda token, group: next(group)

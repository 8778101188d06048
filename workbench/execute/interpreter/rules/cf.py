"""Branches between blocks."""

from typing import Any

import numpy as np

from workbench.execute.interpreter.core.engine import Evaluator, Frame, Scope, Step, compiles, evaluates
from workbench.execute.interpreter.core.operands import listed, segments, split
from workbench.execute.interpreter.core.stops import Faulted
from workbench.execute.interpreter.values.model import known, numbers
from workbench.ir.scan import unquote
from workbench.ir.tree import Op


@compiles("cf.br", steps=2)
def _branch(op: Op, scope: Scope) -> Step:
    target, arguments = op.successors[0], scope.getter(op.operands)
    return lambda frame: (target, arguments(frame))


@compiles("cf.cond_br", steps=3, honours=("branch_weights",))
def _conditional_branch(op: Op, scope: Scope) -> Step:
    condition = scope.slots[op.operands[0]]
    taken, other = zip(op.successors, map(scope.getter, segments(op)[1:]), strict=True)

    def step(frame: Frame) -> Any:
        target, arguments = taken if known(frame[condition], "a branch") else other
        return target, arguments(frame)

    return step


@compiles("cf.switch", steps=4, honours=("case_values", "case_operand_segments"))
def _switch(op: Op, scope: Scope) -> Step:
    (flag,), default, rest = segments(op)
    mask = (1 << scope.element(flag).width) - 1
    groups = [default, *split(rest, listed(op, "case_operand_segments"))]
    fallback, *targets = zip(op.successors, map(scope.getter, groups), strict=True)
    cases = {value & mask: target for value, target in zip(listed(op, "case_values"), targets, strict=True)}

    def step(frame: Frame) -> Any:
        target, arguments = cases.get(numbers([frame[scope.slots[flag]]], "a branch")[0] & mask, fallback)
        return target, arguments(frame)

    return step


@evaluates("cf.assert", steps=2, lanewise=True, honours=("msg",))
def _assert(op: Op, scope: Scope) -> Evaluator:
    def check(condition: Any) -> None:
        if condition is not True and not np.all(known(condition, "an assertion")):
            raise Faulted("assertion", f"fails: {unquote(op.attributes['msg'])}")

    return check

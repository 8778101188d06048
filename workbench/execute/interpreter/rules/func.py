"""The func dialect."""

from workbench.execute.interpreter.core.calls import call, call_step, register_function
from workbench.execute.interpreter.core.engine import (
    TERMINATORS,
    Evaluator,
    Frame,
    Scope,
    Step,
    compiles,
    evaluates,
)
from workbench.execute.interpreter.core.libraries import external_step
from workbench.execute.interpreter.core.stops import Unsupported
from workbench.ir.tree import Op

register_function("func.func", honours=("no_inline", "dlti"))
TERMINATORS.add("func.return")

_CALL_STEPS = 6


@compiles("func.call", steps=_CALL_STEPS, honours=("callee", "arg_attrs", "res_attrs", "no_inline"))
def _call(op: Op, scope: Scope) -> Step:
    function = scope.machine.symbol(op, op.attributes["callee"])
    if not function.regions[0].blocks:
        return external_step(op, scope, function.symbol or "")
    return call_step(op, scope, function)


@evaluates("func.constant", steps=1, honours=("value",))
def _constant(op: Op, scope: Scope) -> Evaluator:
    function = scope.machine.symbol(op, op.attributes["value"])
    return lambda: function


@compiles("func.call_indirect", steps=_CALL_STEPS, honours=("arg_attrs", "res_attrs"))
def _call_indirect(op: Op, scope: Scope) -> Step:
    operands, set_results = scope.getter(op.operands), scope.setter(op)

    def step(frame: Frame) -> None:
        function, *arguments = operands(frame)
        if not function.regions[0].blocks:
            raise Unsupported(f"calls @{function.symbol}, which has no body")
        set_results(frame, call(scope.machine, op, function, arguments))

    return step

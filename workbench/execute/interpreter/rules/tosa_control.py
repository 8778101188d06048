"""The ops of TOSA that have regions."""

from workbench.execute.interpreter.core.engine import TERMINATORS, Frame, Scope, Step, compiles
from workbench.execute.interpreter.values.model import known
from workbench.ir.tree import Op

TERMINATORS.add("tosa.yield")


@compiles("tosa.cond_if", steps=4)
def _if(op: Op, scope: Scope) -> Step:
    operands, set_results = scope.getter(op.operands), scope.setter(op)
    # A branch may take the operands as arguments, or use them from outside.
    then, otherwise = ((scope.body(region), len(region.blocks[0].arguments)) for region in op.regions)

    def step(frame: Frame) -> None:
        condition, *values = operands(frame)
        body, count = then if known(condition, "a branch").item() else otherwise
        set_results(frame, body.run(frame, values[:count]))

    return step


@compiles("tosa.while_loop", steps=8)
def _while(op: Op, scope: Scope) -> Step:
    operands, set_results = scope.getter(op.operands), scope.setter(op)
    condition, body = map(scope.body, op.regions)

    def step(frame: Frame) -> None:
        carried = operands(frame)
        while known(condition.run(frame, carried)[0], "a branch").item():
            carried = body.run(frame, carried)
        set_results(frame, carried)

    return step

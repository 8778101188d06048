"""The mask that vector.mask puts on the op inside it."""

from collections.abc import Callable
from typing import Any

from workbench.execute.interpreter.core.engine import (
    ARRAY_OP_STEPS,
    Evaluator,
    F,
    Frame,
    Honours,
    Purity,
    Scope,
    Step,
    compiles,
)
from workbench.execute.interpreter.values.model import known
from workbench.ir.tree import Op

MASKABLE: set[str] = set()


def maskable(
    *names: str, steps: int = ARRAY_OP_STEPS, honours: Honours = (), pure: Purity = False
) -> Callable[[F], F]:
    """Like `evaluates`, but the evaluator first takes the array of the mask around the op, or None."""

    def register(prepare: F) -> F:
        MASKABLE.update(names)
        compiles(*names, steps=steps, honours=honours, pure=pure)(
            lambda op, scope: _masked_step(op, scope, prepare(op, scope))
        )
        return prepare

    return register


def _masked_step(op: Op, scope: Scope, evaluate: Evaluator) -> Step:
    around = op.parent
    if not around or around.name != "vector.mask" or around.operands[0] not in scope.slots:
        return scope.step(op, lambda *operands: evaluate(None, *operands))
    mask, operands, set_results = scope.slots[around.operands[0]], scope.getter(op.operands), scope.setter(op)

    def step(frame: Frame) -> None:
        result: Any = evaluate(known(frame[mask], "a mask"), *operands(frame))
        set_results(frame, [result][: len(op.results)])

    return step

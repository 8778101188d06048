"""The builtin and ub dialects."""

from typing import Any, NoReturn

from workbench.execute.interpreter.core.engine import Evaluator, Scope, evaluates
from workbench.execute.interpreter.core.stops import Faulted, Unsupported
from workbench.execute.interpreter.memory.layout import fits
from workbench.execute.interpreter.values.integers import wrapped
from workbench.execute.interpreter.values.model import Tensor, as_scalar, as_tensor
from workbench.execute.interpreter.values.poison import poison_value
from workbench.ir.tree import Op
from workbench.ir.types import shaped


@evaluates("builtin.unrealized_conversion_cast", steps=2, lanewise=True)
def _cast(op: Op, scope: Scope) -> Evaluator:
    sources, targets = (", ".join(value.type for value in side) for side in (op.operands, op.results))
    refusal = Unsupported(
        f"turns {sources[:80]} into {targets[:80]}, which only a later conversion gives a meaning"
    )
    if len(op.operands) != 1 or len(op.results) != 1:
        raise refusal
    source, target = scope.element(op.operands[0]), scope.element(op.results[0])
    before, after = shaped(sources), shaped(targets)
    if (source.kind, source.width) != (target.kind, target.width) or (
        source.kind != "integer" and source != target
    ):
        raise refusal
    if (before and before.kind) != (after and after.kind):
        raise refusal
    is_memref = before is not None and before.kind == "memref"
    if is_memref and source.dtype != target.dtype:
        raise refusal

    def cast(value: Any) -> Any:
        if before and not fits(value.sizes if is_memref else value.shape, targets):
            raise refusal
        if is_memref:
            return value.typed(targets)
        if source.dtype == target.dtype:
            return value
        converted = Tensor(wrapped((tensor := as_tensor(value, source)).data, target), tensor.marks)
        return converted if before else as_scalar(converted)

    return cast


@evaluates("ub.poison", steps=1, lanewise=True, honours=("value = #ub.poison",))
def _poison(op: Op, scope: Scope) -> Evaluator:
    machine = scope.machine
    value = poison_value(op.results[0].type, machine.origins.poison(op, "makes poison"), machine.widen)
    return lambda: value


@evaluates("ub.unreachable")
def _unreachable(op: Op, scope: Scope) -> Evaluator:
    def reached() -> NoReturn:
        raise Faulted("undefined", "is reached")

    return reached

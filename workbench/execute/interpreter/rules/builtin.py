"""The builtin and ub dialects."""

from functools import partial
from typing import Any, NoReturn

from workbench.execute.interpreter.core.engine import (
    ARRAY_OP_STEPS,
    Evaluator,
    Scope,
    Step,
    compiles,
    evaluates,
)
from workbench.execute.interpreter.core.stops import Faulted, UndefinedUse, Unsupported
from workbench.execute.interpreter.memory.buffers import MemRef
from workbench.execute.interpreter.memory.layout import fits
from workbench.execute.interpreter.memory.lowering import lowered, raised, stands_for
from workbench.execute.interpreter.memory.pointers import Pointers
from workbench.execute.interpreter.values.integers import wrapped
from workbench.execute.interpreter.values.model import Tensor, as_scalar, as_tensor, scalar_of
from workbench.execute.interpreter.values.poison import poison_value
from workbench.execute.llvm_types import layout_of
from workbench.ir.tree import Op, Value
from workbench.ir.types import shaped

_CAST = "builtin.unrealized_conversion_cast"


@compiles(_CAST, steps=2, lanewise=True)
def _cast_step(op: Op, scope: Scope) -> Step:
    """Between a memref and its descriptor, a cast that the next one reverses need not be made."""
    machine = scope.machine
    if (original := _undone(op)) and original in scope.slots:
        out, source = scope.slots[op.results[0]], scope.slots[original]
        return lambda frame: frame.__setitem__(out, frame[source])
    if _is_of_descriptor(op) and all(map(_undone, machine.tree.users.get(op.results[0], ()))):
        unused = poison_value(op.results[0].type, machine.origins.uncertain(op, "was skipped"), machine.widen)
        return scope.step(op, lambda value: unused)
    return scope.step(op, _cast(op, scope))


def _is_of_descriptor(op: Op) -> bool:
    values = (*op.operands, *op.results)
    is_plain = op.name == _CAST and len(op.operands) == len(op.results) == 1
    return is_plain and {it.type.partition("<")[0] for it in values} == {"memref", "!llvm.struct"}


def _undone(op: Op) -> Value | None:
    """The value that a cast gives back, if it reverses another."""
    first = op.operands[0].owner if _is_of_descriptor(op) else None
    reverses = (
        isinstance(first, Op) and _is_of_descriptor(first) and first.operands[0].type == op.results[0].type
    )
    return first.operands[0] if isinstance(first, Op) and reverses else None


def _cast(op: Op, scope: Scope) -> Evaluator:
    sources, targets = (", ".join(value.type for value in side) for side in (op.operands, op.results))
    refusal = Unsupported(
        f"turns {sources[:80]} into {targets[:80]}, which only a later conversion gives a meaning"
    )
    if len(op.operands) != 1 or len(op.results) != 1:
        raise refusal
    if _form(sources) != _form(targets):
        if convert := _across_llvm(Pointers(scope.machine, op), sources, targets):
            return convert
        raise refusal
    source, target = scope.element(op.operands[0]), scope.element(op.results[0])
    before = shaped(sources)
    if source.width != target.width or (source.kind != "integer" and source != target):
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


def _across_llvm(pointers: Pointers, source: str, target: str) -> Evaluator | None:
    """For a cast between a builtin type and the one that the conversion to LLVM gives for it."""
    ways = [
        partial(convert, pointers, type_=builtin, layout=layout)
        for convert, builtin, llvm in ((lowered, source, target), (raised, target, source))
        if not builtin.startswith("!llvm.") and (layout := layout_of(llvm)) and stands_for(layout, builtin)
    ]
    if not ways:
        return None

    def cast(value: Any) -> Any:
        pointers.machine.budget.spend(2 * ARRAY_OP_STEPS)
        try:
            result = ways[0](value)
        except UndefinedUse as use:  # A memref that is poison, or its descriptor.
            return poison_value(target, use.mark, pointers.machine.widen)
        return result.typed(target) if isinstance(result, MemRef) else result

    return cast


def _form(type_: str) -> object:
    """Equal for two types whose values the interpreter holds in the same way."""
    if type_.startswith("!llvm."):
        return type_
    parts = shaped(type_)
    return scalar_of(type_).kind, parts and (parts.kind, parts.kind == "vector" and parts.shape)


@compiles("ub.poison", "llvm.mlir.poison", steps=1, lanewise=True, honours=("value = #ub.poison",))
def _poison(op: Op, scope: Scope) -> Step:
    machine, out = scope.machine, scope.slots[op.results[0]]
    value = poison_value(op.results[0].type, machine.origins.poison(op, "makes poison"), machine.widen)
    return lambda frame: frame.__setitem__(out, value)


@evaluates("ub.unreachable", "llvm.unreachable")
def _unreachable(op: Op, scope: Scope) -> Evaluator:
    def reached() -> NoReturn:
        raise Faulted("undefined", "is reached")

    return reached

"""Explains the shapes around an op: what they are, where they come from, and which do not fit."""

from workbench.ir.locations import OpRef
from workbench.ir.scan import ParseError
from workbench.ir.snapshot import Snapshot
from workbench.ir.tree import Op, Value
from workbench.ir_diff.side import Side
from workbench.localize.explain.shapes.model import OperandShape, ShapeExplanation
from workbench.localize.explain.shapes.rules import shape_checks, shape_of
from workbench.trace.lineage import Lineage
from workbench.trace.model import Trace

#: An op can have thousands of operands. Only so many are described.
MAX_OPERANDS = 12


def explain_shapes(trace: Trace, lineage: Lineage, ref: OpRef) -> ShapeExplanation | None:
    """None if the stage has no tree, or the op has only scalars, and the pass left their types alone."""
    module = trace.stages[ref.stage].ir
    if not module or not module.tree:
        return None
    op = module.tree.ops[ref.op]
    try:
        shapes = {shape_of(value) for value in op.operands + op.results}
    except ParseError:
        return None
    operands = _Operands(trace, lineage, module, ref)
    types = [[value.type for value in each.operands] for each in (op, operands.former or op)]
    if shapes <= {None} and types[0] == types[1]:
        return None
    described = tuple(operands.describe(*operand) for operand in enumerate(op.operands[:MAX_OPERANDS]))
    return ShapeExplanation(
        ref, op.name, described, tuple(value.type for value in op.results), shape_checks(op)
    )


def _definer(value: Value) -> Op | None:
    return value.owner if isinstance(value.owner, Op) or value.owner is None else value.owner.parent


class _Operands:
    def __init__(self, trace: Trace, lineage: Lineage, module: Snapshot, ref: OpRef) -> None:
        self.lineage, self.module, self.stage = lineage, module, ref.stage
        self.side = Side(module, tokens=False)
        self.op = self.side.ops[ref.op]
        earlier = trace.stages[ref.stage - 1].ir if ref.stage else None
        self.before = earlier.tree if earlier and earlier is not module else None
        #: The op of the same name that this one was, or came from.
        self.former: Op | None = None
        self.survivors: dict[int, int] = {}
        if self.before:
            self.survivors = {b: a for a, b in lineage.diff(ref.stage - 1, ref.stage).matching.items()}
            origins = (self.before.ops[link.ref.op] for link in lineage.origins(ref))
            self.former = next((op for op in origins if op.name == self.op.name), None)

    def describe(self, index: int, value: Value) -> OperandShape:
        name = self.side.name(value) or value.name
        definer = _definer(value)
        if definer is None:
            return OperandShape(index, name, value.type, shape_of(value), None, "nothing that is in scope")
        words = definer.name + (f" @{definer.symbol}" if definer.symbol else "")
        ref = OpRef(self.stage, definer.id)
        return OperandShape(
            index,
            name,
            value.type,
            shape_of(value),
            ref,
            words if value.owner is definer else f"argument {value.index} of {words}",
            self.module.line(definer),
            self.lineage.source(ref),
            self._change(index, value, definer),
        )

    def _change(self, index: int, value: Value, definer: Op) -> str:
        if self.before is None:
            return ""
        formers = self.former.operands if self.former else []
        old = formers[index] if len(formers) == len(self.op.operands) else None
        if definer.id not in self.survivors:
            return "this pass made it" + (
                f", in place of a {old.type}" if old and old.type != value.type else ""
            )
        was = self.before.ops[self.survivors[definer.id]]
        if value.owner is definer:
            peers = was.results
        else:
            ours = [block for region in definer.regions for block in region.blocks]
            theirs = [block for region in was.regions for block in region.blocks]
            peers = next(
                (old.arguments for new, old in zip(ours, theirs, strict=False) if new is value.owner), []
            )
        same = peers[value.index] if value.index < len(peers) else None
        if same is None:
            return "this pass made it"
        if same.type != value.type:
            return f"this pass changed it from {same.type}"
        if old and old is not same:
            return f"before this pass the op used another value, a {old.type}"
        return "this pass did not change it"

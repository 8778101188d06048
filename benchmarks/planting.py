"""Plants one fault in a stage, as a Python pass. The op tree chooses the place; the pass makes the edit."""

import inspect
import random
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from workbench.ir.tree import Op, OpTree
from workbench.toolchain.model import Pass

ir: Any = None  # The worker supplies it to `edit`.

OTHER_OP = {
    "arith.addf": "arith.subf",
    "arith.subf": "arith.addf",
    "arith.mulf": "arith.addf",
    "arith.divf": "arith.mulf",
    "arith.maximumf": "arith.minimumf",
    "llvm.fadd": "llvm.fsub",
    "llvm.fsub": "llvm.fadd",
    "llvm.fmul": "llvm.fadd",
    "llvm.fdiv": "llvm.fmul",
}


@dataclass(frozen=True)
class Plant:
    kind: str
    #: The op to edit, by its id in the stage before the fault.
    op: int
    action: str
    argument: Any = None

    def as_pass(self) -> Pass:
        call = f"def planted(module):\n    edit(module, {self.op}, {self.action!r}, {self.argument!r})\n"
        return Pass(
            "planted", kind="python", code=f"from typing import Any\n{inspect.getsource(edit)}\n{call}"
        )


def edit(module: Any, number: int, action: str, argument: Any) -> None:
    ops = []
    module.operation.walk(lambda op: ops.append(op) or ir.WalkResult.ADVANCE, ir.WalkOrder.PRE_ORDER)
    op = ops[number]
    with ir.InsertionPoint(op), op.location:
        if action == "rename":
            new = ir.Operation.create(argument, results=[op.result.type], operands=list(op.operands))
            op.result.replace_all_uses_with(new.result)
            op.erase()
        elif action == "operands":
            for index, value in enumerate([op.operands[source] for source in argument]):
                op.operands[index] = value
        elif action == "attribute":
            op.attributes[argument[0]] = ir.Attribute.parse(argument[1])
        elif action == "constant operand":
            index, name, text = argument
            attributes = {"value": ir.Attribute.parse(text)}
            op.operands[index] = ir.Operation.create(
                name, [op.operands[index].type], attributes=attributes
            ).result
        elif action == "erase":
            op.erase()
        elif action == "repeat":
            op.clone()
        elif action == "move before":
            op.move_before(ops[argument])


def wrong_ops(tree: OpTree) -> Iterator[Plant]:
    for op in _visible(tree):
        if op.name in OTHER_OP:
            yield Plant("wrong op", op.id, "rename", OTHER_OP[op.name])


def wrong_operands(tree: OpTree) -> Iterator[Plant]:
    for op in _visible(tree):
        if op.name in OTHER_OP and op.operands[0] is not op.operands[1]:
            yield Plant(
                "wrong operand", op.id, "operands", (1, 0) if re.search("sub|div", op.name) else (1, 1)
            )


def wrong_bounds(tree: OpTree) -> Iterator[Plant]:
    for op in tree.ops:
        tests_a_loop = op.name in ("arith.cmpi", "llvm.icmp") and op.block and op.block.arguments
        bound = op.operands[1].owner if op.name == "scf.for" or tests_a_loop else None
        if isinstance(bound, Op) and bound.name.endswith("constant"):
            value, _, type_ = bound.attributes["value"].partition(" : ")
            for step in (-1, 1) if value.isdecimal() and int(value) > 1 else ():
                yield Plant(
                    "wrong bound",
                    op.id,
                    "constant operand",
                    (1, bound.name, f"{int(value) + step} : {type_}"),
                )


def wrong_indices(tree: OpTree) -> Iterator[Plant]:
    for op in tree.ops:
        if op.name == "linalg.generic" and len(op.operands) > 1:
            maps = op.attributes["indexing_maps"]
            reversed_ = re.sub(r"-> \(([^()]*?)(d\d+)\)", r"-> (\g<1>\2 floordiv 2)", maps, count=1)
            if reversed_ != maps:
                yield Plant("wrong index map", op.id, "attribute", ("indexing_maps", reversed_))
        elif op.name == "memref.load" and len(op.operands) > 2:
            order = list(range(len(op.operands)))
            yield Plant("wrong index map", op.id, "operands", (*order[:-2], order[-1], order[-2]))


def wrong_constants(tree: OpTree) -> Iterator[Plant]:
    for op in tree.ops:
        number = re.fullmatch(r"(-?\d\.\d+(?:[eE][-+]\d+)?) : (f\d+)", op.attributes.get("value", ""))
        if number and op.name.endswith("constant"):
            text = f"{2 * float(number[1]) + 0.5:e} : {number[2]}"
            yield Plant("wrong constant", op.id, "attribute", ("value", text))


def lost_fills(tree: OpTree) -> Iterator[Plant]:
    def is_constant(op: Op) -> bool:
        return isinstance(owner := op.operands[0].owner, Op) and owner.name.endswith("constant")

    for op in tree.ops:
        body = op.children() if op.name == "linalg.generic" else []
        fills = op.name == "linalg.fill" or (len(body) == 1 and is_constant(body[0]))
        if (fills and not op.results) or (op.name in ("memref.store", "llvm.store") and is_constant(op)):
            yield Plant("lost fill", op.id, "erase")


def bad_frees(tree: OpTree) -> Iterator[Plant]:
    for op in tree.ops:
        if op.name == "memref.dealloc" or op.attributes.get("callee") == "@free":
            yield Plant("lost free", op.id, "erase")
            yield Plant("double free", op.id, "repeat")
            owner = op.operands[0].owner
            if isinstance(owner, Op) and owner.block and owner.block.ops[-1] is not owner:
                following = owner.block.ops[owner.block.ops.index(owner) + 1]
                if following is not op:
                    yield Plant("early free", op.id, "move before", following.id)


KINDS: dict[str, Callable[[OpTree], Iterator[Plant]]] = {
    "wrong op": wrong_ops,
    "wrong operand": wrong_operands,
    "wrong bound": wrong_bounds,
    "wrong index map": wrong_indices,
    "wrong constant": wrong_constants,
    "lost fill": lost_fills,
    "early free": bad_frees,
    "double free": bad_frees,
    "lost free": bad_frees,
}


def choose(kind: str, tree: OpTree, chance: random.Random) -> Plant | None:
    plants = [plant for plant in KINDS[kind](tree) if plant.kind == kind]
    return chance.choice(plants) if plants else None


def _visible(tree: OpTree) -> Iterator[Op]:
    """Not the body of a named linalg op: that is implied by its name, and is not printed."""
    return (
        op
        for op in tree.ops
        if not op.parent or op.parent.dialect != "linalg" or op.parent.name == "linalg.generic"
    )

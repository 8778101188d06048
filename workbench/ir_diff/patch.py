"""What it takes to make the right side from the left one.

A patch holds nothing about an op that no change names. So if applying it gives the right side, the list
of changes has left nothing out.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from workbench.ir.printer import print_tree
from workbench.ir.snapshot import Snapshot
from workbench.ir.tree import Block, Op, Region, Value
from workbench.ir_diff.model import Change
from workbench.ir_diff.side import Side, blocks_of
from workbench.ir_diff.values import Correspondence

#: A block is (op, number of the block in it). A value is (op, block or -1 for a result, index), or its type
#: if nothing defines it.
BlockAt = tuple[int, int]
ValueAt = tuple[int, int, int] | str


class _OpRecord(NamedTuple):
    name: str
    attributes: Mapping[str, str]
    results: tuple[str, ...]
    #: The argument types of each block of each region.
    regions: tuple[tuple[tuple[str, ...], ...], ...]
    operands: tuple[ValueAt, ...]
    successors: tuple[BlockAt, ...]


class _Places:
    def __init__(self, side: Side) -> None:
        self.side = side
        self.blocks = {
            block: (op.id, number)
            for op in side.ops
            if op.regions
            for number, block in enumerate(blocks_of(op))
        }

    def value(self, value: Value) -> ValueAt:
        if isinstance(value.owner, Op):
            return value.owner.id, -1, value.index
        return (*self.blocks[value.owner], value.index) if value.owner else value.type

    def record(self, op: Op) -> _OpRecord:
        return _OpRecord(
            op.name,
            self.side.attributes(op),
            tuple(value.type for value in op.results),
            tuple(
                tuple(tuple(v.type for v in block.arguments) for block in region.blocks)
                for region in op.regions
            ),
            tuple(map(self.value, op.operands)),
            tuple(self.blocks[block] for block in op.successors),
        )


@dataclass(frozen=True)
class TreePatch:
    tokens: bool
    #: The right id of each op on the left, or -1.
    forward: Sequence[int]
    #: New and modified ops.
    ops: Mapping[int, _OpRecord]
    #: The ops of each block that a change touches.
    contents: Mapping[BlockAt, tuple[int, ...]]
    #: The values and blocks that are not at the same index of the same op as before.
    values: Mapping[ValueAt, ValueAt]
    blocks: Mapping[BlockAt, BlockAt]

    def apply(self, before: Snapshot) -> str:
        places = _Places(Side(before, tokens=self.tokens))
        records, contents = {}, {}
        for op in places.side.ops:
            if self.forward[op.id] >= 0:
                old = places.record(op)
                records[self.forward[op.id]] = old._replace(
                    operands=tuple(map(self._value, old.operands)),
                    successors=tuple(map(self._block, old.successors)),
                )
                for block in blocks_of(op):
                    at = self._block(places.blocks[block])
                    contents[at] = tuple(self.forward[inner.id] for inner in block.ops)
        return _print(records | dict(self.ops), contents | dict(self.contents))

    def _block(self, at: BlockAt) -> BlockAt:
        return self.blocks.get(at, (self.forward[at[0]], at[1]))

    def _value(self, at: ValueAt) -> ValueAt:
        return at if isinstance(at, str) else self.values.get(at, (self.forward[at[0]], at[1], at[2]))


def make_patch(found: Correspondence, changes: Sequence[Change]) -> TreePatch:
    ours, theirs, forward = _Places(found.left), _Places(found.right), found.matching.forward
    ops: dict[int, _OpRecord] = {}
    touched: set[Block | None] = set()
    moves = dict(found.substitutes)
    blocks: dict[BlockAt, BlockAt] = {}
    for change in changes:
        for op in (found.right.ops[b] for b in change.after):
            if change.kind == "modified" or found.matching.backward[op.id] < 0:
                ops[op.id] = theirs.record(op)
                touched.update(blocks_of(op))
            if change.kind != "modified":
                touched.add(op.block)
        for op in (found.left.ops[a] for a in change.before):
            for block in blocks_of(op):
                blocks[ours.blocks[block]] = theirs.blocks.get(found.blocks.get(block, block), (-1, -1))
            if change.kind != "modified":
                touched.add(op.block and found.blocks.get(op.block))
                continue
            for value in op.results + [value for block in blocks_of(op) for value in block.arguments]:
                if value in found.values:
                    moves.setdefault(value, found.values[value])
    # An op that lost or gained a loop around it has not moved, but it stands in another block.
    for a, b in found.op_pairs():
        if a.block and (forward[found.left.parents[a.id]] < 0 or b.block in touched):
            touched.update((b.block, found.blocks.get(a.block)))
    contents = {theirs.blocks[block]: tuple(op.id for op in block.ops) for block in touched if block}
    values = {ours.value(old): theirs.value(new) for old, new in moves.items()}
    return TreePatch(found.left.tokens, forward, ops, contents, values, blocks)


def print_side(side: Side) -> str:
    places = _Places(side)
    contents = {at: tuple(op.id for op in block.ops) for block, at in places.blocks.items()}
    return _print({op.id: places.record(op) for op in side.ops}, contents)


def _print(records: Mapping[int, _OpRecord], contents: Mapping[BlockAt, tuple[int, ...]]) -> str:
    ops = {number: Op(r.name, attributes=dict(sorted(r.attributes.items()))) for number, r in records.items()}
    values: dict[ValueAt, Value] = {}
    blocks: dict[BlockAt, Block] = {}

    def declare(owner: BlockAt, types: tuple[str, ...]) -> list[Value]:
        return [values.setdefault((*owner, index), Value("", type_)) for index, type_ in enumerate(types)]

    for number, record in records.items():
        op = ops[number]
        op.results = declare((number, -1), record.results)
        count = 0
        for region in record.regions:
            op.regions.append(Region())
            for types in region:
                at = (number, count)
                blocks[at] = Block(declare(at, types), [ops[inner] for inner in contents[at]])
                op.regions[-1].blocks.append(blocks[at])
                count += 1
    for number, record in records.items():
        ops[number].operands = [
            Value("", at) if isinstance(at, str) else values[at] for at in record.operands
        ]
        ops[number].successors = [blocks[at] for at in record.successors]
    return print_tree(ops[0])

"""How two matched ops differ."""

from collections.abc import Iterator
from itertools import zip_longest

from workbench.ir.scan import ParseError
from workbench.ir.tree import Block, Op, Value
from workbench.ir.types import shaped
from workbench.ir_diff.model import Aspect, Detail
from workbench.ir_diff.sequences import align
from workbench.ir_diff.side import Side, blocks_of
from workbench.ir_diff.statements import TEXT
from workbench.ir_diff.values import Correspondence

MAX_DETAIL_TEXT = 400


def details(a: Op, b: Op, found: Correspondence) -> Iterator[Detail]:
    if a.name != b.name:
        yield Detail("name", "name", a.name, b.name)
    if a.operands or b.operands:
        yield from _operands(a, b, found)
    yield from _declared("result", a.results, b.results, found)
    yield from _attributes(a, b, found.left, found.right)
    for index, (ours, theirs) in enumerate(zip_longest(a.successors, b.successors)):
        if ours is None or theirs is None or found.blocks.get(ours) is not theirs:
            yield Detail(
                "successor", f"successor {index}", _block(found.left, ours), _block(found.right, theirs)
            )
    if a.regions or b.regions:
        yield from _regions(a, b, found)


def _operands(a: Op, b: Op, found: Correspondence) -> Iterator[Detail]:
    def changed(index: int, ours: Value | None, theirs: Value | None) -> Detail:
        old, new = _value(found.left, ours), _value(found.right, theirs)
        if old == new:
            old, new = _value(found.left, ours, placed=True), _value(found.right, theirs, placed=True)
        return Detail("operand", f"operand {index}", old, new)

    if len(a.operands) == len(b.operands):
        for index, (ours, theirs) in enumerate(zip(a.operands, b.operands, strict=True)):
            if not found.same_value(ours, theirs):
                yield changed(index, ours, theirs)
            elif ours.type != theirs.type and ours in found.substitutes and not found.left.tokens:
                yield _retyped(f"operand {index}", ours.type, theirs.type)
        return
    x = y = 0
    kept = align([found.counterpart(value) for value in a.operands], b.operands)
    for i, j in (*kept, (len(a.operands), len(b.operands))):
        for offset, (old, new) in enumerate(zip_longest(a.operands[x:i], b.operands[y:j])):
            yield changed((y if new else x) + offset, old, new)
        x, y = i + 1, j + 1


def _declared(what: str, ours: list[Value], theirs: list[Value], found: Correspondence) -> Iterator[Detail]:
    for value in ours:
        partner = found.values.get(value)
        if partner is None:
            yield Detail("type", f"{what} {value.index}", value.type or value.name, None)
        elif value.type != partner.type:
            yield _retyped(f"{what} {partner.index}", value.type, partner.type)
    for value in theirs:
        if value not in found.kept:
            yield Detail("type", f"{what} {value.index}", None, value.type or value.name)


def _retyped(subject: str, before: str, after: str) -> Detail:
    try:
        old, new = shaped(before), shaped(after)
    except ParseError:
        old = new = None
    aspect: Aspect = "shape" if old and new and old.shape != new.shape else "type"
    return Detail(aspect, subject, before, after)


def _attributes(a: Op, b: Op, left: Side, right: Side) -> Iterator[Detail]:
    ours, theirs = left.attributes(a), right.attributes(b)
    if ours == theirs:
        return
    if left.tokens:
        lines = (side.lines[op.line - 1].strip() for side, op in ((left, a), (right, b)))
        yield Detail("text", TEXT, *map(_short, lines))
        return
    for name in ours | theirs:
        follows_operands = name == "operandSegmentSizes" and len(a.operands) != len(b.operands)
        if ours.get(name) != theirs.get(name) and not follows_operands:
            old, new = a.attributes.get(name), b.attributes.get(name)
            if old == new:
                new = f"{new}, with other data"
            yield Detail("attribute", name or "properties", old and _short(old), new and _short(new))


def _regions(a: Op, b: Op, found: Correspondence) -> Iterator[Detail]:
    if len(a.regions) != len(b.regions):
        yield Detail("region", "regions", str(len(a.regions)), str(len(b.regions)))
    for ours, theirs in zip(a.regions, b.regions, strict=False):
        if len(ours.blocks) != len(theirs.blocks):
            yield Detail("region", "blocks", str(len(ours.blocks)), str(len(theirs.blocks)))
        elif [found.blocks.get(block) for block in ours.blocks] != theirs.blocks:
            yield Detail("region", "blocks", str(len(ours.blocks)), f"{len(theirs.blocks)}, rearranged")
    for number, block in enumerate(blocks_of(a)):
        if partner := found.blocks.get(block):
            what = f"{_block(found.right, partner)} argument" if number else "argument"
            yield from _declared(what, block.arguments, partner.arguments, found)


def _value(side: Side, value: Value | None, *, placed: bool = False) -> str | None:
    if value is None:
        return None
    is_result = isinstance(value.owner, Op)
    name = side.name(value) or f"{'result' if is_result else 'block argument'} {value.index}"
    op = value.owner.parent if isinstance(value.owner, Block) else value.owner
    if op and placed:
        return f"{name} ({op.name}, line {side.line(op.id)})"
    return f"{name} ({op.name})" if op and is_result else name


def _block(side: Side, block: Block | None) -> str | None:
    return (side.block_name(block) or "block") if block else None


def _short(text: str) -> str:
    return text if len(text) <= MAX_DETAIL_TEXT else text[: MAX_DETAIL_TEXT - 3] + "..."

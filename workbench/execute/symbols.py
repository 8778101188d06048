"""What a function reaches through symbols: the functions that it calls, and the globals that it uses."""

import hashlib
import re
from collections.abc import Iterable

from workbench.ir.scan import STRING, unquote
from workbench.ir.snapshot import Snapshot
from workbench.ir.tree import Block, Op, OpTree, Value

_REFERENCE = re.compile(rf"@({STRING}|[\w$.-]+)")


def is_public(op: Op) -> bool:
    hidden = any(word in op.attributes.get("linkage", "") for word in ("<private>", "<internal>"))
    return op.attributes.get("sym_visibility", '"public"') == '"public"' and not hidden


def reached(tree: OpTree, entries: Iterable[str]) -> list[Op]:
    """The ops of these functions, and of every definition that they name, directly or not."""
    named = tree.definitions
    names = [name for name in dict.fromkeys(entries) if name in named]
    ops: list[Op] = []
    for name in names:
        # What holds a kernel says how it is launched.
        holders = [op for op in named[name].ancestors() if op.name != "builtin.module" and op.parent]
        inside = list([named[name], *holders][-1].walk())
        ops += inside
        texts = (text for op in inside for text in op.attributes.values() if "@" in text)
        for used in dict.fromkeys(unquote(each) for text in texts for each in _REFERENCE.findall(text)):
            if used in named and used not in names:
                names.append(used)
    return ops


def fingerprint(ir: Snapshot, entries: Iterable[str]) -> str | None:
    """Equal for two stages in which these definitions and all that they reach are the same. None without a tree."""
    if ir.tree is None:
        return None
    numbers: dict[Value | Block | None, int] = {}

    def numbered(things: Iterable[Value | Block | None]) -> list[int]:
        return [numbers.setdefault(thing, len(numbers)) for thing in things]

    parts: list[object] = [ir.tree.root.attributes]
    for op in reached(ir.tree, entries):
        values = [
            *op.results,
            *(v for region in op.regions for block in region.blocks for v in block.arguments),
        ]
        places = numbered([op.block, *op.successors, *op.operands, *values])
        parts.append((op.name, op.attributes, places, [value.type for value in values]))
    return hashlib.sha256(ir.constants.by_content(repr(parts)).encode(errors="replace")).hexdigest()


def is_observable(ir: Snapshot, name: str) -> bool:
    """Whether anything can read a global: it is public, or some op still names it."""
    lines = re.findall(rf'^.*@"?{re.escape(name)}(?![\w$.-]).*', ir.text, re.M)
    return len(lines) > 1 or any("private" not in line.partition("@")[0] for line in lines)

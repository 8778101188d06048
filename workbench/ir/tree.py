"""Ops, blocks, regions and values.

Types, attributes and locations stay as text, with aliases expanded, so equal text means an equal
thing. `types`, `attributes` and `locations` parse that text on demand.

A tree that belongs to a stage is shared: only read it. To edit IR, parse a private tree from the
generic text, change it, and print it with `printer.print_tree`.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from workbench.ir.scan import unquote


@dataclass(slots=True, eq=False)
class Value:
    """Result `index` of an op, or argument `index` of a block. `name` is as in the generic text."""

    name: str
    type: str
    owner: Op | Block | None = field(default=None, repr=False)
    index: int = 0


@dataclass(slots=True, eq=False)
class Block:
    arguments: list[Value] = field(default_factory=list)
    ops: list[Op] = field(default_factory=list)
    parent: Op | None = field(default=None, repr=False)


@dataclass(slots=True, eq=False)
class Region:
    blocks: list[Block] = field(default_factory=list)


@dataclass(slots=True, eq=False, repr=False)
class Op:
    """One operation. `id` is its place in a pre-order walk, and `line` its line in the generic text."""

    name: str
    id: int = -1
    line: int = 0
    operands: list[Value] = field(default_factory=list)
    results: list[Value] = field(default_factory=list)
    #: Properties and discardable attributes together. A unit attribute has the text "unit".
    attributes: dict[str, str] = field(default_factory=dict)
    #: The names in `attributes` that are properties.
    properties: tuple[str, ...] = ()
    regions: list[Region] = field(default_factory=list)
    successors: list[Block] = field(default_factory=list)
    #: The text inside `loc(...)`.
    location: str = "unknown"
    block: Block | None = None

    def __repr__(self) -> str:
        return f"<Op {self.id} {self.name}>"

    @property
    def dialect(self) -> str:
        return self.name.partition(".")[0]

    @property
    def parent(self) -> Op | None:
        return self.block.parent if self.block else None

    @property
    def symbol(self) -> str | None:
        name = self.attributes.get("sym_name")
        return None if name is None else unquote(name)

    def ancestors(self) -> Iterator[Op]:
        """The ops around this one, innermost first."""
        op = self.parent
        while op:
            yield op
            op = op.parent

    def children(self) -> list[Op]:
        return [op for region in self.regions for block in region.blocks for op in block.ops]

    def walk(self) -> Iterator[Op]:
        """This op and all ops inside it, in pre-order."""
        pending = [self]
        while pending:
            op = pending.pop()
            yield op
            if op.regions:
                pending.extend(reversed(op.children()))


@dataclass(frozen=True, eq=False)
class OpTree:
    """A module. `ops[i].id == i`, and `ops[0]` is the root."""

    ops: tuple[Op, ...]

    @property
    def root(self) -> Op:
        return self.ops[0]

    @cached_property
    def definitions(self) -> dict[str, Op]:
        """The ops with a name that stand directly in a module. Of two with one name, the outer one.

        Where no function is among them, the modules inside them count too, as in a file of kernels.
        """
        found = _named_in([self.root])
        if any("function_type" in op.attributes for op in found.values()):
            return found
        return found | _named_in(
            [op for each in found.values() for op in each.walk() if op.name == "builtin.module"]
        )

    @cached_property
    def users(self) -> dict[Value, list[Op]]:
        """The ops that use each value, once per use. An unused value is absent."""
        users: dict[Value, list[Op]] = {}
        for op in self.ops:
            for value in op.operands:
                users.setdefault(value, []).append(op)
        return users


def _named_in(modules: list[Op]) -> dict[str, Op]:
    found: dict[str, Op] = {}
    for module in modules:
        for op in module.children():
            if op.name == "builtin.module":
                modules.append(op)
            elif name := op.symbol:
                found.setdefault(name, op)
    return found

"""One side of a diff: a tree, its text, and the fingerprints by which its ops are recognised."""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property

from workbench.ir.scan import STRING
from workbench.ir.snapshot import Snapshot
from workbench.ir.spans import Span
from workbench.ir.tree import Block, Op, Value
from workbench.ir_diff.statements import NAME, RESULTS, read_aliases, read_statements, result_names

_GENERIC = re.compile(r'\s*(?:%[^="]*= )?"')
_NAMES = re.compile(rf"{STRING}|//.*|({NAME})")


def lines_of(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def blocks_of(op: Op) -> Iterator[Block]:
    return (block for region in op.regions for block in region.blocks)


def is_last(op: Op) -> bool:
    """Whether it may be a terminator."""
    return op.block is not None and op.block.ops[-1] is op and not op.results and not op.regions


def producer(value: Value) -> int:
    """The number of the op whose result this is, or -1."""
    return value.owner.id if isinstance(value.owner, Op) else -1


class Side:
    """Lists here are indexed by op id. Fingerprints only guide the matching, so a collision hides nothing."""

    def __init__(self, snapshot: Snapshot, *, tokens: bool) -> None:
        self.tokens = tokens
        self.constants = snapshot.constants
        self.lines = lines_of(snapshot.text)
        self.spans: Mapping[int, Span]
        if tokens:
            self.tree, self.spans = read_statements(snapshot.text.removesuffix("\n"))
        else:
            assert snapshot.tree and snapshot.structure
            self.tree, self.spans = snapshot.tree, snapshot.structure.spans
        self.ops = self.tree.ops
        self.parents = [op.block.parent.id if op.block and op.block.parent else -1 for op in self.ops]
        self.producers = [tuple(map(producer, op.operands)) for op in self.ops]
        self._argument_names: dict[Block, list[str]] = {}

    def attributes(self, op: Op) -> dict[str, str]:
        """With each constant named by its content."""
        for text in op.attributes.values():
            if "dense_resource<" in text:
                return {name: self.constants.by_content(text) for name, text in op.attributes.items()}
        return op.attributes

    @cached_property
    def signatures(self) -> list[int]:
        """All that an op is, apart from its operands and the content of its regions."""
        return [
            hash(
                (
                    op.name,
                    frozenset(self.attributes(op).items()),
                    len(op.operands),
                    *[v.type for v in op.results],
                )
            )
            for op in self.ops
        ]

    @cached_property
    def uses(self) -> list[list[tuple[int, int]]]:
        """The user and operand number of each use of an op's results."""
        uses: list[list[tuple[int, int]]] = [[] for _ in self.ops]
        for user, producers in enumerate(self.producers):
            for index, source in enumerate(producers):
                if source >= 0:
                    uses[source].append((user, index))
        return uses

    @cached_property
    def sizes(self) -> list[int]:
        """How many ops each op holds, itself included. They are the ids that follow its own."""
        sizes = [1] * len(self.ops)
        for op in range(len(sizes) - 1, 0, -1):
            sizes[self.parents[op]] += sizes[op]
        return sizes

    @cached_property
    def scopes(self) -> list[int]:
        """The names of the symbols around each op."""
        scopes = [0] * len(self.ops)
        for op, parent in enumerate(self.parents[1:], 1):
            symbol = self.ops[parent].attributes.get("sym_name")
            scopes[op] = hash((scopes[parent], symbol)) if symbol else scopes[parent]
        return scopes

    @cached_property
    def contexts(self) -> tuple[list[int], list[int], list[int]]:
        """Each op with all that it depends on and feeds, with two steps of that, and with one."""
        own = self.signatures
        base = [
            hash(
                (
                    own[op.id],
                    *[v.index if isinstance(v.owner, Op) else (v.type, v.index) for v in op.operands],
                )
            )
            for op in self.ops
        ]
        filled = base.copy()
        for op in range(len(own) - 1, 0, -1):
            filled[self.parents[op]] = hash((filled[self.parents[op]], filled[op]))
        up, down = self._upstream(base, base.copy()), self._downstream(base, base.copy())
        up2, down2 = self._upstream(up, filled.copy()), self._downstream(down, filled.copy())
        all_up, all_down = filled.copy(), filled.copy()
        self._upstream(all_up, all_up), self._downstream(all_down, all_down)
        whole, far, near = (
            list(map(hash, zip(*both, strict=True)))
            for both in ((all_up, all_down), (up2, down2), (up, down))
        )
        return whole, far, near

    def _upstream(self, known: list[int], into: list[int]) -> list[int]:
        for op, producers in enumerate(self.producers):
            into[op] = hash((into[op], *[known[source] for source in producers if source >= 0]))
        return into

    def _downstream(self, known: list[int], into: list[int]) -> list[int]:
        uses = self.uses
        for op in range(len(into) - 1, -1, -1):
            into[op] = hash((into[op], sum([hash((known[user], index)) for user, index in uses[op]])))
        return into

    @cached_property
    def aliases(self) -> dict[str, str]:
        return read_aliases(self.lines)

    def line(self, op: int) -> int | None:
        """The first line of an op, or of the nearest op around it that is printed."""
        while op >= 0 and op not in self.spans:
            op = self.parents[op]
        return self.spans[op][0] if op >= 0 else None

    def is_generic(self, op: int) -> bool:
        span = self.spans.get(op)
        return bool(span and _GENERIC.match(self.lines[span[0] - 1]))

    def label_line(self, block: Block) -> int | None:
        """The line of `^name(...):`, where the text has one."""
        span = self.spans.get(block.ops[0].id) if block.ops else None
        found = span and span[0] > 1 and self.lines[span[0] - 2].lstrip().startswith("^")
        return span[0] - 1 if span and found else None

    def block_name(self, block: Block) -> str | None:
        line = self.label_line(block)
        return next(iter(self._names_on(line)), None) if line else None

    def name(self, value: Value) -> str | None:
        """What the text calls a value. The tree has the names of the generic form, which differ."""
        if self.tokens or value.owner is None:
            return value.name
        if isinstance(value.owner, Op):
            span = self.spans.get(value.owner.id)
            results = RESULTS.match(self.lines[span[0] - 1]) if span else None
            names = result_names(results[1]) if results else []
        else:
            names = self._arguments(value.owner)
        return names[value.index] if value.index < len(names) else None

    def _arguments(self, block: Block) -> list[str]:
        if block not in self._argument_names:
            self._argument_names[block] = names = []
            if line := self.label_line(block):
                names += self._names_on(line)[1:]
            elif block.parent and (span := self.spans.get(block.parent.id)):
                # The op's own line declares them: they are the names on it that are nothing else.
                others = {
                    (self.name(v) or "").partition("#")[0]
                    for v in block.parent.operands + block.parent.results
                }
                names += dict.fromkeys(
                    n for n in self._names_on(span[0]) if n.partition("#")[0] not in others
                )
            if len(names) != len(block.arguments):
                names.clear()
        return self._argument_names[block]

    def _names_on(self, line: int) -> list[str]:
        return [name for name in _NAMES.findall(self.lines[line - 1]) if name]

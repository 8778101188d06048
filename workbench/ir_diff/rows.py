"""Lays the two texts side by side, following the matching of their ops."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cached_property

from workbench.ir.tree import Block, Op
from workbench.ir_diff.marks import Meaning, mark, tokens
from workbench.ir_diff.model import Change, Marks, Row, RowKind
from workbench.ir_diff.sequences import heaviest_chain, unique_pairs
from workbench.ir_diff.side import Side, blocks_of
from workbench.ir_diff.statements import ALIAS_DEFINITION
from workbench.ir_diff.values import Correspondence

# Which lines stay abreast where not all can: ops that stayed, the bodies of moved ops, moved ops, replaced ops.
_STAYED, _CARRIED, _MOVED, _REPLACED = 4 << 20, 3 << 20, 1 << 20, 1


def lay_out(found: Correspondence, changes: Sequence[Change]) -> tuple[Row, ...]:
    return tuple(_Layout(found, changes).rows())


class _Text:
    """What each line of one side belongs to. Lists are indexed by line number."""

    def __init__(self, side: Side, partners: list[int]) -> None:
        self.side, self.partners = side, partners
        self.owners = [-1] * (len(side.lines) + 2)
        for op in sorted(side.spans):
            first, last = side.spans[op]
            self.owners[first : last + 1] = [op] * (last + 1 - first)
        self.labels = {
            line: block
            for op in side.ops
            if op.regions
            for block in blocks_of(op)
            if (line := side.label_line(block))
        }

    def keys(
        self, ops: Mapping[int, int], blocks: Mapping[Block, Block] | None
    ) -> Iterator[tuple[int, Hashable]]:
        """A name for each line that its counterpart shares. `ops` and `blocks` translate to the right side's."""
        seen: Counter[Hashable] = Counter()
        for number, text in enumerate(self.side.lines, 1):
            owner = self.owners[number]
            first, last = self.side.spans.get(owner, (0, 0))
            key: Hashable
            if number in self.labels:
                block = self.labels[number]
                key = block if blocks is None else blocks.get(block, block)
            elif number in (first, last):
                if owner not in ops:
                    continue
                key = (ops[owner], number == first)
            else:
                alias = ALIAS_DEFINITION.match(text)
                kind = (ops.get(owner), self.side.aliases.get(alias[1]) if alias else text.lstrip()[:1])
                seen[kind] += 1
                key = (kind, seen[kind])
            yield number, key

    def is_filler(self, number: int) -> bool:
        text = self.side.lines[number - 1].lstrip()
        return self.owners[number] < 0 or not text or text.startswith("//")

    @cached_property
    def content(self) -> str:
        return "\n".join([*self.side.lines, *self.side.aliases.values()])


class _Layout:
    def __init__(self, found: Correspondence, changes: Sequence[Change]) -> None:
        self.found, self.matching = found, found.matching
        self.left = _Text(found.left, self.matching.forward)
        self.right = _Text(found.right, self.matching.backward)
        self.any_change = bool(changes)
        self.details = {change.before[0]: change.details for change in changes if change.kind == "modified"}
        self.modified = {a: {detail.aspect for detail in details} for a, details in self.details.items()}
        leaders = {
            change.after[0]: change.before[0]
            for change in changes
            if change.how in ("rewritten", "fused") and self.matching.backward[change.after[0]] < 0
        }
        #: The old and the new op of a replacement that are shown abreast.
        self.replaced = {a: b for b, a in leaders.items()}
        self.carried = {op for a in self.matching.moved for op in range(a, a + found.left.sizes[a])}
        #: The left ids of ops that stand in for a changed op which neither text shows.
        self.hiding = {self._shown_around(change) for change in changes}

    def _shown_around(self, change: Change) -> int | None:
        left, right = self.found.left, self.found.right
        if any(a in left.spans for a in change.before) or any(b in right.spans for b in change.after):
            return None
        if change.left_line:
            return self.left.owners[change.left_line]
        return self.matching.backward[self.right.owners[change.right_line]] if change.right_line else None

    def rows(self) -> Iterator[Row]:
        ours = self.left.keys(dict(self.matching.pairs()) | self.replaced, self.found.blocks)
        pairs = unique_pairs(ours, self.right.keys({b: b for b in range(len(self.found.right.ops))}, None))
        weights = [self._weight(self.left.owners[i]) for i, _ in pairs]
        abreast = heaviest_chain(pairs, weights)
        apart = {
            i: j
            for i, j in set(pairs).difference(abreast)
            if not self.left.is_filler(i) and self.left.owners[i] not in self.replaced
        }
        marks = {i: self._marks(i, j) for i, j in apart.items()}
        back = {j: i for i, j in apart.items()}
        x = y = 1
        end = (len(self.found.left.lines) + 1, len(self.found.right.lines) + 1)
        for i, j in (*abreast, end):
            for a in range(x, i):
                if a in apart:
                    yield Row("moved", a, None, marks[a][0], (), apart[a])
                else:
                    yield Row(self._alone(self.left, self.right, a, "removed"), a, None)
            for b in range(y, j):
                if b in back:
                    yield Row("moved", None, b, (), marks[back[b]][1], back[b])
                else:
                    yield Row(self._alone(self.right, self.left, b, "added"), None, b)
            if (i, j) != end:
                yield from self._abreast(i, j)
            x, y = i + 1, j + 1

    def _weight(self, a: int) -> int:
        if a in self.replaced or a < 0:
            return _REPLACED
        return _MOVED if a in self.matching.moved else _CARRIED if a in self.carried else _STAYED

    def _abreast(self, i: int, j: int) -> Iterator[Row]:
        a = self.left.owners[i]
        if self.left.is_filler(i):
            yield Row("same", i, j)
            return
        old, new = self._marks(i, j)
        is_first = self.found.left.spans[a][0] == i
        if a in self.matching.moved and is_first:
            yield Row("moved", i, None, old, (), j)
            yield Row("moved", None, j, (), new, i)
        elif old or new or (is_first and (a in self.hiding or a in self.replaced or self._changed_unseen(a))):
            yield Row("replaced" if a in self.replaced else "modified", i, j, old, new)
        else:
            yield Row("same", i, j)

    def _changed_unseen(self, a: int) -> bool:
        """A modified op whose text shows no difference, such as by an attribute that is not printed."""
        if not self.modified.get(a, set()) - {"region", "type", "shape", "text"}:
            return False
        ours, theirs = self.found.left.spans[a], self.found.right.spans[self.matching.forward[a]]
        return ours[0] == ours[1] or theirs[0] == theirs[1] or not any(self._marks(ours[1], theirs[1]))

    def _alone(self, text: _Text, other: _Text, number: int, kind: RowKind) -> RowKind:
        side, owner = text.side, text.owners[number]
        if text.is_filler(number):
            alias = ALIAS_DEFINITION.match(side.lines[number - 1])
            meaning = side.aliases.get(alias[1], "") if alias and self.any_change else ""
            return kind if not meaning.startswith("loc(") and meaning not in other.content else "ignored"
        # One side may be in generic form, which shows more of an unchanged op.
        while (partner := text.partners[owner]) >= 0:
            a = owner if text is self.left else partner
            reprinted = side.is_generic(owner) != other.side.is_generic(partner) and owner in side.spans
            if reprinted and partner in other.side.spans and "region" not in self.modified.get(a, ()):
                return "ignored"
            if a in self.modified or a in self.matching.moved:
                break
            if partner in other.side.spans or side.parents[owner] < 0:
                return "ignored"
            owner = side.parents[owner]
        return kind

    def _marks(self, i: int, j: int) -> tuple[Marks, Marks]:
        found = self.found
        a, b = found.left.ops[self.left.owners[i]], found.right.ops[self.right.owners[j]]
        kept = self.matching.forward[a.id] == b.id
        if kept and a.id not in self.modified and a.id not in self.hiding and _typed_alike(a, b):
            return (), ()
        ours: dict[str | None, Hashable] = {}
        theirs: dict[str | None, Hashable] = {}
        aspects = self.modified.get(a.id, set())
        if "operand" in aspects:
            ours |= {found.left.name(value): found.counterpart(value) or value for value in a.operands}
            theirs |= {found.right.name(value): value for value in b.operands}
            for names, others in ((ours, theirs), (theirs, ours)):
                # A value whose name is unknown on one side must not look changed for that reason.
                if None in others:
                    names.update({name: "%" for name, value in names.items() if value is others[None]})
        if "successor" in aspects:
            ours |= {found.left.block_name(block): found.blocks.get(block, block) for block in a.successors}
            theirs |= {found.right.block_name(block): block for block in b.successors}
        old, new = found.left.lines[i - 1], found.right.lines[j - 1]
        if found.left.is_generic(a.id) == found.right.is_generic(b.id):
            return mark(old, new, _meaning(found.left, ours), _meaning(found.right, theirs))
        if kept and found.left.spans[a.id][0] != i and _typed_alike(a, b) and not aspects & {"type", "shape"}:
            return (), ()
        # Invalid IR is printed in generic form. Against the custom form, only what the change names is marked.
        details = self.details.get(a.id, ())
        return (
            _find(old, [detail.before for detail in details if detail.before]),
            _find(new, [detail.after for detail in details if detail.after]),
        )


def _find(line: str, texts: list[str]) -> Marks:
    """The last place of each type, attribute or value in a line. A value comes as "%name (op)"."""
    words = [
        re.escape(text.partition(" (")[0]) + r"\b" if text[0] == "%" else re.escape(text) for text in texts
    ]
    return (
        tuple(sorted({found[0]: found.span() for found in re.finditer("|".join(words), line)}.values()))
        if words
        else ()
    )


def _typed_alike(a: Op, b: Op) -> bool:
    return all(ours.type == theirs.type for ours, theirs in zip(a.operands, b.operands, strict=False))


def _meaning(side: Side, names: Mapping[str | None, Hashable]) -> Meaning:
    def meaning(token: str) -> list[Hashable]:
        if token[0] in "%^":
            return [names.get(token, token[0])]
        if token[0] in "#!" and token in side.aliases:
            return list(tokens(side.aliases[token]))
        if token.startswith("dense_resource<"):
            return [side.constants.by_content(token)]
        return [] if token.startswith("//") else [token]

    return meaning

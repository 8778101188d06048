"""Decides which op on the left is which op on the right.

Evidence is used from the strongest to the weakest: locations, symbols, a neighbourhood that occurs once on
each side, dataflow from ops that are matched, and last the order of what lies between matched ops.
Every step takes about linear time.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

from workbench.ir.tree import Block, Op
from workbench.ir_diff.model import Hints
from workbench.ir_diff.sequences import Pair, align, heaviest_chain, unique_pairs
from workbench.ir_diff.side import Side, blocks_of, is_last

Key = Callable[[Side], Sequence[Hashable]]
Gap = tuple[list[int], list[int]]

#: An op with more uses than this is not matched anew: weighing it again and again would be quadratic.
MAX_USES_TO_REPAIR = 64
MAX_REPAIR_ROUNDS = 4


class Matching:
    """`forward[left id]` is the right id, and `backward` the reverse; -1 where there is none."""

    def __init__(self, left: Side, right: Side, hints: Hints) -> None:
        self.left, self.right, self.hints = left, right, hints
        self.forward, self.backward = [-1] * len(left.ops), [-1] * len(right.ops)
        self._fresh: list[Pair] = []
        self._certain: set[Pair] = set()
        if _skeleton(left) == _skeleton(right):
            self.forward, self.backward = list(range(len(left.ops))), list(range(len(left.ops)))
        else:
            self._match()
        #: The left ids of the ops that changed place, and the unmatched ops between those that did not.
        self.moved, self.gaps = self._layout()

    def pairs(self) -> Iterator[Pair]:
        return ((a, b) for a, b in enumerate(self.forward) if b >= 0)

    def _match(self) -> None:
        whole, far, near = map(_context, range(3))
        self._pair(0, 0)
        self._match_hinted(_signatures)
        self._match_unique(_symbols)
        self._certain.update(self.pairs())
        for key in (whole, far, near):
            self._match_unique(_in_scope(key))
        self._follow_dataflow(near)
        for key in (far, near):
            self._match_in_order(key)
            self._follow_dataflow(near)
        self._follow_dataflow(_signatures, again=True)
        self._match_by_arguments()
        self._match_hinted(_names)
        self._match_in_order(_signatures)
        self._follow_dataflow(_signatures)
        for key in (near, _signatures):
            self._match_unique(key)
            self._follow_dataflow(_signatures)
        self._follow_dataflow(_names, again=True)
        self._match_in_order(_outlines)
        self._match_in_order(_names)
        self._follow_bodies()
        self._repair()
        self._drop_coincidences()
        self._match_bare_terminators()

    def _pair(self, a: int, b: int) -> None:
        self.forward[a], self.backward[b] = b, a
        self._fresh.append((a, b))

    def _offer(self, pairs: Iterable[Pair]) -> None:
        for a, b in pairs:
            if self.forward[a] < 0 and self.backward[b] < 0 and self._allowed(a, b):
                self._pair(a, b)

    def _allowed(self, a: int, b: int) -> bool:
        """An op that is known to come from elsewhere is no modified form of this one."""
        if self.left.signatures[a] == self.right.signatures[b]:
            return True
        return self.left.ops[a].name == self.right.ops[b].name and a in self.hints.get(b, (a,))

    def _unmatched(self) -> Gap:
        return [a for a, b in enumerate(self.forward) if b < 0], [
            b for b, a in enumerate(self.backward) if a < 0
        ]

    def _match_hinted(self, key: Key) -> None:
        """Of several copies of an op, none is matched here: structure tells which is in its place."""
        ours, theirs = key(self.left), key(self.right)
        heirs = defaultdict(list)
        for b, sources in self.hints.items():
            for a in sources:
                if ours[a] == theirs[b] and self.backward[b] < 0:
                    heirs[a].append(b)
        pairs = [(a, found[0]) for a, found in heirs.items() if len(found) == 1]
        self._offer(pairs)
        self._certain.update(pairs)

    def _match_unique(self, key: Key) -> None:
        lefts, rights = self._unmatched()
        if lefts and rights:
            ours, theirs = key(self.left), key(self.right)
            self._offer(
                unique_pairs(
                    ((a, ours[a]) for a in lefts if ours[a] is not None), ((b, theirs[b]) for b in rights)
                )
            )

    def _match_in_order(self, key: Key) -> None:
        if -1 in self.forward and -1 in self.backward:
            ours, theirs = key(self.left), key(self.right)
            for lefts, rights in self._layout()[1]:
                found = align([ours[a] for a in lefts], [theirs[b] for b in rights])
                self._offer((lefts[i], rights[j]) for i, j in found)

    def _follow_dataflow(self, key: Key, *, again: bool = False) -> None:
        """Spread from new pairs, or `again` from all, to ops whose operands or users are all matched."""
        if -1 not in self.forward or -1 not in self.backward:
            return
        left, right, forward, backward = self.left, self.right, self.forward, self.backward
        ours, theirs = key(left), key(right)
        if again:
            self._fresh = list(self.pairs())
        votes: dict[Pair, int] = defaultdict(int)
        for a, b in self._fresh:  # It grows as we go.
            for x, y in zip(left.producers[a], right.producers[b], strict=False):
                if x >= 0 and y >= 0 and forward[x] < 0 and backward[y] < 0 and ours[x] == theirs[y]:
                    votes[x, y] += 1
                    if votes[x, y] == len(left.uses[x]) == len(right.uses[y]):
                        self._offer([(x, y)])
            lefts = {
                x: (ours[x], *[forward[p] if p >= 0 else -2 for p in left.producers[x]])
                for x, _ in left.uses[a]
                if forward[x] < 0 and len(left.producers[x]) <= MAX_USES_TO_REPAIR
            }
            if lefts:
                rights = {
                    y: (theirs[y], *[p if p >= 0 else -2 for p in right.producers[y]])
                    for y, _ in right.uses[b]
                    if backward[y] < 0 and len(right.producers[y]) <= MAX_USES_TO_REPAIR
                }
                self._offer(unique_pairs(lefts.items(), rights.items()))
        self._fresh = []

    def _match_by_arguments(self) -> None:
        """Of the loops of a tiling, the old one is that whose induction variable the body still uses."""
        votes: Counter[Pair] = Counter()
        for a, b in self.pairs():
            for ours, theirs in zip(self.left.ops[a].operands, self.right.ops[b].operands, strict=False):
                x, y = (v.owner.parent if isinstance(v.owner, Block) else None for v in (ours, theirs))
                if x and y and x.name == y.name and ours.index == theirs.index:
                    votes[x.id, y.id] += 1
        for (a, b), _ in votes.most_common():
            if self.forward[a] < 0 and self.backward[b] < 0 and not self._has_other_origin(a, b):
                self._pair(a, b)
                self._certain.add((a, b))

    def _follow_bodies(self) -> None:
        """Where a function was renamed and another took its name, the body tells which is which."""
        sides = (
            (self.left, self.right, self.forward, self.backward),
            (self.right, self.left, self.backward, self.forward),
        )
        for ours, theirs, there, back in sides:
            for op in ours.ops[1:]:
                if op.regions and there[op.id] >= 0 and "sym_name" in op.attributes:
                    body = op.children()
                    homes = Counter(theirs.parents[there[inner.id]] for inner in body if there[inner.id] >= 0)
                    for home, count in homes.most_common(1):
                        if 2 * count > len(body) > 2 and back[home] < 0 and theirs.ops[home].name == op.name:
                            back[there[op.id]], there[op.id], back[home] = -1, home, op.id

    def _has_other_origin(self, a: int, b: int) -> bool:
        """Tiling gives all its loops the location of the outermost, so that one does not count."""
        return not any(source <= a < source + self.left.sizes[source] for source in self.hints.get(b, (a,)))

    def _layout(self) -> tuple[set[int], list[Gap]]:
        """Unmatched ops count as transparent here, so a body that got a new loop around it has not moved."""
        ours, theirs = _members(self.left, self.forward), _members(self.right, self.backward)
        moved: set[int] = set()
        gaps: list[Gap] = []
        for (owner, region), lefts in ours.items():
            rights = theirs.get((self.forward[owner], region), [])
            places = {b: j for j, b in enumerate(rights)}
            pairs = [(i, places[self.forward[a]]) for i, a in enumerate(lefts) if self.forward[a] in places]
            weights = [self._weight(lefts[i]) for i, _ in pairs]
            x = y = 0
            for i, j in (*heaviest_chain(pairs, weights), (len(lefts), len(rights))):
                if x < i:
                    moved.update(a for a in lefts[x:i] if self.forward[a] >= 0)
                    gone = [a for a in lefts[x:i] if self.forward[a] < 0]
                    if gone and (new := [b for b in rights[y:j] if self.backward[b] < 0]):
                        gaps.append((gone, new))
                x, y = i + 1, j + 1
        return moved, gaps

    def _weight(self, a: int) -> int:
        """Of two ops that passed each other, the smaller one moved, and a constant sooner than any other."""
        op = self.left.ops[a]
        return 4 * self.left.sizes[a] + bool(op.operands) + 2 * is_last(op)

    def _agreement(self, a: int, b: int) -> tuple[int, int]:
        """How many of the dataflow edges of a pair the matching keeps, and how many it contradicts."""
        forward, left, right = self.forward, self.left, self.right
        kept = broken = 0
        for index, (x, y) in enumerate(zip(left.producers[a], right.producers[b], strict=False)):
            if x >= 0 and forward[x] >= 0:
                kept, broken = kept + (forward[x] == y), broken + (forward[x] != y)
            elif x < 0 and y < 0:
                kept += left.ops[a].operands[index].index == right.ops[b].operands[index].index
        for user, index in left.uses[a]:
            if forward[user] >= 0:
                same = right.producers[forward[user]][index : index + 1] == (b,)
                kept, broken = kept + same, broken + (not same)
        return kept, broken

    def _merit(self, a: int) -> int:
        b = self.forward[a] if a >= 0 else -1
        if b < 0:
            return 0
        beside = (self.forward[a - 1] == b - 1) + (self.forward[a + 1 : a + 2] == [b + 1])
        exact = self.left.signatures[a] == self.right.signatures[b]
        return 3 * self._agreement(a, b)[0] + beside + 3 * exact + 1

    def _repair(self) -> None:
        """Among look-alikes an early guess may be wrong. Swap partners where that explains more."""
        for _ in range(MAX_REPAIR_ROUNDS):
            wishes: dict[Pair, None] = {}
            for a, b in self.pairs():
                nearby = [(a - 1, b - 1), (a + 1, b + 1)]
                for x, y in (*zip(self.left.producers[a], self.right.producers[b], strict=False), *nearby):
                    if 0 < x < len(self.forward) and 0 < y < len(self.backward) and self.forward[x] != y:
                        wishes[x, y] = None
            if not sum(self._try_swap(x, y) for x, y in wishes):
                return

    def _try_swap(self, x: int, y: int) -> bool:
        other_y, other_x = self.forward[x], self.backward[y]
        if other_y == y or not self._allowed(x, y) or {(x, other_y), (other_x, y)} & self._certain:
            return False
        if any(len(self.left.uses[a]) > MAX_USES_TO_REPAIR for a in (x, other_x) if a >= 0):
            return False
        crossed = other_x >= 0 and other_y >= 0 and self._allowed(other_x, other_y)
        before = self._merit(x) + self._merit(other_x)
        self._assign([(x, y), (other_x, other_y)] if crossed else [(x, y), (other_x, -1), (-1, other_y)])
        if self._merit(x) + self._merit(other_x) > before:
            return True
        self._assign([(x, other_y), (other_x, y)])
        return False

    def _assign(self, pairs: Iterable[Pair]) -> None:
        for a, b in pairs:
            if a >= 0:
                self.forward[a] = b
            if b >= 0:
                self.backward[b] = a

    def _drop_coincidences(self) -> None:
        """Two ops that share a name and no dataflow are one removed and one added."""
        moved = self._layout()[0]
        for a, b in list(self.pairs()):
            exact = self.left.signatures[a] == self.right.signatures[b]
            if (exact and a not in moved) or (a, b) in self._certain or self.left.ops[a].regions:
                continue
            kept, broken = self._agreement(a, b)
            if not kept and (broken or a not in self.hints.get(b, (a,))):
                self._assign([(a, -1), (-1, b)])

    def _match_bare_terminators(self) -> None:
        """All `scf.yield`s look alike. Each belongs to the op around it."""
        for a, b in list(self.pairs()):
            if _is_bare(self.left.ops[a]) and self.forward[self.left.parents[a]] != self.right.parents[b]:
                self._assign([(a, -1), (-1, b)])
        for a, b in list(self.pairs()):
            if self.left.ops[a].regions:
                for ours, theirs in zip(
                    blocks_of(self.left.ops[a]), blocks_of(self.right.ops[b]), strict=False
                ):
                    if ours.ops and theirs.ops and _is_bare(ours.ops[-1]):
                        self._offer([(ours.ops[-1].id, theirs.ops[-1].id)])


def _skeleton(side: Side) -> tuple[object, ...]:
    """Where this is equal, each op is the one in the same place."""
    return (
        side.signatures,
        side.producers,
        side.parents,
        [value.index for op in side.ops for value in op.operands],
    )


def _members(side: Side, partners: list[int]) -> dict[tuple[int, int], list[int]]:
    """For each region of a matched op, the ops in it that are in no other matched op."""
    members: dict[tuple[int, int], list[int]] = {}
    homes: dict[object, list[int]] = {}
    for op in side.ops:
        home = homes.get(op.block, [])
        home.append(op.id)
        for number, region in enumerate(op.regions):
            inner = members.setdefault((op.id, number), []) if partners[op.id] >= 0 else home
            homes.update(dict.fromkeys(region.blocks, inner))
    return members


def _is_bare(op: Op) -> bool:
    return not (op.operands or op.attributes or op.successors) and is_last(op)


def _signatures(side: Side) -> Sequence[Hashable]:
    return side.signatures


def _names(side: Side) -> Sequence[Hashable]:
    return [op.name for op in side.ops]


def _outlines(side: Side) -> Sequence[Hashable]:
    return [(op.name, len(op.operands), *[value.type for value in op.results]) for op in side.ops]


def _symbols(side: Side) -> Sequence[Hashable]:
    return [
        (side.scopes[op.id], op.name, op.attributes["sym_name"]) if "sym_name" in op.attributes else None
        for op in side.ops
    ]


def _context(level: int) -> Key:
    return lambda side: side.contexts[level]


def _in_scope(key: Key) -> Key:
    return lambda side: list(zip(side.scopes, key(side), strict=True))

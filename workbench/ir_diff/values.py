"""Which blocks and values correspond, once the ops are matched."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator

from workbench.ir.tree import Block, Op, Value
from workbench.ir_diff.matching import Matching
from workbench.ir_diff.sequences import Pair, align, heaviest_chain
from workbench.ir_diff.side import Side, producer


class Correspondence:
    """Maps go from left to right."""

    def __init__(self, matching: Matching) -> None:
        self.matching = matching
        self.left, self.right = matching.left, matching.right
        self.blocks: dict[Block, Block] = {}
        self.values: dict[Value, Value] = {}
        #: A value that is gone, and the one that its remaining users have in its place.
        self.successors: dict[Value, Value] = {}
        #: Those of them that are no news about the users: a new value, or the duplicate of the old one.
        self.substitutes: dict[Value, Value] = {}
        for a, b in self.op_pairs():
            self._match_values(a.results, b.results)
            for ours, theirs in zip(a.regions, b.regions, strict=False):
                for old, new in self._match_blocks(ours.blocks, theirs.blocks):
                    self.blocks[old] = new
                    self._match_values(old.arguments, new.arguments)
        self._follow_bodies()
        self.kept = set(self.values.values())
        self._find_substitutes()
        #: New ops, such as the loops of a tiling, and the op inside whose result they now give.
        self.wrappers: dict[int, int] = {}
        self._find_wrappers()

    def op_pairs(self) -> Iterator[tuple[Op, Op]]:
        return ((self.left.ops[a], self.right.ops[b]) for a, b in self.matching.pairs())

    def counterpart(self, value: Value) -> Value | None:
        return self.substitutes.get(value) or self.values.get(value)

    def same_value(self, ours: Value, theirs: Value) -> bool:
        """Invalid IR can use a value that nothing defines. Only its type is known."""
        if ours.owner is None and theirs.owner is None:
            return ours.type == theirs.type
        return self.counterpart(ours) is theirs

    def is_duplicate(self, ours: Value, theirs: Value) -> bool:
        a, b = ours.owner, theirs.owner
        return (
            isinstance(a, Op)
            and isinstance(b, Op)
            and ours.index == theirs.index
            and self._inside(self.left, a) == self._inside(self.right, b)
            and all(map(self.same_value, a.operands, b.operands))
        )

    @staticmethod
    def _inside(side: Side, op: Op) -> list[int]:
        return side.signatures[op.id : op.id + side.sizes[op.id]]

    def _match_values(self, ours: list[Value], theirs: list[Value]) -> None:
        if len(ours) == len(theirs):
            self.values.update(zip(ours, theirs, strict=True))
            return
        forward = self.matching.forward
        our_keys: list[Hashable] = [
            (value.type, frozenset(forward[user.id] for user in self.left.tree.users.get(value, ())))
            for value in ours
        ]
        their_keys = [
            (v.type, frozenset(user.id for user in self.right.tree.users.get(v, ()))) for v in theirs
        ]
        x = y = 0
        for i, j in (*align(our_keys, their_keys), (len(ours), len(theirs))):
            between = align([value.type for value in ours[x:i]], [value.type for value in theirs[y:j]])
            self.values.update((ours[x + a], theirs[y + b]) for a, b in between)
            self.values.update(zip(ours[i : i + 1], theirs[j : j + 1], strict=True))
            x, y = i + 1, j + 1

    def _follow_bodies(self) -> None:
        """An op may hand its blocks to the op that replaces it, as func.func does to llvm.func."""
        forward, backward, taken = self.matching.forward, self.matching.backward, set()
        for op in self.left.ops:
            for number, region in enumerate(op.regions if forward[op.id] < 0 else ()):
                inner = (forward[inner.id] for block in region.blocks for inner in block.ops)
                home = next((self.right.ops[self.right.parents[b]] for b in inner if b >= 0), None)
                if (
                    home
                    and backward[home.id] < 0
                    and number < len(home.regions)
                    and (home, number) not in taken
                ):
                    taken.add((home, number))
                    self.blocks.update(self._match_blocks(region.blocks, home.regions[number].blocks))

    def _match_blocks(self, ours: list[Block], theirs: list[Block]) -> list[tuple[Block, Block]]:
        """A block goes where most of its ops went. Those that lost all their ops go by order."""
        if len(ours) < 2 or len(theirs) < 2:
            return list(zip(ours, theirs, strict=False))
        places = {block: j for j, block in enumerate(theirs)}
        votes: Counter[tuple[int, int]] = Counter()
        for i, block in enumerate(ours[1:], 1):
            for op in block.ops:
                partner = self.matching.forward[op.id]
                home = self.right.ops[partner].block if partner >= 0 else None
                if home and (j := places.get(home)):
                    votes[i, j] += 1
        self._favour_branch_targets(ours, places, votes)
        found, taken = {0: 0}, {0}
        for (i, j), _ in votes.most_common():
            if i not in found and j not in taken:
                found[i] = j
                taken.add(j)
        x = y = 0
        for i, j in (*heaviest_chain(sorted(found.items())), (len(ours), len(theirs))):
            lefts, rights = (
                [a for a in range(x, i) if a not in found],
                [b for b in range(y, j) if b not in taken],
            )
            if len(lefts) == len(rights):
                found.update(zip(lefts, rights, strict=True))
            x, y = i + 1, j + 1
        return [(ours[i], theirs[j]) for i, j in found.items()]

    def _favour_branch_targets(
        self, ours: list[Block], places: dict[Block, int], votes: Counter[Pair]
    ) -> None:
        """A block that was split is its first half, and two that were merged are the first of them."""
        rights, lefts = defaultdict(set), defaultdict(set)
        for i, j in votes:
            rights[i].add(j)
            lefts[j].add(i)
        numbers = {block: i for i, block in enumerate(ours)}
        for end in (block.ops[-1] for block in ours if block.ops):
            partner = self.matching.forward[end.id]
            for old, new in zip(
                end.successors, self.right.ops[partner].successors if partner >= 0 else (), strict=False
            ):
                i, j = numbers.get(old, 0), places.get(new, 0)
                split, merged = j + 1 in rights[i] and lefts[j] <= {i}, i + 1 in lefts[j] and rights[i] <= {j}
                if i and j and (split or merged) and len(old.arguments) == len(new.arguments):
                    votes[i, j] += len(self.left.ops)

    def _find_substitutes(self) -> None:
        disputed = set()
        for a, b in self.op_pairs():
            if len(a.operands) == len(b.operands):
                for ours, theirs in zip(a.operands, b.operands, strict=True):
                    gone = ours not in self.values and ours.owner and theirs.owner
                    if gone and self.successors.setdefault(ours, theirs) is not theirs:
                        disputed.add(ours)
        twins = {(self.right.signatures[b.id], *b.operands): b for _, b in self.op_pairs() if b.results}
        named = {source for sources in self.matching.hints.values() for source in sources}
        for op in self.left.ops:
            for block in (block for region in op.regions for block in region.blocks):
                for value in block.arguments:
                    if value not in disputed and (new := self.successors.get(value)) and new not in self.kept:
                        self.substitutes[value] = new
            for value in op.results if self.matching.forward[op.id] < 0 else ():
                if value in disputed:
                    continue
                new = self.successors.get(value)
                if new is None and self.left.uses[op.id]:
                    # Its users are gone too. If it has a twin, they may be duplicates in their turn.
                    twin = twins.get((self.left.signatures[op.id], *map(self.counterpart, op.operands)))
                    new = twin.results[value.index] if twin and op.id not in named else None
                if new is None:
                    continue
                if new in self.kept:
                    quiet = self.is_duplicate(value, new)
                else:  # Where the op has heirs and this is none of them, the user was rewired.
                    quiet = op.id not in named or op.id in self.matching.hints.get(producer(new), (op.id,))
                if quiet:
                    self.substitutes[value] = new
        # A twin proves nothing about code that is simply dead.
        for op in reversed(self.left.ops):
            users = (self.left.ops[user] for user, _ in self.left.uses[op.id])
            guessed = [
                value for value in op.results if value in self.substitutes and value not in self.successors
            ]
            if guessed and not any(value in self.substitutes for user in users for value in user.results):
                for value in guessed:
                    del self.substitutes[value]

    def _find_wrappers(self) -> None:
        forward, backward = self.matching.forward, self.matching.backward
        for a, b in self.op_pairs():
            if not a.results or b.parent is None or backward[b.parent.id] >= 0:
                continue
            for value in a.results:
                now = {
                    theirs
                    for user in self.left.tree.users.get(value, ())
                    if forward[user.id] >= 0
                    for ours, theirs in zip(
                        user.operands, self.right.ops[forward[user.id]].operands, strict=False
                    )
                    if ours is value
                }
                new = now.pop() if len(now) == 1 else None
                outer = producer(new) if new else -1
                if new and 0 <= outer < b.id < outer + self.right.sizes[outer] and backward[outer] < 0:
                    self.substitutes[value] = new
                    self.wrappers[outer] = a.id

"""Links the ops that are gone to the ops that stand for them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from workbench.ir.tree import Op
from workbench.ir_diff.model import Replacement
from workbench.ir_diff.sequences import align, heaviest_chain
from workbench.ir_diff.side import Side, is_last, producer
from workbench.ir_diff.values import Correspondence


@dataclass(frozen=True)
class Group:
    how: Replacement
    #: The op that gave the result, or else the first, leads on each side.
    before: tuple[int, ...]
    after: tuple[int, ...]


class Replacements:
    """Each group has a leader on the left. `heirs` maps new ops to leaders, and `followers` other old ops."""

    def __init__(self, found: Correspondence) -> None:
        self.found, self.matching = found, found.matching
        self.left, self.right = found.left, found.right
        self.gone = [op for op in self.left.ops if self.matching.forward[op.id] < 0]
        self.new = [op for op in self.right.ops if self.matching.backward[op.id] < 0]
        self.heirs: dict[int, int] = {}
        self.followers: dict[int, int] = {}
        #: For each leader, the new op that is most like it.
        self.leaders: dict[int, int] = {}
        #: Old ops that went into an op that was there before; -1 for a block argument.
        self.absorbed: dict[int, tuple[Replacement, int]] = {}
        self._by_location()
        self._by_results()
        self._by_attributes()
        for gone, new in self.matching.gaps:
            self._by_place(gone, new)
            self._share_out(gone, new)
        self._gather_new_ops()
        self._gather_old_ops()

    def groups(self) -> list[Group]:
        before = {a: [a] for a in self.leaders}
        after = {a: [b] for a, b in self.leaders.items()}
        for a, leader in sorted(self.followers.items()):
            before[leader].append(a)
        for b, leader in sorted(self.heirs.items()):
            if b != self.leaders[leader]:
                after[leader].append(b)
        groups = [Group(self._how(before[a], after[a]), tuple(before[a]), tuple(after[a])) for a in before]
        into = defaultdict(list)
        for a, target in sorted(self.absorbed.items()):
            into[target if target[1] >= 0 else (target[0], -1 - a)].append(a)
        return groups + [Group(how, tuple(ops), (b,) if b >= 0 else ()) for (how, b), ops in into.items()]

    def _how(self, before: list[int], after: list[int]) -> Replacement:
        name = self.left.ops[before[0]].name
        bodies = sum(self.left.ops[a].name == name and bool(self.left.ops[a].regions) for a in before)
        return (
            "fused" if bodies > 1 and sum(self.right.ops[b].name == name for b in after) == 1 else "rewritten"
        )

    def _is_free(self, a: int) -> bool:
        return self.matching.forward[a] < 0 and not (
            a in self.leaders or a in self.followers or a in self.absorbed
        )

    def _may_lead(self, a: int) -> bool:
        return a in self.leaders or self._is_free(a)

    def _is_orphan(self, b: int) -> bool:
        return self.matching.backward[b] < 0 and b not in self.heirs and b not in self.matching.hints

    def _link(self, a: int, b: int) -> None:
        self.heirs[b] = a
        self.leaders.setdefault(a, b)

    def _by_location(self) -> None:
        for op in self.new:
            sources = [a for a in self.matching.hints.get(op.id, ()) if self.matching.forward[a] < 0]
            if sources:
                leader = self.followers.get(sources[0], sources[0])
                self._link(leader, op.id)
                self.followers.update((a, leader) for a in sources[1:] if self._is_free(a))
        for b, a in self.heirs.items():
            if _likeness(self.left.ops[a], self.right.ops[b]) > _likeness(
                self.left.ops[a], self.right.ops[self.leaders[a]]
            ):
                self.leaders[a] = b

    def _by_results(self) -> None:
        """An op was replaced by whatever its users use now."""
        found = self.found
        for op in self.gone:
            for value in op.results:
                new = found.substitutes.get(value) or found.successors.get(value)
                if new is None:
                    continue
                b = producer(new)
                if b >= 0 and self._is_orphan(b) and self._may_lead(op.id):
                    self._link_with_operands(op.id, b)
                elif not self._is_free(op.id):
                    continue
                elif b in self.heirs:
                    self.followers[op.id] = self.heirs[b]
                elif value in found.substitutes and new in found.kept:
                    self.absorbed[op.id] = ("merged", b)
                elif (target := self._body_went_to(op) or self._changed_user(op)) is not None:
                    self.absorbed[op.id] = ("fused", target)
                else:
                    self.absorbed[op.id] = ("folded", b)

    def _link_with_operands(self, a: int, b: int) -> None:
        """A lowering often goes op for op, so the operands of a replaced op were replaced in the same way."""
        pending = [(a, b)]
        self._link(a, b)
        for a, b in pending:
            ours, theirs = self.left.producers[a], self.right.producers[b]
            for x, y in zip(ours, theirs, strict=True) if len(ours) == len(theirs) else ():
                if x >= 0 and y >= 0 and self._is_free(x) and self._is_orphan(y):
                    self._link(x, y)
                    pending.append((x, y))

    def _by_attributes(self) -> None:
        """A symbol or a constant that only one old op named shows where that op went."""

        def telling(side: Side, op: Op) -> list[str]:
            return [text for text in side.attributes(op).values() if text.startswith(("@", "dense"))]

        owners: dict[str, int] = {}
        for op in self.gone:
            for text in telling(self.left, op):
                owners[text] = -1 if text in owners else op.id
        for op in self.new:
            for a in (owners.get(text, -1) for text in telling(self.right, op)):
                if a >= 0 and self._is_orphan(op.id) and self._may_lead(a):
                    self._link(a, op.id)

    def _by_place(self, gone: list[int], new: list[int]) -> None:
        """For ops without results: what stands in the same place, under a like name or on the same values."""
        lefts = [self.left.ops[a] for a in gone if self._is_free(a) and a in self.left.spans]
        rights = [self.right.ops[b] for b in new if self._is_orphan(b) and b in self.right.spans]
        pairs = align([_short_name(op) for op in lefts], [_short_name(op) for op in rights])
        for i, j in [(0, 0)] if len(lefts) == len(rights) == 1 else pairs:
            if self._is_free(lefts[i].id) and self._is_orphan(rights[j].id):
                self._link_with_operands(lefts[i].id, rights[j].id)
        users = defaultdict(list)
        for op in reversed(rights):
            for value in op.operands:
                users[value].append(op.id)
        inner = set(gone)
        for op in lefts:
            if self._is_free(op.id) and not op.results and self.left.parents[op.id] not in inner:
                for value in op.operands:
                    candidates = users[self.found.counterpart(value) or value]
                    while candidates and not self._is_orphan(candidates[-1]):
                        candidates.pop()
                    if candidates:
                        self._link(op.id, self._outermost_orphan(candidates[-1]))
                        break

    def _share_out(self, gone: list[int], new: list[int]) -> None:
        """A pattern builds its ops where the old op stood, and the one that gives the result comes last."""
        left, right, near = self.left, self.right, set(new)
        for b in reversed(new):
            self._join(b, (user for user, _ in right.uses[b] if user in near))
        for b in new:
            self._join(b, (op for op in (right.parents[b], *right.producers[b]) if op in near))
        for b in reversed(new):
            self._join(b, (user for user, _ in right.uses[b] if user in near))
        # A terminator stands for the end of the op around it.
        olds = [
            left.parents[a] if is_last(left.ops[a]) and self._may_lead(left.parents[a]) else a for a in gone
        ]
        olds = [
            a for a in dict.fromkeys(olds) if self._may_lead(a) and (left.uses[a] or not left.ops[a].results)
        ]
        places = {a: i for i, a in enumerate(olds)}
        known = {places[self.heirs[b]]: j for j, b in enumerate(new) if self.heirs.get(b) in places}
        x = y = 0
        for i, j in (*heaviest_chain(sorted(known.items())), (len(olds), len(new))):
            takers = olds[x:i] or olds[i : i + 1] or olds[-1:]
            rest = [b for b in new[y:j] if self._is_orphan(b)]
            for number, b in enumerate(rest if takers else ()):
                self._link(takers[number * len(takers) // len(rest)], b)
            x, y = i + 1, j + 1

    def _join(self, b: int, neighbours: Iterable[int]) -> None:
        if self._is_orphan(b) and (
            leader := next((self.heirs[n] for n in neighbours if n in self.heirs), None)
        ):
            self.heirs[b] = leader

    def _outermost_orphan(self, b: int) -> int:
        while self._is_orphan(self.right.parents[b]):
            b = self.right.parents[b]
        return b

    def _gather_new_ops(self) -> None:
        """A new op without a location belongs with the new op that it is in, or that it feeds."""
        for _ in range(2):
            for op in self.new:
                self._join(op.id, [self.right.parents[op.id]])
            for op in reversed(self.new):
                self._join(op.id, (user for user, _ in self.right.uses[op.id]))

    def _gather_old_ops(self) -> None:
        """An old op that left no trace of its own went with its body, its users or the op around it."""
        for op in reversed(self.gone):
            if not self._is_free(op.id):
                continue
            target = self._body_went_to(op)
            if target is None:
                self._follow_users(op)
            elif target in self.heirs:
                self.followers[op.id] = self.heirs[target]
            elif self.matching.backward[target] < 0:
                self._link(op.id, target)
            else:
                self.absorbed[op.id] = ("fused", target)
        for op in self.gone:
            if self._is_free(op.id):
                self._follow(op.id, self.left.parents[op.id])

    def _follow_users(self, op: Op) -> None:
        if not op.operands:
            return
        for user, _ in self.left.uses[op.id]:
            partner = self.matching.forward[user]
            if partner < 0:
                self._follow(op.id, user)
            elif any(
                self.found.counterpart(value) in self.right.ops[partner].operands for value in op.operands
            ):
                self.absorbed[op.id] = ("fused", partner)
            if not self._is_free(op.id):
                return

    def _follow(self, a: int, other: int) -> None:
        if other in self.leaders or other in self.followers:
            self.followers[a] = self.followers.get(other, other)
        elif other in self.absorbed and (self.absorbed[other][0] == "fused" or other == self.left.parents[a]):
            self.absorbed[a] = self.absorbed[other]

    def _changed_user(self, op: Op) -> int | None:
        """A user that changed in more than its operand has taken over the op's work."""
        for user, _ in self.left.uses[op.id] if op.operands else ():
            partner = self.matching.forward[user]
            if partner >= 0 and self.left.signatures[user] != self.right.signatures[partner]:
                return partner
        return None

    def _body_went_to(self, op: Op) -> int | None:
        """The op of the same kind that now holds the body of this one."""
        for child in op.children():
            if (partner := self.matching.forward[child.id]) >= 0:
                home = self.right.parents[partner]
                around = self.matching.backward[home]
                if (
                    self.right.ops[home].name == op.name
                    and not 0 <= around < op.id < around + self.left.sizes[around]
                ):
                    return home
        return None


def _short_name(op: Op) -> str:
    return op.name.rpartition(".")[2]


def _likeness(old: Op, new: Op) -> tuple[bool, ...]:
    return (
        _short_name(old) == _short_name(new),
        bool(old.regions) == bool(new.regions),
        new.name != "builtin.unrealized_conversion_cast",
        len(old.operands) == len(new.operands),
    )

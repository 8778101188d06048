"""Follows a wrong output back, value by value, to the step whose inputs are still right."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from workbench.execute.recording import Product, Recording, Step, is_buffer
from workbench.ir.attributes import Array
from workbench.ir.tree import Op, OpTree
from workbench.ir_diff.model import Change, Diff
from workbench.localize.explain.trail import FreshRead, Trail
from workbench.localize.oracle.tolerance import Yardstick, relative_error

#: Intermediate values have no float64 yardstick of their own, so only a gross error counts.
_SLACK = 8


@dataclass(frozen=True, eq=False)
class Pair:
    new: Product
    old: Product
    #: A mask of elements, and their relative error.
    wrong: Array
    error: float


@dataclass(frozen=True, eq=False)
class Divergence:
    #: The first wrong value, and what it should be.
    pair: Pair
    #: The largest relative error among the inputs of its op.
    inherited: float
    #: The new ops between it and the values that are known to be right. One of them may be at fault instead.
    unjudged: tuple[Op, ...]
    #: The op of the stage before that was folded away or erased, if this is why the value is wrong.
    gone: Op | None
    #: An untouched op that used to come after this one's work on a buffer, and now comes before it.
    overtaken: Op | None = None
    #: The next wrong value on the way to the output.
    user: Pair | None = None

    @property
    def op(self) -> Op:
        return self.pair.new.step.op

    @property
    def store(self) -> int | None:
        """The op that last wrote a wrong element, if the recording knows."""
        writers = self.pair.new.writers
        return None if writers is None or (op := int(writers[self.pair.wrong][0])) < 0 else op


@dataclass(frozen=True, eq=False)
class Suspicion:
    """What the values of two runs show."""

    divergence: Divergence | None = None
    #: Without a divergence: the op of the stage before whose work is missing from an output.
    erased: Op | None = None
    trail: Trail | None = None
    fresh: FreshRead | None = None
    #: Whether the interpreter, on the first wrong op alone, also gives a wrong value. None if it cannot tell.
    confirmed: bool | None = None

    def __bool__(self) -> bool:
        return bool(self.divergence or self.erased)


def _stores(op: Op) -> bool:
    """Whether it hands a whole tensor over to the outside, as a kernel does with its result."""
    return any(value.type.startswith("tensor<") for inner in op.walk() for value in inner.operands)


def first_suspicion(matchers: Iterable["ValueMatcher"]) -> tuple[Suspicion, "ValueMatcher"]:
    """By the first matcher that finds a wrong value, or else by the last."""
    for matcher in matchers:
        if found := matcher.first_divergence():
            return Suspicion(found), matcher
    return Suspicion(erased=matcher.erased()), matcher


class ValueMatcher:
    """Pairs the values of a wrong run with those of the right run of the stage before."""

    def __init__(
        self,
        old: Recording,
        new: Recording,
        old_tree: OpTree,
        new_tree: OpTree,
        diff: Diff,
        yardstick: Yardstick,
    ) -> None:
        self.old, self.new = old, new
        self._own_pairs: dict[Product, Pair | None] = {}
        self.yardstick = Yardstick(yardstick.arithmetic, yardstick.fixed)
        self.changed = diff.right_status
        kept = {right: left for left, right in diff.matching.items()}
        self.vanished = [
            p for op, step in old.steps.items() if op.id not in diff.matching for p in step.products
        ]
        self.erased_ops = {op for change in diff.changes for op in erased_by(change, old_tree, new_tree)}
        # Of the steps that an op was rewritten into, only the last gives its value.
        last: dict[Op, Op] = {}
        self.partner: dict[Op, Step] = {}
        for op in new.steps:
            if op.id in kept and (step := old.steps.get(old_tree.ops[kept[op.id]])):
                self.partner[op] = step
            elif diff.sources.get(op.id):
                last[old_tree.ops[diff.sources[op.id][0]]] = op
        self.partner |= {
            op: old.steps[source]
            for source, op in last.items()
            if source in old.steps and source.id not in diff.matching
        }

    def first_divergence(self) -> Divergence | None:
        sinks = self._sinks()
        wrong = [pair for step in sinks for pair in self._wrong_inputs(step, self.partner.get(step.op), [])]
        if len(self.new.final) == len(self.old.final):
            finals = (self.pair(new, old) for new, old in zip(self.new.final, self.old.final, strict=True))
            wrong += [pair for pair in finals if pair and pair.wrong.any()]
        path: list[Pair] = []
        unjudged: list[Step] = []
        wrong = wrong or [pair for step in sinks for pair in self._mixed_up(step)]
        while wrong:
            pair, unjudged = min(wrong, key=lambda pair: pair.new.step.order), []
            path.append(pair)
            wrong = self._wrong_inputs(pair.new.step, pair.old.step, unjudged)
        if not path:
            return None
        pair = path[-1]
        if path[1:] and self._lost_its_writer(pair) and self._is_changed(path[-2].new.step.op):
            return Divergence(path[-2], 0, (), None, pair.new.step.op)
        inherited = [found.error for new in pair.new.step.inputs if new and (found := self._own_pair(new))]
        return Divergence(
            pair,
            max(inherited, default=0),
            tuple(dict.fromkeys(s.op for s in sorted(unjudged, key=lambda s: s.order))),
            self._gone(pair),
            user=path[-2] if path[1:] else None,
        )

    def erased(self) -> Op | None:
        """The one op that made an output, and left it to a bystander. For where no new value is wrong."""
        slots = list(zip(self.new.final, self.old.final, strict=False))
        for sink in self._sinks():
            if partner := self.partner.get(sink.op):
                slots += zip(sink.inputs, partner.inputs, strict=False)
        found = {old.step.op for new, old in slots if old and self._took_its_place(new, old)}
        return found.pop() if len(found) == 1 else None

    def _sinks(self) -> list[Step]:
        steps = self.new.steps.values()
        return [
            each
            for each in steps
            if not each.op.results
            and (each.op.name.endswith(("return", "print", "call")) or _stores(each.op))
        ]

    def _is_changed(self, op: Op) -> bool:
        return any(each.id in self.changed for each in op.walk())

    def _lost_its_writer(self, pair: Pair) -> bool:
        """Whether an op that at most moved now finds a buffer as it was at the start."""
        step = pair.new.step
        slots = zip(step.inputs, pair.old.step.inputs, strict=False)
        return all(self.changed.get(op.id, "moved") == "moved" for op in step.op.walk()) and any(
            new is None and old and old.value and is_buffer(old.value) for new, old in slots
        )

    def _gone(self, pair: Pair) -> Op | None:
        """The op whose place a bystander took: as the maker of the wrong value, or of one of its inputs."""
        if self._took_its_place(pair.new, pair.old):
            return pair.old.step.op
        step, partner = pair.new.step, self.partner.get(pair.new.step.op)
        if not partner or (partner.op.name, partner.op.attributes) != (step.op.name, step.op.attributes):
            return None
        if any(op.id in self.changed for op in step.op.walk() if op is not step.op):
            return None
        slots = zip(step.inputs, partner.inputs, strict=False)
        return next((old.step.op for new, old in slots if old and self._took_its_place(new, old)), None)

    def _took_its_place(self, new: Product | None, old: Product) -> bool:
        """Whether an op is gone, and an argument, a constant or an untouched op gives another value instead."""
        if old.step.op not in self.erased_ops:
            return False
        if new and not is_constant(new.step.op) and self._is_changed(new.step.op):
            return False
        pair = self.pair(new, old)
        return pair is None or bool(pair.wrong.any())

    def _wrong_inputs(self, step: Step, partner: Step | None, unjudged: list[Step]) -> list[Pair]:
        """The nearest wrong values that a step depends on, seen through the steps that it adds to `unjudged`."""
        alike = partner and partner.op.name == step.op.name and len(partner.inputs) == len(step.inputs)
        slots = partner.inputs if partner and alike else [None] * len(step.inputs)
        pending = list(zip(step.inputs, slots, strict=True))
        found, seen = [], set()
        while pending:
            new, slot = pending.pop()
            if new is None or new in seen:
                continue
            seen.add(new)
            pair = self._own_pair(new) or self.pair(new, slot or self._made_alike(new, partner))
            if pair is None:
                pending += [(earlier, None) for earlier in new.step.inputs]
                unjudged += [new.step] * bool(new.step.inputs)
            elif pair.wrong.any():
                found.append(pair)
        return found

    def _mixed_up(self, sink: Step) -> list[Pair]:
        """The wrong inputs that come from a changed op, and look right because it had them as other results."""
        partner = self.partner.get(sink.op)
        if not partner or len(partner.inputs) != len(sink.inputs):
            return []
        return [
            pair
            for pair in map(self.pair, sink.inputs, partner.inputs)
            if pair and pair.wrong.any() and len(pair.old.step.op.results) > 1
            if self._is_changed(pair.new.step.op)
        ]

    def _made_alike(self, new: Product, user: Step | None) -> Product | None:
        """The vanished input of `user` that was computed from the very values that `new` is computed from."""

        def same(ours: Product | None, theirs: Product | None) -> bool:
            pair = self.pair(ours, theirs)
            return ours is theirs is None or (pair is not None and not pair.wrong.any())

        for old in (old for old in (user.inputs if user else ()) if old and old in self.vanished):
            ours, theirs = new.step.inputs, old.step.inputs
            if len(ours) == len(theirs) > 1 and all(map(same, ours, theirs)):
                return old
        return None

    def _own_pair(self, new: Product) -> Pair | None:
        if new not in self._own_pairs:
            self._own_pairs[new] = self._best_pair(new)
        return self._own_pairs[new]

    def _best_pair(self, new: Product) -> Pair | None:
        partner = self.partner.get(new.step.op)
        pairs = [pair for old in (partner.products if partner else ()) if (pair := self.pair(new, old))]
        best = min(pairs, key=lambda pair: pair.error, default=None)
        # The diff may have paired it with a look-alike of the op that it replaces.
        if best and best.wrong.any():
            others = (self.pair(new, old) for old in self.vanished)
            return next((pair for pair in others if pair and not pair.wrong.any()), best)
        return best

    def pair(self, new: Product | None, old: Product | None) -> Pair | None:
        if not new or not old or new.array is None or old.array is None:
            return None
        if (new.array.shape, new.array.dtype) != (old.array.shape, old.array.dtype):
            return None
        actual = new.array if old.undefined is None else np.where(old.undefined, old.array, new.array)
        wrong = self.wrong(old.array, actual)
        if new.undefined is not None:
            wrong = wrong | (new.undefined if old.undefined is None else new.undefined & ~old.undefined)
        return Pair(new, old, wrong, relative_error(old.array, actual))

    def wrong(self, expected: Array, actual: Array) -> Array:
        return np.asarray(self.yardstick.wrong("", expected, actual, _SLACK))


def is_constant(op: Op) -> bool:
    return op.name.endswith(("constant", ".const"))


def erased_by(change: Change, before: OpTree, after: OpTree) -> list[Op]:
    """The outermost ops that a change erased or folded away, without the constants that went with them."""
    if change.how not in ("folded", "merged") and not all(is_constant(after.ops[op]) for op in change.after):
        return []
    ops = dict.fromkeys(before.ops[op] for op in change.before)
    return [op for op in ops if op.parent not in ops and not is_constant(op)]

"""Follows a wrong output back, value by value, to the step whose inputs are still right."""

from dataclasses import dataclass

import numpy as np

from workbench.execute.recording import Product, Step, StepRecorder
from workbench.ir.attributes import Array
from workbench.ir.tree import Op, OpTree
from workbench.ir_diff.model import Diff
from workbench.localize.oracle.tolerance import Yardstick, relative_error

#: Intermediate values have no float64 yardstick of their own, so only a gross error counts.
_SLACK = 8


@dataclass(frozen=True, eq=False)
class Divergence:
    op: Op
    #: The op that last wrote a wrong element, if the wrong value is a buffer.
    store: int | None
    #: Relative errors: of its output, and the largest among its inputs.
    error: float
    inherited: float
    #: The new ops between it and the values that are known to be right. One of them may be at fault instead.
    unjudged: tuple[Op, ...] = ()


@dataclass(frozen=True, eq=False)
class _Pair:
    new: Product
    old: Product
    wrong: Array
    error: float


class ValueMatcher:
    """Pairs the values of a wrong run with those of the right run of the stage before."""

    def __init__(
        self, old: StepRecorder, new: StepRecorder, old_tree: OpTree, diff: Diff, yardstick: Yardstick
    ) -> None:
        self.old, self.new = old, new
        self._own_pairs: dict[Product, _Pair | None] = {}
        self.yardstick = Yardstick(yardstick.arithmetic, yardstick.fixed)
        self.changed = diff.right_status
        kept = {right: left for left, right in diff.matching.items()}
        self.vanished = [
            p for op, step in old.steps.items() if op.id not in diff.matching for p in step.products
        ]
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
        sinks = [
            step for step in self.new.steps.values() if step.op.name.endswith(("return", "print", "call"))
        ]
        wrong = [
            pair
            for step in sinks
            if not step.op.results
            for pair in self._wrong_inputs(step, self.partner.get(step.op), [])
        ]
        if len(self.new.final) == len(self.old.final):
            finals = (self._pair(new, old) for new, old in zip(self.new.final, self.old.final, strict=True))
            wrong += [pair for pair in finals if pair and pair.wrong.any()]
        pair = None
        unjudged: list[Step] = []
        wrong = wrong or [pair for step in sinks if not step.op.results for pair in self._mixed_up(step)]
        while wrong:
            pair, unjudged = min(wrong, key=lambda pair: pair.new.step.order), []
            wrong = self._wrong_inputs(pair.new.step, pair.old.step, unjudged)
        if pair is None:
            return None
        step, writers = pair.new.step, pair.new.writers
        inherited = [found.error for new in step.inputs if new and (found := self._own_pair(new))]
        store = int(writers[pair.wrong][0]) if writers is not None else -1
        return Divergence(
            step.op,
            store if store >= 0 else None,
            pair.error,
            max(inherited, default=0),
            tuple(dict.fromkeys(s.op for s in sorted(unjudged, key=lambda s: s.order))),
        )

    def _wrong_inputs(self, step: Step, partner: Step | None, unjudged: list[Step]) -> list[_Pair]:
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
            pair = self._own_pair(new) or self._pair(new, slot or self._made_alike(new, partner))
            if pair is None:
                pending += [(earlier, None) for earlier in new.step.inputs]
                unjudged += [new.step] * bool(new.step.inputs)
            elif pair.wrong.any():
                found.append(pair)
        return found

    def _mixed_up(self, sink: Step) -> list[_Pair]:
        """The wrong inputs that come from a changed op, and look right because it had them as other results."""
        partner = self.partner.get(sink.op)
        if not partner or len(partner.inputs) != len(sink.inputs):
            return []
        return [
            pair
            for pair in map(self._pair, sink.inputs, partner.inputs)
            if pair and pair.wrong.any() and len(pair.old.step.op.results) > 1
            if any(op.id in self.changed for op in pair.new.step.op.walk())
        ]

    def _made_alike(self, new: Product, user: Step | None) -> Product | None:
        """The vanished input of `user` that was computed from the very values that `new` is computed from."""

        def same(ours: Product | None, theirs: Product | None) -> bool:
            pair = self._pair(ours, theirs)
            return ours is theirs is None or (pair is not None and not pair.wrong.any())

        for old in (old for old in (user.inputs if user else ()) if old and old in self.vanished):
            ours, theirs = new.step.inputs, old.step.inputs
            if len(ours) == len(theirs) > 1 and all(map(same, ours, theirs)):
                return old
        return None

    def _own_pair(self, new: Product) -> _Pair | None:
        if new not in self._own_pairs:
            self._own_pairs[new] = self._best_pair(new)
        return self._own_pairs[new]

    def _best_pair(self, new: Product) -> _Pair | None:
        partner = self.partner.get(new.step.op)
        pairs = [pair for old in (partner.products if partner else ()) if (pair := self._pair(new, old))]
        best = min(pairs, key=lambda pair: pair.error, default=None)
        # The diff may have paired it with a look-alike of the op that it replaces.
        if best and best.wrong.any():
            others = (self._pair(new, old) for old in self.vanished)
            return next((pair for pair in others if pair and not pair.wrong.any()), best)
        return best

    def _pair(self, new: Product | None, old: Product | None) -> _Pair | None:
        if not new or not old or (new.array.shape, new.array.dtype) != (old.array.shape, old.array.dtype):
            return None
        actual = new.array if old.undefined is None else np.where(old.undefined, old.array, new.array)
        wrong = np.asarray(self.yardstick.wrong("", old.array, actual, _SLACK))
        return _Pair(new, old, wrong, relative_error(old.array, actual))

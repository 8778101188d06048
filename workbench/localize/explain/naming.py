"""Chooses the ops that a wrong result is shown at, from what the values say and what the pass changed."""

from collections.abc import Sequence
from dataclasses import dataclass

from workbench.execute.model import Fault
from workbench.ir.tree import Op, OpTree
from workbench.ir_diff.model import Change, Diff
from workbench.localize.explain import op_wording
from workbench.localize.explain.divergence import Divergence, erased_by, is_constant
from workbench.localize.explain.places import Places
from workbench.localize.explain.trail import FreshRead, Trail
from workbench.localize.model import Place

#: A pass that made no more changes than this has them listed.
FEW_CHANGES = 3


@dataclass(frozen=True)
class Located:
    places: tuple[Place, ...] = ()
    evidence: tuple[str, ...] = ()
    unchecked: tuple[str, ...] = ()
    #: A read of fresh memory, if its op was found.
    fault: Fault | None = None

    def __add__(self, other: "Located") -> "Located":
        shown = {place.ref for place in self.places}
        return Located(
            self.places + tuple(place for place in other.places if place.ref not in shown),
            self.evidence + other.evidence,
            self.unchecked + other.unchecked,
            self.fault or other.fault,
        )


class Naming:
    """For the pass from stage `right` to stage `wrong`."""

    def __init__(self, places: Places, right: int, wrong: int) -> None:
        self.places, self.right, self.wrong = places, right, wrong
        self.diff = places.lineage.diff(right, wrong)
        self.before, self.after = (
            ir and ir.tree for ir in (places.trace.stages[stage].ir for stage in (right, wrong))
        )
        is_known = self.diff.method == "structural"
        self.changes = (
            _real_changes(self.diff, self.before, self.after)
            if is_known and self.before and self.after
            else []
        )

    @property
    def is_one_op(self) -> bool:
        """Whether the pass changed a single plain op, which values could only confirm."""
        if len(self.changes) != 1 or not self.before or not self.after:
            return False
        old, new = self.changes[0].before, self.changes[0].after
        ops = [*(self.before.ops[op] for op in old), *(self.after.ops[op] for op in new)]
        return (
            len(old) <= 1 and len(new) <= 1 and not any(op.regions and op.dialect != "linalg" for op in ops)
        )

    def few_changes(self) -> Located:
        """What the pass changed, if that is little enough to list."""
        if not 0 < len(self.changes) <= FEW_CHANGES:
            return Located()
        found = Located()
        for change in self.changes:
            if gone := self._gone(change):
                found += Located(tuple(self.places.of("removed", self.right, gone.id)))
            else:
                found += Located(tuple(self.places.of("changed", self.wrong, change.after[0])))
        return found + Located(evidence=(op_wording.all_changes(self.changes),))

    def only_change(self, changes: Sequence[Change] | None = None) -> Located:
        """The op of the one change, if there is just one."""
        changes = self.changes if changes is None else changes
        if len(changes) != 1:
            return Located()
        if gone := self._gone(changes[0]):
            return self.erased(gone)
        return Located(tuple(self.places.with_origin(self.wrong, changes[0].after[0])))

    def erased(self, op: Op) -> Located:
        """It, and the ops that fed it and are gone too: a wrong fact about any of them may have folded it."""
        gone = [op]
        for user in gone:
            for maker in (value.owner for value in user.operands if isinstance(value.owner, Op)):
                if maker.id not in self.diff.matching and not is_constant(maker) and maker not in gone:
                    gone.append(maker)
            del gone[1 + FEW_CHANGES :]
        found = self.places.of("op", self.right, op.id)
        for each in gone[1:]:
            found += self.places.of("went with it", self.right, each.id)
        return Located(tuple(found), (op_wording.op_is_gone(op, self.right),))

    def divergence(self, found: Divergence, trail: Trail | None) -> Located:
        step = found.op
        if found.gone:
            instead = "in its place" if is_constant(step) else "first wrong"
            return self.erased(found.gone) + self._shown(instead, step.id)
        if trail and trail.store and trail.store.parent is step.parent:
            step = trail.store  # Among branches, the last store in the text need not be the last that ran.
        # A loop nest is wrong as a whole. If the pass changed one op in it, that is the one to read.
        inside = {op.id for op in step.walk()}
        old_inside = {op.id for op in found.pair.old.step.op.walk()}
        within = [c for c in self.changes if (c.after[0] in inside if c.after else c.before[0] in old_inside)]
        named = self.only_change(within)
        if not named.places or (
            named.places[0].ref.op == step.id and named.places[0].ref.stage == self.wrong
        ):
            named, is_around = Located(tuple(self.places.with_origin(self.wrong, step.id))), False
        else:
            named, is_around = named + self._shown("inside", step.id), True
        sentence = op_wording.first_wrong(step, found, is_around)
        if found.overtaken:
            sentence = op_wording.other_order(step, found.overtaken)
            named += self._shown("now before it", found.overtaken.id)
        named += Located(evidence=(sentence,))
        named += self._trail(trail) if trail else self._shown("store", found.store)
        for op in found.unjudged[:FEW_CHANGES]:
            named += self._shown("feeds it", op.id)
        return named

    def fresh_read(self, read: FreshRead) -> Located:
        allocation = read.allocation.id if read.allocation else None
        message = f"{read.load.name} reads memory that nothing has written"
        fault = Fault("uninitialised", message, read.load.id, allocation)
        named = Located(tuple(self.places.with_origin(self.wrong, read.load.id)), fault=fault)
        return named + self._shown("allocation", allocation)

    def _trail(self, trail: Trail) -> Located:
        found = Located(evidence=tuple(op_wording.trail(trail, self._mention, self.right, self.wrong)))
        for role, op in (("store", trail.store), ("load", trail.load), ("written by", trail.writer)):
            found += self._shown(role, op.id if op else None)
        if trail.old_store and not trail.store:
            found += Located(tuple(self.places.of("lost store", self.right, trail.old_store.id)))
        return found

    def _mention(self, stage: int, op: Op) -> str:
        line = self.places.of("", stage, op.id)[0].line
        return f"the {op.name} on line {line}" if line else f"a {op.name}"

    def _shown(self, role: str, op: int | None) -> Located:
        return Located(tuple(self.places.of(role, self.wrong, op)))

    def _gone(self, change: Change) -> Op | None:
        """The op that was erased or folded away, and not the constants and casts that went with it."""
        assert self.before and self.after
        ops = erased_by(change, self.before, self.after)
        ops = ops or [self.before.ops[op] for op in change.before if not change.after]
        return max(ops, key=lambda op: (bool(op.regions), op.id), default=None)


def _real_changes(diff: Diff, before: OpTree, after: OpTree) -> list[Change]:
    """Without constants that were only moved or merged, or that came or went with another change."""

    def is_noise(change: Change) -> bool:
        ops = [after.ops[op] for op in change.after] or [before.ops[op] for op in change.before]
        if change.how == "merged":
            ops = [before.ops[op] for op in change.before]
        return all(map(is_constant, ops)) and (
            change.kind in ("moved", "added", "removed") or change.how == "merged"
        )

    return [change for change in diff.changes if not is_noise(change)] or list(diff.changes)

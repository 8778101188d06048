"""Turns a matching into a list of changes."""

from collections.abc import Iterator

from workbench.ir_diff.details import details
from workbench.ir_diff.model import Change, ChangeKind, Detail, Replacement
from workbench.ir_diff.replacements import Group
from workbench.ir_diff.summary import describe
from workbench.ir_diff.values import Correspondence


def list_changes(found: Correspondence, groups: list[Group]) -> tuple[Change, ...]:
    """In the order of the text."""
    forward = found.matching.forward
    places, place = [], 0
    for a, b in enumerate(forward):
        place = b if b >= 0 and a not in found.matching.moved else place
        places.append(place)

    def order(change: Change) -> tuple[int, int]:
        if change.after and change.how in (None, "rewritten"):
            return min(change.after), 0
        return places[change.before[0]], change.before[0]

    return tuple(sorted(_changes(found, groups), key=order))


def _changes(found: Correspondence, groups: list[Group]) -> Iterator[Change]:
    left, right, matching = found.left, found.right, found.matching

    def change(
        kind: ChangeKind,
        before: tuple[int, ...],
        after: tuple[int, ...],
        ways: tuple[Detail, ...] = (),
        how: Replacement | None = None,
    ) -> Change:
        lines = left.line(before[0]) if before else None, right.line(after[0]) if after else None
        return Change(kind, before, after, describe(found, how or kind, before, after), *lines, ways, how)

    for a, b in found.op_pairs():
        if a.id in matching.moved:
            yield change("moved", (a.id,), (b.id,))
        if ways := tuple(details(a, b, found)):
            yield change("modified", (a.id,), (b.id,), ways)
    for group in groups:
        yield change("replaced", group.before, group.after, how=group.how)
    replaced, heirs = {a for g in groups for a in g.before}, {b for g in groups for b in g.after}
    for ops in _nests(
        left.parents, [a for a, b in enumerate(matching.forward) if b < 0 and a not in replaced]
    ):
        yield change("removed", ops, ())
    for ops in _nests(
        right.parents, [b for b, a in enumerate(matching.backward) if a < 0 and b not in heirs]
    ):
        yield change("added", (), ops)


def _nests(parents: list[int], ops: list[int]) -> list[tuple[int, ...]]:
    """Each outermost op, followed by the ops inside it."""
    nests: list[list[int]] = []
    homes: dict[int, list[int]] = {}
    for op in ops:
        if parents[op] not in homes:
            nests.append([])
        homes[op] = homes.get(parents[op], nests[-1])
        homes[op].append(op)
    return [tuple(nest) for nest in nests]

"""The diff of two modules: match the ops, name the changes, lay out the text."""

from collections.abc import Sequence
from dataclasses import replace

from workbench.ir.snapshot import Snapshot
from workbench.ir_diff.changes import list_changes
from workbench.ir_diff.matching import Matching
from workbench.ir_diff.model import Change, ChangeKind, Diff, Hints, Method
from workbench.ir_diff.patch import make_patch, print_side
from workbench.ir_diff.replacements import Replacements
from workbench.ir_diff.rows import lay_out
from workbench.ir_diff.side import Side, lines_of
from workbench.ir_diff.summary import summarize
from workbench.ir_diff.values import Correspondence


def diff(before: Snapshot, after: Snapshot, hints: Hints | None = None) -> Diff:
    """What changed, apart from names, aliases and locations.

    `hints` gives, for ops of `after`, the ops of `before` that they are known to come from.
    """
    unread = [name for name, side in (("left", before), ("right", after)) if side.tree is None]
    tokens = bool(unread)
    matching = Matching(
        Side(before, tokens=tokens), Side(after, tokens=tokens), {} if tokens else hints or {}
    )
    found = Correspondence(matching)
    changes = list_changes(found, Replacements(found).groups())
    result = Diff(
        "tokens" if tokens else "structural",
        summarize(found, changes),
        lay_out(found, changes),
        make_patch(found, changes),
        changes,
        notes=_notes(before, after),
    )
    if tokens:
        which = "Both sides are" if len(unread) == 2 else f"The {unread[0]} side is"
        return replace(
            result, reason=f"{which} text only, so tokens were compared, apart from names and aliases."
        )
    return replace(
        result,
        matching=dict(matching.pairs()),
        sources=_sources(matching, changes) | {b: (a,) for b, a in found.wrappers.items()},
        left_status={a: change.kind for change in _by_rank(changes) for a in change.before},
        right_status={
            b: change.kind
            for change in _by_rank(changes)
            for b in change.after
            if change.how in (None, "rewritten", "fused") or matching.backward[b] < 0
        },
    )


def normal_form(module: Snapshot, method: Method) -> str:
    """A text that is equal for two modules exactly if a diff by this method should be empty."""
    if method == "text":
        return "".join(f"{line}\n" for line in lines_of(module.constants.by_content(module.text)))
    return print_side(Side(module, tokens=method == "tokens"))


def _by_rank(changes: Sequence[Change]) -> list[Change]:
    """Where several changes name an op, the last of these gives its status."""
    ranks: list[ChangeKind] = ["moved", "replaced", "modified", "added", "removed"]
    return sorted(changes, key=lambda change: ranks.index(change.kind))


def _sources(matching: Matching, changes: Sequence[Change]) -> dict[int, tuple[int, ...]]:
    left, right = matching.left, matching.right
    sources: dict[int, tuple[int, ...]] = {}
    for change in changes:
        if change.how and (
            change.how != "folded" or (change.after and matching.backward[change.after[0]] < 0)
        ):
            among = set(change.before)
            outermost = tuple(
                a for a in change.before if left.parents[a] not in among or a == change.before[0]
            )
            sources.update({b: sources[b] + outermost if b in sources else outermost for b in change.after})
    # An op in a new body that looks like just one old op is a copy of it: unrolled, inlined or tiled.
    for old, new in (
        ((left.signatures, right.signatures), (left.contexts[2], right.contexts[2])) if changes else ()
    ):
        originals: dict[int, int] = {}
        for a, key in enumerate(old):
            originals[key] = -1 if key in originals else a
        for b, key in enumerate(new):
            unknown = matching.backward[b] < 0 and b not in sources and b not in matching.hints
            if unknown and right.ops[b].operands and originals.get(key, -1) >= 0:
                sources[b] = (originals[key],)
    return sources


def _notes(before: Snapshot, after: Snapshot) -> tuple[str, ...]:
    if before.complete and after.complete:
        return ()
    return ("The data of some constants is not in the text, so a change inside them cannot be seen.",)

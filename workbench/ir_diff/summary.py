"""Puts changes into words: one at a time, and a whole pass in a line."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from workbench.ir_diff.model import Change
from workbench.ir_diff.side import Side
from workbench.ir_diff.values import Correspondence

MAX_NAMES = 2
MAX_CLAUSES = 3
_ENDINGS = {"merged": "merged with duplicates", "folded": "folded away"}


def describe(found: Correspondence, verb: str, before: Sequence[int], after: Sequence[int]) -> str:
    if verb in ("moved", "modified"):
        return f"{found.right.ops[after[0]].name} {verb}"
    old, new = _tally(_names(found.left, before), ones=False), _tally(_names(found.right, after), ones=False)
    if verb in ("added", "removed"):
        return f"{old or new} {verb}"
    if verb == "merged":
        return f"{old} merged with a duplicate"
    link = {"rewritten": "replaced by", "fused": "fused into", "folded": "folded to"}[verb]
    return f"{old} {link} {new or 'a block argument'}"


def summarize(found: Correspondence, changes: Sequence[Change]) -> str:
    """The largest few kinds of change. What only follows from another change comes last."""
    if not changes:
        return "no change"
    old: dict[str, list[str]] = defaultdict(list)
    new: dict[str, list[str]] = defaultdict(list)
    counts: Counter[str] = Counter()
    fused = {change.after[0] for change in changes if change.how == "fused"}
    for change in [change for change in changes if not _is_implicit(found, change)] or changes:
        verb = change.how or change.kind
        if verb in ("moved", "modified") and {change.after[0], found.right.parents[change.after[0]]} & fused:
            continue
        counts[verb] += 1
        old[verb] += _names(found.left, change.before)
        new[verb] += _names(found.right, change.after)
        target = change.after[0] if verb == "fused" else -1
        if (
            target >= 0
            and found.matching.backward[target] >= 0
            and new[verb][-1] in _names(found.left, change.before)
        ):
            old[verb] += _names(found.right, change.after)
    subjects = Counter(
        detail.subject if detail.aspect == "attribute" else detail.aspect
        for change in changes
        for detail in change.details
    )

    def clause(verb: str) -> str:
        if verb == "fused" and set(old[verb]) == set(new[verb]) and len(set(new[verb])) == 1:
            return f"{_tally(old[verb])} fused into {len(new[verb])}"
        if verb in ("fused", "rewritten"):
            return f"{_tally(old[verb])} {'fused into' if verb == 'fused' else 'replaced by'} {_tally(new[verb])}"
        if verb == "modified" and len(subjects) <= MAX_NAMES and "text" not in subjects:
            return f"{_tally(old[verb])} modified ({', '.join(subjects)})"
        return f"{_tally(old[verb] or new[verb])} {_ENDINGS.get(verb, verb)}"

    def weight(verb: str) -> float:
        knock_on = verb == "modified" and set(subjects) == {"operand"}
        size = max(len(old[verb]), len(new[verb]))
        return 0 if knock_on else size * (4 if verb in ("fused", "rewritten") else 1)

    verbs = sorted(counts, key=weight, reverse=True)
    rest = sum(counts[verb] for verb in verbs[MAX_CLAUSES:])
    more = [f"{rest} more change{'s' * (rest > 1)}"] if rest else []
    return "; ".join([*map(clause, verbs[:MAX_CLAUSES]), *more])


def _is_implicit(found: Correspondence, change: Change) -> bool:
    """Whether it is only about terminators that the text leaves out, such as the `affine.yield` of a new loop."""
    ops = [
        (side, side.ops[op])
        for side, ids in ((found.left, change.before), (found.right, change.after))
        for op in ids
    ]
    return all(op.name.endswith(".yield") and not op.operands and op.id not in side.spans for side, op in ops)


def _names(side: Side, ops: Sequence[int]) -> list[str]:
    """Without what is hidden, and without the insides of an op, unless they are of its own kind: a loop nest."""
    among = set(ops)
    return [
        side.ops[op].name
        for op in ops
        if side.parents[op] not in among
        or (op in side.spans and side.ops[op].name == side.ops[side.parents[op]].name)
    ]


def _tally(names: Iterable[str], *, ones: bool = True) -> str:
    counts = Counter(names).most_common()
    parts = [f"{count} {name}" if ones or count > 1 else name for name, count in counts]
    if len(counts) > MAX_NAMES + 1:
        parts[MAX_NAMES:] = [f"{sum(count for _, count in counts[MAX_NAMES:])} other ops"]
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))

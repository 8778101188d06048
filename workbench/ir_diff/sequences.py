"""Aligns two sequences in about linear time, however much they repeat."""

from bisect import bisect_left
from collections.abc import Hashable, Iterable, Sequence

Pair = tuple[int, int]

#: Myers' search takes its best path so far after this many edits, and starts afresh from there.
MAX_EDITS_PER_SEARCH = 48
#: How many times the gaps between unique items are searched for items that are unique in the gap.
MAX_ANCHOR_DEPTH = 4


def align(left: Sequence[Hashable], right: Sequence[Hashable], depth: int = 0) -> list[Pair]:
    """The places of equal items, rising on both sides: a patience diff, with Myers' between its anchors."""
    shorter = min(len(left), len(right))
    head = tail = 0
    while head < shorter and left[head] == right[head]:
        head += 1
    while tail < shorter - head and left[-1 - tail] == right[-1 - tail]:
        tail += 1
    left_end, right_end = len(left) - tail, len(right) - tail
    pairs = [(i, i) for i in range(head)]
    if head < left_end and head < right_end:
        middle = _align_middle(left[head:left_end], right[head:right_end], depth)
        pairs += [(head + i, head + j) for i, j in middle]
    return pairs + [(left_end + i, right_end + i) for i in range(tail)]


def unique_pairs(left: Iterable[tuple[int, Hashable]], right: Iterable[tuple[int, Hashable]]) -> list[Pair]:
    """The numbers of the items whose key occurs exactly once on each side, in the left side's order."""

    def places(items: Iterable[tuple[int, Hashable]]) -> dict[Hashable, int]:
        found: dict[Hashable, int] = {}
        for number, key in items:
            found[key] = -1 if key in found else number
        return found

    others = places(right)
    return [(i, j) for key, i in places(left).items() if i >= 0 and (j := others.get(key, -1)) >= 0]


def heaviest_chain(pairs: Sequence[Pair], weights: Sequence[int] | None = None) -> list[Pair]:
    """Of pairs that rise on the left, the heaviest selection that rises on the right too."""
    runs: list[list[int]] = []  # [first index, end index, weight]
    for index, (_, j) in enumerate(pairs):
        if not index or j != pairs[index - 1][1] + 1:
            runs.append([index, index, 0])
        runs[-1][1] += 1
        runs[-1][2] += weights[index] if weights else 1
    # A staircase: the later a chain ends, the heavier it is.
    ends: list[int] = []
    best: list[tuple[int, int]] = []  # (weight, last run)
    previous = []
    for number, (first, _, weight) in enumerate(runs):
        end = pairs[first][1]
        at = beaten = bisect_left(ends, end)
        total, before = best[at - 1] if at else (0, -1)
        previous.append(before)
        while beaten < len(best) and best[beaten][0] <= total + weight:
            beaten += 1
        ends[at:beaten], best[at:beaten] = [end], [(total + weight, number)]
    chosen, number = [], best[-1][1] if best else -1
    while number >= 0:
        chosen.append(runs[number])
        number = previous[number]
    return [pair for first, end, _ in reversed(chosen) for pair in pairs[first:end]]


def _align_middle(left: Sequence[Hashable], right: Sequence[Hashable], depth: int) -> list[Pair]:
    anchors = heaviest_chain(unique_pairs(enumerate(left), enumerate(right)))
    if not anchors or depth >= MAX_ANCHOR_DEPTH:
        shared = set(left) & set(right)
        ours = [i for i, item in enumerate(left) if item in shared]
        theirs = [j for j, item in enumerate(right) if item in shared]
        if min(len(ours), len(theirs)) > max(MAX_EDITS_PER_SEARCH, 0.75 * max(len(left), len(right))):
            # In unrolled code, an altered item has to keep its place, or all after it slip by a trip.
            return _myers(left, right, substitute=True)
        return [(ours[i], theirs[j]) for i, j in _myers([left[i] for i in ours], [right[j] for j in theirs])]
    pairs: list[Pair] = []
    x = y = 0
    for i, j in (*anchors, (len(left), len(right))):
        if x < i and y < j:
            pairs += [(x + a, y + b) for a, b in align(left[x:i], right[y:j], depth + 1)]
        pairs.append((i, j))
        x, y = i + 1, j + 1
    return pairs[:-1]


#: A path ends at (x, y) with a run of equal items of some length, and has a path before it.
_Path = tuple[int, int, int, "_Path | None"]


def _myers(left: Sequence[Hashable], right: Sequence[Hashable], substitute: bool = False) -> list[Pair]:
    pairs: list[Pair] = []
    x = y = 0
    while x < len(left) and y < len(right):
        furthest = _furthest_path(left, right, x, y, substitute)
        x, y = furthest[:2]
        found: list[Pair] = []
        path: _Path | None = furthest
        while path:
            found += [(path[0] - back, path[1] - back) for back in range(1, path[2] + 1)]
            path = path[3]
        pairs += reversed(found)
    return pairs


def _furthest_path(
    left: Sequence[Hashable], right: Sequence[Hashable], x: int, y: int, substitute: bool
) -> _Path:
    width, height = len(left), len(right)

    def slide(x: int, y: int, before: _Path | None) -> _Path:
        start = x
        while x < width and y < height and left[x] == right[y]:
            x, y = x + 1, y + 1
        return x, y, x - start, before

    paths: list[_Path | None] = [slide(x, y, None)]  # By diagonal.
    for _ in range(MAX_EDITS_PER_SEARCH):
        if any(path[0] >= width or path[1] >= height for path in paths if path):
            break
        longer: list[_Path | None] = []
        for low, level, high in zip(
            [None, None, *paths], [None, *paths, None], [*paths, None, None], strict=True
        ):
            steps = [(low[0] + 1, low[1], low)] if low else []
            steps += [(high[0], high[1] + 1, high)] if high else []
            steps += [(level[0] + 1, level[1] + 1, level)] if level and substitute else []
            longer.append(slide(*max(steps, key=lambda step: step[0])) if steps else None)
        paths = longer
    return max(filter(None, paths), key=lambda path: path[0] + path[1])

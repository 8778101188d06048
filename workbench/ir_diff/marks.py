"""Finds the columns in which two lines differ."""

import re
from collections.abc import Callable, Hashable

from workbench.ir.scan import STRING
from workbench.ir_diff.model import Marks
from workbench.ir_diff.sequences import align
from workbench.ir_diff.statements import NAME

#: What a token means, as tokens to compare. None of them: it is ignored.
Meaning = Callable[[str], list[Hashable]]
#: The meaning and the columns of each token of a line.
_Parts = list[tuple[Hashable, tuple[int, int]]]

# Each size of a shape is a token, so that 4x16 against 64x16 marks the 4 alone.
_TOKEN = re.compile(
    rf"dense_resource<[^<>]*>|//.*|{STRING}|{NAME}|[#!@][\w$.-]+|0x[0-9A-Fa-f]{{4,}}\b"
    r"|\d+(?:\.\d*(?:[eE][-+]?\d+)?)?|(?<=[\d?\]*])x|[A-Za-z_][\w$.]*|\S"
)
#: A line that is longer is marked as a whole.
MAX_MARKED_LINE = 20_000


def tokens(text: str) -> list[str]:
    return _TOKEN.findall(text)


def mark(left: str, right: str, ours: Meaning, theirs: Meaning) -> tuple[Marks, Marks]:
    if max(len(left), len(right)) > MAX_MARKED_LINE:
        alike = [k for t in tokens(left) for k in ours(t)] == [k for t in tokens(right) for k in theirs(t)]
        return ((), ()) if alike else (((0, len(left)),), ((0, len(right)),))
    old = [(key, token.span()) for token in _TOKEN.finditer(left) for key in ours(token[0])]
    new = [(key, token.span()) for token in _TOKEN.finditer(right) for key in theirs(token[0])]
    pairs = _by_position(left, old, right, new) or align([key for key, _ in old], [key for key, _ in new])
    return _runs(left, old, {i for i, _ in pairs}), _runs(right, new, {j for _, j in pairs})


def _by_position(left: str, old: _Parts, right: str, new: _Parts) -> list[tuple[int, int]]:
    """If only values differ. The longest match would show two swapped operands as a comma that moved."""
    if len(old) != len(new):
        return []
    pairs = []
    for index, ((ours, (i, _)), (theirs, (j, _))) in enumerate(zip(old, new, strict=True)):
        if ours == theirs:
            pairs.append((index, index))
        elif not left[i] == right[j] == "%":
            return []
    return pairs


def _runs(line: str, parts: _Parts, kept: set[int]) -> Marks:
    runs: list[tuple[int, int]] = []
    for index, (_, (start, end)) in enumerate(parts):
        if index not in kept:
            joins = runs and not line[runs[-1][1] : start].strip()
            runs.append((runs.pop()[0] if joins else start, end))
    return tuple(runs)

"""How the rules of this pack take their operands. IREE's ops have many, in groups."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from workbench.extend import (
    Evaluator,
    Frame,
    Machine,
    Op,
    Scope,
    Step,
    Unsupported,
    compiles,
    evaluates,
    integers,
    numbers,
    segment_sizes,
    split,
)

#: There is one device and one queue here, so where an op runs does not matter.
_PLACEMENT = ("affinity", "source_affinity", "target_affinity", "execution_affinity")
_STEPS = 12


@dataclass(frozen=True)
class Site:
    """An op that is running."""

    op: Op
    scope: Scope
    frame: Frame

    @property
    def machine(self) -> Machine:
        return self.scope.machine

    @property
    def result_type(self) -> str:
        return self.op.results[0].type

    def __getitem__(self, attribute: str) -> str:
        return self.op.attributes[attribute]

    def run(self, region: int, arguments: Sequence[Any] = ()) -> Sequence[Any]:
        """The operands of the region's terminator."""
        return self.scope.body(self.op.regions[region]).run(self.frame, arguments)

    def ties(self, results: int) -> list[int | None]:
        """For each result, the operand whose storage it takes over."""
        tied = integers(self.op.attributes.get("tied_operands", "[]"))
        return [tied[index] if index < len(tied) and tied[index] >= 0 else None for index in range(results)]


def rule(names: str, operands: str = "", honours: str = "") -> Callable[[Callable[..., Any]], Any]:
    """Register `function(site, *groups)`, which gives the result, or a sequence if there are several.

    `operands` has a letter for each group: `v` is a value, `n` a number, and `_` is left out. `V`, `N` and
    `*` are lists of them, and so are optional operands. `names` and `honours` are separated by blanks.
    """

    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        @compiles(*names.split(), steps=_STEPS, honours=(*_PLACEMENT, *honours.split()))
        def _compile(op: Op, scope: Scope) -> Step:
            values, set_results, sizes = scope.getter(op.operands), scope.setter(op), _sizes(op, operands)

            def step(frame: Frame) -> None:
                groups = zip(operands, split(values(frame), sizes), strict=True)
                given = function(
                    Site(op, scope, frame), *[_taken(*each) for each in groups if each[0] not in "_*"]
                )
                if op.results:
                    set_results(frame, given if isinstance(given, list | tuple) else [given])

            return step

        return function

    return register


def _sizes(op: Op, letters: str) -> list[int]:
    lists = sum(letter in "VN*" for letter in letters)
    if "operandSegmentSizes" in op.properties:
        sizes = segment_sizes(op)
    else:
        each = (len(op.operands) - len(letters) + lists) // max(lists, 1)
        sizes = [each if letter in "VN*" else 1 for letter in letters]
    if len(sizes) != len(letters) or sum(sizes) != len(op.operands) or min(sizes, default=0) < 0:
        raise Unsupported("has other operands than in the versions of IREE that the interpreter knows")
    return sizes


def _taken(letter: str, group: Sequence[Any]) -> Any:
    group = numbers(group, "a size or an offset") if letter in "nN" else group
    return group[0] if letter in "vn" else list(group)


def passes_through(names: str, honours: str = "") -> None:
    """Register ops whose results are their first operands."""

    @evaluates(*names.split(), steps=1, honours=(*_PLACEMENT, *honours.split()))
    def _identity(op: Op, scope: Scope) -> Evaluator:
        count = len(op.results)
        return (lambda first, *_: first) if count == 1 else lambda *values: values[:count]


def opaque(names: str, honours: str = "") -> None:
    """Register ops whose results nothing looks into, such as timepoints: all work is done as it is issued."""

    @evaluates(*names.split(), steps=1, honours=(*_PLACEMENT, *honours.split()))
    def _token(op: Op, scope: Scope) -> Evaluator:
        return lambda *_: None if len(op.results) == 1 else [None] * len(op.results)

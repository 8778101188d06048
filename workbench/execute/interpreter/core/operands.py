"""Reading the operands and attributes that many ops share."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any, TypeVar

from workbench.execute.interpreter.values.model import numbers
from workbench.ir.attributes import integer, integers, items
from workbench.ir.tree import Op, Value

T = TypeVar("T")
DYNAMIC = -(1 << 63)
SLICE = ("static_offsets", "static_sizes", "static_strides")


def split(values: Sequence[T], sizes: Sequence[int]) -> list[Sequence[T]]:
    return [values[end - size : end] for size, end in zip(sizes, accumulate(sizes), strict=True)]


def segment_sizes(op: Op) -> list[int]:
    return integers(op.attributes["operandSegmentSizes"])


def segments(op: Op) -> list[Sequence[Value]]:
    return split(op.operands, segment_sizes(op))


def listed(op: Op, name: str) -> list[int]:
    """An attribute that lists integers. Empty if it is absent."""
    return integers(op.attributes[name]) if name in op.attributes else []


def reassociation(op: Op) -> list[list[int]]:
    return [integers(group) for group in items(op.attributes["reassociation"])]


def mixed(op: Op, *names: str) -> Callable[[Sequence[Any]], list[list[int]]]:
    """Completes lists such as `static_offsets` with the operands that stand for their dynamic entries."""
    lists = [listed(op, name) for name in names]
    holes = [(row, at) for row, entries in enumerate(lists) for at, it in enumerate(entries) if it == DYNAMIC]

    def complete(dynamic: Sequence[Any]) -> list[list[int]]:
        filled, given = list(map(list.copy, lists)), numbers(dynamic, "an offset, size or stride")
        for number, (row, at) in enumerate(holes):
            filled[row][at] = given[number]
        return filled

    return complete


def slice_of(op: Op) -> Callable[[Sequence[Any]], list[list[int]]]:
    return mixed(op, *SLICE)


def constant_integer(value: Value) -> int | None:
    """The number that a value is sure to be."""
    op = value.owner
    if isinstance(op, Op) and op.name in ("arith.constant", "index.constant"):
        return integer(op.attributes["value"])
    return None


def case_name(attribute: str) -> str:
    """The `add` of `#vector.kind<add>`, and the `slt` of `#index<cmp_predicate slt>`."""
    return attribute.rstrip(">").replace("<", " ").split()[-1]

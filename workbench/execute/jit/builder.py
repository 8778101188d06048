"""Makes new ops for a private tree."""

import re
from collections.abc import Callable, Sequence

from workbench.ir.tree import Block, Op, Region, Value
from workbench.ir.types import element_type, is_float, shaped


class Builder:
    """Makes the ops that replace one op. They all get its location."""

    def __init__(self, location: str) -> None:
        self.location = location
        self.ops: list[Op] = []
        self.replaced: dict[Value, Value] = {}

    def op(
        self, name: str, operands: Sequence[Value], type_: str | None = None, /, **attributes: str
    ) -> Value:
        """An op with one result, by default of the type of its last operand."""
        op = Op(name, operands=list(operands), attributes=attributes, location=self.location)
        op.results = [Value("", type_ or operands[-1].type, op)]
        self.ops.append(op)
        return op.results[0]

    def constant(self, value: int | str, type_: str = "index") -> Value:
        literal = f"dense<{value}>" if shaped(type_) else str(value)
        return self.op("arith.constant", [], type_, value=f"{literal} : {type_}")

    def compare(self, predicate: int, left: Value, right: Value) -> Value:
        element = element_type(left.type)
        type_ = re.sub(rf"{element}(?=>?$)", "i1", left.type)
        name = "arith.cmpf" if is_float(element) else "arith.cmpi"
        return self.op(name, [left, right], type_, predicate=f"{predicate} : i64")

    def dim(self, tensor: Value, axis: int) -> Value:
        return self.op("tensor.dim", [tensor, self.constant(axis)], "index")

    def position(self, rank: int) -> list[Value]:
        return [self.op("linalg.index", [], "index", dim=f"{axis} : i64") for axis in range(rank)]

    def loops(self, counts: Sequence[Value], indices: Sequence[Value], body: Sequence[Op]) -> None:
        """A nest of scf.for from 0 to each count, the first outermost."""
        zero, one = self.constant(0), self.constant(1)
        for end, index in zip(reversed(counts), reversed(indices), strict=True):
            region = Region([Block([index], [*body, Op("scf.yield", location=self.location)])])
            body = [Op("scf.for", operands=[zero, end, one], regions=[region], location=self.location)]
        self.ops += body

    def generic(
        self,
        operands: Sequence[Value],
        axes: Sequence[Sequence[int]],
        body: Callable[..., Value],
    ) -> Value:
        """A linalg.generic whose last operand is its output. `axes` are the loops that index each operand."""
        loops = range(max(map(len, axes)))
        names = ", ".join(f"d{loop}" for loop in loops)
        maps = (f"affine_map<({names}) -> ({', '.join(f'd{axis}' for axis in each)})>" for each in axes)
        kinds = (
            f"#linalg.iterator_type<{'parallel' if loop in axes[-1] else 'reduction'}>" for loop in loops
        )
        inner, block = (
            Builder(self.location),
            Block([Value("", element_type(each.type)) for each in operands]),
        )
        yielded = body(inner, *block.arguments)
        block.ops = [*inner.ops, Op("linalg.yield", operands=[yielded], location=self.location)]
        result = self.op(
            "linalg.generic",
            operands,
            indexing_maps=f"[{', '.join(maps)}]",
            iterator_types=f"[{', '.join(kinds)}]",
            operandSegmentSizes=f"array<i32: {len(operands) - 1}, 1>",
        )
        self.ops[-1].regions = [Region([block])]
        return result

"""What is known about the shapes of an op that failed the verifier."""

from dataclasses import dataclass

from workbench.ir.locations import FilePosition, OpRef

#: None stands for a dynamic size.
Shape = tuple[int | None, ...]


def shape_text(shape: Shape) -> str:
    return "x".join("?" if size is None else str(size) for size in shape) or "a scalar"


@dataclass(frozen=True)
class OperandShape:
    index: int
    #: As the stage's text calls it, such as "%arg0".
    name: str
    type: str
    #: None unless it is a ranked tensor, memref or vector.
    shape: Shape | None
    #: The op that gives it, or that has it as a block argument. None if nothing defines it.
    definition: OpRef | None
    #: In words, such as "tensor.empty" or "argument 0 of func.func @main".
    defined_by: str
    #: The line of that op in the stage's text, and in the user's input.
    line: int | None = None
    source: FilePosition | None = None
    #: What this pass did to it, as a clause. Empty if that is unknown.
    change: str = ""


@dataclass(frozen=True)
class ShapeCheck:
    """A shape that does not fit."""

    #: Such as "operand 1" or "the result".
    subject: str
    expected: Shape
    actual: Shape
    #: The dimensions of `actual` that are wrong. All of them if the rank is.
    wrong: tuple[int, ...]
    #: Why that shape is expected, such as "16x64x64 permuted by [1, 0, 2]".
    because: str
    #: Whether `expected` is only a lower bound.
    at_least: bool = False

    def sentence(self) -> str:
        if len(self.expected) != len(self.actual):
            where = f"the rank is {len(self.actual)}, not {len(self.expected)}"
        elif len(self.wrong) == 1:
            where = f"dimension {self.wrong[0]} is wrong"
        else:
            where = f"dimensions {', '.join(map(str, self.wrong[:-1]))} and {self.wrong[-1]} are wrong"
        expected = f"{'at least ' * self.at_least}{shape_text(self.expected)}"
        return (
            f"For {self.subject}, {expected} was expected ({self.because}) "
            f"and {shape_text(self.actual)} found: {where}."
        )


@dataclass(frozen=True)
class ShapeExplanation:
    ref: OpRef
    name: str
    operands: tuple[OperandShape, ...]
    results: tuple[str, ...]
    #: Empty if the shapes fit, or no rule knows this op.
    checks: tuple[ShapeCheck, ...] = ()

    def sentences(self) -> tuple[str, ...]:
        lines = [check.sentence() for check in self.checks]
        for operand in self.operands:
            places = ([f"line {operand.line}"] if operand.line else []) + (
                [f"from {operand.source}"] if operand.source else []
            )
            where = f" ({', '.join(places)})" if places else ""
            change = f"; {operand.change}" if operand.change else ""
            lines.append(
                f"Operand {operand.index}, {operand.name}, is {operand.type}, "
                f"defined by {operand.defined_by}{where}{change}."
            )
        return tuple(lines)

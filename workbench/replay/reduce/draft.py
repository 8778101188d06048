"""A module on its way down, with its inputs, and the measure by which it must get smaller."""

import math
import re
from dataclasses import dataclass, replace
from functools import cached_property

from workbench.ir.attributes import Array
from workbench.ir.constants import Constants, references
from workbench.ir.parser import parse_generic
from workbench.ir.scan import ParseError
from workbench.ir.snapshot import Snapshot, Structure
from workbench.ir.tree import Op, OpTree, Value
from workbench.ir.types import shaped
from workbench.localize.model import Checks

#: An integer in an attribute: not part of a name, a float or a shape.
INTEGER = re.compile(r"(?<![\w.#!@-])\d{1,19}(?![\w.])")


@dataclass(frozen=True, eq=False)
class Draft:
    #: In generic form, with its constants by name. Invalid input that has no op tree is as the user wrote it.
    text: str
    constants: Constants
    entry: str | None = None
    #: One for each argument of the entry. None if it is not run.
    inputs: tuple[Array, ...] | None = None
    #: The functions that a driver calls. They keep their signatures.
    called: frozenset[str] = frozenset()
    #: The ops whose custom form hides their body, such as `linalg.matmul`. A change in there would be lost.
    sealed: frozenset[str] = frozenset()
    #: The ids of the ops that the finding points to. An edit loses them.
    blamed: tuple[int, ...] = ()

    @cached_property
    def tree(self) -> OpTree | None:
        """Only to read. An edit parses its own."""
        try:
            return parse_generic(self.text)
        except ParseError:
            return None

    @cached_property
    def snapshot(self) -> Snapshot:
        return Snapshot(self.text, self.constants, lambda: Structure(self.text, {}))

    @cached_property
    def open_ops(self) -> list[Op]:
        """The ops that are not inside a sealed one."""
        ops = self.tree.ops if self.tree else ()
        return [op for op in ops if not op.parent or op.parent.name not in self.sealed]

    def checks(self, original: Checks) -> Checks:
        """The draft is its own reference: the user's expected outputs are those of another module."""
        own = replace(original, expect=None, all_stages=False, driver=None)
        return own if self.called else replace(own, entry=self.entry, inputs=self.inputs, script=None)

    @cached_property
    def size(self) -> tuple[int, ...]:
        """Ops first; then blocks, constant data, elements, the numbers that bound loops, and letters."""
        if not self.tree:
            return (self.text.count("\n"),)
        ops = self.tree.ops
        return (
            len(ops) - 1,
            sum(len(region.blocks) for op in ops for region in op.regions),
            sum(self.constants[name].size for name in references(self.text) if name in self.constants),
            sum(elements(value.type) for op in ops for value in defined_by(op)),
            sum(
                int(number)
                for op in ops
                for name in bounds_of(op)
                for number in INTEGER.findall(op.attributes[name])
            ),
            len(self.text),
        )


def defined_by(op: Op) -> list[Value]:
    """Its results, and the arguments of its blocks."""
    return [*op.results, *(a for region in op.regions for block in region.blocks for a in block.arguments)]


def elements(type_: str) -> int:
    found = shaped(type_)
    return math.prod(size or 1 for size in found.shape or ()) if found else 1


def bounds_of(op: Op) -> list[str]:
    """The attributes that may decide how long a loop runs."""
    return [
        name
        for name, text in op.attributes.items()
        if "upperbound" in name.lower() or (name == "value" and re.fullmatch(r"\d+ : (?:index|i\d+)", text))
    ]

"""A module at one moment: the text that users read, and the structure behind it."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

from workbench.ir.constants import Constants
from workbench.ir.parser import parse_generic
from workbench.ir.scan import ParseError
from workbench.ir.spans import Span
from workbench.ir.tree import Op, OpTree


@dataclass(frozen=True)
class Structure:
    #: The generic form, with the locations that the ops had when the pass was done.
    generic: str
    #: The lines of each op in `Snapshot.text`, by op id. An op that the custom form hides is absent.
    spans: Mapping[int, Span]


class Snapshot:
    """All text here names large constants and does not hold them; `source` puts them back.

    `structure` is called at most once, when the tree is first needed. It gives None for text that no
    toolchain can read.
    """

    def __init__(
        self, text: str, constants: Constants, structure: Callable[[], Structure | None] = lambda: None
    ) -> None:
        #: The custom form without locations; the generic form if the IR is invalid.
        self.text = text
        self.constants = constants
        self._load_structure = structure

    @cached_property
    def structure(self) -> Structure | None:
        return self._load_structure()

    @cached_property
    def tree(self) -> OpTree | None:
        try:
            return parse_generic(self.structure.generic) if self.structure else None
        except ParseError:
            return None

    @cached_property
    def digest(self) -> str:
        """Equal for equal text and equal constant data."""
        return hashlib.sha256(self.constants.by_content(self.text).encode(errors="replace")).hexdigest()

    @property
    def complete(self) -> bool:
        """Whether the data of every constant is known."""
        return not self.constants.missing(self.text)

    def source(self) -> str:
        """The whole module in custom form, constants included, for any MLIR tool to read."""
        return self.constants.restore(self.text)

    def span(self, op: Op) -> Span | None:
        """The first and last line of an op in `text`. A hidden op gets those of the op around it."""
        spans = self.structure.spans if self.structure else {}
        return next((spans[at.id] for at in (op, *op.ancestors()) if at.id in spans), None)

    def line(self, op: Op) -> int | None:
        span = self.span(op)
        return span[0] if span else None

    def op_at(self, line: int) -> Op | None:
        """The innermost op that is printed on a line of `text`."""
        if not self.structure or not self.tree:
            return None
        around = [op for op, (first, last) in self.structure.spans.items() if first <= line <= last]
        return self.tree.ops[max(around)] if around else None

"""Finds the line of the user's file on which each op of the input stands."""

import re

from workbench.errors import WorkbenchError
from workbench.ir.locations import file_positions, strip_locations
from workbench.ir.snapshot import Snapshot
from workbench.long_text import has
from workbench.monitor import Monitor
from workbench.toolchain.base import Toolchain
from workbench.toolchain.model import Limits, Source

_LOCATION_ALIAS = re.compile(r"^[ \t]*#[\w$.-]+[ \t]*=[ \t]*loc\(.*$", re.M)


def input_lines(
    toolchain: Toolchain, source: Source, ir: Snapshot, limits: Limits, monitor: Monitor
) -> tuple[int, ...]:
    """By op id; 0 where unknown. MLIR's parser gives an op its line unless the text gives it a location."""
    if isinstance(source.data, bytes) or not ir.tree:
        return ()
    tree = ir.tree
    if has(source.data, "loc("):
        try:
            bare = strip_locations(_LOCATION_ALIAS.sub("", ir.constants.extract_input(source.data)))
            again = toolchain.apply(Source(bare, source.name), (), limits, monitor, ir.constants).ir
        except WorkbenchError:
            return ()
        if not again or not again.tree or len(again.tree.ops) != len(tree.ops):
            return ()
        tree = again.tree
    lines: list[int] = []
    for op in tree.ops:
        positions = file_positions(op.location)
        lines.append(positions[0].line if positions else lines[op.parent.id] if op.parent else 0)
    return tuple(lines)

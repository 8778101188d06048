"""Gives text in generic form a tree, without MLIR."""

from workbench.ir.parser import parse_generic
from workbench.ir.snapshot import Snapshot, Structure
from workbench.ir_diff.statements import read_statements


def from_generic(module: Snapshot) -> Snapshot:
    """The same text with its structure. Raises ParseError if it is not in generic form."""
    tree = parse_generic(module.text)
    ends = dict(read_statements(module.text)[1].values())
    spans = {op.id: (op.line, ends.pop(op.line)) for op in tree.ops if op.line in ends}
    parsed = Snapshot(module.text, module.constants, lambda: Structure(module.text, spans))
    parsed.tree = tree
    return parsed

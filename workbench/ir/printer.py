"""Prints an op tree in generic form, with fresh names, so that an edited tree can go back to MLIR."""

import re
from collections.abc import Iterable

from workbench.ir.scan import quote
from workbench.ir.tree import Block, Op, Value

_BARE = re.compile(r"[A-Za-z_][\w$.]*", re.A)


def print_tree(root: Op, *, locations: bool = False) -> str:
    """The text of `root`. Trees that differ only in names print alike."""
    printer = _Printer(locations)
    printer.name_all(root)
    printer.print_op(root, "")
    return "\n".join(printer.lines) + "\n"


def print_dictionary(entries: Iterable[tuple[str, str]]) -> str:
    def entry(name: str, text: str) -> str:
        key = name if _BARE.fullmatch(name) else quote(name)
        return key if text == "unit" else f"{key} = {text}"

    return "{" + ", ".join(entry(name, text) for name, text in entries) + "}"


class _Printer:
    def __init__(self, locations: bool) -> None:
        self.locations = locations
        self.lines: list[str] = []
        self.values: dict[Value, str] = {}
        self.labels: dict[Block, str] = {}

    def name_all(self, root: Op) -> None:
        for op in root.walk():
            self.define(op.results)
            for region in op.regions:
                for index, block in enumerate(region.blocks):
                    self.labels[block] = f"^bb{index}"
                    self.define(block.arguments)

    def define(self, values: list[Value]) -> None:
        for value in values:
            self.values[value] = f"%{len(self.values)}"

    def names(self, values: list[Value]) -> str:
        return ", ".join(self.values.get(value, "%undefined") for value in values)

    def print_op(self, op: Op, indent: str) -> None:
        text = indent + (f"{self.names(op.results)} = " if op.results else "")
        text += f'"{op.name}"({self.names(op.operands)})'
        if op.successors:
            text += f"[{', '.join(self.labels.get(block, '^undefined') for block in op.successors)}]"
        properties = {name: op.attributes[name] for name in op.properties if name in op.attributes}
        if properties:
            text += f" <{properties.get('') or print_dictionary(properties.items())}>"
        for index, region in enumerate(op.regions):
            self.lines.append(text + (", {" if index else " ({"))
            for block in region.blocks:
                self.print_block(block, indent, is_entry=block is region.blocks[0])
            text = indent + "}"
        if op.regions:
            text += ")"
        if len(op.attributes) > len(properties):
            text += " " + print_dictionary(
                item for item in op.attributes.items() if item[0] not in properties
            )
        results = ", ".join(value.type for value in op.results)
        if len(op.results) != 1 or results.startswith("("):
            results = f"({results})"
        text += f" : ({', '.join(value.type for value in op.operands)}) -> {results}"
        self.lines.append(f"{text} loc({op.location})" if self.locations else text)

    def print_block(self, block: Block, indent: str, is_entry: bool) -> None:
        if block.arguments:
            arguments = ", ".join(f"{self.values[value]}: {value.type}" for value in block.arguments)
            self.lines.append(f"{indent}{self.labels[block]}({arguments}):")
        elif not is_entry or not block.ops:
            self.lines.append(f"{indent}{self.labels[block]}:")
        for op in block.ops:
            self.print_op(op, indent + "  ")

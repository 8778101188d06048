"""Reads MLIR text of any dialect as a tree of statements, for stages that no toolchain can parse.

A statement is a line, with the lines that close its regions. It becomes an `Op` whose operands and
results are the names on it, and whose one attribute is the rest of its tokens. So the matching of op
trees serves for the token diff too.
"""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from workbench.ir.locations import strip_locations
from workbench.ir.scan import MAX_NESTING, STRING, ParseError
from workbench.ir.spans import Span
from workbench.ir.tree import Block, Op, OpTree, Region, Value

TEXT = "text"
NAME = r"[%^][\w$.-]+(?:#\d+)?"
ALIAS_DEFINITION = re.compile(r"([#!][\w$.-]+)\s*=\s*(.*)")
RESULTS = re.compile(r"\s*((?:%[\w$.-]+(?::\d+)?\s*,\s*)*%[\w$.-]+(?::\d+)?)\s*=\s*")

_RESULT = re.compile(r"(%[\w$.-]+)(?::(\d{1,4}))?")
_PART = re.compile(rf"{STRING}|//.*|({NAME})(?=( ?:| ?=(?!=))?)")
_ALIAS_USE = re.compile(rf"{STRING}|[#!][\w$.-]+")
_SPACING = re.compile(rf"({STRING})|(?<=\w)(\s)\s*(?=\w)|\s+")
_OP_NAME = re.compile(r'"?([A-Za-z_][\w$.]*)')
_SYMBOL = re.compile(rf"(?:[\w.]+ )+@({STRING}|[\w$.-]+)|.*?\bsym_name = ({STRING})")
#: The custom form leaves out these dialects.
SHORT_NAMES = {"module": "builtin.module", "return": "func.return", "call": "func.call"}
#: An alias that expands to more than this is known by a digest, so that nested aliases cannot explode.
_MAX_ALIAS_TEXT = 1 << 14


def result_names(declaration: str) -> list[str]:
    """The names by which the results in `%a, %b:2` are used."""
    return [
        f"{name}#{index}" if count else name
        for name, count in _RESULT.findall(declaration)
        for index in range(int(count or 1))
    ]


def read_aliases(lines: list[str]) -> dict[str, str]:
    """What each attribute and type alias stands for."""
    aliases: dict[str, str] = {}
    for line in lines:
        if line.startswith(("#", "!")) and (alias := ALIAS_DEFINITION.match(line)):
            meaning = expand(alias[2].strip(), aliases)
            long = len(meaning) > _MAX_ALIAS_TEXT
            aliases[alias[1]] = (
                hashlib.sha256(meaning.encode(errors="replace")).hexdigest() if long else meaning
            )
    return aliases


def expand(text: str, aliases: Mapping[str, str]) -> str:
    return _ALIAS_USE.sub(lambda use: aliases.get(use[0], use[0]), text) if aliases else text


def read_statements(text: str) -> tuple[OpTree, dict[int, Span]]:
    """The tree, below a root that stands for the file, and the lines of each statement. Never fails."""
    try:
        lines = (strip_locations(text) if "loc(" in text else text).split("\n")
    except ParseError:
        lines = text.split("\n")
    reader = _Reader(read_aliases(lines))
    for number, line in enumerate(lines, 1):
        reader.read(number, line.strip())
    while reader.scopes:
        reader.close(len(lines))
    reader.spans.pop(0, None)
    return OpTree(tuple(reader.ops)), reader.spans


@dataclass
class _Scope:
    op: Op
    shadowed: list[tuple[str, Value | None]] = field(default_factory=list)
    blocks: dict[str, Block] = field(default_factory=dict)
    #: Uses that came before their definition.
    pending: list[tuple[Op, int]] = field(default_factory=list)


class _Reader:
    def __init__(self, aliases: Mapping[str, str]) -> None:
        self.aliases = aliases
        self.ops = [Op("file", 0)]
        self.spans: dict[int, Span] = {}
        self.values: dict[str, Value] = {}
        self.scopes: list[_Scope] = []
        self.tidied: dict[str, str] = {}
        self.open(self.ops[0], [])

    def read(self, number: int, line: str) -> None:
        if not line or line.startswith("//") or (line[0] in "#!" and ALIAS_DEFINITION.match(line)):
            return
        results = RESULTS.match(line)
        body, names = self.split(line[results.end() :] if results else line)
        if line[0] == "^" and names and body.endswith(":"):
            self.label(body, [name for name, _ in names])
            return
        if line[0] == "}" and len(self.scopes) > 1:
            op = self.close(number)
            op.attributes[TEXT] += " " + body
        else:
            op = self.statement(number, line[results.end() :] if results else line, body)
        opens = body.endswith("{") and len(self.scopes) < MAX_NESTING
        is_signature = not results and _SYMBOL.match(line)
        declared = []
        for name, follower in names:
            if name[0] == "^":
                op.successors.append(self.scopes[-1].blocks.setdefault(name, Block()))
            elif is_signature and follower.endswith(":") and (follower == ":" or name not in self.values):
                declared += [name] if opens else []
            elif sum((opens, follower in (":", "=", " ="), name not in self.values)) >= 2:
                declared.append(name)  # Any two of these three signs mean that the line defines the name.
            else:
                self.use(op, name)
        for name in (result_names(results[1]) if results else []) + ([] if opens else declared):
            op.results.append(self.define(Value(name, "", op, len(op.results))))
        if opens:
            self.open(op, declared)

    def split(self, line: str) -> tuple[str, list[tuple[str, str]]]:
        """The line without names, comment and spare blanks; and each name, with a `:` or `=` after it."""
        names = []

        def blank(part: re.Match[str]) -> str:
            if not part[1]:
                return part[0] if part[0][0] == '"' else ""
            names.append((part[1], part[2] or ""))
            return part[1][0]

        body = _PART.sub(blank, line)
        if body not in self.tidied:
            self.tidied[body] = _SPACING.sub(r"\1\2", expand(body, self.aliases))
        return self.tidied[body], names

    def statement(self, number: int, line: str, body: str) -> Op:
        word = _OP_NAME.match(line)
        block = self.scopes[-1].op.regions[-1].blocks[-1]
        op = Op(SHORT_NAMES.get(word[1], word[1]) if word else "line", len(self.ops), number, block=block)
        op.attributes[TEXT] = body
        if body.endswith("{") and (symbol := _SYMBOL.match(line)):
            op.attributes["sym_name"] = symbol[1] or symbol[2]
        block.ops.append(op)
        self.ops.append(op)
        self.spans[op.id] = (number, number)
        return op

    def label(self, body: str, names: list[str]) -> None:
        scope = self.scopes[-1]
        blocks = scope.op.regions[-1].blocks
        if len(blocks) > 1 or blocks[0].ops or blocks[0].arguments:
            block = scope.blocks.get(names[0])
            blocks.append(block if block and not block.parent else Block())
        block = scope.blocks[names[0]] = blocks[-1]
        block.parent = scope.op
        types = [part.strip(":,") for part in body.removesuffix(":").removesuffix(")").split("%")[1:]]
        for name, type_ in zip(names[1:], types, strict=False):
            block.arguments.append(self.define(Value(name, type_, block, len(block.arguments))))

    def use(self, op: Op, name: str) -> None:
        value = self.values.get(name)
        if value is None:
            self.scopes[-1].pending.append((op, len(op.operands)))
        op.operands.append(value or Value(name, ""))

    def define(self, value: Value) -> Value:
        self.scopes[-1].shadowed.append((value.name, self.values.get(value.name)))
        self.values[value.name] = value
        return value

    def open(self, op: Op, arguments: list[str]) -> None:
        block = Block(parent=op)
        op.regions.append(Region([block]))
        self.scopes.append(_Scope(op))
        block.arguments = [
            self.define(Value(name, "", block, at)) for at, name in enumerate(dict.fromkeys(arguments))
        ]

    def close(self, number: int) -> Op:
        scope = self.scopes.pop()
        for op, index in scope.pending:
            name = op.operands[index].name
            if name in self.values:
                op.operands[index] = self.values[name]
            elif self.scopes:
                self.scopes[-1].pending.append((op, index))
            else:  # A fragment: what it never defines is an argument of the file.
                top = scope.op.regions[0].blocks[0]
                op.operands[index] = self.values[name] = Value(name, "", top, len(top.arguments))
                top.arguments.append(self.values[name])
        for name, outer in reversed(scope.shadowed):
            if outer:
                self.values[name] = outer
            else:
                del self.values[name]
        for block in scope.blocks.values():
            if not block.parent:  # The text was cut off before this block.
                block.parent = scope.op
                scope.op.regions[-1].blocks.append(block)
        self.spans[scope.op.id] = (scope.op.line, number)
        return scope.op

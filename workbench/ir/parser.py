"""Reads MLIR's generic form into an op tree. The IR need not pass the verifier."""

import gc
import re
from functools import lru_cache

from workbench.ir.scan import MAX_NESTING, STRING, ParseError, skip_brackets, split_commas, unquote
from workbench.ir.tree import Block, Op, OpTree, Region, Value

_ID = r"[\w$.-]+"
_BLANK = re.compile(r"\s*(?://[^\n]*\s*)*")
_HEAD = re.compile(rf'(?:(%[^="()\n]*)=\s*)?({STRING})\s*\(([^()]*)\)[ \t]*(?:\[([^\[\]]*)\][ \t]*)?')
_RESULT = re.compile(rf"(%{_ID})(?::(\d{{1,6}}))?")
_LABEL = re.compile(rf"\^{_ID}")
_TYPE_WORD = re.compile(r"[!\w][\w$.-]*")
_ALIAS_DEFINITION = re.compile(rf"([#!]{_ID})\s*=\s*([^\n]*)")
_ALIAS_USE = re.compile(rf"{STRING}|[#!]{_ID}")
_NAMED = re.compile(rf"({STRING}|{_ID})\s*(?:=\s*(.*))?", re.S)
_ARGUMENT = re.compile(rf"(%{_ID})\s*:\s*(.*?)(?:\s+loc\(.*)?", re.S)
# What follows the operands of an op without regions, as MLIR prints it. Ops repeat these a lot.
_SIMPLE_TAIL = re.compile(r'([^\n]*?) loc\((unknown|"[^"\\\n]*":\d+:\d+)\)\n')
_MAX_ALIAS_TEXT = 1 << 24

_Attributes = tuple[tuple[str, str], ...]
_Types = tuple[str, ...]


def parse_generic(text: str) -> OpTree:
    """The tree of a module in generic form. Several top-level ops get a module around them."""
    # A tree is many small objects and no garbage. Collecting meanwhile takes longer than the parse.
    collecting = gc.isenabled()
    gc.disable()
    try:
        return _Parser(text).parse_file()
    finally:
        if collecting:
            gc.enable()


def parse_dictionary(body: str) -> _Attributes:
    """The entries of an attribute dictionary, given without its braces."""
    entries = []
    for entry in split_commas(body):
        match = _NAMED.fullmatch(entry)
        if not match or match[2] == "":
            raise ParseError(f"expected 'name = attribute', found {entry[:40]!r}")
        entries.append((unquote(match[1]), match[2] or "unit"))
    return tuple(entries)


class _Scope:
    """The names of one region. A name may be used before its definition."""

    def __init__(self) -> None:
        self.shadowed: list[tuple[str, Value | None]] = []
        self.blocks: dict[str, Block] = {}
        self.pending: list[tuple[Op, int, str]] = []


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.position = 0
        self.line, self.line_position = 1, 0
        self.ops: list[Op] = []
        self.values: dict[str, Value] = {}
        self.scopes = [_Scope()]
        self.aliases: dict[str, str] = {}
        self.tails: dict[str, tuple[_Attributes, _Types, _Types, _Types]] = {}
        self.dictionary = lru_cache(None)(lambda body: parse_dictionary(self.expand(body)))
        self.types = lru_cache(None)(lambda body: tuple(split_commas(self.expand(body))))

    def parse_file(self) -> OpTree:
        top = Block()
        late_aliases = False
        while self.peek():
            if self.text.startswith("{-#", self.position):
                end = self.text.find("#-}", self.position)
                self.position = end + 3 if end >= 0 else len(self.text)
            elif alias := _ALIAS_DEFINITION.match(self.text, self.position):
                self.aliases[alias[1]] = self.expand(alias[2].strip())
                self.position = alias.end()
                late_aliases = bool(self.ops)
            else:
                self.parse_op(top)
        self.close_scope()
        if late_aliases:  # MLIR prints location aliases after the module.
            for op in self.ops:
                op.location = self.expand_location(op.location)
        if len(top.ops) == 1 and top.ops[0].regions:
            top.ops[0].block = None
            return OpTree(tuple(self.ops))
        top.parent = Op("builtin.module", regions=[Region([top])])
        ops = (top.parent, *self.ops)
        for index, op in enumerate(ops):
            op.id = index
        return OpTree(ops)

    def peek(self) -> str:
        """Skip blanks and comments, and give the next character."""
        blank = _BLANK.match(self.text, self.position)
        assert blank
        self.position = blank.end()
        return self.text[self.position : self.position + 1]

    def accept(self, token: str) -> bool:
        self.peek()
        found = self.text.startswith(token, self.position)
        if found:
            self.position += len(token)
        return found

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.error(f"expected {token!r}")

    def error(self, problem: str) -> ParseError:
        return ParseError.at(self.text, self.position, problem)

    def bracketed(self) -> str:
        """The text inside the bracket at the current position."""
        start, self.position = self.position, skip_brackets(self.text, self.position)
        return self.text[start + 1 : self.position - 1]

    def expand(self, text: str) -> str:
        if not self.aliases:
            return text
        room = _MAX_ALIAS_TEXT

        def definition(use: re.Match[str]) -> str:
            nonlocal room
            meaning = self.aliases.get(use[0])
            if meaning is None:
                return use[0]
            room -= len(meaning)
            if room < 0:
                raise self.error(f"aliases expand past the limit of {_MAX_ALIAS_TEXT >> 20} MiB")
            return meaning[4:-1] if meaning.startswith("loc(") else meaning

        return _ALIAS_USE.sub(definition, text)

    def expand_location(self, location: str) -> str:
        return self.expand(location) if "#" in location else location

    def parse_op(self, block: Block) -> None:
        head = _HEAD.match(self.text, self.position)
        if not head:
            raise self.error('expected an op in generic form, such as "dialect.op"(...)')
        self.line += self.text.count("\n", self.line_position, self.position)
        self.line_position, self.position = self.position, head.end()
        op = Op(head[2][1:-1], len(self.ops), self.line, block=block)
        self.ops.append(op)
        block.ops.append(op)
        if head[4]:
            blocks = self.scopes[-1].blocks
            op.successors = [blocks.setdefault(label.strip(), Block()) for label in head[4].split(",")]
        operand_types, result_types = self.parse_tail(op)
        names = head[3].split(",") if head[3].strip() else []
        if len(names) != len(operand_types):
            raise self.error(f"{op.name} has {len(names)} operands but {len(operand_types)} operand types")
        for index, name in enumerate(names):
            name = name.strip().removesuffix("#0")
            value = self.values.get(name)
            if value is None:
                value = Value(name, operand_types[index])
                self.scopes[-1].pending.append((op, index, name))
            op.operands.append(value)
        self.define_results(op, head[1], result_types)

    def parse_tail(self, op: Op) -> tuple[_Types, _Types]:
        """Read all that follows the operands, and give the operand and result types."""
        start = self.position
        simple = _SIMPLE_TAIL.match(self.text, start)
        if simple and (known := self.tails.get(simple[1])):
            op.attributes, op.properties, op.location = dict(known[0]), known[1], simple[2]
            self.position = simple.end()
            return known[2], known[3]
        if self.peek() == "<":
            self.parse_properties(op)
        if self.accept("("):
            op.regions.append(self.parse_region(op))
            while self.accept(","):
                op.regions.append(self.parse_region(op))
            self.expect(")")
        if self.peek() == "{":
            op.attributes.update(self.dictionary(self.bracketed()))
        self.expect(":")
        if self.peek() != "(":
            raise self.error("expected the op's function type")
        operand_types = self.types(self.bracketed())
        self.expect("->")
        result_types = self.types(self.bracketed() if self.peek() == "(" else self.type_text())
        if simple and not op.regions and self.position == simple.end(1):
            self.tails[simple[1]] = (tuple(op.attributes.items()), op.properties, operand_types, result_types)
        if self.accept("loc("):
            self.position -= 1
            op.location = self.expand_location(self.bracketed())
        return operand_types, result_types

    def parse_properties(self, op: Op) -> None:
        body = self.bracketed().strip()
        # An op may print its properties as any attribute. The empty name stands for all of it.
        op.attributes.update(self.dictionary(body[1:-1]) if body.startswith("{") else [("", body)])
        op.properties = tuple(op.attributes)

    def type_text(self) -> str:
        start = self.position
        word = _TYPE_WORD.match(self.text, start)
        if not word:
            raise self.error("expected a type")
        self.position = word.end()
        if self.text.startswith("<", self.position):
            self.bracketed()
        return self.text[start : self.position]

    def define_results(self, op: Op, declaration: str | None, types: _Types) -> None:
        names = []
        for name, count in _RESULT.findall(declaration) if declaration else ():
            names += (
                [f"{name}#{index}" for index in range(min(int(count), len(types) + 1))] if count else [name]
            )
        if names and len(names) != len(types):
            raise self.error(f"{op.name} names {len(names)} results but has {len(types)} result types")
        op.results = [
            Value(names[index] if names else "", type_, op, index) for index, type_ in enumerate(types)
        ]
        for value in op.results:
            self.define(value)

    def define(self, value: Value) -> None:
        key = value.name.removesuffix("#0")
        if key:
            self.scopes[-1].shadowed.append((key, self.values.get(key)))
            self.values[key] = value

    def parse_region(self, parent: Op) -> Region:
        if len(self.scopes) > MAX_NESTING:
            raise self.error(f"regions nest deeper than the limit of {MAX_NESTING}")
        self.expect("{")
        self.scopes.append(_Scope())
        region = Region()
        while (start := self.peek()) != "}":
            if start == "^" or not region.blocks:
                region.blocks.append(self.parse_label() if start == "^" else Block())
                region.blocks[-1].parent = parent
            else:
                self.parse_op(region.blocks[-1])
        if missing := [label for label, block in self.scopes[-1].blocks.items() if block.parent is None]:
            raise self.error(f"block {missing[0]} is not defined in this region")
        self.position += 1
        self.close_scope()
        return region

    def parse_label(self) -> Block:
        label = _LABEL.match(self.text, self.position)
        if not label:
            raise self.error("expected a block name")
        block = self.scopes[-1].blocks.setdefault(label[0], Block())
        if block.parent:
            raise self.error("this block is defined twice")
        self.position = label.end()
        for index, text in enumerate(split_commas(self.bracketed()) if self.peek() == "(" else []):
            argument = _ARGUMENT.fullmatch(text)
            if not argument:
                raise self.error(f"expected '%name: type' in place of {text[:40]!r}")
            block.arguments.append(Value(argument[1], self.expand(argument[2]), block, index))
            self.define(block.arguments[-1])
        self.expect(":")
        return block

    def close_scope(self) -> None:
        """Resolve the uses that came before their definition. What is never defined keeps no owner."""
        scope = self.scopes.pop()
        for op, index, name in scope.pending:
            if name in self.values:
                op.operands[index] = self.values[name]
            elif self.scopes:
                self.scopes[-1].pending.append((op, index, name))
        for name, outer in reversed(scope.shadowed):
            if outer:
                self.values[name] = outer
            else:
                del self.values[name]

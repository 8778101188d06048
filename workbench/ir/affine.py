"""Affine maps and integer sets, parsed from their text."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from operator import add, floordiv, mod, mul
from typing import Any, Literal

from workbench.ir.scan import ParseError

Operator = Literal["+", "*", "floordiv", "ceildiv", "mod"]

#: Deeper expressions are refused, so that code may walk one by recursion.
MAX_DEPTH = 150

_TOKEN = re.compile(r"0x[0-9A-Fa-f]{1,16}|\d{1,20}|[A-Za-z_][\w$.]*|->|[<>=]=|\S", re.A)
_PRODUCTS: dict[str, Operator] = {"*": "*", "floordiv": "floordiv", "ceildiv": "ceildiv", "mod": "mod"}
_APPLY: dict[Operator, Callable[[Any, Any], Any]] = {
    "+": add,
    "*": mul,
    "floordiv": floordiv,
    "ceildiv": lambda left, right: -(-left // right),
    "mod": mod,
}


@dataclass(frozen=True)
class Dimension:
    position: int

    def __str__(self) -> str:
        return f"d{self.position}"


@dataclass(frozen=True)
class Symbol:
    position: int

    def __str__(self) -> str:
        return f"s{self.position}"


@dataclass(frozen=True)
class Binary:
    """As in MLIR, `a - b` is `a + b * -1`."""

    operator: Operator
    left: Expression
    right: Expression

    def __str__(self) -> str:
        left = _operand(self.left, bare=self.operator == "+")
        if self.operator != "+":
            return f"{left} {self.operator} {_operand(self.right)}"
        if isinstance(self.right, int) and self.right < 0:
            return f"{left} - {-self.right}"
        return f"{left} + {_operand(self.right, bare=getattr(self.right, 'operator', '') != '+')}"


Expression = int | Dimension | Symbol | Binary


@dataclass(frozen=True)
class AffineMap:
    dimensions: int
    symbols: int
    results: tuple[Expression, ...]

    def __call__(self, *operands: Any) -> list[Any]:
        """The results for the dimensions, then the symbols. They may be integers or integer arrays."""
        dimensions, symbols = operands[: self.dimensions], operands[self.dimensions :]
        return [evaluate(result, dimensions, symbols) for result in self.results]


@dataclass(frozen=True)
class Constraint:
    """`expression == 0` or `expression >= 0`."""

    expression: Expression
    equality: bool


@dataclass(frozen=True)
class IntegerSet:
    dimensions: int
    symbols: int
    constraints: tuple[Constraint, ...]


@lru_cache(4096)
def affine_map(text: str) -> AffineMap:
    """The parts of `affine_map<(d0)[s0] -> (d0 + s0)>`."""
    parser = _Parser(text)
    dimensions, symbols = parser.head("affine_map", "->")
    return AffineMap(dimensions, symbols, parser.body(lambda: parser.sum(0)[0]))


@lru_cache(1024)
def integer_set(text: str) -> IntegerSet:
    """The parts of `affine_set<(d0)[s0] : (d0 - s0 >= 0)>`."""
    parser = _Parser(text)
    dimensions, symbols = parser.head("affine_set", ":")
    return IntegerSet(dimensions, symbols, parser.body(parser.constraint))


def evaluate(expression: Expression, dimensions: Sequence[Any], symbols: Sequence[Any] = ()) -> Any:
    """The value of an expression, without wrapping. Dividing an integer by zero raises ZeroDivisionError."""
    if isinstance(expression, Binary):
        left, right = (evaluate(side, dimensions, symbols) for side in (expression.left, expression.right))
        return _APPLY[expression.operator](left, right)
    if isinstance(expression, int):
        return expression
    return (dimensions if isinstance(expression, Dimension) else symbols)[expression.position]


def linear(expression: Expression) -> tuple[dict[Dimension | Symbol, int], int] | None:
    """The non-zero coefficients and the constant of a sum of multiples. None for any other expression."""
    if isinstance(expression, int):
        return {}, expression
    if not isinstance(expression, Binary):
        return {expression: 1}, 0
    left, right = linear(expression.left), linear(expression.right)
    if left is None or right is None:
        return None
    if expression.operator == "+":
        sums = {term: left[0].get(term, 0) + right[0].get(term, 0) for term in left[0] | right[0]}
        return {term: factor for term, factor in sums.items() if factor}, left[1] + right[1]
    if expression.operator != "*" or (left[0] and right[0]):
        return None
    (terms, constant), scale = (left, right[1]) if left[0] else (right, left[1])
    return {term: factor * scale for term, factor in terms.items() if scale}, constant * scale


def _operand(expression: Expression, bare: bool = False) -> str:
    return f"({expression})" if isinstance(expression, Binary) and not bare else str(expression)


def _negated(expression: Expression) -> Expression:
    return -expression if isinstance(expression, int) else Binary("*", expression, -1)


class _Parser:
    """Each expression comes with its depth."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = ["", *reversed(_TOKEN.findall(text))]
        self.names: dict[str, Dimension | Symbol] = {}

    def error(self, problem: str) -> ParseError:
        found = repr(self.tokens[-1]) if self.tokens[-1] else "the end"
        return ParseError(f"{problem}, found {found} in {self.text[:80]!r}")

    def accept(self, token: str) -> bool:
        found = self.tokens[-1] == token
        if found:
            self.tokens.pop()
        return found

    def expect(self, *tokens: str) -> None:
        for token in tokens:
            if not self.accept(token):
                raise self.error(f"expected {token!r}")

    def items(self, item: Callable[[], Any], closer: str) -> tuple[Any, ...]:
        found: list[Any] = []
        while not self.accept(closer):
            if found:
                self.expect(",")
            found.append(item())
        return tuple(found)

    def head(self, keyword: str, separator: str) -> tuple[int, int]:
        self.expect(keyword, "<", "(")
        dimensions = self.items(self.name, ")")
        symbols = self.items(self.name, "]") if self.accept("[") else ()
        self.names = {name: Dimension(position) for position, name in enumerate(dimensions)}
        self.names |= {name: Symbol(position) for position, name in enumerate(symbols)}
        self.expect(separator, "(")
        return len(dimensions), len(symbols)

    def body(self, item: Callable[[], Any]) -> tuple[Any, ...]:
        found = self.items(item, ")")
        self.expect(">")
        if self.tokens[-1]:
            raise self.error("expected the end")
        return found

    def name(self) -> str:
        if not self.tokens[-1][:1].isidentifier():
            raise self.error("expected a name")
        return self.tokens.pop()

    def constraint(self) -> Constraint:
        left, _ = self.sum(0)
        relation = self.tokens[-1]
        if relation not in (">=", "<=", "=="):
            raise self.error("expected '>=', '<=' or '=='")
        self.tokens.pop()
        right, _ = self.sum(0)
        if relation == "<=":
            left, right = right, left
        return Constraint(left if right == 0 else Binary("+", left, _negated(right)), relation == "==")

    def limited(self, depth: int) -> int:
        if depth > MAX_DEPTH:
            raise self.error(f"an affine expression nests deeper than the limit of {MAX_DEPTH}")
        return depth

    def sum(self, nesting: int) -> tuple[Expression, int]:
        left, depth = self.product(nesting)
        while self.tokens[-1] in ("+", "-"):
            minus = self.tokens.pop() == "-"
            right, right_depth = self.product(nesting)
            left = Binary("+", left, _negated(right) if minus else right)
            depth = self.limited(max(depth, right_depth + minus) + 1)
        return left, depth

    def product(self, nesting: int) -> tuple[Expression, int]:
        left, depth = self.atom(nesting)
        while self.tokens[-1] in _PRODUCTS:
            operator = _PRODUCTS[self.tokens.pop()]
            right, right_depth = self.atom(nesting)
            left, depth = Binary(operator, left, right), self.limited(max(depth, right_depth) + 1)
        return left, depth

    def atom(self, nesting: int) -> tuple[Expression, int]:
        token = self.tokens[-1]
        if self.accept("-"):
            inner, depth = self.atom(self.limited(nesting + 1))
            return _negated(inner), self.limited(depth + 1)
        if self.accept("("):
            found = self.sum(self.limited(nesting + 1))
            self.expect(")")
            return found
        if token in self.names:
            return self.names[self.tokens.pop()], 0
        if token.isascii() and token[:1].isdigit():
            return int(self.tokens.pop(), 16 if token.startswith("0x") else 10), 0
        raise self.error("expected a dimension, a symbol or a number")

"""Bracket-aware scanning of MLIR text, shared by the parsers."""

import re

from workbench.errors import WorkbenchError

# An escaped quote begins no string. Else each one in an unclosed string would be scanned to the line's end.
STRING = r'"(?<!\\")[^"\\\n]*(?:\\.[^"\\\n]*)*"'
MAX_NESTING = 200

# `->` and the `>=`, `<=` of integer sets are not brackets.
_MARK = re.compile(STRING + r"|->|[<>]= (?=0[,)])|[()\[\]{}<>,]")
_PLAIN = re.compile(r'[^"()\[\]{}<>]*')
_ESCAPE = re.compile(rb"\\([0-9A-Fa-f]{2}|.)", re.S)
OPENERS = frozenset("([{<")
CLOSERS = frozenset(")]}>")


class ParseError(WorkbenchError):
    """Text that is not the MLIR it should be."""

    @classmethod
    def at(cls, text: str, position: int, problem: str) -> "ParseError":
        line = text.count("\n", 0, position) + 1
        found = text[position : position + 40].partition("\n")[0]
        return cls(f"line {line}: {problem}, found {repr(found) if found else 'the end of the line'}")


def skip_brackets(text: str, start: int) -> int:
    """The position after the bracket that closes the one at `start`."""
    depth = 0
    for mark in _MARK.finditer(text, start):
        token = mark[0]
        if token in OPENERS:
            depth += 1
            if depth > MAX_NESTING:
                raise ParseError.at(text, start, f"brackets nest deeper than the limit of {MAX_NESTING}")
        elif token in CLOSERS:
            depth -= 1
            if depth <= 0:
                return mark.end()
    raise ParseError.at(text, start, "this bracket is never closed")


def split_commas(text: str) -> list[str]:
    """The stripped parts of `text` between commas that are outside brackets and strings."""
    if _PLAIN.fullmatch(text):
        return [part.strip() for part in text.split(",")] if text.strip() else []
    parts, depth, start = [], 0, 0
    for mark in _MARK.finditer(text):
        token = mark[0]
        if token in OPENERS:
            depth += 1
        elif token in CLOSERS:
            depth -= 1
        elif token == "," and depth == 0:
            parts.append(text[start : mark.start()].strip())
            start = mark.end()
    parts.append(text[start:].strip())
    return parts


def unquote_bytes(literal: str) -> bytes:
    """The bytes of a string literal, given with its quotes."""

    def unescape(match: re.Match[bytes]) -> bytes:
        code = match[1]
        return bytes([int(code, 16)]) if len(code) == 2 else {b"n": b"\n", b"t": b"\t"}.get(code, code)

    return _ESCAPE.sub(unescape, literal[1:-1].encode(errors="replace"))


def unquote(text: str) -> str:
    """The text of a string literal. A bare word stays as it is."""
    return unquote_bytes(text).decode(errors="replace") if text.startswith('"') else text


def quote(text: str) -> str:
    """`text` as a string literal."""
    plain = (chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:02X}" for b in text.encode())
    return f'"{"".join(plain)}"'

"""Writes aliases out. A dump of one function has none, and must read as it does inside its module."""

import re

from workbench.ir.scan import STRING

_USE = re.compile(rf"{STRING}|(?<![\w%])[#!][\w$.-]*[\w$](?![\w$<])")
_DIALECT_VALUE = re.compile(r"([#!]\w+\.[\w.]+)(<.*>)", re.S)
_LONG_LIST = re.compile(r"\[\n((?>(?: *+[^\]\n].*\n)+)) *\]>")
_MAX_GROWTH = 64 << 20


def on_one_line(text: str) -> str:
    """An attribute that prints a list over several lines indents it in one way as an alias, in another inline."""
    return _LONG_LIST.sub(lambda found: f"[{' '.join(map(str.strip, found[1].splitlines()))}]>", text)


class TooLarge(Exception):
    """Aliases that nest can expand without bound."""


class Aliases:
    def __init__(self) -> None:
        #: For the `<...>` of each dialect attribute or type that has had an alias, its mnemonic.
        self._mnemonics: dict[str, str] = {}

    def expand(self, text: str, definitions: list[str]) -> str:
        """`text` without its uses of the `#name = ...` definitions. Raises TooLarge."""
        meanings: dict[str, str] = {}
        room = _MAX_GROWTH

        def meaning(use: re.Match[str]) -> str:
            nonlocal room
            value = meanings.get(use[0])
            if value is None:
                return use[0]
            room -= len(value)
            if room < 0:
                raise TooLarge
            return value

        for definition in definitions:
            name, _, value = definition.partition(" = ")
            meanings[name] = _USE.sub(meaning, on_one_line(value))
            if dialect := _DIALECT_VALUE.fullmatch(meanings[name]):
                self._mnemonics[dialect[2]] = dialect[1]
        return _USE.sub(meaning, text) if meanings else text

    def with_mnemonics(self, text: str) -> str:
        """Where MLIR would print an alias, it prints `<...>` without its `#dialect.name` if it has none."""
        for body, mnemonic in self._mnemonics.items():
            if body in text:
                first, *rest = text.split(body)
                pieces = [first]
                for piece in rest:
                    pieces += [mnemonic * pieces[-1].endswith((" ", "(", "[", "<")), body, piece]
                text = "".join(pieces)
        return text

"""Writes aliases out, and back in. A dump of one function has none, and must read as it does inside its module."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from workbench.ir.scan import STRING

_USE = re.compile(rf"{STRING}|(?<![\w%])[#!][\w$.-]*[\w$](?![\w$<])")
_DIALECT_VALUE = re.compile(r"([#!]\w+\.[\w.]+)(<.*>)", re.S)
_DIALECT = re.compile(r"[#!]\w+[.<]")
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
        #: The first name of each. MLIR numbers its aliases anew in each dump, which a diff should not show.
        self._names: dict[str, str] = {}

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
            if _DIALECT.match(meanings[name]):
                self._names.setdefault(meanings[name], name)
        return _USE.sub(meaning, text) if meanings else text

    def names(self) -> "Names":
        taken: dict[str, int] = {}
        unique = {}
        for meaning, name in self._names.items():
            taken[name] = taken.get(name, 0) + 1
            unique[meaning] = name if taken[name] == 1 else f"{name}_v{taken[name]}"
        return Names(unique)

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


class Names:
    """The aliases that a log has for the attributes and types of dialects, by what each stands for."""

    def __init__(self, names: Mapping[str, str] | None = None) -> None:
        self._names = dict(names or {})
        self._longest_first = sorted(self._names, key=len, reverse=True)
        self._contracted = lru_cache(4096)(self._contract)

    def contract(self, pieces: Sequence[str]) -> tuple[str, str]:
        """The definitions that a module needs, and its text with the aliases in it."""
        if not self._names:
            return "", "".join(pieces)
        parts = [self._contracted(piece, "") for piece in pieces]
        used = set().union(*(meanings for _, meanings in parts))
        definitions = []
        for meaning in reversed(self._names):  # An alias is defined after those that it uses.
            if meaning in used:
                text, inner = self._contracted(meaning, meaning)
                used |= inner
                definitions.append(f"{self._names[meaning]} = {text}\n")
        return "".join(reversed(definitions)), "".join(text for text, _ in parts)

    def _contract(self, text: str, defined: str) -> tuple[str, frozenset[str]]:
        candidates = list(self._names)[: list(self._names).index(defined)] if defined else self._names
        present = [meaning for meaning in self._longest_first if meaning in text and meaning in candidates]
        if not present:
            return text, frozenset()
        used: set[str] = set()

        def name(found: re.Match[str]) -> str:
            if found[0] not in self._names:
                return found[0]
            used.add(found[0])
            return self._names[found[0]]

        pattern = rf"{STRING}|(?:{'|'.join(map(re.escape, present))})(?![\w$.<])"
        return re.sub(pattern, name, text), frozenset(used)

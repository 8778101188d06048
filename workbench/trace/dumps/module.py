"""The whole module, kept up to date from dumps of its parts."""

import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from workbench.ir.scan import STRING, unquote
from workbench.trace.dumps.split import OPENERS

_NAME = re.compile(r'\s*(?:%[^=\n]*= )?"?([\w.$]+)')
_SYMBOL = re.compile(rf'[^\n@{{(<"]*@({STRING}|[\w$.-]+)')
_SYMBOL_ATTRIBUTE = re.compile(rf"\bsym_name = ({STRING})")
_TOP_LEVEL_START = re.compile(r"^(?=  [^ \]})>^])", re.M)
_LOCAL_NAME = re.compile(rf"{STRING}|[%^][\w$.-]+")
_NUMBERED = re.compile(r"[%^][\w$.-]+")
MODULE = "builtin.module"

#: An op's name and symbol.
Key = tuple[str, str | None]


def key_of(text: str) -> Key:
    """Of the op that `text` begins with."""
    name = _NAME.match(text)
    if not name:
        return "", None
    if text[name.end() : name.end() + 1] == '"':
        # Older versions print all attributes after the regions.
        first, last = text.partition("\n")[0], text.rstrip().rpartition("\n")[2]
        symbol = _SYMBOL_ATTRIBUTE.search(first) or _SYMBOL_ATTRIBUTE.search(last)
    else:
        symbol = _SYMBOL.match(text)
    return MODULE if name[1] == "module" else name[1], unquote(symbol[1]) if symbol else None


@dataclass(frozen=True, eq=False)
class Version:
    """The module at one moment. Versions share their text, or a log of many functions would not fit in memory."""

    pieces: tuple[str, ...]
    edits: list[tuple[int, str]]
    count: int


def pieces_of(version: Version) -> tuple[str, ...]:
    pieces = dict(enumerate(version.pieces[:-1]))
    pieces.update(version.edits[: version.count])
    return (*filter(None, pieces.values()), version.pieces[-1])


@lru_cache(16)
def text_of(version: Version) -> str:
    return "".join(pieces_of(version))


@dataclass(frozen=True)
class _Slot:
    piece: int
    start: int
    end: int
    indent: str


class Module:
    """Its text is held in pieces: the first line, each op of the top level, and the last line."""

    def __init__(self, text: str) -> None:
        self.pieces: list[str] = []
        #: Whether a dump has fitted several ops equally well.
        self.guessed = False
        #: The symbol of the top-level op in which the last dump had its place.
        self.holder: str | None = None
        self.set_whole(text)

    def set_whole(self, text: str) -> None:
        body, last = text, ""
        if key_of(text)[0] == MODULE:
            end = text.rfind("\n", 0, -1) + 1
            body, last = text[:end], text[end:]
        pieces = [*map(sys.intern, _TOP_LEVEL_START.split(body) if last else [body])]
        if len(pieces) == len(self.pieces) and last == self.version.pieces[-1]:
            pieces = [old if alike(old, new) else new for old, new in zip(self.pieces, pieces, strict=True)]
            if pieces == self.pieces:
                return
        self.pieces = pieces
        self.version: Version = Version((*pieces, last), [], 0)
        #: For each op name that was looked for, the pieces that hold such an op, by its symbol.
        self._index: dict[str, dict[str | None, set[int]]] = {}

    def update(self, text: str, is_top: bool) -> bool:
        """Put a dump in its place. Gives whether that place is the top."""
        slot = None if is_top else self._best_slot(text)
        self.holder = key_of(self.pieces[slot.piece])[1] if slot else None
        if slot:
            piece = self.pieces[slot.piece]
            old, new = piece[slot.start : slot.end], _indented(text, slot.indent)
            if new.lstrip().startswith("module") and old.lstrip().startswith(MODULE):
                new = new.replace("module", MODULE, 1)
            if not alike(old, new):
                self._edit(slot.piece, piece[: slot.start] + new + piece[slot.end :])
        elif is_top or key_of(text)[0] == MODULE:
            self.set_whole(text)
            return True
        else:
            self._edit(len(self.pieces), _indented(text, "  "))
        return False

    def is_alike(self, text: str) -> bool:
        """Whether a dump of the top module shows what is here."""
        mine, theirs = [*filter(None, self.pieces)], Module(text).pieces
        return len(mine) == len(theirs) and all(map(alike, mine, theirs))

    def find(self, text: str) -> str | None:
        """What now stands in the place of a dump. None for the top, and for an op that is not there."""
        slot = self._best_slot(text)
        return self._dedented(slot) if slot else None

    def add(self, text: str) -> None:
        """Add an op to the top level, in place of those there that it holds."""
        inside = Module(f"module {{\n{_indented(text, '  ')}}}\n")
        for index, piece in enumerate(self.pieces[1:], 1):
            if piece and inside._slots(key_of(piece)):
                self._edit(index, "")
        self._edit(len(self.pieces), _indented(text, "  "))

    def _edit(self, index: int, piece: str) -> None:
        self.pieces[index : index + 1] = [piece]
        edits = self.version.edits
        edits.append((index, piece))
        self.version = Version(self.version.pieces, edits, len(edits))
        for name, symbols in self._index.items():
            for symbol, *_ in _ops_named(name, piece):
                symbols.setdefault(symbol, set()).add(index)

    def _slots(self, key: Key) -> list[_Slot]:
        name, wanted = key
        if name not in self._index:
            symbols = self._index[name] = {}
            for index, piece in enumerate(self.pieces):
                for symbol, *_ in _ops_named(name, piece):
                    symbols.setdefault(symbol, set()).add(index)
        return [
            _Slot(index, start, end, indent)
            for index in sorted(self._index[name].get(wanted, ()))
            for symbol, start, end, indent in _ops_named(name, self.pieces[index])
            if symbol == wanted
        ]

    def _best_slot(self, text: str) -> _Slot | None:
        """A nested module or an op without a symbol may have namesakes. Take the one that is most like it."""
        key = key_of(text)
        choices: list[_Slot | None] = [*self._slots(key)]
        if key[0] == MODULE:
            choices.append(None)
        if len(choices) <= 1:
            return choices[0] if choices else None
        texts = [self._dedented(slot) if slot else None for slot in choices]
        for feature in (_child_symbols, _lines, _words):
            own = feature(text)
            scores = [
                _overlap(own, self._feature_of_top(feature) if other is None else feature(other))
                for other in texts
            ]
            best = [at for at, score in enumerate(scores) if score == max(scores)]
            choices, texts = [choices[at] for at in best], [texts[at] for at in best]
            if len(choices) == 1:
                break
        self.guessed |= len(choices) > 1
        return choices[0]

    def _feature_of_top(self, feature: Callable[[str], frozenset[str]]) -> frozenset[str]:
        if feature is _child_symbols:
            return frozenset(filter(None, map(_defined, self.pieces[1:])))
        return feature(text_of(self.version))

    def _dedented(self, slot: _Slot) -> str:
        return _cut_out(self.pieces[slot.piece], slot)


@lru_cache(1024)
def _cut_out(piece: str, slot: _Slot) -> str:
    return piece[slot.start : slot.end].removeprefix(slot.indent).replace("\n" + slot.indent, "\n")


@lru_cache(4096)
def _ops_named(name: str, piece: str) -> tuple[tuple[str | None, int, int, str], ...]:
    return tuple(_find_ops(name, piece))


def _find_ops(name: str, piece: str) -> Iterator[tuple[str | None, int, int, str]]:
    """The symbol, start, end and indentation of each op of this name."""
    spelling = r"(?:builtin\.)?module" if name == MODULE else re.escape(name)
    if name.rpartition(".")[2] not in piece:
        return
    for start in re.finditer(rf'^( +)(?:%[^=\n]*= )?"?{spelling}(?![\w.$]).*\n', piece, re.M):
        end, line = start.end(), start[0]
        while line.rstrip().endswith(OPENERS):
            closing = re.compile(rf"^{start[1]}[\]}})>].*\n", re.M).search(piece, end)
            end, line = (closing.end(), closing[0]) if closing else (len(piece), "")
        yield key_of(piece[start.start() : end])[1], start.start(), end, start[1]


def _indented(text: str, indent: str) -> str:
    return indent + text[:-1].replace("\n", "\n" + indent) + "\n"


def alike(old: str, new: str) -> bool:
    """Whether they differ only in names and layout, as an op does when it is printed by itself."""
    return old == new or (
        all(old.count(mark) == new.count(mark) for mark in "%=x") and _renumbered(old) == _renumbered(new)
    )


def _renumbered(text: str) -> list[str]:
    numbers: dict[str, int] = {}

    def number(name: re.Match[str]) -> str:
        return (
            name[0].replace(" ", "\\20")
            if name[0][0] == '"'
            else f"%{numbers.setdefault(name[0], len(numbers))}"
        )

    return _LOCAL_NAME.sub(number, text).split()


def _overlap(left: frozenset[str], right: frozenset[str]) -> float:
    return len(left & right) / len(left | right) if left or right else 1


@lru_cache(4096)
def _defined(text: str) -> str | None:
    return key_of(text)[1] if text[: text.find("\n")].rstrip().endswith("{") else None


@lru_cache(1024)
def _child_symbols(text: str) -> frozenset[str]:
    """The symbols that the op's own children define, which a pass seldom changes."""
    return frozenset(filter(None, map(_defined.__wrapped__, _TOP_LEVEL_START.split(text)[1:])))


@lru_cache(64)
def _lines(text: str) -> frozenset[str]:
    return frozenset(_NUMBERED.sub("%", text).split("\n")[1:])


@lru_cache(64)
def _words(text: str) -> frozenset[str]:
    return frozenset(_NUMBERED.sub("%", text).split())

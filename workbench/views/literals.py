"""Which numbers and strings a public report may show.

A literal is shown if it is small and the input itself spells it out. Once any data is withheld, a number that a
pass made or printed may have come from that data, so it is withheld too.
"""

import re
from collections.abc import Iterable

MOST_ELEMENTS = 16
#: So many different floats may stand in the input one by one. More are weights that were unrolled.
_MOST_FLOATS = 256
_LONGEST_STRING, _LONGEST_WORD, _MOST_POSITIONS = 512, 64, 256
HIDDEN = "…"

_START, _END = r"(?<![\w.%#@^$-])-?", r"(?!\w|\.\d)"
_HEX = r"0x(?:[0-9A-Fa-f]{5,}+|[0-9A-F]{2,}+)"
_FLOAT = re.compile(rf"{_START}(?:{_HEX}|\d++(?:\.\d++(?:[eE][-+]?\d++)?|[eE][-+]?\d++)){_END}")
_ELEMENT = rf"(?:{_HEX}|\d++(?:\.\d*+)?(?:[eE][-+]?\d++)?|true|false|nan|inf)(?!\w)"
_BETWEEN = r"(?: ?: ?[a-z]\w*+)?(?:[\s,\[\]()]|//[^\n]*+)++"
_LIST = rf"{_START}{_ELEMENT}(?:{_BETWEEN}-?{_ELEMENT}){{{MOST_ELEMENTS},}}+"
_BULK = re.compile(rf'"(?:[^"\\\n]++|\\.)*+"?|{_LIST}')
_AFTER_OPERAND = re.compile(r"%[\w#]+ ?\[$")
_WHOLE_DENSE = re.compile(r"dense<([\[(\s]*+)(__elided_\d+__)([\])\s]*+)>")
_INTEGER_DATA = re.compile(r"dense_resource<[^>]*>\s*: [^<]*<[\dx]*([su]?i\d+)>|array<([su]?i\d+): __elided")
_PLAIN_FLOAT = re.compile(r"-?(?:[012]\.0+(?:e\+00)?|5\.0+e-01|0x[7F](?:F[8CF]?|[CE])0*)")
#: As we write an error or a time. MLIR writes a float with seven digits or more.
_ROUGH_FLOAT = re.compile(r"(?:0\.0*\d{1,3}|\d\.\d{1,2}|\d\d\.\d|\d)(?:e[-+]\d+)?")
_WORD = re.compile(r"\w++(?:\.\w++)*+(?:(?<=\d[eE])[-+]\d++)?")
_PLACE = re.compile(r'\A *#\d+ +0x[0-9a-f]+ .*|\A *File ".*", line \d+.*|\.[A-Za-z]+:\d+(?::\d+)?')


class Literals:
    def __init__(self, inputs: Iterable[str], stages: Iterable[str]) -> None:
        """From the text of each input module, and that of all stages."""
        self._names: dict[str, str] = {}
        texts = [self._without_bulk(text) for text in stages]
        given = [self._without_bulk(text) for text in inputs]
        floats = {number for text in given for number in _FLOAT.findall(text)}
        is_unrolled = len(floats) > _MOST_FLOATS
        #: Whether the modules hold data that is not shown, as they may if we have none of them.
        self.withheld = (
            not given or is_unrolled or bool(self._names) or any("dense_resource<" in t for t in texts)
        )
        self._floats = set() if is_unrolled else floats
        kinds = "|".join({a or b for text in texts for a, b in _INTEGER_DATA.findall(text)})
        #: Whether any of that data is of integers.
        self.withholds_integers = bool(kinds)
        self._integers = kinds and re.compile(
            rf"(?<=%c)-?\d+(?=_(?:{kinds})\b)|{_START}\d+(?= : (?:{kinds})\b)"
            rf"|(?<=dense<)[-\d\s,\[\]]++(?=> : [^<]*<[\dx]*(?:{kinds})>)"
        )
        self._given_integers = (
            {n for text in given for n in self._integers.findall(text)} if self._integers else set()
        )

    def _name(self, literal: str) -> str:
        """The same for the same literal, so that a diff still shows which have changed."""
        return self._names.setdefault(literal, f"__elided_{len(self._names) + 1}__") + "\n" * literal.count(
            "\n"
        )

    def _without_bulk(self, text: str) -> str:
        def shown(found: re.Match[str]) -> str:
            literal = found[0]
            if literal[0] == '"':
                is_data = literal.startswith('"0x') and len(literal) > 2 * MOST_ELEMENTS
                if is_data or len(literal) > _LONGEST_STRING or literal.count("\\") > MOST_ELEMENTS:
                    return self._name(literal)
                return re.sub(_LIST, shown, literal)
            # Such as the mask of a shuffle.
            are_positions = _AFTER_OPERAND.search(found.string, max(0, found.start() - 80), found.start())
            return literal if are_positions and literal.count(",") < _MOST_POSITIONS else self._name(literal)

        return _WHOLE_DENSE.sub(
            lambda found: f"dense_resource<{found[2]}>" + "\n" * found[0].count("\n"), _BULK.sub(shown, text)
        )

    def _is_known(self, number: str) -> bool:
        return number in self._floats or bool(_PLAIN_FLOAT.fullmatch(number))

    def in_ir(self, text: str) -> str:
        """Every line stays where it was."""
        if not self.withheld:
            return text
        text = _FLOAT.sub(
            lambda n: n[0] if self._is_known(n[0]) else self._name(n[0]), self._without_bulk(text)
        )
        return self._without_integers(text)

    def _without_integers(self, text: str) -> str:
        known = self._given_integers | {"0", "1", "-1"}
        return (
            self._integers.sub(lambda n: n[0] if n[0] in known else self._name(n[0]), text)
            if self._integers
            else text
        )

    def in_sentence(self, text: str) -> str:
        """Our own words, or a compiler's error. They may quote IR, and their counts and rough figures stay."""

        def shown(number: re.Match[str]) -> str:
            return number[0] if self._is_known(number[0]) or _ROUGH_FLOAT.fullmatch(number[0]) else HIDDEN

        return self._without_integers(_FLOAT.sub(shown, self._without_bulk(text)))

    def in_output(self, text: str, shown_ir: str) -> str:
        """Text of no known form keeps its words, the places in code that it names, and what the IR shows anyway."""
        known = set(_WORD.findall(shown_ir)) if text else set()

        def shown(word: re.Match[str]) -> str:
            is_plain = len(word[0]) <= _LONGEST_WORD and not re.search(r"\d", word[0])
            return word[0] if is_plain or word[0] in known or word[0].startswith("__elided_") else HIDDEN

        def line(text: str) -> str:
            places = [*_PLACE.findall(text), ""]
            return "".join(
                _WORD.sub(shown, rest) + place for rest, place in zip(_PLACE.split(text), places, strict=True)
            )

        return "\n".join(map(line, self._without_bulk(text).split("\n")))


def without_floats(text: str) -> str:
    return _FLOAT.sub(HIDDEN, text)

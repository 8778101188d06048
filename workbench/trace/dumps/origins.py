"""Keeps the locations of a log aside. Dumps are compared without them, and get them back as their ops are read."""

import re
import sys
from collections.abc import Hashable, Iterator, Sequence

from workbench.ir.origin import origin_in
from workbench.ir.relabel import last_lines
from workbench.ir.scan import STRING
from workbench.ir.snapshot import Structure

_FUNCTION = re.compile(r'( *)"?\w+\.func\b.*?(?:@|sym_name = )("?[\w$.-]+).*\{$')
_FIRST_WORD = re.compile(r' *(?:%[^=]*= )?"?([a-z][\w.]*|\})')
_LAST_LOCATION = re.compile(rf' loc\(((?:{STRING}|(?! loc\()[^"])*+)$')
_ALIAS = re.compile(rf"{STRING}|#[\w$.-]+")
#: Aliases that nest can expand without bound.
_LONGEST = 8000


class Origins:
    def __init__(self) -> None:
        #: For a function, the location at the end of each line. Empty where that tells no origin.
        self._of: dict[Hashable, list[str]] = {}
        self._telling: dict[str, str] = {}

    def note(self, lines: Sequence[str], aliases: Sequence[str]) -> None:
        """`lines` are those of a dump, and `aliases` the definitions before and after it."""
        meanings: dict[str, str] = {}

        def written_out(text: str) -> str:
            whole = _ALIAS.sub(lambda use: meanings.get(use[0], use[0]), text.removesuffix(")"))
            return whole if len(whole) <= _LONGEST else "unknown"

        new = [(key, numbers) for key, numbers in _functions(lines) if key not in self._of]
        for definition in aliases if new else ():
            name, is_location, text = definition.partition(" = loc(")
            if is_location:
                meanings[name] = written_out(text)
        for key, numbers in new:
            found = (_LAST_LOCATION.search(lines[number]) for number in numbers)
            locations = [self._if_telling(written_out(each[1])) if each else "" for each in found]
            self._of[key] = locations if any(locations) else []

    def _if_telling(self, location: str) -> str:
        if location not in self._telling:
            self._telling[location] = sys.intern(location) if origin_in(location) else ""
        return self._telling[location]

    def restored(self, text: str, structure: Structure) -> Structure:
        """`structure` is that of `text`."""
        if not any(self._of.values()):
            return structure
        at_line = {
            number + 1: location
            for key, numbers in _functions(text.split("\n"))
            for number, location in zip(numbers, self._of.get(key, ()), strict=False)
        }
        generic = structure.generic.split("\n")
        for op, index in list(last_lines(generic)):
            if op in structure.spans and (location := at_line.get(structure.spans[op][1])):
                generic[index] = f"{generic[index].removesuffix(' loc(unknown)')} loc({location})"
        return Structure("\n".join(generic), structure.spans)


def _functions(lines: Sequence[str]) -> Iterator[tuple[Hashable, list[int]]]:
    """Each function by its name and its ops, which aliases and indents do not change; and the lines of those ops."""
    end = None
    for number, line in enumerate(lines):
        if end is None and (start := _FUNCTION.match(line)):
            end, words, numbers = start[1] + "}", [start[2]], list[int]()
        if end is not None and (word := _FIRST_WORD.match(line)):
            words.append(word[1])
            numbers.append(number)
            if line.startswith(end):
                yield hash(tuple(words)), numbers
                end = None

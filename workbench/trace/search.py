"""Searches all stages for an op name, a type, an attribute or any other text."""

import re
from dataclasses import dataclass

from workbench.errors import WorkbenchError
from workbench.ir.snapshot import Snapshot
from workbench.ir_diff.statements import ALIAS_DEFINITION, SHORT_NAMES, read_aliases
from workbench.trace.model import Trace

MAX_QUERY = 1000
MAX_HITS_PER_STAGE = 20
_MAX_HIT_TEXT = 200


@dataclass(frozen=True)
class Hit:
    stage: int
    line: int
    text: str


@dataclass(frozen=True)
class SearchResult:
    query: str
    #: The lines that match in each stage. None for a stage without a module.
    counts: tuple[int | None, ...]
    #: The stages that have it where the one before had not, and the reverse.
    appears: tuple[int, ...]
    vanishes: tuple[int, ...]
    #: The first few lines of each stage that changed the module.
    hits: tuple[Hit, ...]


def search(trace: Trace, query: str) -> SearchResult:
    """Looks for whole words, so `f16` does not find `bf16`. It finds `4xf16`, and what an alias stands for."""
    query = query.strip()
    if not query or len(query) > MAX_QUERY:
        raise WorkbenchError(f"Search for an op name, a type or an attribute of 1 to {MAX_QUERY} characters.")
    pattern = _pattern(query)
    counts: list[int | None] = []
    appears, vanishes, hits = list[int](), list[int](), list[Hit]()
    previous, lines = None, list[tuple[int, str]]()
    for stage in trace.stages:
        if stage.ir and stage.ir is not previous:
            had, previous, lines = bool(lines), stage.ir, _matching_lines(stage.ir, pattern)
            if had != bool(lines):
                (vanishes if had else appears).append(stage.index)
            hits += [
                Hit(stage.index, n, text.strip()[:_MAX_HIT_TEXT]) for n, text in lines[:MAX_HITS_PER_STAGE]
            ]
        counts.append(len(lines) if stage.ir else None)
    return SearchResult(query, tuple(counts), tuple(appears), tuple(vanishes), tuple(hits))


def _pattern(query: str) -> re.Pattern[str]:
    # The check of what precedes comes second, so that the search can skip ahead to the literal text.
    literal = re.escape(query)
    if re.match(r"\w", query):
        literal += rf"(?:(?<!\w{literal})|(?<=[\d?\]*]x{literal}))"
    pattern = literal + (r"(?![\w])" if query[-1].isalpha() else r"(?![^\Wx])" if query[-1].isdigit() else "")
    short = [rf"^\s*(?:%.* = )?{word}\b" for word, name in SHORT_NAMES.items() if name == query]
    return re.compile("|".join([pattern, *short]), re.M)


def _matching_lines(module: Snapshot, pattern: re.Pattern[str]) -> list[tuple[int, str]]:
    if not pattern.search(module.text):
        return []
    lines = module.text.split("\n")
    aliases = [re.escape(name) for name, meaning in read_aliases(lines).items() if pattern.search(meaning)]
    if aliases:
        pattern = re.compile(rf"{pattern.pattern}|(?:{'|'.join(aliases)})(?![\w$.-])", re.M)
    return [
        (n, line)
        for n, line in enumerate(lines, 1)
        if pattern.search(line) and not ALIAS_DEFINITION.match(line)
    ]

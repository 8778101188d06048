"""Files that bring their own pipeline: crash reproducers and lit tests."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from workbench.errors import InvalidPipeline, WorkbenchError
from workbench.ir.scan import STRING, unquote
from workbench.long_text import has
from workbench.toolchain.model import Source, ToolchainSpec
from workbench.toolchain.pipeline.commands import Invocation, Route, follow, split_words

_MARKER = "// -----"
_REPRODUCER = re.compile(rf"mlir_reproducer\s*:\s*\{{((?:{STRING}|[^{{}}\"])*)\}}(\s*,)?")
_PIPELINE_ENTRY = re.compile(rf"\bpipeline\s*:\s*({STRING})")
_DIRECTIVE = re.compile(r"^[ \t]*//+[ \t]*(RUN|DEFINE|REDEFINE):(.*)", re.M)
_SWITCH = re.compile(r"(\w+)\s*:\s*(true|false)")
_CODE_LINE = re.compile(r"^[ \t]*(?!//)(\S.*)", re.M)
_MAX_COMMAND = 256 << 10


@dataclass(frozen=True)
class Reproducer:
    """The resource that MLIR adds to a module when a pipeline fails on it."""

    pipeline: str
    verify_each: bool
    threads: bool

    def applied_to(self, spec: ToolchainSpec) -> ToolchainSpec:
        return replace(
            spec, verify_each=spec.verify_each and self.verify_each, threads=spec.threads and self.threads
        )


def take_module(source: Source, chunk: int | None) -> tuple[Source, Reproducer | None]:
    """The module to run, with its lines where they were. Chunks count from 1, and 0 is the whole file."""
    if isinstance(source.data, bytes):
        if chunk:
            raise WorkbenchError(f"{source.name} is bytecode, which has no chunks. Leave out --chunk.")
        return source, None
    text = source.data
    if found := _find_reproducer(text):
        before = text[: found.start()] if found[2] else text[: found.start()].rstrip().removesuffix(",")
        return replace(source, data=before + text[found.end() :]), _reproducer(found[1])
    return _pick_chunk(source, chunk), None


def run_lines(source: Source) -> list[Route]:
    """Each way that the `// RUN:` lines of a lit test send it through opt tools."""
    return follow(_commands(source), Route(), os.path.abspath(source.name))


def _find_reproducer(text: str) -> re.Match[str] | None:
    at = text.rfind("mlir_reproducer") if has(text, "mlir_reproducer") else -1
    return _REPRODUCER.match(text, at) if at >= 0 and text.rfind("{-#", 0, at) >= 0 else None


def _reproducer(entries: str) -> Reproducer:
    pipeline, switches = _PIPELINE_ENTRY.search(entries), dict(_SWITCH.findall(re.sub(STRING, "", entries)))
    return Reproducer(
        unquote(pipeline[1]) if pipeline else "",
        switches.get("verify_each") != "false",
        switches.get("disable_threading") != "true",
    )


def embedded_spec(source: Source, spec: ToolchainSpec) -> ToolchainSpec:
    """`spec` with the flags of the file's `// RUN:` lines that decide whether it can be read."""
    allowed = _flag_value(_commands(source), "allow-unregistered-dialect") not in (None, "false", "0")
    return replace(spec, allow_unregistered=True) if allowed else spec


def _commands(source: Source) -> list[tuple[int, list[str]]]:
    """The number and the words of each RUN line, after lit's substitutions."""
    if isinstance(source.data, bytes) or not has(source.data, "RUN:"):
        return []
    path = os.path.abspath(source.name)
    places = {"%s": path, "%S": os.path.dirname(path), "%p": os.path.dirname(path), "%%": "%"}
    commands = []
    defined: dict[str, str] = {}
    for number, kind, line in _directives(source.data):
        if kind != "RUN":
            name, _, value = line.partition("=")
            defined[name.strip()] = value.strip()
            continue
        for name, value in reversed(defined.items()):  # lit expands the newest first.
            line = line.replace(name, value)[: _MAX_COMMAND + 1]
        if len(line) > _MAX_COMMAND:
            raise InvalidPipeline(
                f"A RUN line of {source.name} is over the limit of {_MAX_COMMAND >> 10} KiB. "
                "Remove it, and give the pipeline with --pipeline."
            )
        with suppress(ValueError):  # A quote is not closed, so lit could not run this line either.
            words = [re.sub(r"%[sSp%]", lambda found: places[found[0]], word) for word in split_words(line)]
            commands.append((number, words))
    return commands


def _directives(text: str) -> Iterator[tuple[int, str, str]]:
    held, first, number, position = "", 0, 1, 0
    for found in _DIRECTIVE.finditer(text):
        number, position = number + text.count("\n", position, found.start()), found.start()
        held, first = f"{held} {found[2].strip()}", first or number
        if held.endswith("\\"):
            held = held[:-1]
        else:
            yield first, found[1], held
            held, first = "", 0


def _flag_value(commands: list[tuple[int, list[str]]], name: str) -> str | None:
    flags = (flag for _, words in commands for flag in Invocation("", tuple(words)).flags())
    return next((flag.value or "" for flag in flags if flag.name == name), None)


def chunks(source: Source) -> list[Source]:
    """The modules that a tool takes the file for, each with its lines where they were."""
    pieces = _pieces(source)
    if not _is_split(source, pieces):
        return [source]
    return [replace(source, data="\n" * line + piece) for line, piece, _ in pieces]


def _pieces(source: Source) -> list[tuple[int, str, re.Match[str]]]:
    """Those with code between the markers: the lines before each, its text, and its first line of code."""
    marker, pieces, line = _flag_value(_commands(source), "split-input-file") or _MARKER, [], 0
    text = source.data if isinstance(source.data, str) else ""
    for piece in (
        re.split(rf"^[ \t]*{re.escape(marker)}[ \t]*$", text, flags=re.M) if has(text, marker) else [text]
    ):
        if code := _CODE_LINE.search(piece):
            pieces.append((line, piece, code))
        line += piece.count("\n")
    return pieces


def _is_split(source: Source, pieces: list[tuple[int, str, re.Match[str]]]) -> bool:
    """A marker may be no more than a comment."""
    if len(pieces) <= 1:
        return False
    if commands := _commands(source):
        return _flag_value(commands, "split-input-file") is not None
    return all(piece.count("{") == piece.count("}") for _, piece, _ in pieces)


def _pick_chunk(source: Source, chunk: int | None) -> Source:
    pieces = _pieces(source) if chunk != 0 else []
    if not chunk and not _is_split(source, pieces):
        return source
    if chunk is None or not 1 <= chunk <= len(pieces):
        problem = f"has {len(pieces)} chunks" if chunk is None else f"has no chunk {chunk}"
        listed = "".join(f"\n  {number}: {_describe(*found)}" for number, found in enumerate(pieces, 1))
        raise WorkbenchError(
            f"{source.name} {problem}. Choose one with --chunk N, or the whole file with --chunk 0:{listed}"
        )
    line, piece, _ = pieces[chunk - 1]
    return replace(source, data="\n" * line + piece)


def _describe(line: int, piece: str, code: re.Match[str]) -> str:
    named = next((found for found in _CODE_LINE.finditer(piece) if "@" in found[1]), code)
    return f"line {line + 1 + piece.count(chr(10), 0, named.start())}, {named[1][:70].rstrip(' {')}"

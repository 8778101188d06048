"""Files that bring their own pipeline: crash reproducers and lit tests."""

import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, pairwise

from workbench.errors import InvalidPipeline, WorkbenchError
from workbench.ir.scan import STRING, unquote
from workbench.long_text import has
from workbench.toolchain.model import Pass, Source, ToolchainSpec
from workbench.toolchain.pipeline.syntax import IMPLICIT, parse_flags, parse_printed, print_pipeline

_MARKER = "// -----"
_REPRODUCER = re.compile(rf"mlir_reproducer\s*:\s*\{{((?:{STRING}|[^{{}}\"])*)\}}(\s*,)?")
_PIPELINE_ENTRY = re.compile(rf"\bpipeline\s*:\s*({STRING})")
_DIRECTIVE = re.compile(r"^[ \t]*//+[ \t]*(RUN|DEFINE|REDEFINE):(.*)", re.M)
_OPT = re.compile(r"(?:.*[-_/%])?opt(?:-\d+)?(?:\.exe)?")
_CODE_LINE = re.compile(r"^[ \t]*(?!//)(\S.*)", re.M)
_MAX_COMMAND = 256 << 10


def embedded_pipeline(
    source: Source, chunk: int | None, *, wanted: bool = True
) -> tuple[Source, tuple[Pass, ...] | None]:
    """The module to run, with its lines where they were, and its own pipeline if it has one and that is `wanted`.

    Chunks count from 1, and 0 is the whole file.
    """
    if isinstance(source.data, bytes):
        if chunk:
            raise WorkbenchError(f"{source.name} is bytecode, which has no chunks. Leave out --chunk.")
        return source, None
    text = source.data
    if reproducer := find_reproducer(text):
        at, pipeline = reproducer.start(), reproducer_pipeline(reproducer)
        before = text[:at] if reproducer[2] else text[:at].rstrip().removesuffix(",")
        passes = parse_printed(pipeline) if pipeline and wanted else None
        return replace(source, data=before + text[reproducer.end() :]), passes
    commands = _commands(source)
    return _pick_chunk(source, text, chunk, commands), _lit_pipeline(source, commands) if wanted else None


def find_reproducer(text: str) -> re.Match[str] | None:
    at = text.rfind("mlir_reproducer") if has(text, "mlir_reproducer") else -1
    return _REPRODUCER.match(text, at) if at >= 0 and text.rfind("{-#", 0, at) >= 0 else None


def reproducer_pipeline(reproducer: re.Match[str]) -> str:
    entry = _PIPELINE_ENTRY.search(reproducer[1])
    return unquote(entry[1]) if entry else ""


def embedded_spec(source: Source, spec: ToolchainSpec) -> ToolchainSpec:
    """`spec` with the flags of the file's `// RUN:` lines that decide whether it can be read."""
    allowed = _flag_value(_commands(source), "allow-unregistered-dialect") not in (None, "false", "0")
    return replace(spec, allow_unregistered=True) if allowed else spec


def _commands(source: Source) -> list[list[str]]:
    """The words of each RUN line, after lit's substitutions."""
    if isinstance(source.data, bytes) or not has(source.data, "RUN:"):
        return []
    path = os.path.abspath(source.name)
    places = {"%s": path, "%S": os.path.dirname(path), "%p": os.path.dirname(path), "%%": "%"}
    commands = []
    defined: dict[str, str] = {}
    for kind, line in _directives(source.data):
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
        words = shlex.shlex(line, posix=True, punctuation_chars="|&;<>")
        words.whitespace_split, words.commenters = True, ""
        try:
            commands.append([re.sub(r"%[sSp%]", lambda found: places[found[0]], word) for word in words])
        except ValueError:  # A quote is not closed, so lit could not run this line either.
            continue
    return commands


def _directives(text: str) -> Iterator[tuple[str, str]]:
    held = ""
    for kind, line in _DIRECTIVE.findall(text):
        held += " " + line.strip()
        if held.endswith("\\"):
            held = held[:-1]
        else:
            yield kind, held
            held = ""


def _flag_value(commands: list[list[str]], flag: str) -> str | None:
    flags = (word.lstrip("-").partition("=") for words in commands for word in words if word.startswith("-"))
    return next((value for name, _, value in flags if name == flag), None)


def _lit_pipeline(source: Source, commands: list[list[str]]) -> tuple[Pass, ...] | None:
    found = list(dict.fromkeys(_chains(commands, os.path.abspath(source.name))))
    # One chain may be the start of another.
    chains = [a for a in found if not any(a != b and b[: len(a)] == a for b in found)]
    if len(chains) > 1:
        choices = "".join(f"\n  --pipeline {shlex.quote(_as_typed(chain))}" for chain in chains)
        raise InvalidPipeline(
            f"The RUN lines of {source.name} have {len(chains)} pipelines. Choose one:{choices}"
        )
    return chains[0] if chains else None


def _as_typed(passes: tuple[Pass, ...]) -> str:
    """Without the module around them, passes that came as flags are nested wherever they can run."""
    text = print_pipeline(passes)
    return text.removeprefix("builtin.module(")[:-1] if any(p.anchor == IMPLICIT for p in passes) else text


def _chains(commands: list[list[str]], path: str) -> Iterator[tuple[Pass, ...]]:
    """The passes that the file has been through after each opt command, along pipes and temporary files."""
    made: dict[str, tuple[Pass, ...]] = {path: ()}
    for line in commands:
        piped: tuple[Pass, ...] | None = None
        for is_separator, group in groupby(line, lambda word: word in ("|", "|&", "&&", "||", ";")):
            words = list(group)
            if is_separator:
                piped = piped if words[0] in ("|", "|&") else None
                continue
            output = next((b for a, b in pairwise(words) if a in ("-o", ">")), None)
            start = next((made[word] for word in words if word in made and word != output), piped)
            tool = next((word for word in words if not re.fullmatch(r"not|env|--crash|\w+=.*", word)), "")
            piped = start if tool == "cat" else None
            if start is not None and _OPT.fullmatch(tool):
                piped = (*start, *parse_flags(words[words.index(tool) + 1 :], None))
                yield piped
                if output:
                    made[output] = piped


def _pick_chunk(source: Source, text: str, chunk: int | None, commands: list[list[str]]) -> Source:
    marker = _flag_value(commands, "split-input-file")
    if chunk == 0 or (chunk is None and ((commands and marker is None) or not has(text, marker or _MARKER))):
        return source
    chunks, line = [], 0
    for piece in re.split(rf"^[ \t]*{re.escape(marker or _MARKER)}[ \t]*$", text, flags=re.M):
        if code := _CODE_LINE.search(piece):
            chunks.append((line, piece, code))
        line += piece.count("\n")
    if chunk is None and (
        len(chunks) <= 1 or (any(p.count("{") != p.count("}") for _, p, _ in chunks) and not commands)
    ):
        return source
    if chunk is None or not 1 <= chunk <= len(chunks):
        problem = f"has {len(chunks)} chunks" if chunk is None else f"has no chunk {chunk}"
        listed = "".join(f"\n  {number}: {_describe(*found)}" for number, found in enumerate(chunks, 1))
        raise WorkbenchError(
            f"{source.name} {problem}. Choose one with --chunk N, or the whole file with --chunk 0:{listed}"
        )
    line, piece, _ = chunks[chunk - 1]
    return replace(source, data="\n" * line + piece)


def _describe(line: int, piece: str, code: re.Match[str]) -> str:
    named = next((found for found in _CODE_LINE.finditer(piece) if "@" in found[1]), code)
    return f"line {line + 1 + piece.count(chr(10), 0, named.start())}, {named[1][:70].rstrip(' {')}"

"""Reads pipelines as users write them, and prints them as MLIR reads them."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any, TypeAlias

from workbench import files
from workbench.errors import InvalidPipeline
from workbench.toolchain.model import Pass
from workbench.toolchain.pipeline.commands import (
    DRIVER_FLAG,
    PIPELINE_FLAGS,
    Flag,
    Invocation,
    Route,
    choose_route,
    script_routes,
)
from workbench.toolchain.pipeline.scripted import pass_from_file, pass_from_function

PipelineLike: TypeAlias = (
    "str | os.PathLike[str] | Pass | Route | Callable[..., Any] | Iterable[PipelineLike]"
)

#: The anchor of a pass that is to be nested wherever it can run, as an opt binary does for a flag.
IMPLICIT = ("*",)
MAX_PIPELINE_BYTES = 4 << 20
_MAX_DEPTH = 32

_QUOTED = r""""[^"\n]*"|'[^'\n]*'"""
_NAME = re.compile(r"[\w.$-]+")
_BLANK = re.compile(r"(?:\s+|(?:#|//)[^\n]*)*")
_COMMENT_LINE = re.compile(r"^[ \t]*(?:#|//).*$", re.M)
_OPTION_MARK = re.compile(rf"{_QUOTED}|(?<=\s)(?:#|//)\s[^\n]*|[{{}}]")
_OPTION_PIECE = re.compile(rf"{_QUOTED}|\s+|.", re.S)
_SHELL_STYLE = re.compile(r"""\s*(?:(?:[^\s(){},]+\s+)+?["']?)??--?[a-z]""")
#: How a fenced block with a command or a pipeline begins.
_IN_AN_ISSUE = re.compile(r"\A\s*+(?:(?:\$ )?\S*opt\S*\s|--?[a-z]|builtin\.module\()")
_EXPANSION = re.compile(r"\$\{[^{}]*\}|\$\([^()]*\)")
_FILE_NAME = re.compile(r"[^(){},=\n]*(?:/[^(){},=\n]*|\.(?:pipeline|txt|sh))")


def parse_pipeline(pipeline: PipelineLike) -> tuple[Pass, ...]:
    """The passes as written, with nesting flattened, whichever tools a command names for them."""
    read = read_pipeline(pipeline)
    if not isinstance(read, Route):
        return read
    return tuple(step for call in read.opts for step in parse_flags(call.arguments, read.folder))


def read_pipeline(pipeline: PipelineLike) -> tuple[Pass, ...] | Route:
    """Passes, or a command, whose flags only its tools can tell apart. Registered pipelines stay whole."""
    if isinstance(pipeline, Route):
        return pipeline
    if isinstance(pipeline, Pass):
        return (pipeline,)
    if isinstance(pipeline, os.PathLike) or (isinstance(pipeline, str) and _names_file(pipeline)):
        path = Path(pipeline)
        text = files.decode(files.read_bytes(path, MAX_PIPELINE_BYTES), _IN_AN_ISSUE)
        if not text.strip():
            raise InvalidPipeline(f"{path} is empty. Pass a file with a pipeline.")
        return _parse_text(text, path.parent, is_typed=False)
    if isinstance(pipeline, str):
        return _parse_text(files.clean(pipeline, _IN_AN_ISSUE), Path())
    if callable(pipeline):
        return (pass_from_function(pipeline),)
    if isinstance(pipeline, Iterable) and not isinstance(pipeline, bytes):
        return tuple(step for item in pipeline for step in _listed(item))
    if type(pipeline).__name__ == "PassManager":
        return _parse_text(str(pipeline), Path())
    raise InvalidPipeline(
        f"A {type(pipeline).__name__} is not a pipeline. Pass text such as 'builtin.module(cse)', a file, "
        "or a list of passes and Python functions."
    )


def parse_printed(text: str) -> tuple[Pass, ...]:
    """The passes of MLIR's own print of a pipeline."""
    return _Reader(text, None).read()


def print_pipeline(passes: Sequence[Pass]) -> str:
    """MLIR's textual form. Neighbours with one anchor share it."""

    def inside(group: Iterable[Pass], depth: int) -> str:
        parts = []
        for anchor, steps in groupby(group, lambda step: step.anchor[depth : depth + 1]):
            if anchor:
                text = inside(steps, depth + 1)
                parts.append(text if anchor == IMPLICIT else f"{anchor[0]}({text})")
            else:
                parts += [str(replace(step, anchor=())) for step in steps]
        return ",".join(parts)

    return f"builtin.module({inside(passes, 0)})"


def split_options(options: str) -> list[str]:
    """Each `name=value` or flag of a pass's options."""
    found, depth = [""], 0
    for piece in _OPTION_PIECE.findall(options):
        depth += (piece in ("{", "(")) - (piece in ("}", ")"))
        if piece.isspace() and depth <= 0:
            found.append("")
        else:
            found[-1] += " " if piece.isspace() else piece
    return [option for option in found if option]


def _listed(item: PipelineLike) -> tuple[Pass, ...]:
    read = read_pipeline(item)
    if isinstance(read, Route) and (tool := next((call.tool for call in read.opts if call.tool), None)):
        raise InvalidPipeline(
            f"A list of passes cannot hold a command of {tool}. Give the command alone, or only its flags and "
            f"opt={tool!r}."
        )
    return parse_pipeline(read) if isinstance(read, Route) else read


def _names_file(text: str) -> bool:
    return os.path.isfile(text) or (bool(_FILE_NAME.fullmatch(text[:4096])) and not _SHELL_STYLE.match(text))


def _parse_text(text: str, folder: Path, is_typed: bool = True) -> tuple[Pass, ...] | Route:
    if len(text) > MAX_PIPELINE_BYTES:
        raise InvalidPipeline(f"The pipeline is over the limit of {MAX_PIPELINE_BYTES >> 20} MiB. Split it.")
    bare = re.sub(r"[\\`][ \t]*\n", " ", _COMMENT_LINE.sub("", text)).strip()
    if _SHELL_STYLE.match(_EXPANSION.sub("x", bare[:4096])):
        routes = script_routes(bare, folder, is_typed)
        return choose_route(routes, "These commands") if routes else ()
    if re.fullmatch(r"""(["']).*\1""", bare, re.S):
        text = bare[1:-1]
    return _Reader(re.sub(r"\\[ \t]*\n", " \n", text), folder).read()


def parse_flags(arguments: Iterable[str], folder: Path | None) -> tuple[Pass, ...]:
    """The passes among an opt tool's arguments, where there is no binary to ask which those are."""
    flags = Invocation("", tuple(arguments)).flags()
    return tuple(
        step for flag in flags if not DRIVER_FLAG.fullmatch(flag.name) for step in flag_passes(flag, folder)
    )


def flag_passes(flag: Flag, folder: Path | None) -> tuple[Pass, ...]:
    """Python passes are found from `folder`, and not without one."""
    if flag.name in PIPELINE_FLAGS:
        return _Reader(flag.value or "", folder).read()
    if not _NAME.fullmatch(flag.name):
        raise InvalidPipeline(
            f"{str(flag)!r} is not a pass flag. Write --pass-name or --pass-name='option=1'."
        )
    return (_make_pass(flag.name, flag.value or "", IMPLICIT, folder),)


def _make_pass(name: str, options: str, anchor: tuple[str, ...], folder: Path | None) -> Pass:
    settings = split_options(options)
    if folder is not None and name in ("python", "transform"):
        return pass_from_file(name, settings, () if anchor == IMPLICIT else anchor, folder)
    return Pass(name, " ".join(settings), anchor)


class _Reader:
    """MLIR's textual form, and also: comments, a line break for a comma, and a comma too many."""

    def __init__(self, text: str, folder: Path | None) -> None:
        self.text, self.folder, self.position = text, folder, 0

    def read(self) -> tuple[Pass, ...]:
        passes = self.read_list(())
        if self.peek():
            raise self.error("this ')' closes nothing")
        return tuple(replace(step, anchor=self.below_top(step)) for step in passes)

    @staticmethod
    def below_top(step: Pass) -> tuple[str, ...]:
        if not step.anchor:
            return IMPLICIT if step.kind == "native" else ()
        return step.anchor[1:] if step.anchor[0] in ("builtin.module", "any") else step.anchor

    def read_list(self, anchor: tuple[str, ...]) -> list[Pass]:
        if len(anchor) > _MAX_DEPTH:
            raise self.error(f"pipelines nest deeper than the limit of {_MAX_DEPTH}")
        passes: list[Pass] = []
        while (start := self.peek()) not in ("", ")"):
            if start == ",":
                self.position += 1
                continue
            name = _NAME.match(self.text, self.position)
            if not name:
                raise self.error("expected the name of a pass")
            if self.text.startswith("unknown<", self.position):
                raise self.error(
                    "MLIR prints this for a pass that has no registered name, so it cannot be run"
                )
            self.position = name.end()
            if self.peek() == "(":
                self.position += 1
                passes += self.read_list((*anchor, name[0]))
                if self.peek() != ")":
                    self.position = name.end()
                    raise self.error("this '(' is never closed")
                self.position += 1
            else:
                options = self.read_options() if self.peek() == "{" else ""
                passes.append(_make_pass(name[0], options, anchor, self.folder))
        return passes

    def read_options(self) -> str:
        depth, pieces, start = 0, [], self.position + 1
        for mark in _OPTION_MARK.finditer(self.text, self.position):
            depth += (mark[0] == "{") - (mark[0] == "}")
            if depth == 0 or mark[0][0] in "#/":
                pieces.append(self.text[start : mark.start()])
                start = mark.end()
            if depth == 0:
                self.position = mark.end()
                return "".join(pieces)
        raise self.error("this '{' is never closed")

    def peek(self) -> str:
        blank = _BLANK.match(self.text, self.position)
        assert blank
        self.position = blank.end()
        return self.text[self.position : self.position + 1]

    def error(self, problem: str) -> InvalidPipeline:
        number = self.text.count("\n", 0, self.position) + 1
        column = self.position - self.text.rfind("\n", 0, self.position) - 1
        start = max(0, column - 60)
        line = self.text.split("\n")[number - 1][start : start + 120]
        return InvalidPipeline(
            f"Pipeline, line {number}, column {column + 1}: {problem}.\n  {line}\n  {' ' * (column - start)}^\n"
            "A pipeline looks like builtin.module(cse, func.func(some-pass{option=1}))."
        )

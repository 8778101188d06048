"""Reads shell commands, and follows a module through the programs that they run. Nothing is run here."""

import os
import re
import shlex
import shutil
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from pathlib import Path

from workbench.errors import InvalidPipeline

OPT_TOOL = re.compile(r"(?:.*[-_/%])?opt(?:-\d+)?(?:\.exe)?")
#: These take the module where the opt tools leave it.
TRANSLATOR = re.compile(r"(?:.*[-_/%])translate(?:-\d+)?(?:\.exe)?")
RUNNER = re.compile(r"(?P<folder>.*/)?mlir-(?:cpu-)?runner(?P<version>-\d+)?(?:\.exe)?")
PIPELINE_FLAGS = ("pass-pipeline", "p")
#: The flags of MLIR's own driver that can change what the passes do.
STEERING_FLAG = re.compile(r"load-(?:pass|dialect)-plugin|irdl-file|mlir-debug-counter|mlir-very-unsafe-.*")
#: All the flags of that driver. A binary may have more, and tells them when it is asked.
DRIVER_FLAG = re.compile(
    rf"{STEERING_FLAG.pattern}|mlir-.*|debug|debug-only|debug-buffer-size|verify-(?:each|diagnostics|roundtrip)"
    r"|split-input-file|output-split-marker|allow-unregistered-dialect|emit-bytecode(?:-version)?|color|o|stats"
    r"|version|help"
    r"|elide-resource-data-from-bytecode|no-implicit-module|dump-pass-pipeline|run-reproducer|log-actions-to"
    r"|log-mlir-actions-filter|remarks?-(?:filter.*|format|policy|output-file)"
)

_SEPARATORS = ("|", "|&", "&&", "||", ";", "&")
_PREFIX = re.compile(r"not|env|time|exec|export|then|do|--crash|\$|\w+=.*", re.S)
#: These start the very program that they are given.
_LAUNCHER = re.compile(
    r"env|time|timeout|nice|ionice|nohup|stdbuf|taskset|numactl|valgrind|perf|gdb|lldb|command"
)
#: These build, move or print the name of a tool, and do not start it.
_ONLY_NAMES = re.compile(
    r"echo|printf|ninja|g?make|cmake|cp|mv|ln|rm|ls|which|test|\[+|if|grep|.*FileCheck.*"
)
_COMMENT = re.compile(r"""('[^']*'|"(?:\\.|[^"\\])*")|(?<!\S)#[^\n]*""", re.S)
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)\})")
_MAX_WORD = 1 << 20


@dataclass(frozen=True)
class Flag:
    name: str
    #: None if it was given none.
    value: str | None = None

    @property
    def is_on(self) -> bool:
        return (self.value or "").lower() not in ("false", "0")

    def __str__(self) -> str:
        return f"--{self.name}" if self.value is None else f"--{self.name}={self.value}"


@dataclass(frozen=True)
class Invocation:
    #: Empty where only flags were given.
    tool: str = ""
    #: Without the files that it reads and writes the module in.
    arguments: tuple[str, ...] = ()

    def flags(self, valued: Container[str] = ()) -> Iterator[Flag]:
        """A flag among `valued` may have its value in the next word."""
        words = iter(self.arguments)
        for word in words:
            name, has_value, value = word.lstrip("-").partition("=")
            if word.startswith("-") and name:
                takes_next = name in valued or name in PIPELINE_FLAGS
                yield Flag(name, value if has_value else next(words, "") if takes_next else None)

    def operands(self, valued: Container[str] = ()) -> list[str]:
        """The words that are neither flags nor their values."""
        return [
            word
            for before, word in pairwise(("", *self.arguments))
            if not word.startswith("-")
            and not (
                before.startswith("-")
                and (before.lstrip("-") in valued or before.lstrip("-") in PIPELINE_FLAGS)
            )
        ]

    def __str__(self) -> str:
        return shlex.join(filter(None, (self.tool, *self.arguments)))


@dataclass(frozen=True)
class Route:
    """The opt tools that a module goes through, and the program that gets it then."""

    opts: tuple[Invocation, ...] = ()
    consumer: Invocation | None = None
    #: Of the last of its commands, in a lit test.
    line: int = 0
    #: Whether it is meant to fail: it stands under `not`, or has --verify-diagnostics.
    must_fail: bool = False
    #: Whether the user typed it. If not, it came out of a file, which may be a stranger's.
    is_typed: bool = False
    #: Where to look for Python passes and schedules. None: it can have none.
    folder: Path | None = None

    def __str__(self) -> str:
        return " | ".join(map(str, filter(None, (*self.opts, self.consumer))))


def split_words(text: str) -> list[str]:
    """The words of a command or a script, with ";" for a line break that ends a command. Raises ValueError."""
    lexer = shlex.shlex(text, posix=True, punctuation_chars="|&;<>\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    words = []
    for token, following in pairwise([*lexer, ""]):
        if token.strip("|&;<>\n") or not token:
            words.append(token)
        elif token.strip():
            words += token.split()
        # People paste the lines of a command without their backslashes.
        elif not following.startswith("-") and not following.endswith(".mlir"):
            words.append(";")
    return words


def script_routes(text: str, folder: Path, is_typed: bool) -> list[Route]:
    """The module is whatever the first tool reads."""
    try:
        words = split_words(_COMMENT.sub(lambda found: found[1] or "", text))
    except ValueError as error:
        raise InvalidPipeline(f"The pipeline's flags do not parse: {error}. Check the quotes.") from None
    start = Route(is_typed=is_typed, folder=folder)
    if routes := follow([(0, words)], start, None):
        return routes
    # No tool has the name of an opt tool, so the last one with flags that reads no pipe must be one.
    heads = [each for each in _commands(words, {}) if not each.is_piped and any(each.invocation.flags())]
    return follow([(0, words)], start, None, heads[-1].invocation.tool) if heads else []


def follow(
    lines: Iterable[tuple[int, Sequence[str]]], start: Route, module: str | None, also: str = ""
) -> list[Route]:
    """Each way that the file `module` takes, along pipes and temporary files. `also` is one more opt tool."""
    made: dict[str, Route] = {module: start} if module else {}
    routes: dict[int, Route] = {}
    variables: dict[str, str] = {}
    for number, words in lines:
        passed: Route | None = None
        for command in _commands(words, variables):
            tool, arguments = command.invocation.tool, command.invocation.arguments
            file = next((word for word in (*command.reads, *arguments) if word in made), None)
            is_piped = command.is_piped and passed is not None
            given = passed if is_piped else made[file] if file else None
            call = Invocation(tool, tuple(word for word in arguments if word not in made))
            is_opt = tool in ("", also) or bool(OPT_TOOL.fullmatch(tool)) or _is_unknown(call)
            passed = given
            if given and given.consumer:
                pass
            elif is_opt and (given or not module):
                given = given or start
                fails = command.is_negated or any(flag.name == "verify-diagnostics" for flag in call.flags())
                passed = replace(given, opts=(*given.opts, call), line=number, must_fail=fails)
                routes.pop(id(given), None)
                routes[id(passed)] = passed
            elif tool == "tee" and given:
                made |= {word: given for word in arguments if not word.startswith("-")}
            elif given and given.opts and tool != "cat":
                passed = replace(given, consumer=call, line=number)
                takes_it = TRANSLATOR.fullmatch(tool) or RUNNER.fullmatch(tool) or is_piped
                if takes_it and not command.is_negated and "FileCheck" not in tool:
                    routes.pop(id(given), None)
                    routes[id(passed)] = passed
            elif tool != "cat":
                passed = None
            if command.writes and passed:
                made[command.writes] = passed
    return list(routes.values())


def choose_route(routes: Sequence[Route], holder: str) -> Route:
    """The one route that stands for all. `holder` is the subject of a sentence, such as "The RUN lines of f"."""
    by_passes: dict[tuple[tuple[str, Flag], ...], Route] = {}
    for route in sorted(routes, key=lambda each: each.consumer is None):
        steps = [(call.tool, flag) for call in route.opts for flag in call.flags()]
        by_passes.setdefault(tuple(step for step in steps if _chooses_passes(step[1])), route)
    # One may be the start of another.
    longest = [r for a, r in by_passes.items() if not any(a != b and b[: len(a)] == a for b in by_passes)]
    if len(longest) > 1:
        choices = "".join(f"\n  --pipeline {shlex.quote(str(route))}" for route in longest)
        raise InvalidPipeline(f"{holder} have {len(longest)} pipelines. Choose one:{choices}")
    return longest[0]


def _chooses_passes(flag: Flag) -> bool:
    return flag.name == "run-reproducer" or not DRIVER_FLAG.fullmatch(flag.name)


def _is_unknown(call: Invocation) -> bool:
    """A variable that nothing has set, which is most likely the opt tool."""
    return "$" in os.path.basename(call.tool) and "opt" in call.tool.lower()


@dataclass(frozen=True)
class _Command:
    invocation: Invocation
    is_piped: bool
    is_negated: bool
    reads: tuple[str, ...]
    writes: str | None


def _commands(words: Sequence[str], variables: dict[str, str]) -> Iterator[_Command]:
    """Adds to `variables` those that the commands set."""

    def expanded(word: str) -> list[str]:
        text = _VARIABLE.sub(lambda found: variables.get(found[1] or found[2], found[0]), word)[:_MAX_WORD]
        # A variable that holds several flags stands for several words.
        return re.split(r"\s+(?=-)", text.strip()) if _VARIABLE.fullmatch(word) else [text]

    is_piped = False
    for is_separator, group in groupby(words, lambda word: word in _SEPARATORS):
        own = [part for word in group for part in expanded(word)]
        if is_separator:
            is_piped = own[-1] in ("|", "|&")
            continue
        first = next((at for at, word in enumerate(own) if not _PREFIX.fullmatch(word)), len(own))
        variables |= dict(word.split("=", 1) for word in own[:first] if "=" in word)
        if rest := own[first:]:
            if rest[0] in ("cd", "pushd") and rest[1:]:
                variables["PWD"] = os.path.join(
                    variables.get("PWD", os.getcwd()), os.path.expanduser(rest[1])
                )
            tool, given = _launched(own[:first], rest)
            arguments, reads, writes = _redirections(given)
            call = Invocation(_located(tool, variables), arguments)
            yield _Command(call, is_piped, "not" in own[:first], reads, writes)


def _launched(prefix: Sequence[str], words: Sequence[str]) -> tuple[str, Sequence[str]]:
    """The tool and its arguments, also where another program starts it.

    One that may start it elsewhere, as `docker run` does, stays in the tool's name, so that no binary here is taken.
    """
    head = "" if words[0].startswith("-") else words[0]
    starter = os.path.basename(head or "".join(prefix[-1:]))
    # A bare "opt" may be a folder or a mode.
    named = [
        at
        for at, word in enumerate(words)
        if word[:1] != "-" and _is_tool(word) and "-" in os.path.basename(word)
    ]
    if not named or _is_tool(head) or not starter or _ONLY_NAMES.fullmatch(starter):
        return head, words[bool(head) :]
    if _LAUNCHER.fullmatch(starter):
        return words[named[0]], words[named[0] + 1 :]
    started = (at for at in reversed(named) if not re.fullmatch(r"--[^=]+", words[at - 1]))
    at = next((at for at in started if any(word[:1] == "-" for word in words[at:])), 0)
    return (" ".join(words[: at + 1]), words[at + 1 :]) if at else (head, words[bool(head) :])


def _is_tool(word: str) -> bool:
    return any(kind.fullmatch(word) for kind in (OPT_TOOL, TRANSLATOR, RUNNER))


def _located(tool: str, variables: Mapping[str, str]) -> str:
    """Where the script's own `cd` and PATH put a tool. A folder that is not here may be the one that has it."""
    if " " in tool or not _is_tool(tool):
        return tool
    here = variables.get("PWD", "")
    if "/" in tool:
        return tool if tool.startswith(("~", "$")) else os.path.join(here, tool)
    for folder in filter(None, variables.get("PATH", "").split(os.pathsep)):
        if folder in ("$PATH", "${PATH}"):
            if shutil.which(tool):
                break
            continue
        path = os.path.join(here, os.path.expanduser(os.path.expandvars(folder)), tool)
        if shutil.which(path) or not os.path.isdir(os.path.dirname(path)):
            return path
    return tool


def _redirections(words: Sequence[str]) -> tuple[tuple[str, ...], tuple[str, ...], str | None]:
    """The other words, the files that are read, and the one that is written."""
    arguments: list[str] = []
    reads, writes, rest = [], None, iter(words)
    for word in rest:
        if word == "<":
            reads.append(next(rest, ""))
        elif word in ("-o", "--o", ">", ">>", ">&", "&>"):
            target, is_stderr = next(rest, ""), word.startswith(">") and arguments[-1:] == ["2"]
            del arguments[len(arguments) - is_stderr :]
            writes = writes if is_stderr or target == "-" else target
        elif word.startswith(("-o=", "--o=")):
            writes = word.partition("=")[2]
        else:
            arguments.append(word)
    return tuple(arguments), tuple(reads), writes

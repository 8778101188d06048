"""Finds an opt binary, and asks it what it can do."""

import os
import re
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from workbench.errors import WorkbenchError
from workbench.monitor import Monitor
from workbench.toolchain.bindings.toolchain import fingerprint
from workbench.toolchain.model import Limits
from workbench.toolchain.process.watch import ProcessDied, describe_exit, run_program

_PASS_SECTION = re.compile(r"^  Compiler passes to run.*\n((?:(?:    .*)?\n)*)", re.M)
_PASS = re.compile(r"^      --?([\w.$-]+).*\n((?:(?!      -|    Pass).+\n)*)", re.M)
_FLAG = re.compile(r"^ +--?([\w.$-]+)", re.M)
_VALUED = re.compile(r"^  --?([\w.$-]+)[= ]<.*\n((?:    =(?!<empty>).*\n)*)(?!    =)", re.M)
_CHOICE = re.compile(r"^    =(\S+)", re.M)
_VERSION = re.compile(r"LLVM version (\d+(?:\.\d+)*)")
_PLUGIN = re.compile(r"--?load-(?:pass|dialect)-plugin=")
#: These change what the binary prints, or where.
_RESERVED = re.compile(
    r"--?(?:mlir-print-(?:ir-|skip|value-users|unique|op-generic)|mlir-(?:elide|pretty|output-format)|emit-bytecode"
    r"|split-input-file|verify-diagnostics|no-implicit-module|run-reproducer|(?:o|p|pass-pipeline)(?:=|$))"
)


class NotAnOptTool(WorkbenchError):
    """The program runs, but does not take MLIR's flags."""


@dataclass(frozen=True, eq=False)
class Binary:
    #: The program, and the arguments that every run of it gets.
    argv: tuple[str, ...]
    version: str
    fingerprint: str
    flags: frozenset[str]
    #: The options of each registered pass and pipeline.
    passes: dict[str, frozenset[str]]
    #: The flags that need a value, each with the values that the help lists for it.
    valued: dict[str, frozenset[str]]

    def known(self, *flags: str) -> list[str]:
        """Those of `flags` that this binary has."""
        return [flag for flag in flags if flag[2:].partition("=")[0] in self.flags]


def find_binary(name: str, arguments: Sequence[str]) -> Binary:
    path = shutil.which(os.path.expanduser(name)) or shutil.which(os.path.join(".", name))
    if not path:
        cause = "is not an executable file" if os.path.exists(name) else "is not a file, nor on PATH"
        raise WorkbenchError(f"The opt binary {name} {cause}. `workbench doctor` lists those that it finds.")
    if reserved := next(filter(_RESERVED.match, arguments), None):
        raise WorkbenchError(
            f"{reserved} cannot be an extra argument of {name}: the workbench itself chooses the passes and "
            "what is printed. Leave it out."
        )
    named = [path, *(_PLUGIN.sub("", argument) for argument in arguments)]
    return _probe((os.path.abspath(path), *arguments), fingerprint([*named, *_libraries(path)]))


def _libraries(path: str) -> list[str]:
    """A build with shared libraries does not relink its binary when a pass changes."""
    folder = Path(path).resolve().parent.parent / "lib"
    is_build_tree = (folder.parent / "CMakeCache.txt").exists()
    return sorted(map(str, folder.glob("*.so*" if is_build_tree else "libMLIR.so*")))


@lru_cache(64)
def _probe(argv: tuple[str, ...], build: str) -> Binary:
    with ThreadPoolExecutor(2) as pool:
        text, about = pool.map(lambda flag: _ask(argv, flag), ("--help-hidden", "--version"))
    section = _PASS_SECTION.search(text)
    rest = text.replace(section[1], "") if section else text
    flags = frozenset(_FLAG.findall(rest))
    if not {"pass-pipeline", "mlir-print-op-generic"} <= flags:
        raise NotAnOptTool(
            f"{argv[0]} is not an MLIR opt tool: it lacks --pass-pipeline or --mlir-print-op-generic. Name a tool "
            "built on MlirOptMain, or triage the log that this one writes with --mlir-print-ir-after-all."
        )
    passes = {
        name: frozenset(_FLAG.findall(own)) for name, own in _PASS.findall(section[1] if section else "")
    }
    valued = {name: frozenset(_CHOICE.findall(choices)) for name, choices in _VALUED.findall(rest)}
    version = _VERSION.search(about)
    return Binary(argv, version[1] if version else "unknown", build, flags, passes, valued)


def _ask(argv: tuple[str, ...], flag: str) -> str:
    try:
        done = run_program([*argv, flag], Limits(), Monitor())
    except ProcessDied as death:
        raise WorkbenchError(f"`{argv[0]} {flag}` {death.ending}. Check that it runs.") from None
    if re.search(r"Unknown command line argument|for the --?\S+ option:|Failed to load", done.stderr):
        raise WorkbenchError(f"{argv[0]} rejects its extra arguments. Correct them.\n{done.stderr.strip()}")
    if done.code not in (0, 1, 2):
        raise WorkbenchError(
            f"`{argv[0]} {flag}` {describe_exit(done.code)}. Check that it runs.\n{done.stderr[-2000:]}".strip()
        )
    return done.stdout.decode(errors="replace")

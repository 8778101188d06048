"""What goes into a toolchain and what comes out of it."""

from __future__ import annotations

import shlex
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from workbench.ir.locations import FilePosition, OpRef
from workbench.ir.snapshot import Snapshot

#: How a pass ended. All but "ok" are verdicts too.
Status = Literal["ok", "verifier", "pass-failure", "crash", "hang"]
Severity = Literal["error", "warning", "remark", "note"]


@dataclass(frozen=True)
class ToolchainSpec:
    """Which compiler to use. With no field set: real `mlir` bindings if importable, else the default."""

    #: A `*-opt` binary, and extra arguments for each run of it, such as `--load-pass-plugin=...`.
    opt: str | None = None
    opt_args: tuple[str, ...] = ()
    #: A bindings package, and the Python that can import it. Beside `opt`, they run the Python passes.
    bindings: str | None = None
    python: str | None = None
    #: `file.py:function` or `package.module:function`, called with each new Context.
    setup: str | None = None
    #: Whether ops of unknown dialects are accepted.
    allow_unregistered: bool = False
    #: How the user's own run is set: whether it verifies after each pass, has threads, and prints the generic form.
    verify_each: bool = True
    threads: bool = True
    prints_generic: bool = False
    #: Whether it is the default toolchain only because the command's `mlir-opt` is not installed.
    stands_in: bool = False
    #: The tools that a command pipes the module through after this one. `Pass.segment` counts them from 1.
    later: tuple[ToolchainSpec, ...] = ()

    def part(self, step: Pass | None) -> ToolchainSpec:
        """That of the one tool that runs this pass."""
        segment = min(step.segment, len(self.later)) if step else 0
        return self.later[segment - 1] if segment else replace(self, later=())


@dataclass(frozen=True)
class Consumer:
    """The program that a command hands its last module to."""

    name: str
    #: How to try it: itself, or the translation that a runner begins with. Empty if that is not installed.
    argv: tuple[str, ...] = ()
    #: Whether it takes only what can be translated to LLVM IR.
    needs_llvm: bool = False
    #: For a runner: the function that it calls, and whether it is given libraries.
    entry: str | None = None
    has_libraries: bool = False


@dataclass(frozen=True)
class ToolchainInfo:
    kind: Literal["bindings", "opt", "log"]
    name: str
    #: LLVM's version, such as "22.1.0", or "unknown".
    version: str
    #: Changes when the compiler is rebuilt.
    fingerprint: str = ""

    def __str__(self) -> str:
        if self.kind == "log":
            return f"dump log {self.name}"
        return f"{self.name}{' bindings' if self.kind == 'bindings' else ''} (MLIR {self.version})"


@dataclass(frozen=True)
class Limits:
    """For one pass, or one run of a stage."""

    seconds: float = 60.0
    memory_mb: int = 8192


@dataclass(frozen=True)
class Source:
    """A module as the user gave it: cleaned text or bytecode."""

    data: str | bytes
    #: The file's name as the user typed it, for messages.
    name: str = "input.mlir"


@dataclass(frozen=True)
class Pass:
    """One pass of a flattened pipeline."""

    name: str
    #: The text between the braces.
    options: str = ""
    #: The ops that it is nested in, below the top module, such as ("func.func",).
    anchor: tuple[str, ...] = ()
    kind: Literal["native", "python", "transform", "edit"] = "native"
    #: The source that defines the function `name`, or the schedule whose entry point is `name`.
    code: str = ""
    #: The path that `code` was read from, if any.
    file: str = field(default="", compare=False, repr=False)
    #: Which tool of a command runs it, from 0.
    segment: int = field(default=0, repr=False)

    def nested(self, inner: str) -> str:
        """`inner` inside this pass's anchors."""
        return "".join(f"{op}(" for op in self.anchor) + inner + ")" * len(self.anchor)

    def __str__(self) -> str:
        if self.kind != "native":
            return self.nested(f"{self.kind}<{self.name}>")
        return self.nested(f"{self.name}{{{self.options}}}" if self.options else self.name)


@dataclass(frozen=True)
class Diagnostic:
    severity: Severity
    message: str
    #: The op that it is about: in the pass's own stage for a verifier error, else in an earlier one.
    op: OpRef | None = None
    #: Its place in a file, where MLIR gave one that is not a lineage label.
    position: FilePosition | None = None
    notes: tuple[Diagnostic, ...] = ()


@dataclass(frozen=True)
class Measure:
    seconds: float
    statistics: tuple[tuple[str, int], ...]


@dataclass(frozen=True)
class Outcome:
    """The module after reading it, after one pass, or after a whole pipeline."""

    status: Status
    #: None after a crash or hang. The very object of the step before, if the pass changed nothing.
    ir: Snapshot | None
    seconds: float | None = None
    diagnostics: tuple[Diagnostic, ...] = ()
    #: What the pass wrote to stderr and stdout, cut in the middle if long.
    stderr: str = ""
    #: How a crash or hang ended, such as "was killed by SIGSEGV".
    ending: str = ""
    statistics: tuple[tuple[str, int], ...] = ()
    #: Those of the passes just before this one. A binary tells them only as it ends.
    earlier: tuple[Measure, ...] = ()


@dataclass(frozen=True)
class Command:
    """One pass outside the workbench. `argv` is ready for `gdb --args`."""

    argv: tuple[str, ...]
    files: tuple[Path, ...]

    def __str__(self) -> str:
        return shlex.join(self.argv)

    __repr__ = __str__

"""Stops a pass after so many rewrites, and lists the patterns that it tries."""

import contextlib
import copy
import os
import re
import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from workbench import scratch
from workbench.monitor import Monitor
from workbench.toolchain.base import Toolchain
from workbench.toolchain.model import Limits, Pass
from workbench.toolchain.opt.run import PRINT_FLAGS, pipeline_flag
from workbench.toolchain.opt.toolchain import OptToolchain
from workbench.toolchain.pipeline.syntax import print_pipeline, split_options
from workbench.toolchain.process.launch import open_terminal
from workbench.toolchain.process.watch import ProcessDied, run_program

_ACTION = re.compile(
    r"Action `apply-pattern pattern: (?P<name>.*?) \((?!anonymous )(?:%[^=]*= )?\"?(?P<op>[\w.]+)(?P<rest>.*)"
    r"|completed `apply-pattern`"
)
_LINE = re.compile(r'loc\("<stdin>":(\d+):\d+\)\)`')
_PASS = re.compile(r"Action `pass-execution` running `(?!mlir::detail::OpToOpPassAdaptor)([^`]*)`")
#: Patterns that undo each other write a log without end.
_MAX_LOG_BYTES = 64 << 20


@dataclass(frozen=True)
class Attempt:
    """A pattern that was tried on an op, whether it matched or not."""

    #: Empty for a pattern made from a plain function.
    name: str
    op: str
    #: The line of the module that the op stands on, or that it was made from.
    line: int | None


@dataclass(frozen=True)
class ActionLog:
    #: In the order in which `counted` counts them, up to the end of the pass or its crash.
    attempts: tuple[Attempt, ...]
    #: Whether the process ended, or was stopped, inside the last of them.
    ends_in_pattern: bool
    #: Whether the pass uses the greedy driver, which also folds; and whether it runs other passes.
    folds: bool
    runs_passes: bool


def can_count(toolchain: Toolchain) -> bool:
    return (
        isinstance(toolchain, OptToolchain)
        and {"mlir-debug-counter", "log-actions-to"} <= toolchain.binary.flags
    )


def counted(toolchain: Toolchain, attempts: int) -> Toolchain:
    """The same toolchain, in which only the first so many attempts at a pattern are made. Folding goes on."""
    return _with_flags(toolchain, f"--mlir-debug-counter=apply-pattern-skip=0,apply-pattern-count={attempts}")


def without_stack_names(toolchain: Toolchain) -> Toolchain:
    """The same toolchain, which does not spend seconds on naming the frames of a crash."""
    return _with_flags(toolchain, "--disable-symbolication")


def _with_flags(toolchain: Toolchain, *flags: str) -> Toolchain:
    if isinstance(toolchain, OptToolchain):
        binary, toolchain = toolchain.binary, copy.copy(toolchain)
        toolchain.binary = replace(binary, argv=(*binary.argv, *binary.known(*flags)))
    return toolchain


def one_sweep(canonicalize: Pass, rewrites: int) -> Pass:
    """The pass, stopped after one sweep over the module and so many rewrites. -1 is no limit."""
    own = [o for o in split_options(canonicalize.options) if not o.startswith(("max-", "test-convergence"))]
    return replace(canonicalize, options=" ".join([*own, "max-iterations=1", f"max-num-rewrites={rewrites}"]))


def action_log(toolchain: Toolchain, module: str, step: Pass, limits: Limits, monitor: Monitor) -> ActionLog:
    assert isinstance(toolchain, OptToolchain)
    binary = toolchain.binary
    with scratch.folder() as folder, _log(folder) as (path, chunks):
        argv = [
            *binary.argv,
            pipeline_flag(print_pipeline([step]), folder),
            f"--log-actions-to={path}",
            *PRINT_FLAGS,
        ]
        with contextlib.suppress(ProcessDied):
            run_program([*argv, *binary.known("--mlir-disable-threading")], limits, monitor, module.encode())
    text = b"".join(chunks).decode(errors="replace")
    actions = list(_ACTION.finditer(text))
    attempts = tuple(_attempt(action) for action in actions if action["op"])
    ends_in_pattern = bool(actions and actions[-1]["op"])
    return ActionLog(
        attempts, ends_in_pattern, "GreedyPatternRewrite" in text, len(set(_PASS.findall(text))) > 1
    )


def _attempt(action: re.Match[str]) -> Attempt:
    line = _LINE.search(action["rest"])
    name = re.sub(r"\(anonymous namespace\)::|\{anonymous\}::", "", action["name"])
    return Attempt(name, action["op"], int(line[1]) if line else None)


@contextlib.contextmanager
def _log(folder: Path) -> Iterator[tuple[str, list[bytes]]]:
    """A path to log to, and after the block its content.

    LLVM buffers a file, and deletes it in a crash. A terminal gets each line at once.
    """
    chunks: list[bytes] = []
    if not (terminal := open_terminal()):
        yield str(file := folder / "actions.log"), chunks
        chunks += [file.read_bytes()] if file.exists() else []
        return
    ours, theirs, path = terminal

    def drain() -> None:
        with contextlib.suppress(OSError):  # How Linux says that the other end is closed.
            size = 0
            while chunk := os.read(ours, 1 << 16):
                if (size := size + len(chunk)) < _MAX_LOG_BYTES:
                    chunks.append(chunk)

    reader = threading.Thread(target=drain, name="workbench-pipe", daemon=True)
    reader.start()
    try:
        yield path, chunks
    finally:
        os.close(theirs)
        reader.join(5)
        os.close(ours)

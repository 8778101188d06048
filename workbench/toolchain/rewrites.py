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
from workbench.toolchain.opt.run import pipeline_flag
from workbench.toolchain.opt.toolchain import OptToolchain
from workbench.toolchain.pipeline.syntax import print_pipeline, split_options
from workbench.toolchain.process.launch import open_terminal
from workbench.toolchain.process.watch import ProcessDied, run_program

_ATTEMPT = re.compile(r"Action `apply-pattern pattern: (.*?) \((?!anonymous )(.*?)(?:\)`)?\r?$", re.M)
_MAX_OP_TEXT = 160


@dataclass(frozen=True)
class Attempt:
    """A pattern that was tried on an op, whether it matched or not."""

    #: Empty for a pattern made from a plain function.
    name: str
    op: str


def can_count(toolchain: Toolchain) -> bool:
    return (
        isinstance(toolchain, OptToolchain)
        and {"mlir-debug-counter", "log-actions-to"} <= toolchain.binary.flags
    )


def counted(toolchain: Toolchain, attempts: int) -> Toolchain:
    """The same toolchain, in which only the first so many attempts at a pattern are made. Folding goes on."""
    assert isinstance(toolchain, OptToolchain)
    limited = copy.copy(toolchain)
    flag = f"--mlir-debug-counter=apply-pattern-skip=0,apply-pattern-count={attempts}"
    limited.binary = replace(toolchain.binary, argv=(*toolchain.binary.argv, flag))
    return limited


def one_sweep(canonicalize: Pass, rewrites: int) -> Pass:
    """The pass, stopped after one sweep over the module and so many rewrites. -1 is no limit."""
    own = [o for o in split_options(canonicalize.options) if not o.startswith(("max-", "test-convergence"))]
    return replace(canonicalize, options=" ".join([*own, "max-iterations=1", f"max-num-rewrites={rewrites}"]))


def pattern_log(
    toolchain: Toolchain, module: str, step: Pass, limits: Limits, monitor: Monitor
) -> list[Attempt]:
    """In the order in which `counted` counts them, up to the end of the pass or its crash."""
    assert isinstance(toolchain, OptToolchain)
    binary = toolchain.binary
    with scratch.folder() as folder, _log(folder) as (path, chunks):
        argv = [
            *binary.argv,
            pipeline_flag(print_pipeline([step]), folder),
            f"--log-actions-to={path}",
        ]
        with contextlib.suppress(ProcessDied):
            run_program([*argv, *binary.known("--mlir-disable-threading")], limits, monitor, module.encode())
    return [
        Attempt(
            name.replace("(anonymous namespace)::", ""),
            op if len(op) <= _MAX_OP_TEXT else op[:_MAX_OP_TEXT] + " ...",
        )
        for name, op in _ATTEMPT.findall(b"".join(chunks).decode(errors="replace"))
    ]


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
            while chunk := os.read(ours, 1 << 16):
                chunks.append(chunk)

    reader = threading.Thread(target=drain, name="workbench-pipe", daemon=True)
    reader.start()
    try:
        yield path, chunks
    finally:
        os.close(theirs)
        reader.join(5)
        os.close(ours)

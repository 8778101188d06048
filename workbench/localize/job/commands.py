"""Turns the user's compiler command into the input and the toolchain of a job."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from workbench.errors import WorkbenchError
from workbench.toolchain.inputs.source import to_source
from workbench.toolchain.model import ToolchainSpec
from workbench.trace.command import CommandInput, check_command, opt_beside, output_of

CommandLike = str | Sequence[str | os.PathLike[str]]
_MODULE_SUFFIXES = (".mlir", ".mlirbc")


def words_of(command: CommandLike, role: str = "command") -> tuple[str, ...]:
    """Text is split as a shell would split it. No shell runs it."""
    try:
        return tuple(
            shlex.split(command) if isinstance(command, str) else [os.fspath(word) for word in command]
        )
    except (ValueError, TypeError) as error:
        raise WorkbenchError(f"The {role} must be a line of words, or a list of them: {error}.") from None


def command_input(command: CommandLike, run: int | None = None) -> CommandInput:
    words = words_of(command)
    check_command(words)
    output = output_of(words)
    modules = tuple(
        (at, to_source(Path(word)))
        for at, word in enumerate(words)
        if at and word.endswith(_MODULE_SUFFIXES) and os.path.isfile(word) and at != (output and output[0])
    )
    return CommandInput(words, modules, run)


def reading_toolchain(given: CommandInput, spec: ToolchainSpec) -> ToolchainSpec:
    """Unless the user has named one, the opt binary beside the command's program."""
    if spec.opt or spec.bindings or spec.python:
        return spec
    return replace(spec, opt=opt_beside(check_command(given.command)))

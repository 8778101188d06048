"""Turns whatever the user has for a module into a Source, and words MLIR's complaints about it."""

import io
import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from workbench import files, scratch
from workbench.errors import UnreadableModule, WorkbenchError
from workbench.ir.constants import Constants
from workbench.ir.snapshot import Snapshot
from workbench.toolchain.model import Diagnostic, Outcome, Source

MAX_MODULE_BYTES = 4 << 30
_BYTECODE = b"ML\xefR"
_VERIFIER_MESSAGE = re.compile(r"'[\w.]+' op |operand #\d+ does not dominate|block with no terminator")
_LOOKS_LIKE_IR = re.compile(r'\n|[{%"]')


def to_source(module: object) -> Source:
    """From a path, text, bytecode, or a Module or Operation of any bindings package."""
    if isinstance(module, Source):
        return module
    if isinstance(module, str) and _LOOKS_LIKE_IR.search(module) and not os.path.isfile(module):
        return _checked(files.clean(module), "input.mlir")
    if isinstance(module, str | os.PathLike):
        path = Path(module)
        if not os.path.exists(path):
            raise WorkbenchError(f"There is no file {str(path)[:500]}.{files.path_advice(path)}")
        return _from_bytes(files.read_bytes(path, MAX_MODULE_BYTES), scratch.shown_name(path))
    if isinstance(module, bytes | bytearray | memoryview):
        return _from_bytes(bytes(module), "input.mlir")
    operation = getattr(module, "operation", None)
    if operation is not None and hasattr(operation, "print"):
        text = io.StringIO()
        operation.print(file=text, enable_debug_info=True)
        return Source(text.getvalue())
    raise WorkbenchError(
        f"A {type(module).__name__} is not a module. Pass a path, MLIR text, bytecode or a bindings Module."
    )


def _from_bytes(data: bytes, name: str) -> Source:
    return Source(data, name) if data.startswith(_BYTECODE) else _checked(files.decode(data), name)


def _checked(text: str, name: str) -> Source:
    if not text or text.isspace():
        raise UnreadableModule(f"{name} is empty. Pass a file with an MLIR module.")
    if "\0" in text[:4096]:
        raise UnreadableModule(f"{name} is neither MLIR text nor MLIR bytecode. Check the path.")
    return Source(text, name)


def invalid_input(source: Source, errors: Sequence[Diagnostic], constants: Constants) -> Outcome | None:
    """The outcome for text that parsed and then failed the verifier. None if it did not parse.

    The bindings do both in one call, so the message must tell: only a verifier names its op as "'name' op".
    """
    error = next((error for error in errors if error.severity == "error"), None)
    if not error or not is_verifier_error(error) or not isinstance(source.data, str):
        return None
    return Outcome("verifier", Snapshot(constants.extract(source.data), constants), diagnostics=tuple(errors))


def is_verifier_error(error: Diagnostic) -> bool:
    """Whether the error is worded as a verifier words it. A pass can word its own errors so too."""
    shows_op = any(note.message.startswith("see current operation") for note in error.notes)
    return shows_op or bool(_VERIFIER_MESSAGE.match(error.message))


def fatal_input(source: Source, toolchain: str, ending: str, output: str) -> UnreadableModule:
    """The error for a module that kills the parser."""
    return UnreadableModule(
        f"{toolchain} {ending} while it read {source.name}. The file may be damaged, nested too deeply, or made by "
        f"another version of MLIR.\n{output}".strip()
    )


def unreadable(source: Source, errors: Sequence[Diagnostic], toolchain: str) -> UnreadableModule:
    """The error for a module that does not parse: the place, the line itself, and what to do."""
    error = next((error for error in errors if error.severity == "error"), None)
    message = error.message if error else "no reason was given"
    if isinstance(source.data, bytes):
        advice = "Bytecode is tied to its version of MLIR: choose its compiler with --opt or --bindings."
        return UnreadableModule(f"{toolchain} cannot read {source.name}: {message}\n{advice}")
    place, excerpt, odd = source.name, "", ""
    if error and error.position and error.position.line:
        number, column = error.position.line, error.position.column
        place += f":{number}:{column}"
        lines = source.data.split("\n", number)
        line = lines[number - 1] if number <= len(lines) else ""
        odd = line.encode(errors="replace")[column - 1 : column + 3].decode(errors="ignore")[:1]
        start = max(0, column - 80)
        excerpt = f"\n  {line[start : start + 160]}\n  {' ' * (column - 1 - start)}^"
    advice = (
        f"{toolchain} does not know this op, type or dialect. Check the spelling, or choose the compiler "
        "that has it with --opt or --bindings."
        if re.search(r"is unknown|unregistered|not found|unknown (type|attribute)", message)
        else f"Fix the text, or if it was written for another version than {toolchain}, "
        "choose that compiler with --opt or --bindings."
    )
    if "allow-unregistered-dialect" in message:
        advice += (
            " To read it as it is, give the flag with the passes: -p '--allow-unregistered-dialect --cse'."
        )
    if not odd.isascii():
        advice = f"That is a {unicodedata.name(odd, repr(odd))}, as copied from a web page. Type it in ASCII."
    return UnreadableModule(f"{place}: {message}{excerpt}\n{advice}", (number, column) if excerpt else None)

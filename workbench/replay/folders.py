"""Keeps the names of home and temporary folders out of a bundle, as far as replay can do without them."""

import os
import re
from collections.abc import Callable
from typing import Any

from workbench.ir.bytecode import with_strings
from workbench.ir.locations import file_positions, strip_locations
from workbench.ir.scan import quote
from workbench.views.privacy import Scrubber

_LOCATION_OR_COMMENT = re.compile(r'"[^"\n]{1,4096}":\d|^[ \t]*//.*', re.M)
#: A path that is a whole word, or the value of an option.
_START = r"(?<![^\s=,\"])"


def saved_manifest(content: dict[str, Any]) -> dict[str, Any]:
    """What the job names must still be found, so there only the user's own home is written as ~."""
    scrubber, home = Scrubber(), re.escape(os.path.expanduser("~").rstrip("/") or "~")
    content = {key: value if key == "job" else scrubber.all(value) for key, value in content.items()}
    if "job" not in content:
        return content
    job = _with_paths(content["job"], lambda text: re.sub(rf"{_START}{home}/", "~/", text))
    return content | {"job": job | {"input": scrubber.all(job["input"])}}


def opened_manifest(content: dict[str, Any]) -> dict[str, Any]:
    def expand(text: str) -> str:
        return re.sub(rf"{_START}~/", lambda _: os.path.expanduser("~/"), text)

    return content | {"job": _with_paths(content["job"], expand)} if "job" in content else content


def _with_paths(data: Any, change: Callable[[str], str], depth: int = 8) -> Any:
    if depth and isinstance(data, dict):
        return {
            k: v if k in ("code", "input") else _with_paths(v, change, depth - 1) for k, v in data.items()
        }
    if depth and isinstance(data, list):
        return [_with_paths(item, change, depth - 1) for item in data]
    return change(data) if isinstance(data, str) else data


def saved_ir(text: str) -> str:
    """Only locations and comments change. A path in an attribute is part of the program."""
    scrub = Scrubber().text
    return text if scrub(text) == text else _LOCATION_OR_COMMENT.sub(lambda found: scrub(found[0]), text)


def saved_bytecode(bytecode: bytes, generic: str) -> bytes:
    """As `saved_ir`, given its generic form. Bytecode holds a string once, so one that an attribute shares stays."""
    scrub, files = Scrubber().text, {position.file for position in file_positions(generic)}
    private = [file for file in files if scrub(file) != file]
    if not private:
        return bytecode
    program = strip_locations(generic)
    return with_strings(bytecode, {file: scrub(file) for file in private if quote(file) not in program})

"""Finds a Python function that the command line names as `file.py:name`."""

import runpy
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from workbench.errors import WorkbenchError, did_you_mean
from workbench.files import path_advice


def to_function(value: object, role: str) -> Callable[..., Any]:
    """`value` itself if it can be called. The file runs in this process, as the user's own script would."""
    if callable(value):
        return value
    file, _, name = value.rpartition(":") if isinstance(value, str) else ("", "", "")
    if not file or not name.isidentifier():
        raise WorkbenchError(f"The {role} must be a function, or FILE.py:NAME, and is {value!r:.80}.")
    if not Path(file).is_file():
        raise WorkbenchError(
            f"There is no file {file}, which is to hold the {role}.{path_advice(Path(file))}"
        )
    folder = str(Path(file).resolve().parent)
    sys.path += [folder] * (folder not in sys.path)
    try:
        names = runpy.run_path(file)
    except (Exception, SystemExit) as error:
        raise WorkbenchError(
            f"{file} raised {type(error).__name__}: {error}. Fix it and try again."
        ) from None
    found: Callable[..., Any] | None = names.get(name)
    if not callable(found):
        raise WorkbenchError(f"{file} defines no function {name!r}.{did_you_mean(name, names)}")
    return found

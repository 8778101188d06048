"""Calls a Python pass."""

from __future__ import annotations

import faulthandler
import linecache
import traceback
from typing import Any

from . import mlir_api


def run(module: Any, name: str, code: str, anchor: tuple[str, ...]) -> str | None:
    """Call the pass with the Module, or with each op of its anchor. Gives the traceback if it raises."""
    filename = f"<python pass {name}>"
    linecache.cache[filename] = (len(code), None, code.splitlines(keepends=True), filename)
    names: dict[str, Any] = {"__name__": "workbench_pass", "ir": mlir_api.ir}
    faulthandler.enable(2, all_threads=False)  # A crash in the bindings then shows the line of the pass.
    try:
        exec(compile(code, filename, "exec"), names)
        for target in _anchored(module.operation, anchor) if anchor else [module]:
            names[name](target)
    except (Exception, SystemExit) as error:
        frames = error.__traceback__.tb_next if error.__traceback__ else None
        return "".join(traceback.format_exception(type(error), error, frames))
    finally:
        faulthandler.disable()
    return None


def _anchored(op: Any, anchor: tuple[str, ...]) -> list[Any]:
    if not anchor:
        return [op]
    children = [child for region in op.regions for block in region.blocks for child in block.operations]
    return [
        target
        for child in children
        if anchor[0] == child.operation.name or (anchor[0] == "any" and len(child.regions))
        for target in _anchored(child, anchor[1:])
    ]

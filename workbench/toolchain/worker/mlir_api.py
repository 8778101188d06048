"""The bindings package of this worker, and its one context."""

from __future__ import annotations

import contextlib
import ctypes
import glob
import importlib
import os
import runpy
import sys
import traceback
from collections.abc import Iterator
from typing import Any

from . import wheel
from .serve import Refusal

#: Set by `load`: the package's name, its `ir` module, its PassManager class, and the Context.
package = ""
ir: Any = None
PassManager: Any = None
context: Any = None


def load(names: str) -> None:
    """Import the first of the comma-separated packages that has MLIR bindings. Exits if none has."""
    global package, ir, PassManager, context
    problems = []
    for name in names.split(","):
        package = name
        try:
            ir = submodule("ir")
            PassManager = submodule("passmanager").PassManager
            break
        except Exception as error:
            problems.append(f"{type(error).__name__}: {error}")
    else:
        sys.exit("; ".join(problems))
    context = ir.Context()
    # Threads do not survive a fork, and one that reports a diagnostic would wait for the GIL forever.
    context.enable_multithreading(False)
    emit_errors(True)
    if package == "torch_mlir":
        with contextlib.suppress(ImportError, ValueError):  # A build may leave StableHLO out.
            wheel.load_dialects(context)
    with contextlib.suppress(ImportError, AttributeError):
        stablehlo = submodule("_mlir_libs._stablehlo")
        stablehlo.register_dialect(context)
        stablehlo.register_stablehlo_passes()
    context.__enter__()
    ir.Location.unknown().__enter__()


def emit_errors(wanted: bool) -> None:
    """Whether handlers get the errors that an MLIRError would hold. In older bindings they never do."""
    with contextlib.suppress(AttributeError):
        context.emit_error_diagnostics = wanted


def submodule(name: str) -> Any:
    return importlib.import_module(f"{package}.{name}")


def set_up(hook: str | None, allow_unregistered: bool) -> None:
    """Call the user's `file.py:function` or `module:function` with the context."""
    context.allow_unregistered_dialects = allow_unregistered
    if not hook:
        return
    place, _, name = hook.rpartition(":")
    try:
        sys.path.append(os.getcwd())
        names = runpy.run_path(place) if place.endswith(".py") else vars(importlib.import_module(place))
        if name not in names:
            raise Refusal(f"{place} has no function {name!r}. Name the set-up hook as file.py:function.")
        names[name](context)
    except Refusal:
        raise
    except Exception as error:
        cause = "".join(traceback.format_exception_only(type(error), error)).strip()
        raise Refusal(f"The set-up hook {hook} failed with {cause}. It is called with the Context.") from None


def describe() -> dict[str, Any]:
    try:
        has_jit = hasattr(submodule("execution_engine"), "ExecutionEngine")
    except ImportError:
        has_jit = False
    return {"package": package, "version": _version(), "libraries": libraries(), "has_jit": has_jit}


def libraries() -> list[str]:
    """The native libraries that make up this compiler."""
    folder = os.path.dirname(submodule("_mlir_libs").__file__)
    found = {path for path in glob.glob(os.path.join(glob.escape(folder), "*")) if _is_library(path)}
    found.update(
        path for path in _mapped_files() if os.path.basename(path).startswith(("libMLIR", "libLLVM"))
    )
    return sorted({os.path.realpath(path) for path in found})


def _is_library(path: str) -> bool:
    return path.endswith((".so", ".dylib", ".dll", ".pyd")) or ".so." in os.path.basename(path)


def _mapped_files() -> Iterator[str]:
    with contextlib.suppress(OSError), open("/proc/self/maps") as maps:
        yield from (line[line.index("/") :].rstrip("\n") for line in maps if "/" in line)


def _version() -> str:
    for path in sorted(libraries(), key=os.path.getsize, reverse=True):
        with contextlib.suppress(OSError, AttributeError):
            parts = [ctypes.c_uint() for _ in range(3)]
            ctypes.CDLL(path).LLVMGetVersion(*map(ctypes.byref, parts))
            return ".".join(str(part.value) for part in parts)
    return "unknown"

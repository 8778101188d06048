"""A debugger for MLIR pass pipelines: which pass, which op and why.

import workbench as wb
case = wb.triage("model.mlir", "builtin.module(...)")
"""

import importlib
from typing import TYPE_CHECKING, Any

from workbench.errors import WorkbenchError
from workbench.version import __version__

if TYPE_CHECKING:
    from workbench.api import Case, capture, demo, load, triage
    from workbench.notebook import DiffView, GraphView, TensorView, Workbench

_WIDGETS = ("DiffView", "GraphView", "TensorView", "Workbench")
__all__ = [
    "Case",
    "DiffView",
    "GraphView",
    "TensorView",
    "Workbench",
    "WorkbenchError",
    "__version__",
    "capture",
    "demo",
    "load",
    "triage",
]


def __getattr__(name: str) -> Any:
    """Import on first use, so that `import workbench` is quick."""
    if name not in __all__:
        raise AttributeError(f"module 'workbench' has no attribute {name!r}")
    return getattr(
        importlib.import_module("workbench.notebook" if name in _WIDGETS else "workbench.api"), name
    )


def __dir__() -> list[str]:
    return __all__


def load_ipython_extension(ipython: Any) -> None:
    """`%load_ext workbench` adds the `%%mlir_triage` magic."""
    from workbench.magic import register

    register(ipython)

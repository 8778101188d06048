"""A debugger for MLIR pass pipelines: which pass, which op and why.

import workbench as wb
case = wb.triage("model.mlir", "builtin.module(...)")
"""

import importlib
from typing import TYPE_CHECKING, Any

import workbench.compare as _package
from workbench.errors import WorkbenchError
from workbench.version import __version__

if TYPE_CHECKING:
    from workbench.api import Case, capture, demo, load, triage
    from workbench.comparison import Comparison, compare
    from workbench.notebook import DiffView, GraphView, TensorView, Workbench

# The first import of a subpackage binds its name here. That is done now, so `compare` can be the function.
del globals()["compare"], _package

_HOMES = dict.fromkeys(("DiffView", "GraphView", "TensorView", "Workbench"), "notebook") | dict.fromkeys(
    ("Comparison", "compare"), "comparison"
)
__all__ = [
    "Case",
    "Comparison",
    "DiffView",
    "GraphView",
    "TensorView",
    "Workbench",
    "WorkbenchError",
    "__version__",
    "capture",
    "compare",
    "demo",
    "load",
    "triage",
]


def __getattr__(name: str) -> Any:
    """Import on first use, so that `import workbench` is quick."""
    if name not in __all__:
        raise AttributeError(f"module 'workbench' has no attribute {name!r}")
    return getattr(importlib.import_module(f"workbench.{_HOMES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return __all__


def load_ipython_extension(ipython: Any) -> None:
    """`%load_ext workbench` adds the `%%mlir_triage` magic."""
    from workbench.magic import register

    register(ipython)

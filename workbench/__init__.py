"""A debugger for MLIR pass pipelines: which pass, which op and why.

The names in `__all__` are the public interface. The modules of this package are not part of it.
"""

import importlib
from typing import TYPE_CHECKING, Any

from workbench.errors import WorkbenchError
from workbench.version import __version__

if TYPE_CHECKING:
    from workbench.api import capture, demo, load, triage
    from workbench.case import Case
    from workbench.comparison import Comparison, compare
    from workbench.execute.interpreter import register_rule
    from workbench.notebook import DiffView, GraphView, TensorView, Workbench

_HOMES = {
    "api": ("capture", "demo", "load", "triage"),
    "case": ("Case",),
    "comparison": ("Comparison", "compare"),
    "execute.interpreter": ("register_rule",),
    "notebook": ("DiffView", "GraphView", "TensorView", "Workbench"),
}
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
    "register_rule",
    "triage",
]


def __getattr__(name: str) -> Any:
    """Import on first use, so that `import workbench` is quick."""
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"workbench.{home}"), name)
    raise AttributeError(f"module 'workbench' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__


def load_ipython_extension(ipython: Any) -> None:
    """`%load_ext workbench` adds the `%%mlir_triage` magic."""
    from workbench.magic import register

    register(ipython)

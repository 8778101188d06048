"""Finds the pack of a dialect, and imports it when that dialect is first met."""

import importlib
import threading
from collections.abc import Iterable
from functools import cache

from workbench.errors import WorkbenchError

#: The entry points of this group are named after a dialect, and point at a module.
GROUP = "workbench.dialects"

#: The module of each pack that comes with the workbench, by dialect.
BUILT_IN: dict[str, str] = {
    "torch": "workbench.dialects.torch.rules",
    "torch_c": "workbench.dialects.torch.rules",
    "tm_tensor": "workbench.dialects.torch.tm_tensor",
    "stablehlo": "workbench.dialects.stablehlo.rules",
    "chlo": "workbench.dialects.stablehlo.rules",
    "check": "workbench.dialects.stablehlo.rules",
    "quant": "workbench.dialects.stablehlo.quantised",
    **dict.fromkeys(
        ("util", "flow", "stream", "hal", "iree_tensor_ext", "iree_vector_ext"), "workbench.dialects.iree"
    ),
    **dict.fromkeys(("iree", "iree_codegen", "iree_encoding", "iree_linalg_ext"), "workbench.dialects.iree"),
}

_lock = threading.RLock()
_met: set[str] = set()
_loaded: set[str] = set()


@cache
def installed() -> dict[str, list[str]]:
    """The modules of the packs of other distributions, by dialect."""
    from importlib.metadata import entry_points

    found: dict[str, list[str]] = {}
    for entry in entry_points(group=GROUP):
        found.setdefault(entry.name, []).append(entry.module)
    return found


def load(dialect: str) -> None:
    """Import the packs of a dialect, if it has any. An installed one comes last, so that its rules win."""
    if dialect in _loaded:
        return
    with _lock:
        if dialect in _met:  # A pack asks about its own dialect while it is imported.
            return
        _met.add(dialect)
        try:
            if dialect in BUILT_IN:
                importlib.import_module(BUILT_IN[dialect])
            for module in installed().get(dialect, ()):
                _import_installed(module, dialect)
        except BaseException:
            _met.remove(dialect)
            raise
        _loaded.add(dialect)


def load_for(texts: Iterable[str]) -> None:
    """Import the packs of the dialects that these modules name."""
    waiting = (BUILT_IN.keys() | installed().keys()) - _loaded
    for text in texts:
        for dialect in sorted(name for name in waiting if f"{name}." in text):
            load(dialect)
            waiting.remove(dialect)


def any_installed_loaded() -> bool:
    return bool(_loaded) and not _loaded.isdisjoint(installed())


def _import_installed(module: str, dialect: str) -> None:
    try:
        importlib.import_module(module)
    except Exception as error:
        raise WorkbenchError(
            f"The pack {module} for the dialect {dialect} cannot be imported: {type(error).__name__}: {error}. "
            "Mend it, or uninstall it."
        ) from error

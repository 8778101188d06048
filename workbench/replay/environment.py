"""The facts about a machine that can change what a pipeline does. None of them names the machine."""

import contextlib
import os
import platform
import re
from importlib import metadata
from pathlib import Path

from workbench.version import __version__


def environment() -> dict[str, str]:
    facts = {
        "workbench": __version__,
        "system": platform.system(),
        "architecture": platform.machine(),
        "processor": _processor(),
        "cores": str(os.cpu_count()),
        "libc": " ".join(platform.libc_ver()).strip(),
        "python": platform.python_version(),
    }
    for package in ("numpy", "torch-mlir"):
        with contextlib.suppress(metadata.PackageNotFoundError):
            facts[package] = metadata.version(package)
    return {name: value for name, value in facts.items() if value}


def _processor() -> str:
    with contextlib.suppress(OSError):
        if model := re.search(
            r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(errors="replace"), re.M
        ):
            return model[1]
    return platform.processor()

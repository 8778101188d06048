"""Finds the toolchains on this machine, and tells what each can do."""

import glob
import os
import re
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from workbench.errors import WorkbenchError
from workbench.toolchain.base import PipelineRejected, Toolchain
from workbench.toolchain.bindings.toolchain import BindingsToolchain
from workbench.toolchain.choose import open_toolchain
from workbench.toolchain.model import ToolchainInfo, ToolchainSpec
from workbench.toolchain.opt.binary import NotAnOptTool
from workbench.toolchain.opt.run import can_mark
from workbench.toolchain.opt.toolchain import OptToolchain
from workbench.toolchain.warm import DEFAULT_PACKAGE

_OPT_NAME = re.compile(r".+-opt(?:-\d+)?(?:\.exe)?")
#: Where Debian and Homebrew put their tools.
_TOOL_FOLDERS = ("/usr/lib/llvm-*/bin", "/opt/homebrew/opt/llvm*/bin", "/usr/local/opt/llvm*/bin")
_TO_LLVM = "builtin.module(convert-arith-to-llvm,finalize-memref-to-llvm,convert-func-to-llvm)"
_TRANSFORM = "builtin.module(transform-preload-library,transform-interpreter)"


@dataclass(frozen=True)
class Found:
    spec: ToolchainSpec
    #: None if it does not work. `problem` then says why.
    info: ToolchainInfo | None
    #: Short phrases, such as "lowers to LLVM".
    abilities: tuple[str, ...] = ()
    problem: str = ""

    @property
    def flags(self) -> tuple[str, ...]:
        """The arguments of `workbench triage` that choose it."""
        named = {"--opt": self.spec.opt, "--bindings": self.spec.bindings, "--python": self.spec.python}
        return tuple(word for flag, value in named.items() if value for word in (flag, value))


def discover() -> tuple[Found, ...]:
    """The bindings that this Python can import, the default first, then the `*-opt` tools on PATH."""
    specs = [ToolchainSpec(bindings=package) for package in dict.fromkeys(_packages())]
    specs += [ToolchainSpec(opt=path) for path in _opt_tools()]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return tuple(filter(None, pool.map(_if_mlir, specs)))


def examine(spec: ToolchainSpec) -> Found:
    """What one toolchain can do. Raises WorkbenchError if it does not start."""
    toolchain = open_toolchain(spec)
    able = {
        "lowers to LLVM": _accepts(toolchain, _TO_LLVM),
        "transform schedules": _accepts(toolchain, _TRANSFORM),
    }
    if isinstance(toolchain, OptToolchain):
        binary = toolchain.binary
        in_one_run = can_mark(binary, "", relocate=True)
        able |= {
            f"{len(binary.passes)} passes": True,
            "steps in one run": in_one_run,
            "steps with a run for each pass": not in_one_run,
            "--debug-only": "debug-only" in binary.flags,
            "plugins": "load-pass-plugin" in binary.flags,
        }
    elif isinstance(toolchain, BindingsToolchain):
        able |= {"Python passes": True, "own JIT": toolchain.has_jit}
    return Found(spec, toolchain.info, tuple(ability for ability, has in able.items() if has))


def _if_mlir(spec: ToolchainSpec) -> Found | None:
    try:
        return examine(spec)
    except NotAnOptTool:  # Such as wasm-opt and spirv-opt.
        return None
    except WorkbenchError as error:
        return Found(spec, None, problem=str(error))


def _accepts(toolchain: Toolchain, pipeline: str) -> bool:
    try:
        toolchain.spell_out(pipeline)
    except PipelineRejected:
        return False
    return True


def _packages() -> Iterator[str]:
    found = [
        ".".join(libraries.parent.relative_to(folder).parts)
        for folder in map(Path, filter(None, sys.path))
        for pattern in ("*/_mlir_libs", "*/*/_mlir_libs")
        for libraries in sorted(folder.glob(pattern))
    ]
    yield from ["mlir"] * ("mlir" in found)
    yield DEFAULT_PACKAGE
    yield from (name for name in found if all(part.isidentifier() for part in name.split(".")))


def _opt_tools() -> list[str]:
    """By the name under which PATH finds each, or else by its path."""
    on_path = list(filter(None, os.environ.get("PATH", "").split(os.pathsep)))
    elsewhere = [
        os.path.dirname(sys.executable),
        *(f for pattern in _TOOL_FOLDERS for f in sorted(glob.glob(pattern))),
    ]
    tools: dict[str, str] = {}
    for folder in (*on_path, *elsewhere):
        for path in sorted(glob.glob(os.path.join(glob.escape(folder), "*-opt*"))):
            name = os.path.basename(path)
            if _OPT_NAME.fullmatch(name) and os.path.isfile(path) and os.access(path, os.X_OK):
                is_found = folder in on_path and name not in tools.values()
                tools.setdefault(os.path.realpath(path), name if is_found else path)
    return list(tools.values())

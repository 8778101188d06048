"""Opens the toolchain that a spec names."""

from dataclasses import replace

from workbench.errors import WorkbenchError
from workbench.toolchain.base import Toolchain
from workbench.toolchain.bindings.toolchain import BindingsToolchain
from workbench.toolchain.chain import Chain
from workbench.toolchain.model import ToolchainSpec
from workbench.toolchain.opt.toolchain import OptToolchain
from workbench.toolchain.warm import DEFAULT_PACKAGE


def open_toolchain(spec: ToolchainSpec) -> Toolchain:
    """Cheap after the first time, and notices a compiler that was rebuilt since."""
    if spec.later:
        return Chain(spec, [open_toolchain(replace(part, later=())) for part in (spec, *spec.later)])
    if spec.opt_args and not spec.opt:
        raise WorkbenchError("Extra arguments are for an opt binary. Name one with --opt.")
    return OptToolchain(spec) if spec.opt else BindingsToolchain(spec)


def default_toolchain() -> BindingsToolchain:
    """The bindings that come with the workbench, whatever else is installed."""
    return BindingsToolchain(ToolchainSpec(bindings=DEFAULT_PACKAGE))

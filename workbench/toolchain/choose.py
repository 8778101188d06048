"""Opens the toolchain that a spec names."""

from workbench.toolchain.base import Toolchain
from workbench.toolchain.bindings import DEFAULT_PACKAGE, BindingsToolchain
from workbench.toolchain.model import ToolchainSpec


def open_toolchain(spec: ToolchainSpec) -> Toolchain:
    """Cheap after the first time, and notices a compiler that was rebuilt since."""
    return BindingsToolchain(spec)


def default_toolchain() -> BindingsToolchain:
    """The bindings that come with the workbench, whatever else is installed."""
    return BindingsToolchain(ToolchainSpec(bindings=DEFAULT_PACKAGE))

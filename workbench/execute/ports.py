"""Lets a pack state the arrays behind a function whose own types, such as a handle, do not show them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Protocol

from workbench import packs
from workbench.ir.tree import Op, Value

#: From a function to the builtin types of its arguments, and of its results.
Ports = Callable[[Op], tuple[Sequence[str], Sequence[str]]]
_PORTS: dict[str, Ports] = {}


def register_ports(function_op: str) -> Callable[[Ports], Ports]:
    """The function then gets, and gives, values of those types in the place of its own."""
    return lambda ports: _PORTS.setdefault(function_op, ports)


class Launcher(Protocol):
    """For kernels that take no arguments, and ask their surroundings for their buffers."""

    def launches(self, function: Op) -> bool:
        """Whether it is such a kernel, at any stage."""

    def buffers(self, function: Op) -> Sequence[str]:
        """The memref types that stand for its arguments, by its first stage. Empty if they are not known."""

    def run(self, machine: Any, function: Op, buffers: Sequence[Any], types: Sequence[str]) -> None:
        """Interpret it, on a MemRef of each of those types."""


_LAUNCHERS: list[Launcher] = []


def register_launcher(launcher: Launcher) -> None:
    _LAUNCHERS.append(launcher)


def launcher_of(function: Op) -> Launcher | None:
    if function.attributes.get("function_type") == "() -> ()":
        for dialect in {op.dialect for op in function.walk()}:
            packs.load(dialect)
    return next((each for each in _LAUNCHERS if each.launches(function)), None)


def stated_types(function: Op) -> tuple[tuple[str, ...], tuple[str, ...]] | None:
    packs.load(function.dialect)
    if (launcher := launcher_of(function)) and (buffers := launcher.buffers(function)):
        return tuple(buffers), ()
    if function.name not in _PORTS:
        return None
    inputs, results = _PORTS[function.name](function)
    return tuple(inputs), tuple(results)


def as_stated(function: Op, values: Sequence[Value], *, results: bool = False) -> Sequence[Value]:
    """The function's parameters, or the values that it returns, with the stated types."""
    stated = stated_types(function)
    if not stated or len(stated[results]) != len(values):
        return values
    return [replace(value, type=type_) for value, type_ in zip(values, stated[results], strict=True)]

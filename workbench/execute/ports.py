"""Lets a pack state the arrays behind a function whose own types, such as a handle, do not show them."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from workbench import packs
from workbench.ir.tree import Op, Value

#: From a function to the builtin types of its arguments, and of its results.
Ports = Callable[[Op], tuple[Sequence[str], Sequence[str]]]
_PORTS: dict[str, Ports] = {}


def register_ports(function_op: str) -> Callable[[Ports], Ports]:
    """The function then gets, and gives, values of those types in the place of its own."""
    return lambda ports: _PORTS.setdefault(function_op, ports)


def stated_types(function: Op) -> tuple[tuple[str, ...], tuple[str, ...]] | None:
    packs.load(function.dialect)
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

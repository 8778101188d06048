"""The values of the constants of the LLVM dialect."""

from typing import Any

import numpy as np

from workbench.execute.interpreter.core.machine import Machine
from workbench.execute.interpreter.core.stops import Unsupported
from workbench.execute.interpreter.memory.lowering import dealt
from workbench.execute.interpreter.values.aggregates import innermost, lanes_of, uniform
from workbench.execute.interpreter.values.exchange import constant_array
from workbench.execute.interpreter.values.integers import wrapped
from workbench.execute.interpreter.values.model import Tensor, as_scalar
from workbench.execute.llvm_types import Layout
from workbench.ir.attributes import items
from workbench.ir.scan import unquote_bytes


def constant_row(machine: Machine, attribute: str, layout: Layout) -> Tensor:
    """The scalars of a constant whose type has just one kind of them. The attribute's own type may differ."""
    element = machine.element(innermost(layout).scalar)
    if attribute.startswith('"'):
        data = np.frombuffer(unquote_bytes(attribute), np.int8)
    else:
        data = constant_array(machine, attribute)
        machine.budget.reserve(data.shape)
        data = np.ascontiguousarray(data).reshape(-1)
    if data.dtype.kind == "c":
        data = data.view(data.real.dtype)
    if element.kind == "integer":  # A small float stands for its bits.
        data = wrapped(data.view(f"u{data.itemsize}") if data.dtype.kind in "fV" else data, element)
    count = _scalars(layout)
    if data.size not in (1, count):
        raise Unsupported(f"has {data.size} values for a type of {count}")
    return Tensor(data.astype(element.dtype, copy=False)).spread((count,))


def _scalars(layout: Layout) -> int:
    return sum(map(_scalars, layout.parts)) * (layout.count or 1) if layout.parts else 1


def constant_value(machine: Machine, attribute: str, layout: Layout) -> Any:
    if attribute == "#llvm.zero":
        return _zero(machine, layout)
    if attribute.startswith("["):
        pairs = zip(items(attribute), layout.members, strict=True)
        return tuple(constant_value(machine, item, member) for item, (_, member) in pairs)
    return dealt(constant_row(machine, attribute, layout), layout)


def _zero(machine: Machine, layout: Layout) -> Any:
    def leaf(part: Layout) -> Any:
        shape, element = lanes_of(part, machine.widen)
        return as_scalar(Tensor(np.zeros(shape, element.dtype)))

    return uniform(layout, leaf)

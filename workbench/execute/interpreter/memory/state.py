"""What a run leaves in the globals that are outputs."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.execute.interpreter.core.conventions import run_state
from workbench.execute.interpreter.core.machine import Machine
from workbench.execute.interpreter.memory.llvm_globals import global_address
from workbench.execute.interpreter.memory.pointers import Pointers
from workbench.execute.interpreter.memory.store import content
from workbench.execute.interpreter.values.model import Tensor, as_tensor
from workbench.execute.llvm_types import layout_of
from workbench.execute.signature import Port, mutable_globals
from workbench.ir.attributes import Array, constant
from workbench.ir.tree import Op


def final_state(machine: Machine, wanted: Sequence[tuple[str, Port]]) -> dict[str, Array]:
    """Of those globals that still have their type. An undefined element is 0, as in compiled code."""
    if not wanted:
        return {}
    named, ports = machine.tree.definitions, dict(mutable_globals(machine.tree))
    state = {}
    for name, port in wanted:
        own, definition, held = ports.get(name), named.get(name), None
        if definition and definition.name == "llvm.mlir.global":
            held = _lowered(machine, definition, port)
        elif definition and own and (own.shape, own.dtype) == (port.shape, port.dtype):
            held = _held(machine, definition, own)
        if held is not None:
            data = (
                held.data if held.marks is None else np.where(held.marks, np.zeros_like(held.data), held.data)
            )
            state[name] = np.array(np.broadcast_to(data, [size or 0 for size in port.shape]), order="C")
    return state


def _lowered(machine: Machine, definition: Op, port: Port) -> Tensor | None:
    """Its type no longer tells its shape, so it must only have the right size."""
    element, shape = machine.element(port.type), [size or 0 for size in port.shape]
    layout = layout_of(definition.attributes["global_type"])
    if not layout or layout.stride != math.prod(shape) * element.bytes:
        return None
    address = global_address(machine, definition)
    return Pointers(machine, definition).read(address, element, math.prod(shape)).reshaped(shape)


def _held(machine: Machine, definition: Op, port: Port) -> Tensor:
    element = machine.element(port.type)
    if (memref := machine.memory.globals.get(definition)) is not None:
        return content(memref)
    value: Any = run_state(machine).get(definition)
    if value is not None:
        return as_tensor(value, element)
    initial = definition.attributes.get("initial_value", definition.attributes.get("value", "unit"))
    data = np.zeros(()) if initial == "unit" else constant(initial, machine.ir.constants)
    return Tensor(data.astype(element.dtype))

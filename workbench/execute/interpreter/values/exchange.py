"""Turns arrays from outside into values of the program."""

from typing import Any

import numpy as np

from workbench.execute.interpreter.core.machine import Machine
from workbench.execute.interpreter.core.stops import Unsupported
from workbench.execute.interpreter.memory.buffers import Storage
from workbench.execute.interpreter.memory.layout import fits, static_shape
from workbench.execute.interpreter.values.floats import rounded
from workbench.execute.interpreter.values.integers import wrapped
from workbench.execute.interpreter.values.model import Tensor, as_scalar, scalar_of, shape_text
from workbench.ir.attributes import Array, constant
from workbench.ir.scan import ParseError
from workbench.ir.tree import Op
from workbench.ir.types import shaped


def from_array(
    machine: Machine, given: Any, type_: str, name: str, storage: Storage = "argument", op: Op | None = None
) -> Any:
    """The value of a type that holds an array. A memref gets a new buffer."""
    try:
        element = machine.element(type_)
    except Unsupported as stop:
        raise Unsupported(f"{name} {stop}") from None
    array, parts = np.asarray(given), shaped(type_)
    lanes = static_shape(parts.element) if parts else ()
    rank = array.ndim - len(lanes)
    fitting = fits(array.shape[:rank], type_) and array.shape[rank:] == lanes if parts else rank == 0
    kinds = {"integer": "biuO", "float": "biufV", "complex": "biufVc"}[element.kind]
    if not fitting or array.dtype.kind not in kinds:
        raise Unsupported(f"{name} is {type_}, but got {array.dtype} of {shape_text(array.shape)}")
    machine.budget.require_room(array.shape)
    if element.kind == "integer":
        array = wrapped(array.astype(object) if element.dtype.hasobject else array, element)
    elif element.kind == "float" and array.dtype != element.dtype:
        array = rounded(array.astype(np.float64), scalar_of(type_))
    tensor = Tensor(array.astype(element.dtype, copy=False))
    if parts and parts.kind == "memref":
        return machine.memory.holding(storage, op, type_, element, tensor)
    return tensor if parts else as_scalar(tensor)


def constant_array(machine: Machine, attribute: str) -> Array:
    try:
        return constant(attribute, machine.ir.constants)
    except ParseError as error:
        raise Unsupported(f"has a value that cannot be read: {error}") from None

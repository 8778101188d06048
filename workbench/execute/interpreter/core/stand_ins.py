"""Stands in for an external function that nothing can run.

Each call is printed with its arguments, so that they count as outputs. What it gives back depends only on the
function and on how many values it has given, so that rounding in the arguments does not grow.
"""

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.execute.interpreter.core.conventions import run_state
from workbench.execute.interpreter.core.engine import Frame, Scope, Step
from workbench.execute.interpreter.core.machine import Machine
from workbench.execute.interpreter.core.printing import printable
from workbench.execute.interpreter.core.stops import Unsupported
from workbench.execute.interpreter.memory.buffers import MemRef
from workbench.execute.interpreter.memory.layout import static_shape
from workbench.execute.interpreter.values.exchange import from_array
from workbench.execute.interpreter.values.model import Scalar, Tensor, as_tensor
from workbench.ir.attributes import Array
from workbench.ir.tree import Op


def stand_in(op: Op, scope: Scope, name: str) -> Step:
    machine, operands, set_results = scope.machine, scope.getter(op.operands), scope.setter(op)
    if any(around.name in ("scf.parallel", "scf.forall", "affine.parallel") for around in op.ancestors()):
        raise Unsupported(f"calls @{name} in a parallel loop, in an order that is open")
    elements = [scope.element(value) for value in op.operands]
    if any(element.kind == "complex" or element.dtype.hasobject for element in elements):
        raise Unsupported(f"gives @{name} a value that cannot be recorded")

    def step(frame: Frame) -> None:
        shown = [_taken(machine, op, name, *each) for each in zip(operands(frame), elements, strict=True)]
        machine.print(f"@{name}({'; '.join(filter(None, shown))})\n")
        arrays = [
            _made_up(machine, name, static_shape(each.type), scope.element(each)) for each in op.results
        ]
        results = zip(arrays, op.results, strict=True)
        set_results(
            frame, [from_array(machine, array, each.type, name, "heap", op) for array, each in results]
        )

    return step


def _taken(machine: Machine, op: Op, name: str, value: Any, element: Scalar) -> str:
    """A buffer that holds nothing yet is for a result, as it is once a pass has made results into parameters."""
    tensor = machine.memory.read(value, op) if isinstance(value, MemRef) else as_tensor(value, element)
    marks = tensor.all_marks()
    if isinstance(value, MemRef) and marks.size and machine.origins.are("uninitialised", marks).all():
        filling = _made_up(machine, name, tensor.shape, element).astype(element.dtype)
        machine.memory.write(value, Tensor(filling), op)
        return ""
    if marks.any():
        raise Unsupported(f"gives @{name} data that is partly undefined, which it may or may not read")
    numbers = printable(tensor).ravel().tolist()
    return " ".join(f"{number:.8e}" if element.kind == "float" else str(number) for number in numbers)


def _made_up(machine: Machine, name: str, shape: Sequence[int], element: Scalar) -> Array:
    """Small and positive, so that they are exact in every type, and harmless as divisors."""
    state = run_state(machine)
    count = state[stand_in, name] = state.get((stand_in, name), 0) + 1
    machine.budget.reserve(shape)
    drawn = np.random.default_rng([zlib.crc32(name.encode()), count]).integers(1, 8, tuple(shape))
    return np.asarray(drawn / 4 if element.kind == "float" else drawn % 2 if element.width == 1 else drawn)

"""Rules in their simplest form: arrays in, arrays out."""

from collections.abc import Callable
from typing import Any

import numpy as np

from workbench import packs
from workbench.errors import WorkbenchError
from workbench.execute.interpreter.core.engine import EVERY, Evaluator, F, Honours, Scope, evaluates
from workbench.execute.interpreter.core.stops import Unsupported
from workbench.execute.interpreter.memory.buffers import MemRef
from workbench.execute.interpreter.values.exchange import from_array
from workbench.execute.interpreter.values.model import MARK, Tensor, as_tensor, marked
from workbench.ir.attributes import Array
from workbench.ir.tree import Op

# What undefined elements hold when a rule gets them, to show which of them it has written.
_UNLIKELY_BYTE = 0x5B


_user_ops: set[str] = set()


def has_user_rules() -> bool:
    """Whether results may depend on code from outside the workbench."""
    return bool(_user_ops) or packs.any_installed_loaded()


def register_rule(op_name: str, *, honours: Honours = EVERY) -> Callable[[F], F]:
    """Teach the interpreter an op: `function(op, *arrays)` gives an array, or a tuple with one for each result.

    Scalars are arrays of rank 0. What the function writes to the array of a memref goes to the buffer.
    A later rule for the same name replaces the earlier one. With `honours`, an op that has any other inherent
    attribute is unsupported; without, the function answers for them all.
    """
    if not isinstance(op_name, str) or "." not in op_name:
        raise WorkbenchError('register_rule takes the full name of an op, as in @register_rule("my.op").')
    if isinstance(honours, str):
        raise WorkbenchError(f'honours takes a list of names of attributes, as in honours=["{honours}"].')

    def register(function: F) -> F:
        packs.load(op_name.partition(".")[0])  # Or its rule would come later, and replace this one.
        evaluates(op_name, honours=honours)(lambda op, scope: _evaluator(op, scope, function))
        if not str(getattr(function, "__module__", "")).startswith("workbench."):
            _user_ops.add(op_name)
        return function

    return register


def _evaluator(op: Op, scope: Scope, function: Callable[..., Any]) -> Evaluator:
    machine = scope.machine

    def evaluate(*values: Any) -> Any:
        tensors = [
            machine.memory.read(value, op)
            if isinstance(value, MemRef)
            else as_tensor(value, scope.element(at))
            for at, value in zip(op.operands, values, strict=True)
        ]
        arrays = [_private(tensor) for tensor in tensors]
        given = function(op, *arrays)
        outputs = [] if given is None else list(given) if isinstance(given, tuple) else [given]
        if len(outputs) != len(op.results):
            raise Unsupported(f"has {len(op.results)} results, but its rule gave {len(outputs)}")
        for value, tensor, array in zip(values, tensors, arrays, strict=True):
            if isinstance(value, MemRef):
                before = _private(tensor)
                kept = (array == before) | ((array != array) & (before != before))
                if not kept.all():
                    machine.memory.write(
                        value, marked(array, np.where(kept, tensor.all_marks(), MARK(0))), op
                    )
        results = [
            from_array(machine, output, result.type, f"has a rule whose result {index}", "heap", op)
            for index, (result, output) in enumerate(zip(op.results, outputs, strict=True))
        ]
        return results[0] if len(results) == 1 else results

    return evaluate


def _private(tensor: Tensor) -> Array:
    array = np.array(tensor.data, order="C")
    if tensor.marks is not None and array.dtype.kind not in "bO":
        array[tensor.marks != 0] = np.full(array.itemsize, _UNLIKELY_BYTE, np.uint8).view(array.dtype)[0]
    return array

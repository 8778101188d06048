"""Lets a rule use a library that may crash."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from workbench.execute.interpreter.core.machine import Machine
from workbench.execute.interpreter.core.stops import UndefinedUse, Unsupported
from workbench.execute.interpreter.values.model import MARK, Tensor, marked
from workbench.ir.attributes import Array
from workbench.ir.tree import Op
from workbench.toolchain.process.resident import Raised, Resident
from workbench.toolchain.process.watch import ProcessDied

_MAX_WORDS = 240


class Worker:
    """A process that imports `module` once and calls its functions. `title` names it in a sentence."""

    def __init__(self, module: str, title: str) -> None:
        self._resident, self._title = Resident(module), title

    def call(self, machine: Machine, function: str, /, **arguments: Any) -> Any:
        """Arguments are pickled. The result is made of arrays and builtin types, and its tuples become lists.

        An exception or a crash makes the op unsupported. The run's time limit and the user can end the call.
        """
        try:
            return self._resident.call(function, arguments, machine.budget.check)
        except Raised as error:
            raise Unsupported(f"is refused by {self._title} ({_clause(str(error))})") from None
        except ProcessDied as death:
            said = f" ({_clause(death.output)})" if death.output.strip() else ""
            raise Unsupported(f"stops {self._title}, which {death.ending}{said}") from None


def _clause(text: str) -> str:
    return text.strip().partition("\n")[0][:_MAX_WORDS].rstrip(". ")


def through_undefined(
    machine: Machine, op: Op, operands: Sequence[Tensor], compute: Callable[[list[Array]], Sequence[Array]]
) -> list[Tensor]:
    """Call code that knows nothing of undefined elements. What changes with their values is undefined too."""
    partial = [tensor for tensor in operands if tensor.marks is not None and tensor.marks.any()]
    if not partial:
        return [Tensor(result) for result in compute([tensor.data for tensor in operands])]
    mark = MARK(machine.origins.read(partial[0], op).all_marks().max())
    zeros, others = (compute([_filled(tensor, other) for tensor in operands]) for other in (False, True))
    if any(one.shape != other.shape for one, other in zip(zeros, others, strict=True)):
        raise UndefinedUse(int(mark), "a shape")
    return [
        marked(one, np.where((one == other) | ((one != one) & (other != other)), MARK(0), mark))
        for one, other in zip(zeros, others, strict=True)
    ]


def _filled(tensor: Tensor, other: bool) -> Array:
    if tensor.marks is None:
        return tensor.data
    fill = 0 if not other else 1 if tensor.data.dtype.kind in "biu" else np.nan
    return np.where(tensor.marks != 0, np.array(fill).astype(tensor.data.dtype), tensor.data)

"""Whole values that are poison. Of a memref, or a tensor with a dynamic size, not even the shape is known."""

from typing import Any, NoReturn

import numpy as np

from workbench.execute.interpreter.core.stops import UndefinedUse
from workbench.execute.interpreter.memory.buffers import MemRef
from workbench.execute.interpreter.memory.layout import static_shape
from workbench.execute.interpreter.values.aggregates import is_aggregate, lanes_of, llvm_layout, uniform
from workbench.execute.interpreter.values.model import MARK, Tensor, scalar_of, undefined
from workbench.ir.types import shaped


class _Void:
    """Stands for each part of such a value. It can be passed on, and anything else is a use of the poison."""

    def __init__(self, mark: int) -> None:
        self._mark = mark

    def _use(self, *_: object) -> NoReturn:
        raise UndefinedUse(self._mark, "")

    __getattr__ = __getitem__ = __iter__ = __len__ = __index__ = __bool__ = _use
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __add__ = __radd__ = __mul__ = __rmul__ = _use


def poison_value(type_: str, mark: int, widen: bool) -> Any:
    if is_aggregate(type_):
        return uniform(llvm_layout(type_), lambda leaf: undefined(*lanes_of(leaf, widen), mark))
    parts = shaped(type_)
    void: Any = _Void(mark)
    if parts and parts.kind == "memref":
        return MemRef(void, void, void, void)
    if parts and (parts.shape is None or None in parts.shape):
        return Tensor(void, np.array(mark, MARK))
    return undefined(static_shape(type_), scalar_of(type_, widen), mark)

"""Watching a run. Nothing that a listener can do changes the result."""

from collections.abc import Sequence
from numbers import Number
from typing import Any

import numpy as np

from workbench.execute.interpreter.core.stops import Stop
from workbench.execute.interpreter.memory.buffers import MemRef
from workbench.execute.interpreter.memory.store import content, writers_of
from workbench.execute.interpreter.values.model import Tensor, as_tensor, scalar_of
from workbench.ir.attributes import Array
from workbench.ir.tree import Op

#: Any other value is a token, or an object of a pack's own.
_WITH_ARRAYS: tuple[type, ...] = (Tensor, Number, np.generic)


class Seen:
    """A value of the running program. Of a buffer, each method gives what it holds when it is called."""

    def __init__(self, value: Any, type_: str, widen: bool) -> None:
        self._value = value
        self._type = type_
        self._widen = widen

    @property
    def is_buffer(self) -> bool:
        return isinstance(self._value, MemRef)

    @property
    def allocated(self) -> int | None:
        """The op that allocated a buffer. None for an argument's buffer, and for any other value."""
        try:
            op = self._value.buffer.allocation.op if self.is_buffer else None
        except Stop:
            return None
        return op.id if op else None

    def array(self) -> Array | None:
        """A read-only array. None for a freed buffer, a view out of bounds, or a type without a dtype."""
        tensor = self._tensor()
        if tensor is None:
            return None
        array = tensor.data.view()
        array.flags.writeable = False
        return array

    def undefined(self) -> Array | None:
        """Which elements of `array` are uninitialised or poison. None if none is."""
        tensor = self._tensor()
        marks = None if tensor is None else tensor.marks
        return np.asarray(marks != 0) if marks is not None and marks.any() else None

    def writers(self) -> Array | None:
        """For each element of a buffer, the id of the op that last wrote it, or -1. Needs `track_writers`."""
        if not self.is_buffer or self._tensor() is None:
            return None
        writers: Array = self._value.over(writers_of(self._value.buffer)).copy()
        return writers

    def _tensor(self) -> Tensor | None:
        if not self.is_buffer and not isinstance(self._value, _WITH_ARRAYS):
            return None
        try:
            if not self.is_buffer:
                tensor = as_tensor(self._value, scalar_of(self._type, self._widen))
                return tensor.reshaped(tensor.shape)  # Poison may have no shape.
            self._value.require_access("reads")
        except Stop:
            return None
        return content(self._value)


class Listener:
    """Override what you need. Ops in the body of a linalg op, `tensor.pad` or `tensor.generate` are not told."""

    #: Whether to keep, for each element of each buffer, the op that last wrote it.
    track_writers = False

    def wants(self, op: Op) -> bool:
        """Asked once for each op. Ops that are not wanted run at full speed."""
        return True

    def before(self, op: Op, operands: Sequence[Seen]) -> None:
        """The last chance to see a buffer that the op overwrites."""

    def after(self, op: Op, operands: Sequence[Seen], results: Sequence[Seen]) -> None:
        """Called each time that the op has run, so after the ops inside it."""

    def finished(self, results: Sequence[Seen], buffers: dict[int, Seen]) -> None:
        """The entry has returned. `buffers` has its memref arguments, by position."""


class ListenerFailed(BaseException):
    """Carries a listener's own exception past the engine, which would take it for the program's."""

"""Where undefined data came from.

Each element has a mark: 0 if it is defined, else the number of its origin. The mark of uninitialised
data is negative until an op reads it, and then becomes that of an origin which names this op.
"""

from dataclasses import dataclass, replace

import numpy as np

from workbench.execute.interpreter.core.stops import Faulted, Stop, UndefinedUse, Unsupported
from workbench.execute.interpreter.values.model import MARK, Tensor
from workbench.execute.model import FaultKind
from workbench.ir.attributes import Array
from workbench.ir.tree import Op


@dataclass(frozen=True)
class Origin:
    #: None where the data may or may not be defined, so that its use is no fault that we can report.
    kind: FaultKind | None
    #: The op that made the poison, or first read the uninitialised data, and what it did.
    op: Op | None
    deed: str
    allocated: Op | None = None


class Origins:
    def __init__(self) -> None:
        self._origins: list[Origin] = []
        self._marks: dict[Origin, int] = {}
        self._unread: dict[Op, int] = {}

    def __getitem__(self, mark: int) -> Origin:
        return self._origins[abs(mark) - 1]

    def mark(self, origin: Origin) -> int:
        mark = self._marks.get(origin)
        if mark is None:
            if len(self._origins) == np.iinfo(MARK).max:
                raise Unsupported("makes more kinds of undefined data than the interpreter can tell apart")
            self._origins.append(origin)
            mark = self._marks[origin] = len(self._origins)
        return mark

    def uninitialised(self, allocation: Op) -> int:
        if allocation not in self._unread:
            self._unread[allocation] = -self.mark(Origin("uninitialised", None, "", allocation))
        return self._unread[allocation]

    def poison(self, op: Op, deed: str) -> int:
        return self.mark(Origin("undefined", op, deed))

    def uncertain(self, op: Op, deed: str) -> int:
        return self.mark(Origin(None, op, deed))

    def read(self, tensor: Tensor, reader: Op) -> Tensor:
        """`tensor` as `reader` sees it."""
        marks = tensor.marks
        while marks is not None and marks.size and (unread := int(marks.min())) < 0:
            marks = np.where(marks == unread, MARK(self.mark(replace(self[unread], op=reader))), marks)
        return tensor if marks is tensor.marks else Tensor(tensor.data, marks)

    def are_uninitialised(self, marks: Array) -> Array:
        kinds = [mark for mark in np.unique(marks).tolist() if mark and self[mark].kind == "uninitialised"]
        return np.isin(marks, kinds)

    def explain(self, use: UndefinedUse) -> Stop:
        """What to report: it is located at the op that is to blame."""
        origin = self[use.mark]
        stop: Stop
        if origin.kind is None:
            stop = Unsupported(f"{origin.deed}, so the interpreter cannot tell whether {use} is defined")
        elif origin.deed or origin.allocated is None:
            noun = "poison" if origin.kind == "undefined" else "value"
            allocated = origin.allocated.id if origin.allocated else None
            stop = Faulted(origin.kind, f"{origin.deed}, and the {noun} reaches {use}", allocated)
        else:
            data = f"uninitialised data from {origin.allocated.name}"
            text = f"reads {data}, which reaches {use}" if origin.op else f"lets {data} reach {use}"
            stop = Faulted(origin.kind, text, origin.allocated.id)
        stop.op = origin.op or use.op
        return stop

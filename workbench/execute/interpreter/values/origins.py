"""Where undefined data came from.

Each element has a mark: 0 if it is defined, else the number of its origin. The mark of uninitialised
data is negative until an op reads it, and then becomes that of an origin which names this op.
"""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from workbench.execute.interpreter.core.stops import Faulted, Stop, UndefinedUse, Unsupported
from workbench.execute.interpreter.values.model import MARK, Tensor
from workbench.execute.model import Fault, FaultKind
from workbench.ir.attributes import Array
from workbench.ir.tree import Op

# A loop may give an op other bad operands on each trip, and marks are few.
_DEEDS_OF_ONE_OP = 32


@dataclass(frozen=True)
class Origin:
    #: "unspecified" data has some value, but MLIR does not say which. None is for data that may or may not be
    #: defined. To use either is no fault that we can report.
    kind: FaultKind | Literal["unspecified"] | None
    #: The op that made the poison, or first read the uninitialised data, and what it did.
    op: Op | None
    deed: str
    allocated: Op | None = None


class Origins:
    def __init__(self, ops: tuple[Op, ...]) -> None:
        self._ops = ops
        self._origins: list[Origin] = []
        self._marks: dict[Origin, int] = {}
        self._unread: dict[Op, int] = {}
        self._deferred: Counter[Op] = Counter()
        #: See `Run.latent`.
        self.latent: Fault | None = None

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

    def unspecified(self, op: Op, deed: str) -> int:
        return self.mark(Origin("unspecified", op, deed))

    def deferred(self, op: Op, stop: Faulted | UndefinedUse) -> int:
        """The mark of the poison that a pure op gives in place of stopping."""
        stop.op = op
        if isinstance(stop, UndefinedUse):
            mark, cause = stop.mark, self.explain(stop)
        else:
            self._deferred[op] += 1
            deed = str(stop) if self._deferred[op] <= _DEEDS_OF_ONE_OP else "gets operands out of range"
            allocated = None if stop.allocated is None else self._ops[stop.allocated]
            mark, cause = self.mark(Origin(stop.kind, op, deed, allocated)), stop
        if self.latent is None and isinstance(cause, Faulted):
            self.latent = cause.fault
        return mark

    def read(self, tensor: Tensor, reader: Op) -> Tensor:
        """`tensor` as `reader` sees it."""
        marks = tensor.marks
        while marks is not None and marks.size and (unread := int(marks.min())) < 0:
            marks = np.where(marks == unread, MARK(self.mark(replace(self[unread], op=reader))), marks)
        return tensor if marks is tensor.marks else Tensor(tensor.data, marks)

    def are(self, kind: str, marks: Array) -> Array:
        return np.isin(
            marks, [mark for mark in np.unique(marks).tolist() if mark and self[mark].kind == kind]
        )

    def explain(self, use: UndefinedUse) -> Stop:
        """What to report: it is located at the op that is to blame."""
        origin, place = self[use.mark], str(use) or (use.op.name if use.op else "the caller")
        stop: Stop
        if origin.kind is None:
            stop = Unsupported(f"{origin.deed}, so the interpreter cannot tell whether {place} is defined")
        elif origin.kind == "unspecified":
            text = f"{origin.deed}, for which its result is not specified, and that reaches {place}"
            stop = Unsupported(text, obstacle="unspecified")
        elif origin.deed or origin.allocated is None:
            noun = "poison" if origin.kind == "undefined" else "value"
            allocated = origin.allocated.id if origin.allocated else None
            stop = Faulted(origin.kind, f"{origin.deed}, and the {noun} reaches {place}", allocated)
        else:
            data = f"uninitialised data from {origin.allocated.name}"
            text = f"reads {data}, which reaches {place}" if origin.op else f"lets {data} reach {place}"
            stop = Faulted(origin.kind, text, origin.allocated.id)
        stop.op = origin.op or use.op
        return stop

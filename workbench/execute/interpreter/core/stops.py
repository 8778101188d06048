"""The ways in which a run ends early. The engine fills in the op at which it did."""

from workbench.execute.model import Fault, FaultKind, Obstacle
from workbench.ir.tree import Op


class Stop(Exception):
    """The message is a clause whose subject is that op, such as "divides by zero"."""

    op: Op | None = None

    @property
    def clause(self) -> str:
        return f"{self.op.name} {self}" if self.op else str(self)


class Faulted(Stop):
    """The program did what MLIR leaves undefined."""

    def __init__(
        self, kind: FaultKind, message: str, allocated: int | None = None, freed: int | None = None
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.allocated = allocated
        self.freed = freed

    @property
    def fault(self) -> Fault:
        return Fault(self.kind, self.clause, self.op.id if self.op else None, self.allocated, self.freed)


class UndefinedUse(Stop):
    """Data that carries `mark` reached a place that needs a real value. The message names the place,
    or is empty where that is the op itself.
    """

    def __init__(self, mark: int, place: str) -> None:
        super().__init__(place)
        self.mark = mark


class Unsupported(Stop):
    """The interpreter has no opinion."""

    def __init__(self, message: str, op: Op | None = None, obstacle: Obstacle = "op") -> None:
        super().__init__(message)
        self.op = op
        self.obstacle = obstacle


class OutOfSteps(Stop):
    """The run would take too long. The message is a whole clause."""

    def __init__(self, message: str, obstacle: Obstacle = "steps") -> None:
        super().__init__(message)
        self.obstacle = obstacle

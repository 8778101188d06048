"""The state of one run."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from workbench.execute.interpreter.core.budget import Budget
from workbench.execute.interpreter.core.listener import Listener
from workbench.execute.interpreter.core.nudging import Nudger
from workbench.execute.interpreter.core.stops import Unsupported
from workbench.execute.interpreter.memory.store import Memory
from workbench.execute.interpreter.parallel.glimpse import Glimpse
from workbench.execute.interpreter.parallel.races import Races
from workbench.execute.interpreter.parallel.sampling import Sample
from workbench.execute.interpreter.values.model import Scalar, scalar_of
from workbench.execute.interpreter.values.origins import Origins
from workbench.ir.attributes import symbol_path
from workbench.ir.snapshot import Snapshot
from workbench.ir.tree import Op, OpTree

#: About a second of scalar loops.
DEFAULT_STEPS = 3_500_000
MAX_PRINTED = 16 << 20


class Machine:
    def __init__(
        self, ir: Snapshot, tree: OpTree, budget: Budget, widen: bool, listener: Listener | None
    ) -> None:
        self.ir = ir
        self.tree = tree
        self.budget = budget
        self.widen = widen
        self.listener = listener
        self.origins = Origins(tree.ops)
        self.races = Races(tree)
        self.memory = Memory(self.origins, self.races, budget, bool(listener and listener.track_writers))
        #: Set in a run that only looks for races.
        self.sample: Sample | None = None
        #: Set in a run of only some workgroups.
        self.glimpse: Glimpse | None = None
        #: Set in a run that measures how far rounding can move the outputs.
        self.nudger: Nudger | None = None
        #: The `gpu_threads.Thread` that is running.
        self.thread: Any = None
        #: The external functions whose calls are printed, and answered with made-up values.
        self.stand_ins: tuple[str, ...] = ()
        #: See `Run.fringe`.
        self.fringe = ""
        self.printed: list[str] = []
        self._printed_size = 0
        #: Each function that has been called, compiled.
        self.functions: dict[Op, Callable[[Sequence[Any]], Sequence[Any]]] = {}
        #: The calls in progress: the calling op, the function and its arguments.
        self.calls: list[tuple[Op, Op, Sequence[Any]]] = []
        self._symbols: dict[Op, dict[str | None, Op]] = {}

    def element(self, type_: str) -> Scalar:
        return scalar_of(type_, self.widen)

    def workgroups(self, grid: Sequence[int], racing: bool = False) -> Sequence[int]:
        """Those that are to run, by their places in row-major order. With `racing`, they are watched for races."""
        return self.glimpse.of(grid, racing) if self.glimpse else range(math.prod(grid))

    def print(self, text: str) -> None:
        self._printed_size += len(text)
        if self._printed_size > MAX_PRINTED:
            raise Unsupported(f"prints more than {MAX_PRINTED >> 20} MiB")
        self.budget.spend(len(text))
        self.printed.append(text)

    def symbol(self, user: Op, reference: str) -> Op:
        """The op that `@name` or `@outer::@name` means to `user`."""
        for table in user.ancestors():
            found: Op | None = table
            for name in symbol_path(reference):
                found = found and self._table(found).get(name)
            if found:
                return found
        raise Unsupported(f"refers to {reference}, which the module does not define")

    def _table(self, op: Op) -> dict[str | None, Op]:
        if op not in self._symbols:
            self._symbols[op] = {child.symbol: child for child in op.children()}
        return self._symbols[op]

"""Looks for data races in a program that is too long to run, by running a few iterations of each loop.

Once an iteration has been skipped, memory and the results of loops are no longer those of the real program.
They are then marked as uncertain, so that the run stops before one of them decides an address or a branch.
Every access that is made is therefore one that the real program makes, and every conflict is a real one.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np

from workbench.execute.interpreter.core.stops import Faulted, Stop
from workbench.execute.interpreter.values.origins import Origins
from workbench.execute.interpreter.values.poison import poison_value
from workbench.execute.launches import BARRIERS
from workbench.execute.parallel import shared_accumulations
from workbench.ir.tree import Op, OpTree

#: The reason of a sampled run that came to its end without a conflict. It has no results.

_SERIAL_TRIPS = 2
_NEIGHBOURS = 5
_BRANCHES = 16
_SMALL_STRUCTURED_OP = 1 << 12
_FROM_ALL_ITERATIONS = (
    "scf.for",
    "affine.for",
    "scf.parallel",
    "affine.parallel",
    "gpu.all_reduce",
    *("llvm.load", "llvm.atomicrmw", "llvm.cmpxchg"),
    *(f"llvm.intr.masked.{name}" for name in ("load", "expandload", "gather")),
)
_SEES_NO_CONTENT = (".dim", ".rank", ".extract_strided_metadata", ".extract_aligned_pointer_as_index")
_CONTAINERS = ("memref<", "tensor<")


class Enough(Stop):
    """Ends a GPU thread whose loops are branches, which cannot be cut short in any other way."""


class Sample:
    def __init__(self, tree: OpTree, origins: Origins, wide: bool) -> None:
        """With `wide`, more iterations of each parallel loop are tried."""
        self._tree, self._origins, self._wide = tree, origins, wide
        self._skipped = False
        #: How many more branches the running GPU thread may take. None if it must run to its end.
        self._branches: int | None = None

    @contextmanager
    def thread(self) -> Iterator[None]:
        """Around the run of a GPU thread that meets no barrier."""
        self._branches = _BRANCHES
        try:
            yield
        except Enough:
            self._skipped = True
        finally:
            self._branches = None

    def _counted(self, branch: Callable[[list[Any]], Any]) -> Callable[[list[Any]], Any]:
        def counted(frame: list[Any]) -> Any:
            if self._branches is not None:
                self._branches -= 1
                if self._branches < 0:
                    raise Enough
            return branch(frame)

        return counted

    def points(self, ranges: Sequence[range]) -> list[tuple[int, ...]]:
        """The first iteration of a parallel loop, and some others along each of its axes."""
        if not all(ranges):
            return []
        first = tuple(loop.start for loop in ranges)
        found = [first]
        for axis, loop in enumerate(ranges):
            last = (loop[-1] - loop.start) // loop.step
            tried = {1, last}
            if self._wide:
                tried |= {
                    *range(_NEIGHBOURS),
                    (last + 1) // 2,
                    *(1 << bit for bit in range(last.bit_length())),
                }
            found += [(*first[:axis], loop[at], *first[axis + 1 :]) for at in sorted(tried) if 0 < at <= last]
        self._skipped |= len(found) > 1
        return sorted(found)

    def prefix(self, op: Op | None, loop: range) -> range:
        """The iterations of a serial loop to run. To skip a barrier would make a conflict where there is none."""
        if not loop[_SERIAL_TRIPS:] or op in self._around_barriers:
            return loop
        self._skipped = True
        return loop[:_SERIAL_TRIPS]

    @cached_property
    def _around_barriers(self) -> set[Op]:
        ops = self._tree.ops
        if not any(op.name in BARRIERS for op in ops):
            return set()
        waiting = [op for op in ops if op.name in BARRIERS or op.name == "func.call"]
        return {around for op in waiting for around in op.ancestors()}

    def skips_structured(self, op: Op, sizes: Sequence[int], in_parallel_loop: bool) -> bool:
        """Hold the iterator types of a structured op against its outputs, and say whether to leave it out."""
        for loop in shared_accumulations(op):
            if sizes[loop] > 1:
                raise Faulted(
                    "race",
                    f"marks loop d{loop} as parallel, but its {sizes[loop]} iterations all update "
                    "the same element of the output",
                )
        skips = not in_parallel_loop and np.prod(sizes, dtype=float) > _SMALL_STRUCTURED_OP
        self._skipped |= bool(skips)
        return bool(skips)

    def guarded(self, op: Op, step: Callable[[list[Any]], Any], slots: slice) -> Callable[[list[Any]], Any]:
        """`step`, whose results in `slots` are uncertain if they may depend on what was skipped."""
        if op.successors:
            return self._counted(step)
        reads = any(it.type.startswith(_CONTAINERS) for it in op.operands)
        if op.name not in _FROM_ALL_ITERATIONS and (not reads or op.name.endswith(_SEES_NO_CONTENT)):
            return step
        numbers = [
            (slots.start + at, result.type)
            for at, result in enumerate(op.results)
            if not result.type.startswith((*_CONTAINERS, "!")) or result.type.startswith("!llvm.")
        ]
        if not numbers:
            return step
        mark = self._origins.uncertain(op, "depends on iterations that were skipped")

        def uncertain(frame: list[Any]) -> None:
            step(frame)
            for slot, type_ in numbers if self._skipped else ():
                frame[slot] = poison_value(type_, mark, widen=False)

        return uncertain

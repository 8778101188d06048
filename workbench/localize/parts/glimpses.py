"""Looks at the stages inside a kernel whose last stage is right, at a small part of the work of running them.

Only a fault that a later pass undoes can hide there. A glimpse can clear a stage, and never blames one.
"""

from collections.abc import Sequence

import numpy as np

from workbench.execute.interpreter import DEFAULT_STEPS, Glimpse, Listener, Seen
from workbench.execute.model import Run
from workbench.execute.runner import Runner
from workbench.ir.tree import Op
from workbench.localize.model import Checks, StageCheck
from workbench.localize.oracle.baseline import BaselineBuilder
from workbench.localize.oracle.reference import Reference
from workbench.localize.parts.kernels import Kernel
from workbench.localize.parts.split import checks_of_part
from workbench.localize.search.panel import Panel
from workbench.monitor import Monitor
from workbench.toolchain.base import Toolchain

IN_PART = "some of its workgroups ran"
_MOST_STEPS = 20 * DEFAULT_STEPS


class _Results(Listener):
    def __init__(self) -> None:
        self.seen: Sequence[Seen] = ()

    def wants(self, op: Op) -> bool:
        return False

    def finished(self, results: Sequence[Seen], buffers: dict[int, Seen]) -> None:
        self.seen = results


def right_at_a_glimpse(
    kernel: Kernel, stages: Sequence[int], checks: Checks, toolchain: Toolchain | None, monitor: Monitor
) -> tuple[dict[int, StageCheck], int]:
    """The marks of those of `stages` in which all that was computed is right; and the steps that this took."""
    checks = checks_of_part(checks, kernel.harness.entry, kernel.harness.inputs)
    marks, steps = {}, 0
    # A race that lasts is still there in the last stage that has the workgroups as a loop.
    last_parallel = max((stage for stage in stages if "scf.forall" in kernel.changes[stage]), default=None)
    with Runner(kernel.trace, toolchain, checks.entry, checks.run, monitor) as runner:
        builder = BaselineBuilder(Panel(runner, toolchain, checks), checks, 0, monitor)
        reference = next((each for each in builder.build(search=False).references if each.telling), None)
        for stage in stages if reference else ():
            assert reference
            glimpse, results = Glimpse(stage, racing=stage == last_parallel), _Results()
            run = runner.interpret(
                stage, reference.inputs.arrays, listener=results, glimpse=glimpse, steps=_MOST_STEPS
            )
            steps += run.steps
            whole = _completed(results.seen, reference) if glimpse.skipped else run
            if whole and (seen := reference.observe(whole, runner.interpreter)).state == "right":
                marks[stage] = StageCheck("right", IN_PART * glimpse.skipped, run.executor, seen.error)
    return marks, steps


def _completed(results: Sequence[Seen], reference: Reference) -> Run | None:
    """With the right values in its holes. None if an output is nothing but holes."""
    arrays = []
    for seen, right in zip(results, reference.outputs.values(), strict=False):
        if (array := seen.array()) is None or array.shape != right.shape:
            return None
        undefined = seen.undefined()
        holes = np.zeros(array.shape, bool) if undefined is None else undefined
        for given in reference.inputs.arrays:  # An output that is written in place keeps what came in.
            holes = holes | (array == given if given.shape == array.shape else False)
        if holes.all():
            return None
        arrays.append(np.where(holes, right, array))
    return Run("interpreter", "ok", tuple(arrays)) if len(arrays) == len(reference.outputs) else None

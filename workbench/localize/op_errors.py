"""How far each op's value is from that of its counterpart before the pass."""

import numpy as np

from workbench.errors import WorkbenchError
from workbench.execute.recording import StepRecorder
from workbench.execute.signature import functions
from workbench.ir.attributes import Array
from workbench.ir_diff.model import Diff
from workbench.localize.inspect import _inputs, _runner
from workbench.localize.model import Triage
from workbench.localize.tolerance import relative_error
from workbench.monitor import Monitor


def op_errors(triage: Triage, before: int, after: int, diff: Diff, monitor: Monitor) -> dict[int, float]:
    """By op id in `after`, for the ops directly in the entry function whose values have a counterpart."""
    with _runner(triage, after, monitor) as runner:
        inputs = _inputs(triage, runner)

        def values(stage: int) -> dict[int, list[Array]]:
            ir = triage.trace.stages[stage].ir
            entry = functions(ir.tree).get(runner.signature.entry) if ir and ir.tree else None
            recorder = entry and StepRecorder(entry)
            run = recorder and runner.interpret(stage, inputs, listener=recorder)
            if not recorder or not run or run.status not in ("ok", "fault"):
                why = run.reason if run else "its entry function cannot be read"
                raise WorkbenchError(
                    f"The values of stage {stage} cannot be followed: {why}. Try an earlier stage."
                )
            return {
                op.id: [product.array for product in step.products] for op, step in recorder.steps.items()
            }

        old, new = values(before), values(after)
    kept = {right: left for left, right in diff.matching.items()}
    # Of the ops that one op was rewritten into, only the last gives its value.
    last = {diff.sources[op][0]: op for op in new if op not in kept and diff.sources.get(op)}
    partners = kept | {op: source for source, op in last.items() if source not in diff.matching}
    errors = {}
    for op, arrays in new.items():
        found = [
            relative_error(right, array)
            for right, array in zip(old.get(partners.get(op, -1), ()), arrays, strict=False)
            if right.shape == array.shape
        ]
        if found:
            errors[op] = float(np.max(found))
    return errors

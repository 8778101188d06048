"""How far each op's value is from that of its counterpart before the pass."""

import math

import numpy as np

from workbench.errors import WorkbenchError
from workbench.execute.recording import Product, StepRecorder
from workbench.execute.signature import functions
from workbench.ir_diff.model import Diff
from workbench.localize.model import Triage
from workbench.localize.oracle.tolerance import relative_error
from workbench.localize.stage.inspect import stage_runner, triage_inputs
from workbench.monitor import Monitor


def op_errors(triage: Triage, before: int, after: int, diff: Diff, monitor: Monitor) -> dict[int, float]:
    """By op id in `after`, for the ops directly in the entry function whose values have a counterpart."""
    with stage_runner(triage, after, monitor) as runner:
        inputs = triage_inputs(triage, runner)

        def values(stage: int) -> dict[int, list[Product]]:
            ir = triage.trace.stages[stage].ir
            entry = functions(ir.tree).get(runner.signature.entry) if ir and ir.tree else None
            recorder = entry and StepRecorder(entry)
            run = recorder and runner.interpret(stage, inputs, listener=recorder)
            if not recorder or not run or run.status not in ("ok", "fault"):
                why = run.reason if run else "its entry function cannot be read"
                raise WorkbenchError(
                    f"The values of stage {stage} cannot be followed: {why}. Try an earlier stage."
                )
            return {op.id: step.products for op, step in recorder.steps.items()}

        old, new = values(before), values(after)
    kept = {right: left for left, right in diff.matching.items()}
    # Of the ops that one op was rewritten into, only the last gives its value.
    last = {diff.sources[op][0]: op for op in new if op not in kept and diff.sources.get(op)}
    partners = kept | {op: source for source, op in last.items() if source not in diff.matching}
    errors = {}
    for op, products in new.items():
        pairs = zip(old.get(partners.get(op, -1), ()), products, strict=False)
        if found := [product_error(a, b) for a, b in pairs if _alike(a, b)]:
            errors[op] = float(np.max(found))
    return errors


def _alike(old: Product, new: Product) -> bool:
    return old.array is not None and new.array is not None and old.array.shape == new.array.shape


def product_error(old: Product, new: Product) -> float:
    """NaN if an element has lost its definition. What was undefined before does not count."""
    assert old.array is not None and new.array is not None
    defined = np.ones(old.array.shape, bool) if old.undefined is None else ~old.undefined
    if new.undefined is not None and new.undefined[defined].any():
        return math.nan
    return relative_error(old.array[defined], new.array[defined])

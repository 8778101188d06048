"""Tells a result that rounding explains from a corrupted one."""

from dataclasses import dataclass

from workbench.execute.arithmetic import narrowed_ops, type_epsilon
from workbench.execute.outputs import named_outputs
from workbench.ir.tree import Op
from workbench.localize.oracle.reference import Observation, Reference
from workbench.localize.search.executors import Executors

#: A new order alone, with no narrower type, is let pass up to so many times the tolerance.
ORDER_SLACK = 32
#: Without a float64 evaluation, a narrower type explains an error of so many of its rounding steps.
NARROW_STEPS = 32


@dataclass(frozen=True, eq=False)
class Rounding:
    """Why rounding explains a difference."""

    #: The ops that work in a narrower type than stage 0 does. None of them: the order changed.
    narrowed: tuple[Op, ...]
    #: Whether the stage was seen to give the right result in float64. If not, only the error's size fits.
    proven: bool
    #: Whether the difference is small enough to pass as right.
    harmless: bool


def explain_by_rounding(
    executors: Executors, stage: int, reference: Reference, seen: Observation
) -> Rounding | None:
    """None if rounding does not explain what was seen."""
    arithmetic = reference.yardstick.arithmetic
    if seen.fault or seen.run.status != "ok" or not arithmetic.epsilon:
        return None
    first, now = (executors.trace.stages[index].ir for index in (reference.stage or 0, stage))
    narrowed = tuple(narrowed_ops(first.tree, now.tree)) if first and first.tree and now and now.tree else ()
    error = seen.error or 0.0
    if not narrowed and (error == float("inf") or not (arithmetic.sums or arithmetic.fastmath)):
        return Rounding((), False, False) if _only_past_users_tolerance(reference, seen) else None
    agrees = _agrees_in_float64(executors, stage, reference)
    if agrees is None:
        coarsest = max((type_epsilon(op.results[0].type) for op in narrowed), default=0)
        if narrowed and error <= NARROW_STEPS * coarsest:
            return Rounding(narrowed, False, False)
        return Rounding((), False, False) if _only_past_users_tolerance(reference, seen) else None
    if not agrees:
        return None
    harmless = (
        not narrowed and not reference.yardstick.fixed and not reference.mismatches(seen.run, ORDER_SLACK)
    )
    return Rounding(narrowed, True, harmless or (not narrowed and reference.inputs.risky))


def _agrees_in_float64(executors: Executors, stage: int, reference: Reference) -> bool | None:
    if reference.stage is None:
        return None
    now = executors.runs.interpret(stage, reference.inputs.arrays, widen=True)
    if now.status != "ok":
        return None
    first = executors.runs.interpret(reference.stage, reference.inputs.arrays, widen=True)
    if first.status != "ok":
        return None
    # Constants that a pass has folded keep the rounding of their own type, so hold it to that type.
    lenient = reference.like(first).lenient()
    for name, array in named_outputs(now).items():
        expected = lenient.outputs[name]
        dtype = reference.outputs[name].dtype
        if (
            array.shape != expected.shape
            or lenient.yardstick.wrong(name, expected.astype(dtype), array).any()
        ):
            return False
    return not any(mismatch.output not in lenient.outputs for mismatch in lenient.mismatches(now))


def _only_past_users_tolerance(reference: Reference, seen: Observation) -> bool:
    return bool(reference.yardstick.fixed) and not reference.lenient().mismatches(seen.run)

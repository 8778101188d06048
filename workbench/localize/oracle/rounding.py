"""Measures rounding: how far it can move a stage's outputs, and whether it is all that sets two stages apart."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from workbench.execute.arithmetic import Arithmetic, epsilon, narrowed_ops, nudged, type_epsilon
from workbench.execute.executor import Executor, Nudge
from workbench.execute.model import Run
from workbench.execute.outputs import identical, named_outputs
from workbench.execute.traits import Trait, errs_absolutely, traits_of
from workbench.ir.attributes import Array
from workbench.ir.tree import Op
from workbench.ir.types import element_type, integer_width
from workbench.localize.model import Mismatch
from workbench.localize.oracle.describe import describe, describe_shape
from workbench.localize.oracle.inputs import InputSet
from workbench.localize.oracle.printed import PRINT_ERROR, PRINTED, printed_numbers
from workbench.localize.oracle.reference import Observation, Reference
from workbench.localize.oracle.tolerance import (
    NUDGES,
    Distances,
    Fixed,
    Samples,
    Yardstick,
    distance,
    distances,
    finite_magnitudes,
    unexplained,
    widened,
)
from workbench.localize.search.panel import Panel

#: A new order alone, with no narrower type, is let pass up to so many times the tolerance.
ORDER_SLACK = 32
#: Without a float64 evaluation, a narrower type explains an error of so many of its rounding steps.
NARROW_STEPS = 32
#: So do integers of up to so many bits in place of floats, for an error of up to this part of the largest element.
_WIDEST_QUANTISED, _WORST_QUANTISED = 16, 0.05
#: In float64, stages are held to the accuracy of f32, and to so many times what their own nudges move.
WIDE_EPSILON, _WIDE_MOVEMENT = float(np.finfo(np.float32).eps), 4
#: What float64 itself may lose in a sum that cancels, as a part of the largest element.
_WIDE_NOISE = 2.0**-36
#: Where runs are slow, none is spent on asking whether the last bits of f32 move most elements by this part.
_GROSS = 0.01
#: One sum may be exact by luck. An output with so few elements is measured on nearby inputs too, if that is cheap.
_FEW_ELEMENTS, _CHEAP_WORK = 64, 700_000
_NO_NUMBERS = re.compile(r"dense<|(?:tensor|vector)<(?:\d+x)*|>")


@dataclass(frozen=True, eq=False)
class Rounding:
    """Why rounding explains a difference."""

    #: The ops that work in a narrower type than the reference does. None of them: the order changed.
    narrowed: tuple[Op, ...] = ()
    #: Whether the stage was seen to give the right result in float64. If not, only the error's size fits.
    proven: bool = False
    #: Whether the difference is small enough to pass as right.
    harmless: bool = False


def measured_yardstick(
    panel: Panel, stage: int, inputs: InputSet, by: Executor, run: Run, arithmetic: Arithmetic, fixed: Fixed
) -> Yardstick:
    """The tolerance that the rounding of `run` itself sets. Nothing is measured until it could matter."""
    outputs, sees = named_outputs(run), by.abilities.sees_values

    def errors(arrays: tuple[Array, ...], written: Run) -> dict[str, Array]:
        wide = panel.run(by, stage, arrays, wide=True) if written.status == "ok" else written
        return distances(named_outputs(written), named_outputs(wide))

    def own(_: int) -> Distances | None:
        found = distances(outputs, named_outputs(panel.wide(stage, inputs)))
        few = any(array.size < _FEW_ELEMENTS for array in found.values())
        random = np.random.default_rng(0)
        for _ in range(
            NUDGES * (few and arithmetic.sums and not inputs.integral and run.steps < _CHEAP_WORK)
        ):
            nearby = tuple(
                (widened(a) * random.uniform(0.97, 1.03, a.shape)).astype(a.dtype) if epsilon(a.dtype) else a
                for a in inputs.arrays
            )
            for name, more in errors(nearby, panel.run(by, stage, nearby)).items():
                if name in found and more.shape == found[name].shape and epsilon(outputs[name].dtype):
                    found[name] = np.fmax(found[name], more)
        return found or None

    def movement(seed: int) -> Distances:
        random = np.random.default_rng(seed)
        # Without sums, all that a pass may move is the result of a function.
        sums = arithmetic.sums
        movable = Trait.ROUNDS | Trait.CONSTANT if sums else Trait.APPROXIMATE
        arrays = tuple(nudged(a, random, e) if sums and (e := epsilon(a.dtype)) else a for a in inputs.arrays)
        ops = {op.id: own for op in panel.ops(stage) if (own := traits_of(op)) & movable}
        nudge = Nudge(seed, tuple(ops), tuple(op for op in ops if errs_absolutely(ops[op])))
        moved = panel.run(by, stage, arrays, nudge=nudge if sees else None, usual=run)
        return distances(outputs, named_outputs(moved))

    return Yardstick(arithmetic, fixed, Samples(sees, own), Samples(NUDGES, movement), inputs.integral)


def wide_mismatches(
    panel: Panel, before: int, after: int, reference: Reference, *, excusing: bool = True
) -> tuple[Mismatch, ...] | None:
    """How two stages differ in float64, where no order of operations matters. None if either cannot run so.

    With `excusing`, what a pass may do to the last bits of a type is let pass: to round the constants that it
    makes, and to approximate the functions that it replaces.
    """
    inputs = reference.inputs
    if (new := panel.wide(after, inputs)).status != "ok" or (
        old := panel.wide(before, inputs)
    ).status != "ok":
        return None
    expected, actual = _with_printed(old), _with_printed(new)
    made, replaced = _open_to_rounding(panel, before, after) if excusing else ((), ())

    def movement(stage: int, ops: tuple[int, ...], still: Mapping[str, Array], seed: int) -> Distances:
        return distances(still, _with_printed(panel.wide(stage, inputs, Nudge(seed, ops))))

    samples = [
        Samples(NUDGES * bool(ops), partial(movement, stage, ops, still))
        for stage, ops, still in ((after, made, actual), (before, replaced, expected))
    ]
    found, yardstick = [], reference.yardstick
    for name in (name for name in expected if name in actual):
        right, got = expected[name], actual[name]
        if right.shape != got.shape:
            found.append(describe_shape(name, right, got))
        elif epsilon(right.dtype) and not identical(right, got):
            size = finite_magnitudes(right)
            floor = yardstick.floor(size, min(WIDE_EPSILON, yardstick.arithmetic.epsilon))
            floor = floor + _WIDE_NOISE * size.max(initial=0) + PRINT_ERROR * size * (name == PRINTED)
            excess = (distance(right, got) - floor) / _WIDE_MOVEMENT
            is_gross = (
                reference.slow and not yardstick.arithmetic.coarse and np.mean(excess > _GROSS * size) > 0.5
            )
            nudges = (each for some in samples if not is_gross for each in some)
            wrong = unexplained(excess > 0, excess, name, nudges)[0]
            found += [describe(name, right, got, wrong)] if wrong.any() else []
    return tuple(found)


def _with_printed(run: Run) -> dict[str, Array]:
    return named_outputs(run) | {PRINTED: np.array(printed_numbers(run.printed))}


def _open_to_rounding(panel: Panel, before: int, after: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The float constants that only `after` has, and the ops that it may have approximated or folded."""

    def contents(stage: int, trait: Trait) -> dict[Op, str]:
        ir, ops = panel.trace.stages[stage].ir, [op for op in panel.ops(stage) if trait in traits_of(op)]
        assert ir
        # The same numbers in another shape, such as a splat of a scalar, have not been rounded again.
        return {
            op: _NO_NUMBERS.sub("", ir.constants.by_content(" ".join(op.attributes.values()))) for op in ops
        }

    known = set(contents(before, Trait.CONSTANT).values())
    new = [op for op, text in contents(after, Trait.CONSTANT).items() if text not in known]
    made = tuple(op.id for op in new if any(type_epsilon(value.type) for value in op.results))
    fixed: set[object] = set(contents(before, Trait.CONSTANT))
    functions = list(contents(before, Trait.APPROXIMATE))
    for op in panel.ops(before) if made else ():
        if op.operands and Trait.SUMS not in traits_of(op) and all(v.owner in fixed for v in op.operands):
            fixed.add(op)
            functions += [op] * (traits_of(op) & (Trait.ROUNDS | Trait.APPROXIMATE) == Trait.ROUNDS)
    gone = Counter(op.name for op in panel.ops(before)) - Counter(op.name for op in panel.ops(after))
    return made, tuple(op.id for op in functions if op.name in gone)


def explain_by_rounding(panel: Panel, stage: int, reference: Reference, seen: Observation) -> Rounding | None:
    """None if rounding does not explain what was seen."""
    arithmetic, error, first = reference.yardstick.arithmetic, seen.error or 0.0, reference.stage
    if seen.fault or seen.run.status != "ok" or not arithmetic.epsilon:
        return None
    narrowed = tuple(narrowed_ops(panel.ops(first or 0), panel.ops(stage)))
    if quantised := _quantised(panel.ops(first or 0), panel.ops(stage), error):
        return Rounding(quantised)
    may_reorder = error < float("inf") and (arithmetic.sums or arithmetic.fastmath)
    wide = (
        wide_mismatches(panel, first, stage, reference)
        if first is not None and (narrowed or may_reorder)
        else None
    )
    if wide is None:
        coarsest = max((type_epsilon(op.results[0].type) for op in narrowed), default=0)
        if narrowed and error <= NARROW_STEPS * coarsest:
            return Rounding(narrowed)
        return (
            Rounding() if reference.yardstick.fixed and not reference.lenient().mismatches(seen.run) else None
        )
    if wide or not _same_integers(panel, first or 0, stage, reference.inputs):
        return None
    near = not reference.yardstick.fixed and not reference.inexact().mismatches(seen.run, ORDER_SLACK)
    return Rounding(narrowed, True, not narrowed and (near or reference.inputs.risky))


def _quantised(before: Sequence[Op], after: Sequence[Op], error: float) -> tuple[Op, ...]:
    """The ops by which a stage has begun to hold floats in small integers, if their steps explain the error."""

    def steps(ops: Sequence[Op]) -> dict[Op, float]:
        making = (op for op in ops if Trait.QUANTISES in traits_of(op))
        widths = {op: integer_width(element_type(op.results[0].type)) or 64 for op in making}
        return {op: 2.0 ** (1 - width) for op, width in widths.items() if 1 < width <= _WIDEST_QUANTISED}

    new = {} if steps(before) else steps(after)
    return tuple(new) if error <= min(NARROW_STEPS * max(new.values(), default=0), _WORST_QUANTISED) else ()


def _same_integers(panel: Panel, before: int, after: int, inputs: InputSet) -> bool:
    old, new = (named_outputs(panel.wide(stage, inputs)) for stage in (before, after))
    return not any(gap.any() for name, gap in distances(old, new).items() if not epsilon(old[name].dtype))

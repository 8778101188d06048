"""Gives each op that computes to StableHLO's reference interpreter, as a function of its own."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from workbench.dialects.stablehlo.alone import Alone
from workbench.dialects.stablehlo.mixed import mixed_step
from workbench.dialects.stablehlo.shortcuts import shortcut
from workbench.dialects.stablehlo.specified import (
    as_specified,
    lawless,
    misstated_type,
    require_alike_in_either_sign,
)
from workbench.extend import (
    ELEMENTS_PER_STEP,
    EVERY,
    Array,
    Evaluator,
    Faulted,
    Op,
    Scalar,
    Scope,
    Step,
    Tensor,
    Unsupported,
    Worker,
    compiles,
    constant_tensor,
    fits,
    listed,
    rounded,
    scalar_of,
    shaped,
    through_undefined,
)

#: What the trip to the worker costs, working out open sizes, and one scalar op there.
_CALL_STEPS, _REFINING_STEPS, _ELEMENT_STEPS = 1000, 8000, 4
#: The work for a result of open sizes is known only afterwards, so it may have no more elements than this.
_MOST_OPEN = 200_000
#: From so many scalar ops on, NumPy may stand in for an op whose rounding is open.
_LARGE = 50_000
#: Integer operands up to this size may be shapes, which the reference must see as constants.
_MAX_SHAPE_OPERAND = 64
#: Their meaning depends on the width of their floats.
_ON_BITS = ("stablehlo.bitcast_convert", "stablehlo.rng_bit_generator", "chlo.next_after")

_reference = Worker("workbench.dialects.stablehlo.reference", "StableHLO's reference interpreter")
_lacking: dict[str, str] = {}


@compiles("stablehlo.*", "chlo.*", steps=24, honours=EVERY)
def _operator(op: Op, scope: Scope) -> Step:
    alone = Alone(op, scope.machine)
    if any(inner.dialect not in ("stablehlo", "chlo", "func") for inner in alone.ops):
        return mixed_step(op, scope)
    operands, set_results = scope.getter(alone.given), scope.setter(op)
    evaluate = _evaluator(op, alone, scope)
    return lambda frame: set_results(frame, evaluate(*operands(frame)))


def _evaluator(op: Op, alone: Alone, scope: Scope) -> Evaluator:
    machine, inputs = scope.machine, alone.inputs
    for value in (*op.operands, *op.results):
        if not shaped(value.type):
            raise Unsupported(f"works on {value.type}, which is no tensor")
    hoisted = [constant_tensor(machine, c.attributes["value"], c.results[0].type) for c in alone.constants]
    quantised = any("!quant" in value.type for value in (*inputs, *op.results))
    widen = machine.widen and not quantised and not any(inner.name in _ON_BITS for inner in alone.ops)
    dynamic = op.name == "stablehlo.real_dynamic_slice" or any("?" in v.type for v in (*inputs, *op.results))
    elements = [scope.element(result) for result in op.results]
    text, misstated = lru_cache(8)(alone.text), misstated_type(op)

    def by_reference(arrays: list[Array], work: int) -> list[Array]:
        machine.budget.spend(_CALL_STEPS + _REFINING_STEPS * dynamic + work * _ELEMENT_STEPS)
        if machine.widen and not widen:
            arrays = [_as(array, scalar_of(at.type)) for at, array in zip(inputs, arrays, strict=True)]
        literals = tuple(
            _literal(array) if dynamic and "!quant" not in at.type else None
            for at, array in zip(inputs, arrays, strict=True)
        )
        given = [array for array, literal in zip(arrays, literals, strict=True) if literal is None]
        module = text(tuple(array.shape for array in arrays), literals, widen)
        reply = _ask(scope, module, given, _MOST_OPEN if dynamic else None)
        if "invalid" not in reply:
            machine.budget.spend(dynamic * _ELEMENT_STEPS * sum(array.size for array in reply["results"]))
            return list(reply["results"])
        # With its sizes open, the op did pass the verifier. What a pass has made of it says nothing.
        if dynamic and not widen and (f"'{op.name}'" in reply["invalid"] or "' op " not in reply["invalid"]):
            raise Faulted("undefined", f"gets sizes that do not fit: {reply['invalid']}")
        raise Unsupported(f"is refused by StableHLO's reference interpreter ({reply['invalid']})")

    def compute(arrays: list[Array]) -> list[Array]:
        if misstated:
            require_alike_in_either_sign(misstated, arrays)
        machine.fringe = lawless(op, arrays) or machine.fringe
        work = _work(op, arrays)
        results = None if quantised else shortcut(op, arrays, elements[0].dtype, large=work >= _LARGE)
        if results is None:
            results = by_reference(as_specified(op, arrays), work)
        else:
            machine.budget.spend(sum(array.size for array in (*arrays, *results)) // ELEMENTS_PER_STEP)
        for result, array in zip(op.results, results, strict=True):
            if not fits(array.shape, result.type):
                raise Faulted("undefined", f"declares {result.type}, but gives {list(array.shape)}")
        return [_as(array, element) for array, element in zip(results, elements, strict=True)]

    def evaluate(*values: Any) -> Sequence[Tensor]:
        return through_undefined(machine, op, [*values, *hoisted], compute)

    return evaluate


def _ask(scope: Scope, module: str, arrays: list[Array], most: int | None) -> Any:
    """The reference aborts at an op that it lacks, whatever the values. Each such death would cost a new worker."""
    if module in _lacking:
        raise Unsupported(_lacking[module])
    try:
        return _reference.call(scope.machine, "evaluate", text=module, arrays=arrays, most=most)
    except Unsupported as refusal:
        if "unsupported" in str(refusal).lower():
            _lacking[module] = str(refusal)
        raise


def _as(array: Array, element: Scalar) -> Array:
    return rounded(array, element) if element.kind == "float" else array.astype(element.dtype, copy=False)


def _work(op: Op, arrays: list[Array]) -> int:
    """About how many scalar ops it stands for."""
    parts = shaped(op.results[0].type)
    given = max((array.size for array in arrays), default=1)
    made = math.prod(size or 1 for size in parts.shape or ()) if parts else 1
    if parts and (parts.shape is None or None in parts.shape):
        made = max(made, given)
    if "dot" in op.name or "conv" in op.name.removesuffix("convert"):
        return math.isqrt(made * arrays[0].size * arrays[1].size)
    window = math.prod(listed(op, "window_dimensions")) if "window_dimensions" in op.attributes else 1
    return max(given, made * window) * sum(1 for _ in op.walk())


def _literal(array: Array) -> str | None:
    if array.dtype.kind not in "iu" or not 0 < array.size <= _MAX_SHAPE_OPERAND:
        return None
    return f"dense<{array.tolist()}>"

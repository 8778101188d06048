"""StableHLO's constants, tuples, calls and control flow. The ops that compute are in `operators`."""

from typing import Any

from workbench.dialects.stablehlo import custom_calls, operators, traits  # noqa: F401 (importing registers them)
from workbench.extend import (
    Evaluator,
    Frame,
    Op,
    Scope,
    Step,
    compiles,
    constant_tensor,
    evaluates,
    integer,
    known,
    register_call,
    register_terminator,
)

register_terminator("stablehlo.return")
register_call(
    "stablehlo.composite", callee="decomposition", honours=("name", "composite_attributes", "version")
)


@evaluates("stablehlo.constant", "chlo.constant", steps=2, honours=("value",))
def _constant(op: Op, scope: Scope) -> Evaluator:
    return lambda: constant_tensor(scope.machine, op.attributes["value"], op.results[0].type)


@evaluates("stablehlo.tuple", "stablehlo.create_token", "stablehlo.after_all", steps=1, honours=())
def _tuple(op: Op, scope: Scope) -> Evaluator:
    return lambda *values: values


@evaluates("stablehlo.get_tuple_element", steps=1, honours=("index",))
def _element(op: Op, scope: Scope) -> Evaluator:
    return lambda values: values[integer(op.attributes["index"])]


@evaluates("stablehlo.optimization_barrier", steps=1, honours=())
def _barrier(op: Op, scope: Scope) -> Evaluator:
    return lambda *values: values[0] if len(values) == 1 else values


@compiles("stablehlo.if", "stablehlo.case", steps=4, honours=())
def _branch(op: Op, scope: Scope) -> Step:
    selector, set_results = scope.slots[op.operands[0]], scope.setter(op)
    bodies = [scope.body(region) for region in op.regions]

    def step(frame: Frame) -> None:
        value = known(frame[selector], "a branch").item()
        index = int(not value) if op.name == "stablehlo.if" else value
        set_results(frame, bodies[index if 0 <= index < len(bodies) else -1].run(frame))

    return step


@compiles("stablehlo.while", steps=4, honours=())
def _while(op: Op, scope: Scope) -> Step:
    operands, set_results = scope.getter(op.operands), scope.setter(op)
    condition, body = map(scope.body, op.regions)

    def step(frame: Frame) -> None:
        carried: Any = operands(frame)
        while known(condition.run(frame, carried)[0], "a branch"):
            carried = body.run(frame, carried)
        set_results(frame, carried)

    return step

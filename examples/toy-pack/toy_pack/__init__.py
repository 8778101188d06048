"""The toy dialect: arrays, a running sum, a scaling, and a loop that repeats its region."""

import numpy as np

from workbench import extend

extend.register_type("!toy.array", lambda text: "tensor" + text.removeprefix("!toy.array"))
extend.register_function("toy.func")
extend.register_terminator("toy.return", "toy.yield")


@extend.register_rule("toy.cumsum", honours=["axis"])
def cumsum(op: extend.Op, values: extend.Array) -> extend.Array:
    return np.cumsum(values, axis=extend.integer(op.attributes["axis"]))


@extend.register_rule("toy.scale", honours=["factor"])
def scale(op: extend.Op, values: extend.Array) -> extend.Array:
    return values * extend.integer(op.attributes["factor"])


@extend.compiles("toy.repeat", honours=["times"])
def repeat(op: extend.Op, scope: extend.Scope) -> extend.Step:
    body, times = scope.body(op.regions[0]), extend.integer(op.attributes["times"])
    operands, set_results = scope.getter(op.operands), scope.setter(op)

    def step(frame: extend.Frame) -> None:
        values = operands(frame)
        for _ in range(times):
            values = body.run(frame, values)
        set_results(frame, values)

    return step


extend.register_traits(extend.Trait.MOVES, "toy.func", "toy.return", "toy.yield")
extend.register_traits(extend.Trait.LOOPS, "toy.repeat")
extend.register_traits(extend.Trait.ROUNDS, "toy.scale")

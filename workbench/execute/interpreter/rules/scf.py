"""Structured control flow."""

from typing import Any

import numpy as np

from workbench.execute.interpreter.core.engine import (
    LEAST_TRIPS,
    TERMINATORS,
    Frame,
    Scope,
    Step,
    compiles,
    located,
    require_honoured,
)
from workbench.execute.interpreter.core.loops import (
    loop_range,
    loop_ranges,
    parallel_points,
    run_in_order,
    trips,
)
from workbench.execute.interpreter.core.operands import (
    SLICE,
    constant_integer,
    listed,
    mixed,
    segments,
    slice_of,
)
from workbench.execute.interpreter.core.stops import Faulted, Unsupported
from workbench.execute.interpreter.parallel.distribution import distributed
from workbench.execute.interpreter.rules.tensor import slice_index, slice_source
from workbench.execute.interpreter.values.model import Tensor, known, marked, numbers
from workbench.ir.tree import Op

TERMINATORS.update(
    ("scf.yield", "scf.condition", "scf.reduce", "scf.reduce.return", "scf.forall.in_parallel")
)


@compiles("scf.for", steps=8, honours=("unsignedCmp",))
def _for(op: Op, scope: Scope) -> Step:
    machine, body = scope.machine, scope.body(op.regions[0])
    bounds, initial, set_results = (
        scope.getter(op.operands[:3]),
        scope.getter(op.operands[3:]),
        scope.setter(op),
    )
    width = scope.element(op.operands[0]).width
    half, is_unsigned = 1 << (width - 1), "unsignedCmp" in op.attributes
    if width == 1:
        raise Unsupported("counts in i1, which the interpreter does not do")

    def step(frame: Frame) -> None:
        limits = numbers(bounds(frame), "a loop bound")
        loop = loop_range(*([limit % (2 * half) for limit in limits] if is_unsigned else limits))
        if loop and loop[-1] + loop.step >= half << is_unsigned:
            raise Faulted("undefined", f"has a counter that overflows when it steps from {loop[-1]}")
        if not is_unsigned:
            set_results(frame, run_in_order(machine, body, frame, loop, initial(frame)))
            return
        carried = initial(frame)
        for index in loop:
            carried = body.run(frame, ((index + half) % (2 * half) - half, *carried))
        set_results(frame, carried)

    return step


def _least_trips(op: Op) -> int:
    low, high, step = map(constant_integer, op.operands[:3])
    if low is None or high is None or step is None or step <= 0 or "unsignedCmp" in op.attributes:
        return 0
    return trips(range(low, high, step))


LEAST_TRIPS["scf.for"] = _least_trips


@compiles("scf.if", steps=3)
def _if(op: Op, scope: Scope) -> Step:
    condition, set_results = scope.slots[op.operands[0]], scope.setter(op)
    then, otherwise = (scope.body(region) if region.blocks else None for region in op.regions)

    def step(frame: Frame) -> None:
        if body := then if known(frame[condition], "a branch") else otherwise:
            set_results(frame, body.run(frame))

    return step


@compiles("scf.index_switch", steps=4, honours=("cases",))
def _index_switch(op: Op, scope: Scope) -> Step:
    selector, set_results = scope.getter(op.operands), scope.setter(op)
    default, *bodies = map(scope.body, op.regions)
    cases = dict(zip(listed(op, "cases"), bodies, strict=True))
    return lambda frame: set_results(
        frame, cases.get(numbers(selector(frame), "a branch")[0], default).run(frame)
    )


@compiles("scf.while", steps=4)
def _while(op: Op, scope: Scope) -> Step:
    before, after = map(scope.body, op.regions)
    initial, set_results = scope.getter(op.operands), scope.setter(op)

    def step(frame: Frame) -> None:
        again, *values = before.run(frame, initial(frame))
        while known(again, "a branch"):
            again, *values = before.run(frame, after.run(frame, values))
        set_results(frame, values)

    return step


@compiles("scf.execute_region", steps=2, honours=("no_inline",))
def _execute_region(op: Op, scope: Scope) -> Step:
    body, set_results = scope.body(op.regions[0]), scope.setter(op)
    return lambda frame: set_results(frame, body.run(frame))


@compiles("scf.parallel", steps=20)
def _parallel(op: Op, scope: Scope) -> Step:
    body, set_results = scope.body(op.regions[0]), scope.setter(op)
    *bounds, initial = map(scope.getter, segments(op))
    reducers = [scope.body(region) for region in op.regions[0].blocks[0].ops[-1].regions]

    def step(frame: Frame) -> None:
        totals = list(initial(frame))
        for point in parallel_points(scope.machine, op, body, loop_ranges(*[get(frame) for get in bounds])):
            for at, value in enumerate(body.run(frame, point)):
                (totals[at],) = reducers[at].run(frame, (totals[at], value))
        set_results(frame, totals)

    return step


class _SharedOutput:
    """A result of scf.forall, while its iterations fill it."""

    def __init__(self, initial: Tensor) -> None:
        self.data, self.marks = initial.data.copy(), initial.all_marks().copy()
        self._written = np.zeros(initial.shape, bool)

    def insert(self, source: Tensor, offsets: list[int], sizes: list[int], strides: list[int]) -> None:
        where = slice_index(self.data.shape, offsets, sizes, strides, "writes")
        part, old = slice_source(source, sizes), self.data[where]
        if (self._written[where] & (old != part.data) & ((old == old) | (part.data == part.data))).any():
            raise Faulted(
                "race", "writes other values to elements that another iteration of scf.forall writes"
            )
        self.data[where], self.marks[where], self._written[where] = part.data, part.all_marks(), True


@compiles("scf.forall", steps=20, honours=("staticLowerBound", "staticUpperBound", "staticStep", "mapping"))
def _forall(op: Op, scope: Scope) -> Step:
    machine, body, set_results = scope.machine, scope.body(op.regions[0]), scope.setter(op)
    block, count = op.regions[0].blocks[0], len(op.operands) - len(op.results)
    dynamic, initial = scope.getter(op.operands[:count]), scope.getter(op.operands[count:])
    bounds = mixed(op, "staticLowerBound", "staticUpperBound", "staticStep")
    shared = block.arguments[len(block.arguments) - len(op.results) :]
    inserts: list[tuple[Op, int, Any, Any]] = []
    each_alone = distributed(op, scope)
    for insert in block.ops[-1].children():
        if insert.name != "tensor.parallel_insert_slice":
            raise Unsupported(
                f"combines its results with {insert.name}, which has no rule in the interpreter"
            )
        require_honoured(insert, SLICE)
        inserts.append(
            (insert, shared.index(insert.operands[1]), scope.getter(insert.operands), slice_of(insert))
        )

    def step(frame: Frame) -> None:
        tensors = initial(frame)
        for tensor in tensors:
            machine.budget.reserve(tensor.shape)
        outputs = [_SharedOutput(tensor) for tensor in tensors]
        ranges = loop_ranges(*bounds(dynamic(frame)))
        points = parallel_points(machine, op, body, ranges)
        for point in each_alone(frame, points, list(map(trips, ranges))):
            body.run(frame, (*point, *tensors))
            for insert, at, operands, place in inserts:
                source, _, *rest = operands(frame)
                machine.budget.spend(60 + source.data.size // 64)
                try:
                    outputs[at].insert(source, *place(rest))
                except Exception as error:
                    raise located(error, insert) from None
        set_results(frame, [marked(output.data, output.marks) for output in outputs])

    return step

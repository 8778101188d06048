"""The affine dialect."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from workbench.execute.interpreter.core.engine import (
    LEAST_TRIPS,
    TERMINATORS,
    Evaluator,
    Frame,
    Scope,
    Step,
    compiles,
    evaluates,
)
from workbench.execute.interpreter.core.loops import loop_range, parallel_points, run_in_order, trips
from workbench.execute.interpreter.core.operands import DYNAMIC, listed, segments, split
from workbench.execute.interpreter.rules.memref import load_step, store_step
from workbench.execute.interpreter.rules.vector_memory import vector_load, vector_store
from workbench.execute.interpreter.structured.index_maps import INDEX, index_function
from workbench.execute.interpreter.values.elementwise import Site, inheriting
from workbench.execute.interpreter.values.folding import atomic_kinds, neutral
from workbench.execute.interpreter.values.model import Tensor, as_scalar, as_tensor, numbers
from workbench.ir.affine import AffineMap, Binary, Dimension, Expression, Symbol, affine_map, integer_set
from workbench.ir.attributes import integer
from workbench.ir.tree import Op, Value

TERMINATORS.add("affine.yield")


def _mapped(op: Op, scope: Scope, name: str, operands: Sequence[Value]) -> Callable[[Frame], Sequence[Any]]:
    """The results of the map in an attribute."""
    index_map = affine_map(op.attributes[name])
    if all(isinstance(result, Dimension) for result in index_map.results):
        return scope.getter(index_map(*operands))
    function, values = index_function(scope.machine, op, index_map), scope.getter(operands)
    return lambda frame: function(values(frame))


@compiles("affine.apply", steps=4, lanewise=True, honours=("map",))
def _apply(op: Op, scope: Scope) -> Step:
    results, out = _mapped(op, scope, "map", op.operands), scope.slots[op.results[0]]

    def step(frame: Frame) -> None:
        (frame[out],) = results(frame)

    return step


@compiles("affine.min", "affine.max", steps=6, lanewise=True, honours=("map",))
def _extreme(op: Op, scope: Scope) -> Step:
    results, out = _mapped(op, scope, "map", op.operands), scope.slots[op.results[0]]
    pick, site = min if op.name == "affine.min" else max, Site(scope.machine, op, INDEX, INDEX)

    def step(frame: Frame) -> None:
        values = results(frame)
        try:
            frame[out] = pick(values)
        except TypeError:
            tensors = [as_tensor(value, INDEX) for value in values]
            frame[out] = as_scalar(reduce(lambda a, b: site.apply(f"arith.{pick.__name__}si", a, b), tensors))

    return step


@compiles("affine.load", steps=5, honours=("map", "alignment"))
def _load(op: Op, scope: Scope) -> Step:
    return load_step(op, scope, _mapped(op, scope, "map", op.operands[1:]))


@compiles("affine.store", steps=5, honours=("map", "alignment"))
def _store(op: Op, scope: Scope) -> Step:
    return store_step(op, scope, _mapped(op, scope, "map", op.operands[2:]))


@evaluates("affine.vector_load", steps=80, honours=("map", "alignment"))
def _vector_load(op: Op, scope: Scope) -> Evaluator:
    load, indices = (
        vector_load(op, scope),
        index_function(scope.machine, op, affine_map(op.attributes["map"])),
    )
    return lambda memref, *operands: load(memref, *indices(operands))


@evaluates("affine.vector_store", steps=80, honours=("map", "alignment"))
def _vector_store(op: Op, scope: Scope) -> Evaluator:
    store, indices = (
        vector_store(op, scope),
        index_function(scope.machine, op, affine_map(op.attributes["map"])),
    )
    return lambda value, memref, *operands: store(value, memref, *indices(operands))


@compiles("affine.for", steps=12, honours=("lowerBoundMap", "upperBoundMap", "step"))
def _for(op: Op, scope: Scope) -> Step:
    low_operands, high_operands, carried = segments(op)
    lows, highs = (
        _mapped(op, scope, "lowerBoundMap", low_operands),
        _mapped(op, scope, "upperBoundMap", high_operands),
    )
    body, stride = scope.body(op.regions[0]), integer(op.attributes["step"])
    initial, set_results = scope.getter(carried), scope.setter(op)

    def step(frame: Frame) -> None:
        loop = _range(lows(frame), highs(frame), stride)
        set_results(frame, run_in_order(scope.machine, body, frame, loop, initial(frame)))

    return step


def _range(lows: Sequence[Any], highs: Sequence[Any], step: int) -> range:
    return loop_range(max(numbers(lows, "a loop bound")), min(numbers(highs, "a loop bound")), step)


def _least_trips(op: Op) -> int:
    lows, highs = (affine_map(op.attributes[name]).results for name in ("lowerBoundMap", "upperBoundMap"))
    is_static = all(isinstance(bound, int) for bound in lows + highs)
    return trips(_range(lows, highs, integer(op.attributes["step"]))) if is_static else 0


LEAST_TRIPS["affine.for"] = _least_trips


@compiles(
    "affine.parallel",
    steps=30,
    honours=(
        "reductions",
        "lowerBoundsMap",
        "lowerBoundsGroups",
        "upperBoundsMap",
        "upperBoundsGroups",
        "steps",
    ),
)
def _parallel(op: Op, scope: Scope) -> Step:
    machine, body, set_results = scope.machine, scope.body(op.regions[0]), scope.setter(op)
    low_map = affine_map(op.attributes["lowerBoundsMap"])
    count = low_map.dimensions + low_map.symbols
    lows = _mapped(op, scope, "lowerBoundsMap", op.operands[:count])
    highs = _mapped(op, scope, "upperBoundsMap", op.operands[count:])
    low_groups, high_groups, steps = (
        listed(op, name) for name in ("lowerBoundsGroups", "upperBoundsGroups", "steps")
    )
    kinds = atomic_kinds(machine, op) if op.results else []
    sites = [Site(machine, op, scope.element(result), scope.element(result)) for result in op.results]

    def step(frame: Frame) -> None:
        ranges = list(map(_range, split(lows(frame), low_groups), split(highs(frame), high_groups), steps))
        totals = [_identity(kind, site) for kind, site in zip(kinds, sites, strict=True)]
        for point in parallel_points(machine, op, body, ranges):
            for at, value in enumerate(body.run(frame, point)):
                totals[at] = sites[at].apply(kinds[at], totals[at], as_tensor(value, sites[at].result))
        set_results(frame, [as_scalar(total) for total in totals])

    return step


def _identity(kind: str, site: Site) -> Tensor:
    """As MLIR has it: a sum starts at 0.0, not at -0.0."""
    return as_tensor(0.0, site.result) if kind == "arith.addf" else neutral(kind, site.result)


@compiles("affine.if", steps=8, honours=("condition",))
def _if(op: Op, scope: Scope) -> Step:
    condition = integer_set(op.attributes["condition"])
    sides = AffineMap(
        condition.dimensions, condition.symbols, tuple(it.expression for it in condition.constraints)
    )
    function, operands = index_function(scope.machine, op, sides), scope.getter(op.operands)
    then, otherwise = (scope.body(region) if region.blocks else None for region in op.regions)
    set_results = scope.setter(op)

    def step(frame: Frame) -> None:
        pairs = zip(numbers(function(operands(frame)), "a branch"), condition.constraints, strict=True)
        holds = all(value == 0 if constraint.equality else value >= 0 for value, constraint in pairs)
        if body := then if holds else otherwise:
            set_results(frame, body.run(frame))

    return step


def _basis(op: Op, rank: int, first_operand: int) -> tuple[list[Expression], int]:
    """The basis without its outer bound, in which dynamic entries are symbols, and how many those are."""
    dynamic = len(op.operands) - first_operand
    symbols = map(Symbol, range(dynamic))
    static = listed(op, "static_basis") if "static_basis" in op.attributes else [DYNAMIC] * dynamic
    basis: list[Expression] = [next(symbols) if size == DYNAMIC else size for size in static]
    return basis[len(basis) - rank + 1 :], dynamic


@evaluates("affine.delinearize_index", steps=12, lanewise=True, honours=("static_basis",))
def _delinearize(op: Op, scope: Scope) -> Evaluator:
    basis, symbols = _basis(op, len(op.results), 1)
    rest: Expression = Dimension(0)
    results: list[Expression] = []
    for size in reversed(basis):
        results.insert(0, Binary("mod", rest, size))
        rest = Binary("floordiv", rest, size)
    function = index_function(scope.machine, op, AffineMap(1, symbols, (rest, *results)))
    return (lambda *operands: function(operands)) if basis else lambda index, *bound: index


@evaluates("affine.linearize_index", steps=12, lanewise=True, honours=("static_basis", "disjoint"))
def _linearize(op: Op, scope: Scope) -> Evaluator:
    rank = len(segments(op)[0])
    basis, symbols = _basis(op, rank, rank)
    total: Expression = Dimension(0)
    for position, size in enumerate(basis, 1):
        total = Binary("+", Binary("*", total, size), Dimension(position))
    function = index_function(scope.machine, op, AffineMap(rank, symbols, (total,)))
    sizes = index_function(scope.machine, op, AffineMap(rank, symbols, tuple(basis)))
    site, disjoint = (
        Site(scope.machine, op, INDEX, INDEX),
        "disjoint" in op.attributes and op.attributes["disjoint"] != "false",
    )

    def linearize(*operands: Any) -> Any:
        (result,) = function(operands)
        for pair in zip(operands[1:rank], sizes(operands), strict=True) if disjoint else ():
            index, size = (value.data if type(value) is Tensor else value for value in pair)
            if (outside := (index < 0) | (index >= size)) is not False:
                lanes = as_tensor(result, INDEX)
                data = np.broadcast_arrays(lanes.data, outside)[0]
                result = as_scalar(inheriting(site, site.poison(data, outside, "is not disjoint"), lanes))
        return result

    return linearize

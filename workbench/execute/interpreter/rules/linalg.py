"""The structured ops of linalg. In generic form each has its body, so they differ only in their maps."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.execute.interpreter.core.engine import (
    TERMINATORS,
    Evaluator,
    Frame,
    Scope,
    Step,
    compiles,
    evaluates,
)
from workbench.execute.interpreter.core.operands import listed, segment_sizes
from workbench.execute.interpreter.core.stops import Faulted, Unsupported
from workbench.execute.interpreter.memory.buffers import MemRef
from workbench.execute.interpreter.structured.iteration import loop_indices
from workbench.execute.interpreter.structured.run import Structured
from workbench.execute.interpreter.values.elementwise import Site
from workbench.execute.interpreter.values.folding import fold
from workbench.execute.interpreter.values.model import Tensor, as_tensor, shape_text
from workbench.ir.affine import AffineMap, Dimension, affine_map
from workbench.ir.attributes import integer, items
from workbench.ir.tree import Op
from workbench.ir.types import shaped

TERMINATORS.add("linalg.yield")

_ELEMENTWISE = re.compile(
    r"map|fill|copy|elementwise|elemwise_(?:unary|binary)|abs|add|ceil|div|div_unsigned|erf|exp|floor|log|max|min"
    r"|mul|negf|powf|reciprocal|round|rsqrt|select|sqrt|square|sub|tanh"
)
# The body or the maps already say what these do.
_IMPLIED = ("cast", "fun", "kind", "strides", "dilations", "doc", "library_call")


# MLIR's verifier leaves the maps of every other named op in an attribute, so those need no list of names.
@compiles(
    "linalg.*",
    steps=20,
    pure="on tensors",
    honours=("indexing_maps", "iterator_types", "dimensions", "permutation", *_IMPLIED),
)
def _structured(op: Op, scope: Scope) -> Step:
    if not op.regions:
        raise Unsupported("has no rule in the interpreter")
    if op.name == "linalg.reduce":
        inputs = len(op.operands) // 2
    else:
        inputs = segment_sizes(op)[0] if "operandSegmentSizes" in op.attributes else len(op.operands) - 1
    return Structured(op, scope, _maps(op, inputs), inputs).step


def _maps(op: Op, inputs: int) -> list[AffineMap]:
    if stated := op.attributes.get("indexing_maps") or op.attributes.get("linalg.memoized_indexing_maps"):
        return [affine_map(text) for text in items(stated)]
    ranks = [len(parts.shape or ()) if (parts := shaped(operand.type)) else 0 for operand in op.operands]
    loops = range(max(ranks))
    kept = [loop for loop in loops if loop not in listed(op, "dimensions")]
    projections: Sequence[Sequence[int]]
    match op.name.removeprefix("linalg."):
        case "transpose":
            projections = [loops, listed(op, "permutation")]
        case "broadcast":
            projections = [kept, loops]
        case "reduce":
            projections = [loops] * inputs + [kept] * inputs
        case name if _ELEMENTWISE.fullmatch(name):
            projections = [range(rank) for rank in ranks]
        case _:
            raise Unsupported("does not state its indexing maps")
    return [AffineMap(len(loops), 0, tuple(map(Dimension, projection))) for projection in projections]


@compiles("linalg.index", steps=2, lanewise=True, honours=("dim",))
def _index(op: Op, scope: Scope) -> Step:
    parent = next(ancestor for ancestor in op.ancestors() if ancestor.dialect == "linalg")
    place, loop, out = scope.slots[parent], integer(op.attributes["dim"]), scope.slots[op.results[0]]

    def step(frame: Frame) -> None:
        tile = frame[place]
        first = tile[loop].start
        frame[out] = first if tile[loop].stop == first + 1 else Tensor(loop_indices(tile, loop))

    return step


def content_of(op: Op, scope: Scope, operand: Tensor | MemRef) -> Tensor:
    return scope.machine.memory.read(operand, op) if isinstance(operand, MemRef) else operand


def shape_of(operand: Tensor | MemRef) -> tuple[int, ...]:
    return operand.sizes if isinstance(operand, MemRef) else operand.shape


def delivered(op: Op, scope: Scope, result: Tensor, destination: Tensor | MemRef) -> Tensor:
    """The result of an op in destination-passing style, which goes to the destination if that is a buffer."""
    if result.shape != shape_of(destination):
        raise Faulted(
            "undefined",
            f"gives {shape_text(result.shape)} for a destination of {shape_text(shape_of(destination))}",
        )
    if isinstance(destination, MemRef):
        scope.machine.memory.write(destination, result, op)
    return result


@evaluates("linalg.softmax", steps=100, pure="on tensors", honours=("dimension",))
def _softmax(op: Op, scope: Scope) -> Evaluator:
    element, axis = scope.element(op.operands[0]), integer(op.attributes["dimension"])
    site = Site(scope.machine, op, element, element)

    def softmax(source: Any, destination: Any) -> Tensor:
        rows = content_of(op, scope, source).moved(lambda array: np.moveaxis(array, axis, 0))
        largest = fold(site, "arith.maxnumf", as_tensor(-np.inf, element), rows)
        powers = site.apply("math.exp", site.apply("arith.subf", rows, largest))
        result = site.apply("arith.divf", powers, fold(site, "arith.addf", as_tensor(0.0, element), powers))
        return delivered(op, scope, result.moved(lambda array: np.moveaxis(array, 0, axis)), destination)

    return softmax

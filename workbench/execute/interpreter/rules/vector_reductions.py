"""The vector ops that combine lanes. Each combines them in order, in the type of its accumulator."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from workbench.execute.interpreter.core.engine import Evaluator, Scope, evaluates
from workbench.execute.interpreter.core.operands import case_name, listed
from workbench.execute.interpreter.core.stops import Unsupported
from workbench.execute.interpreter.rules.vector import as_result
from workbench.execute.interpreter.structured.iteration import (
    Access,
    extents,
    indexing,
    loop_sizes,
    tiles,
    whole,
)
from workbench.execute.interpreter.values.elementwise import Site, flags_of, inheriting
from workbench.execute.interpreter.values.folding import fold, neutral, stacked
from workbench.execute.interpreter.values.masking import maskable
from workbench.execute.interpreter.values.model import Tensor, as_tensor, chosen
from workbench.ir.affine import affine_map
from workbench.ir.attributes import Array, integer, items
from workbench.ir.tree import Op

_LANES = 1 << 18


class Combiner:
    def __init__(self, op: Op, scope: Scope, kind: str = "add") -> None:
        self.type = scope.element(op.results[0])
        self.site = Site(scope.machine, op, self.type, self.type)
        # Its promises are about the program's values, not the neutral ones that fill in for missing lanes.
        self._promising = replace(self.site, flags=flags_of(op))
        self._suffix = "f" if self.type.kind == "float" else "i"
        kind = case_name(op.attributes.get("kind", kind))
        self.name = f"arith.{kind}{self._suffix if kind in ('add', 'mul', 'and', 'or', 'xor') else ''}"

    def multiply(self, left: Tensor, right: Tensor) -> Tensor:
        product: Tensor = self.site.apply(f"arith.mul{self._suffix}", left, right)
        return product

    def reduce(self, start: Any, terms: Tensor, axes: Sequence[int], mask: Array | None) -> Tensor:
        """Combine `start` with the terms along `axes`, but for those that are masked off."""
        terms = inheriting(self._promising, terms)
        if mask is not None:
            terms = chosen(mask, terms, neutral(self.name, self.type))
        kept = [axis for axis in range(len(terms.shape)) if axis not in axes]
        rows = terms.transposed([*axes, *kept]).reshaped((-1, *[terms.shape[axis] for axis in kept]))
        if start is not None:
            first = inheriting(self._promising, as_tensor(start, self.type))
        else:  # MLIR starts a sum of floats at 0.0, so that of -0.0 alone is 0.0.
            first = as_tensor(0.0, self.type) if self.name == "arith.addf" else neutral(self.name, self.type)
        total = fold(self.site, self.name, first, rows)
        return inheriting(self._promising, total) if self.name in ("arith.addf", "arith.mulf") else total


@maskable("vector.reduction", steps=50, honours=("kind", "fastmath"))
def _reduction(op: Op, scope: Scope) -> Evaluator:
    combiner, finish = Combiner(op, scope), as_result(op)
    return lambda mask, vector, start=None: finish(
        combiner.reduce(start, vector, range(len(vector.shape)), mask)
    )


@maskable("vector.multi_reduction", steps=50, honours=("kind", "reduction_dims", "fastmath"))
def _multi_reduction(op: Op, scope: Scope) -> Evaluator:
    combiner, finish, axes = Combiner(op, scope), as_result(op), sorted(listed(op, "reduction_dims"))
    return lambda mask, vector, start: finish(combiner.reduce(start, vector, axes, mask))


@maskable("vector.contract", steps=200, honours=("indexing_maps", "iterator_types", "kind", "fastmath"))
def _contract(op: Op, scope: Scope) -> Evaluator:
    combiner, finish = Combiner(op, scope), as_result(op)
    indexings = [indexing(affine_map(text)) for text in items(op.attributes["indexing_maps"])]
    output = [loop for loop in indexings[2].loops if loop is not None]
    serial = [loop for loop in range(indexings[2].map.dimensions) if loop not in output]
    promotions = [Site(scope.machine, op, scope.element(it), combiner.type) for it in op.operands[:2]]
    if any(site.source.kind != combiner.type.kind for site in promotions):
        raise Unsupported("mixes integers and floats, which MLIR gives no clear meaning")
    extend = "arith.extf" if combiner.type.kind == "float" else "arith.extsi"

    def contract(mask: Array | None, left: Tensor, right: Tensor, start: Any) -> Any:
        total = as_tensor(start, combiner.type)
        sizes = loop_sizes(indexings, [left.shape, right.shape, total.shape])
        factors = [
            Access(factor if site.source == site.result else site.apply(extend, factor), how, sizes, "reads")
            for factor, site, how in zip((left, right), promotions, indexings, strict=False)
        ]
        total = total.transposed(np.argsort(output).tolist())
        for tile in tiles(whole(sizes), serial, max(1, _LANES // math.prod(total.shape))):
            terms = combiner.multiply(*[factor.read(tile) for factor in factors]).spread(extents(tile))
            total = combiner.reduce(total, terms, serial, None if mask is None else mask[tile])
        return finish(total.transposed([sorted(output).index(loop) for loop in output]))

    return contract


@maskable("vector.outerproduct", steps=40, honours=("kind",))
def _outer_product(op: Op, scope: Scope) -> Evaluator:
    combiner = Combiner(op, scope)

    def outer(mask: Array | None, left: Tensor, other: Any, start: Tensor | None = None) -> Tensor:
        right = as_tensor(other, combiner.type)
        left = left.reshaped((-1, *[1] * len(right.shape)))
        if start is None:
            return combiner.multiply(left, right)
        if combiner.name == "arith.addf":  # MLIR promises a fused multiply-add here.
            result: Tensor = combiner.site.apply("vector.fma", left, right, start)
        else:
            result = combiner.site.apply(combiner.name, combiner.multiply(left, right), start)
        return result if mask is None else chosen(mask, result, start)

    return outer


@evaluates(
    "vector.matrix_multiply",
    "llvm.intr.matrix.multiply",
    steps=100,
    honours=("lhs_rows", "lhs_columns", "rhs_columns"),
)
def _matrix_multiply(op: Op, scope: Scope) -> Evaluator:
    combiner = Combiner(op, scope)
    rows, inner, columns = (
        integer(op.attributes[name]) for name in ("lhs_rows", "lhs_columns", "rhs_columns")
    )

    def multiply(left: Tensor, right: Tensor) -> Tensor:
        """Column-major, as LLVM's intrinsic is."""
        scope.machine.budget.reserve((rows, inner, columns))
        terms = combiner.multiply(left.reshaped((1, inner, rows)), right.reshaped((columns, inner, 1)))
        return combiner.reduce(neutral(combiner.name, combiner.type), terms, [1], None).reshaped((-1,))

    return multiply


@evaluates("vector.scan", steps=60, honours=("kind", "reduction_dim", "inclusive"))
def _scan(op: Op, scope: Scope) -> Evaluator:
    combiner, axis = Combiner(op, scope), integer(op.attributes["reduction_dim"])
    inclusive = integer(op.attributes["inclusive"])

    def scan(vector: Tensor, initial: Tensor) -> tuple[Tensor, Tensor]:
        rows = [vector.moved(lambda array, at=at: array.take(at, axis)) for at in range(vector.shape[axis])]  # type: ignore[misc]
        first, *terms = rows if inclusive else [initial, *rows[:-1]]
        totals = [first]
        for term in terms:
            totals.append(combiner.site.apply(combiner.name, totals[-1], term))
        return stacked(totals).moved(lambda array: np.moveaxis(array, 0, axis)), totals[-1]

    return scan

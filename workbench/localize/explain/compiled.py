"""Finds the first wrong op in compiled code, for stages that the interpreter cannot finish."""

from collections.abc import Container, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from workbench.execute.executor import Call
from workbench.execute.interpreter import DEFAULT_STEPS, evaluate_op
from workbench.execute.jit.compiler import Compiler
from workbench.execute.jit.tracing import Tracer
from workbench.execute.model import Unsupported
from workbench.execute.recording import Product, is_buffer, outer_values, underlying
from workbench.execute.signature import functions
from workbench.ir.attributes import Array
from workbench.ir.tree import Op, Value
from workbench.ir_diff.model import Diff
from workbench.localize.explain.divergence import (
    Divergence,
    Pair,
    Suspicion,
    ValueMatcher,
    first_suspicion,
    is_constant,
)
from workbench.localize.explain.trail import FreshRead, Side, Trail, compare_writes, find_fresh_read
from workbench.localize.oracle.tolerance import Yardstick

#: One op gets a tenth of what a whole stage does.
_SLICE_STEPS = DEFAULT_STEPS // 10


@dataclass(frozen=True, eq=False)
class CompiledStages:
    """One call, of the right stage and of the wrong one."""

    compiler: Compiler
    pool: ThreadPoolExecutor
    old: Call
    new: Call
    diff: Diff
    yardsticks: Sequence[Yardstick]
    #: Two bytes for fresh memory.
    fills: tuple[int, int]
    #: Whether the wrong stage's outputs change with them.
    varies: bool

    def examine(self, name: str) -> Suspicion:
        """The last call of the function `name`. Raises Unsupported."""
        before, after = self.old.ir.tree, self.new.ir.tree
        assert before and after
        old_function, new_function = functions(before)[name], functions(after)[name]
        left = _near(old_function, self.diff.left_status)
        right = _near(new_function, self.diff.right_status)
        kept = self.diff.matching
        left, right = (
            left | {a for a, b in kept.items() if b in right},
            right | {kept[a] for a in left & kept.keys()},
        )
        old = Side(Tracer(self.compiler, self.old, old_function, left), before, self.fills[0])
        new = Side(Tracer(self.compiler, self.new, new_function, right), after, self.fills[0])
        expected = self.pool.submit(old.tracer.record, *self.fills)
        actual = new.tracer.record(*self.fills, self.varies)
        suspicion, matcher = first_suspicion(
            ValueMatcher(expected.result(), actual, before, after, self.diff, each)
            for each in self.yardsticks
        )
        if not (found := suspicion.divergence):
            return suspicion
        with suppress(Unsupported):
            if fresh := self._fresh_read(found, new):
                return replace(suspicion, fresh=fresh)
            suspicion = replace(suspicion, trail=self._trail(found.pair, matcher, old, new))
        return suspicion if found.gone else replace(suspicion, confirmed=self._second_opinion(found, matcher))

    def _fresh_read(self, found: Divergence, new: Side) -> FreshRead | None:
        """The first wrong op has read the fresh memory, or has left it for the next to read."""
        other = replace(new, fill=self.fills[1])
        for pair in filter(None, (found.pair, found.user)):
            if pair.new.undefined is None or not (mask := pair.wrong & pair.new.undefined).any():
                continue
            if fresh := find_fresh_read(new, other, pair.new, _first(mask)):
                return fresh
        return None

    def _trail(self, pair: Pair, matcher: ValueMatcher, old: Side, new: Side) -> Trail | None:
        value, op = pair.new.value, pair.new.step.op
        has_branches = op.parent and len(op.parent.regions[0].blocks) > 1
        if not value or not is_buffer(value) or not (has_branches or (op.regions and op.dialect != "linalg")):
            return None
        products = pair.new, pair.old
        return compare_writes(self.pool, new, old, products, _first(pair.wrong), self.diff, matcher.wrong)

    def _second_opinion(self, found: Divergence, matcher: ValueMatcher) -> bool | None:
        """Interpret the one op, on the values that compiled code gave it."""
        op, value = found.op, found.pair.new.value
        given: dict[Value, Array] = {}
        for each, product in zip(outer_values(op), found.pair.new.step.inputs, strict=True):
            if (array := self._input(each, product)) is not None:
                given[each] = array
        if (
            not value
            or any(each not in given for each in op.operands)
            or found.pair.new.undefined is not None
        ):
            return None
        operands = [given[each] for each in op.operands]
        run = evaluate_op(self.new.ir, op, operands, self.new.options, captured=given, steps=_SLICE_STEPS)
        outputs = dict(zip(op.results, run.results, strict=False))
        outputs |= {[*op.operands, *given][position]: array for position, array in run.buffers.items()}
        pair = matcher.pair(Product(found.pair.new.step, outputs.get(value)), found.pair.old)
        return bool(pair.wrong.any()) if pair else None

    def _input(self, value: Value, product: Product | None) -> Array | None:
        if underlying(value) is not value:
            return None
        if product:
            return product.array
        function = value.owner and value.owner.parent
        if isinstance(value.owner, Op) or not function or function.symbol != self.new.signature.entry:
            return None
        return self.new.arguments[value.index] if value.owner is function.regions[0].blocks[0] else None


def _first(mask: Array) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(int(np.argmax(mask)), mask.shape)))


def _near(function: Op, changed: Container[int]) -> set[int]:
    """The steps that hold a change or a call, and those that make or use a value of theirs."""
    values = {op: {*op.results, *map(underlying, outer_values(op))} for op in function.children()}
    centres = {op for op in values if any(each.id in changed or "call" in each.name for each in op.walk())}
    touched = {value for op in centres for value in values[op]}
    shared = {value for value in touched if not (isinstance(value.owner, Op) and is_constant(value.owner))}
    return {
        op.id
        for op, own in values.items()
        if op in centres or own & shared or touched.intersection(op.results)
    }

"""Runs a structured op with the result of its lowering to loops, but many iterations at a time.

Iterations that write different elements run together in lanes. The others keep their order, so a sum is
rounded at each step, in its own type, just as in the loops.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.execute.interpreter.core.engine import Body, Frame, Scope
from workbench.execute.interpreter.core.stops import Faulted, Unsupported
from workbench.execute.interpreter.memory.buffers import MemRef
from workbench.execute.interpreter.memory.store import require_writable
from workbench.execute.interpreter.structured.contraction import contract
from workbench.execute.interpreter.structured.iteration import (
    Access,
    Tile,
    extents,
    indexing,
    loop_sizes,
    tiles,
    whole,
)
from workbench.execute.interpreter.structured.lanes import quiet_body, runs_in_lanes
from workbench.execute.interpreter.values.elementwise import Site, flags_of
from workbench.execute.interpreter.values.folding import COMBINERS, fold
from workbench.execute.interpreter.values.model import Tensor, as_scalar, as_tensor, marked
from workbench.ir.affine import AffineMap
from workbench.ir.tree import Block, Op
from workbench.ir.types import shaped

_LANES = 1 << 17
#: From so many points, a plain f32 or f64 contraction goes to BLAS, which sums in an order of its own.
BLAS_POINTS = 1 << 24
_OPERAND_STEPS = 100
_ACCESS_STEPS = 12


class Structured:
    """An op whose operands are `inputs` inputs and then the outputs, each with a map."""

    def __init__(self, op: Op, scope: Scope, maps: Sequence[AffineMap], inputs: int) -> None:
        self._op, self._scope, self._machine, self._inputs = op, scope, scope.machine, inputs
        block, users = op.regions[0].blocks[0], scope.machine.tree.users
        if any(shaped(argument.type) for argument in block.arguments):
            raise Unsupported("has elements that are not scalars")
        self._block = block
        self._body = quiet_body(op, scope)
        self._indexings = [indexing(index_map) for index_map in maps]
        self._elements = [scope.element(operand) for operand in op.operands]
        self._outputs = range(inputs, len(op.operands))
        self._read = [at for at, argument in enumerate(block.arguments) if argument in users]
        self._operands, self._set_results = scope.getter(op.operands), scope.setter(op)
        self._loaded = scope.getter(
            [it for inner in block.ops for it in inner.operands if it.type.startswith("memref")]
        )
        self._in_lanes = runs_in_lanes(block)
        written = self._indexings[inputs:]
        loops = range(maps[0].dimensions)
        self._parallel = [loop for loop in loops if all(loop in output.loops for output in written)]
        self._serial = [loop for loop in loops if loop not in self._parallel]
        #: Whether each lane keeps to its own elements of the outputs through all serial iterations.
        self._reduces = not any(output.uses[loop] for output in written for loop in self._serial)
        self._combiner = self._find_combiner() if self._reduces and self._serial else None
        if self._combiner:
            (term,) = [value for value in self._combiner.operands if value is not block.arguments[-1]]
            rest = [inner for inner in block.ops[:-1] if inner is not self._combiner]
            self._term = term
            self._terms = Body(scope, Block(block.arguments, [*rest, Op("linalg.yield", operands=[term])]))

    def _find_combiner(self) -> Op | None:
        """The op in `yield combine(accumulator, term)`, where nothing else sees the accumulator."""
        users, block = self._machine.tree.users, self._block
        if len(self._outputs) != 1 or len(block.arguments) <= self._inputs:
            return None
        (combiner, *others) = users.get(block.arguments[-1], [block.ops[-1]])
        plain = (
            not others and combiner.name in COMBINERS and not flags_of(combiner) and combiner.block is block
        )
        return combiner if plain and users.get(combiner.results[0]) == [block.ops[-1]] else None

    def step(self, frame: Frame) -> None:
        operands = self._operands(frame)
        budget = self._machine.budget
        budget.spend(_OPERAND_STEPS * len(operands))
        shapes = [
            it.sizes if type(it) is MemRef else it.shape if type(it) is Tensor else () for it in operands
        ]
        sizes = loop_sizes(self._indexings, shapes)
        sample, watching = self._machine.sample, bool(self._machine.races.loops)
        if 0 in sizes or (sample and sample.skips_structured(self._op, sizes, watching)):
            self._set_results(frame, [it for it in operands[self._inputs :] if type(it) is Tensor])
            return
        in_lanes = self._in_lanes and not self._aliased(operands, self._loaded(frame))
        windows = {at: self._window(at, operands[at], in_lanes) for at in {*self._read, *self._outputs}}
        accesses = {at: self._access(at, operands[at], window, sizes) for at, window in windows.items()}
        written = self._watch(operands, sizes)
        if not in_lanes:
            budget.foresee(math.prod(sizes) * _ACCESS_STEPS * len(accesses))
            self._run_tiles(frame, accesses, tiles(whole(sizes), range(len(sizes)), 1))
        elif not (self._combiner and self._contracted(accesses, sizes)):
            for tile in tiles(whole(sizes), self._parallel, _LANES):
                if self._combiner:
                    self._fold(frame, accesses, tile, self._combiner)
                else:
                    self._run_tiles(frame, accesses, tiles(tile, self._serial, 1))
        for memref, cells, before in written:
            self._machine.memory.wrote(memref.buffer, cells, before, self._op)
        tensors = [windows[at] for at in self._outputs if type(operands[at]) is Tensor]
        self._set_results(frame, [marked(tensor.data, tensor.marks) for tensor in tensors])

    def _window(self, at: int, operand: Any, in_lanes: bool) -> Tensor:
        """An operand's elements. Those of an output can be written to, and always have marks."""
        is_output = at >= self._inputs
        if type(operand) is not MemRef:
            tensor = as_tensor(operand, self._elements[at])
            if is_output:
                self._machine.budget.reserve(tensor.shape)
            return Tensor(tensor.data.copy(), tensor.all_marks().copy()) if is_output else tensor
        operand.require_access("writes" if is_output else "reads")
        self._machine.budget.reserve(operand.sizes)
        if is_output:
            require_writable(operand.buffer.allocation)
        window = operand.window()
        return window if is_output or not in_lanes else marked(window.data, window.marks)

    def _access(self, at: int, operand: Any, window: Tensor, sizes: Sequence[int]) -> Access:
        try:
            return Access(window, self._indexings[at], sizes, "writes" if at >= self._inputs else "reads")
        except Faulted as fault:
            raise (
                operand.buffer.allocation.fault("out-of-bounds", str(fault))
                if type(operand) is MemRef
                else fault
            ) from None

    def _aliased(self, operands: Sequence[Any], loaded: Sequence[MemRef | None]) -> bool:
        """Whether an iteration could see what another lane writes."""
        for at in self._outputs:
            output = operands[at]
            if type(output) is not MemRef:
                continue
            allocation = output.buffer.allocation
            if any(it is None or it.buffer.allocation is allocation for it in loaded) or _overlaps_itself(
                output
            ):
                return True
            for other_at in {*self._read, *self._outputs} - {at}:
                other = operands[other_at]
                if type(other) is MemRef and other.buffer.allocation is allocation:
                    in_place = not self._serial and self._indexings[other_at] == self._indexings[at]
                    if not (in_place and _same_view(other, output)) and _may_overlap(other, output):
                        return True
        return False

    def _watch(self, operands: Sequence[Any], sizes: Sequence[int]) -> list[tuple[MemRef, Any, Any]]:
        """Report the reads, where anyone looks. Gives each buffer's cells to be written, and what they hold."""
        machine, written = self._machine, []
        watching = bool(machine.races.loops)
        for at in sorted({*self._read, *self._outputs}) if watching or machine.memory.track_writers else ():
            if type(memref := operands[at]) is not MemRef:
                continue
            touched = Tensor(np.zeros(memref.sizes, bool))
            access = Access(touched, self._indexings[at], sizes, "reads")
            used = [size if uses else 1 for size, uses in zip(sizes, self._indexings[at].uses, strict=True)]
            for tile in tiles(whole(used), range(len(used)), _LANES):
                machine.budget.spend(watching * (_OPERAND_STEPS + math.prod(extents(tile)) // 16))
                access.write(tile, Tensor(np.array(True)))
            cells = memref.positions()[touched.data]
            if watching and at in self._read:
                machine.races.read(memref.buffer, cells, self._op)
            if at >= self._inputs:
                written.append((memref, cells, memref.buffer.data[cells] if watching else None))
        return written

    def _arguments(
        self, frame: Frame, accesses: dict[int, Access], tile: Tile, read: Sequence[int]
    ) -> list[Any]:
        frame[self._scope.slots[self._op]] = tile
        self._machine.budget.spend(_ACCESS_STEPS * len(accesses))
        arguments: list[Any] = [None] * len(self._block.arguments)
        for at in read:
            lanes = self._machine.origins.read(accesses[at].read(tile), self._op)
            arguments[at] = (
                as_scalar(lanes.moved(lambda it: it.reshape(()).copy())) if lanes.data.size == 1 else lanes
            )
        return arguments

    def _run_tiles(self, frame: Frame, accesses: dict[int, Access], order: Any) -> None:
        for tile in order:
            yielded = self._body.run(frame, self._arguments(frame, accesses, tile, self._read))
            results = [
                as_tensor(value, self._elements[at]) for at, value in zip(self._outputs, yielded, strict=True)
            ]
            if len(results) > 1:  # One may be a view of an output that is written before it.
                results = [result.moved(np.copy) for result in results]
            for at, result in zip(self._outputs, results, strict=True):
                self._machine.budget.spend(math.prod(extents(tile)) // 512)
                accesses[at].write(tile, result)

    def _fold(self, frame: Frame, accesses: dict[int, Access], lanes: Tile, combiner: Op) -> None:
        output, element = accesses[self._inputs], self._elements[-1]
        site = Site(self._machine, combiner, element, element)
        total = self._machine.origins.read(output.read(lanes), self._op)
        order, shape = self._serial + self._parallel, total.shape
        for tile in tiles(lanes, self._serial, max(1, _LANES // total.data.size)):
            (term,) = self._terms.run(frame, self._arguments(frame, accesses, tile, self._read[:-1]))
            rows = as_tensor(term, element).spread(extents(tile)).transposed(order).reshaped((-1, *shape))
            total = fold(site, combiner.name, total, rows)
        output.write(lanes, total)

    def _contracted(self, accesses: dict[int, Access], sizes: Sequence[int]) -> bool:
        """Whether the op is a large `c += a * b` in f32 or f64, and has now been done."""
        product, block = self._term.owner, self._block
        if math.prod(sizes) < BLAS_POINTS or [inner.name for inner in block.ops[:-1]] != [
            "arith.mulf",
            "arith.addf",
        ]:
            return False
        if (
            product is not block.ops[0]
            or flags_of(product)
            or any(it.owner is not block for it in product.operands)
        ):
            return False
        positions = [*[factor.index for factor in product.operands], self._inputs]
        left, right, output = (accesses[at].tensor for at in positions)
        plain = (
            all(self._indexings[at].terms is not None for at in positions) and output.data.dtype.char in "fd"
        )
        if not plain or left.marks is not None or right.marks is not None or output.all_marks().any():
            return False
        return contract(left.data, right.data, output.data, sizes, self._machine.budget)


def _same_view(first: MemRef, second: MemRef) -> bool:
    return (first.buffer, first.offset, first.strides) == (second.buffer, second.offset, second.strides)


def _may_overlap(first: MemRef, second: MemRef) -> bool:
    first.require_access("reads")
    second.require_access("writes")
    try:
        return np.shares_memory(first.window().data, second.window().data, max_work=1000)  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def _overlaps_itself(memref: MemRef) -> bool:
    """False only if no two elements share a cell."""
    span = 0
    for stride, size in sorted(
        (abs(stride), size) for stride, size in zip(memref.strides, memref.sizes, strict=True)
    ):
        if size > 1 and stride <= span:
            return True
        span += stride * (size - 1)
    return False

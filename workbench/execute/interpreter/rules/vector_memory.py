"""The vector ops that read and write buffers and tensors."""

import math
import operator
from collections.abc import Callable, Sequence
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
from workbench.execute.interpreter.memory.alignment import alignment_check
from workbench.execute.interpreter.memory.buffers import MemRef, cell_grid
from workbench.execute.interpreter.memory.layout import row_major, shaped_type, static_shape
from workbench.execute.interpreter.memory.store import require_cells
from workbench.execute.interpreter.rules.memref import ACCESS
from workbench.execute.interpreter.values.masking import MASKABLE, maskable
from workbench.execute.interpreter.values.model import (
    Tensor,
    as_tensor,
    chosen,
    known,
    numbers,
    shape_text,
    undefined,
)
from workbench.ir.affine import Dimension, affine_map
from workbench.ir.attributes import Array
from workbench.ir.tree import Op
from workbench.ir.types import shaped

Base = MemRef | Tensor

TERMINATORS.add("vector.yield")
#: For an access of one row, and for any other.
_ROW_STEPS, _STEPS = 16, 80
_INDEXED = ("vector.gather", "vector.scatter")
_TRANSFER = ("permutation_map", "in_bounds")


@compiles("vector.mask", steps=4)
def _mask(op: Op, scope: Scope) -> Step:
    body, operands, set_results = scope.body(op.regions[0]), scope.getter(op.operands), scope.setter(op)
    for inner in op.children()[:-1]:
        if inner.name not in MASKABLE:
            raise Unsupported(f"masks {inner.name}, which the interpreter cannot mask")

    def step(frame: Frame) -> None:
        (mask, *passthru), results = operands(frame), body.run(frame)
        if passthru:
            results = [chosen(known(mask, "a mask"), results[0], passthru[0])]
        set_results(frame, results)

    return step


def _geometry(base: Base) -> tuple[int, Sequence[int], Sequence[int]]:
    """The offset, sizes and strides. A tensor counts as dense."""
    if isinstance(base, MemRef):
        return base.offset, base.sizes, base.strides
    return 0, base.shape, row_major(base.shape)


def _first_cell(base: Base, indices: Sequence[Any]) -> int:
    offset, _, strides = _geometry(base)
    return offset + sum(map(operator.mul, numbers(indices), strides))


def _row_length(shape: Sequence[int]) -> int:
    """That of a vector which is one row. Otherwise 0."""
    return shape[-1] if shape and math.prod(shape) == shape[-1] else 0


def _out_of_bounds(base: Base, text: str) -> Faulted:
    sizes = shape_text(_geometry(base)[1])
    if isinstance(base, MemRef):
        return base.buffer.allocation.fault("out-of-bounds", f"{text} of a buffer of {sizes}")
    return Faulted("out-of-bounds", f"{text} of a tensor of {sizes}")


def _require_cells(base: Base, cells: Array, verb: str) -> None:
    if isinstance(base, MemRef):
        require_cells(base.buffer, cells, verb)
    elif cells.size and not 0 <= cells.min() <= cells.max() < base.data.size:
        raise _out_of_bounds(base, f"{verb} element {cells.min() if cells.min() < 0 else cells.max()}")


def _read(op: Op, scope: Scope, base: Base, cells: Array, active: Array | None, otherwise: Tensor) -> Tensor:
    """The elements in `cells`, and `otherwise` in the lanes that are not active."""
    picked = cells if active is None else cells[active]
    if active is not None and not picked.size:
        return otherwise.spread(cells.shape)
    _require_cells(base, picked, "reads")
    scope.machine.budget.spend(picked.size // 32)
    if isinstance(base, MemRef):
        found = scope.machine.memory.gather(base.buffer, picked, op)
    else:
        found = scope.machine.origins.read(base.moved(lambda array: array.flat[picked]), op)
    return found if active is None else otherwise.spread(cells.shape).replaced(active, found)


def _write(
    op: Op, scope: Scope, base: Base, cells: Array, active: Array | None, value: Tensor
) -> Tensor | None:
    if active is not None:
        cells, value = cells[active], value.moved(lambda array: array[active])
    _require_cells(base, cells, "writes")
    scope.machine.budget.spend(cells.size // 32)
    if isinstance(base, MemRef):
        scope.machine.memory.scatter(base.buffer, cells, value, op)
        return None
    scope.machine.budget.reserve(base.shape)
    return base.reshaped((-1,)).replaced(cells, value).reshaped(base.shape)


def _block(memref: MemRef, indices: Sequence[Any], shape: Sequence[int]) -> Array:
    """The cells of a vector in the last dimensions. As in lowered code, it may run on into the next row."""
    outer = memref.strides[max(0, len(memref.strides) - len(shape)) : -1]
    if len(outer) < len(shape) - 1:
        raise Unsupported("has a vector of a higher rank than its buffer")
    return cell_grid(_first_cell(memref, indices), shape, (*outer, 1) if shape else ())


def _has_vector_elements(type_: str) -> bool:
    return shaped(shaped_type(type_).element) is not None


@evaluates("vector.load", steps=_ROW_STEPS, honours=ACCESS)
def vector_load(op: Op, scope: Scope) -> Evaluator:
    memory, element, shape = (
        scope.machine.memory,
        scope.element(op.results[0]),
        static_shape(op.results[0].type),
    )
    of_vectors, check = _has_vector_elements(op.operands[0].type), alignment_check(op, op.operands[0].type)
    length, spend = _row_length(shape) * (len(shape) < len(op.operands)), scope.machine.budget.spend

    def load(memref: MemRef, *indices: Any) -> Tensor:
        check(memref.buffer, first := _first_cell(memref, indices))
        if (
            length
            and not of_vectors
            and (row := memory.defined_row(memref.buffer, first, length, op)) is not None
        ):
            return Tensor(row.reshape(shape))
        spend(_STEPS)
        if of_vectors:
            return memory.gather(memref.buffer, memory.locate(memref, indices, "reads"), op)
        cells, allocation = _block(memref, indices, shape), memref.buffer.allocation
        allocation.require_live("reads")
        inside = (cells >= 0) & (cells < memref.buffer.cells)
        if inside.all():
            return memory.gather(memref.buffer, cells, op)
        # MLIR allows the load, and says nothing of the value in these lanes.
        fault = allocation.fault("out-of-bounds", f"reads outside a buffer of {memref.buffer.cells}")
        return _read(
            op,
            scope,
            memref,
            cells,
            inside,
            undefined((), element, scope.machine.origins.deferred(op, fault)),
        )

    return load


@evaluates("vector.store", steps=_ROW_STEPS, honours=ACCESS)
def vector_store(op: Op, scope: Scope) -> Evaluator:
    memory, type_ = scope.machine.memory, op.operands[1].type
    of_vectors, check = _has_vector_elements(type_), alignment_check(op, type_)
    shape = static_shape(op.operands[0].type)
    is_row = _row_length(shape) and len(shape) < len(op.operands) - 1 and not of_vectors

    def store(value: Tensor, memref: MemRef, *indices: Any) -> None:
        check(memref.buffer, first := _first_cell(memref, indices))
        if is_row and value.shape == shape and memory.stored_row(memref.buffer, first, value):
            return
        scope.machine.budget.spend(_STEPS)
        if of_vectors:
            memory.scatter(memref.buffer, memory.locate(memref, indices, "writes"), value, op)
        else:
            _write(op, scope, memref, _block(memref, indices, value.shape), None, value)

    return store


def _active_cells(op: Op, scope: Scope, verb: str) -> Callable[[Base, Sequence[Any], Array], Array]:
    """`_masked_cells`, once those of the active lanes are known to be aligned, and elements of the view."""
    check, is_indexed = alignment_check(op, op.operands[0].type), op.name in _INDEXED

    def checked(base: Base, rest: Sequence[Any], active: Array) -> Array:
        cells = _masked_cells(op, base, rest, active)
        if isinstance(base, MemRef) and (used := cells[active]).size:
            base.buffer.allocation.require_live(verb)
            check(base.buffer, used if is_indexed else _first_cell(base, rest))
            if (strays := used[~base.holds(used)]).size:
                raise _out_of_bounds(base, f"{verb} element {strays[0] - base.offset}, which is no part")
        return cells

    return checked


def _masked_cells(op: Op, base: Base, rest: Sequence[Any], active: Array) -> Array:
    """The cell of each lane of a masked, expanding, compressing, gathering or scattering op."""
    if op.name in _INDEXED:
        *indices, lanes = rest
        offsets: Array = np.where(active, lanes.data, 0).astype(np.int64)
        known(lanes.moved(lambda array: array[active]), "an address")
        _, sizes, strides = _geometry(base)
        if tuple(strides) != row_major(sizes):
            last = numbers(indices)[-1] + offsets
            if len(sizes) > 1 and (strides[-1] != 1 or ((last < 0) | (last >= sizes[-1])).any()):
                raise Unsupported(
                    "indexes across the rows of a strided buffer, which versions of MLIR do differently"
                )
            offsets = offsets * strides[-1]
        return _first_cell(base, indices) + offsets
    assert isinstance(base, MemRef)
    if op.name in ("vector.expandload", "vector.compressstore"):
        return np.asarray(_first_cell(base, rest) + np.cumsum(active).reshape(active.shape) - 1)
    return _block(base, rest, active.shape)


@maskable("vector.maskedload", "vector.expandload", "vector.gather", steps=_STEPS, honours=("alignment",))
def _masked_load(op: Op, scope: Scope) -> Evaluator:
    cells = _active_cells(op, scope, "reads")

    def load(around: Array | None, base: Base, *rest: Any) -> Tensor:
        active = known(rest[-2], "a mask") & (True if around is None else around)
        return _read(op, scope, base, cells(base, rest[:-2], active), active, rest[-1])

    return load


@evaluates(
    "vector.maskedstore", "vector.compressstore", "vector.scatter", steps=_STEPS, honours=("alignment",)
)
def _masked_store(op: Op, scope: Scope) -> Evaluator:
    find = _active_cells(op, scope, "writes")

    def store(base: Base, *rest: Any) -> Tensor | None:
        active = known(rest[-2], "a mask")
        cells, value = find(base, rest[:-2], active), rest[-1]
        if op.name == "vector.scatter" and len(np.unique(cells[active])) < np.count_nonzero(active):
            pairs = set(zip(cells[active].tolist(), value.data[active].tolist(), strict=True))
            if len(pairs) > len(np.unique(cells[active])):
                raise Faulted("undefined", "writes different values to one element")
        return _write(op, scope, base, cells, active, value)

    return store


class _Transfer:
    """The lanes of a transfer, in the order of the source's dimensions and without broadcasts. So is its mask."""

    def __init__(self, op: Op, base_type: str, vector_type: str) -> None:
        results, shape = affine_map(op.attributes["permutation_map"]).results, static_shape(vector_type)
        promised = listed(op, "in_bounds") or [False] * len(results)
        axes = {it.position: at for at, it in enumerate(results) if isinstance(it, Dimension)}
        self.sources = sorted(axes)
        self.shape = tuple(shape[axes[source]] for source in self.sources)
        rank = len(shaped_type(base_type).shape or ())
        self._lengths = [shape[axes[source]] if source in axes else 1 for source in range(rank)]
        #: How many elements it covers, if they all lie along the last dimension. Otherwise 0.
        self.row = _row_length(self._lengths) * (len(shape) == len(results))
        self._checked = [not promised[axes[source]] for source in self.sources]
        #: The vector's axes in that order, then the broadcast ones, then those of an element that is a vector.
        self.order = [axes[source] for source in self.sources]
        self.order += [at for at in range(len(shape)) if at not in self.order]
        self.inner = shape[len(results) :]
        self.broadcasts = len(results) - len(axes)
        if static_shape(shaped_type(base_type).element) != self.inner:
            raise Unsupported("regroups the vectors in a buffer, which the interpreter does not do")

    def window(self, sizes: Sequence[int], starts: Sequence[int]) -> Any:
        """The index of the elements that it covers. None unless all of them are there."""
        found = []
        for start, length, size in zip(starts, self._lengths, sizes, strict=True):
            if start < 0 or start + length > size:
                return None
            found.append(slice(start, start + length))
        return (*found, ...)

    def lanes(
        self, base: Base, indices: Sequence[Any], masks: Sequence[Array], verb: str
    ) -> tuple[Array, Array | None]:
        """The cell of each lane, and which lanes are active. None if all are."""
        (_, sizes, strides), starts = _geometry(base), numbers(indices)
        active: Array | None = None
        for mask in masks:
            active = mask.reshape(self.shape) if active is None else active & mask.reshape(self.shape)
        strays = []
        for source, (start, size) in enumerate(zip(starts, sizes, strict=True)):
            at = self.sources.index(source) if source in self.sources else None
            length = 1 if at is None else self.shape[at]
            if start >= 0 and start + length <= size:
                continue
            along = [length if axis == at else 1 for axis in range(len(self.shape))]
            index = np.broadcast_to((start + np.arange(length)).reshape(along), self.shape)
            if at is not None and self._checked[at]:
                active = index < size if active is None else active & (index < size)
            strays.append((source, index, size))
        for source, index, size in strays:
            if (
                outside := index[((index < 0) | (index >= size)) & (True if active is None else active)]
            ).size:
                raise _out_of_bounds(base, f"{verb} index {outside[0]} of dimension {source}")
        cells = cell_grid(_first_cell(base, starts), self.shape, [strides[source] for source in self.sources])
        return cells, None if active is None or active.all() else active


def _masks(around: Array | None, own: Sequence[Tensor]) -> list[Array]:
    return [known(mask, "a mask") for mask in own] + ([] if around is None else [around])


@maskable("vector.transfer_read", steps=2 * _ROW_STEPS, pure="on tensors", honours=_TRANSFER)
def _transfer_read(op: Op, scope: Scope) -> Evaluator:
    transfer, rank = _Transfer(op, op.operands[0].type, op.results[0].type), segment_sizes(op)[1]
    element, shape = scope.element(op.results[0]), static_shape(op.results[0].type)
    spread_out, back = (
        (*transfer.shape, *[1] * transfer.broadcasts, *transfer.inner),
        np.argsort(transfer.order).tolist(),
    )

    machine, is_masked = scope.machine, len(op.operands) > rank + 2

    def plain(base: Base, starts: list[int]) -> Tensor | None:
        """The short way, for lanes that are all there."""
        if isinstance(base, Tensor):
            if (where := transfer.window(base.shape, starts)) is None or base.marks is not None:
                return None
            return Tensor(base.data[where])
        if not transfer.row or base.strides[-1] != 1 or transfer.window(base.sizes, starts) is None:
            return None
        row = machine.memory.defined_row(base.buffer, _first_cell(base, starts), transfer.row, op)
        return None if row is None else Tensor(row)

    def read(around: Array | None, base: Base, *rest: Any) -> Tensor:
        lanes = plain(base, numbers(rest[:rank])) if around is None and not is_masked else None
        if lanes is None:
            machine.budget.spend(_STEPS)
            cells, active = transfer.lanes(base, rest[:rank], _masks(around, rest[rank + 1 :]), "reads")
            if transfer.inner and active is not None:
                raise Unsupported("pads with vectors, which the interpreter does not do")
            lanes = _read(op, scope, base, cells, active, as_tensor(rest[rank], element))
        return lanes.reshaped(spread_out).transposed(back).spread(shape)

    return read


@maskable("vector.transfer_write", steps=_STEPS, pure="on tensors", honours=_TRANSFER)
def _transfer_write(op: Op, scope: Scope) -> Evaluator:
    transfer, rank = _Transfer(op, op.operands[1].type, op.operands[0].type), segment_sizes(op)[2]

    def write(around: Array | None, value: Tensor, base: Base, *rest: Any) -> Tensor | None:
        cells, active = transfer.lanes(base, rest[:rank], _masks(around, rest[rank:]), "writes")
        return _write(op, scope, base, cells, active, value.transposed(transfer.order))

    return write

"""The ops of `iree_linalg_ext` that move, order and pick elements."""

from collections.abc import Callable, Sequence
from functools import cmp_to_key
from typing import Any

import numpy as np

from workbench.dialects.iree.layouts import window
from workbench.dialects.iree.operands import Shaped, array_of, flags_of, require_alike
from workbench.dialects.iree.rules import Site, rule
from workbench.extend import (
    Faulted,
    MemRef,
    Op,
    Tensor,
    Unsupported,
    as_scalar,
    integer,
    integers,
    known,
    marked,
    numbers,
    register_terminator,
)

Index = tuple[Any, ...]

register_terminator("iree_linalg_ext.yield")


class _Cells:
    """A copy of an operand, whose elements are read and written one by one."""

    def __init__(self, site: Site, value: Shaped) -> None:
        self._site, self._value = site, value
        if isinstance(value, MemRef):
            value.require_access("reads")
        # Taking the copy is no read: other workgroups may be writing the elements that this one leaves alone.
        tensor = value.window() if isinstance(value, MemRef) else value
        self.shape, self._data, self._marks = (
            tensor.shape,
            np.array(tensor.data),
            np.array(tensor.all_marks()),
        )
        self._written = np.zeros(self.shape, bool)

    def __getitem__(self, index: Index) -> Any:
        window(self.shape, index, [1] * len(index))
        element = marked(np.array(self._data[index]), np.array(self._marks[index]))
        return as_scalar(self._site.machine.origins.read(element, self._site.op))

    def __setitem__(self, index: Index, value: Any) -> None:
        window(self.shape, index, [1] * len(index))
        is_tensor = isinstance(value, Tensor)
        self._data[index], self._marks[index] = (value.data, value.all_marks()) if is_tensor else (value, 0)
        self._written[index] = True

    def finish(self) -> Tensor:
        """Of a buffer, only what was written goes back: other workgroups own the rest."""
        if isinstance(self._value, MemRef):
            self._value.require_access("writes")
            part = marked(self._data[self._written], self._marks[self._written])
            cells = self._value.positions()[self._written]
            self._site.machine.memory.scatter(self._value.buffer, cells, part, self._site.op)
        return marked(self._data, self._marks)


def _without(shape: Sequence[int], axis: int) -> tuple[int, ...]:
    return (*shape[:axis], *shape[axis + 1 :])


def _region(site: Site) -> Callable[..., Sequence[Any]]:
    body = site.scope.body(site.op.regions[0])
    return lambda *arguments: body.run(site.frame, arguments)


def _predicate(site: Site) -> Callable[..., bool]:
    region = _region(site)
    return lambda *arguments: bool(known(region(*arguments)[0], "a comparison"))


def _require_own_output(site: Site) -> None:
    """IREE lets each workgroup give back the whole tensor, and counts on bufferization to work in place."""
    shared = {
        result.type for loop in site.op.ancestors() if loop.name == "scf.forall" for result in loop.results
    }
    # Bufferization leaves a copy of the whole buffer onto itself, which the next passes remove.
    output, siblings = site.op.operands[-1], site.op.block.ops if site.op.block else []
    views = {
        output,
        *(op.results[0] for op in siblings if op.name == "memref.subview" and op.operands[0] is output),
    }
    copied = any(
        op.dialect == "linalg" and len(op.operands) == 2 and {*op.operands} <= views for op in siblings
    )
    while isinstance(output.owner, Op) and output.owner.name == "tensor.extract_slice":
        output = output.owner.operands[0]
    if copied or (site.op.results and output.type in shared):
        raise Unsupported(
            "updates a tensor that all workgroups share, which has a meaning only once that is done in place"
        )


def _rows(shape: Sequence[int], axis: int) -> list[Callable[..., Index]]:
    """For each row along an axis, a function from a position in it to an index. Without one, the row's own."""
    others = np.ndindex(*_without(shape, axis))
    return [lambda *at, rest=rest: (*rest[:axis], *at, *rest[axis:]) for rest in others]


@rule("iree_linalg_ext.map_store iree_linalg_ext.map_scatter", "vv")
def _map_store(site: Site, value: Shaped, output: Shaped) -> Tensor:
    _require_own_output(site)
    source, target, place = _Cells(site, value), _Cells(site, output), _region(site)
    for index in np.ndindex(*source.shape):
        *where, wanted = place(*index)
        if known(wanted, "a mask"):
            target[tuple(numbers(where))] = source[index]
    return target.finish()


@rule("iree_linalg_ext.map_load iree_linalg_ext.map_gather", "vv")
def _map_load(site: Site, value: Shaped, output: Shaped) -> Tensor:
    source, target, place = _Cells(site, value), _Cells(site, output), _region(site)
    for index in np.ndindex(*target.shape):
        *where, padding = place(*index)
        at = tuple(numbers(where))
        target[index] = (
            source[at] if all(0 <= i < n for i, n in zip(at, source.shape, strict=True)) else padding
        )
    return target.finish()


def _indexed(
    site: Site, small: _Cells, large: _Cells, indices: Shaped, masks: list[Shaped]
) -> list[tuple[Index, Index]]:
    """The elements of a batch of slices, each with its place in the tensor that `indices` point into."""
    axes, table = integers(site["dimension_map"]), array_of(site, indices)
    batch = len(small.shape) - (len(large.shape) - len(axes))
    if batch not in (table.ndim, table.ndim - 1):
        raise Unsupported("has slices that overlap the axes of its indices")
    wanted = flags_of(array_of(site, masks[0])) if masks else np.ones(small.shape[:batch], bool)
    require_alike(small.shape[:batch], table.shape[:batch], wanted.shape)
    require_alike(small.shape[batch:], np.minimum(small.shape[batch:], large.shape[len(axes) :]).tolist())
    table = table.reshape(*small.shape[:batch], len(axes))
    pairs = []
    for index in np.ndindex(*small.shape):
        if wanted[index[:batch]]:
            place = [0] * len(axes) + list(index[batch:])
            for axis, start in zip(axes, table[index[:batch]].tolist(), strict=True):
                place[axis] += start
            pairs.append((index, tuple(place)))
    return pairs


@rule("iree_linalg_ext.scatter", "vvVv", "dimension_map unique_indices")
def _scatter(site: Site, value: Shaped, indices: Shaped, masks: list[Shaped], original: Shaped) -> Tensor:
    _require_own_output(site)
    updates, target, combine = _Cells(site, value), _Cells(site, original), _region(site)
    pairs = _indexed(site, updates, target, indices, masks)
    if site.op.attributes.get("unique_indices", "true") == "true" and len(
        {place for _, place in pairs}
    ) < len(pairs):
        raise Faulted("undefined", "promises unique indices, and gets one twice")
    for index, place in pairs:
        (target[place],) = combine(updates[index], target[place])
    return target.finish()


@rule("iree_linalg_ext.gather", "vvVv", "dimension_map")
def _gather(site: Site, value: Shaped, indices: Shaped, masks: list[Shaped], output: Shaped) -> Tensor:
    source, target = _Cells(site, value), _Cells(site, output)
    for index, place in _indexed(site, target, source, indices, masks):
        target[index] = source[place]
    return target.finish()


@rule("iree_linalg_ext.sort", "VV", "dimension is_stable")
def _sort(site: Site, inputs: list[Shaped], outputs: list[Shaped]) -> list[Tensor]:
    tables, axis, before = (
        [_Cells(site, output) for output in outputs],
        integer(site["dimension"]),
        _predicate(site),
    )

    sources = [_Cells(site, each) for each in inputs] or tables
    require_alike(*(each.shape for each in (*sources, *tables)))

    def order(left: list[Any], right: list[Any]) -> int:
        forward, backward = (
            before(*[x for pair in zip(a, b, strict=True) for x in pair])
            for a, b in ((left, right), (right, left))
        )
        is_stable = not forward and site.op.attributes.get("is_stable") == "true"
        if forward == backward and not is_stable and repr(left) != repr(right):
            raise Unsupported(
                "sorts elements that compare equal, whose order is open", obstacle="unspecified"
            )
        return backward - forward

    for row in _rows(tables[0].shape, axis):
        entries = [[source[row(at)] for source in sources] for at in range(tables[0].shape[axis])]
        for at, entry in enumerate(sorted(entries, key=cmp_to_key(order))):
            for table, element in zip(tables, entry, strict=True):
                table[row(at)] = element
    return [table.finish() for table in tables]


@rule("iree_linalg_ext.scan", "vvv", "dimension inclusive")
def _scan(site: Site, value: Shaped, output: Shaped, accumulator: Shaped) -> list[Tensor]:
    source, target, last = (_Cells(site, each) for each in (value, output, accumulator))
    axis, lag, combine = integer(site["dimension"]), site["inclusive"] != "true", _region(site)
    require_alike(source.shape, target.shape)
    require_alike(_without(source.shape, axis), last.shape)
    if source.shape[axis] == 1 and not lag:
        raise Unsupported(
            "scans one element, which may or may not reach its accumulator", obstacle="unspecified"
        )
    for row in _rows(source.shape, axis):
        target[row(0)] = last[row()] if lag else source[row(0)]
        for at in range(1, source.shape[axis]):
            target[row(at)] = last[row()] = combine(target[row(at - 1)], source[row(at - lag)])[0]
    return [target.finish(), last.finish()]


@rule("iree_linalg_ext.topk", "vVvv", "dimension")
def _topk(site: Site, value: Shaped, given: list[Shaped], best: Shaped, places: Shaped) -> list[Tensor]:
    source, values, indices = (_Cells(site, each) for each in (value, best, places))
    axis, beats, own = integer(site["dimension"]), _predicate(site), [_Cells(site, each) for each in given]
    require_alike(*(each.shape for each in (source, *own)))
    require_alike(values.shape, indices.shape)
    require_alike(source.shape, values.shape, but=axis)
    for row in _rows(source.shape, axis):
        for at in range(source.shape[axis]):
            carried, index = source[row(at)], own[0][row(at)] if own else at
            for slot in map(row, range(values.shape[axis])):
                held, held_index = values[slot], indices[slot]
                wins = beats(carried, held)
                if wins or (wins == beats(held, carried) and index < known(held_index, "an index")):
                    indices[slot], index = index, held_index
                if wins:
                    values[slot], carried = carried, held
    return [values.finish(), indices.finish()]


@rule("iree_linalg_ext.arg_compare", "vVvvN", "dimension")
def _arg_compare(
    site: Site, value: Shaped, given: list[Shaped], best: Shaped, places: Shaped, base: list[int]
) -> list[Tensor]:
    source, values, indices = (_Cells(site, each) for each in (value, best, places))
    axis, beats, own = integer(site["dimension"]), _predicate(site), [_Cells(site, each) for each in given]
    require_alike(*(each.shape for each in (source, *own)))
    require_alike(_without(source.shape, axis), values.shape, indices.shape)
    for row in _rows(source.shape, axis):
        held, place, is_tied = values[row()], None, False
        for at in range(source.shape[axis]):
            element, index = source[row(at)], own[0][row(at)] if own else at + sum(base)
            wins, loses = beats(element, held), beats(held, element)
            if wins == loses:
                is_tied = is_tied or index != known(indices[row()] if place is None else place, "an index")
            if wins:
                held, place, is_tied = element, index, is_tied and loses
        if is_tied:  # It is a reduction, which tiling may do in any order.
            raise Unsupported("finds several best elements, and may give any of them", obstacle="unspecified")
        if place is not None:
            values[row()], indices[row()] = held, place
    return [values.finish(), indices.finish()]

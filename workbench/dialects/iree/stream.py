"""The stream dialect in its three phases: tensors in resources, resources as values, and commands on buffers.

Work is done at once, in the order of the ops, so a wait that is missing does not show.
"""

from collections.abc import Sequence
from typing import Any

from workbench.dialects.iree.calls import recorded
from workbench.dialects.iree.executables import dispatch, export_of, function_of, in_order
from workbench.dialects.iree.flow import element_at
from workbench.dialects.iree.hal import as_type
from workbench.dialects.iree.launch import Binding, Launch
from workbench.dialects.iree.layouts import Layout, window
from workbench.dialects.iree.rules import Site, opaque, passes_through, rule
from workbench.dialects.iree.storage import Resource
from workbench.dialects.iree.util import resource_of, value_of
from workbench.extend import (
    Faulted,
    Scalar,
    Tensor,
    Unsupported,
    as_scalar,
    as_tensor,
    integers,
    items,
    register_terminator,
)

_ENCODINGS = "encoding source_encoding target_encoding update_encoding result_encoding"
_ALIGNMENT = 64
_WRITE = 2

register_terminator("stream.return", "stream.yield")
opaque(
    "stream.timepoint.immediate stream.timepoint.join stream.timepoint.import stream.timepoint.export "
    "stream.timepoint.chain_external stream.cmd.flush stream.cmd.invalidate stream.resource.retain"
)
opaque("stream.tensor.trace", "key resource_encodings")
passes_through("stream.timepoint.await", "sync")
passes_through("stream.async.barrier stream.async.cast")


def _new(site: Site, size: int) -> Resource:
    return Resource.new(site.machine, site.op, size)


def _layout(site: Site, attribute: str, dims: Sequence[int]) -> Layout:
    return Layout.of(site.machine, site[attribute], dims)


def _scalar(site: Site, value: Any) -> tuple[Tensor, Scalar]:
    """The op's only operand that is neither a resource, a timepoint nor a size."""
    types = [operand.type for operand in site.op.operands if not operand.type.startswith("!")]
    element = site.machine.element(next((type_ for type_ in types if type_ != "index"), "index"))
    return as_tensor(value, element), element


@rule("stream.resource.alloc stream.async.alloca", "n", "uninitialized")
def _alloc(site: Site, size: int) -> Resource:
    return _new(site, size)


@rule("stream.resource.alloca", "n*", "indeterminate_lifetime")
def _alloca(site: Site, size: int) -> list[Any]:
    return [_new(site, size), None]


@rule("stream.resource.dealloca", "v_*", "prefer_origin")
def _dealloca(site: Site, resource: Resource) -> None:
    storage = resource.storage
    if storage.freed:
        raise Faulted("double-free", "deallocates a resource twice", storage.maker.id, storage.freed.id)
    storage.freed = site.op


@rule("stream.resource.size", "v")
def _size(site: Site, resource: Resource) -> int:
    return resource.size


@rule("stream.resource.subview stream.file.constant util.buffer.subspan", "v_nn")
def _subview(site: Site, source: Resource, offset: int, size: int) -> Resource:
    return source.range(offset, size)


@rule("stream.resource.try_map", "vnn")
def _try_map(site: Site, source: Resource, offset: int, size: int) -> list[Any]:
    return [True, source.range(offset, size)]


@rule("stream.file.read", "vnv_nn*")
def _read(site: Site, file: Resource, start: int, target: Resource, offset: int, length: int) -> None:
    target.range(offset, length).copy_from(file.range(start, length))


@rule("stream.resource.constants", "N", "values")
def _constants(site: Site, sizes: list[int]) -> list[Any]:
    values = zip(items(site["values"]), sizes, strict=True)
    return [*(resource_of(site.machine, site.op, value, size) for value, size in values), None]


def _require_unseen(site: Site) -> None:
    """For sizes and offsets that a later pass chooses. Any choice will do, unless the caller gets to see it."""
    values, users = list(site.op.results), site.machine.tree.users
    for user in (user for value in values for user in users.get(value, ())):
        values += [result for result in user.results if user.dialect == "arith" and result not in values]
        function = user.parent if user.name in ("util.return", "func.return") else None
        if function and not site.machine.calls:
            raise Unsupported("gives the caller a number that a later pass chooses", obstacle="unspecified")


@rule("stream.resource.pack", "NN", "lifetime_intervals")
def _pack(site: Site, base: list[int], sizes: list[int]) -> list[int]:
    """No two slices share bytes, which is right for any lifetimes."""
    _require_unseen(site)
    offsets = [sum(base)]
    for size in sizes:
        offsets.append(offsets[-1] + size + -size % _ALIGNMENT)
    return [offsets[-1], *offsets[:-1]]


@rule("stream.resource.load stream.async.load", "v_n")
def _load(site: Site, source: Resource, offset: int) -> Any:
    value = source.read(1, site.machine.element(site.result_type), offset).reshaped(())
    return as_scalar(site.machine.origins.read(value, site.op))


@rule("stream.resource.store stream.async.store", "v_nv")
def _store(site: Site, target: Resource, offset: int, value: Any) -> Resource:
    target = target.copy(site.machine, site.op) if site.op.results else target
    target.write(*_scalar(site, value), offset)
    return target


@rule("stream.timepoint.barrier", "v_")
def _barrier(site: Site, resource: Resource) -> list[Any]:
    return [resource, None]


@rule("stream.tensor.sizeof", "N", _ENCODINGS)
def _sizeof(site: Site, dims: list[int]) -> int:
    if "#iree_encoding.encoding<" in site["encoding"]:
        _require_unseen(site)
    return _layout(site, "encoding", dims).bytes


@rule("stream.tensor.import", "vNn", f"{_ENCODINGS} consume")
def _import(site: Site, view: Tensor, dims: list[int], size: int) -> Resource:
    tensor = as_type(site, view, site["result_encoding"], dims)
    return _layout(site, "result_encoding", dims).holding(site.machine, site.op, tensor, size)


@rule("stream.tensor.export", "vN_", _ENCODINGS)
def _export(site: Site, source: Resource, dims: list[int]) -> Tensor:
    return _layout(site, "source_encoding", dims).read(source)


@rule("stream.tensor.empty", "*n", _ENCODINGS)
def _empty(site: Site, size: int) -> Resource:
    return _new(site, size)


@rule("stream.tensor.constant", "N", f"{_ENCODINGS} value")
def _tensor_constant(site: Site, dims: list[int]) -> Resource:
    layout = _layout(site, "result_encoding", dims)
    return layout.holding(
        site.machine, site.op, value_of(site.machine, site["value"], layout.type(encoded=False))
    )


@rule("stream.tensor.splat", "vNn", _ENCODINGS)
def _tensor_splat(site: Site, value: Any, dims: list[int], size: int) -> Resource:
    layout = _layout(site, "result_encoding", dims)
    return layout.holding(site.machine, site.op, as_tensor(value, layout.element).spread(layout.shape), size)


@rule("stream.tensor.clone", "v*_*n", _ENCODINGS)
@rule("stream.async.clone stream.async.transfer", "v_n")
def _clone(site: Site, source: Resource, size: int) -> Resource:
    return source.range(0, size).copy(site.machine, site.op)


@rule("stream.tensor.encode", "vN_Nn", _ENCODINGS)
def _encode(site: Site, source: Resource, old: list[int], new: list[int], size: int) -> Resource:
    tensor = _layout(site, "source_encoding", old).read(source)
    return _layout(site, "result_encoding", new).holding(site.machine, site.op, tensor, size)


@rule("stream.tensor.slice", "vN_NNNn", _ENCODINGS)
def _tensor_slice(
    site: Site,
    source: Resource,
    old: list[int],
    starts: list[int],
    lengths: list[int],
    new: list[int],
    size: int,
) -> Resource:
    tensor = _layout(site, "source_encoding", old).read(source)
    where = window(tensor.shape, starts, lengths)
    return _layout(site, "result_encoding", new).holding(
        site.machine, site.op, tensor.moved(lambda a: a[where]), size
    )


def _updated(site: Site, target: Resource, dims: list[int], starts: list[int], part: Tensor) -> Resource:
    layout = _layout(site, "target_encoding", dims)
    tensor = layout.read(target).replaced(window(layout.shape, starts, part.shape), part)
    return layout.holding(site.machine, site.op, tensor, target.size)


@rule("stream.tensor.update", "vN_NvN_", _ENCODINGS)
def _tensor_update(
    site: Site, target: Resource, dims: list[int], starts: list[int], update: Resource, update_dims: list[int]
) -> Resource:
    return _updated(site, target, dims, starts, _layout(site, "update_encoding", update_dims).read(update))


@rule("stream.tensor.fill", "vN_NNv", _ENCODINGS)
def _tensor_fill(
    site: Site, target: Resource, dims: list[int], starts: list[int], lengths: list[int], value: Any
) -> Resource:
    part = as_tensor(value, site.machine.element(site["target_encoding"])).spread(tuple(lengths))
    return _updated(site, target, dims, starts, part)


@rule("stream.tensor.store", "vN_Nv", _ENCODINGS)
def _tensor_store(site: Site, target: Resource, dims: list[int], indices: list[int], value: Any) -> Any:
    return _tensor_fill(site, target, dims, indices, [1] * len(indices), value)


@rule("stream.tensor.load", "vN_N", _ENCODINGS)
def _tensor_load(site: Site, source: Resource, dims: list[int], indices: list[int]) -> Any:
    return element_at(site, _layout(site, "source_encoding", dims).read(source), indices)


@rule("stream.async.constant", "*n", "value")
def _constant(site: Site, size: int) -> Resource:
    return resource_of(site.machine, site.op, site["value"], size)


@rule("stream.async.splat", "*vn")
def _splat(site: Site, value: Any, size: int) -> Resource:
    resource = _new(site, size)
    resource.fill(*_scalar(site, value))
    return resource


@rule("stream.async.slice", "v_n_n")
def _slice(site: Site, source: Resource, offset: int, size: int) -> Resource:
    return source.range(offset, size).copy(site.machine, site.op)


@rule("stream.async.fill", "v_n_nv")
@rule("stream.cmd.fill", "v_nnv")
def _fill(site: Site, target: Resource, offset: int, length: int, value: Any) -> Resource:
    target = target.copy(site.machine, site.op) if site.op.results else target
    target.range(offset, length).fill(*_scalar(site, value))
    return target


@rule("stream.async.update", "v_n_vn")
def _update(site: Site, target: Resource, offset: int, update: Resource, size: int) -> Any:
    return _async_copy(site, target, offset, update, 0, size)


@rule("stream.async.copy", "v_n_v_n_n")
def _async_copy(
    site: Site, target: Resource, offset: int, source: Resource, start: int, length: int
) -> Resource:
    target = target.copy(site.machine, site.op)
    _copy(site, source, start, target, offset, length)
    return target


@rule("stream.cmd.copy", "v_nv_nn")
def _copy(site: Site, source: Resource, start: int, target: Resource, offset: int, length: int) -> None:
    target.range(offset, length).copy_from(source.range(start, length))


@rule("stream.async.execute", "V***", "tied_operands")
def _async_execute(site: Site, resources: list[Resource]) -> list[Any]:
    return [*site.run(0, resources)[: len(site.op.results) - 1], None]


@rule("stream.async.concurrent", "V**", "tied_operands")
def _async_concurrent(site: Site, resources: list[Resource]) -> Sequence[Any]:
    return site.run(0, resources)[: len(site.op.results)]


@rule("stream.cmd.execute", "V**", "once")
def _execute(site: Site, resources: list[Resource]) -> None:
    site.run(0, resources)


@rule("stream.cmd.serial stream.cmd.concurrent")
def _commands(site: Site) -> None:
    site.run(0)


@rule("stream.tensor.dispatch", "NV**N*", "entry_points operand_encodings result_encodings tied_operands")
def _tensor_dispatch(
    site: Site, workload: list[int], operands: list[Any], sizes: list[int]
) -> list[Resource]:
    resources = [each for each in operands if isinstance(each, Resource)]
    return _dispatch_values(site, workload, operands, [(0, each.size) for each in resources], sizes)


@rule("stream.async.dispatch", "NV*N*NN", "entry_points tied_operands")
def _async_dispatch(
    site: Site,
    workload: list[int],
    operands: list[Any],
    offsets: list[int],
    lengths: list[int],
    sizes: list[int],
) -> list[Resource]:
    return _dispatch_values(site, workload, operands, list(zip(offsets, lengths, strict=True)), sizes)


def _dispatch_values(
    site: Site, workload: list[int], operands: list[Any], ranges: list[tuple[int, int]], sizes: list[int]
) -> list[Resource]:
    """A result that is tied to an operand starts as a copy of it. The others follow the operands."""
    ties, spans = site.ties(len(sizes)), iter(ranges)
    operands = [each.copy(site.machine, site.op) if at in ties else each for at, each in enumerate(operands)]
    results = [
        _new(site, size) if tie is None else operands[tie] for tie, size in zip(ties, sizes, strict=True)
    ]
    arguments = [
        Binding(each.range(*next(spans)), writable=at in ties) if isinstance(each, Resource) else each
        for at, each in enumerate(operands)
    ]
    arguments += [
        Binding(result, writable=True) for result, tie in zip(results, ties, strict=True) if tie is None
    ]
    dispatch(Launch(site.machine, site.op), export_of(site), workload, arguments)
    return results


@rule("stream.cmd.dispatch", "NVV*NN", "entry_points resource_accesses")
def _dispatch(
    site: Site,
    workload: list[int],
    constants: list[Any],
    resources: list[Resource],
    offsets: list[int],
    lengths: list[int],
) -> None:
    ranges = zip(resources, offsets, lengths, integers(site["resource_accesses"]), strict=True)
    bindings = [
        Binding(each.range(offset, length), bool(access & _WRITE)) for each, offset, length, access in ranges
    ]
    launch, export = Launch(site.machine, site.op, constants, bindings), export_of(site)
    with recorded(launch, export, workload):
        dispatch(launch, export, workload, in_order(function_of(export), bindings, constants))

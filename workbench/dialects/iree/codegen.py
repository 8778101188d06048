"""The ops through which a dispatch function reaches its bindings, its constants and its place in the grid."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.dialects.iree.launch import Binding, DispatchTensor, Launch, dense
from workbench.dialects.iree.layouts import window
from workbench.dialects.iree.rules import Site, opaque, passes_through, rule
from workbench.dialects.iree.storage import bits_of
from workbench.extend import (
    Faulted,
    MemRef,
    Tensor,
    Unsupported,
    filled_shape,
    integer,
    mixed,
    register_distribution,
    register_terminator,
    shaped,
)

_SLICE = "static_offsets static_sizes static_strides"

register_terminator("iree_codegen.yield")
register_distribution("#iree_codegen.workgroup_mapping")
passes_through("iree_tensor_ext.dispatch.workload.ordinal", "ordinal")
passes_through("iree_codegen.fusion_barrier")
passes_through("iree_vector_ext.to_layout", "layout shared_memory_conversion")
opaque("iree_codegen.workgroup_count_hint", "static_sizes")


@rule(
    "hal.interface.workgroup.id flow.dispatch.workgroup.id stream.dispatch.workgroup.id",
    "",
    "dimension upper_bound",
)
def _workgroup(site: Site) -> int:
    return Launch.current(site.machine).workgroup[integer(site["dimension"])]


@rule(
    "hal.interface.workgroup.count flow.dispatch.workgroup.count stream.dispatch.workgroup.count",
    "",
    "dimension upper_bound",
)
def _count(site: Site) -> int:
    return Launch.current(site.machine).count[integer(site["dimension"])]


@rule("hal.interface.constant.load", "", "layout ordinal alignment values")
def _constant(site: Site) -> Any:
    constants, ordinal = Launch.current(site.machine).constants, integer(site["ordinal"])
    if constants is None:
        raise Unsupported("loads a push constant, and there is no host code to give it")
    if ordinal >= len(constants):
        raise Faulted("out-of-bounds", f"loads constant {ordinal} of a dispatch that has {len(constants)}")
    if site.result_type != "i32":
        raise Unsupported(f"loads a constant as {site.result_type}")
    return constants[ordinal]


@rule("stream.binding.subspan", "vnN")
def _subspan(site: Site, binding: Binding, offset: int, dims: list[int]) -> DispatchTensor | MemRef:
    launch, type_ = Launch.current(site.machine), site.result_type
    parts = shaped(type_)
    if not parts:
        return launch.tensor(site.op, binding, offset, dims)
    if parts.kind != "memref" or shaped(parts.element):
        raise Unsupported(f"takes a binding as {type_[:80]}")
    element, shape = site.machine.element(type_), filled_shape(type_, *dims)
    buffer = launch.whole(site.op, binding, element).buffer
    return MemRef(buffer, 8 * offset // bits_of(element), shape, dense(shape)).typed(type_)


@rule("hal.interface.binding.subspan", "NN", "layout binding alignment descriptor_flags")
def _interface_subspan(site: Site, offset: list[int], dims: list[int]) -> Any:
    return _subspan(site, Launch.current(site.machine).binding(integer(site["binding"])), sum(offset), dims)


def _part(site: Site, tensor: DispatchTensor, dynamic: Sequence[int]) -> tuple[MemRef, list[int]]:
    """The cells that a load or a store touches, and the sizes that it states."""
    offsets, sizes, strides = mixed(site.op, *_SLICE.split())(dynamic)
    memref, layout = tensor.memref, tensor.layout
    window(layout.shape, offsets, sizes, strides)
    if layout.tiles:
        if tuple(sizes) != layout.shape:
            raise Unsupported("takes a slice of a tensor that lies in tiles")
        return memref, sizes
    start = memref.offset + int(np.dot(offsets, memref.strides))
    steps = tuple(outer * inner for outer, inner in zip(memref.strides, strides, strict=True))
    return MemRef(memref.buffer, start, tuple(sizes), steps), sizes


def _rank_reduced(sizes: Sequence[int], type_: str) -> list[int]:
    parts = shaped(type_)
    wanted, kept = list((parts and parts.shape) or ()), list[int]()
    for at, size in enumerate(sizes):
        spare = len(sizes) - at > len(wanted) - len(kept)
        if not (spare and size == 1 and wanted[len(kept) : len(kept) + 1] != [1]):
            kept.append(size)
    return kept


@rule("iree_tensor_ext.dispatch.tensor.load", "v*NNN", _SLICE)
def _load(
    site: Site, source: DispatchTensor, offsets: list[int], sizes: list[int], strides: list[int]
) -> Tensor:
    part, shape = _part(site, source, [*offsets, *sizes, *strides])
    tensor = site.machine.memory.read(part, site.op)
    tensor = source.layout.unpacked(tensor) if source.layout.tiles else tensor
    return tensor.reshaped(_rank_reduced(shape, site.result_type))


@rule("iree_tensor_ext.dispatch.tensor.store", "vv*NNN", _SLICE)
def _store(
    site: Site,
    value: Tensor,
    target: DispatchTensor,
    offsets: list[int],
    sizes: list[int],
    strides: list[int],
) -> None:
    part, shape = _part(site, target, [*offsets, *sizes, *strides])
    _write(site, target.layout.packed(value.reshaped(shape)) if target.layout.tiles else value, part)


@rule("iree_codegen.load_from_buffer", "v")
def _load_from_buffer(site: Site, buffer: MemRef) -> Tensor:
    return site.machine.memory.read(buffer, site.op)


@rule("iree_codegen.store_to_buffer", "vv")
def _write(site: Site, value: Tensor, buffer: MemRef) -> None:
    if [size for size in value.shape if size != 1] != [size for size in buffer.sizes if size != 1]:
        raise Faulted(
            "out-of-bounds", f"stores {list(value.shape)} elements in a place of {list(buffer.sizes)}"
        )
    site.machine.memory.write(buffer, value.reshaped(buffer.sizes), site.op)

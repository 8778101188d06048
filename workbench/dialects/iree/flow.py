"""The flow dialect, and the ops on whole tensors that IREE adds beside it."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from workbench.dialects.iree.executables import dispatch, export_of, workgroup_count
from workbench.dialects.iree.launch import DispatchTensor, Launch
from workbench.dialects.iree.layouts import Layout, window
from workbench.dialects.iree.rules import Site, opaque, passes_through, rule
from workbench.dialects.iree.storage import as_bytes, from_bytes
from workbench.dialects.iree.util import value_of
from workbench.extend import (
    Faulted,
    Tensor,
    Value,
    as_scalar,
    as_tensor,
    filled_shape,
    register_terminator,
    shaped,
    undefined,
)

register_terminator("flow.return")
passes_through("flow.tensor.encode flow.dispatch.tie_shape iree_encoding.set_encoding")
opaque("flow.tensor.trace", "key")


def _shape(site: Site, dims: Sequence[int]) -> tuple[int, ...]:
    return Layout.of(site.machine, site.result_type, dims).shape


@rule("iree_encoding.unset_encoding", "vN*")
def _unset_encoding(site: Site, tensor: Tensor, dims: list[int]) -> Tensor:
    _require_stated([tensor], site.op.results, dims)
    return tensor


def _reshaped(tensor: Tensor, shape: Sequence[int]) -> Tensor:
    if tensor.data.size != math.prod(shape):
        raise Faulted("undefined", f"gives {tensor.data.size} elements the shape {list(shape)}")
    return tensor.reshaped(shape)


def _require_stated(values: Sequence[Any], typed: Sequence[Value], dims: Sequence[int]) -> None:
    """Passes take the sizes that an op states beside its tensors for the real ones."""
    sizes = iter(dims)
    for value, at in zip(values, typed, strict=False):
        own = _dims_of(at.type, sizes)
        if own and (stated := filled_shape(at.type, *own)) != value.shape:
            raise Faulted("undefined", f"states the shape {list(stated)} for a tensor of {list(value.shape)}")


@rule(
    "flow.tensor.clone flow.tensor.tie_shape flow.tensor.barrier flow.tensor.transfer "
    "iree_tensor_ext.compute_barrier.start iree_tensor_ext.compute_barrier.end",
    "vN",
    "target",
)
def _same(site: Site, source: Tensor, dims: list[int]) -> Tensor:
    _require_stated([source], site.op.operands, dims)
    return source


@rule("flow.tensor.load", "v*N")
def element_at(site: Site, source: Tensor, indices: list[int]) -> Any:
    where = window(source.shape, indices, [1] * len(indices))
    return as_scalar(site.machine.origins.read(source.moved(lambda array: array[where].reshape(())), site.op))


@rule("flow.tensor.constant", honours="value")
def _constant(site: Site) -> Any:
    return value_of(site.machine, site["value"], site.result_type)


@rule("flow.tensor.reshape", "vNN")
def _reshape(site: Site, source: Tensor, before: list[int], dims: list[int]) -> Tensor:
    _require_stated([source], site.op.operands, before)
    return _reshaped(source, _shape(site, dims))


@rule("flow.tensor.bitcast iree_tensor_ext.bitcast", "v*N")
def _bitcast(site: Site, source: Tensor, dims: list[int]) -> Tensor:
    old, new = (site.scope.element(value) for value in (site.op.operands[0], site.op.results[0]))
    return _reshaped(from_bytes(as_bytes(source.reshaped((-1,)), old), new), _shape(site, dims))


@rule("flow.tensor.empty flow.tensor.alloca", "N")
def _empty(site: Site, dims: list[int]) -> Tensor:
    machine = site.machine
    return undefined(
        _shape(site, dims), machine.element(site.result_type), machine.origins.uninitialised(site.op)
    )


@rule("flow.tensor.splat", "vN")
def _splat(site: Site, value: Any, dims: list[int]) -> Tensor:
    return as_tensor(value, site.machine.element(site.result_type)).spread(_shape(site, dims))


@rule("flow.tensor.slice", "v*NNN")
def _slice(site: Site, source: Tensor, starts: list[int], lengths: list[int], dims: list[int]) -> Tensor:
    where = window(source.shape, starts, lengths)
    return _reshaped(source.moved(lambda array: array[where]), _shape(site, dims))


@rule("flow.tensor.update", "v*Nv*")
def _update(site: Site, target: Tensor, starts: list[int], update: Tensor) -> Tensor:
    return target.replaced(window(target.shape, starts, update.shape), update)


@rule("flow.tensor.store", "vv*N")
def _store(site: Site, value: Any, target: Tensor, indices: list[int]) -> Tensor:
    where = window(target.shape, indices, [1] * len(indices))
    return target.replaced(where, as_tensor(value, site.machine.element(site.result_type)))


@rule("flow.dispatch.region", "N*")
def _region(site: Site, dims: list[int]) -> Sequence[Any]:
    _require_stated(results := site.run(0), site.op.results, dims)
    return results


@rule("flow.dispatch.workgroups", "NVNN", "tied_operands")
def _workgroups(
    site: Site, workload: list[int], operands: list[Any], given: list[int], dims: list[int]
) -> list[Tensor]:
    _require_stated(operands, site.op.operands[len(workload) :], given)
    arguments, results = _bound(site, len(workload), operands, dims)
    launch = Launch(site.machine, site.op)
    with launch.running():
        count = workgroup_count(site.machine, site.op, site.op.regions[1:], workload)
        launch.each_workgroup(count, lambda: site.run(0, arguments))
    return _contents(site, results)


@rule("flow.dispatch", "NVNN", "entry_points tied_operands")
def _dispatch(
    site: Site, workload: list[int], operands: list[Any], given: list[int], dims: list[int]
) -> list[Tensor]:
    _require_stated(operands, site.op.operands[len(workload) :], given)
    arguments, results = _bound(site, len(workload), operands, dims)
    dispatch(Launch(site.machine, site.op), export_of(site), workload, arguments)
    return _contents(site, results)


def _dims_of(type_: str, dims: Iterator[int]) -> list[int]:
    """Take the dynamic sizes of one type from those of several."""
    parts = shaped(type_)
    return [next(dims) for size in (parts and parts.shape) or () if size is None]


def _bound(
    site: Site, first: int, operands: list[Any], dims: list[int]
) -> tuple[list[Any], list[DispatchTensor]]:
    """The arguments of the body: the operands, and then the results that are tied to none. And all results."""
    machine, op, sizes = site.machine, site.op, iter(dims)

    def held(tensor: Tensor, type_: str) -> DispatchTensor:
        return DispatchTensor.holding(machine, op, Layout(tensor.shape, machine.element(type_)), tensor)

    arguments = [
        held(value, operand.type) if operand.type.startswith("tensor<") else value
        for operand, value in zip(op.operands[first:], operands, strict=False)
    ]
    results = []
    for result, tie in zip(op.results, site.ties(len(op.results)), strict=True):
        shape = filled_shape(result.type, *_dims_of(result.type, sizes))
        if tie is None:
            blank = undefined(shape, machine.element(result.type), machine.origins.uninitialised(op))
            arguments.append(held(blank, result.type))
        results.append(arguments[-1 if tie is None else tie])
    return arguments, results


def _contents(site: Site, results: list[DispatchTensor]) -> list[Tensor]:
    return [site.machine.memory.read(result.memref, site.op) for result in results]

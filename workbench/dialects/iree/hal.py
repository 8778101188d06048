"""The HAL's ops at the boundary of a program. A `!hal.buffer_view` is the tensor that it views."""

import re
from collections.abc import Sequence

from workbench.dialects.iree.rules import Site, opaque, passes_through, rule
from workbench.extend import (
    Faulted,
    Op,
    Tensor,
    Unsupported,
    Value,
    filled_shape,
    function_type,
    integer,
    register_ports,
    register_terminator,
    split_commas,
    symbol_path,
    unquote,
)

_VIEW = "!hal.buffer_view"
_DECLARATION = re.compile(r'iree\.abi\.declaration = ("(?:[^"\\]|\\.)*")')
_DECLARED_TYPE = re.compile(r"%[\w$.-]+: (.*?)(?: \{.*\})?", re.S)
#: The attribute in which an op states the tensor behind the view that it takes or gives.
_IMPORTS = {"hal.tensor.import": "target_encoding", "stream.tensor.import": "result_encoding"}
_EXPORTS = {"hal.tensor.export": "source_encoding", "stream.tensor.export": "source_encoding"}

register_terminator("hal.return")
passes_through("hal.tensor.barrier")
opaque("hal.element_type", "type")
opaque("hal.encoding_type", "encoding")
opaque("hal.devices.get hal.fence.signal")
opaque("hal.fence.create hal.fence.join", "flags")


@register_ports("util.func")
def _ports(function: Op) -> tuple[Sequence[str], Sequence[str]]:
    """The tensors that the function had as arguments and results before IREE wrapped it."""
    inputs, results = function_type(function.attributes["function_type"])
    if _VIEW not in (*inputs, *results) or not function.children():
        return inputs, results
    if found := _DECLARATION.search(function.attributes.get("iree.reflection", "")):
        text = unquote(found[1])
        declared = function_type(text[text.index("(") :])
        types = [[port[1] for port in map(_DECLARED_TYPE.fullmatch, side) if port] for side in declared]
        if [*map(len, types)] == [len(inputs), len(results)]:
            return types[0], types[1]
    returned = next((op.operands for op in function.children() if op.name == "util.return"), [])
    return (
        [_imported(value, function) or value.type for value in function.regions[0].blocks[0].arguments],
        [_exported(value, function) or value.type for value in returned] or results,
    )


def _callee(call: Op, caller: Op) -> Op | None:
    (name, *_), module = symbol_path(call.attributes["callee"]), caller.parent
    # Only one that stands before its caller, as IREE's asynchronous entries do: a cycle cannot be followed.
    return (
        next(
            (op for op in module.children() if op.symbol == name and op.id < caller.id and op.children()),
            None,
        )
        if module
        else None
    )


def _imported(value: Value, function: Op) -> str | None:
    for op in function.walk() if value.type == _VIEW else ():
        if op.name in _IMPORTS and op.operands[0] is value:
            return _without_encoding(op.attributes[_IMPORTS[op.name]])
        if op.name == "util.call" and value in op.operands and (callee := _callee(op, function)):
            return _ports(callee)[0][op.operands.index(value)]
    return None


def _exported(value: Value, function: Op) -> str | None:
    op = value.owner
    if value.type != _VIEW or not isinstance(op, Op):
        return None
    if op.name == "util.call" and (callee := _callee(op, function)):
        return _ports(callee)[1][value.index]
    return _without_encoding(op.attributes[_EXPORTS[op.name]]) if op.name in _EXPORTS else None


def _without_encoding(type_: str) -> str:
    return f"tensor<{split_commas(type_[len('tensor<') : -1])[0]}>"


def as_type(site: Site, tensor: Tensor, type_: str, dims: Sequence[int]) -> Tensor:
    """A view's tensor, as an op takes or gives it. The sign of its integers may differ."""
    if not isinstance(tensor, Tensor):
        raise Unsupported("takes a buffer that is not a view of a tensor")
    shape, dtype = filled_shape(type_, *dims), site.machine.element(type_).dtype
    if (
        tensor.data.dtype != dtype
        and {tensor.data.dtype.kind, dtype.kind} <= {*"iub"}
        and tensor.data.itemsize == dtype.itemsize
    ):
        tensor = Tensor(tensor.data.astype(dtype), tensor.marks)
    if tensor.data.dtype != dtype:
        raise Unsupported(f"takes a view of {tensor.data.dtype} as {type_[:80]}")
    if tensor.shape != shape:
        raise Faulted("assertion", f"takes a view of the shape {list(tensor.shape)} as {list(shape)}")
    return tensor


@rule("hal.tensor.import", "vN*N", "target_encoding consume name")
def _import(site: Site, view: Tensor, dims: list[int], offset: list[int]) -> Tensor:
    if any(offset):
        raise Unsupported("takes a view at an offset")
    return as_type(site, view, site.result_type, dims)


@rule("hal.tensor.export", "vN", "source_encoding name")
def _export(site: Site, tensor: Tensor, dims: list[int]) -> Tensor:
    return as_type(site, tensor, site["source_encoding"], dims)


@rule("hal.buffer_view.assert", "v__N", "message")
def _assert(site: Site, view: Tensor, shape: list[int]) -> None:
    if list(view.shape) != shape:
        raise Faulted(
            "assertion", f"expects the shape {shape} of {site['message']}, which has {list(view.shape)}"
        )


@rule("hal.buffer_view.dim", "v", "index")
def _dim(site: Site, view: Tensor) -> int:
    return view.shape[integer(site["index"])]


@rule("hal.buffer_view.rank", "v")
def _rank(site: Site, view: Tensor) -> int:
    return len(view.shape)


@rule("hal.fence.await", "*", "flags")
def _await(site: Site) -> int:
    return 0

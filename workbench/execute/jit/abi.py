"""Arrays to the arguments of a function in the LLVM dialect, and its results back to arrays."""

import math
import re
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench.execute.llvm_types import Layout, layout_of, struct_of
from workbench.execute.model import Ownership, Unsupported
from workbench.execute.signature import Port, Signature, wrapped
from workbench.ir import affine
from workbench.ir.attributes import Array
from workbench.ir.scan import STRING, skip_brackets, split_commas, unquote
from workbench.ir.types import integer_width, shaped

#: Bufferization may also return a ranked tensor so, if it was cast from an unranked one.
_UNRANKED = ["int", "ptr"]
_DEFINITION = re.compile(rf"^  llvm\.func (?:\w+ )*@({STRING}|[\w$.]+)(?=\()", re.M)


@dataclass(frozen=True)
class _Placement:
    """Where the elements of an argument lie in its buffer, in elements."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int
    length: int

    def within(self, buffer: Array) -> Array:
        strides = [stride * buffer.itemsize for stride in self.strides]
        offset = self.offset * buffer.itemsize if math.prod(self.shape) else 0
        return np.ndarray(self.shape, buffer.dtype, buffer.view(np.uint8).data, offset, strides)


class Function:
    """The lowered function, lined up with the builtin types that it had before."""

    def __init__(self, text: str, signature: Signature) -> None:
        self.signature = signature
        self.parameters, self.result = _declared(text, signature.entry)
        many = len(signature.results) != 1
        self.members = (
            list(zip(self.result.offsets, self.result.parts, strict=True)) if many else [(0, self.result)]
        )
        self.bare = not self._lines_up(bare=False)
        if self.bare and not self._lines_up(bare=True):
            raise Unsupported(
                f"the lowered @{signature.entry} no longer matches {signature} by a known convention",
                obstacle="signature",
            )

    def _lines_up(self, bare: bool) -> bool:
        ports, rest = self.signature, list(self.parameters)
        for port in ports.inputs:
            kinds = _descriptor_kinds(port, bare) if port.in_memory else [""]
            taken, rest = rest[: len(kinds)], rest[len(kinds) :]
            if len(taken) < len(kinds) or not (
                [part.kind for part in taken] == kinds if port.in_memory else _holds(taken[0], port)
            ):
                return False
        if rest or len(self.members) != len(ports.results):
            return False
        return all(
            _flat_kinds(layout) in (_descriptor_kinds(port, bare), _UNRANKED)
            if port.in_memory
            else _holds(layout, port)
            for port, (_, layout) in zip(ports.results, self.members, strict=True)
        )

    def request(self, values: Sequence[Array]) -> dict[str, Any]:
        """The keywords of `worker.jit.calls.Caller._call`."""
        buffers: list[bytes] = []
        arguments: list[Any] = []
        for port, value in zip(
            self.signature.inputs, map(_stored, self.signature.inputs, values), strict=True
        ):
            if not port.in_memory:
                arguments.append(_encode(value, self.parameters[len(arguments)]))
                continue
            place, number = _place(port, value.shape), len(buffers)
            buffer = np.zeros(place.length, port.dtype)
            place.within(buffer)[...] = value
            buffers.append(buffer.tobytes())
            numbers = (place.offset, *place.shape, *place.strides)
            if self.bare:
                arguments.append(number)
            elif port.ranked:
                arguments += [number, number, *(struct.pack("q", each) for each in numbers)]
            else:
                arguments += [
                    struct.pack("q", value.ndim),
                    (number, struct.pack(f"{len(numbers)}q", *numbers)),
                ]
        views = [self._view(port, *member) for port, member in self._results() if port.in_memory]
        entry, size = self.signature.entry, self.result.stride
        return {
            "entry": entry,
            "buffers": buffers,
            "written": [
                n for n, at in enumerate(self.buffer_positions) if self.signature.inputs[at].kind == "memref"
            ],
            "arguments": arguments,
            "result_size": size,
            "views": views,
        }

    def _results(self) -> list[tuple[Port, tuple[int, Layout]]]:
        return list(zip(self.signature.results, self.members, strict=True))

    def _view(self, port: Port, offset: int, layout: Layout) -> dict[str, Any]:
        view: dict[str, Any] = {"offset": offset, "itemsize": port.dtype.itemsize}
        if self.bare:
            place = _place(port, tuple(size or 0 for size in port.shape))
            return {**view, "bare": (place.offset, place.shape, place.strides)}
        return (
            {**view, "rank": len(port.shape), "index_bytes": layout.parts[2].size}
            if layout.parts[2:]
            else view
        )

    @property
    def buffer_positions(self) -> list[int]:
        """The argument that each buffer of a request stands for."""
        return [position for position, port in enumerate(self.signature.inputs) if port.in_memory]

    @property
    def view_positions(self) -> list[int]:
        return [position for position, port in enumerate(self.signature.results) if port.in_memory]

    def results(self, reply: dict[str, Any]) -> tuple[Array, ...]:
        views = iter(reply["views"])
        results = []
        for port, (offset, layout) in self._results():
            if port.in_memory:
                view = next(views)
                results.append(array_of(view["data"], port).reshape(view["shape"]))
            else:
                results.append(decode(reply["result"][offset : offset + layout.size], layout, port))
        return tuple(results)

    def buffers(self, reply: dict[str, Any], values: Sequence[Array]) -> dict[int, Array]:
        ports = self.signature.inputs
        return {
            position: np.asarray(
                _place(ports[position], values[position].shape).within(array_of(data, ports[position])),
                order="C",
            )
            for position, data in zip(self.buffer_positions, reply["buffers"], strict=True)
            if ports[position].kind == "memref"
        }

    def state(self, reply: dict[str, Any]) -> dict[str, Array]:
        ports = dict(self.signature.state)
        return {
            name: array_of(data, ports[name]).reshape([size or 0 for size in ports[name].shape])
            for name, data in reply["state"].items()
        }

    def ownership(self, reply: dict[str, Any]) -> tuple[Ownership | None, ...]:
        owners: list[Ownership | None] = [None] * len(self.signature.results)
        for position, view in zip(self.view_positions, reply["views"], strict=True):
            kind, index = view["owner"]
            if index is not None:
                index = (self.buffer_positions if kind == "argument" else self.view_positions)[index]
            if self.signature.results[position].kind == "memref":
                owners[position] = Ownership(kind, index)
        return tuple(owners)


def _declared(text: str, entry: str) -> tuple[list[Layout], Layout]:
    start = next((match.end() for match in _DEFINITION.finditer(text) if unquote(match[1]) == entry), None)
    if start is None:
        raise Unsupported(f"the function @{entry} is gone after lowering", obstacle="signature")
    end = skip_brackets(text, start)
    types = [parameter.partition(": ")[2] for parameter in split_commas(text[start + 1 : end - 1])]
    tail = text[end : text.index("\n", end)]
    returns = tail.startswith(" -> ")
    layouts = [layout_of(_leading_type(each)) for each in types + [tail[4:].removeprefix("(")] * returns]
    known = [layout for layout in layouts if layout]
    if len(known) < len(layouts):
        raise Unsupported(
            f"the lowered @{entry} has a type in its signature that cannot be passed", obstacle="signature"
        )
    return (known[:-1], known[-1]) if returns else (known, struct_of([]))


def _leading_type(text: str) -> str:
    word = re.match(r"[!\w.]*", text)
    end = word.end() if word else 0
    return text[: skip_brackets(text, end) if text[end : end + 1] == "<" else end]


def _descriptor_kinds(port: Port, bare: bool) -> list[str]:
    if bare:
        return ["ptr"] if port.ranked and None not in port.shape else ["none"]
    return ["ptr", "ptr", *["int"] * (1 + 2 * len(port.shape))] if port.ranked else _UNRANKED


def _flat_kinds(layout: Layout) -> list[str]:
    if not layout.parts:
        return [layout.kind]
    return [kind for part in layout.parts for kind in _flat_kinds(part)] * (layout.count or 1)


def _holds(layout: Layout, port: Port) -> bool:
    """Whether a lowered type has the numbers of a scalar or vector."""
    scalar = layout
    while scalar.parts:
        scalar = scalar.parts[0]
    halves = 2 if port.dtype.kind == "c" else 1
    if (
        len(_flat_kinds(layout)) != halves * math.prod(size or 0 for size in port.shape)
        or scalar.kind == "ptr"
    ):
        return False
    if port.element == "index":
        return scalar.kind == "int"
    width = integer_width(port.element)
    is_float = not width and port.dtype.itemsize > 1  # LLVM has no 8-bit floats.
    return scalar.bits * halves == (width or 8 * port.dtype.itemsize) and (scalar.kind == "float") == is_float


def _stored(port: Port, value: Array) -> Array:
    """LLVM takes the spare bits of an odd integer, such as i5, to be zero in memory."""
    width = integer_width(port.element) or 8 * value.itemsize
    return np.asarray(value & ((1 << width) - 1)) if 1 < width < 8 * value.itemsize else value


def _encode(value: Array, layout: Layout) -> bytes:
    if layout.kind == "array":
        rows = value.reshape(layout.count, -1)
        return b"".join(_encode(row, layout.parts[0]).ljust(layout.parts[0].stride, b"\0") for row in rows)
    bits = layout.parts[0].bits if layout.kind == "vector" else 8 * value.itemsize
    if bits == 8 * value.itemsize:
        return value.tobytes()
    packed = sum((int(each) % (1 << bits)) << (bits * place) for place, each in enumerate(value.ravel()))
    return packed.to_bytes(layout.size, "little")


def decode(data: bytes, layout: Layout, port: Port) -> Array:
    """A scalar or vector, from the bytes of its lowered type."""
    return _decode(data, layout, port).reshape([size or 0 for size in port.shape])


def _decode(data: bytes, layout: Layout, port: Port) -> Array:
    element = layout.parts[0] if layout.parts else layout
    if layout.kind == "array":
        rows = (data[row * element.stride :][: element.size] for row in range(layout.count))
        return np.concatenate([_decode(row, element, port) for row in rows])
    if element.kind == "float" or element.bits == 8 * port.dtype.itemsize:
        return array_of(data, port)
    packed, bits = int.from_bytes(data, "little"), element.bits
    numbers = [(packed >> (bits * place)) % (1 << bits) for place in range(layout.count or 1)]
    return wrapped(np.array(numbers, np.uint64).astype(port.dtype), bits)


def array_of(data: bytes | bytearray, port: Port) -> Array:
    if port.element == "i1":
        return (np.frombuffer(data, np.uint8) & 1).astype(bool)
    return wrapped(
        np.frombuffer(bytearray(data) if isinstance(data, bytes) else data, port.dtype),
        integer_width(port.element),
    )


def _place(port: Port, shape: tuple[int, ...]) -> _Placement:
    """As compact as the layout of the type allows."""
    fixed, offset = _layout(port, len(shape))
    strides = list(fixed)
    # A stride that is free to choose steps over all that the others reach.
    reach = 1 + sum(
        (size - 1) * abs(s) for size, s in zip(shape, fixed, strict=True) if s is not None and size
    )
    for axis in reversed(range(len(shape))):
        if strides[axis] is None:
            strides[axis], reach = reach, reach * max(1, shape[axis])
    steps = [(size - 1) * (stride or 0) for size, stride in zip(shape, strides, strict=True) if size]
    before = -sum(step for step in steps if step < 0)
    if offset is not None and offset < before:
        raise Unsupported(
            f"the layout of {port.type} reaches before the start of its buffer", obstacle="signature"
        )
    start = before if offset is None else offset
    length = start + sum(step for step in steps if step > 0) + 1 if math.prod(shape) else 0
    return _Placement(shape, tuple(stride or 0 for stride in strides), start, length)


def _layout(port: Port, rank: int) -> tuple[tuple[int | None, ...], int | None]:
    type_ = shaped(port.type)
    if port.kind == "memref" and type_ and type_.extras:
        if type_.strided:
            return type_.strided
        if type_.extras[0].startswith("affine_map<"):
            results = affine.affine_map(type_.extras[0]).results
            terms = affine.linear(results[0]) if len(results) == 1 else None
            if terms is None:
                raise Unsupported(
                    f"the layout of {port.type} is not a plain sum of strides", obstacle="signature"
                )
            has_symbol = any(isinstance(term, affine.Symbol) for term in terms[0])
            strides = tuple(terms[0].get(affine.Dimension(axis), 0) for axis in range(rank))
            return strides, None if has_symbol else terms[1]
    return (None,) * rank, 0

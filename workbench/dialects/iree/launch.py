"""One dispatch: the buffers that it is bound to, and its grid of workgroups, which run one after another."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from workbench.dialects.iree.layouts import Layout
from workbench.dialects.iree.storage import Resource, bits_of
from workbench.extend import (
    Faulted,
    Machine,
    MemRef,
    Op,
    Scalar,
    Tensor,
    Unsupported,
    marked,
    run_state,
    undefined,
)

_DISPATCH_TENSOR = re.compile(r"![\w.]+\.tensor<(readonly|writeonly|readwrite):(.*)>", re.S)
#: IREE aligns the tensors of one buffer to so many bytes, so a shorter gap holds no other tensor.
_ALIGNMENT = 64


@dataclass(frozen=True)
class Binding:
    resource: Resource
    writable: bool


@dataclass(frozen=True)
class DispatchTensor:
    """The value of a `!iree_tensor_ext.dispatch.tensor`."""

    #: In the layout's stored shape.
    memref: MemRef
    layout: Layout

    @classmethod
    def holding(cls, machine: Machine, op: Op, layout: Layout, stored: Tensor) -> "DispatchTensor":
        return cls(_buffer(machine, op, layout.element, stored.reshaped(layout.stored_shape)), layout)


def dispatch_tensor_type(type_: str) -> tuple[str, str]:
    """The access, and the tensor type."""
    found = _DISPATCH_TENSOR.fullmatch(type_)
    if not found or not found[2].startswith("tensor<"):
        raise Unsupported(f"uses the type {type_[:80]}, which the interpreter does not know")
    return found[1], found[2]


def _buffer(machine: Machine, op: Op, element: Scalar, content: Tensor) -> MemRef:
    type_ = f"memref<{'?x' * len(content.shape)}{element.name}>"
    return machine.memory.holding("argument", op, type_, element, content)


@dataclass(eq=False)
class Window:
    """A copy of a range of a resource, for as long as a dispatch runs."""

    resource: Resource
    element: Scalar
    memref: MemRef
    before: Tensor
    writable: bool

    def changed(self) -> np.ndarray:
        buffer, before = self.memref.buffer, self.before
        old, new = (np.ascontiguousarray(a).view(np.uint8) for a in (before.data, buffer.data))
        differs = (old != new).reshape(len(buffer.data), self.element.dtype.itemsize).any(axis=1)
        return np.flatnonzero(differs | (before.all_marks() != buffer.marks))

    def write_back(self, cells: np.ndarray) -> Iterator[Resource]:
        """Gives the ranges that it wrote."""
        bits, buffer = bits_of(self.element), self.memref.buffer
        per_byte = max(8 // bits, 1)
        breaks = np.flatnonzero((np.diff(cells) - 1) * bits >= 8 * _ALIGNMENT)
        for first, last in zip(
            cells[np.r_[0, breaks + 1]].tolist(), cells[np.r_[breaks, -1]].tolist(), strict=True
        ):
            run = slice(first - first % per_byte, last + per_byte - last % per_byte)
            content, offset = marked(buffer.data[run], buffer.marks[run]), run.start * bits // 8
            self.resource.write(content, self.element, offset)
            yield self.resource.range(offset, len(content.data) * bits // 8)


@dataclass(frozen=True)
class Subspan:
    """A tensor that a dispatch has taken from one of its bindings."""

    binding: Binding
    offset: int
    layout: Layout
    access: str
    window: Window


@dataclass(eq=False)
class Launch:
    machine: Machine
    op: Op
    #: None where there is no host code to give them.
    constants: Sequence[Any] | None = ()
    bindings: Sequence[Binding] = ()
    count: Sequence[int] = (1, 1, 1)
    workgroup: Sequence[int] = (0, 0, 0)
    subspans: dict[object, Subspan] = field(default_factory=dict)
    _windows: dict[object, Window] = field(default_factory=dict)

    @staticmethod
    def current(machine: Machine) -> "Launch":
        launch = run_state(machine).get(Launch)
        if not isinstance(launch, Launch):
            raise Unsupported(
                "stands in a dispatch that has no host code. Alone, one runs only with static sizes and offsets, "
                "and without encodings or push constants"
            )
        return launch

    @contextmanager
    def running(self) -> Iterator[None]:
        state = run_state(self.machine)
        state[Launch] = self
        try:
            yield
        finally:
            state.pop(Launch, None)
        self._write_back()

    def each_workgroup(self, count: Sequence[int], run: Callable[[], object]) -> None:
        self.count = count
        for number in self.machine.workgroups([max(size, 0) for size in reversed(count)]):
            rest, x = divmod(number, count[0])
            z, y = divmod(rest, count[1])
            self.workgroup = x, y, z
            run()

    def binding(self, number: int) -> Binding:
        if not 0 <= number < len(self.bindings):
            raise Faulted(
                "out-of-bounds", f"uses binding {number} of a dispatch that has {len(self.bindings)}"
            )
        return self.bindings[number]

    def tensor(self, op: Op, binding: Binding, offset: int, dims: Sequence[int]) -> DispatchTensor:
        access, type_ = dispatch_tensor_type(op.results[0].type)
        layout = Layout.of(self.machine, type_, dims)
        resource, count = binding.resource.range(offset, layout.bytes), math.prod(layout.stored_shape)
        key = resource.storage, resource.start, layout.element, count, access
        if key not in self._windows:
            blank = undefined((count,), layout.element, self.machine.origins.uninitialised(op))
            content = blank if access == "writeonly" else resource.read(count, layout.element)
            memref = _buffer(self.machine, op, layout.element, content)
            self._windows[key] = Window(resource, layout.element, memref, content, binding.writable)
        window = self._windows[key]
        self.subspans.setdefault((id(binding), key), Subspan(binding, offset, layout, access, window))
        return DispatchTensor(
            MemRef(window.memref.buffer, 0, layout.stored_shape, dense(layout.stored_shape)), layout
        )

    def whole(self, op: Op, binding: Binding, element: Scalar) -> MemRef:
        """All of a binding, as a row of one type. Bindings of one range share it."""
        resource = binding.resource
        key = resource.storage, resource.start, resource.size, element
        if key not in self._windows:
            content = resource.read(8 * resource.size // bits_of(element), element)
            memref = _buffer(self.machine, op, element, content)
            self._windows[key] = Window(resource, element, memref, content, writable=False)
        self._windows[key].writable |= binding.writable
        return self._windows[key].memref

    def _write_back(self) -> None:
        inputs = [each.window.resource for each in self.subspans.values() if each.access == "readonly"]
        for window in self._windows.values():
            if not (cells := window.changed()).size:
                continue
            maker = window.resource.storage.maker.id
            if not window.writable:
                raise Faulted("undefined", "writes to a binding that is read-only", maker)
            for written in window.write_back(cells):
                for read in inputs:
                    if (
                        read.storage is written.storage
                        and read.start < written.stop
                        and written.start < read.stop
                    ):
                        raise Faulted(
                            "race", "writes over a tensor that the same dispatch takes as read-only", maker
                        )


def dense(shape: Sequence[int]) -> tuple[int, ...]:
    """The strides of a shape that lies row by row."""
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))

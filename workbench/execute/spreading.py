"""Lays arguments out with gaps between their elements, as far as their types leave the layout open."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from workbench.execute.signature import Port, Signature
from workbench.ir.attributes import Array
from workbench.ir.tree import Op
from workbench.ir.types import shaped

#: Large, since a pass may go by an alignment that the program promises of the first element.
_OFFSET = 256


def open_numbers(type_: str) -> int:
    """How many strides and offsets a memref type leaves to the caller."""
    parts = shaped(type_)
    layout = parts.strided if parts and parts.kind == "memref" else None
    return [*layout[0], layout[1]].count(None) if layout else 0


def assumes_layout(ops: Iterable[Op]) -> bool:
    """Whether a cast states a stride or offset that was open. It is undefined for any other."""

    def narrows(old: str, new: str) -> bool:
        return "<*x" not in new and ("<*x" in old or open_numbers(new) < open_numbers(old))

    return any(op.name == "memref.cast" and narrows(op.operands[0].type, op.results[0].type) for op in ops)


def spread(signature: Signature, arguments: Sequence[Array]) -> Signature:
    """With a number for each that was open. Executors lay out an argument as the signature says."""
    pairs = zip(signature.inputs, arguments, strict=True)
    return replace(signature, inputs=tuple(_spread(port, array.shape) for port, array in pairs))


def _spread(port: Port, shape: Sequence[int]) -> Port:
    parts = shaped(port.type)
    if not parts or not parts.strided or not open_numbers(port.type):
        return port
    stated, offset = parts.strided
    strides = list(stated)
    reach = 1 + sum(abs(stride or 0) * max(size - 1, 0) for stride, size in zip(stated, shape, strict=True))
    for axis in reversed(range(len(shape))):
        if strides[axis] is None:
            strides[axis] = reach + 1
            reach += (reach + 1) * max(shape[axis] - 1, 0)
    before = sum(-s * max(size - 1, 0) for s, size in zip(stated, shape, strict=True) if s and s < 0)
    start = _OFFSET * (1 + before) if offset is None else offset
    layout = f"strided<[{', '.join(map(str, strides))}], offset: {start}>"
    return replace(port, type=port.type.replace(parts.extras[0], layout))

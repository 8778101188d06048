"""Runs a dispatch function that comes without host code, as in a dumped executable or a test of a pass."""

import math
from collections.abc import Sequence

from workbench.dialects.iree import llvm
from workbench.dialects.iree.executables import export_for, run_grid
from workbench.dialects.iree.launch import Binding, Launch, dispatch_tensor_type
from workbench.dialects.iree.layouts import Layout
from workbench.dialects.iree.storage import bits_of
from workbench.extend import (
    Machine,
    MemRef,
    Op,
    ShapedType,
    Unsupported,
    element_type,
    integer,
    register_launcher,
    scalar_of,
    segment_sizes,
    shaped,
)

_SUBSPAN = "hal.interface.binding.subspan"


class LoneDispatch:
    """Each binding is one buffer."""

    def launches(self, function: Op) -> bool:
        if function.name == "llvm.func":
            return bool(llvm.states_in(function))
        return function.attributes["function_type"] == "() -> ()" and any(
            op.name == _SUBSPAN for op in function.walk()
        )

    def buffers(self, function: Op) -> Sequence[str]:
        uses: dict[int, set[tuple[int, ShapedType]]] = {}
        try:
            for op in (op for op in function.walk() if op.name == _SUBSPAN):
                uses.setdefault(integer(op.attributes["binding"]), set()).add((_offset(op), _plain_type(op)))
            return [_holding(uses.get(number, set())) for number in range(max(uses, default=-1) + 1)]
        except Unsupported:
            return ()

    def run(self, machine: Machine, function: Op, buffers: Sequence[MemRef], types: Sequence[str]) -> None:
        layouts, bindings = [Layout.of(machine, type_) for type_ in types], []
        for buffer, layout in zip(buffers, layouts, strict=True):
            given = machine.memory.read(buffer, function)
            if layout.element.name == "i8" and (given.data >> 1).any() and _reads_booleans(function):
                machine.fringe = "a binding that may hold booleans has other bytes than 0 and 1"
            bindings.append(Binding(layout.holding(machine, function, given), writable=True))
        run_grid(Launch(machine, function, None, bindings), function, export_for(function))
        for buffer, layout, binding in zip(buffers, layouts, bindings, strict=True):
            machine.memory.write(buffer, layout.read(binding.resource), function)


register_launcher(LoneDispatch())


def _reads_booleans(function: Op) -> bool:
    casts = (op for op in function.walk() if op.name == "arith.trunci")
    return any(
        [element_type(each.type) for each in (*op.operands, *op.results)] == ["i8", "i1"] for op in casts
    )


def _offset(subspan: Op) -> int:
    if not segment_sizes(subspan)[0]:
        return 0
    maker = subspan.operands[0].owner
    if not isinstance(maker, Op) or maker.name != "arith.constant":
        raise Unsupported("has an offset that the host decides")
    return integer(maker.attributes["value"])


def _plain_type(subspan: Op) -> ShapedType:
    text = subspan.results[0].type
    parts = shaped(text) or shaped(dispatch_tensor_type(text)[1])
    if not parts or parts.shape is None or None in parts.shape or shaped(parts.element):
        raise Unsupported("has sizes that the host decides")
    if any(parts.kind == "tensor" or extra.startswith(("strided", "affine_map")) for extra in parts.extras):
        raise Unsupported("has a layout that the host decides")
    return ShapedType("memref", parts.shape, parts.element)


def _holding(uses: set[tuple[int, ShapedType]]) -> str:
    """The type of the one tensor in a binding, or else a row that reaches past all of them."""
    element, *others = {parts.element for _, parts in uses} or {"i8"}
    if others:
        raise Unsupported("has elements of several types")
    bits = bits_of(scalar_of(element))
    ends = [8 * offset // bits + math.prod(size or 0 for size in parts.shape or ()) for offset, parts in uses]
    alone = [parts.shape or () for offset, parts in uses if len(uses) == 1 and not offset]
    return (
        f"memref<{''.join(f'{size}x' for size in (alone[0] if alone else [max(ends, default=1)]))}{element}>"
    )

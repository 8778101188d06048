"""Makes compiled code show chosen values: a call after each, which the runtime or a store then answers."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from workbench.execute.llvm_types import Layout, layout_of
from workbench.execute.signature import Port, port_of
from workbench.ir.tree import Op, Region, Value
from workbench.ir.types import shaped
from workbench.toolchain.worker.jit.sizes import NOTES_HEADER, TAP_PREFIX

_VALUE_CALL = re.compile(r"^ +llvm\.call @wb_value_(\d+)\((%[\w#]+)\) : \((.+)\) -> \(\).*", re.M)
_VALUE_DECLARATION = re.compile(r"^  llvm\.func [^@\n]*@wb_value_\d+\(.*\n", re.M)


@dataclass(frozen=True)
class Tap:
    """Show result `index` of the op `owner`, or that argument if it is a function. Ops are ids in the stage."""

    owner: int
    index: int
    #: Where: after this op, or before it if it ends its block.
    at: int


@dataclass
class Notes:
    """Where compiled code writes down what it saw, as offsets into `wb_notes`."""

    size: int = NOTES_HEADER
    #: By the number of its tap: a scalar or vector. The byte after it says that it was computed.
    values: dict[int, tuple[int, Layout]] = field(default_factory=dict)
    #: For each load in the lowered code: the op that it belongs to, and its slot.
    loads: list[tuple[int, int]] = field(default_factory=list)

    def reserve(self, size: int) -> int:
        start, self.size = self.size, self.size + -(-size // 8) * 8
        return start


def tappable(value: Value) -> Port | None:
    port, type_ = port_of(value.type), shaped(value.type)
    is_encoded = type_ and type_.kind == "tensor" and type_.extras
    return port if port and port.ranked and not is_encoded else None


def add_taps(module: Op, taps: Sequence[Tap], label_of: Callable[[Op], int | None]) -> None:
    """Edit a private tree in place."""
    ops = {label_of(op): op for op in reversed(list(module.walk()))} if taps else {}
    for number, tap in enumerate(taps):
        owner, at = ops.get(tap.owner), ops.get(tap.at)
        if not owner or not at or not at.block:
            continue
        is_function = "function_type" in owner.attributes
        value = (owner.regions[0].blocks[0].arguments if is_function else owner.results)[tap.index]
        if not (port := tappable(value)):
            continue
        name = f"{TAP_PREFIX}{number}_{len(port.shape)}_{port.dtype.itemsize}"
        name = name if port.in_memory else f"wb_value_{number}"
        call = Op("func.call", operands=[value], attributes={"callee": f"@{name}"}, location=at.location)
        at.block.ops.insert(at.block.ops.index(at) + (at is not at.block.ops[-1]), call)
        attributes = {
            "sym_name": f'"{name}"',
            "function_type": f"({value.type}) -> ()",
            "sym_visibility": '"private"',
        }
        if port.kind == "tensor":
            attributes["arg_attrs"] = '[{bufferization.access = "read"}]'
        module.regions[0].blocks[0].ops.append(Op("func.func", attributes=attributes, regions=[Region()]))


def note_values(text: str) -> tuple[str, Notes]:
    """In the LLVM dialect, turn the taps of scalars and vectors into stores, which cost little in a loop."""
    notes = Notes()

    def store(call: re.Match[str]) -> str:
        if not (layout := layout_of(call[3])):
            return ""
        offset = notes.reserve(layout.stride + 1)
        notes.values[int(call[1])] = offset, layout
        name, pointer = f"%wb_note{offset}", "(!llvm.ptr) -> !llvm.ptr, i8"
        return f"""    {name} = llvm.mlir.addressof @wb_notes : !llvm.ptr
    {name}_value = llvm.getelementptr {name}[{offset}] : {pointer}
    llvm.store {call[2]}, {name}_value {{alignment = 1 : i64}} : {call[3]}, !llvm.ptr
    {name}_flag = llvm.getelementptr {name}[{offset + layout.stride}] : {pointer}
    {name}_set = llvm.mlir.constant(1 : i8) : i8
    llvm.store {name}_set, {name}_flag : i8, !llvm.ptr"""

    if "@wb_value_" in text:
        text = _VALUE_DECLARATION.sub("", _VALUE_CALL.sub(store, text))
    return text, notes

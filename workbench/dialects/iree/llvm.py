"""Calls a dispatch function of the LLVM dialect as IREE's CPU runtime does: with three pointers to its state."""

import re
from collections.abc import Sequence

import numpy as np

from workbench.dialects.iree.launch import Binding, Launch
from workbench.dialects.iree.storage import BYTE
from workbench.extend import (
    Evaluator,
    Op,
    Pointers,
    Scalar,
    Scope,
    Tensor,
    Unsupported,
    call,
    combined,
    evaluates,
    llvm_layout,
    numbers,
    scalar_of,
    shaped,
    unquote,
)

#: iree_hal_executable_dispatch_state_v0_t and iree_hal_executable_workgroup_state_v0_t, in executable_library.h.
_DISPATCH = "(i32, i32, i16, i16, i32, i32, i16, i8, i8, ptr, ptr, ptr)"
_WORKGROUP = "(i32, i32, i16, i16, i32, ptr, i32)"
_STATE = re.compile(r'struct<"iree_hal_executable_(?:dispatch|workgroup)_state_\w+", (.*)>')
_ENVIRONMENT_BYTES = 128
_BLEND = re.compile(r"vblendps \$0, \$1, \$2, (0x[0-9a-fA-F]{1,2})")


def states_in(function: Op) -> set[str]:
    """The fields of those of the runtime's structures that it reads."""
    types = {value.type for op in function.walk() for value in op.results}
    return {found[1] for type_ in types if (found := _STATE.search(type_))}


def knows_its_workgroup(function: Op) -> bool:
    return function.name == "llvm.func" and _WORKGROUP in states_in(function)


def run(launch: Launch, function: Op, count: Sequence[int]) -> None:
    machine, stated = launch.machine, states_in(function)
    if not stated <= {_DISPATCH, _WORKGROUP} or len(function.regions[0].blocks[0].arguments) != 3:
        raise Unsupported(f"calls @{function.symbol}, whose convention is not that of IREE's CPU runtime")
    pointers = Pointers(machine, launch.op)

    def row(values: Sequence[int], type_: str) -> int:
        element = scalar_of(type_)
        return pointers.holding("constant", Tensor(np.array(values, element.dtype)), element)

    def state(fields: str, *values: int) -> int:
        return pointers.boxed(values, llvm_layout(f"!llvm.struct<{fields}>"))

    addresses = []
    for binding in launch.bindings:
        element = _element(launch, binding, function)
        addresses.append(pointers.expose(launch.whole(launch.op, binding, element).buffer, element))
    constants, sizes = numbers(launch.constants or ()), [binding.resource.size for binding in launch.bindings]
    tables = row(constants, "i32"), row(addresses, "i64"), row(sizes, "i64")
    dispatch = state(_DISPATCH, 1, 1, 1, len(constants), *count, 1, len(addresses), *tables)
    environment = pointers.allocate("argument", _ENVIRONMENT_BYTES, zeroed=True)

    def workgroup() -> None:
        own = state(_WORKGROUP, *launch.workgroup, 0, 0, 0, 0)
        if status := numbers(call(machine, launch.op, function, (environment, dispatch, own)))[0]:
            raise Unsupported(f"calls @{function.symbol}, which gives the status {status}")

    launch.each_workgroup(count, workgroup)


def _element(launch: Launch, binding: Binding, function: Op) -> Scalar:
    """Any type would do for the cells, but only a float that is kept as one can be computed in wide arithmetic."""
    resource = binding.resource
    elements = [piece.element for piece in resource.storage.within(resource.start, resource.stop)]
    stored = (
        op.operands[0].type for op in function.walk() if op.name in ("llvm.store", "llvm.intr.masked.store")
    )
    elements += [launch.machine.element(type_) for type_ in stored if not type_.startswith("!")]
    fitting = [each for each in elements if each.width >= 8 and not resource.size % each.bytes]
    # Bindings of one range share their cells, so they must come to the same type.
    return next((each for each in fitting if each.kind == "float"), fitting[0] if fitting else BYTE)


@evaluates("llvm.inline_asm", steps=6, honours=("asm_string", "asm_dialect", "constraints", "tail_call_kind"))
def _blend(op: Op, scope: Scope) -> Evaluator:
    """The one instruction that IREE writes as assembly, to transpose 8x8 floats."""
    found, type_ = (
        _BLEND.fullmatch(unquote(op.attributes["asm_string"])),
        op.results and shaped(op.results[0].type),
    )
    is_intel = op.attributes.get("asm_dialect", "").startswith("1")
    if not found or not is_intel or not type_ or (type_.shape, type_.element) != ((8,), "f32"):
        raise Unsupported("is assembly that the interpreter does not know")
    second = np.array([int(found[1], 16) >> lane & 1 for lane in range(8)], bool)
    return lambda left, right: combined(lambda a, b: np.where(second, b, a), left, right)

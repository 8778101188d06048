"""The functions of C's library that lowered code calls, but for those of libm."""

from typing import Any, NoReturn

from workbench.execute.interpreter.core.engine import Evaluator
from workbench.execute.interpreter.core.libraries import LibraryCall, library_function
from workbench.execute.interpreter.core.stops import Faulted
from workbench.execute.interpreter.memory.store import LEAST_ALIGNMENT
from workbench.execute.interpreter.values.model import numbers

# What MLIR puts in the descriptor of a global, where the pointer to free would be.
_OF_A_GLOBAL = 0xDEADBEEF


@library_function("(malloc|calloc|aligned_alloc)")
def _allocate(call: LibraryCall, name: str) -> Evaluator:
    def allocate(*values: Any) -> int:
        *first, size = numbers(values, "a size")
        call.machine.budget.spend(20)
        if name == "calloc":
            return call.pointers.allocate("heap", first[0] * size, LEAST_ALIGNMENT, zeroed=True)
        return call.pointers.allocate("heap", size, max([LEAST_ALIGNMENT, *first]))

    return allocate


@library_function("free")
def _free(call: LibraryCall) -> Evaluator:
    def free(pointer: Any) -> None:
        if not (address := call.address(pointer)):
            return
        if address == _OF_A_GLOBAL:
            raise Faulted("invalid-free", "frees a global")
        allocation = call.pointers.block(address, "frees").allocation
        call.machine.memory.release(allocation, call.op, address - allocation.address)
        call.machine.memory.frees += 1

    return free


@library_function("abort")
def _abort(call: LibraryCall) -> Evaluator:
    def abort() -> NoReturn:
        raise Faulted("assertion", "aborts")

    return abort

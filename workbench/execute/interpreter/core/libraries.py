"""Calls of functions that have no body. `rules` registers those that the interpreter knows."""

import re
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np

from workbench.execute.interpreter.core.engine import Evaluator, Scope, Step
from workbench.execute.interpreter.core.stand_ins import stand_in
from workbench.execute.interpreter.core.stops import Unsupported
from workbench.execute.interpreter.memory.buffers import MemRef
from workbench.execute.interpreter.memory.lowering import UNRANKED, descriptor_layout, raised
from workbench.execute.interpreter.memory.pointers import BYTE, Pointers
from workbench.execute.interpreter.values.elementwise import KERNELS, elementwise_step
from workbench.execute.interpreter.values.model import Tensor, known, numbers, scalar_of
from workbench.ir.attributes import Array
from workbench.ir.tree import Op
from workbench.ir.types import is_float, shaped

_LIBM_RENAMED = {
    "fabs": "math.absf",
    "pow": "math.powf",
    "rint": "math.roundeven",
    "nearbyint": "math.roundeven",
    "fmod": "arith.remf",
    "fmax": "arith.maxnumf",
    "fmin": "arith.minnumf",
}
_COMPLEX_LIBM_RENAMED = {"cabs": "complex.abs", "carg": "complex.angle", "conj": "complex.conj"}
_C_INTERFACE = "_mlir_ciface_"


class LibraryCall:
    """One call of a library function, whose buffers come as memrefs, as descriptors or as pointers to those."""

    def __init__(self, op: Op, scope: Scope, name: str) -> None:
        self.op, self.machine, self.name = op, scope.machine, name
        self.pointers = Pointers(scope.machine, op)

    def refuse(self) -> NoReturn:
        raise Unsupported(f"calls @{self.name} with other types than it takes")

    def buffers(self, values: tuple[Any, ...], element: str, rank: int | None = None) -> Iterator[Any]:
        """Each memref or tensor among the arguments. Without a rank, they are unranked."""
        type_ = f"memref<{'*x' if rank is None else '?x' * rank}{element}>"
        layout, wanted = UNRANKED if rank is None else descriptor_layout(rank), scalar_of(element)
        for operand, value in zip(self.op.operands, values, strict=True):
            if parts := shaped(operand.type):
                given = scalar_of(operand.type)
                if (None if parts.shape is None else len(parts.shape), given.dtype) != (rank, wanted.dtype):
                    self.refuse()
                yield value
            elif operand.type == "!llvm.ptr":
                direct = rank is None and not self.name.startswith(_C_INTERFACE)
                descriptor = (values[0], value) if direct else self.pointers.load(self.address(value), layout)
                yield raised(self.pointers, descriptor, type_, layout)

    def address(self, pointer: Any) -> int:
        return numbers([pointer], "an address")[0]

    def content(self, value: MemRef | Tensor, element: str, place: str) -> Array:
        tensor = self.machine.memory.read(value, self.op) if isinstance(value, MemRef) else value
        self.machine.budget.spend(4 * tensor.data.size)
        data: Array = known(tensor, place)
        return data.astype(np.uint64) if element == "index" else data

    def text(self, pointer: Any) -> str:
        address, found = self.address(pointer), bytearray()
        while byte := known(self.pointers.read(address + len(found), BYTE, 1), "printed output").item():
            self.machine.budget.spend(20)
            found.append(byte % 256)
        return found.decode(errors="replace")


#: By the pattern of its name. Each takes the call and the pattern's groups.
_FUNCTIONS: dict[str, Callable[..., Evaluator]] = {}


def library_function(pattern: str) -> Callable[[Callable[..., Evaluator]], Callable[..., Evaluator]]:
    return lambda prepare: _FUNCTIONS.setdefault(pattern, prepare)


def external_step(op: Op, scope: Scope, name: str) -> Step:
    if library_kernel := _libm_kernel(op, name):
        return elementwise_step(library_kernel, op, scope)
    for pattern, prepare in _FUNCTIONS.items():
        if match := re.fullmatch(pattern, name.removeprefix(_C_INTERFACE)):
            return scope.step(op, prepare(LibraryCall(op, scope, name), *match.groups()))
    # The fields of a descriptor are not the values that the stages before it showed.
    if name in scope.machine.stand_ins and not any("!llvm." in it.type for it in (*op.operands, *op.results)):
        return stand_in(op, scope, name)
    raise Unsupported(f"calls @{name}, which has no body")


def _libm_kernel(op: Op, name: str) -> str | None:
    types = {value.type for value in (*op.operands, *op.results)}
    if not op.operands or (not types <= {"f32", "complex<f32>"} and not types <= {"f64", "complex<f64>"}):
        return None
    stem = name[:-1] if "f32" in op.operands[0].type and name.endswith("f") else name
    if is_float(op.operands[0].type):
        found = _LIBM_RENAMED.get(stem, f"math.{stem}")
    else:
        found = _COMPLEX_LIBM_RENAMED.get(stem, f"complex.{stem[1:]}" if stem.startswith("c") else "")
    return found if found in KERNELS and (stem == name) == ("f64" in op.operands[0].type) else None

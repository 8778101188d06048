"""The functions without a body that a module may call: C's library, and MLIR's runner libraries."""

import re
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np

from workbench.execute.interpreter.core.conventions import run_state
from workbench.execute.interpreter.core.engine import Evaluator, Scope, Step
from workbench.execute.interpreter.core.printing import PUNCTUATION, printable
from workbench.execute.interpreter.core.stand_ins import stand_in
from workbench.execute.interpreter.core.stops import Faulted, Unsupported
from workbench.execute.interpreter.memory.buffers import MemRef
from workbench.execute.interpreter.memory.lowering import UNRANKED, descriptor_layout, raised
from workbench.execute.interpreter.memory.pointers import BYTE, Pointers
from workbench.execute.interpreter.memory.store import LEAST_ALIGNMENT
from workbench.execute.interpreter.rules.memref import copy_buffer
from workbench.execute.interpreter.values.elementwise import KERNELS, elementwise_step
from workbench.execute.interpreter.values.integers import wrapped
from workbench.execute.interpreter.values.model import Tensor, as_tensor, known, numbers, scalar_of
from workbench.ir.attributes import Array
from workbench.ir.tree import Op
from workbench.ir.types import is_float, shaped
from workbench.toolchain.worker.jit.text import format_memref, format_number, format_shape
from workbench.toolchain.worker.jit.utilities import Generator, count_differences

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
_ELEMENTS = {
    **{name: name.lower() for name in ("I8", "I16", "I32", "I64", "F16", "BF16", "F32", "F64")},
    "Ind": "index",
    "C32": "complex<f32>",
    "C64": "complex<f64>",
}
_SUFFIX = f"({'|'.join(_ELEMENTS)})"
_C_INTERFACE = "_mlir_ciface_"
# What MLIR puts in the descriptor of a global, where the pointer to free would be.
_OF_A_GLOBAL = 0xDEADBEEF
_I64 = scalar_of("i64")


class _Call:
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


def _function(pattern: str) -> Callable[[Callable[..., Evaluator]], Callable[..., Evaluator]]:
    return lambda prepare: _FUNCTIONS.setdefault(pattern, prepare)


def external_step(op: Op, scope: Scope, name: str) -> Step:
    if library_kernel := _libm_kernel(op, name):
        return elementwise_step(library_kernel, op, scope)
    for pattern, prepare in _FUNCTIONS.items():
        if match := re.fullmatch(pattern, name.removeprefix(_C_INTERFACE)):
            return scope.step(op, prepare(_Call(op, scope, name), *match.groups()))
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


@_function("rtclock|nanoTime")
def _clock(call: _Call) -> Evaluator:
    """Both executors stop the clock, so that runs can be compared."""
    return lambda: np.zeros((), call.machine.element(call.op.results[0].type).dtype).item()


@_function("printFlops")
def _to_standard_error(call: _Call) -> Evaluator:
    return lambda flops: None


@_function("print(Newline|Comma|Open|Close)")
def _print_punctuation(call: _Call, name: str) -> Evaluator:
    return lambda: call.machine.print(PUNCTUATION[name.lower()])


@_function("print(I64|U64|F16|BF16|F32|F64)")
def _print_number(call: _Call, suffix: str) -> Evaluator:
    element, wanted = (
        call.machine.element(call.op.operands[0].type),
        scalar_of(suffix.lower().replace("u", "i")),
    )
    as_bits = element.name == "i16" and wanted.width == 16
    if element.name.replace("index", "i64") != wanted.name and not as_bits:
        call.refuse()

    def print_number(value: Any) -> None:
        number = as_tensor(value, element)
        number = Tensor(number.data.view(wanted.dtype), number.marks) if as_bits else number
        call.machine.print(format_number(printable(number, unsigned=suffix == "U64").item()))

    return print_number


@_function("(printString|puts)")
def _print_text(call: _Call, name: str) -> Evaluator:
    def print_text(pointer: Any) -> int:
        call.machine.print(call.text(pointer) + "\n" * (name == "puts"))
        return 0

    return print_text


@_function(rf"printMemref(?:(\d)d)?{_SUFFIX}")
def _print_buffer(call: _Call, rank: str | None, suffix: str) -> Evaluator:
    element = _ELEMENTS[suffix]

    def print_buffer(*values: Any) -> None:
        (buffer,) = call.buffers(values, element, None if rank is None else int(rank))
        data = call.content(buffer, element, "printed output")
        call.machine.print(format_memref(data.astype(np.float64) if suffix == "BF16" else data, bool(rank)))

    return print_buffer


@_function("printMemrefVector4x4xf32")
def _print_vectors(call: _Call) -> Evaluator:
    def print_vectors(*values: Any) -> None:
        (buffer,) = call.buffers(values, "vector<4x4xf32>", 2)
        call.machine.print(format_memref(call.content(buffer, "f32", "printed output"), True, 2))

    return print_vectors


@_function(f"printMemrefShape{_SUFFIX}")
def _print_shape(call: _Call, suffix: str) -> Evaluator:
    def print_shape(*values: Any) -> None:
        (buffer,) = call.buffers(values, _ELEMENTS[suffix])
        call.machine.print(format_shape(buffer.sizes if isinstance(buffer, MemRef) else buffer.shape) + "\n")

    return print_shape


@_function(f"verifyMemRef{_SUFFIX}")
def _verify(call: _Call, suffix: str) -> Evaluator:
    element = _ELEMENTS[suffix]

    def verify(*values: Any) -> int:
        arrays = (call.content(each, element, "a comparison") for each in call.buffers(values, element))
        return count_differences(*(array.astype(scalar_of(element).dtype) for array in arrays))

    return verify


@_function("stdSort(I64|F32|F64)")
def _sort(call: _Call, suffix: str) -> Evaluator:
    def sort(*values: Any) -> None:
        (whole,) = call.buffers(values, _ELEMENTS[suffix], 1)
        first = MemRef(whole.buffer, whole.offset, tuple(numbers(values[:1], "a size")), whole.strides)
        call.machine.memory.write(first, Tensor(np.sort(call.content(first, "", "a comparison"))), call.op)

    return sort


def _generators(call: _Call) -> list[Generator | None]:
    """A handle is a place in this list."""
    generators: list[Generator | None] = run_state(call.machine).setdefault(Generator, [None])
    return generators


def _generator(call: _Call, handle: Any) -> Generator:
    generators, place = _generators(call), call.address(handle)
    if 0 < place < len(generators) and (found := generators[place]):
        return found
    raise Faulted("undefined", "uses a random generator that was ended or never made")


@_function("rt(s|d|)rand")
def _random(call: _Call, which: str) -> Evaluator:
    generators = _generators(call)

    def start(seed: Any) -> int:
        call.machine.budget.spend(1000)
        generators.append(Generator(numbers([seed], "a seed")[0]))
        return len(generators) - 1

    def draw(handle: Any, most: Any) -> Any:
        call.machine.budget.spend(60)
        return wrapped(_generator(call, handle).up_to(numbers([most], "a bound")[0] % (1 << 64)), _I64).item()

    def end(handle: Any) -> None:
        generators[generators.index(_generator(call, handle))] = None

    functions: dict[str, Evaluator] = {"s": start, "": draw, "d": end}
    return functions[which]


@_function("shuffle")
def _shuffle(call: _Call) -> Evaluator:
    def shuffle(*values: Any) -> None:
        target = next(call.buffers(values, "i64", 1))
        call.machine.budget.spend(20 * target.sizes[0])
        order = _generator(call, values[1]).permutation(target.sizes[0])
        call.machine.memory.write(target, Tensor(np.array(order, np.int64)), call.op)

    return shuffle


@_function("(malloc|calloc|aligned_alloc)")
def _allocate(call: _Call, name: str) -> Evaluator:
    def allocate(*values: Any) -> int:
        *first, size = numbers(values, "a size")
        call.machine.budget.spend(20)
        if name == "calloc":
            return call.pointers.allocate("heap", first[0] * size, LEAST_ALIGNMENT, zeroed=True)
        return call.pointers.allocate("heap", size, max([LEAST_ALIGNMENT, *first]))

    return allocate


@_function("free")
def _free(call: _Call) -> Evaluator:
    def free(pointer: Any) -> None:
        if not (address := call.address(pointer)):
            return
        if address == _OF_A_GLOBAL:
            raise Faulted("invalid-free", "frees a global")
        allocation = call.pointers.block(address, "frees").allocation
        call.machine.memory.release(allocation, call.op, address - allocation.address)
        call.machine.memory.frees += 1

    return free


@_function("memrefCopy")
def _copy(call: _Call) -> Evaluator:
    def copy(size: Any, *pointers: Any) -> None:
        descriptors = [call.pointers.load(call.address(pointer), UNRANKED) for pointer in pointers]
        # Only the size of an element is given, so the source tells its type.
        rank, address = numbers(descriptors[0], "a descriptor")
        start = call.address(call.pointers.load(address, descriptor_layout(rank))[1])
        held, size = call.pointers.block(start, "reads").element, numbers([size], "a size")[0]
        element = (
            held.name
            if held.bytes == size
            else f"complex<{held.name}>"
            if held.kind == "float"
            else f"i{8 * size}"
        )
        source, target = (
            raised(call.pointers, each, f"memref<*x{element}>", UNRANKED) for each in descriptors
        )
        if scalar_of(element).bytes != size:
            raise Unsupported(f"copies elements of {size} bytes, which the interpreter does not do")
        call.machine.budget.spend(200)
        copy_buffer(call.machine.memory, call.op, source, target)

    return copy


@_function("abort")
def _abort(call: _Call) -> Evaluator:
    def abort() -> NoReturn:
        raise Faulted("assertion", "aborts")

    return abort

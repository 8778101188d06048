"""The functions of MLIR's runner libraries."""

from typing import Any

import numpy as np

from workbench.execute.interpreter.core.conventions import run_state
from workbench.execute.interpreter.core.engine import Evaluator
from workbench.execute.interpreter.core.libraries import LibraryCall, library_function
from workbench.execute.interpreter.core.printing import PUNCTUATION, printable
from workbench.execute.interpreter.core.stops import Faulted, Unsupported
from workbench.execute.interpreter.memory.buffers import MemRef
from workbench.execute.interpreter.memory.lowering import UNRANKED, descriptor_layout, raised
from workbench.execute.interpreter.rules.memref import copy_buffer
from workbench.execute.interpreter.values.integers import wrapped
from workbench.execute.interpreter.values.model import Tensor, as_tensor, numbers, scalar_of
from workbench.toolchain.worker.jit.text import format_memref, format_number, format_shape
from workbench.toolchain.worker.jit.utilities import Generator, count_differences

_ELEMENTS = {
    **{name: name.lower() for name in ("I8", "I16", "I32", "I64", "F16", "BF16", "F32", "F64")},
    "Ind": "index",
    "C32": "complex<f32>",
    "C64": "complex<f64>",
}
_SUFFIX = f"({'|'.join(_ELEMENTS)})"
_I64 = scalar_of("i64")


@library_function("rtclock|nanoTime")
def _clock(call: LibraryCall) -> Evaluator:
    """Both executors stop the clock, so that runs can be compared."""
    return lambda: np.zeros((), call.machine.element(call.op.results[0].type).dtype).item()


@library_function("printFlops")
def _to_standard_error(call: LibraryCall) -> Evaluator:
    return lambda flops: None


@library_function("print(Newline|Comma|Open|Close)")
def _print_punctuation(call: LibraryCall, name: str) -> Evaluator:
    return lambda: call.machine.print(PUNCTUATION[name.lower()])


@library_function("print(I64|U64|F16|BF16|F32|F64)")
def _print_number(call: LibraryCall, suffix: str) -> Evaluator:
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


@library_function("(printString|puts)")
def _print_text(call: LibraryCall, name: str) -> Evaluator:
    def print_text(pointer: Any) -> int:
        call.machine.print(call.text(pointer) + "\n" * (name == "puts"))
        return 0

    return print_text


@library_function(rf"printMemref(?:(\d)d)?{_SUFFIX}")
def _print_buffer(call: LibraryCall, rank: str | None, suffix: str) -> Evaluator:
    element = _ELEMENTS[suffix]

    def print_buffer(*values: Any) -> None:
        (buffer,) = call.buffers(values, element, None if rank is None else int(rank))
        data = call.content(buffer, element, "printed output")
        call.machine.print(format_memref(data.astype(np.float64) if suffix == "BF16" else data, bool(rank)))

    return print_buffer


@library_function("printMemrefVector4x4xf32")
def _print_vectors(call: LibraryCall) -> Evaluator:
    def print_vectors(*values: Any) -> None:
        (buffer,) = call.buffers(values, "vector<4x4xf32>", 2)
        call.machine.print(format_memref(call.content(buffer, "f32", "printed output"), True, 2))

    return print_vectors


@library_function(f"printMemrefShape{_SUFFIX}")
def _print_shape(call: LibraryCall, suffix: str) -> Evaluator:
    def print_shape(*values: Any) -> None:
        (buffer,) = call.buffers(values, _ELEMENTS[suffix])
        call.machine.print(format_shape(buffer.sizes if isinstance(buffer, MemRef) else buffer.shape) + "\n")

    return print_shape


@library_function(f"verifyMemRef{_SUFFIX}")
def _verify(call: LibraryCall, suffix: str) -> Evaluator:
    element = _ELEMENTS[suffix]

    def verify(*values: Any) -> int:
        arrays = (call.content(each, element, "a comparison") for each in call.buffers(values, element))
        return count_differences(*(array.astype(scalar_of(element).dtype) for array in arrays))

    return verify


@library_function("stdSort(I64|F32|F64)")
def _sort(call: LibraryCall, suffix: str) -> Evaluator:
    def sort(*values: Any) -> None:
        (whole,) = call.buffers(values, _ELEMENTS[suffix], 1)
        first = MemRef(whole.buffer, whole.offset, tuple(numbers(values[:1], "a size")), whole.strides)
        call.machine.memory.write(first, Tensor(np.sort(call.content(first, "", "a comparison"))), call.op)

    return sort


def _generators(call: LibraryCall) -> list[Generator | None]:
    """A handle is a place in this list."""
    generators: list[Generator | None] = run_state(call.machine).setdefault(Generator, [None])
    return generators


def _generator(call: LibraryCall, handle: Any) -> Generator:
    generators, place = _generators(call), call.address(handle)
    if 0 < place < len(generators) and (found := generators[place]):
        return found
    raise Faulted("undefined", "uses a random generator that was ended or never made")


@library_function("rt(s|d|)rand")
def _random(call: LibraryCall, which: str) -> Evaluator:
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


@library_function("shuffle")
def _shuffle(call: LibraryCall) -> Evaluator:
    def shuffle(*values: Any) -> None:
        target = next(call.buffers(values, "i64", 1))
        call.machine.budget.spend(20 * target.sizes[0])
        order = _generator(call, values[1]).permutation(target.sizes[0])
        call.machine.memory.write(target, Tensor(np.array(order, np.int64)), call.op)

    return shuffle


@library_function("memrefCopy")
def _copy(call: LibraryCall) -> Evaluator:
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

"""Constants of every type keep their bits through the store, each printer and the JIT."""

import random

import numpy as np
import pytest

from tests.execute.jit.direct import compiled, stages
from tests.execute.jit.programs import TOOLCHAINS
from tests.support import snapshot
from workbench.ir.attributes import constant
from workbench.ir.types import dtype_of

#: The bits of each type, and those that MLIR stores for it.
FLOATS = {"f8E4M3FN": (8, 8), "f8E5M2": (8, 8), "f16": (16, 16), "bf16": (16, 16), "f32": (32, 32), "f64": (64, 64),
          "f80": (80, 80), "f128": (128, 128)}  # fmt: skip
TYPES = {f"i{bits}": (bits, -(-bits // 8) * 8) for bits in (1, 4, 8, 12, 24, 32, 48, 64, 100, 128)} | FLOATS
COMPLEX = ("complex<f32>", "complex<f64>")
#: Around the sizes at which a constant is printed in hex, stored by name, and mapped from its file.
TABLES = (("list", 5), ("list", 150), ("list", 1100), ("splat", 1100), ("resource", 7), ("resource", 1100))


def patterns(element, count, seed):
    """Random bits. Those of a float are of a normal number, which every conversion keeps."""
    bits, source = TYPES[element][0], random.Random(f"{element} {seed}")
    numbers = [source.getrandbits(bits) for _ in range(count)]
    if element in FLOATS:
        numbers = [(n | 1 << (bits - 2) | (1 << 63) * (bits == 80)) & ~(1 << (bits - 3)) for n in numbers]
    return numbers


class Module:
    """@main copies the bits of each table, 64 at a time, into its argument."""

    def __init__(self, element):
        self.part = element[8:-1] if element in COMPLEX else element
        self.element, self.bits = element, TYPES[self.part][0]
        self.globals, self.body, self.resources, self.tables, self.words = [], [], [], [], []
        for number, (form, count) in enumerate(TABLES):
            self.add(number, form, count)

    def add(self, number, form, count):
        parts = ("re", "im") if self.element in COMPLEX else ("",)
        numbers = patterns(self.part, len(parts) * (1 if form == "splat" else count), number)
        if form == "resource":
            data = b"".join(n.to_bytes(TYPES[self.part][1] // 8, "little") for n in numbers)
            self.resources.append(f'r{number}: "0x10000000{data.hex()}"')
            value = f"dense_resource<r{number}>"
        else:
            items = [str(bool(n)).lower() if self.bits == 1 else hex(n) for n in numbers]
            items = (
                [f"({a}, {b})" for a, b in zip(items[::2], items[1::2], strict=True)] if parts[0] else items
            )
            value = f"dense<{items[0]}>" if form == "splat" else f"dense<[{', '.join(items)}]>"
        numbers *= count if form == "splat" else 1
        self.tables.append(numbers)
        type_, integer = f"memref<{count}x{self.element}>", f"i{self.bits}"
        self.globals.append(f'memref.global "private" constant @t{number} : {type_} = {value}')
        self.body += [
            f"%t{number} = memref.get_global @t{number} : {type_}",
            f"affine.for %i = 0 to {count} {{",
        ]
        self.body.append(f"%v = memref.load %t{number}[%i] : {type_}")
        for place, part in enumerate(parts):
            self.body += [f"%v{part} = complex.{part} %v : {self.element}"] * bool(part)
            self.body.append(f"%b{part} = arith.bitcast %v{part} : {self.part} to {integer}")
            self.body.append(f"%w{part} = arith.extui %b{part} : {integer} to i192")
            for shift in range(0, self.bits, 64):
                name = f"{part}_{shift}"
                self.body += [
                    f"%c{name} = arith.constant {shift} : i192",
                    f"%s{name} = arith.shrui %w{part}, %c{name} : i192",
                    f"%o{name} = arith.trunci %s{name} : i192 to i64",
                    f"affine.store %o{name}, %out[%i + {len(self.words)}] : memref<?xi64>",
                ]
                self.words += [(n >> shift) % 2**64 for n in numbers[place :: len(parts)]]
        self.body.append("}")

    def __str__(self):
        section = f"{{-# dialect_resources: {{ builtin: {{ {', '.join(self.resources)} }} }} #-}}"
        return "\n".join(
            [*self.globals, "func.func @main(%out: memref<?xi64>) {", *self.body, "return }", section]
        )


ELEMENTS = [*TYPES, *COMPLEX]
OTHERS = [(element, "opt22") for element in ("i1", "i4", "i24", "f8E5M2", "f80", "complex<f32>")]


@pytest.mark.parametrize(("element", "toolchain"), [*((each, "default") for each in ELEMENTS), *OTHERS])
def test_a_constant_keeps_its_bits(element, toolchain):
    module, spec = Module(element), TOOLCHAINS[toolchain]()
    first, last = stages(str(module), "finalize-memref-to-llvm", spec)
    assert snapshot(first.source(), spec).digest == first.digest
    if dtype_of(element) is not None:
        for op, numbers in zip(first.tree.root.children(), module.tables, strict=False):
            array = np.ascontiguousarray(constant(op.attributes["initial_value"], first.constants))
            words = array.view(f"u{array.real.itemsize}")
            assert [int(word) % 2**module.bits for word in words] == numbers
    for ir in (first, last):
        with compiled(ir, spec=spec) as call:
            assert (
                call(np.zeros(len(module.words), np.int64)).buffers[0].view(np.uint64).tolist()
                == module.words
            )

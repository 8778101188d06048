"""The runtime's functions against MLIR's own runner libraries."""

import re
import subprocess

import numpy as np
import pytest

from tests.execute.jit.direct import compiled, stages
from tests.support import program, runner_libraries
from workbench.execute.model import RunOptions

C = " attributes {llvm.emit_c_interface}"
SUFFIXES = {"i8": "I8", "i16": "I16", "i32": "I32", "i64": "I64", "index": "Ind", "f16": "F16", "bf16": "BF16",
            "f32": "F32", "f64": "F64", "complex<f32>": "C32", "complex<f64>": "C64"}  # fmt: skip


class Program:
    def __init__(self):
        self.declarations, self.body = {}, []

    def value(self, op, type_):
        self.body.append(f"%v{len(self.body)} = {op}")
        return f"%v{len(self.body) - 1}", type_

    def number(self, literal, type_="i64"):
        return self.value(f"arith.constant {literal} : {type_}", type_)

    def buffer(self, literal, shape, seen_as=None):
        """On the stack, since MLIR's verifyMemRef reads from the pointer that a global does not have."""
        name, type_ = f"g{len(self.body)}", f"memref<{shape}>"
        self.declarations[name] = f"memref.global constant @{name} : {type_} = dense<{literal}>"
        source = self.value(f"memref.get_global @{name} : {type_}", type_)
        copy = self.value(f"memref.alloca() : {type_}", type_)
        self.body.append(f"memref.copy {source[0]}, {copy[0]} : {type_} to {type_}")
        return self.cast(copy, seen_as) if seen_as else copy

    def cast(self, value, shape):
        return self.value(f"memref.cast {value[0]} : {value[1]} to memref<{shape}>", f"memref<{shape}>")

    def call(self, name, *values, gives="()", interface=C):
        type_ = f"({', '.join(type_ for _, type_ in values)}) -> {gives}"
        self.declarations[name] = f"func.func private @{name}{type_}{interface}"
        op = f"func.call @{name}({', '.join(value for value, _ in values)}) : {type_}"
        return self.body.append(op) if gives == "()" else self.value(op, gives)

    def show(self, value):
        self.body.append(f"vector.print {value[0]} : {value[1]}")

    def __str__(self):
        return "\n".join([*self.declarations.values(), "func.func @main() {", *self.body, "return }"])


def table(element, last):
    numbers = [65, -1, 3, 100, 7, last] if element != "i8" else [65, 66, 3, 100, 7, last]
    if "f" in element:
        numbers = [f"({n}.5, -0.0)" if "complex" in element else f"{n}.5" for n in numbers]
    return "[[{}, {}, {}], [{}, {}, {}]]".format(*numbers)


def printing(p):
    for element, suffix in SUFFIXES.items():
        buffer = p.buffer(table(element, 8), f"2x3x{element}", f"*x{element}")
        p.call(f"printMemref{suffix}", buffer)
        if suffix not in ("I16", "F16", "BF16"):
            p.call(f"printMemrefShape{suffix}", buffer)
    for rank in range(5):
        p.call(f"printMemref{rank}dF32", p.buffer("1.0e-7", "2x" * rank + "f32"))
    p.call("printMemref1dInd", p.buffer("[-2]", "1xindex"))
    vectors = p.value("memref.alloca() : memref<1x1xvector<4x4xf32>>", "memref<1x1xvector<4x4xf32>>")
    square = p.number(f"dense<{np.arange(16.0).reshape(4, 4).tolist()}>", "vector<4x4xf32>")
    p.body.append(f"affine.store {square[0]}, {vectors[0]}[0, 0] : {vectors[1]}")
    p.call("printMemrefVector4x4xf32", vectors)
    for literal, type_ in (
        ("0.1", "f16"),
        ("3.0e38", "bf16"),
        ("0xFF800000", "f32"),
        ("-1", "index"),
        ("-1", "i8"),
    ):
        p.show(p.number(literal, type_))
    p.call("printFlops", p.number("1.0e9", "f64"), interface="")


def verifying(p):
    for element, suffix in SUFFIXES.items():
        left, right = (p.buffer(table(element, last), f"2x3x{element}", f"*x{element}") for last in (8, 9))
        p.show(p.call(f"verifyMemRef{suffix}", left, right, gives="i64"))
    left = p.buffer("[1.0, 1.0, 0x7F800000, 0x7FC00000, 0.0]", "5xf32", "*xf32")
    right = p.buffer("[1.0000005, 1.00001, 0x7F800000, 0x7FC00000, -0.0]", "5xf32", "*xf32")
    for other in (right, p.buffer("1.0", "4xf32", "*xf32")):
        p.show(p.call("verifyMemRefF32", left, other, gives="i64"))


def drawing(p):
    generator = p.call("rtsrand", p.number(2**32 + 5), gives="!llvm.ptr", interface="")
    for most in (0, 1, 9, 1000, 2**31 + 7, 2**32 - 1, 2**32, 2**45 + 3, -1) * 3:
        p.show(p.call("rtrand", generator, p.number(most), gives="i64", interface=""))
    for count in (1, 2, 7, 12, 70_000):
        buffer = p.value(f"memref.alloc() : memref<{count}xi64>", f"memref<{count}xi64>")
        p.call("shuffle", p.cast(buffer, "?xi64"), generator)
        p.call("printMemrefI64", p.cast(buffer, "*xi64"), interface="")
    p.call("rtdrand", generator, interface="")
    for element in ("i64", "f32", "f64"):
        literal = "[4, -1, 3, 0, -7]" if element == "i64" else "[4.0, -1.0, 3.5, 0.0, -7.0]"
        buffer = p.buffer(literal, f"5x{element}", f"?x{element}")
        p.call(f"stdSort{SUFFIXES[element]}", p.number(4), buffer)
        p.call(f"printMemref{SUFFIXES[element]}", p.cast(buffer, f"*x{element}"), interface="")


def from_mlir_runner(text):
    passes = [
        "--lower-affine",
        "--convert-vector-to-llvm",
        "--convert-to-llvm",
        "--reconcile-unrealized-casts",
    ]
    lowered = subprocess.check_output([program("mlir-opt-22"), *passes], input=text.encode())
    command = [program("mlir-runner-22"), "--entry-point-result=void", runner_libraries()]
    printed = subprocess.check_output(command, input=lowered, stderr=subprocess.DEVNULL).decode()
    return re.sub(r"base@ = 0x\w+", "base@ = 0x0", printed)


@pytest.mark.parametrize("fill", [printing, verifying, drawing])
def test_a_program_prints_what_mlir_runner_prints(fill):
    fill(text := Program())
    with compiled(stages(str(text))[0]) as call:
        assert call(options=RunOptions(trusted=False)).printed == from_mlir_runner(str(text))


def test_a_sort_past_the_end_is_a_fault():
    text = Program()
    buffer = text.value("memref.alloc() : memref<4xi64>", "memref<4xi64>")
    text.call("stdSortI64", text.number(5), buffer)
    with compiled(stages(str(text))[0]) as call:
        assert call().fault.kind == "out-of-bounds"


@pytest.mark.parametrize("alignment", [128, 8192, 1 << 16])
def test_every_kind_of_buffer_gets_its_alignment(alignment):
    aligned, type_ = f"{{alignment = {alignment}}}", "memref<401xi32>"
    makers = [f"memref.alloc() {aligned}", f"memref.alloca() {aligned}", "memref.get_global @splat",
              "memref.get_global @table", f"memref.assume_alignment %given, {alignment}"]  # fmt: skip
    body = "".join(
        f"%m{n} = {make} : {type_}\n%p{n} = memref.extract_aligned_pointer_as_index %m{n} : {type_} -> index\n"
        for n, make in enumerate(makers)
    )
    results = ", ".join(["index"] * len(makers))
    text = f"""memref.global @splat : {type_} = dense<1> {aligned}
    memref.global @table : {type_} = dense<{list(range(401))}> {aligned}
    func.func @main(%given: {type_}) -> ({results}) {{ {body} return %p0, %p1, %p2, %p3, %p4 : {results} }}"""
    for ir in stages(text, "finalize-memref-to-llvm"):
        with compiled(ir) as call:
            assert [int(address) % alignment for address in call([0] * 401).results] == [0] * len(makers)

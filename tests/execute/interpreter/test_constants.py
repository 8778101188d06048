"""A constant of any element type has the value that its text states, before and after lowering."""

import numpy as np
import pytest

from tests.execute.interpreter.harness import outputs, run
from tests.support import trace
from workbench.execute.interpreter import interpret

COUNT = 200  # MLIR prints so many in hex.
SMALL_FLOATS = (
    "f8E5M2 f8E4M3FN f8E4M3 f8E3M4 f8E5M2FNUZ f8E4M3FNUZ f8E4M3B11FNUZ f8E8M0FNU f6E2M3FN f6E3M2FN f4E2M1FN"
)
LOWERING = "finalize-memref-to-llvm,convert-to-llvm,reconcile-unrealized-casts"


def table(element, values, to, conversion):
    type_ = f"memref<{COUNT}x{element}>"
    return f"""memref.global constant @table : {type_} = dense<[{", ".join((values * COUNT)[:COUNT])}]>
    func.func @main(%i: index) -> {to} {{
      %t = memref.get_global @table : {type_}
      %v = memref.load %t[%i] : {type_}
      %r = {conversion}
      return %r : {to}
    }}"""


def seen(module, stages):
    traced = trace(module, LOWERING if stages else ()).stages
    return [[outputs(interpret(it.ir, "main", [np.array(i)]))[0][0] for i in (3, 4, 5)] for it in traced]


@pytest.mark.parametrize("width", [4, 24, 48, 65, 128])
def test_integers(width):
    numbers = [-(2 ** (width - 1)), 2 ** (width - 2), -3]
    module = table(f"i{width}", list(map(str, numbers)), "f64", f"arith.sitofp %v : i{width} to f64")
    assert seen(module, stages=True) == [numbers] * 4


def test_complex_numbers():
    module = table(
        "complex<f32>", ["(1.0, 2.0)", "(3.0, -4.0)", "(0.5, 0.0)"], "f32", "complex.im %v : complex<f32>"
    )
    assert seen(module, stages=True) == [[2, -4, 0]] * 4


@pytest.mark.parametrize("element", SMALL_FLOATS.split())
def test_small_floats(element):
    module = table(element, ["0.5", "4.0", "1.0"], "f32", f"arith.extf %v : {element} to f32")
    assert seen(module, stages=False) == [[0.5, 4, 1]]


def test_a_small_float_in_llvm_stands_for_its_bits():
    module = """llvm.func @main() -> i8 {
      %r = llvm.mlir.constant(-1.0 : f8E4M3FN) : i8
      llvm.return %r : i8
    }"""
    assert outputs(run(module))[0] == [0b1_0111_000 - 256]


def test_a_sparse_constant():
    module = """func.func @main() -> (tensor<2x3xi32>, tensor<2x2xf32>) {
      %a = arith.constant sparse<[[0, 2], [1, 0]], [5, -7]> : tensor<2x3xi32>
      %b = arith.constant sparse<[[1, 1]], [2.5]> : tensor<2x2xf32>
      return %a, %b : tensor<2x3xi32>, tensor<2x2xf32>
    }"""
    assert outputs(run(module))[0] == [[[0, 0, 5], [-7, 0, 0]], [[0, 0], [0, 2.5]]]


def test_scaling_by_a_power_of_two():
    module = """func.func @main(%x: f32) -> f32 {
      %scale = arith.constant 8.0 : f8E8M0FNU
      %small = arith.scaling_truncf %x, %scale : f32, f8E8M0FNU to f4E2M1FN
      %r = arith.scaling_extf %small, %scale : f4E2M1FN, f8E8M0FNU to f32
      return %r : f32
    }"""
    assert [outputs(run(module, x))[0] for x in (13.0, -1000.0)] == [[12], [-48]]

"""Runs line up with stage 0 while passes change the signature."""

import numpy as np
import pytest

from tests.execute.jit.programs import runner
from tests.support import snapshot
from workbench.execute.calling import Convention, follow
from workbench.execute.model import Ownership, Unsupported
from workbench.execute.signature import find_signature

BUFFERIZE = (
    "one-shot-bufferize{bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map}"
)
TO_LLVM = "convert-linalg-to-loops,convert-scf-to-cf,expand-strided-metadata,finalize-memref-to-llvm"
MIXED = """func.func @main(%a: tensor<3xf32>, %n: index, %acc: tensor<3xf32>) -> (tensor<3xf32>, index, tensor<3xf32>, tensor<3xf32>) {
  %x = arith.constant 2.0 : f32
  %0 = tensor.splat %x : tensor<3xf32>
  %1 = tensor.insert %x into %acc[%n] : tensor<3xf32>
  %e = tensor.extract %a[%n] : tensor<3xf32>
  %2 = tensor.splat %e : tensor<3xf32>
  return %0, %n, %1, %2 : tensor<3xf32>, index, tensor<3xf32>, tensor<3xf32>
}"""


def results_by_stage(text, passes, inputs, **keywords):
    with runner(text, f"builtin.module({passes})", **keywords) as stages:
        runs = [stages.run(stage.index, inputs) for stage in stages.trace.stages if stage.changed]
    assert [run.reason or run.status for run in runs] == ["ok"] * len(runs)
    return runs


@pytest.mark.parametrize("bare", ["false", "true"])
def test_dropped_results_out_parameters_and_descriptors(bare):
    passes = (
        f"{BUFFERIZE},drop-equivalent-buffer-results{{modify-public-functions}},"
        f"buffer-results-to-out-params{{modify-public-functions}},{TO_LLVM},"
        f"convert-func-to-llvm{{use-bare-ptr-memref-call-conv={bare}}},convert-to-llvm,reconcile-unrealized-casts"
    )
    runs = results_by_stage(MIXED, passes, [[4, 5, 6], 1, [7, 8, 9]])
    for run in runs:
        assert [result.tolist() for result in run.results] == [[2, 2, 2], 1, [7, 2, 9], [5, 5, 5]]
        assert run.buffers == {}
    assert runs[-1].ownership == (
        Ownership("out-parameter"),
        None,
        Ownership("argument", 2),
        Ownership("out-parameter"),
    )


def test_a_returned_bare_pointer_and_narrow_indices():
    for options in ("use-bare-ptr-memref-call-conv", "index-bitwidth=32"):
        width = options if "32" in options else ""
        passes = (
            f"finalize-memref-to-llvm{{{width}}},convert-func-to-llvm{{{options}}},reconcile-unrealized-casts"
        )
        text = "func.func @main(%m: memref<2xi8>, %n: index) -> (memref<2xi8>, index) { return %m, %n : memref<2xi8>, index }"
        for run in results_by_stage(text, passes, [[1, 2], -3]):
            assert [result.tolist() for result in run.results] == [[1, 2], -3]
            assert run.buffers[0].tolist() == [1, 2]


def test_a_dynamic_out_parameter_gets_the_size_that_was_returned():
    text = """func.func @main(%n: index, %x: i32) -> memref<?xi32> {
      %m = memref.alloc(%n) : memref<?xi32>
      linalg.fill ins(%x : i32) outs(%m : memref<?xi32>)
      return %m : memref<?xi32>
    }"""
    runs = results_by_stage(text, "buffer-results-to-out-params", [3, 5], toolchain="opt19")
    assert [run.results[0].tolist() for run in runs] == [[5, 5, 5]] * 2


def test_unsigned_becomes_signless():
    text = """func.func @main(%u: tensor<2xui8>) -> tensor<2xui8> {
      %0 = stablehlo.add %u, %u : tensor<2xui8>
      return %0 : tensor<2xui8>
    }"""
    runs = results_by_stage(text, "stablehlo-legalize-to-linalg,stablehlo-convert-to-signless", [[100, 200]])
    assert [run.results[0].tolist() for run in runs] == [[200, 144]] * 3


def followed(before, after):
    first = snapshot(before)
    return follow(Convention.first(find_signature(first, None)), first, snapshot(after), 0)


def test_an_unused_argument_may_go():
    convention = followed(
        "func.func @f(%a: memref<2xi8>, %b: i32, %c: i32) -> i32 { return %c : i32 }",
        "func.func @f(%c: i32) -> i32 { return %c : i32 }",
    )
    inputs = [np.int8([1, 2]), np.int32(3), np.int32(4)]
    assert convention.arguments(inputs, (), 0) == [4]


@pytest.mark.parametrize(
    ("after", "words"),
    [
        (
            "func.func @f(%a: memref<2xi8>, %b: memref<2xi8>) -> memref<2xi8> { return %a : memref<2xi8> }",
            "more than one",
        ),
        ("func.func @f(%a: memref<1x2xi8>, %b: memref<2xi8>) { return }", "no known"),
        ("func.func @g() { return }", "is gone"),
    ],
)
def test_an_unclear_change_is_never_guessed(after, words):
    before = "func.func @f(%a: memref<2xi8>, %b: memref<2xi8>) -> (memref<2xi8>, memref<2xi8>) { return %a, %b : memref<2xi8>, memref<2xi8> }"
    with pytest.raises(Unsupported, match=words):
        followed(before, after)

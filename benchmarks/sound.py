"""Triages sound variations (tiling, vectorising, fusion, reassociation) in three float types. None may raise an alarm.

python -m benchmarks.sound
"""

import sys
from itertools import product

import workbench as wb
from workbench.toolchain.model import Pass

TYPES = ("f32", "f16", "bf16")

LAYER = """
#all = affine_map<(i, j) -> (i, j)>
func.func @main(%a: tensor<16x192xT>, %b: tensor<192x24xT>, %bias: tensor<24xT>) -> tensor<16x24xT> {
  %zero = arith.constant 0.0 : T
  %empty = tensor.empty() : tensor<16x24xT>
  %init = linalg.fill ins(%zero : T) outs(%empty : tensor<16x24xT>) -> tensor<16x24xT>
  %c = linalg.matmul ins(%a, %b : tensor<16x192xT>, tensor<192x24xT>) outs(%init : tensor<16x24xT>) -> tensor<16x24xT>
  %d = linalg.generic {indexing_maps = [#all, affine_map<(i, j) -> (j)>, #all], iterator_types = ["parallel", "parallel"]}
      ins(%c, %bias : tensor<16x24xT>, tensor<24xT>) outs(%empty : tensor<16x24xT>) {
  ^bb0(%x: T, %y: T, %o: T):
    %s = arith.addf %x, %y : T
    linalg.yield %s : T
  } -> tensor<16x24xT>
  %e = linalg.generic {indexing_maps = [#all, #all], iterator_types = ["parallel", "parallel"]}
      ins(%d : tensor<16x24xT>) outs(%empty : tensor<16x24xT>) {
  ^bb0(%x: T, %o: T):
    %s = arith.maximumf %x, %zero : T
    linalg.yield %s : T
  } -> tensor<16x24xT>
  return %e : tensor<16x24xT>
}
"""
SUM = """
func.func @main(%a: tensor<2048xT>, %b: tensor<2048xT>) -> tensor<T> {
  %init = arith.constant dense<0.0> : tensor<T>
  %dot = linalg.dot ins(%a, %b : tensor<2048xT>, tensor<2048xT>) outs(%init : tensor<T>) -> tensor<T>
  return %dot : tensor<T>
}
"""
LOOPS = """
func.func @main(%a: memref<8x256xT>, %sums: memref<8xT>) {
  %zero = arith.constant 0.0 : T
  affine.for %i = 0 to 8 {
    %sum = affine.for %j = 0 to 256 iter_args(%partial = %zero) -> T {
      %x = affine.load %a[%i, %j] : memref<8x256xT>
      %next = arith.addf %partial, %x : T
      affine.yield %next : T
    }
    affine.store %sum, %sums[%i] : memref<8xT>
  }
  return
}
"""
SOFTMAX = """
func.func @main(%a: tensor<4x96xT>) -> tensor<4x96xT> {
  %empty = tensor.empty() : tensor<4x96xT>
  %s = linalg.softmax dimension(1) ins(%a : tensor<4x96xT>) outs(%empty : tensor<4x96xT>) -> tensor<4x96xT>
  return %s : tensor<4x96xT>
}
"""
TO_LOOPS = [
    "canonicalize",
    "one-shot-bufferize{bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map}",
    "convert-linalg-to-loops",
]


def schedule(op: str, step: str, results: int = 1) -> Pass:
    """Apply one transform op to the ops named `op`."""
    code = f"""
    module attributes {{transform.with_named_sequence}} {{
      transform.named_sequence @__transform_main(%root: !transform.any_op) {{
        %op = transform.structured.match ops{{["{op}"]}} in %root : (!transform.any_op) -> !transform.any_op
        %new:{results} = transform.structured.{step} : (!transform.any_op) -> ({", ".join(["!transform.any_op"] * results)})
        transform.yield
      }}
    }}"""
    return Pass("__transform_main", kind="transform", code=code)


def tile(op: str, sizes: list[int]) -> Pass:
    return schedule(op, f"tile_using_for %op tile_sizes {sizes}", 1 + sum(map(bool, sizes)))


VECTORISE = schedule("func.func", "vectorize_children_and_apply_patterns %op")

VARIATIONS = {
    "tile": (LAYER, [tile("linalg.matmul", [8, 8, 32]), *TO_LOOPS]),
    "tile unevenly": (LAYER, [tile("linalg.matmul", [5, 7, 50]), *TO_LOOPS]),
    "tile in parallel": (
        LAYER,
        [schedule("linalg.matmul", "tile_using_forall %op tile_sizes [4, 8]", 2), *TO_LOOPS],
    ),
    "tile and vectorise": (LAYER, [tile("linalg.matmul", [4, 8, 16]), VECTORISE, *TO_LOOPS]),
    "fuse": (LAYER, ["linalg-generalize-named-ops", "linalg-fuse-elementwise-ops", *TO_LOOPS]),
    "pack": (LAYER, ["linalg-block-pack-matmul{block-factors=8,8,32}", *TO_LOOPS]),
    "split a matmul's sum": (
        LAYER,
        [schedule("linalg.matmul", "split_reduction %op {split_factor = 8}", 4), *TO_LOOPS],
    ),
    "split a long sum": (
        SUM,
        [schedule("linalg.dot", "split_reduction %op {split_factor = 32}", 4), *TO_LOOPS],
    ),
    "tile a long sum": (
        SUM,
        [schedule("linalg.dot", "tile_reduction_using_for %op by tile_sizes = [64]", 4), *TO_LOOPS],
    ),
    "vectorise a sum in loops": (
        LOOPS,
        [
            "affine-super-vectorize{virtual-vector-size=16 test-fastest-varying=0 vectorize-reductions=true}",
            "lower-affine",
        ],
    ),
    "unroll and jam": (LOOPS, ["func.func(affine-loop-unroll-jam{unroll-jam-factor=4})", "lower-affine"]),
    "decompose softmax": (
        SOFTMAX,
        [schedule("linalg.softmax", "decompose_interface %op"), "linalg-fuse-elementwise-ops", *TO_LOOPS],
    ),
}


def triage(name: str, type_: str, seed: int = 0) -> wb.Case:
    module, pipeline = VARIATIONS[name]
    return wb.triage(module.replace("T", type_), pipeline, seed=seed)


def main(seed: int = 0) -> None:
    verdicts = []
    for name, type_ in product(VARIATIONS, TYPES):
        case = triage(name, type_, seed)
        verdicts.append(case.finding.verdict)
        print(
            f"{name:<26} {type_:<5} {case.finding.verdict}: {case.finding.summary}",
            *case.finding.unchecked,
            flush=True,
        )
    print(f"{verdicts.count('ok')} of {len(verdicts)} sound variations are ok.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

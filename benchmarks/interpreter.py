"""The interpreter's CPU time, against plain Python on scalar loops, and on ResNet-18.

It also shows what it costs to run out of steps, for each kind of work.
"""

import time
from pathlib import Path

import numpy as np

from tests.support import arrays, snapshot
from workbench.execute.interpreter import interpret

RESNET = Path(__file__).parent / "data" / "resnet18.mlir"
SIZE = 48
MATMUL = f"""func.func @main(%a: memref<{SIZE}x{SIZE}xf32>, %c: memref<{SIZE}x{SIZE}xf32>) {{
  affine.for %i = 0 to {SIZE} {{ affine.for %j = 0 to {SIZE} {{ affine.for %k = 0 to {SIZE} {{
    %x = affine.load %a[%i, %k] : memref<{SIZE}x{SIZE}xf32>
    %y = affine.load %a[%k, %j] : memref<{SIZE}x{SIZE}xf32>
    %z = affine.load %c[%i, %j] : memref<{SIZE}x{SIZE}xf32>
    %p = arith.mulf %x, %y : f32
    %s = arith.addf %z, %p : f32
    affine.store %s, %c[%i, %j] : memref<{SIZE}x{SIZE}xf32>
  }} }} }}
  return
}}"""
ENDLESS = """llvm.mlir.global @g(dense<1.0> : tensor<64xf32>) : !llvm.array<64 x f32>
func.func @main(%m: memref<8x8xf32>, %t: tensor<8x8xf32>, %x: f32, %i: index) {
  cf.br ^again
^again:
  BODY
  cf.br ^again
}"""
M, T = "memref<8x8xf32>", "tensor<8x8xf32>"
POINTER = """%g = llvm.mlir.addressof @g : !llvm.ptr
%k = arith.index_cast %i : index to i64
%p = llvm.getelementptr inbounds %g[%k] : (!llvm.ptr, i64) -> !llvm.ptr, vector<8xf32>"""
WORK = {
    "scalars": f"%v = memref.load %m[%i, %i] : {M}\n %w = arith.addf %v, %x : f32\n memref.store %w, %m[%i, %i] : {M}",
    "rare scalars": "%v = math.atan %x : f32\n %n = index.sub %i, %i\n %k = arith.fptosi %x : f32 to i8",
    "affine": "%k = affine.apply affine_map<(i) -> (i * 4 + i mod 3)>(%i)\n affine.for %j = 0 to 1 {}",
    "allocation": f"%a = memref.alloc() : {M}\n memref.dealloc %a : {M}",
    "views": f"%s = memref.subview %m[%i, 0] [2, 8] [1, 1] : {M} to memref<2x8xf32, strided<[8, 1], offset: ?>>",
    "slices": f"%s = tensor.extract_slice %t[%i, 0] [1, 8] [1, 1] : {T} to tensor<8xf32>\n"
    f"%r = tensor.insert_slice %s into %t[0, %i] [8, 1] [1, 1] : tensor<8xf32> into {T}",
    "elements": f"%v = tensor.extract %t[%i, %i] : {T}\n %r = tensor.insert %v into %t[%i, %i] : {T}",
    "small linalg": f"%r = linalg.matmul ins(%t, %t : {T}, {T}) outs(%t : {T}) -> {T}",
    "vectors": f"%v = vector.transfer_read %m[%i, %i], %x : {M}, vector<4xf32>\n"
    f"%w = vector.fma %v, %v, %v : vector<4xf32>\n vector.transfer_write %w, %m[%i, %i] : vector<4xf32>, {M}",
    "parallel": f"affine.parallel (%j) = (0) to (8) {{ affine.store %x, %m[%j, %j] : {M} }}",
    "LLVM scalars": f"{POINTER}\n %v = llvm.load %p : !llvm.ptr -> f32\n llvm.store %v, %p : f32, !llvm.ptr",
    "LLVM vectors": f"{POINTER}\n %v = llvm.load %p : !llvm.ptr -> vector<8xf32>\n"
    "%w = llvm.shufflevector %v, %v [1, 0, 3, 2, 5, 4, 7, 6] : vector<8xf32>\n"
    "llvm.store %w, %p : vector<8xf32>, !llvm.ptr",
    "poison": f"%k = arith.constant 9 : index\n %v = tensor.extract %t[%k, %i] : {T}",
}


def timed(module, entry, inputs):
    ir = snapshot(module)
    assert ir.tree
    start = time.process_time()
    run = interpret(ir, entry, inputs)
    return run, time.process_time() - start


def plain_python(a):
    start = time.process_time()
    c = [[0.0] * SIZE for _ in a]
    for i in range(SIZE):
        for j in range(SIZE):
            for k in range(SIZE):
                c[i][j] += a[i][k] * a[k][j]
    return time.process_time() - start


def main():
    a = np.random.default_rng(0).random((SIZE, SIZE), np.float32)
    run, seconds = timed(MATMUL, "main", [a, np.zeros_like(a)])
    ratio = seconds / plain_python(a.tolist())
    print(
        f"scalar matmul: {run.status}, {6 * SIZE**3 / seconds / 1e6:.1f} M ops/s, {ratio:.0f} times plain Python"
    )
    for name, body in WORK.items():
        run, seconds = timed(
            ENDLESS.replace("BODY", body), "main", [a[:8, :8], a[:8, :8], np.array(0.5), np.array(1)]
        )
        print(f"endless {name}: {run.status} after {seconds:.2f} s")
    if RESNET.exists():
        inputs, (wanted,) = (arrays(RESNET.with_suffix(f".{side}.npz")) for side in ("in", "out"))
        run, seconds = timed(RESNET, "main", inputs)
        error = np.abs(run.results[0] - wanted).max() if run.results else run.reason
        print(f"ResNet-18: {run.status} in {seconds:.2f} s, largest difference from PyTorch {error}")


if __name__ == "__main__":
    main()

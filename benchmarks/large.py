"""Small modules that are large in one way: a long run, a large output, a log of many stages.

python -m benchmarks.large [SCALE] [ROW ...]    rows: loops output log; a SCALE of 10 makes each ten times as large
"""

import json
import sys
import tempfile
from pathlib import Path

from benchmarks.measuring import WORKBENCH, measure, row, size_row

#: A test as projects write them. affine-loop-fusion of MLIR 22 lets the second loop overwrite what the first reads.
LOOPS = """
func.func private @from_origin(%levels: memref<SIZExi32>) {
  %deltas = memref.alloc() : memref<SIZExi32>
  affine.for %a = 0 to SIZE {
    %origin = affine.load %levels[0] : memref<SIZExi32>
    %level = affine.load %levels[%a] : memref<SIZExi32>
    %delta = arith.subi %level, %origin : i32
    affine.store %delta, %deltas[%a] : memref<SIZExi32>
  }
  affine.for %b = 0 to SIZE {
    %delta = affine.load %deltas[%b] : memref<SIZExi32>
    affine.store %delta, %levels[%b] : memref<SIZExi32>
  }
  return
}
func.func @main() {
  %seven = arith.constant 7 : i32
  %levels = memref.alloc() : memref<SIZExi32>
  affine.for %i = 0 to SIZE {
    %n = arith.index_cast %i : index to i32
    %level = arith.xori %n, %seven : i32
    affine.store %level, %levels[%i] : memref<SIZExi32>
  }
  func.call @from_origin(%levels) : (memref<SIZExi32>) -> ()
  %total = affine.for %i = 0 to SIZE iter_args(%sum = %seven) -> i32 {
    %level = affine.load %levels[%i] : memref<SIZExi32>
    %next = arith.addi %sum, %level : i32
    affine.yield %next : i32
  }
  vector.print %total : i32
  return
}"""
TO_LLVM = "lower-affine,convert-scf-to-cf,convert-vector-to-llvm,convert-to-llvm,reconcile-unrealized-casts"

OUTER_PRODUCT = """
func.func @main(%a: tensor<SIZExf32>, %b: tensor<5000xf32>) -> tensor<SIZEx5000xf32> {
  %empty = tensor.empty() : tensor<SIZEx5000xf32>
  %product = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (j)>, affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%a, %b : tensor<SIZExf32>, tensor<5000xf32>) outs(%empty : tensor<SIZEx5000xf32>) {
  ^bb0(%x: f32, %y: f32, %unused: f32):
    %z = arith.mulf %x, %y : f32
    linalg.yield %z : f32
  } -> tensor<SIZEx5000xf32>
  return %product : tensor<SIZEx5000xf32>
}"""
BUFFERIZE = (
    "one-shot-bufferize{bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map}"
)


def loops(folder: Path, scale: float) -> None:
    module, lowered = folder / "loops.mlir", folder / "lowered.mlir"
    size = int(2_500_000 * scale)
    module.write_text(LOOPS.replace("SIZE", str(size)))
    pipeline = f"builtin.module(func.func(canonicalize,cse,affine-loop-fusion,canonicalize),{TO_LLVM})"
    library = "--shared-libs=/usr/lib/llvm-22/lib/libmlir_c_runner_utils.so.22.1"
    once = min(
        measure(["mlir-opt-22", module, f"--pass-pipeline={pipeline}", "-o", lowered])
        + measure(["mlir-runner-22", lowered, "--entry-point-result=void", library])
        for _ in range(3)
    )
    command = [*WORKBENCH, "triage", module, "-p", pipeline, "--opt", "mlir-opt-22", "--json"]
    ours = min(measure(command, expect=1) for _ in range(2))
    found = json.loads(ours.stdout)
    assert found["culprit"]["pass"] == "affine-loop-fusion", ours.stdout
    assert "affine.load" in [op["name"] for op in found["ops"]], ours.stdout
    row(f"fault in {4 * size:,} loop steps", ours, "mlir-opt-22 and mlir-runner-22", once)


def output(folder: Path, scale: float) -> None:
    module, limit = folder / "product.mlir", int(2000 * scale)
    module.write_text(OUTER_PRODUCT.replace("SIZE", str(int(5000 * scale))))
    pipeline = f"{BUFFERIZE},convert-linalg-to-loops,{TO_LLVM}"
    ours = measure([*WORKBENCH, "triage", module, "-p", pipeline, "--memory", limit], memory=True)
    size_row(f"an output of {100 * scale:g} MB, in {ours.cpu:.0f} CPU s", ours.megabytes, "--memory", limit)


def log(folder: Path, scale: float) -> None:
    """Each stage differs from all others, in the order of its forty additions."""
    path, count = folder / "dump.log", int(10_000 * scale)
    with path.open("w") as file:
        for stage in range(count):
            code = stage ^ (stage >> 1)
            operands = [(f"%{n - 1}" if n else "%arg0", "%arg0") for n in range(40)]
            lines = (
                f"    %{n} = arith.addi {', '.join(pair[:: -1 if code >> n - 1 & 1 else 1] if n else pair)} : i32\n"
                for n, pair in enumerate(operands)
            )
            file.write(
                f"// -----// IR Dump {'After' if stage else 'Before'} Canonicalizer (canonicalize) //----- //\n"
                f"module {{\n  func.func @main(%arg0: i32) -> i32 {{\n{''.join(lines)}    return %39 : i32\n  }}\n}}\n\n"
            )
    command = [*WORKBENCH, "triage", path]
    alone = measure(command)
    row(
        f"report of {count:,} stages",
        measure([*command, "--report", folder / "report.html"]),
        "its triage",
        alone,
    )


ROWS = {"loops": loops, "output": output, "log": log}

if __name__ == "__main__":
    factor = next((float(word) for word in sys.argv[1:] if word not in ROWS), 1)
    for chosen in [word for word in sys.argv[1:] if word in ROWS] or ROWS:
        with tempfile.TemporaryDirectory() as name:
            ROWS[chosen](Path(name), factor)

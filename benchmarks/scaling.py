"""Time and memory of a triage at ten times the ops, the passes and the weights. Each should grow at most tenfold.

python -m benchmarks.scaling
"""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.measuring import WORKBENCH, measure

OPS, PASSES, WEIGHTS = 2_000, 40, 1 << 20


def module(ops: int, weights: int) -> str:
    data = np.random.default_rng(0).integers(0, 100, weights, np.int32).tobytes().hex()
    chain = "".join(
        f"  %v{n + 1} = arith.{('addi', 'xori', 'subi')[n % 3]} %v{n}, %v{n // 2} : i32\n" for n in range(ops)
    )
    return (
        f"func.func @main(%i: index) -> i32 {{\n  %w = arith.constant dense_resource<w> : tensor<{weights}xi32>\n"
        f"  %v0 = tensor.extract %w[%i] : tensor<{weights}xi32>\n{chain}  return %v{ops} : i32\n}}\n"
        f'{{-# dialect_resources: {{ builtin: {{ w: "0x04000000{data}" }} }} #-}}\n'
    )


def triage(ops: int, passes: int, weights: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "in.mlir").write_text(module(ops, weights))
        np.savez(folder / "in.npz", np.int64(5))
        pipeline = ",".join(["cse"] * (passes - 2) + ["one-shot-bufferize", "convert-to-llvm"])
        done = measure(
            [*WORKBENCH, "triage", folder / "in.mlir", "-p", pipeline, "--inputs", folder / "in.npz"],
            memory=True,
        )
        return done.seconds, done.megabytes


def main() -> None:
    seconds, megabytes = triage(OPS, PASSES, WEIGHTS)
    print(
        f"{OPS} ops, {PASSES} passes, {4 * WEIGHTS >> 20} MiB of weights: {seconds:.1f} s, {megabytes:.0f} MB"
    )
    for name, sizes in {"ops": (10, 1, 1), "passes": (1, 10, 1), "weights": (1, 1, 10)}.items():
        more_seconds, more_megabytes = triage(OPS * sizes[0], PASSES * sizes[1], WEIGHTS * sizes[2])
        print(
            f"ten times the {name}: time x{more_seconds / seconds:.1f}, memory x{more_megabytes / megabytes:.1f}",
            flush=True,
        )


if __name__ == "__main__":
    main()

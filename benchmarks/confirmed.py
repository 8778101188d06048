"""Faults that sweeps found in IREE, run before and after their pass with no part of the workbench.

Each function takes buffers of f32, which start as 1, 2, 3 and so on, and leaves its result in the last.
"""

import re
import subprocess
import sys

import numpy as np

from tests.support import ROOT, program, runner_libraries

FAULTS = ROOT / "tests/dialects/programs/iree_faults"
TO_LOOPS = (
    "func.func(iree-linalg-ext-decompose-im2col{unroll=false},iree-codegen-iree-comprehensive-bufferize,"
    "iree-linalg-ext-to-loops)"
)
TO_LLVM = (
    "scf-forall-to-for,convert-linalg-to-loops,func.func(lower-vector-mask,convert-vector-to-scf{full-unroll}),"
    "expand-strided-metadata,affine-expand-index-ops,lower-affine,convert-scf-to-cf,convert-vector-to-llvm,"
    "convert-to-llvm,reconcile-unrealized-casts"
)

#: Where IREE would run the code, which upstream's tools cannot read.
PLACES = re.compile(r"\{mapping = .*\}|attributes \{hal.executable.target = .*>\}")


def piped(text: str, tool: str, *flags: str) -> str:
    command = [program(tool), *flags]
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def through(text: str, tool: str, passes: str) -> str:
    return piped(text, tool, f"--pass-pipeline=builtin.module({passes})", "--mlir-print-local-scope")


def caller(text: str) -> str:
    shapes = re.findall(r"memref<([\dx]+)xf32>", text.partition("@f(")[2].partition(")")[0])
    types, data, body = [f"memref<{shape}xf32>" for shape in shapes], [], []
    for at, (shape, type_) in enumerate(zip(shapes, types, strict=True)):
        start = np.ones([*map(int, shape.split("x"))])
        data.append(f"memref.global @g{at} : {type_} = dense<{start.cumsum().reshape(start.shape).tolist()}>")
        body.append(f"%a{at} = memref.get_global @g{at} : {type_}")
    body += [
        f"call @f({', '.join(f'%a{at}' for at in range(len(types)))}) : ({', '.join(types)}) -> ()",
        f"%any = memref.cast %a{len(types) - 1} : {types[-1]} to memref<*xf32>",
        "call @printMemrefF32(%any) : (memref<*xf32>) -> ()",
    ]
    printer = "func.func private @printMemrefF32(memref<*xf32>)"
    return "\n".join([*data, printer, "func.func @main() {", *body, "return }"])


def result(module: str) -> list[str]:
    loops = PLACES.sub("", through(module, "iree-opt", TO_LOOPS))
    lowered = through(loops.rstrip().removesuffix("}") + caller(module) + "}", "mlir-opt-22", TO_LLVM)
    printed = piped(lowered, "mlir-runner-22", "-entry-point-result=void", runner_libraries())
    return re.findall(r"[^][,\s]+", printed.partition("data =")[2])


if __name__ == "__main__":
    unconfirmed = []
    for path in sorted(FAULTS.glob("*.mlir")):
        text = path.read_text()
        passes = text.partition("builtin.module(")[2].partition(")'")[0]
        before, after = result(text), result(through(text, "iree-opt", passes))
        print(f"{path.stem}: {' '.join(before)} before {passes}, {' '.join(after)} after it")
        unconfirmed += [path.stem] * (before == after)
    sys.exit(f"The same before and after: {', '.join(unconfirmed)}" if unconfirmed else 0)

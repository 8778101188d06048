"""`workbench check`: its time on small executable tests against their own RUN lines, and sweeps of real suites.

python -m benchmarks.suites
python -m benchmarks.suites --torch-mlir CHECKOUT --stablehlo CHECKOUT --iree CHECKOUT --out FOLDER
"""

import argparse
import contextlib
import ctypes
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.support import program, runner_libraries

#: The binary for each project's tests, and the folders that hold those of its passes.
SUITES = {
    "torch-mlir": ("torch-mlir-opt", ["test/Conversion", "test/Dialect"]),
    "stablehlo": ("torch-mlir-opt", ["stablehlo/tests/transforms", "stablehlo/conversions"]),
    "iree": (
        "iree-opt",
        [
            f"compiler/src/iree/compiler/{folder}/test"
            for folder in ("GlobalOptimization", "Preprocessing/Common", "DispatchCreation")
        ],
    ),
    "iree-dialects": (
        "iree-opt",
        [
            "compiler/plugins/input",
            *(f"compiler/src/iree/compiler/Dialect/{name}" for name in ("Flow", "Util", "LinalgExt")),
        ],
    ),
    "iree-codegen": ("iree-opt", ["compiler/src/iree/compiler/Codegen/Common"]),
}
PR_SET_CHILD_SUBREAPER = 36
LOWERING = (
    "--one-shot-bufferize=bufferize-function-boundaries --convert-linalg-to-loops --convert-vector-to-scf "
    "--expand-strided-metadata --lower-affine --convert-scf-to-cf --convert-to-llvm --reconcile-unrealized-casts"
)
FIRST_PASSES = (
    "--canonicalize",
    "--linalg-generalize-named-ops --linalg-fuse-elementwise-ops",
    "--inline --cse",
)
KERNELS = (
    "%y = linalg.matmul ins(%x, %x : T, T) outs(%x : T) -> T",
    "%y = linalg.transpose ins(%x : T) outs(%e : T) permutation = [1, 0]",
    "%s = linalg.mul ins(%x, %x : T, T) outs(%e : T) -> T\n%y = linalg.add ins(%s, %x : T, T) outs(%e : T) -> T",
    "%s = tensor.extract_slice %x[0, 0] [2, 2] [1, 1] : T to tensor<2x2xf32>\n"
    "%y = tensor.insert_slice %s into %x[1, 1] [2, 2] [1, 1] : tensor<2x2xf32> into T",
)
PROGRAM = """func.func private @printMemrefF32(tensor<*xf32>)
func.func @main() {{
  %x = arith.constant dense<{values}> : T
  %e = tensor.empty() : T
  {kernel}
  %u = tensor.cast %y : T to tensor<*xf32>
  call @printMemrefF32(%u) : (tensor<*xf32>) -> ()
  return
}}
"""


def cpu_seconds(command: list[str] | str) -> tuple[float, str]:
    """Of the command and all that it starts. Orphans, such as fork servers, come to this process to be counted."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    before, environment = sum(os.times()[2:4]), os.environ | {"WORKBENCH_CACHE_MB": "0"}
    done = subprocess.run(command, shell=isinstance(command, str), stdout=subprocess.PIPE, env=environment)
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
    return sum(os.times()[2:4]) - before, done.stdout.decode()


def check(*arguments: object) -> tuple[float, dict]:
    seconds, printed = cpu_seconds(
        [sys.executable, "-m", "workbench", "check", "--json", *map(str, arguments)]
    )
    return seconds, json.loads(printed)


def executable_tests() -> None:
    opt, runner = program("mlir-opt-22"), program("mlir-runner-22")
    libraries = runner_libraries()
    with tempfile.TemporaryDirectory() as folder:
        commands = []
        for size in (4, 8):
            values = [[(row * 7 + column * 3) % 11 / 4 for column in range(size)] for row in range(size)]
            for kernel in KERNELS:
                for passes in FIRST_PASSES:
                    path = Path(folder, f"{len(commands)}.mlir")
                    run = f"{opt} %s {passes} {LOWERING} | {runner} -e main -entry-point-result=void {libraries}"
                    text = PROGRAM.format(values=values, kernel=kernel).replace(
                        "T", f"tensor<{size}x{size}xf32>"
                    )
                    path.write_text(f"// RUN: {run}\n{text}")
                    commands.append(run.replace("%s", str(path)))
        own, printed = cpu_seconds(" && ".join(commands))
        assert printed.count("Unranked Memref") == len(commands)
        seconds, found = check(folder, "--opt", opt, "-j1")
    print(f"{len(commands)} executable tests: {found['summary']}")
    print(f"  their RUN lines {own:.1f} CPU s, the sweep {seconds:.1f}: {seconds / own:.1f} times")


def sweep(name: str, checkout: Path, out: Path | None, jobs: int | None) -> None:
    tool, folders = SUITES[name]
    files = ["--html", out / name] if out else []
    files += [f"-j{jobs}"] * bool(jobs)
    seconds, found = check(*(checkout / folder for folder in folders), "--opt", program(tool), *files)
    if out:
        (out / f"{name}.json").write_text(json.dumps(found, indent=1))
    functions = sum(test["function"] is not None for test in found["tests"])
    blockers = Counter(test["blocker"] for test in found["tests"] if test["blocker"])
    print(f"{name}: {functions} functions in {seconds:.0f} CPU s. {found['summary']}")
    print(f"  in the way: {', '.join(f'{op} ({count})' for op, count in blockers.most_common(8))}")
    print(
        "".join(f"  {each['cause']} ({len(each['tests'])})\n" for each in found["causes"]), end="", flush=True
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for suite in SUITES:
        parser.add_argument(f"--{suite}", dest=suite, type=Path, metavar="CHECKOUT")
    parser.add_argument("--out", type=Path, metavar="FOLDER", help="for the JSON, reports and bundles")
    parser.add_argument("-j", "--jobs", type=int)
    given = vars(parser.parse_args())
    if not any(given[suite] for suite in SUITES):
        executable_tests()
    for suite in filter(given.get, SUITES):
        sweep(suite, given[suite], given["out"], given["jobs"])

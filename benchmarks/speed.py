"""The main jobs on ResNet-18, each beside its baseline. Every job is a fresh process with an empty cache.

python -m benchmarks.speed [ROW ...]    rows: start trace triage bundle

It needs `benchmarks/data/resnet18.*`, which `benchmarks/export_models.py benchmarks/data resnet18` writes.
"""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.planting import wrong_ops
from tests.support import DATA, ROOT, trace
from workbench.toolchain.pipeline.syntax import print_pipeline

MODEL = ROOT / "benchmarks/data/resnet18.mlir"
INPUTS = MODEL.with_suffix(".in.npz")
PIPELINE = DATA / "models/cpu.pipeline"
WORKBENCH = [sys.executable, "-m", "workbench"]
#: The fault goes in after this many passes: the middle of the pipeline, and late in it.
MIDDLE, LATE = 21, 39

#: What one writes without the workbench: compile an LLVM-dialect module, weights and all, and call it.
PLAIN_JIT = """
import ctypes, sys
import numpy as np
from torch_mlir import ir, runtime
from torch_mlir.execution_engine import ExecutionEngine

with ir.Context():
    module = ir.Module.parse(open(sys.argv[1]).read())
    engine = ExecutionEngine(module, opt_level=1, shared_libs=["/usr/lib/llvm-22/lib/libmlir_c_runner_utils.so.22.1"])
    result = runtime.make_nd_memref_descriptor(2, ctypes.c_float)()
    argument = runtime.get_ranked_memref_descriptor(x := np.load(sys.argv[2])["arr_0"])
    engine.invoke("main", *(ctypes.pointer(ctypes.pointer(each)) for each in (result, argument)))
    expected = np.load(sys.argv[2].replace(".in.", ".out."))["arr_0"]
    assert np.allclose(runtime.ranked_memref_to_numpy(ctypes.pointer(result)), expected, atol=1e-4)
"""


@dataclass(frozen=True)
class Measured:
    seconds: float
    #: The peak of the process and all its workers together; pages that they share count once.
    megabytes: float
    stdout: str


def measure(argv: list, cache: Path | None = None, expect: int = 0, memory: bool = False) -> Measured:
    with (
        tempfile.TemporaryDirectory() as folder,
        open(f"{folder}/out", "w+") as out,
        open(f"{folder}/err", "w+b") as err,
    ):
        environment = {**os.environ, "WORKBENCH_CACHE": str(cache or folder)}
        start, peak = time.perf_counter(), 0
        process = subprocess.Popen(list(map(str, argv)), stdout=out, stderr=err, env=environment)
        while memory and process.poll() is None:
            with contextlib.suppress(psutil.Error):
                top = psutil.Process(process.pid)
                peak = max(
                    peak, sum(each.memory_full_info().pss for each in (top, *top.children(recursive=True)))
                )
            time.sleep(0.02)
        code = process.wait()
        seconds = time.perf_counter() - start
        out.seek(0), err.seek(0)
        assert code == expect, (argv[:5], code, err.read(2000), out.read(2000))
        return Measured(seconds, peak / 1e6, out.read())


def row(job: str, ours: float, baseline: str, theirs: float, unit: str = "s") -> None:
    print(f"{job}: {ours:.2f} {unit}; {baseline}: {theirs:.2f} {unit}; ratio {ours / theirs:.2f}", flush=True)


def opt(pipeline: str, *flags: object) -> list:
    return ["mlir-opt-22", MODEL, f"--pass-pipeline={' '.join(pipeline.split())}", *flags]


def start() -> None:
    def best(*argv: str) -> float:
        return min(measure([sys.executable, *argv]).seconds for _ in range(7))

    numpy = best("-c", "import numpy")
    row("import workbench", best("-c", "import workbench"), "import numpy", numpy)
    row("workbench --help", best("-m", "workbench", "--help"), "import numpy", numpy)


def tracing() -> None:
    command = [*WORKBENCH, "trace", MODEL, "--pipeline", PIPELINE]
    dump = opt(PIPELINE.read_text(), "--mlir-print-ir-after-all", "-o", os.devnull)
    lean = [
        "--mlir-print-ir-after-change",
        "--mlir-print-local-scope",
        "--mlir-elide-elementsattrs-if-larger=16",
    ]
    # In turns, so that a slow minute of the machine hits all three.
    rounds = [[measure(each).seconds for each in (command, dump + lean, dump)] for _ in range(3)]
    ours, lean_dump, full_dump = map(min, zip(*rounds, strict=True))
    row("trace", ours, "--mlir-print-ir-after-all", full_dump)
    row("trace", ours, "after-change, local, elided", lean_dump)
    print(f"trace: peak memory {measure(command, memory=True).megabytes:.0f} MB", flush=True)


def triaging() -> None:
    stages = trace(MODEL, PIPELINE)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def triage(after: int, which: int | None, cache: str) -> float:
            """`which` picks the addition to spoil. With None, the pass leaves all as it is."""
            plants = [p for p in wrong_ops(stages.stages[after].ir.tree) if "sub" in p.argument]
            code = "def planted(module): pass" if which is None else plants[which].as_pass().code
            (folder / "planted.py").write_text(code)
            steps = [
                *map(str, stages.passes[:after]),
                "python{file=planted.py function=planted}",
                *map(str, stages.passes[after:]),
            ]
            (folder / "planted.pipeline").write_text(f"builtin.module({','.join(steps)})")
            command = [
                *WORKBENCH,
                "triage",
                MODEL,
                "-p",
                folder / "planted.pipeline",
                "--inputs",
                INPUTS,
                "--json",
            ]
            done = measure(command, folder / cache, expect=int(which is not None))
            culprit = json.loads(done.stdout)["culprit"]
            assert which is None or culprit["stage"] == after + 1, done.stdout[:2000]
            return done.seconds

        def compile_and_run(split: int) -> float:
            """One run of mlir-opt-22 up to a stage, one from there down to LLVM, and the JIT."""
            stage, lowered = folder / "stage.mlir", folder / "lowered.mlir"
            rest = print_pipeline(stages.passes[split:]).replace(
                "(", "(func.func(llvm-request-c-wrappers),", 1
            )
            second = opt(rest, "-o", lowered)
            first = measure(opt(print_pipeline(stages.passes[:split]), "-o", stage)).seconds if split else 0
            second[1] = stage if split else MODEL
            return (
                first
                + measure(second).seconds
                + measure([sys.executable, "-c", PLAIN_JIT, lowered, INPUTS]).seconds
            )

        ours, once = triage(MIDDLE, 0, "middle"), compile_and_run(0)
        row("triage of a planted miscompile", ours, "one compile and run", once)
        first = triage(LATE, 0, "late")
        row("rerun after mending a late pass", triage(LATE, None, "late"), "the first run", first)
        row("rerun with another fault in that pass", triage(LATE, -1, "late"), "the first run", first)
        changed = [stage.index for stage in stages.stages[1 : MIDDLE + 1] if stage.changed]
        # The planted stage costs what the one before it does, and mlir-opt cannot run a Python pass.
        script = once + sum(compile_and_run(split) for split in [*changed, MIDDLE])
        row("triage of a planted miscompile", ours, f"a script on {len(changed) + 2} stages", script)


def bundle() -> None:
    with tempfile.TemporaryDirectory() as name:
        saved, bytecode = Path(name) / "case.zip", Path(name) / "model.mlirbc"
        measure([*WORKBENCH, "triage", MODEL, "--pipeline", PIPELINE, "--inputs", INPUTS, "--save", saved])
        measure(["mlir-opt-22", MODEL, "--emit-bytecode", "-o", bytecode])
        row(
            "bundle", saved.stat().st_size / 1e6, "the input as bytecode", bytecode.stat().st_size / 1e6, "MB"
        )


ROWS = {"start": start, "trace": tracing, "bundle": bundle, "triage": triaging}

if __name__ == "__main__":
    if not MODEL.exists():
        sys.exit(__doc__)
    for chosen in sys.argv[1:] or ROWS:
        ROWS[chosen]()

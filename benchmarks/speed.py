"""The main jobs on real models, each beside its baseline. Every job is a fresh process with an empty cache.

python -m benchmarks.speed [ROW ...]    rows: start trace bundle triage rerun gpt2

It needs what `benchmarks/export_models.py benchmarks/data resnet18 distilgpt2` writes.
"""

import json
import os
import sys
import tempfile
from functools import cache
from pathlib import Path

from benchmarks.measuring import WORKBENCH, Measured, measure, row, size_row
from benchmarks.planting import wrong_ops
from tests.support import DATA, ROOT, trace
from workbench.frontends.pipelines import TO_LLVM
from workbench.toolchain.pipeline.syntax import print_pipeline

MODEL, GPT2 = ROOT / "benchmarks/data/resnet18.mlir", ROOT / "benchmarks/data/distilgpt2.mlirbc"
PIPELINE = DATA / "models/cpu.pipeline"
#: The fault goes in after this many passes: the middle of the pipeline, and late in it.
MIDDLE, LATE = 21, 39

#: What one writes without the workbench: compile a module, weights and all, and call it. It may lower it first.
PLAIN_JIT = """
import ctypes, sys
import numpy as np
from torch_mlir import ir, runtime
from torch_mlir.execution_engine import ExecutionEngine
from torch_mlir.passmanager import PassManager
from workbench.toolchain.worker.wheel import load_dialects

with ir.Context() as context:
    load_dialects(context)
    module = ir.Module.parse(open(sys.argv[1], "rb").read())
    for pipeline in sys.argv[3:]:
        PassManager.parse(pipeline).run(module.operation)
    engine = ExecutionEngine(module, opt_level=1, shared_libs=["/usr/lib/llvm-22/lib/libmlir_c_runner_utils.so.22.1"])
    expected = np.load(sys.argv[2].replace(".in.", ".out."))["arr_0"]
    result = runtime.make_nd_memref_descriptor(expected.ndim, ctypes.c_float)()
    argument = runtime.get_ranked_memref_descriptor(x := np.load(sys.argv[2])["arr_0"])
    engine.invoke("main", *(ctypes.pointer(ctypes.pointer(each)) for each in (result, argument)))
    assert np.allclose(runtime.ranked_memref_to_numpy(ctypes.pointer(result)), expected, atol=1e-3)
"""

traced = cache(lambda model: trace(model, TO_LLVM if model == GPT2 else PIPELINE))


def inputs(model: Path) -> Path:
    return model.with_suffix(".in.npz")


def opt(module: Path, pipeline: str, *flags: object) -> list:
    return ["mlir-opt-22", module, f"--pass-pipeline={' '.join(pipeline.split())}", *flags]


def with_wrappers(model: Path, split: int) -> str:
    """The passes from a stage on, for a caller in Python."""
    return print_pipeline(traced(model).passes[split:]).replace(
        "(", "(func.func(llvm-request-c-wrappers),", 1
    )


def planted(folder: Path, model: Path, after: int, sound: bool = False, memory: bool = False) -> Measured:
    """A triage in which a pass turns the first addition into a subtraction, unless it is `sound`."""
    stages = traced(model)
    plant = next(each for each in wrong_ops(stages.stages[after].ir.tree) if "sub" in each.argument)
    (folder / "planted.py").write_text("def planted(module): pass" if sound else plant.as_pass().code)
    steps = [*map(str, stages.passes)]
    steps.insert(after, "python{file=planted.py function=planted}")
    (folder / "planted.pipeline").write_text(f"builtin.module({','.join(steps)})")
    command = [
        *WORKBENCH,
        "triage",
        model,
        "-p",
        folder / "planted.pipeline",
        "--inputs",
        inputs(model),
        "--json",
    ]
    done = measure(command, folder / "cache", expect=int(not sound), memory=memory)
    found = json.loads(done.stdout)
    assert sound or (found["culprit"]["stage"] == after + 1 and "sub" in found["ops"][0]["name"]), (
        done.stdout[:2000]
    )
    return done


def start(_: Path) -> None:
    def best(*argv: str) -> Measured:
        return min(measure([sys.executable, *argv]) for _ in range(7))

    numpy = best("-c", "import numpy")
    row("import workbench", best("-c", "import workbench"), "import numpy", numpy)
    row("workbench --help", best("-m", "workbench", "--help"), "import numpy", numpy)
    case = DATA / "cases/negative-base-power.mlir"
    small = best("-m", "workbench", "triage", case, "-p", "canonicalize,convert-math-to-llvm")
    row("triage of three ops", small, "import numpy", numpy)


def tracing(_: Path) -> None:
    command = [*WORKBENCH, "trace", MODEL, "--pipeline", PIPELINE]
    lean = [
        "--mlir-print-ir-after-all",
        "--mlir-print-ir-after-change",
        "--mlir-print-local-scope",
        "--mlir-elide-elementsattrs-if-larger=16",
    ]
    dump = opt(MODEL, PIPELINE.read_text(), *lean, "-o", os.devnull)
    # In turns, so that a slow minute of the machine hits both.
    ours, theirs = map(min, zip(*[(measure(command), measure(dump)) for _ in range(3)], strict=True))
    row("trace", ours, "after-change, local, elided", theirs)
    print(f"trace: peak memory {measure(command, memory=True).megabytes:.0f} MB", flush=True)


def triaging(folder: Path) -> None:
    def compile_and_run(split: int) -> Measured:
        """One run of mlir-opt-22 up to a stage, one from there down to LLVM, and the JIT."""
        stage, lowered = folder / "stage.mlir", folder / "lowered.mlir"
        first = opt(MODEL, print_pipeline(traced(MODEL).passes[:split]), "-o", stage)
        return (
            (measure(first) if split else Measured(0, 0))
            + measure(opt(stage if split else MODEL, with_wrappers(MODEL, split), "-o", lowered))
            + measure([sys.executable, "-c", PLAIN_JIT, lowered, inputs(MODEL)])
        )

    ours, once = planted(folder, MODEL, MIDDLE), compile_and_run(0)
    row("planted fault", ours, "one compile and run", once)
    # mlir-opt cannot run a Python pass, so the script takes the path to the fault through the sound stages.
    script, right, wrong, runs = once, 0, len(traced(MODEL).passes) + 1, 1
    while wrong - right > 1:
        middle = (right + wrong) // 2
        script, runs = script + compile_and_run(middle - (middle > MIDDLE)), runs + 1
        right, wrong = (right, middle) if middle > MIDDLE else (middle, wrong)
    row("planted fault", ours, f"a script that bisects in {runs} runs", script)


def rerun(folder: Path) -> None:
    first = planted(folder, MODEL, LATE)
    row("rerun after mending a late pass", planted(folder, MODEL, LATE, sound=True), "the first run", first)


def gpt2(folder: Path) -> None:
    ours = planted(folder, GPT2, len(traced(GPT2).passes) // 2, memory=True)
    once = measure([sys.executable, "-c", PLAIN_JIT, GPT2, inputs(GPT2), with_wrappers(GPT2, 0)], memory=True)
    row("planted fault in DistilGPT2", ours, "one compile and run", once)
    size_row("its memory", ours.megabytes, "the weights", GPT2.stat().st_size / 1e6)
    size_row("its memory", ours.megabytes, "one compile and run", once.megabytes)


def bundle(folder: Path) -> None:
    saved, bytecode = folder / "case.zip", folder / "model.mlirbc"
    measure([*WORKBENCH, "triage", MODEL, "--pipeline", PIPELINE, "--inputs", inputs(MODEL), "--save", saved])
    measure(["mlir-opt-22", MODEL, "--emit-bytecode", "-o", bytecode])
    size_row("bundle", saved.stat().st_size / 1e6, "the input as bytecode", bytecode.stat().st_size / 1e6)


ROWS = {"start": start, "trace": tracing, "bundle": bundle, "triage": triaging, "rerun": rerun, "gpt2": gpt2}

if __name__ == "__main__":
    if not MODEL.exists():
        sys.exit(__doc__)
    for chosen in sys.argv[1:] or ROWS:
        with tempfile.TemporaryDirectory() as name:
            ROWS[chosen](Path(name))

"""Runs each changed stage of the three models through each toolchain, and compares with PyTorch.

The baseline is one optimised compile and call of the last stage, without guards.
"""

import statistics
import time

import numpy as np

from tests.support import MODELS, arrays, conda_bindings, data_file, opt, trace
from workbench.execute.model import RunOptions
from workbench.execute.runner import Runner
from workbench.monitor import Monitor
from workbench.toolchain.choose import open_toolchain
from workbench.toolchain.model import ToolchainSpec


def measure(model: str, spec: ToolchainSpec) -> str:
    inputs, (expected,) = (arrays(data_file(f"models/{model}.{part}.npz")) for part in ("in", "out"))
    traced = trace(data_file(f"models/{model}.mlir"), data_file("models/cpu.pipeline"), spec)
    changed = [stage.index for stage in traced.stages if stage.changed]
    right, first, again = 0, [], []
    with Runner(traced, open_toolchain(spec), None, RunOptions(), Monitor()) as runner:
        for stage in changed:
            for seconds in (first, again):
                start = time.perf_counter()
                run = runner.run(stage, inputs)
                seconds.append(time.perf_counter() - start)
            if run.status == "ok" and np.allclose(run.results[0], expected, atol=1e-4):
                right += 1
            else:
                print(f"stage {stage}: {run.status} {run.reason or run.fault or 'with another result'}")
        timing = runner.time(changed[-1], inputs, warmup=0, repeats=1)
    baseline = timing.compile_seconds + sum(timing.seconds)
    cold, warm = statistics.median(first), statistics.median(again)
    figures = f"{right}/{len(changed)} | {cold:.2f} s | {warm:.3f} s | {cold / baseline:.2f}"
    return f"| {traced.toolchain} | {model} | {figures} |"


def main() -> None:
    print(
        "| toolchain | model | stages right | first run | next run | first run / baseline |\n"
        + "|---" * 6
        + "|"
    )
    for spec in (ToolchainSpec(), opt("mlir-opt-22"), opt("mlir-opt-19"), conda_bindings()):
        for model in MODELS:
            print(measure(model, spec), flush=True)


if __name__ == "__main__":
    main()

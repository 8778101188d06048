"""Peak memory and time to read the dump log of a large model, against only reading its lines.

The log of ResNet-18 takes 3.5 GB in the temporary folder while this runs.
"""

import argparse
import resource
import subprocess
import tempfile
import time
from pathlib import Path

from workbench.monitor import Monitor
from workbench.toolchain.model import Limits
from workbench.trace.log import read_log

ROOT = Path(__file__).parent.parent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, default=ROOT / "benchmarks/data/resnet18.mlir")
    parser.add_argument("--pipeline", type=Path, default=ROOT.parent / "shared/models/cpu.pipeline")
    parser.add_argument("--opt", default="mlir-opt-22")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "passes.log"
        pipeline = " ".join(given.pipeline.read_text().split())
        with log.open("wb") as stderr:
            command = [given.opt, given.model, f"--pass-pipeline={pipeline}", "--mlir-print-ir-after-all"]
            subprocess.run(command, stdout=subprocess.DEVNULL, stderr=stderr, check=True)
        start = time.process_time()
        with log.open("rb", buffering=1 << 20) as file:
            lines = sum(1 for _ in file)
        baseline = time.process_time() - start
        trace = read_log(log, None, Limits(), Monitor())
        seconds = time.process_time() - start - baseline
        size = log.stat().st_size
    complete = sum(bool(stage.ir and stage.ir.complete) for stage in trace.stages)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"log: {size / 1e9:.2f} GB, {lines} lines, {len(trace.passes)} dumps, {complete} complete stages")
    print(f"peak memory: {peak:.0f} MiB, {peak * 2**20 / size:.1%} of the log")
    print(f"CPU time: {seconds:.1f} s, {seconds / baseline:.1f} times that of reading the lines")


if __name__ == "__main__":
    main()

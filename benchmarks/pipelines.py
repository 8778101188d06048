"""Whether each registered pipeline of iree-opt can be traced, and ends as the binary's own run of it does."""

import re
import subprocess
import sys
import time
from dataclasses import replace

from tests.support import opt, trace
from workbench.errors import WorkbenchError
from workbench.toolchain.model import Pass
from workbench.toolchain.pipeline.syntax import print_pipeline

MODULE = """func.func @scaled(%x: tensor<4xf32>, %y: tensor<4xf32>) -> tensor<4xf32> {
  %product = arith.mulf %x, %y : tensor<4xf32>
  return %product : tensor<4xf32>
}
"""
TARGET = ("--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=vmvx")


def main() -> None:
    spec = replace(opt("iree-opt"), opt_args=TARGET)
    listing = subprocess.run([spec.opt, "--help"], capture_output=True, text=True).stdout
    section = re.search(r"^    Pass Pipelines:\n(.*?)^  -", listing, re.M | re.S)
    names = sys.argv[1:] or re.findall(r"^      --([\w-]+)", section[1], re.M)
    agreed = 0
    for name in names:
        own = subprocess.run([spec.opt, *TARGET, f"--{name}"], input=MODULE.encode(), capture_output=True)
        start = time.monotonic()
        try:
            result = trace(MODULE, name, spec)
        except WorkbenchError as error:
            # A pipeline that the binary refuses too, before it runs a pass, counts.
            agrees, how = own.returncode != 0, f"refused: {str(error)[:150]}"
        else:
            if own.returncode and not result.failed:  # As a flag, it is not nested in the ops that it is for.
                nested = Pass(name, anchor=result.passes[0].anchor)
                flag = f"--pass-pipeline={print_pipeline([nested])}"
                own = subprocess.run([spec.opt, *TARGET, flag], input=MODULE.encode(), capture_output=True)
            agrees = not result.gaps and bool(result.failed) == bool(own.returncode)
            end = f"{result.failed.status} in {result.failed.name}" if result.failed else "ok"
            how = f"{len(result.stages) - 1} {'dumps' if result.dumped else 'steps'}, {end} {' '.join(result.gaps)}"
        agreed += agrees
        print(
            f"{'  ' if agrees else '! '}{name}: exit {own.returncode}; {how} ({time.monotonic() - start:.1f} s)",
            flush=True,
        )
    print(f"{agreed} of {len(names)} end as the binary's own run does")
    if agreed < len(names):
        raise SystemExit(1)


if __name__ == "__main__":
    main()

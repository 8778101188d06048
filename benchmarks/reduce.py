"""The size and time of a reduction, beside mlir-reduce with a script that knows the same failure.

Each case is a real fault of tests/data/cases, in a module that also holds the attention model, and a fault
planted in that model itself. mlir-reduce gets the stage before the culprit and that one pass for free.
"""

import argparse
import json
import re
import resource
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

import workbench as wb
from workbench.localize.job.jobs import make_job
from workbench.localize.triage import run_job
from workbench.monitor import Monitor
from workbench.toolchain.pipeline.syntax import print_pipeline

DATA = Path(__file__).parent.parent / "tests/data"
OPT, REDUCE = "mlir-opt-22", "mlir-reduce-22"
CASES = (
    "insert-with-late-constant-sizes",
    "runtime-sized-scratch",
    "same-buffer-returned-twice",
    "crop-after-shape-inference",
    "flipped-boolean-table",
    "negative-base-power",
)
#: The most ops that the planted fault may be left with.
GOAL = 15


def planted_swap_operands(module):
    """Takes a subtraction for commutative."""

    def visit(op):
        if op.name == "arith.subf":
            op.operands[0], op.operands[1] = op.operands[1], op.operands[0]
        return ir.WalkResult.ADVANCE  # noqa: F821 (the worker supplies it)

    module.operation.walk(visit)


def planted() -> wb.Case:
    models = DATA / "models"
    pipeline = [
        "canonicalize,cse,func.func(linalg-generalize-named-ops)",
        planted_swap_operands,
        "canonicalize,cse",
    ]
    return wb.triage(models / "attention.mlir", pipeline, inputs=models / "attention.in.npz")


def real(name: str) -> wb.Case:
    """The small case alone would leave nothing to reduce."""
    entry = next(case for case in json.loads((DATA / "cases/cases.json").read_text()) if case["name"] == name)
    model = (DATA / "models/attention.mlir").read_text().replace("@main", "@attention")
    module = model.replace("module {\n", "module {\n" + (DATA / f"cases/{name}.mlir").read_text(), 1)
    aliases = re.compile(r"^#\w+ = .*\n", re.M)
    module = "".join(aliases.findall(module)) + aliases.sub("", module)
    return wb.triage(module, entry["pipeline"], opt=OPT, entry="main", inputs=DATA / f"cases/{name}.npz")


def op_count(case: wb.Case) -> int:
    return len(case.stages[0].tree.ops) - 1


def script(case: wb.Case, folder: Path) -> Path:
    """Exits 1 for a module that is still interesting, as mlir-reduce wants it."""
    stage = case.finding.culprit.stage
    pipeline = shlex.quote(print_pipeline([case.triage.trace.passes[stage - 1]]))
    run = f'{OPT} "$1" --pass-pipeline={pipeline} -o /dev/null'
    if case.finding.verdict == "crash":
        test = f"{run} 2>/dev/null; [ $? -gt 128 ]"
    elif case.finding.verdict == "verifier":
        error = next(d.message for d in case.stages[stage].diagnostics if d.severity == "error")
        test = f"{run} 2>&1 | grep -qF {shlex.quote(' '.join(error.split()[:4]))}"
    else:  # It has no way to run code, so the workbench is its judge, after two quick checks.
        inputs = folder / "inputs.npz"
        triage = f'{sys.executable} -m workbench triage "$1" -p {pipeline} --opt {OPT} --entry main --inputs {inputs}'
        changes = f'[ "$({OPT} "$1" --pass-pipeline={pipeline})" != "$({OPT} "$1")" ]'
        test = f"grep -q @main \"$1\" && {changes} && {triage} 2>&1 | grep -q '^{case.finding.verdict}:'"
    path = folder / "interesting.sh"
    path.write_text(f'#!/bin/sh\n{OPT} "$1" -o /dev/null 2>/dev/null || exit 0\n{test} && exit 1\nexit 0\n')
    path.chmod(0o755)
    return path


def upstream(case: wb.Case, name: str, seconds: float) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        module, result = folder / "input.mlir", folder / "result.mlir"
        module.write_text(case.stages[case.finding.culprit.stage - 1].source())
        shutil.copy(DATA / f"cases/{name}.npz", folder / "inputs.npz")
        test = script(case, folder)
        assert subprocess.run([test, module], capture_output=True).returncode == 1, (
            "the script misses the fault"
        )
        argv = [REDUCE, module, f"--reduction-tree=traversal-mode=0 test={test}", "-o", result]
        start, cpu = time.monotonic(), cpu_seconds()
        with subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            try:
                process.wait(seconds)
            except subprocess.TimeoutExpired:
                for member in [*psutil.Process(process.pid).children(recursive=True), process]:
                    member.kill()
                return f"no result in {seconds:g} s"
        spent = f"{time.monotonic() - start:7.1f} {cpu_seconds() - cpu:6.1f}"
        if process.returncode or not result.exists():
            return f"{'-':>4} {spent}  it {'crashed' if process.returncode < 0 else 'failed'}"
        ops = op_count(wb.Case(run_job(make_job(result, [], execute=False, opt=OPT), Monitor())))
        return f"{ops:4} {spent}"


def cpu_seconds() -> float:
    """Of this process and all below it, be they alive or not."""
    usage = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    alive = [sum(child.cpu_times()[:4]) for child in psutil.Process().children(recursive=True)]
    return sum(part.ru_utime + part.ru_stime for part in usage) + sum(alive)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=["planted", *CASES])
    parser.add_argument("--seconds", type=float, default=120, help="the budget of each tool for each case")
    arguments = parser.parse_args()
    print(f"{'':53} {'workbench':<20} {REDUCE}")
    print(f"{'case':32} {'verdict':11} {'ops':>4}    " + f" {'ops':>4} {'wall s':>7} {'CPU s':>6}" * 2)
    for name in arguments.cases:
        case = planted() if name == "planted" else real(name)
        start, cpu = time.monotonic(), cpu_seconds()
        small = case.reduce(seconds=arguments.seconds)
        ours = f"{op_count(small):4} {time.monotonic() - start:7.1f} {cpu_seconds() - cpu:6.1f}"
        theirs = (
            "(it cannot run a Python pass)" if name == "planted" else upstream(case, name, arguments.seconds)
        )
        print(f"{name:32} {case.finding.verdict:11} {op_count(case):4}     {ours} {theirs}", flush=True)
        if name == "planted" and (op_count(small) > GOAL or len(small.stages) != 2):
            sys.exit(f"The planted fault should reduce to one pass and at most {GOAL} ops.")


if __name__ == "__main__":
    main()

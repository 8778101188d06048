"""How many of the real cases whose pass applies patterns name the pattern or the fold, and what asking why costs."""

import os
import sys
import time

import psutil

import workbench as wb
from tests.support import data_file, known_cases, program
from workbench.monitor import Monitor
from workbench.toolchain.choose import open_toolchain
from workbench.toolchain.model import Limits
from workbench.toolchain.rewrites import action_log

GOAL = 0.8


def cpu_seconds() -> float:
    """Of this process, of its fork servers, and of all that those have run."""
    servers = sum(sum(child.cpu_times()[:4]) for child in psutil.Process().children())
    return time.process_time() + servers


def main() -> None:
    os.environ["WORKBENCH_CACHE_MB"] = "0"
    applying, named, nameless, seconds = 0, 0, 0, {None: 0.0, False: 0.0}
    for known in (each for each in known_cases() if each["name"] in sys.argv[1:] or not sys.argv[1:]):
        options = {"opt": program(known["opt"]), "timeout": 2 if "hang" in known["verdicts"] else 60}
        module = data_file(f"cases/{known['name']}.mlir")
        for why in (False, None):
            start = cpu_seconds()
            case = wb.triage(module, known["pipeline"], why=why, **options)
            seconds[why] += cpu_seconds() - start
        triage, finding = case.triage, case.finding
        before, stage = triage.trace.stages[known["stage"] - 1 : known["stage"] + 1]
        toolchain = open_toolchain(triage.job.toolchain)
        applies = bool(action_log(toolchain, before.ir.source(), stage.step, Limits(1), Monitor()).attempts)
        inside = finding.inside
        is_rewrite = applies and inside is not None and inside.kind in ("pattern", "fold")
        applying, named = applying + applies, named + is_rewrite
        nameless += is_rewrite and inside.kind == "pattern" and not inside.name
        cures = [cure.change for cure in finding.cures]
        print(
            f"{'*' if applies else ' '} {known['name']}, {stage.name}: {inside}; needs {finding.needs}; {cures}",
            flush=True,
        )
    print(f"{named} of {applying} cases that apply patterns (*) name the pattern or the fold.")
    print(f"{nameless} of those patterns have no name in MLIR, and are named by their op.")
    print(f"CPU time: {seconds[None] / seconds[False]:.2f} times that with why=False.")
    if named < GOAL * applying:
        raise SystemExit(f"That misses the goal of {GOAL:.0%}.")


if __name__ == "__main__":
    main()

"""Saves each case of tests/data/cases, moves it and replays it; and sets ResNet-18's bundle beside its bytecode."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import workbench as wb
from workbench.localize.job.jobs import make_job
from workbench.localize.triage import run_job
from workbench.monitor import Monitor

DATA = Path(__file__).parent.parent / "tests/data"
RESNET = Path(__file__).parent / "data" / "resnet18.mlir"
NEWEST = "mlir-opt-22"
#: The most that the bundle may weigh, as a multiple of the input in bytecode.
GOAL = 1.2


def cases(folder: Path) -> bool:
    own, newest = Counter[str](), Counter[str]()
    (folder / "moved").mkdir()
    for case in json.loads((DATA / "cases/cases.json").read_text()):
        module = DATA / "cases" / f"{case['name']}.mlir"
        saved = wb.triage(
            module, case["pipeline"], opt=case["opt"], inputs=module.with_suffix(".npz"), timeout=5
        )
        loaded = wb.load(saved.save(folder / "bug.zip").replace(folder / "moved/bug.zip"))
        outcomes = [loaded.replay(opt=opt).outcome for opt in dict.fromkeys([case["opt"], NEWEST])]
        own.update(outcomes[:1])
        newest.update(outcomes[1:])
        print(f"{case['name']:34} {saved.finding.verdict:11} {', then on 22 '.join(outcomes)}", flush=True)
    print(f"On their own toolchain: {dict(own)}. Those of 19, on 22: {dict(newest)}.")
    return set(own) == {"reproduced"} and set(newest) <= {"fixed", "unavailable"}


def size(folder: Path) -> bool:
    if not RESNET.exists():
        sys.exit(f"There is no {RESNET}. benchmarks/export_models.py makes it.")
    subprocess.run([NEWEST, RESNET, "--emit-bytecode", "-o", folder / "input.mlirbc"], check=True)
    case = wb.Case(run_job(make_job(RESNET, DATA / "models/cpu.pipeline", execute=False), Monitor()))
    start = time.process_time()
    bundle = case.save(folder / "resnet.zip")
    saved = time.process_time()
    loaded = wb.load(bundle)
    times = f"saved in {saved - start:.1f} and loaded in {time.process_time() - saved:.1f} CPU s"
    assert loaded.triage.job.module.source == case.triage.job.module.source
    ratio = bundle.stat().st_size / (folder / "input.mlirbc").stat().st_size
    print(
        f"ResNet-18, {len(case.stages)} stages: {bundle.stat().st_size / 1e6:.1f} MB, {ratio:.2f} x its bytecode; {times}"
    )
    return ratio <= GOAL


def main() -> None:
    parts = {"cases": cases, "size": size}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    with tempfile.TemporaryDirectory() as folder:
        missed = [name for name, part in parts.items() if only in (None, name) and not part(Path(folder))]
    if missed:
        sys.exit(f"The goal was missed: {', '.join(missed)}.")


if __name__ == "__main__":
    main()

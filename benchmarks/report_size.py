"""The size of the report, for attention.mlir and for ResNet-18 where that has been exported."""

import tempfile
import time
from pathlib import Path

import workbench as wb
from tests.support import DATA, ROOT

#: Each model, without its suffix, and the most bytes that its report may have.
GOALS = {DATA / "models/attention": 1_000_000, ROOT / "benchmarks/data/resnet18": 5_000_000}


def main() -> None:
    missed = []
    for model, goal in GOALS.items():
        if not model.with_suffix(".mlir").exists():
            print(f"{model.name}: absent")
            continue
        data = {"inputs": model.with_suffix(".in.npz"), "expect": model.with_suffix(".out.npz")}
        case = wb.triage(model.with_suffix(".mlir"), DATA / "models/cpu.pipeline", timeout=600, **data)
        with tempfile.TemporaryDirectory() as folder:
            start = time.process_time()
            size = case.report(Path(folder, "report.html")).stat().st_size
        text = sum(len(stage.text) for stage in case.stages if stage.changed)
        print(
            f"{model.name}: {case.finding.verdict}, {text / 1e6:.2f} MB of IR in a report of {size / 1e6:.2f} MB "
            f"(goal {goal / 1e6:.0f} MB), written in {time.process_time() - start:.1f} s of CPU"
        )
        missed += [model.name] * (size >= goal)
    if missed:
        raise SystemExit(f"Too large: {', '.join(missed)}.")


if __name__ == "__main__":
    main()

"""The lines that the diff marks, against those that `git diff --patience` marks, over the three models."""

import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from tests.support import MODELS, model_trace
from workbench.ir.snapshot import Snapshot
from workbench.ir_diff import diff
from workbench.trace.lineage import Lineage

CLEANUPS = ("canonicalize", "cse", "loop-invariant-code-motion")
GOAL = 0.2


def git_lines(before: str, after: str) -> int:
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in "ab"]
        for path, text in zip(paths, (before, after), strict=True):
            path.write_text(text)
        command = ["git", "diff", "--no-index", "--patience", "--numstat", *map(str, paths)]
        return sum(map(int, subprocess.run(command, capture_output=True, text=True).stdout.split()[:2]))


def main() -> None:
    totals: dict[str, Counter[str]] = {}
    for model in MODELS:
        trace = model_trace(model)
        lineage = Lineage(trace)
        for before, after in zip(trace.stages, trace.stages[1:], strict=False):
            if after.changed:
                texts = [Snapshot(stage.ir.text, stage.ir.constants) for stage in (before, after)]
                counts = {
                    "git": git_lines(before.ir.text, after.ir.text),
                    "ours": sum(lineage.diff(before.index, after.index).marked_lines),
                    "no labels": sum(diff(before.ir, after.ir).marked_lines),
                    "tokens": sum(diff(*texts).marked_lines),
                }
                totals.setdefault(after.name, Counter()).update(counts)
    cleanups = sum((totals[name] for name in CLEANUPS), Counter())
    totals |= {"ALL PASSES": sum(totals.values(), Counter()), "CLEAN-UP PASSES": cleanups}
    print(f"{'pass':40} {'git':>7} {'ours':>7} {'ratio':>6} {'no labels':>10} {'tokens':>7}")
    for name, row in totals.items():
        ratio = row["ours"] / row["git"]
        print(
            f"{name:40} {row['git']:7} {row['ours']:7} {ratio:6.3f} {row['no labels']:10} {row['tokens']:7}"
        )
    if cleanups["ours"] > GOAL * cleanups["git"]:
        raise SystemExit(f"The clean-up passes miss the goal of {GOAL}.")


if __name__ == "__main__":
    main()

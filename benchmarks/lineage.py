"""How many ops of each model's last stage trace back to a line of the input, with labels and without."""

import time
from dataclasses import replace

from tests.support import MODELS, model_trace
from workbench.ir.locations import OpRef
from workbench.trace.lineage import Lineage

GOAL = 0.95


def main() -> None:
    print(
        f"{'model':10} {'ops':>5} {'traced':>7} {'by labels':>10} {'CPU s':>6} | no labels: traced, same line"
    )
    worst = 1.0
    for model in MODELS:
        trace = model_trace(model)
        last = trace.stages[-1]
        refs = [OpRef(last.index, op.id) for op in last.ir.tree.ops]
        lineage, blind = Lineage(trace), Lineage(replace(trace, relocated=False))
        start = time.process_time()
        sources = [lineage.source(ref) for ref in refs]
        seconds = time.process_time() - start
        certain = [
            (ref, at) for ref, at in zip(refs, sources, strict=True) if at and not lineage.root(ref).inferred
        ]
        traced = sum(map(bool, sources)) / len(refs)
        guessed = sum(bool(blind.source(ref)) for ref in refs) / len(refs)
        agreed = sum(blind.source(ref) == at for ref, at in certain) / len(certain)
        print(
            f"{model:10} {len(refs):5} {traced:7.1%} {len(certain) / len(refs):10.1%} {seconds:6.2f} | "
            f"{guessed:17.1%} {agreed:10.1%}"
        )
        worst = min(worst, traced)
    if worst < GOAL:
        raise SystemExit(f"A model misses the goal of {GOAL:.0%}.")


if __name__ == "__main__":
    main()

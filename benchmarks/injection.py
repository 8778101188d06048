"""Plants faults at random stages of the three models, and counts how often the pass and the op are named.

python -m benchmarks.injection [COUNT [SEED]]
"""

import gc
import random
import sys
from collections import Counter
from dataclasses import replace

import numpy as np

import workbench as wb
from benchmarks.planting import KINDS, Plant, choose
from tests.support import DATA, MODELS, arrays, model_trace
from workbench.execute.model import RunOptions
from workbench.execute.runner import Runner
from workbench.ir.tree import Op, OpTree
from workbench.localize.model import Triage
from workbench.monitor import Monitor
from workbench.trace.lineage import Lineage


def has_effect(triage: Triage, stage: int, plant: Plant, model: str) -> bool:
    """Judged apart from the search: the planted stage itself, in the JIT, against PyTorch's output."""
    inputs, (expected,) = (arrays(DATA / f"models/{model}.{part}.npz") for part in ("in", "out"))
    with Runner(triage.trace, None, None, RunOptions(), Monitor()) as runner:
        for fill in (0xFF, 0x5A):
            run = runner.run(stage, inputs, replace(runner.options, fill=fill))
            if run.status != "ok" or not np.allclose(run.results[0], expected, rtol=1e-4, atol=1e-5):
                return True
        return plant.kind == "lost free" and run.frees < runner.run(stage - 1, inputs).frees


def nest(tree: OpTree, op: Op) -> set[int]:
    """The op and its outermost loop. In branches, that is the blocks on a cycle with its own."""
    top = next((at for at in (op, *op.ancestors()) if at.parent and at.parent.symbol), op)
    found = {inner.id for inner in top.walk()}

    def reached(start: object, edges: dict) -> set:
        seen, pending = set(), list(edges.get(start, ()))
        while pending:
            if (block := pending.pop()) not in seen:
                seen.add(block)
                pending += edges.get(block, ())
        return seen

    forward = {each.block: each.successors for each in tree.ops if each.successors}
    backward: dict = {}
    for block, successors in forward.items():
        for successor in successors:
            backward.setdefault(successor, []).append(block)
    cycle_blocks = reached(top.block, forward) & reached(top.block, backward)
    return found | {each.id for block in cycle_blocks for each in block.ops}


def names_the_op(triage: Triage, stage: int, plant: Plant) -> bool:
    """Whether one of the ops that the finding shows is the edited op, or in the loop nest that holds it."""
    before = triage.trace.stages[stage - 1].ir.tree
    wanted = nest(before, before.ops[plant.op])
    lineage = Lineage(triage.trace)
    for place in triage.finding.places:
        refs = [link.ref for link in lineage.origins(place.ref)] if place.ref.stage == stage else [place.ref]
        if any(ref.op in wanted for ref in refs[:1]):
            return True
    return False


def main(count: int = 200, seed: int = 0) -> None:
    chance, tally, kinds = random.Random(seed), Counter(), list(KINDS)
    for model in MODELS:
        assert all(stage.ir.tree for stage in model_trace(model).stages)
    gc.freeze()  # Those trees stay to the end, and would slow every collection.
    while tally["planted"] < count:
        kind, plant = kinds[tally["planted"] % len(kinds)], None
        while plant is None:
            model = chance.choice(MODELS)
            trace = model_trace(model)
            after = chance.randrange(len(trace.stages))
            plant = choose(kind, trace.stages[after].ir.tree, chance)
        passes = [*trace.passes[:after], plant.as_pass(), *trace.passes[after:]]
        case = wb.triage(DATA / f"models/{model}.mlir", passes, inputs=DATA / f"models/{model}.in.npz")
        triage, stage, finding = case.triage, after + 1, case.finding
        if triage.trace.failed:  # Only faults that leave valid IR count.
            continue
        blamed = finding.culprit.stage if finding.culprit else None
        effect = has_effect(triage, stage, plant, model)
        exact = effect and blamed == stage
        located = exact and names_the_op(triage, stage, plant)
        tally.update(planted=1, effect=effect, exact=exact, op=located, wrong=blamed not in (None, stage))
        tally.update(extra=not effect and blamed == stage)
        flag = "" if located or (not effect and blamed in (None, stage)) else "  <- missed"
        print(
            f"{model:<9} stage {stage:>2} op {plant.op:>4} {kind:<15} {finding.verdict} at {blamed}{flag}",
            flush=True,
        )
    effective = tally["effect"]
    print(
        f"{tally['planted']} faults, {effective} with an effect: exact pass {tally['exact'] / effective:.1%}, "
        f"op or loop nest {tally['op'] / effective:.1%}, wrong pass {tally['wrong']}. "
        f"{tally['extra']} more were found though the compiled result stays within 1e-4 of PyTorch's."
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

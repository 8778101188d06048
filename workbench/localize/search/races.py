"""Looks for data races where a whole run of the interpreter has not: in samples, and on several threads."""

from collections.abc import Sequence
from dataclasses import replace

from workbench.execute.model import Fault
from workbench.execute.parallel import constructs, has_shared_accumulation, uses_openmp
from workbench.ir.snapshot import Snapshot
from workbench.localize.oracle.reference import Observation, Reference
from workbench.localize.oracle.rounding import ORDER_SLACK
from workbench.localize.search.panel import SECOND, Panel
from workbench.trace.model import Trace

#: More threads than a small machine has cores, so that they also interrupt each other.
SEVERAL_THREADS = 4


def is_race(fault: Fault | None) -> bool:
    return fault is not None and fault.kind == "race"


def may_race(ir: Snapshot | None) -> bool:
    return ir is not None and (bool(constructs(ir.text)) or uses_openmp(ir) or has_shared_accumulation(ir))


def last_of_each_form(trace: Trace, stages: Sequence[int]) -> list[int]:
    """The last stage that has each parallel construct on memrefs or tensors.

    A right last stage does not vouch for these: it may be serial, or right by luck.
    """
    last: dict[str, int] = {}
    for stage in stages:
        ir = trace.stages[stage].ir
        if ir and "llvm.getelementptr" not in ir.text:
            last |= dict.fromkeys(constructs(ir.text), stage)
    return sorted(set(last.values()))


def needs_sample(panel: Panel, stage: int, reference: Reference, watched: bool) -> bool:
    """A whole run sees every conflict in a loop, but takes no notice of linalg's iterator types.

    Loose iterator types in the input do no harm until a pass acts on them, so they are let be until then.
    """
    ir, first = (panel.trace.stages[index].ir for index in (stage, reference.stage or 0))
    if ir is None or first is None:
        return False
    if not watched and constructs(ir.text):
        return True
    return has_shared_accumulation(ir) and not has_shared_accumulation(first)


def sample(panel: Panel, stage: int, reference: Reference, *, wide: bool) -> Observation:
    """Only a race in this run means anything, or the obstacle "sampled"."""
    runner, extent = panel.runner, "wide" if wide else "narrow"
    run = runner.interpret(stage, reference.inputs.arrays, sample=extent, steps=SECOND << 2 * wide)
    return reference.observe(run, runner.interpreter)


def on_several_threads(panel: Panel, stage: int, reference: Reference, alone: Observation) -> Observation:
    """`alone`, unless it is right on one thread and the result changes with the number of threads."""
    threaded = alone.by.abilities.threads and uses_openmp(panel.trace.stages[stage].ir)
    if not threaded or alone.state != "right" or reference.inputs.risky:
        return alone
    options = replace(panel.options, threads=SEVERAL_THREADS)
    run = panel.runner.execute(alone.by, stage, reference.inputs.arrays, options)
    # More threads need more memory, and have smaller stacks.
    if run.status in ("timeout", "unsupported") or (
        run.fault and run.fault.kind in ("out-of-memory", "stack-overflow")
    ):
        return alone
    # Threads print in any order, and sum in an order of their own.
    single = replace(reference.like(alone.run).lenient().inexact(), printed=None)
    if run.status == "ok" and not single.mismatches(run, ORDER_SLACK):
        return alone
    outcome = run.fault.message if run.fault else "it differs by more than rounding"
    fault = Fault("race", f"the result is right on 1 thread, but on {SEVERAL_THREADS} {outcome}")
    return replace(reference.observe(run, alone.by), state="wrong", fault=fault, varies=False)

"""Looks for data races where a whole run of the interpreter has not: in samples, and on several threads."""

from collections.abc import Sequence
from dataclasses import replace

from workbench.execute.interpreter import DEFAULT_STEPS
from workbench.execute.interpreter.parallel.sampling import NO_CONFLICT
from workbench.execute.model import Fault, Run
from workbench.execute.parallel import constructs, has_shared_accumulation, uses_openmp
from workbench.ir.snapshot import Snapshot
from workbench.localize.oracle.reference import Observation, Reference
from workbench.localize.oracle.rounding import ORDER_SLACK
from workbench.localize.search.executors import Executors
from workbench.trace.model import Trace

#: More threads than a small machine has cores, so that they also interrupt each other.
SEVERAL_THREADS = 4


def is_race(fault: Fault | None) -> bool:
    return fault is not None and fault.kind == "race"


def may_race(ir: Snapshot | None) -> bool:
    return ir is not None and (bool(constructs(ir.text)) or uses_openmp(ir) or has_shared_accumulation(ir))


def is_clean(sampled: Run | None) -> bool:
    return sampled is not None and sampled.reason == NO_CONFLICT


def is_lowered(sampled: Run | None) -> bool:
    return sampled is not None and sampled.reason.startswith(("llvm.", "builtin.unrealized"))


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


def needs_sample(executors: Executors, stage: int, reference: Reference, interpreted: bool) -> bool:
    """A whole run sees every conflict in a loop, but takes no notice of linalg's iterator types.

    Loose iterator types in the input do no harm until a pass acts on them, so they are let be until then.
    """
    ir, first = (executors.trace.stages[index].ir for index in (stage, reference.stage or 0))
    if ir is None or first is None:
        return False
    if not interpreted and constructs(ir.text):
        return True
    return has_shared_accumulation(ir) and not has_shared_accumulation(first)


def sample(executors: Executors, stage: int, reference: Reference, *, wide: bool) -> Run:
    """Only a race in this run means anything, or that it `is_clean`."""
    return executors.runner.interpret(
        stage, reference.inputs.arrays, sample="wide" if wide else "narrow", steps=DEFAULT_STEPS << 2 * wide
    )


def on_several_threads(
    executors: Executors, stage: int, reference: Reference, alone: Observation
) -> Observation:
    """`alone`, which is right on one thread, unless the result changes with the number of threads."""
    if not uses_openmp(executors.trace.stages[stage].ir) or reference.inputs.risky:
        return alone
    options = replace(executors.options, threads=SEVERAL_THREADS)
    run = executors.runner.run(stage, reference.inputs.arrays, options)
    # More threads need more memory, and have smaller stacks.
    if run.status in ("timeout", "unsupported") or (
        run.fault and run.fault.kind in ("out-of-memory", "stack-overflow")
    ):
        return alone
    # Threads print in any order, and sum in an order of their own.
    single = replace(reference.like(alone.run).lenient(), printed=None)
    single = replace(single, yardstick=single.yardstick.inexact())
    if run.status == "ok" and not single.mismatches(run, ORDER_SLACK):
        return alone
    outcome = run.fault.message if run.fault else "it differs by more than rounding"
    fault = Fault("race", f"the result is right on 1 thread, but on {SEVERAL_THREADS} {outcome}")
    return replace(reference.observe(run), state="wrong", fault=fault, varies=False)

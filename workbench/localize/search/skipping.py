"""Narrows a range of suspects by leaving out one pass at a time, where the stages themselves cannot run."""

from collections.abc import Callable
from dataclasses import replace

from workbench.errors import WorkbenchError
from workbench.execute.model import Run
from workbench.ir.attributes import Array
from workbench.localize.explain import wording
from workbench.localize.job.driver import open_runner
from workbench.localize.model import Finding, Job
from workbench.localize.search.search import worker_count
from workbench.monitor import Monitor
from workbench.toolchain.base import Toolchain
from workbench.toolchain.model import Source
from workbench.trace.model import Trace


def narrow_by_skipping(
    finding: Finding,
    job: Job,
    trace: Trace,
    toolchain: Toolchain,
    inputs: tuple[Array, ...],
    is_cured: Callable[[Run], bool],
    monitor: Monitor,
) -> Finding:
    """`finding` has a range of suspects, the last of which is the stage that was seen to be wrong."""
    end = finding.suspects[-1]

    def cures(skipped: int, branch: Monitor) -> bool:
        before = trace.stages[skipped - 1].ir
        assert before
        try:
            outcome = toolchain.apply(Source(before.source()), trace.passes[skipped:end], job.limits, branch)
        except WorkbenchError:
            return False
        if outcome.status != "ok":
            return False
        variant = replace(trace, stages=(*trace.stages[:end], replace(trace.stages[end], ir=outcome.ir)))
        with open_runner(variant, toolchain, job.checks, branch) as runner:
            return is_cured(runner.run(end, inputs))

    cured = []
    with monitor.workers(worker_count()) as (pool, branch):
        attempts = {stage: pool.submit(cures, stage, branch) for stage in finding.suspects}
        for done, (stage, attempt) in enumerate(attempts.items()):
            monitor.report("Leaving out one pass at a time", done, len(attempts), trace.stages[stage].name)
            if attempt.result():
                cured.append(stage)
    if not cured:
        return replace(
            finding, evidence=(*finding.evidence, "Leaving out any one of these passes does not cure it.")
        )
    how = (
        f"This was found by leaving out each of {wording.counted(len(attempts), 'pass')} in turn, and running the "
        "rest. It is no proof: a pass can be sound and still lead a later one into its fault."
    )
    return replace(
        finding,
        summary=f"Stage {end} is wrong, and is right when {'pass' if len(cured) == 1 else 'any one of passes'} "
        f"{wording.pass_list(trace, cured)} is left out.",
        suspects=tuple(cured),
        evidence=(how, *finding.evidence),
    )

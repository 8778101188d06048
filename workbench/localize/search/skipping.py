"""Ranks a range of suspects by leaving out one pass at a time, where the stages themselves cannot run."""

from dataclasses import replace

from workbench.errors import WorkbenchError
from workbench.execute.executor import Executor
from workbench.localize.explain import wording
from workbench.localize.job.driver import open_runner
from workbench.localize.model import Finding, Job
from workbench.localize.oracle.reference import Reference
from workbench.localize.search.search import worker_count
from workbench.monitor import Monitor
from workbench.toolchain.base import Toolchain
from workbench.toolchain.model import Source
from workbench.trace.model import Trace


def try_skipping(
    finding: Finding,
    job: Job,
    trace: Trace,
    toolchain: Toolchain | None,
    reference: Reference,
    witness: Executor,
    monitor: Monitor,
) -> Finding:
    """`finding` has a range of suspects, the last of which is the stage that was seen to be wrong.

    All stay suspect: a pass can be sound and still lead a later one into its fault, and the module may not
    run at all without the faulty one.
    """
    if not toolchain or not job.module or trace.dumped or len(finding.suspects) < 2:
        return finding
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
            same = next(each for each in runner.executors if each.name == witness.name)
            return (
                reference.observe(runner.execute(same, end, reference.inputs.arrays), same).state == "right"
            )

    cured = []
    with monitor.workers(worker_count()) as (pool, branch):
        attempts = {stage: pool.submit(cures, stage, branch) for stage in finding.suspects}
        for done, (stage, attempt) in enumerate(attempts.items()):
            monitor.report("Leaving out one pass at a time", done, len(attempts), trace.stages[stage].name)
            if attempt.result():
                cured.append(stage)
    return replace(finding, evidence=(wording.cures(trace, end, cured, len(attempts)), *finding.evidence))

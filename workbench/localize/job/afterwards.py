"""Holds a verdict to the rest of the user's command: what follows its last pass, and which compiler it meant."""

from dataclasses import replace

from workbench.localize.job.consumer import try_consumer
from workbench.localize.model import Finding, Triage
from workbench.localize.notes.leftovers import find_leftovers
from workbench.localize.why.cures import describe_cure, finish_lowering
from workbench.localize.why.explain import can_vary
from workbench.localize.why.trial import Trial
from workbench.monitor import Monitor
from workbench.toolchain.base import Toolchain
from workbench.toolchain.chain import BrokenPipe, Chain


def with_rest_of_command(triage: Triage, toolchain: Toolchain, monitor: Monitor) -> Triage:
    finding, spec = triage.finding, triage.job.toolchain
    has_fault = finding.verdict not in ("ok", "inconclusive") or finding.mismatches or finding.fault
    if not has_fault and not triage.trace.gaps:
        finding = _after_last_pass(triage, toolchain, monitor)
    if any(part.stands_in for part in (spec, *spec.later)):
        stand_in = (
            "The default toolchain stood in for mlir-opt, which is not installed; give yours with --opt."
        )
        finding = replace(finding, summary=f"{finding.summary} {stand_in}")
    return replace(triage, finding=finding)


def _after_last_pass(triage: Triage, toolchain: Toolchain, monitor: Monitor) -> Finding:
    job, finding, ir = triage.job, triage.finding, triage.trace.stages[-1].ir
    assert job.module and ir
    if isinstance(toolchain, Chain):
        try:
            toolchain.read_on(ir, job.passes[-1] if job.passes else None, job.limits, monitor)
        except BrokenPipe as error:
            return _failing(
                finding, str(error), "Mend that op's printer or parser, or use tools of one version."
            )
    if not (consumer := job.module.consumer):
        return finding
    monitor.report("Trying the rest of the command", detail=consumer.name)
    attempt = try_consumer(consumer, ir, job.limits, monitor)
    if not attempt.was_tried:
        untried = f"The command goes on to {consumer.name}. That, and what follows it, was not run."
        return replace(finding, unchecked=(*finding.unchecked, untried))
    if not attempt.failure:
        return finding
    fails = f"The command fails in {consumer.name}: {attempt.failure}."
    left = find_leftovers(triage.trace) if consumer.needs_llvm else None
    if not left:
        return _failing(finding, fails, f"Hold the last stage against what {consumer.name} takes.")
    can_try = can_vary(triage) and job.checks.why is not False and (job.checks.why or not ir.constants.heavy)
    cure = (
        finish_lowering(Trial(triage, len(triage.trace.stages) - 1, toolchain, monitor))
        if can_try and job.passes
        else None
    )
    if not cure:
        return _failing(finding, f"{left.cause} {fails}", "Finish the lowering, and run the command again.")
    summary = f"{describe_cure(cure)} {fails} {left.cause}"
    return replace(_failing(finding, summary, f"Use the pipeline {cure.pipeline}"), cures=(cure,))


def _failing(finding: Finding, summary: str, next_step: str) -> Finding:
    """No pass is at fault, so what was found about the passes becomes evidence."""
    return replace(
        finding,
        verdict="inconclusive",
        summary=summary,
        evidence=(finding.summary, *finding.evidence),
        next_step=next_step,
    )

"""The main job: trace a pipeline, check its stages, and say what is at fault."""

from collections.abc import Callable
from dataclasses import replace

from workbench.errors import UnreadableModule, WorkbenchError
from workbench.execute.signature import NotRunnable, check_inputs, find_signature, functions
from workbench.ir.scan import MAX_NESTING
from workbench.localize.checking import blank_checks
from workbench.localize.explain import findings, wording
from workbench.localize.explain.places import Places
from workbench.localize.job.afterwards import with_rest_of_command
from workbench.localize.job.driver import with_recorded_driver
from workbench.localize.job.trust import require_trust
from workbench.localize.model import Finding, Job, Note, Triage
from workbench.localize.notes.anchors import refuse_misspelt_anchors
from workbench.localize.notes.collect import with_notes
from workbench.localize.parts.judge import check_in_parts
from workbench.localize.retry import undisturbed
from workbench.localize.runs import judge_runs
from workbench.localize.units import choose_entry
from workbench.localize.why.explain import can_vary, with_why
from workbench.localize.why.inside import opened
from workbench.localize.why.trial import Trial
from workbench.monitor import Monitor
from workbench.toolchain.base import Toolchain
from workbench.toolchain.choose import open_toolchain
from workbench.toolchain.process.watch import outside_kills
from workbench.trace.inputs import DumpsInput, RecordedInput
from workbench.trace.model import Trace


def run_job(job: Job, monitor: Monitor, on_stage: Callable[[Trace], None] | None = None) -> Triage:
    """`on_stage` gets the trace each time that it grows."""
    return undisturbed(lambda: _attempt(job, monitor, on_stage))


def _attempt(job: Job, monitor: Monitor, on_stage: Callable[[Trace], None] | None) -> Triage:
    def watch(trace: Trace) -> None:
        if len(trace.stages) == 1:
            _refuse_deep_nesting(job, trace)
            if job.module and (ir := trace.stages[0].ir):
                refuse_misspelt_anchors(job.passes, ir.text)
            _refuse_bad_inputs(job, trace)
        if on_stage:
            on_stage(trace)

    require_trust(job, job.passes)
    toolchain = job_toolchain(job)
    if isinstance(job.input, DumpsInput):
        runs = job.input.runs(toolchain, job.limits, monitor)
        watch(runs[0].trace)
        return judge_runs(runs, lambda trace: judge_trace(job, trace, toolchain, monitor))
    kills = outside_kills.count
    trace = job.input.trace(toolchain, job.limits, monitor, watch)
    triage = judge_trace(job, trace, toolchain, monitor)
    # A kill from outside has no cause among the passes.
    if not toolchain or not job.module or outside_kills.count != kills:
        return triage
    return with_rest_of_command(with_why(triage, toolchain, monitor), toolchain, monitor)


def open_pass(triage: Triage, stage: int, monitor: Monitor) -> Triage:
    """The triage of the stages before a pass, followed by one stage for each of its steps."""
    stages = triage.trace.stages
    if not can_vary(triage):
        raise WorkbenchError(
            "These stages are dumps, so their passes cannot be opened. Triage a module and a pipeline."
        )
    if not 0 < stage < len(stages) or not (step := stages[stage].step):
        raise WorkbenchError(f"Stage {stage} has no pass. The passes are 1 to {len(stages) - 1}.")
    require_trust(triage.job, [step])
    toolchain = open_toolchain(triage.job.toolchain)
    trial = Trial(triage, stage, toolchain, monitor)
    trace = opened(trial)
    job = replace(triage.job, input=RecordedInput(trace), checks=trial.checks)
    inner = judge_trace(job, trace, toolchain, monitor)
    return replace(inner, finding=replace(inner.finding, next_step=""))


def job_toolchain(job: Job) -> Toolchain | None:
    """None for a log whose compiler the user did not name."""
    return job.input.toolchain(job.toolchain)


def judge_trace(job: Job, trace: Trace, toolchain: Toolchain | None, monitor: Monitor) -> Triage:
    job = with_recorded_driver(job, trace, toolchain, monitor)
    return with_notes(_judge(job, trace, toolchain, monitor), toolchain, monitor)


def _judge(job: Job, trace: Trace, toolchain: Toolchain | None, monitor: Monitor) -> Triage:
    places = Places(trace)
    if failed := trace.failed:
        triage = Triage(job, trace, findings.failed_pass(places, failed), blank_checks(trace))
        return _with_earlier_stages(triage, places, toolchain, monitor)
    if job.checks.execute:
        triage = check_in_parts(job, places, toolchain, monitor)
    else:
        summary = (
            f"{wording.counted(len(trace.stages) - 1, 'pass')} ran, and none failed. No stage was executed."
        )
        triage = Triage(job, trace, Finding("ok", summary), blank_checks(trace))
    finding = replace(triage.finding, unchecked=(*trace.gaps, *triage.finding.unchecked))
    if trace.gaps and job.module and finding.verdict in ("ok", "inconclusive") and not finding.mismatches:
        # The user's own run ends otherwise than the stages, and that is the news.
        evidence = (f"The stages themselves: {finding.summary}", *finding.evidence)
        finding = replace(
            finding,
            verdict="inconclusive",
            summary=trace.gaps[0],
            evidence=evidence,
            unchecked=finding.unchecked[1:],
        )
    elif trace.gaps and finding.verdict == "ok":
        summary = "No fault was found in these stages, but they do not stand for the whole pipeline."
        finding = replace(finding, verdict="inconclusive", summary=summary)
    return replace(triage, finding=finding)


def _with_earlier_stages(
    triage: Triage, places: Places, toolchain: Toolchain | None, monitor: Monitor
) -> Triage:
    """The failed pass stays the verdict. The stages before it get their marks, where that is cheap."""
    job, trace = triage.job, triage.trace
    triage = replace(triage, finding=replace(triage.finding, unchecked=trace.gaps))
    first = trace.stages[0].ir
    if not job.checks.execute or not first or trace.stages[0].status != "ok":
        return triage
    if first.constants.heavy and not job.checks.all_stages:
        return triage
    try:
        checked = check_in_parts(job, places, toolchain, monitor)
    except WorkbenchError as error:
        return replace(triage, notes=(Note("execution", f"The earlier stages were not run. {error}"),))
    other = checked.finding
    notes = checked.notes
    if other.verdict not in ("ok", "inconclusive"):
        notes += (Note("earlier fault", other.summary, other.culprit.stage if other.culprit else 0),)
    return replace(checked, finding=triage.finding, notes=notes)


def _refuse_deep_nesting(job: Job, trace: Trace) -> None:
    """MLIR indents by two for each region. Past the limit, no stage would have an op tree."""
    ir = trace.stages[0].ir
    if job.module and ir and "\n" + "  " * (MAX_NESTING + 1) in ir.text and not ir.tree:
        raise UnreadableModule(
            f"The regions of {trace.input_name} nest deeper than the limit of {MAX_NESTING}. "
            "Move the inner ones into functions."
        )


def _refuse_bad_inputs(job: Job, trace: Trace) -> None:
    """Say so before the passes run, not after."""
    checks, ir = job.checks, trace.stages[0].ir
    if not checks.execute or not ir or (not checks.entry and checks.inputs is None and checks.expect is None):
        return
    if checks.driver or checks.script or not ir.tree or not functions(ir.tree):
        return
    try:
        signature = find_signature(ir, choose_entry(ir, checks))
    except NotRunnable:
        return
    if checks.inputs is not None:
        check_inputs(signature, checks.inputs)
    elif signature.inputs and isinstance(checks.expect, tuple):
        raise WorkbenchError(
            f"Expected outputs need the inputs that give them. Pass the inputs of {signature}."
        )

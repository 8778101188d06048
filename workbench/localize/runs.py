"""Judges each run of a log, and makes one Triage of them."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from workbench.errors import WorkbenchError
from workbench.localize.model import Note, Triage
from workbench.trace.log import LoggedRun
from workbench.trace.model import Trace

Judge = Callable[[Trace], Triage]
_LISTED_RUNS = 50


def judge_runs(runs: Sequence[LoggedRun], judge: Judge) -> Triage:
    """The triage of the first run with a fault; without one, of the first that is in doubt."""
    if len(runs) == 1:
        return _judge_run(runs[0], judge)
    triages: dict[int, Triage] = {}
    refused: dict[int, WorkbenchError] = {}
    for number, run in enumerate(runs, 1):
        try:
            triages[number] = _judge_run(run, judge)
        except WorkbenchError as error:  # The user's inputs or entry may fit only some of the runs.
            refused[number] = error
    if not triages:
        raise refused[1]
    number = min(triages, key=lambda each: _rank(triages[each]))
    triage = triages[number]
    finding = triage.finding
    unchecked = tuple(f"Run {each} was not checked: {error}" for each, error in refused.items())
    if finding.verdict != "ok":
        finding = replace(finding, summary=f"Run {number} of {len(runs)} in the log: {finding.summary}")
    elif refused:
        summary = f"No fault was found, but only {len(triages)} of the log's {len(runs)} runs were checked."
        finding = replace(finding, verdict="inconclusive", summary=summary)
    else:
        summary = f"None of the log's {len(runs)} runs has a fault. Run {number}: {finding.summary}"
        finding = replace(finding, summary=summary)
    return replace(
        triage,
        finding=replace(finding, unchecked=(*finding.unchecked, *unchecked[:_LISTED_RUNS])),
        notes=(*triage.notes, _overview(runs, triages, number)),
    )


def _rank(triage: Triage) -> int:
    return {"input-fault": 1, "inconclusive": 2, "ok": 3}.get(triage.finding.verdict, 0)


def _overview(runs: Sequence[LoggedRun], triages: dict[int, Triage], shown: int) -> Note:
    lines = []
    for number in sorted(sorted(triages, key=lambda each: _rank(triages[each]))[:_LISTED_RUNS]):
        finding = triages[number].finding
        culprit = f", {finding.culprit.name} at stage {finding.culprit.stage}" if finding.culprit else ""
        lines.append(f"run {number} ({runs[number - 1].trace.input_name}): {finding.verdict}{culprit}")
    text = (
        f"The log holds {len(runs)} runs, and each was judged by itself. The stages shown are those of run "
        f"{shown}; choose another with --chunk. What changed the module between two runs is not checked."
    )
    return Note("runs", text, detail="\n".join(lines))


def _judge_run(run: LoggedRun, judge: Judge) -> Triage:
    triage = judge(run.trace)
    finding, culprit = triage.finding, triage.finding.culprit
    if run.trace.failed or finding.verdict in ("ok", "input-fault"):
        return triage
    if culprit and (finer := run.with_start_of(culprit.stage)):
        # The pass began on a module that the pass around it had changed.
        other = judge(finer)
        return triage if other.finding.culprit == replace(culprit, stage=culprit.stage + 1) else other
    if len(several := run.as_several()) == 1:
        return triage
    apart = judge_runs(several, judge)
    if apart.finding.culprit:
        return triage if culprit and apart.finding.culprit.name == culprit.name else apart
    if not culprit:
        return triage
    return replace(
        triage,
        finding=replace(
            finding,
            verdict="inconclusive",
            summary=f"The module behaves otherwise from stage {culprit.stage} on. Either {culprit.name} is at "
            f"fault, or the log holds {len(several)} runs and this is another input.",
            culprit=None,
            suspects=(culprit.stage,),
            next_step="Write the log again with both --mlir-print-ir-before-all and --mlir-print-ir-after-all.",
        ),
    )

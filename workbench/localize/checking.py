"""Examines each unit of a trace, and makes one Triage of what they come to."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from workbench.errors import WorkbenchError
from workbench.execute.signature import (
    NotRunnable,
    first_callable,
    functions,
    mutable_globals,
    shadowed_functions,
)
from workbench.execute.symbols import reached
from workbench.ir.tree import OpTree
from workbench.localize.examine import Examiner, Outcome
from workbench.localize.explain import coverage, findings
from workbench.localize.explain.places import Places
from workbench.localize.job.driver import open_runner
from workbench.localize.model import Coverage, Finding, Job, Mark, StageCheck, Triage
from workbench.localize.search.panel import Panel
from workbench.localize.search.search import worker_count
from workbench.localize.units import Unit, find_units, other_callers
from workbench.monitor import Monitor
from workbench.toolchain.base import Toolchain
from workbench.trace.model import Trace

#: However many units share the search for inputs, each gets this part of it.
_LEAST_SHARE = 0.25
#: That of one function of a whole suite.
_SWEEP_SHARE = 0.1


def blank_checks(trace: Trace) -> tuple[StageCheck, ...]:
    """The marks that need no run."""

    def mark(status: str, changed: bool) -> Mark:
        return "failed" if status != "ok" else "not run" if changed else "unchanged"

    marks = [mark(stage.status, stage.changed) for stage in trace.stages]
    return tuple(
        StageCheck("input" if not index and mark == "not run" else mark) for index, mark in enumerate(marks)
    )


def check_stages(
    job: Job, places: Places, toolchain: Toolchain | None, monitor: Monitor, hidden: Sequence[int] = ()
) -> Triage:
    """`hidden` are stages that a pass changed, and that this trace shows as unchanged."""
    trace = places.trace
    first = next((trace.stages[stage].ir for stage in Unit(trace, job.checks).stages), None)
    if not first or not first.tree or not functions(first.tree):
        if first and first.tree and job.module:
            raise WorkbenchError(
                f"{trace.input_name} has no function with a body, so there is no entry to run. Add one, or use "
                "`workbench trace`, which steps through the passes without running them."
            )
        why = (
            "The module has no function with a body"
            if first and first.tree
            else "No toolchain here can read the IR"
        )
        return Triage(
            job, trace, findings.nothing_ran(trace, f"{why}, so it cannot be run."), blank_checks(trace)
        )
    calling = first_callable(trace, job.checks.entry)
    units, left_out = find_units(trace, (calling and calling.ir) or first, job.checks)
    share = _SWEEP_SHARE if job.checks.is_brief else max(_LEAST_SHARE, 1 / len(units))
    outcomes: list[Outcome] = []
    for unit in units:
        # Once a pass is blamed, only an earlier one can take its place.
        unit = unit.before(min(blamed)) if (blamed := [*filter(None, map(_culprit, outcomes))]) else unit
        if not outcomes or len(unit.stages) > 1:
            outcomes.append(_examined(job, places, toolchain, unit, share, monitor))
    for unit, how in () if any(map(_culprit, outcomes)) else other_callers(trace, first, units, job.checks):
        # Such a caller is a guess, so only a culprit counts. The job becomes its calls, to be saved and run again.
        outcome = _examined(job, places, toolchain, unit, share, monitor)
        if isinstance(found := outcome.result, Finding) and found.culprit:
            found = replace(found, summary=f"{how} @{outcome.entry}: {found.summary}")
            return _concluded(replace(job, checks=unit.checks), trace, [replace(outcome, result=found)], ())
    outcomes = _that_count(outcomes, first.tree)
    is_whole = not (job.checks.entry or job.checks.script) and Unit(trace, job.checks).stages[1:]
    for name in shadowed_functions(first.tree) if is_whole else ():
        reason, advice = (
            f"Only the first of several functions @{name} ran.",
            "Triage each inner module by itself.",
        )
        shadowed = Unit(trace, replace(job.checks, entry=name), beside=True)
        outcomes.append(Outcome(shadowed, None, findings.nothing_ran(trace, reason, advice)))
    return _concluded(job, trace, outcomes, left_out, hidden)


def _examined(
    job: Job, places: Places, toolchain: Toolchain | None, unit: Unit, share: float, monitor: Monitor
) -> Outcome:
    with (
        monitor.workers(worker_count()) as (pool, branch),
        open_runner(unit.trace, toolchain, unit.checks, branch) as runner,
    ):
        try:
            panel = Panel(runner, toolchain, unit.checks)
            return Examiner(job, places, toolchain, pool, monitor).examine(unit, panel, share)
        except NotRunnable as reason:
            return Outcome(unit, None, findings.nothing_ran(unit.trace, str(reason)))
        finally:
            branch.cancel()  # Stop the runs that are under way before their runner closes.


def _culprit(outcome: Outcome) -> int | None:
    return (
        outcome.result.culprit.stage
        if isinstance(outcome.result, Finding) and outcome.result.culprit
        else None
    )


def _that_count(outcomes: Sequence[Outcome], tree: OpTree) -> list[Outcome]:
    """A function that cannot be judged alone is judged in the units that call it, and may need their set-up."""
    covered = [each.result.entry for each in outcomes if isinstance(each.result, Coverage)]
    called, state = {op.symbol for op in reached(tree, covered)}, {name for name, _ in mutable_globals(tree)}
    kept = []
    for outcome in outcomes:
        result, entry = outcome.result, outcome.unit.checks.entry or ""
        if outcome.unit.beside and isinstance(result, Finding) and not result.culprit:
            seen_wrong = result.verdict == "inconclusive" and (result.fault or result.mismatches)
            if entry in called and not seen_wrong:
                continue
            if result.verdict == "input-fault" and any(op.symbol in state for op in reached(tree, [entry])):
                advice = "Give a driver that calls the functions in their order, with --driver."
                outcome = replace(
                    outcome, result=findings.nothing_ran(outcome.unit.trace, result.summary, advice), marks={}
                )
        kept.append(outcome)
    return kept


def _concluded(
    job: Job, trace: Trace, outcomes: Sequence[Outcome], left_out: Sequence[str], hidden: Sequence[int] = ()
) -> Triage:
    """The earliest culprit has the word, then a wrong stage without one, then what could not be checked."""

    def rank(outcome: Outcome) -> tuple[int, int]:
        if isinstance(result := outcome.result, Coverage):
            return 3, 0
        return (
            (0, result.culprit.stage) if result.culprit else (2 - bool(result.fault or result.mismatches), 0)
        )

    def about(outcome: Outcome, text: str) -> str:
        return (
            f"In @{outcome.unit.checks.entry}: {text}" if len(outcomes) > 1 or outcome.unit.beside else text
        )

    shown = min(outcomes, key=rank)
    if isinstance(result := shown.result, Coverage):
        covered = [each.result for each in outcomes if isinstance(each.result, Coverage)]
        covered = [replace(each, changed=each.changed.union(hidden)) for each in covered]
        caveats = [about(each, text) for each in outcomes for text in each.caveats]
        finding = coverage.all_covered(covered, left_out, caveats)
    else:
        open_ = [
            (each, each.result) for each in outcomes if isinstance(each.result, Finding) and rank(each)[0]
        ]
        others = [
            about(each, " ".join([f.summary, *f.unchecked[:1]])) for each, f in open_ if each is not shown
        ]
        suspects = (
            {stage for _, each in open_ for stage in each.suspects}
            if rank(shown)[0] == 2
            else result.suspects
        )
        finding = replace(
            result,
            summary=about(shown, result.summary),
            suspects=tuple(sorted(suspects)),
            unchecked=(*result.unchecked, *shown.caveats, *others),
        )
    inputs = shown.inputs
    return Triage(
        job,
        trace,
        finding,
        _marks(trace, shown, outcomes, about),
        shown.entry,
        inputs.arrays if inputs else (),
        inputs.name if inputs else "",
        shown.expected,
        shown.notes,
        beside=shown.unit.beside,
    )


def _marks(
    trace: Trace, shown: Outcome, outcomes: Sequence[Outcome], about: Callable[[Outcome, str], str]
) -> tuple[StageCheck, ...]:
    """A stage is as bad as its worst unit. Runs and errors are those of the unit that is shown."""
    marks, order = list(blank_checks(trace)), ("wrong", "not run", "right", "input")
    for stage in Unit(trace, shown.unit.checks).stages:
        own = {each: each.mark_at(stage) for each in (shown, *outcomes)}
        worst = min(own, key=lambda each: order.index(own[each].mark))
        check = own[worst]
        other = replace(own[shown], mark=check.mark, detail=check.detail and about(worst, check.detail))
        marks[stage] = check if worst is shown else other
    return tuple(marks)

"""Where a stage cannot run as a whole, judges each function that it changed by itself."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise

from workbench.errors import WorkbenchError
from workbench.execute.interpreter import Listener, Seen
from workbench.execute.runner import Runner
from workbench.execute.signature import functions
from workbench.execute.symbols import is_public
from workbench.ir.attributes import Array, symbol_path
from workbench.ir.snapshot import Snapshot
from workbench.ir.tree import Op
from workbench.localize.explain import wording
from workbench.localize.model import Finding, StageCheck, Triage
from workbench.localize.oracle.inputs import GIVEN, generate_inputs
from workbench.localize.parts.split import Judge, judge_part, with_modules
from workbench.monitor import Monitor
from workbench.toolchain.base import Toolchain
from workbench.trace.dumps.module import alike, key_of
from workbench.trace.dumps.snapshots import top_level
from workbench.trace.model import Trace

#: A triage that has nothing else to go on judges so many functions alone.
MAX_FUNCTIONS = 64


@dataclass(frozen=True)
class _Change:
    """A stage at which nothing changed but the bodies of these functions."""

    stage: int
    before: int
    names: frozenset[str]
    #: Whether the pass saw one function at a time, and so knew nothing of its callers.
    local: bool


def with_functions(triage: Triage, judge: Judge, toolchain: Toolchain | None, monitor: Monitor) -> Triage:
    """`triage` itself, unless it has suspects that can be cleared or blamed function by function."""
    finding, trace = triage.finding, triage.trace
    if finding.verdict != "inconclusive" or finding.fault or finding.mismatches or triage.job.checks.script:
        return triage
    first = next((stage.ir for stage in trace.stages if stage.ir), None)
    if not first or not first.tree:
        return triage
    open_ = [stage for stage in finding.suspects if triage.checks[stage].mark == "not run"]
    changes = [change for stage in open_ if (change := _change(trace, stage))]
    left = {change.stage: set(change.names) for change in changes}
    blamed: Triage | None = None
    for number, (name, steps) in enumerate(_series(changes)):
        if number == MAX_FUNCTIONS or (
            blamed and blamed.finding.culprit and steps[0].stage > blamed.finding.culprit.stage
        ):
            break
        monitor.report("Judging functions alone", number, None, f"@{name}")
        with contextlib.suppress(WorkbenchError):
            own = _alone(triage, name, steps, judge, toolchain, monitor)
            if own and own.finding.culprit and own.checks[own.finding.culprit.stage].mark == "wrong":
                blamed = min(
                    filter(None, (blamed, own)),
                    key=lambda each: each.finding.culprit.stage if each.finding.culprit else 0,
                )
            for step in steps if own else ():
                left[step.stage] -= {name} if own and own.checks[step.stage].mark == "right" else set()
    cleared = [stage for stage, names in left.items() if not names]
    checks = list(triage.checks)
    for stage in cleared:
        checks[stage] = StageCheck("right", "each function that it changed is right by itself")
    if blamed and blamed.finding.culprit:
        stage = blamed.finding.culprit.stage
        checks = [replace(check, run=None) for check in checks]
        checks[stage] = blamed.checks[stage]
        return replace(blamed, job=triage.job, trace=trace, checks=tuple(checks), beside=True)
    names = sorted({name for change in changes if change.stage in cleared for name in change.names})
    return (
        replace(triage, checks=tuple(checks), finding=_without(finding, trace, cleared, names))
        if cleared
        else triage
    )


def _change(trace: Trace, stage: int) -> _Change | None:
    before = max((each.index for each in trace.stages[:stage] if each.changed), default=0)
    old, new, step = trace.stages[before].ir, trace.stages[stage].ir, trace.stages[stage].step
    if not (old and new and step) or len(was := top_level(old)) != len(now := top_level(new)):
        return None
    pairs = [(a, b) for a, b in zip(was, now, strict=True) if not alike(a, b)]
    if not pairs or any(key_of(a) != key_of(b) for a, b in pairs) or not (old.tree and new.tree):
        return None
    names, earlier, later = (
        {key_of(text)[1] or "" for text, _ in pairs},
        functions(old.tree),
        functions(new.tree),
    )
    if not all(
        name in earlier and name in later and earlier[name].attributes == later[name].attributes
        for name in names
    ):
        return None
    local = bool(step.anchor) and all(earlier[name].name == step.anchor[-1] for name in names)
    return _Change(stage, before, frozenset(names), local or all(is_public(later[name]) for name in names))


def _series(changes: Sequence[_Change]) -> Iterator[tuple[str, list[_Change]]]:
    """Each function, with changes of it between which nothing unknown happened."""
    rounds = [0]
    for earlier, change in pairwise(changes):
        rounds.append(rounds[-1] + (change.before != earlier.stage or change.local != earlier.local))
    for _, group in groupby(zip(rounds, changes, strict=False), lambda each: each[0]):
        steps = [change for _, change in group]
        for name in dict.fromkeys(name for step in steps for name in sorted(step.names)):
            yield name, [step for step in steps if name in step.names]


def _alone(
    whole: Triage,
    name: str,
    steps: list[_Change],
    judge: Judge,
    toolchain: Toolchain | None,
    monitor: Monitor,
) -> Triage | None:
    """A pass that saw the callers may rely on what they pass, so it answers only for those values."""
    trace, start, local = whole.trace, steps[0].before, steps[0].local
    inputs = None if local else _arguments(whole, start, name, toolchain, monitor)
    if not local and inputs is None:
        return None
    # Its callees change too, and a fault of theirs must show at their own stage.
    stages = [start, *(each.index for each in trace.stages[start + 1 : steps[-1].stage + 1] if each.changed)]
    modules: dict[int, Snapshot] = {at * (at != start): ir for at in stages if (ir := trace.stages[at].ir)}
    small = replace(
        with_modules(trace, modules),
        input_lines=trace.input_lines * (not start),
        relocated=trace.relocated and not start,
    )
    own = judge_part(judge, whole.job, small, name, inputs)
    if not local and own.input_set != GIVEN:
        return None
    values = "generated values" if inputs is None else "the values that reach it in the program"
    places = tuple(
        replace(each, ref=replace(each.ref, stage=each.ref.stage or start)) for each in own.finding.places
    )
    evidence = (
        *own.finding.evidence,
        f"The program cannot run as a whole here, so @{name} ran alone, on {values}.",
    )
    return replace(
        own,
        finding=replace(
            own.finding, summary=f"In @{name}: {own.finding.summary}", places=places, evidence=evidence
        ),
    )


@dataclass
class _FirstCall(Listener):
    name: str
    arguments: list[tuple[Array, ...]] = field(default_factory=list)

    def wants(self, op: Op) -> bool:
        return symbol_path(op.attributes.get("callee", "")) == [self.name]

    def before(self, op: Op, operands: Sequence[Seen]) -> None:
        if not self.arguments:
            arrays = [None if seen.undefined() is not None else seen.array() for seen in operands]
            if all(array is not None for array in arrays):
                self.arguments.append(tuple(array.copy() for array in arrays if array is not None))


def _arguments(
    whole: Triage, stage: int, name: str, toolchain: Toolchain | None, monitor: Monitor
) -> tuple[Array, ...] | None:
    """What the program passes to a function, if it gets that far."""
    call, checks, ir = _FirstCall(name), whole.job.checks, whole.trace.stages[stage].ir
    assert ir and ir.tree
    with Runner(whole.trace, toolchain, whole.entry, checks.run, monitor) as runner:
        inputs = checks.inputs or next(generate_inputs(runner.signature, ir.tree, checks.seed)).arrays
        runner.interpret(stage, inputs, listener=call)
    return next(iter(call.arguments), None)


def _without(finding: Finding, trace: Trace, cleared: Sequence[int], names: Sequence[str]) -> Finding:
    how = f"{wording.stage_list(cleared)} changed only {wording.functions(names)}, which ran alone and stayed right"
    if suspects := tuple(stage for stage in finding.suspects if stage not in cleared):
        summary = (
            f"{wording.unchecked_passes(trace, suspects, None)} The program cannot run as a whole, but {how}."
        )
        return replace(finding, summary=summary, suspects=suspects)
    return Finding(
        "ok", f"No fault found. The program cannot run as a whole, but {how}.", unchecked=finding.unchecked
    )

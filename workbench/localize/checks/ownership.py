"""Who owns each returned buffer, stage by stage, and the pass that changes that."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

import numpy as np

from workbench.execute.cached import CachedRunner
from workbench.execute.model import Fault, Ownership, Run
from workbench.execute.script import ScriptRunner
from workbench.ir.snapshot import Snapshot
from workbench.localize.explain import wording
from workbench.localize.explain.first_wrong import few_changes
from workbench.localize.explain.places import Places
from workbench.localize.job.driver import open_runner
from workbench.localize.model import Culprit, Finding, Note, Triage
from workbench.monitor import Monitor
from workbench.toolchain.base import Toolchain

_MAX_NOTES = 3
#: An input that runs longer is not run a second time for the sake of a note.
_QUICK_SECONDS = 0.5
#: A caller who frees one of these frees what is not its own to free.
_BORROWED = ("argument", "result", "global")
_FRESH = Ownership("fresh")

Owners = tuple[Ownership | None, ...]


def describe_owner(owner: Ownership | None) -> str:
    """What a result is, as the end of a sentence."""
    if owner is None:
        return "a value, not a buffer"
    return {
        "fresh": "fresh, and the caller's to free",
        "argument": f"an alias of argument {owner.index}",
        "result": f"an alias of result {owner.index}",
        "global": "a global",
        "stack": "on the stack of a function that has returned",
        "freed": "freed already",
        "out-parameter": "an out-parameter, which the caller allocates",
        "unknown": "a buffer whose owner is not known",
    }[owner.kind]


def owners_in(run: Run, ir: Snapshot) -> Owners:
    """Where tensors are left, the JIT sees the buffers of our own lowering, which say nothing of the stage."""
    if run.executor == "jit" and any(run.ownership) and "tensor<" in ir.text:
        values = (value for op in (ir.tree.ops if ir.tree else ()) for value in op.results + op.operands)
        if any(value.type.startswith("tensor<") for value in values):
            return tuple(
                owner if not owner or owner.kind == "out-parameter" else Ownership("unknown")
                for owner in run.ownership
            )
    return run.ownership


@dataclass(frozen=True)
class _Change:
    """`before` is None for stage 0, and for a result that was no buffer."""

    #: The last stage known to have the old owner, and the first with the new one.
    since: int
    stage: int
    before: Ownership | None
    after: Ownership


def with_ownership(triage: Triage, toolchain: Toolchain | None, monitor: Monitor) -> Triage:
    """Adds notes, and a verdict if a pass took from the caller a buffer that it was to free."""
    if not any(check.run for check in triage.checks):
        return triage
    with open_runner(triage.trace, toolchain, triage.job.checks, monitor) as runner:
        history = _History(triage, CachedRunner(runner, toolchain, triage.job.checks.cache), monitor)
        history.bisect()
        notes = dict.fromkeys(history.notes())
        unread = list(history.read_before_written())
        blamed = history.blamed() if triage.finding.verdict in ("ok", "inconclusive") else None
    culprit = blamed and blamed.finding.culprit
    shown = [note for note in notes if not culprit or note.stage != culprit.stage]
    if len(shown) > _MAX_NOTES:
        more = (
            f"There are {len(shown) - _MAX_NOTES} more changes of owner. case.stages[n].owners() lists all."
        )
        shown[_MAX_NOTES:] = [Note("ownership", more)]
    return replace(blamed or triage, notes=(*triage.notes, *shown, *unread))


class _History:
    def __init__(self, triage: Triage, runs: CachedRunner, monitor: Monitor) -> None:
        self.triage, self.trace, self.runs, self.monitor = triage, triage.trace, runs, monitor
        self.signature = runs.runner.signature
        self.owners: dict[int, Owners] = {}
        #: The stages that have not been run yet.
        self.open: list[int] = []
        for stage, check in zip(self.trace.stages, triage.checks, strict=True):
            if stage.changed and stage.ir and stage.status == "ok":
                if check.run and check.run.ownership:
                    self.owners[stage.index] = owners_in(check.run, stage.ir)
                elif not check.run:
                    self.open.append(stage.index)

    def bisect(self) -> None:
        """Run skipped stages only where that names the pass behind a change that is worth a note."""
        if any(change.after.kind in _BORROWED for change in self._all_changes()):
            # Deallocation makes results fresh, which two skipped changes that cancel would hide.
            for stage in [stage for stage in self.open if "dealloc" in self.trace.stages[stage].name][-1:]:
                self._run(stage)
        while gap := next(filter(None, map(self._skipped, self._all_changes())), None):
            self._run(gap[len(gap) // 2])

    def _run(self, stage: int) -> None:
        self.open.remove(stage)
        self.monitor.report("Following a buffer's owner", detail=self.trace.stages[stage].name)
        run = self.runs.run(stage, self.triage.inputs, self.runs.runner.options)
        if run.ownership and (ir := self.trace.stages[stage].ir):
            self.owners[stage] = owners_in(run, ir)

    def _skipped(self, change: _Change) -> list[int]:
        return [stage for stage in self.open if change.since < stage < change.stage]

    def _all_changes(self) -> list[_Change]:
        return [change for result in range(len(self.signature.results)) for change in self.changes(result)]

    def timeline(self, result: int) -> list[tuple[int, Ownership | None]]:
        owners = ((stage, self.owners[stage][result]) for stage in sorted(self.owners))
        return [(stage, owner) for stage, owner in owners if not owner or owner.kind != "unknown"]

    def changes(self, result: int) -> list[_Change]:
        """Without the ordinary one: a result that starts its life as a fresh buffer."""
        return [
            _Change(since, stage, before, after)
            for (since, before), (stage, after) in pairwise([(-1, None), *self.timeline(result)])
            if after and after != before and (before or after != _FRESH)
        ]

    def subject(self, result: int) -> str:
        runner = self.runs.runner
        if isinstance(runner, ScriptRunner) and (origin := runner.origin(result)):
            return f"result {origin[1]} of @{runner.script.calls[origin[0]].entry}"
        return f"result {result}"

    def suspects(self, change: _Change) -> list[int]:
        between = self.trace.stages[max(change.since, 0) + 1 : change.stage + 1]
        return [stage.index for stage in between if stage.changed]

    def notes(self) -> Iterator[Note]:
        alike: dict[_Change, list[int]] = {}
        for result in range(len(self.signature.results)):
            for change in self.changes(result):
                alike.setdefault(change, []).append(result)
        for change, results in sorted(alike.items(), key=lambda item: item[0].stage):
            subjects = list(dict.fromkeys(map(self.subject, results)))
            subject = subjects[0] + (f" (and {len(subjects) - 1} more)" if len(subjects) > 1 else "")
            now, suspects = describe_owner(change.after), self.suspects(change)
            if not suspects:
                text = f"In the input, {subject} is {now}."
            elif len(suspects) == 1:
                text = f"{wording.the_pass(self.trace.stages[change.stage])} makes {subject} {now}."
            else:
                text = f"One of passes {wording.pass_list(self.trace, suspects)} makes {subject} {now}."
            if change.before:
                text += f" Before, it was {describe_owner(change.before)}."
            if change.after.kind in _BORROWED and self.timeline(results[0])[-1][1] == change.after:
                twice = "must free only one of them" if change.after.kind == "result" else "must not free it"
                text += f" The caller {twice}."
            yield Note("ownership", text, change.stage)

    def story(self, result: int) -> str:
        spans = [list(group) for _, group in groupby(self.timeline(result), lambda item: item[1])]
        parts = [f"from stage {span[0][0]} it is {describe_owner(span[0][1])}" for span in spans]
        return f"The history of {self.subject(result)}: {'; '.join(parts)}."

    def blamed(self) -> Triage | None:
        """Only a change that no later pass undoes, to a result that the caller had been told to free."""
        last = max(stage.index for stage in self.trace.stages if stage.changed)
        found = [
            (change, result)
            for result in range(len(self.signature.results))
            for change in self.changes(result)[-1:]
            if change.before == _FRESH
            and change.after.kind in _BORROWED
            and len(self.suspects(change)) == 1
            and self.timeline(result)[-1][0] == last
            and self._is_promised(result, change.since)
        ]
        if not found or self.trace.failed:
            return None
        change, result = min(found, key=lambda pair: pair[0].stage)
        stage, subject = self.trace.stages[change.stage], self.subject(result)
        harm = "frees a global" if change.after.kind == "global" else "frees that buffer twice"
        listed = few_changes(Places(self.trace), change.since, change.stage)
        clause = f"{subject} is {describe_owner(change.after)}"
        finding = Finding(
            "memory",
            f"{wording.the_pass(stage)} made {subject} {describe_owner(change.after)}. It was fresh, so a "
            f"caller who frees it as before now {harm}.",
            Culprit(stage.index, stage.name),
            places=listed.places,
            fault=Fault("invalid-free" if change.after.kind == "global" else "double-free", clause),
            evidence=(
                "The values are right, and no later pass gives the caller a buffer of its own again.",
                self.story(result),
                *listed.evidence,
            ),
            unchecked=(
                "The caller is not in the module. If it never frees or writes to this result, no harm is done.",
                *self.triage.finding.unchecked,
            ),
            next_step=f"Read the diff of stage {stage.index}. Keep the copy, or run the pass before deallocation.",
        )
        checks = list(self.triage.checks)
        checks[stage.index] = replace(checks[stage.index], mark="wrong", detail=clause)
        return replace(self.triage, finding=finding, checks=tuple(checks))

    def _is_promised(self, result: int, stage: int) -> bool:
        """Between bufferization and deallocation nobody owns a result yet, and a pass may choose any buffer."""
        if self.timeline(result)[0] == (0, _FRESH):
            return True
        return any("dealloc" in each.name for each in self.trace.stages[1 : stage + 1])

    def read_before_written(self) -> Iterator[Note]:
        """Run the input again with other numbers in its out-parameters, and see if those get into the outcome."""
        run, inputs = self.triage.checks[0].run, self.triage.inputs
        if not run or run.status != "ok" or run.results or run.seconds > _QUICK_SECONDS:
            return
        if self.triage.job.checks.script or not (outs := _out_parameters(run, inputs)):
            return
        for position in outs[-_MAX_NOTES:]:
            given = inputs[position]
            other = np.where(given == 0, np.ones_like(given), np.zeros_like(given))
            again = [other if index == position else array for index, array in enumerate(inputs)]
            second = (
                self.runs.interpret(0, again)
                if run.executor == "interpreter"
                else self.runs.run(0, again, self.runs.runner.options)
            )
            if second.status != "ok":
                continue
            one, two = run.buffers[position], second.buffers[position]
            if ((one != given) & (two != other) & (one != two) & ((one == one) | (two == two))).any():
                text = (
                    f"Argument {position} looks like an out-parameter, but @{self.signature.entry} reads it "
                    "before it writes it: the outcome depends on what it held. The caller must fill it first."
                )
                yield Note("ownership", text, 0)


def _out_parameters(run: Run, inputs: Sequence[np.ndarray]) -> list[int]:
    """The last buffers, if the run overwrites most of each, and only reads some buffer before them."""
    written = {p: float(np.mean(a != inputs[p])) if a.size else 0.0 for p, a in sorted(run.buffers.items())}
    read_only = [position for position, share in written.items() if not share]
    return [p for p, share in written.items() if read_only and p > read_only[-1] and share > 0.5]

"""Who owns each returned buffer, stage by stage."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np

from workbench.execute.model import Ownership, Run
from workbench.execute.script import ScriptRunner
from workbench.ir.attributes import Array
from workbench.ir.snapshot import Snapshot
from workbench.localize.explain import wording
from workbench.localize.model import Note
from workbench.localize.oracle.reference import Reference
from workbench.localize.search.panel import Panel
from workbench.monitor import Monitor

_MAX_NOTES = 3
#: A caller who frees one of these frees what is not its own to free.
BORROWED = ("argument", "result", "global")
FRESH = Ownership("fresh")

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


class History:
    def __init__(
        self, panel: Panel, runs: Mapping[int, Run], inputs: Sequence[Array], monitor: Monitor
    ) -> None:
        """`runs` are those that were made already, on these inputs."""
        self.panel, self.trace, self.inputs, self.monitor = panel, panel.trace, inputs, monitor
        self.results = range(len(panel.runner.signature.results))
        valid = {s.index: s.ir for s in self.trace.stages if s.changed and s.ir and s.status == "ok"}
        self.owners = {stage: owners_in(run, valid[stage]) for stage, run in runs.items() if run.ownership}
        #: The stages that have not been run yet.
        self.open = [stage for stage in valid if stage not in runs]
        self._bisect()

    def _bisect(self) -> None:
        """Run skipped stages only where that names the pass behind a change that is worth a note."""
        if any(change.after.kind in BORROWED for change in self._all_changes()):
            # Deallocation makes results fresh, which two skipped changes that cancel would hide.
            for stage in [stage for stage in self.open if "dealloc" in self.trace.stages[stage].name][-1:]:
                self._run(stage)
        while gap := next(filter(None, map(self._skipped, self._all_changes())), None):
            self._run(gap[len(gap) // 2])

    def _run(self, stage: int) -> None:
        self.open.remove(stage)
        self.monitor.report("Following a buffer's owner", detail=self.trace.stages[stage].name)
        run = self.panel.run(self.panel.runner.jit, stage, self.inputs)
        if run.ownership and (ir := self.trace.stages[stage].ir):
            self.owners[stage] = owners_in(run, ir)

    def _skipped(self, change: _Change) -> list[int]:
        return [stage for stage in self.open if change.since < stage < change.stage]

    def _all_changes(self) -> list[_Change]:
        return [change for result in self.results for change in self.changes(result)]

    def timeline(self, result: int) -> list[tuple[int, Ownership | None]]:
        owners = ((stage, self.owners[stage][result]) for stage in sorted(self.owners))
        return [(stage, owner) for stage, owner in owners if not owner or owner.kind != "unknown"]

    def changes(self, result: int) -> list[_Change]:
        """Without the ordinary one: a result that starts its life as a fresh buffer."""
        return [
            _Change(since, stage, before, after)
            for (since, before), (stage, after) in pairwise([(-1, None), *self.timeline(result)])
            if after and after != before and (before or after != FRESH)
        ]

    def subject(self, result: int) -> str:
        runner = self.panel.runner
        if isinstance(runner, ScriptRunner) and (origin := runner.origin(result)):
            return f"result {origin[1]} of @{runner.script.calls[origin[0]].entry}"
        return f"result {result}"

    def suspects(self, change: _Change) -> list[int]:
        between = self.trace.stages[max(change.since, 0) + 1 : change.stage + 1]
        return [stage.index for stage in between if stage.changed]

    def notes(self, culprit: int | None) -> list[Note]:
        """The finding tells of the culprit's change."""
        shown = [note for note in dict.fromkeys(self._notes()) if note.stage != culprit]
        more = (
            f"There are {len(shown) - _MAX_NOTES} more changes of owner. case.stages[n].owners() lists all."
        )
        return shown[:_MAX_NOTES] + [Note("ownership", more)] * (len(shown) > _MAX_NOTES)

    def _notes(self) -> Iterator[Note]:
        alike: dict[_Change, list[int]] = {}
        for result in self.results:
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
            if change.after.kind in BORROWED and self.timeline(results[0])[-1][1] == change.after:
                twice = "must free only one of them" if change.after.kind == "result" else "must not free it"
                text += f" The caller {twice}."
            yield Note("ownership", text, change.stage)

    def story(self, result: int) -> str:
        spans = [list(group) for _, group in groupby(self.timeline(result), lambda item: item[1])]
        parts = [f"from stage {span[0][0]} it is {describe_owner(span[0][1])}" for span in spans]
        return f"The history of {self.subject(result)}: {'; '.join(parts)}."


def read_before_written(panel: Panel, reference: Reference) -> Iterator[Note]:
    """Run the input again with other numbers in its out-parameters, and see if those get into the outcome."""
    if reference.stage != 0 or reference.slow or isinstance(panel.runner, ScriptRunner):
        return
    seen, inputs = reference.seen[0], reference.inputs.arrays
    for position in [] if seen.run.results else _out_parameters(seen.run, inputs)[-_MAX_NOTES:]:
        given = inputs[position]
        other = np.where(given == 0, np.ones_like(given), np.zeros_like(given))
        second = panel.run(seen.by, 0, [*inputs[:position], other, *inputs[position + 1 :]], usual=seen.run)
        if second.status != "ok":
            continue
        one, two = seen.run.buffers[position], second.buffers[position]
        if ((one != given) & (two != other) & (one != two) & ((one == one) | (two == two))).any():
            text = (
                f"Argument {position} looks like an out-parameter, but @{panel.runner.signature.entry} reads it "
                "before it writes it: the outcome depends on what it held. The caller must fill it first."
            )
            yield Note("ownership", text, 0)


def _out_parameters(run: Run, inputs: Sequence[np.ndarray]) -> list[int]:
    """The last buffers, if the run overwrites most of each, and only reads some buffer before them."""
    written = {p: float(np.mean(a != inputs[p])) if a.size else 0.0 for p, a in sorted(run.buffers.items())}
    read_only = [position for position, share in written.items() if not share]
    return [p for p, share in written.items() if read_only and p > read_only[-1] and share > 0.5]

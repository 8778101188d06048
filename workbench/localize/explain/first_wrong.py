"""Names the op at which the culprit stage first goes wrong: by its values, and by what the pass changed."""

from dataclasses import dataclass, replace

from workbench.execute.interpreter import DEFAULT_STEPS
from workbench.execute.recording import StepRecorder, TooMuchToRecord
from workbench.execute.script import ScriptRunner
from workbench.execute.signature import functions
from workbench.ir.tree import Op, OpTree
from workbench.ir_diff.model import Change, Diff
from workbench.localize.explain import wording
from workbench.localize.explain.divergence import Divergence, ValueMatcher
from workbench.localize.explain.places import Places
from workbench.localize.model import Place
from workbench.localize.oracle.rounding import WIDE_EPSILON
from workbench.localize.search.probe import Judgement
from workbench.localize.search.search import Search

#: A pass that made no more changes than this has them listed.
FEW_CHANGES = 3
#: Finding the op is worth so many times the interpreter's usual patience, where the diff does not tell.
_PATIENCE = 10


@dataclass(frozen=True)
class Located:
    places: tuple[Place, ...] = ()
    evidence: tuple[str, ...] = ()
    unchecked: tuple[str, ...] = ()


def real_changes(diff: Diff, after: OpTree) -> list[Change]:
    """Without constants that were only moved or merged, or added for the use of another change."""

    def is_noise(change: Change) -> bool:
        constant = bool(change.after) and all(after.ops[op].name.endswith("constant") for op in change.after)
        return constant and (change.kind in ("moved", "added") or change.how == "merged")

    return [change for change in diff.changes if not is_noise(change)] or list(diff.changes)


def few_changes(places: Places, right: int, wrong: int) -> Located:
    """What the pass changed, if that is little enough to list."""
    ir = places.trace.stages[wrong].ir
    diff = places.lineage.diff(right, wrong)
    changes = real_changes(diff, ir.tree) if ir and ir.tree and diff.method == "structural" else []
    if not 0 < len(changes) <= FEW_CHANGES:
        return Located()
    found = [
        place
        for change in changes
        for place in (
            places.of("changed", wrong, change.after[0])
            if change.after
            else places.of("removed", right, change.before[0])
        )
    ]
    return Located(tuple(found), (wording.all_changes(changes),))


def first_wrong_op(places: Places, search: Search, right: Judgement, wrong: Judgement) -> Located:
    before, after = (places.trace.stages[judgement.stage].ir for judgement in (right, wrong))
    assert before and before.tree and after and after.tree
    diff = places.lineage.diff(right.stage, wrong.stage)
    changes = real_changes(diff, after.tree)
    listed = few_changes(places, right.stage, wrong.stage)
    found = None
    if wrong.by("wrong", independent=True) or len(changes) > FEW_CHANGES:
        found = _divergence(search, right, wrong, before.tree, after.tree, diff)
    if found is None:
        if len(changes) == 1 and changes[0].after:
            return Located(tuple(places.with_origin(wrong.stage, changes[0].after[0])), listed.evidence)
        why = next(map(wording.why_not_run, wrong.by("unknown", independent=True)), "")
        return Located(listed.places, listed.evidence, (wording.op_not_found(why),))
    inside = {op.id for op in found.op.walk()}
    within = [change for change in changes if change.after and change.after[0] in inside]
    # A loop nest is wrong as a whole. If the pass changed one op in it, that is the one to read.
    exact = within[0].after[0] if len(within) == 1 else found.op.id
    named = places.with_origin(wrong.stage, exact)
    if exact != found.op.id:
        named += places.of("inside", wrong.stage, found.op.id)
    if found.store is not None and found.store not in (exact, found.op.id):
        named += places.of("store", wrong.stage, found.store)
    named += [
        place for op in found.unjudged[:FEW_CHANGES] for place in places.of("feeds it", wrong.stage, op.id)
    ]
    shown = {place.ref for place in named}
    named += [place for place in listed.places if place.ref not in shown]
    return Located(
        tuple(named),
        (
            wording.first_wrong(
                found.op, found.error, found.inherited, len(found.unjudged), exact != found.op.id
            ),
            *listed.evidence,
        ),
    )


def _divergence(
    search: Search, right: Judgement, wrong: Judgement, before: OpTree, after: OpTree, diff: Diff
) -> Divergence | None:
    def record(stage: int, function: Op | None) -> StepRecorder | None:
        if function is None:
            return None
        recorder = StepRecorder(function)
        try:
            run = runner.interpret(
                stage, inputs, listener=recorder, steps=_PATIENCE * DEFAULT_STEPS, widen=wrong.wide
            )
        except TooMuchToRecord:
            return None
        return recorder if run.status == "ok" else None

    runner, inputs, defined = search.probe.panel.runner, wrong.reference.inputs.arrays, functions(after)
    entries = [runner.signature.entry]
    if isinstance(runner, ScriptRunner):
        changed = {around.symbol for op in diff.right_status for around in after.ops[op].ancestors()}
        changed |= {around.symbol for op in diff.left_status for around in before.ops[op].ancestors()}
        entries = [entry for entry in runner.script.entries if entry in changed]
        # Through a global, a later call can inherit an error unseen.
        stateful = any(
            op.name.endswith("global") and "constant" not in op.attributes for op in after.root.children()
        )
        entries = entries[:1] if stateful else entries
    yardstick = wrong.reference.yardstick
    arithmetic = yardstick.arithmetic
    if wrong.wide:
        arithmetic = replace(arithmetic, epsilon=WIDE_EPSILON, sum_epsilon=WIDE_EPSILON)
    # A small element that is wrong beside large ones shows only when each is held to its own size.
    yardsticks = [
        replace(yardstick, arithmetic=replace(arithmetic, sums=each))
        for each in dict.fromkeys([arithmetic.sums, False])
    ]
    for entry in entries:
        recording = search.pool.submit(record, right.stage, functions(before).get(entry))
        new = record(wrong.stage, defined.get(entry))
        old = recording.result() if new else None
        for each in yardsticks:
            if old and new and (found := ValueMatcher(old, new, before, diff, each).first_divergence()):
                return found
    return None

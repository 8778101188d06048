"""Shrinks the pipeline: to the culprit on the stage before it, or as near to that as still fails."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, pairwise

from workbench.errors import WorkbenchError
from workbench.execute.calling import Convention, follow
from workbench.execute.model import Unsupported
from workbench.execute.signature import check_inputs, find_signature
from workbench.ir.attributes import Array
from workbench.ir.locations import OpRef
from workbench.ir.printer import print_tree
from workbench.ir.snapshot import Snapshot
from workbench.localize.model import Job, Triage
from workbench.localize.oracle.inputs import generate_inputs
from workbench.replay.reduce.draft import Draft
from workbench.toolchain.model import Pass
from workbench.trace.lineage import Lineage

#: So many stages before the culprit are tried as the new input, and then stage 0.
_NEAR_STAGES = 2


def starts(triage: Triage, job: Job) -> Iterator[tuple[Draft, tuple[Pass, ...]]]:
    """Inputs and pipelines that may fail as the triage does, the shortest pipeline first."""
    finding, stages = triage.finding, triage.trace.stages
    blamed = [finding.culprit.stage] if finding.culprit else list(finding.suspects) or [0]
    end = max(
        [
            *blamed,
            *[next((i for i, c in enumerate(triage.checks) if c.mark == "wrong"), 0)] * (not finding.culprit),
        ]
    )
    earlier = [stage.index for stage in stages[: max(blamed[0], 1)] if stage.ir and stage.changed]
    drafts = ((index, draft) for index in reversed(earlier) if (draft := _draft(triage, job, index)))
    chosen = dict(islice(drafts, _NEAR_STAGES))
    if 0 not in chosen and (first := _draft(triage, job, 0)):
        chosen[0] = first
    for index, draft in chosen.items():
        between = stages[index + 1 : end + 1]
        needed = tuple(s.step for s in between if s.step and (s.changed or s.index == end))
        # A pass that changes nothing may still leave state behind for a later one.
        for passes in dict.fromkeys([needed, tuple(stage.step for stage in between if stage.step)]):
            if all(step.kind != "edit" for step in passes):  # Only the user can do that again.
                yield draft, passes


def _draft(triage: Triage, job: Job, index: int) -> Draft | None:
    """None if the failure shows only in a run, and this stage cannot be an input: pointers have no shape."""
    ir = triage.trace.stages[index].ir
    if ir is None:
        return None
    text = print_tree(ir.tree.root) if ir.tree else ir.text
    draft = Draft(text, ir.constants, sealed=_sealed(ir), blamed=_blamed(triage, ir))
    if script := job.checks.script:
        return (
            draft if triage.trace.failed else replace(draft, called=frozenset(c.entry for c in script.calls))
        )
    with contextlib.suppress(WorkbenchError, Unsupported):
        entry, inputs = _arguments(triage, job, index, ir)
        return replace(draft, entry=entry, inputs=inputs)
    return draft if triage.trace.failed else None


def _blamed(triage: Triage, ir: Snapshot) -> tuple[int, ...]:
    """The ops of this module that the finding names, or that the next pass made into those."""
    stages, lineage = triage.trace.stages, Lineage(triage.trace)
    found: list[OpRef] = []
    for ref in (place.ref for place in triage.finding.places if ir.tree):
        if stages[ref.stage].ir is ir:
            found.append(ref)
        elif ref.stage and stages[ref.stage - 1].ir is ir:
            with contextlib.suppress(WorkbenchError):
                found += [link.ref for link in lineage.origins(ref)[:1]]
    return tuple(dict.fromkeys(ref.op for ref in found))


def _sealed(ir: Snapshot) -> frozenset[str]:
    shown = ir.structure.spans if ir.structure else {}
    holders = [op for op in (ir.tree.ops if ir.tree else ()) if op.regions and op.id in shown]
    opened = {op.name for op in holders if any(inner.id in shown for inner in op.children())}
    return frozenset(op.name for op in holders) - opened


def _arguments(triage: Triage, job: Job, index: int, ir: Snapshot) -> tuple[str, tuple[Array, ...]]:
    """The inputs of the triage, as this stage takes them."""
    known = [(s.index, s.ir) for s in triage.trace.stages[: index + 1] if s.changed and s.ir and s.ir.tree]
    if not known or not ir.tree:
        raise Unsupported("the stage has no op tree")
    first = known[0][1]
    signature = find_signature(first, triage.entry or job.checks.entry)
    inputs = triage.inputs or triage.entry_checks.inputs
    if inputs is None:
        assert first.tree
        inputs = next(generate_inputs(signature, first.tree, job.checks.seed)).arrays
    convention = Convention.first(signature)
    for (before, old), (_, new) in pairwise(known):
        convention = follow(convention, old, new, before)
    results = [array for name, array in triage.expected.items() if name.startswith("result")]
    sizes = results if len(results) == len(signature.results) else []
    arguments = convention.arguments(check_inputs(signature, inputs), sizes, 0)
    return signature.entry, check_inputs(find_signature(ir, signature.entry), arguments)

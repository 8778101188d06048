"""Decides what it comes to when no check found a fault: `ok` only if all that was changed was seen."""

import re
from collections.abc import Sequence

from workbench.execute.jit.pipelines import reference_pipeline
from workbench.localize.explain import findings, wording
from workbench.localize.model import Checks, Coverage, Finding
from workbench.localize.oracle.reference import proves_nothing
from workbench.localize.search.panel import SECOND
from workbench.localize.search.search import Search


def gaps(search: Search) -> tuple[str, ...]:
    """What could not be checked, or was not."""
    judged = [search.judged[stage] for stage in search.stages if stage in search.judged]
    first = search.probe.references[0]
    right = [search.probe.judge_on(each.stage, first) for each in judged if each.state == "right"]
    skipped = len(search.stages) - len(judged)
    return (
        *findings.not_run([each for each in judged if each.state == "unknown"]),
        *findings.partly_watched(right),
        *(
            f"{wording.the_pass(search.probe.trace.stages[stage])} was held only against itself, "
            f"since nothing else can run {op}. Give the right outputs with --expect."
            for stage, op, _ in _held_against_itself(search)
        ),
        *[f"{wording.counted(skipped, 'changed stage')} in between did not run; --all runs them."]
        * bool(skipped),
    )


def _held_against_itself(search: Search) -> list[tuple[int, str, bool]]:
    """The pass, if the reference could run only by that very pass: its stage, the op, and whether the user chose it."""
    panel, reference = search.probe.panel, search.probe.references[0]
    if (
        reference.stage is None
        or reference.expected
        or any(s.by.abilities.independent for s in reference.seen)
    ):
        return []
    run = panel.run(panel.independent[0], reference.stage, reference.inputs.arrays, SECOND // 100)
    first = panel.trace.stages[reference.stage].ir
    if run.obstacle != "op" or run.blocker is None or not first or not first.tree:
        return []
    op = first.tree.ops[run.blocker].name
    stage = next((s for s in search.stages[1:] if all(each.name != op for each in panel.ops(s))), None)
    name = panel.trace.stages[stage].name if stage else ""
    is_users = name in re.findall(r"[\w-]+", panel.options.lowering)
    is_ours = any(each.name == name for each in reference_pipeline(first.tree.root, alternative=False))
    return [(stage, op, is_users)] if stage and (is_users or is_ours) else []


def disputes(search: Search, until: int | None) -> tuple[str, ...]:
    stages = (
        stage for stage in search.stages if stage in search.judged and (until is None or stage <= until)
    )
    found = [wording.dispute(each) for stage in stages if (each := search.probe.disputed(stage))]
    return (
        (found[0], f"The executors disagree on {len(found) - 1} later stages too.")
        if len(found) > 2
        else (*found,)
    )


def coverage(search: Search, checks: Checks) -> Coverage | Finding:
    probe, trace, judged = search.probe, search.probe.trace, search.judged
    right, unknown = (
        [s for s in sorted(judged) if judged[s].state == state] for state in ("right", "unknown")
    )
    changed = findings.changed_between(trace, 0, len(trace.stages) - 1)
    first = search.stages[0] if checks.expect is None else 0  # Agreeing with `expect` vouches for all before.
    # What follows the last right stage is unchecked, and so is what comes before a late reference.
    suspects = tuple(stage for stage in changed if stage <= first or stage > max(right, default=0))
    # A lowering that the user gave is their word on what their ops mean. Ours is not.
    suspects = suspects or tuple(stage for stage, _, is_users in _held_against_itself(search) if not is_users)
    if checks.all_stages and not suspects:
        suspects = tuple(stage for stage in unknown if stage)
    if suspects:
        advice = (
            "Give the passes that lower those stages with --lowering, and their runtime with --shared-lib."
        )
        if first and trace.stages[0].ir is None:
            advice = (
                "Make the log with --mlir-print-ir-before-all too, or give the right outputs with --expect."
            )
        elif unknown and all(judged[stage].decisive.run.obstacle == "device" for stage in unknown):
            advice = "Read the diffs of those passes, or try their output on a GPU."
        summary = wording.unchecked_passes(trace, suspects, right[-1] if right and not first else None)
        return Finding("inconclusive", summary, suspects=suspects, unchecked=gaps(search), next_step=advice)
    if not right:
        return findings.nothing_ran(trace, next(iter(gaps(search)), "No stage could be run."))
    if changed and proves_nothing(probe.references):
        return Finding(
            "inconclusive",
            "The stages agree, but their outputs are all zero, all NaN or empty, which proves nothing.",
            suspects=changed,
            unchecked=gaps(search),
            next_step="Give inputs on which the result is not blank, or have the entry return or print a value.",
        )
    sets = [each.inputs for each in probe.right_on(right[-1]) if each.inputs.arrays]
    kinds = [each.kind or each.name for each in sets if not each.given]
    entry = probe.panel.runner.signature.entry
    given = len(kinds) < len(sets)
    return Coverage(
        entry, frozenset(changed), frozenset(right), given, len(kinds), tuple(dict.fromkeys(kinds))
    )


def all_covered(covered: Sequence[Coverage], left_out: Sequence[str], unchecked: Sequence[str]) -> Finding:
    more = (
        [f"{wording.functions(left_out)} changed, and did not run. Leave out --entry to check all."]
        if left_out
        else []
    )
    return Finding("ok", wording.all_right(covered, left_out), unchecked=(*more, *unchecked))

"""Builds the Finding for each way in which a triage can end."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from workbench.execute.launches import NEEDS_A_GPU
from workbench.execute.model import Fault
from workbench.localize.checks import races
from workbench.localize.checks.leaks import LostFree
from workbench.localize.explain import wording
from workbench.localize.explain.first_wrong import few_changes, first_wrong_op
from workbench.localize.explain.places import Places
from workbench.localize.explain.shapes.explain import explain_shapes
from workbench.localize.model import Checks, Culprit, Finding, Place, Verdict
from workbench.localize.oracle.baseline import Baseline, Rejection
from workbench.localize.oracle.reference import proves_nothing
from workbench.localize.search.probe import Judgement, Probe
from workbench.localize.search.search import Boundary, Search
from workbench.trace.model import Stage, Trace


def changed_between(trace: Trace, right: int, wrong: int) -> tuple[int, ...]:
    """The passes after stage `right`, up to stage `wrong`, that changed the module."""
    return tuple(stage.index for stage in trace.stages[right + 1 : wrong + 1] if stage.changed)


def failed_pass(places: Places, stage: Stage) -> Finding:
    """A pass that did not end well, or input that is invalid."""
    error = next((diagnostic for diagnostic in stage.diagnostics if diagnostic.severity == "error"), None)
    ref = error.op if error else None
    found: list[Place] = []
    shapes = None
    if ref and ref.stage == stage.index:
        found = places.with_origin(ref.stage, ref.op)
        shapes = explain_shapes(places.trace, places.lineage, ref) if stage.status == "verifier" else None
    elif ref:
        found = places.of("op", ref.stage, ref.op)
    assert stage.status != "ok"
    return Finding(
        stage.status if stage.index else "input-fault",
        wording.failed_pass(stage),
        Culprit(stage.index, stage.name) if stage.index else None,
        places=tuple(found),
        shapes=shapes,
        evidence=(f"MLIR reports it at {error.position}.",) if error and error.position and not found else (),
        next_step=wording.after_failed_pass(stage),
    )


def input_fault(places: Places, rejection: Rejection) -> Finding:
    seen = rejection.seen
    alone = "The interpreter cannot run the input, so only the JIT saw this, after our reference lowering."
    return Finding(
        "input-fault",
        wording.input_fault(rejection),
        places=tuple(_fault_places(places, 0, seen.fault)),
        fault=seen.fault,
        mismatches=seen.mismatches,
        unchecked=(alone,) if seen.run.executor == "jit" else (),
        next_step=wording.after_input_fault(rejection),
    )


def wrong_result(places: Places, probe: Probe, boundary: Boundary) -> Finding:
    """One pass to blame, or the range of those that could be."""
    trace, wrong, right = places.trace, boundary.wrong, boundary.right
    stage, fault = trace.stages[wrong.stage], wrong.fault
    suspects = changed_between(trace, right.stage if right else 0, wrong.stage)
    mismatches = next((seen.mismatches for seen in wrong.observations if seen.mismatches), ())
    evidence = [*wording.both_sides(right, wrong), *wording.nature(wrong, _agrees_on_integers(probe, wrong))]
    found = _fault_places(places, wrong.stage, fault)
    if right is None or len(suspects) != 1:
        return Finding(
            "inconclusive",
            wording.range_of_suspects(trace, wrong.stage, suspects, input_too=right is None),
            suspects=suspects,
            places=tuple(found),
            fault=fault,
            mismatches=mismatches,
            evidence=tuple(evidence),
            next_step="Give the passes that lower those stages with --lowering, so that they can run.",
        )
    unchecked: list[str] = []
    if wrong.rounding and wrong.rounding.narrowed:
        found = places.with_origin(wrong.stage, wrong.rounding.narrowed[0].id)
    elif not found:
        located = first_wrong_op(places, probe.executors, right, wrong)
        found, evidence, unchecked = (
            list(located.places),
            [*located.evidence, *evidence],
            list(located.unchecked),
        )
    else:
        if fault and fault.kind == "uninitialised" and _accumulates(trace, found[0]):
            evidence.insert(0, wording.accumulator(found[0]))
        listed = few_changes(places, right.stage, wrong.stage)
        found += [place for place in listed.places if all(place.ref != other.ref for other in found)]
        evidence += listed.evidence
    if races.is_race(fault):
        unchecked += _partly_watched([right])
    if not wrong.saw("interpreter", "wrong"):
        why = (
            wording.why_not_run(wrong.interpreted)
            if wrong.interpreted
            else "it could not run an earlier stage"
        )
        unchecked.append(f"The interpreter gave no second opinion on stage {wrong.stage}: {why}.")
    verdict: Verdict = (
        wording.fault_verdict(fault) if fault else "precision" if wrong.rounding else "miscompile"
    )
    return Finding(
        verdict,
        wording.wrong_pass(stage, wrong, found),
        Culprit(stage.index, stage.name),
        places=tuple(found),
        fault=fault,
        mismatches=mismatches,
        evidence=tuple(evidence),
        unchecked=tuple(unchecked),
        next_step=wording.after_wrong_pass(verdict, stage),
    )


def unplaced_race(finding: Finding) -> Finding:
    assert finding.fault
    return replace(
        finding,
        evidence=(wording.sentence(f"It has a data race: {finding.fault.message}"), *finding.evidence),
        unchecked=(*finding.unchecked, "The stages before it may have the same race, and be right by luck."),
        next_step="Try smaller sizes, at which the interpreter can watch every iteration for conflicts.",
    )


def _partly_watched(right: Sequence[Judgement]) -> tuple[str, ...]:
    """What is not known about races in the parallel stages that are too long for the interpreter."""
    long = [j for j in right if j.sampled and not j.saw("interpreter", "right")]
    sampled = [j.stage for j in long if races.is_clean(j.sampled)]
    # Stages in the LLVM dialect are never interpreted. Threads alone test those.
    blind = [j.stage for j in long if j.stage not in sampled and not races.is_lowered(j.sampled)]
    return tuple(
        f"In {wording.stage_list(stages)}, {extent} watched for data races."
        for stages, extent in (
            (sampled, "only a sample of the iterations was"),
            (blind, "not every loop could be"),
        )
        if stages
    )


def leak(places: Places, lost: LostFree) -> Finding:
    stage = places.trace.stages[lost.after.stage]
    listed = few_changes(places, lost.before.stage, stage.index)
    return Finding(
        "memory",
        wording.lost_free(stage, lost),
        Culprit(stage.index, stage.name),
        places=(*places.of("allocation", stage.index, lost.leak.op), *listed.places),
        fault=Fault("leak", "a block is never freed", allocated=lost.leak.op),
        evidence=(
            f"The results are right, but the run frees {wording.counted(lost.count, 'block')} fewer.",
            *["Later stages are marked by their results alone."] * (stage is not places.trace.stages[-1]),
        ),
        next_step=wording.after_wrong_pass("memory", stage),
    )


def nothing_wrong(trace: Trace, search: Search, checks: Checks) -> Finding:
    """No stage was seen to be wrong. That is "ok" only if enough of them were seen to be right."""
    judged, references = search.judged, search.probe.references
    right = [index for index in search.stages if index in judged and judged[index].state == "right"]
    first = (
        references[0].stage if checks.expect is None else None
    )  # Agreeing with `expect` vouches for all before.
    unknown = [index for index in search.stages if index in judged and judged[index].state == "unknown"]
    # What follows the last right stage is unchecked, and so is what comes before a late reference.
    suspects = changed_between(trace, right[-1] if right else 0, len(trace.stages) - 1)
    suspects = changed_between(trace, 0, first or 0) + suspects
    if checks.all_stages and not suspects:
        suspects = tuple(index for index in unknown if index)
    unchecked = not_run([judged[index] for index in unknown])
    unchecked += _partly_watched([search.probe.judge_on(index, references[0]) for index in right])
    if suspects:
        advice = (
            "Give the passes that lower those stages with --lowering, and their runtime with --shared-lib."
        )
        if first and trace.stages[0].ir is None:
            advice = (
                "Make the log with --mlir-print-ir-before-all too, or give the right outputs with --expect."
            )
        elif unknown and all(wording.stage_detail(judged[index]).endswith(NEEDS_A_GPU) for index in unknown):
            advice = "Read the diffs of those passes, or try their output on a GPU."
        return Finding(
            "inconclusive",
            wording.unchecked_passes(trace, suspects, right[-1] if right and not first else None),
            suspects=suspects,
            unchecked=unchecked,
            next_step=advice,
        )
    if not right:
        return nothing_ran(trace, None, unchecked[0] if unchecked else "No stage could be run.")
    if len(search.stages) > 1 and proves_nothing(references):
        return Finding(
            "inconclusive",
            "The stages agree, but their outputs are all zero, all NaN or empty, which proves nothing.",
            suspects=changed_between(trace, 0, len(trace.stages) - 1),
            unchecked=unchecked,
            next_step="Give inputs on which the result is not blank, or have the entry return or print a value.",
        )
    ran, changed = (
        len([index for index in right if index]),
        len(changed_between(trace, 0, len(trace.stages) - 1)),
    )
    skipped = changed - ran - len([index for index in unknown if index])
    if skipped:
        unchecked += (
            f"{wording.counted(skipped, 'changed stage')} in between did not run; --all runs them.",
        )
    return Finding(
        "ok",
        wording.all_right(ran, changed, references[0], search.probe.sets_right(right[-1])),
        unchecked=unchecked,
    )


def nothing_ran(trace: Trace, baseline: Baseline | None, reason: str) -> Finding:
    """There is no reference to hold the stages against."""
    suspects = changed_between(trace, 0, len(trace.stages) - 1)
    advice = "Give the passes that lower your dialects with --lowering, or the right outputs with --expect."
    if baseline and baseline.rejections:
        seen = baseline.rejections[0].seen
        if seen.run.status == "unsupported":
            reason = f"Stage 0 cannot be run: {wording.why_not_run(seen)}."
        else:
            reason = wording.no_usable_inputs(baseline.rejections)
            advice = "Give inputs on which it is defined with --inputs, or more time with --timeout."
    return Finding(
        "inconclusive",
        "Every pass ran and left valid IR, but no result could be checked.",
        suspects=suspects,
        unchecked=(reason,),
        next_step=advice,
    )


def not_run(judgements: Sequence[Judgement]) -> tuple[str, ...]:
    """A sentence for each run of stages that have the same reason."""
    return tuple(
        f"{wording.stage_list([j.stage for j in group]).capitalize()} could not be checked: {reason}."
        for reason, group in groupby((j for j in judgements if not j.dispute), wording.stage_detail)
    )


def _fault_places(places: Places, stage: int, fault: Fault | None) -> list[Place]:
    if fault is None:
        return []
    return [
        *places.of("op", stage, fault.op),
        *places.of("allocation", stage, fault.allocated),
        *places.of("free", stage, fault.freed),
    ]


def _accumulates(trace: Trace, place: Place) -> bool:
    """Whether the op is a structured op with a reduction, or lies inside one."""
    ir = trace.stages[place.ref.stage].ir
    assert ir and ir.tree
    op = ir.tree.ops[place.ref.op]
    for around in (op, *op.ancestors()):
        if around.dialect == "linalg" and around.regions and around.regions[0].blocks:
            body = around.regions[0].blocks[0]
            return any("add" in user.name for user in ir.tree.users.get(body.arguments[-1], ()))
    return False


def _agrees_on_integers(probe: Probe, wrong: Judgement) -> bool | None:
    """Whether the stage is right where sums are exact. None if no such inputs were tried."""
    for reference in probe.references:
        outputs = reference.outputs.items()
        if (
            outputs
            and reference.inputs.integral
            and all(reference.yardstick.is_exact(n, a) for n, a in outputs)
        ):
            state = probe.judge_on(wrong.stage, reference).state
            return None if state == "unknown" else state == "right"
    return None

"""Builds the Finding for each way in which a triage can end."""

from collections.abc import Sequence
from itertools import groupby

from workbench.execute.model import Fault, Leak
from workbench.localize.explain import wording
from workbench.localize.explain.first_wrong import few_changes, first_wrong_op
from workbench.localize.explain.places import Places
from workbench.localize.explain.shapes.explain import explain_shapes
from workbench.localize.model import Culprit, Finding, Place, Verdict
from workbench.localize.oracle.baseline import Rejection
from workbench.localize.search import races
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
    position = error.position if error and not found else None
    assert stage.status != "ok"
    return Finding(
        stage.status if stage.index else "input-fault",
        wording.failed_pass(stage),
        Culprit(stage.index, stage.name) if stage.index else None,
        places=tuple(found),
        shapes=shapes,
        evidence=(f"MLIR reports it at {position}.",) if position and position.line else (),
        next_step=wording.after_failed_pass(places.trace, stage),
    )


def input_fault(places: Places, rejection: Rejection, exported: bool = False) -> Finding:
    seen = rejection.seen
    alone = (
        f"No independent executor can run the input, so only {seen.by.title} saw this, after our lowering."
    )
    return Finding(
        "input-fault",
        wording.input_fault(rejection),
        places=tuple(_fault_places(places, 0, seen.fault)),
        fault=seen.fault,
        mismatches=seen.mismatches,
        unchecked=() if seen.by.abilities.independent else (alone,),
        next_step=wording.after_input_fault(rejection, exported),
    )


def wrong_from_the_start(trace: Trace, rejection: Rejection, stage: int, detail: str) -> Finding:
    """The first stage that can run is wrong, and it is not the input, or it ran through the user's own means."""
    if stage:
        summary = (
            f"Stage {stage} is the first that can run, and it is wrong: {detail}. The input itself, or any "
        )
        summary += "pass up to it, may be at fault."
    else:
        summary = (
            f"The input is wrong in {rejection.seen.by.title}: {detail}. It could only be run by the means "
        )
        summary += "that you gave, so either those or the input may be at fault."
    return Finding(
        "inconclusive",
        summary,
        suspects=changed_between(trace, 0, stage or len(trace.stages) - 1),
        fault=rejection.seen.fault,
        mismatches=rejection.seen.mismatches,
        next_step="Give passes that are known to be sound, and lower the earlier stages, with --lowering.",
    )


def wrong_result(places: Places, search: Search, boundary: Boundary) -> Finding:
    """One pass to blame, or the range of those that could be."""
    probe, wrong, right = search.probe, boundary.wrong, boundary.right
    trace, fault = probe.trace, wrong.fault
    stage, suspects = (
        trace.stages[wrong.stage],
        changed_between(trace, right.stage if right else 0, wrong.stage),
    )
    mismatches = next((seen.mismatches for seen in wrong.by("wrong") if seen.mismatches), ())
    evidence = [*wording.both_sides(right, wrong), *wording.nature(wrong, _agrees_on_integers(probe, wrong))]
    if echo := boundary.echo:
        evidence.insert(1, f"Stage {echo.stage} has the same wrong values in {echo.decisive.by.title}.")
    found = _fault_places(places, wrong.stage, fault)
    if right is None or len(suspects) != 1:
        between = [search.judged[s] for s in (0, *suspects[:-1]) if s in search.judged and (s or not right)]
        unchecked = list(not_run([each for each in between if each.state == "unknown"]))
        advice = "Give the passes that lower those stages with --lowering, so that they can run."
        if fault and (races.is_race(fault) or all(each.state == "right" for each in between)):
            evidence.insert(0, wording.sentence(f"It has {wording.fault_name(fault)}: {fault.message}"))
            unchecked.append("The stages before it may have the same fault, and be right by luck.")
        if races.is_race(fault) or all(each.state == "right" for each in between):
            advice = "Try smaller sizes, at which the interpreter can watch every step."
        return Finding(
            "inconclusive",
            wording.range_of_suspects(trace, wrong.stage, suspects, input_too=right is None),
            suspects=suspects,
            places=tuple(found),
            fault=fault,
            mismatches=mismatches,
            evidence=tuple(evidence),
            unchecked=tuple(unchecked),
            next_step=advice,
        )
    unchecked = []
    if wrong.rounding and wrong.rounding.narrowed:
        found = places.with_origin(wrong.stage, wrong.rounding.narrowed[0].id)
    elif not found:
        located = first_wrong_op(places, search, right, wrong)
        found, evidence, unchecked = (
            list(located.places),
            [*located.evidence, *evidence],
            list(located.unchecked),
        )
        fault = located.fault or fault
    else:
        if fault and fault.kind == "uninitialised" and _accumulates(trace, found[0]):
            evidence.insert(0, wording.accumulator(found[0]))
        listed = few_changes(places, right.stage, wrong.stage)
        found += [place for place in listed.places if all(place.ref != other.ref for other in found)]
        evidence += listed.evidence
    if races.is_race(fault):
        unchecked += partly_watched([right])
    if not wrong.by("wrong", independent=True):
        asked = wrong.observations[0]
        why = wording.why_not_run(asked)
        unchecked.append(f"There is no second opinion on stage {wrong.stage} from {asked.by.title}: {why}.")
    verdict: Verdict = (
        wording.fault_verdict(fault) if fault else "precision" if wrong.rounding else "miscompile"
    )
    return Finding(
        verdict,
        wording.wrong_pass(stage, fault, wrong.rounding, found),
        Culprit(stage.index, stage.name),
        places=tuple(found),
        fault=fault,
        mismatches=mismatches,
        evidence=tuple(evidence),
        unchecked=tuple(unchecked),
        next_step=wording.after_wrong_pass(verdict, stage),
    )


def partly_watched(right: Sequence[Judgement]) -> tuple[str, ...]:
    """What is not known about races in the parallel stages that are too long for the interpreter."""
    long = {each.stage: each.sampled.obstacle for each in right if each.sampled and not each.watched}
    sampled = [stage for stage, obstacle in long.items() if obstacle == "sampled"]
    # Lowered stages are not interpreted. Threads alone test those.
    blind = [stage for stage, obstacle in long.items() if obstacle not in ("sampled", "lowered")]
    return tuple(
        f"In {wording.stage_list(stages)}, {extent} watched for data races."
        for stages, extent in (
            (sampled, "only a sample of the iterations was"),
            (blind, "not every loop could be"),
        )
        if stages
    )


def leak(places: Places, before: int, after: int, lost: Leak, fewer: int) -> Finding:
    stage = places.trace.stages[after]
    return Finding(
        "memory",
        wording.lost_free(stage, before, lost),
        Culprit(stage.index, stage.name),
        places=(*places.of("allocation", after, lost.op), *few_changes(places, before, after).places),
        fault=Fault("leak", "a block is never freed", allocated=lost.op),
        evidence=(f"The results are right, but the run frees {wording.counted(fewer, 'block')} fewer.",),
        next_step=wording.after_wrong_pass("memory", stage),
    )


def taken_buffer(
    places: Places, before: int, after: int, subject: str, owner: str, is_global: bool, story: str
) -> Finding:
    stage, listed = places.trace.stages[after], few_changes(places, before, after)
    return Finding(
        "memory",
        f"{wording.the_pass(stage)} made {subject} {owner}. It was fresh, so a caller who frees it as before now "
        f"frees {'a global' if is_global else 'that buffer twice'}.",
        Culprit(stage.index, stage.name),
        places=listed.places,
        fault=Fault("invalid-free" if is_global else "double-free", f"{subject} is {owner}"),
        evidence=(
            "The values are right, and no later pass gives the caller a buffer of its own again.",
            story,
            *listed.evidence,
        ),
        unchecked=(
            "The caller is not in the module. If it never frees or writes to this result, no harm is done.",
        ),
        next_step=f"Read the diff of stage {after}. Keep the copy, or run the pass before deallocation.",
    )


def nothing_ran(trace: Trace, reason: str, advice: str = "") -> Finding:
    """There is no reference to hold the stages against."""
    return Finding(
        "inconclusive",
        "Every pass ran, but no result could be checked.",
        suspects=changed_between(trace, 0, len(trace.stages) - 1),
        unchecked=(reason,),
        next_step=advice
        or "Give the passes that lower your dialects with --lowering, or your own runtime with --run. "
        "If a later stage can run, the right outputs with --expect will do.",
    )


def no_reference(trace: Trace, rejections: Sequence[Rejection]) -> Finding:
    if not rejections or rejections[0].is_of_the_stage:
        why = wording.why_not_run(rejections[0].seen) if rejections else "no toolchain here can read it"
        return nothing_ran(trace, f"Stage 0 cannot be run: {why}.")
    advice = "Give inputs on which it is defined with --inputs, or more time with --timeout."
    return nothing_ran(trace, wording.no_usable_inputs(rejections), advice)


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

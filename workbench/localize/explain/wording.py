"""The one place that puts findings into words."""

import re
from collections.abc import Sequence

from workbench.execute.model import Fault, FaultKind, Leak
from workbench.execute.traits import Trait, traits_of
from workbench.ir.tree import Op
from workbench.ir.types import element_type
from workbench.localize.explain.crash_output import COMPLAINT
from workbench.localize.model import Coverage, Place, Verdict
from workbench.localize.oracle.baseline import Rejection
from workbench.localize.oracle.reference import Observation, Reference, State
from workbench.localize.oracle.rounding import Rounding
from workbench.localize.search.probe import Dispute, Judgement
from workbench.trace.model import Stage, Trace

_FAULTS: dict[FaultKind, tuple[Verdict, str]] = {
    "uninitialised": ("memory", "a read of uninitialised memory"),
    "out-of-bounds": ("memory", "an access out of bounds"),
    "use-after-free": ("memory", "a use after free"),
    "double-free": ("memory", "a double free"),
    "invalid-free": ("memory", "an invalid free"),
    "stack-overflow": ("memory", "a stack overflow"),
    "stack-escape": ("memory", "stack memory that outlives its scope"),
    "out-of-memory": ("memory", "allocation past the memory limit"),
    "race": ("miscompile", "a data race"),
    "undefined": ("miscompile", "undefined behaviour"),
    "assertion": ("miscompile", "a failing assertion"),
    "signal": ("miscompile", "a crash of the compiled code"),
    "endless": ("miscompile", "a loop that does not end"),
}
_DISPUTES: dict[Dispute, str] = {
    "lowering": "Stage {stage} is right in {right} and wrong in {wrong}, so a lowering may be faulty.",
    "executors": "At stage {stage}, {right} is right and {wrong} is not.",
    "threads": "The result of stage {stage} changes with the number of threads, though {right} finds no conflict. "
    "It may depend on the order of atomics or of a reduction.",
    "unreliable": "Stage {stage} is wrong in {wrong} alone, and so is the sound stage before it.",
}
_LISTED_KINDS = 4
_MAX_MESSAGE = 300
ADVICE_TO_REDUCE = " `workbench reduce` shrinks a saved case to this pass and a few ops."


def fault_verdict(fault: Fault) -> Verdict:
    return _FAULTS[fault.kind][0]


def fault_name(fault: Fault) -> str:
    return _FAULTS[fault.kind][1]


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"


def sentence(clause: str) -> str:
    """With a full stop. It keeps its first letter, which may be that of an op's name."""
    return clause.strip().rstrip(".") + "."


def the_pass(stage: Stage) -> str:
    on = f" on @{stage.symbol.lstrip('@')}" if stage.symbol else ""
    return f"Pass {stage.index}, {stage.name}{on},"


def stage_list(indices: Sequence[int]) -> str:
    if len(indices) > 4:
        return f"{len(indices)} stages from {indices[0]} to {indices[-1]}"
    return f"stage{'s' * (len(indices) > 1)} {', '.join(map(str, indices))}"


def pass_list(trace: Trace, indices: Sequence[int]) -> str:
    names = [f"{index} ({trace.stages[index].name})" for index in indices]
    return ", ".join(names) if len(names) <= 6 else f"{', '.join(names[:3])}, ..., {names[-1]}"


def failed_pass(stage: Stage) -> str:
    error = (
        next((d.message for d in stage.diagnostics if d.severity == "error"), "").strip().partition("\n")[0]
    )
    error = error if len(error) <= _MAX_MESSAGE else error[:_MAX_MESSAGE] + " ..."
    because = f": {error}" if error else ""
    if stage.index == 0:
        return sentence(f"The input is invalid before any pass runs{because}")
    if stage.status == "verifier":
        return sentence(f"{the_pass(stage)} made invalid IR{because}")
    if stage.status == "pass-failure":
        wrote = stage.stderr.strip().partition("\n")[0][:_MAX_MESSAGE]
        otherwise = f", and wrote: {wrote}" if wrote else " without a message"
        return sentence(f"{the_pass(stage)} failed{because or otherwise}")
    ending = stage.ending or "crashed"
    if stage.status == "crash" and ": " not in ending and (said := COMPLAINT.search(stage.stderr)):
        ending += f": {said[0][:_MAX_MESSAGE]}"
    return sentence(f"{the_pass(stage)} {ending}")


def after_failed_pass(trace: Trace, stage: Stage) -> str:
    if stage.index == 0:
        return "Fix the input, or the tool that wrote it."
    if not any(each.ir for each in trace.stages[: stage.index]):
        return (
            "No IR was printed before this. Check the command's flags and files. "
            "A log needs --mlir-print-ir-before-all to show its input."
        )
    slow = "If the pass is only slow, raise the timeout. " * (stage.status == "hang")
    tool = "a debugger" if stage.status in ("crash", "hang") else "a shell"
    return (
        f"{slow}To run this pass alone in {tool}, on the IR before it, add `--one-pass FOLDER`, "
        f"or call `case.stages[{stage.index}].command()`."
    )


def wrong_pass(stage: Stage, fault: Fault | None, rounding: Rounding | None, places: Sequence[Place]) -> str:
    if fault:
        return sentence(f"{the_pass(stage)} introduced {_FAULTS[fault.kind][1]}: {fault.message}")
    if rounding and rounding.narrowed:
        return f"{the_pass(stage)} lost precision: {_narrowing(rounding.narrowed[0])}."
    if rounding:
        return f"{the_pass(stage)} changed the result past the tolerance, by a new order of operations."
    where = f", first at {_called(places[0])}" if places and places[0].role == "op" else ""
    return f"{the_pass(stage)} changed the result{where}."


def _called(place: Place) -> str:
    """An op that stands for many, such as `torch.operator "onnx.Add"`, goes by both its names."""
    found = re.search(rf'{re.escape(place.name)} "\w+\.[\w.]+"', place.text)
    return found[0] if found else place.name


def _narrowing(op: Op) -> str:
    type_ = element_type(op.results[0].type)
    rounds = "trunc" in op.name or Trait.QUANTISES in traits_of(op)
    verb = "rounds to" if rounds else "accumulates in" if "add" in op.name else "computes in"
    return f"{op.name} now {verb} {type_}"


def both_sides(right: Judgement | None, wrong: Judgement) -> list[str]:
    """Who saw what, and on which inputs."""
    before = f"Stage {right.stage} is right in {_who(right, 'right')}, and stage" if right else "Stage"
    lines = [f"{before} {wrong.stage} is wrong in {_who(wrong, 'wrong')}, {on_inputs(wrong.reference)}."]
    if wrong.by("right", independent=False):
        lines.append("The compiled code happens to give the right result, but nothing guarantees that.")
    return lines


def _who(judgement: Judgement, state: State) -> str:
    seen = judgement.by(state)
    second = " after its second lowering" * all(each.by.abilities.reserve for each in seen)
    return " and ".join(dict.fromkeys(each.by.title for each in seen)) + second


def dispute(judgement: Judgement) -> str:
    assert judgement.dispute
    right, wrong = _who(judgement, "right"), _who(judgement, "wrong")
    return _DISPUTES[judgement.dispute].format(stage=judgement.stage, right=right, wrong=wrong)


def on_inputs(reference: Reference) -> str:
    if not reference.inputs.arrays:
        return "with no inputs"
    return (
        "on the given inputs" if reference.inputs.given else f"on generated inputs ({reference.inputs.name})"
    )


def nature(judgement: Judgement, exact_agrees: bool | None) -> list[str]:
    """Whether it is rounding or corruption, and what shows that."""
    fault, rounding, reference = judgement.fault, judgement.rounding, judgement.reference
    varies = next((seen.varies for seen in judgement.observations if seen.varies is not None), None)
    if judgement.wide:
        return [
            "The figures are of both stages evaluated in float64, where no order of operations matters. As written, "
            "the difference hides in the rounding of so few bits."
        ]
    if fault:
        if fault.kind != "uninitialised":
            return []
        seen = (
            "The wrong values change with the bytes in fresh memory"
            if varies
            else "Nothing wrote those values"
        )
        return [f"{seen}, so this is not a matter of precision."]
    steady = (
        ["The wrong values are steady: they do not depend on the bytes in fresh memory."]
        if varies is False
        else []
    )
    if rounding:
        return [_rounding_evidence(rounding, exact_agrees), *steady]
    if not reference.yardstick.arithmetic.epsilon:
        return steady
    if exact_agrees is False:
        return [
            "It is wrong on small integers too, whose sums are exact in any order, so this is not rounding.",
            *steady,
        ]
    own = reference.yardstick.own_errors() if judgement.decisive.mismatches else None
    if own:
        largest = max(float(array[array < float("inf")].max(initial=0)) for array in own.values())
        return [
            f"Rounding does not explain it: before the passes, results are within {largest:.2g} of a float64 run.",
            *steady,
        ]
    return steady


def _rounding_evidence(rounding: Rounding, exact_agrees: bool | None) -> str:
    proof = (
        "Evaluated in float64, this stage gives the right result"
        if rounding.proven
        else "The error is of the size that rounding gives"
    )
    exact = ", and on small integers it is exact" if exact_agrees else ""
    return f"{proof}{exact}. So this is a matter of precision, and not of memory or logic."


def accumulator(reader: Place) -> str:
    return f"It is an uninitialised accumulator: {reader.name} adds to a buffer that nothing has filled."


def after_wrong_pass(verdict: Verdict, stage: Stage) -> str:
    if verdict == "precision":
        return (
            "If that accuracy will do, set --rtol and --atol. If not, keep the wider type or the old order."
        )
    return f"Read the diff of stage {stage.index}.{ADVICE_TO_REDUCE}"


def lost_free(stage: Stage, before: int, leak: Leak) -> str:
    blocks = f"{counted(leak.blocks, 'block')} of {leak.bytes} bytes{' in all' * (leak.blocks > 1)}"
    return f"{the_pass(stage)} introduced a leak: nothing frees {blocks} that stage {before} freed."


def not_evaluated_wide(stages: Sequence[int]) -> str:
    return (
        f"The last bits change at {stage_list(stages)}, which could not be evaluated in float64. With so few bits, "
        "rounding can hide a lost term. Smaller sizes, or f32, would show it."
    )


def cures(trace: Trace, wrong: int, cured: Sequence[int], tried: int) -> str:
    if not cured:
        return "Leaving out any one of these passes does not cure it."
    return (
        f"Stage {wrong} is right when {'pass' if len(cured) == 1 else 'any one of passes'} {pass_list(trace, cured)} "
        f"is left out, as leaving out each of {counted(tried, 'pass')} in turn showed. That clears no other: a pass "
        "can be sound and still lead a later one into its fault."
    )


def range_of_suspects(trace: Trace, wrong: int, suspects: Sequence[int], input_too: bool) -> str:
    named = [f"pass{'es' * (len(suspects) > 1)} {pass_list(trace, suspects)}"] if suspects else []
    return (
        f"Stage {wrong} is wrong, but stages before it could not be checked. "
        f"Still suspect: {', and '.join(['the input itself'] * input_too + named)}."
    )


def unchecked_passes(trace: Trace, suspects: Sequence[int], last_right: int | None) -> str:
    known = "No stage was seen to be wrong"
    if last_right:
        known = f"Stage {last_right} is right" if last_right < suspects[-1] else "The last stage is right"
    return (
        f"{known}, but {counted(len(suspects), 'pass')} could not be checked: {pass_list(trace, suspects)}."
    )


def functions(names: Sequence[str | None]) -> str:
    shown = [f"@{name}" for name in names]
    if len(shown) > 4:
        shown[3:] = [f"{len(shown) - 3} more functions"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def all_right(covered: Sequence[Coverage], left_out: Sequence[str]) -> str:
    """What `ok` rests on: which functions, stages and kinds of input."""
    names = functions([each.entry for each in covered])
    changed, ran = (
        set().union(*stages) for stages in zip(*((c.changed, c.right) for c in covered), strict=True)
    )
    kinds = list(dict.fromkeys(kind for each in covered for kind in each.kinds))
    if len(kinds) > _LISTED_KINDS + 1:
        kinds[_LISTED_KINDS:] = [f"and {len(kinds) - _LISTED_KINDS} more kinds"]
    generated = sum(each.generated for each in covered)
    sets = ["the given inputs"] * any(each.given for each in covered)
    sets += [f"{counted(generated, 'generated set')} of inputs ({', '.join(kinds)})"] * bool(generated)
    inputs = f"on {' and on '.join(sets)}" if sets else "with no inputs"
    rest = f" The choice of entry left out {functions(left_out)}, which a pass changed." if left_out else ""
    if not changed:
        return f"No pass changed {names}, and it runs cleanly {inputs}.{rest}"
    stages = f"all {len(changed)} stages that a pass changed are" if changed <= ran else "the last stage is"
    return f"No fault found in {names}: {stages if len(changed) > 1 else 'the last stage is'} right {inputs}.{rest}"


def no_usable_inputs(rejections: Sequence[Rejection]) -> str:
    seen = rejections[0].seen
    cause = seen.fault.message if seen.fault else why_not_run(seen)
    if rejections[0].inputs.given:
        return f"Stage 0 gave no result: {cause}."
    return (
        f"Stage 0 is undefined or too slow on the {counted(len(rejections), 'set')} of inputs tried: {cause}."
    )


def input_fault(rejection: Rejection) -> str:
    fault = rejection.seen.fault
    if fault is None:
        return "The input module does not give the expected outputs, before any pass runs."
    given = " on these inputs" if rejection.inputs.arrays and rejection.inputs.given else ""
    return sentence(
        f"The input module is at fault{given}, before any pass runs. It has {_FAULTS[fault.kind][1]}: {fault.message}"
    )


def after_input_fault(rejection: Rejection, exported: bool) -> str:
    if rejection.seen.fault:
        return "Fix the module or its inputs. What a pass does with an undefined program proves nothing."
    if exported:
        return "The export or the import is at fault, and no pass. Triage the model's submodules to see in which."
    return (
        "Check the order and values of the inputs and expected outputs, then the tool that wrote the module."
    )


def why_not_run(seen: Observation) -> str:
    """A clause."""
    return seen.run.reason.rstrip(".") or seen.run.fringe or f"{seen.by.title} cannot run it"


def stage_detail(judgement: Judgement) -> str:
    if judgement.state == "unknown":
        return dispute(judgement).rstrip(".") if judgement.dispute else why_not_run(judgement.decisive)
    if judgement.fault:
        return judgement.fault.message
    mismatches = judgement.decisive.mismatches if judgement.state == "wrong" else ()
    return mismatches[0].description.rstrip(".") if mismatches else ""

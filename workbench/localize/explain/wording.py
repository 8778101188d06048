"""The one place that puts findings into words."""

from collections.abc import Sequence

from workbench.execute.launches import NEEDS_A_GPU
from workbench.execute.model import Fault, FaultKind
from workbench.ir.tree import Op
from workbench.ir.types import element_type
from workbench.ir_diff.model import Change
from workbench.localize.checks.leaks import LostFree
from workbench.localize.checks.races import is_lowered
from workbench.localize.explain.crash_output import COMPLAINT
from workbench.localize.model import Place, Verdict
from workbench.localize.oracle.baseline import GIVEN, Rejection
from workbench.localize.oracle.reference import Observation, Reference
from workbench.localize.oracle.rounding import Rounding
from workbench.localize.search.probe import Judgement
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
_EXECUTORS = {"jit": "the JIT", "interpreter": "the interpreter"}
_MAX_MESSAGE, _MAX_DETAILS = 300, 100
ADVICE_TO_REDUCE = " `workbench reduce` shrinks a saved case to this pass and a few ops."


def fault_verdict(fault: Fault) -> Verdict:
    return _FAULTS[fault.kind][0]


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
        return sentence(f"{the_pass(stage)} failed{because or ' without a message'}")
    ending = stage.ending or "crashed"
    if stage.status == "crash" and ": " not in ending and (said := COMPLAINT.search(stage.stderr)):
        ending += f": {said[0][:_MAX_MESSAGE]}"
    return sentence(f"{the_pass(stage)} {ending}")


def after_failed_pass(stage: Stage) -> str:
    if stage.index == 0:
        return "Fix the input, or the tool that wrote it."
    slow = "If the pass is only slow, raise the timeout. " * (stage.status == "hang")
    tool = "a debugger" if stage.status in ("crash", "hang") else "a shell"
    return (
        f"{slow}To run this pass alone in {tool}, on the IR before it, add `--one-pass FOLDER`, "
        f"or call `case.stages[{stage.index}].command()`."
    )


def wrong_pass(stage: Stage, judgement: Judgement, places: Sequence[Place]) -> str:
    fault, rounding = judgement.fault, judgement.rounding
    if fault:
        return sentence(f"{the_pass(stage)} introduced {_FAULTS[fault.kind][1]}: {fault.message}")
    if rounding and rounding.narrowed:
        return f"{the_pass(stage)} lost precision: {_narrowing(rounding.narrowed[0])}."
    if rounding:
        return f"{the_pass(stage)} changed the result past the tolerance, by a new order of operations."
    where = f", first at {places[0].name}" if places and places[0].role == "op" else ""
    return f"{the_pass(stage)} changed the result{where}."


def _narrowing(op: Op) -> str:
    type_ = element_type(op.results[0].type)
    verb = "rounds to" if "trunc" in op.name else "accumulates in" if "add" in op.name else "computes in"
    return f"{op.name} now {verb} {type_}"


def both_sides(right: Judgement | None, wrong: Judgement) -> list[str]:
    """Who saw what, and on which inputs."""
    before = f"Stage {right.stage} is right in {_who(right, 'right')}, and stage" if right else "Stage"
    lines = [f"{before} {wrong.stage} is wrong in {_who(wrong, 'wrong')}, {on_inputs(wrong.reference)}."]
    if wrong.saw("jit", "right"):
        lines.append("The compiled code happens to give the right result, but nothing guarantees that.")
    return lines


def _who(judgement: Judgement, state: str) -> str:
    return " and ".join(
        _EXECUTORS[seen.run.executor] for seen in judgement.observations if seen.state == state
    )


def on_inputs(reference: Reference) -> str:
    if not reference.inputs.arrays:
        return "with no inputs"
    name = reference.inputs.name
    return "on the given inputs" if name == GIVEN else f"on generated inputs ({name})"


def nature(judgement: Judgement, exact_agrees: bool | None) -> list[str]:
    """Whether it is rounding or corruption, and what shows that."""
    fault, rounding, reference = judgement.fault, judgement.rounding, judgement.reference
    varies = judgement.compiled.varies if judgement.compiled else None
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


def first_wrong(op: Op, error: float, inherited: float, unjudged: int, around: bool = False) -> str:
    """With `around`, `op` holds the op that the summary names."""
    name = f"The {op.name} around it" if around else op.name
    size = (
        "is not finite where it should be"
        if error == float("inf")
        else f"has a relative error of {error:.2g}"
    )
    if unjudged:
        return (
            f"{name} gives the first value that is known to be wrong: it {size}. The fault is in it or in the "
            f"{counted(unjudged, 'new op')} before it, which the previous stage has no values to compare with."
        )
    given = (
        f"inherits only {inherited:.2g} from its inputs"
        if inherited
        else "inherits none of that from its inputs"
    )
    return f"{name} is the first op whose inputs are right and whose output is wrong: it {size}, and {given}."


def all_changes(changes: Sequence[Change]) -> str:
    return f"All that the pass changed: {'; '.join(map(_change, changes))}."


def _change(change: Change) -> str:
    """With its details, where they fit in a line."""
    details = ", ".join(str(detail) for detail in change.details if detail.aspect != "text")
    return change.description + f" ({details})" * (0 < len(details) <= _MAX_DETAILS)


def op_not_found(why: str) -> str:
    cause = why or "the values of this stage do not line up with those of the stage before"
    return f"The first wrong op was not found by its values: {cause}."


def accumulator(reader: Place) -> str:
    return f"It is an uninitialised accumulator: {reader.name} adds to a buffer that nothing has filled."


def after_wrong_pass(verdict: Verdict, stage: Stage) -> str:
    if verdict == "precision":
        return (
            "If that accuracy will do, set --rtol and --atol. If not, keep the wider type or the old order."
        )
    return f"Read the diff of stage {stage.index}.{ADVICE_TO_REDUCE}"


def lost_free(stage: Stage, lost: LostFree) -> str:
    blocks = (
        f"{counted(lost.leak.blocks, 'block')} of {lost.leak.bytes} bytes{' in all' * (lost.leak.blocks > 1)}"
    )
    return (
        f"{the_pass(stage)} introduced a leak: nothing frees {blocks} that stage {lost.before.stage} freed."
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


def all_right(ran: int, changed: int, first: Reference, count: int) -> str:
    sets = on_inputs(first) if count == 1 else f"on {count} sets of inputs"
    if not changed:
        return f"No pass changed the module, and it runs cleanly {sets}."
    if ran == changed > 1:
        return f"No fault found: all {ran} stages that a pass changed are right, the last one {sets}."
    return f"No fault found: the last stage is right {sets}."


def no_usable_inputs(rejections: Sequence[Rejection]) -> str:
    seen = rejections[0].seen
    cause = seen.fault.message if seen.fault else why_not_run(seen)
    if rejections[0].inputs.name == GIVEN:
        return f"Stage 0 gave no result: {cause}."
    return (
        f"Stage 0 is undefined or too slow on the {counted(len(rejections), 'set')} of inputs tried: {cause}."
    )


def input_fault(rejection: Rejection) -> str:
    fault, name = rejection.seen.fault, rejection.inputs.name
    if fault is None:
        return "The input module does not give the expected outputs, before any pass runs."
    given = " on these inputs" if rejection.inputs.arrays and name == GIVEN else ""
    return sentence(
        f"The input module is at fault{given}, before any pass runs. It has {_FAULTS[fault.kind][1]}: {fault.message}"
    )


def after_input_fault(rejection: Rejection) -> str:
    if rejection.seen.fault:
        return "Fix the module or its inputs. What a pass does with an undefined program proves nothing."
    return (
        "Check the order and values of the inputs and expected outputs, then the tool that wrote the module."
    )


def why_not_run(seen: Observation) -> str:
    """A clause."""
    return seen.run.reason.rstrip(".") or f"{_EXECUTORS[seen.run.executor]} cannot run it"


def stage_detail(judgement: Judgement) -> str:
    if judgement.state == "unknown":
        seen = judgement.decisive
        # Lowered code is the JIT's to run, so its reason is the one that tells.
        if judgement.compiled and is_lowered(seen.run) and not seen.run.reason.endswith(NEEDS_A_GPU):
            seen = judgement.compiled
        return judgement.dispute.rstrip(".") or why_not_run(seen)
    if judgement.fault:
        return judgement.fault.message
    mismatches = judgement.decisive.mismatches if judgement.state == "wrong" else ()
    return mismatches[0].description.rstrip(".") if mismatches else ""


def speculated(stage: Stage) -> str:
    return (
        f"Pass {stage.index}, {stage.name}, moves an op out of a loop, so that it runs out of range where the loop "
        "makes no trips. MLIR allows that, so such inputs were not used."
    )


def converted_nan(stage: Stage) -> str:
    return (
        f"Pass {stage.index}, {stage.name}, makes poison by converting a float to an integer where the right result "
        "is NaN. Compiled code still gives that NaN, so such inputs were not used."
    )

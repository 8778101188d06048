"""Drops generated inputs on which a sound pass would look faulty."""

from collections.abc import Sequence

from workbench.ir.locations import OpRef
from workbench.ir.tree import Op, OpTree
from workbench.localize.explain import wording
from workbench.localize.explain.places import Places
from workbench.localize.oracle.baseline import GIVEN
from workbench.localize.oracle.reference import Reference
from workbench.localize.search.executors import Executors
from workbench.localize.search.probe import Judgement, Probe

_UNDEFINED = ("undefined", "out-of-bounds")
_TO_INTEGERS = ("arith.fptosi", "arith.fptoui")
_LOOPS = ("scf.for", "scf.while", "scf.parallel", "scf.forall", "affine.for", "affine.parallel")
#: MLIR lets a pass run these early, though their operands may be out of range.
_SPECULATABLE = (
    *(f"tensor.{name}" for name in ("extract", "insert", "extract_slice", "insert_slice", "empty")),
    *("memref.subview", "vector.transfer_read", "vector.transfer_write", "affine.apply"),
)


def defined_ones(
    executors: Executors, references: Sequence[Reference], stages: Sequence[int]
) -> Sequence[Reference]:
    """Where only the JIT can run the reference stage, the first that the interpreter can run speaks for it.

    A set goes only if that stage still has the right result on it, so no wrong result is lost.
    """
    first = references[0]
    if len(references) == 1 or first.slow or any(_is_interpreted(each) for each in references):
        return references
    for stage in stages[1:]:
        if executors.interpret(stage, first, patient=False).run.status != "unsupported":
            kept = [each for each in references if not _is_right_by_luck(executors, stage, each)]
            return kept if any(each.telling for each in kept) else references
    return references


def _is_interpreted(reference: Reference) -> bool:
    seen = reference.seen.get("interpreter")
    return seen is not None and seen.run.status != "unsupported"


def _is_right_by_luck(executors: Executors, stage: int, reference: Reference) -> bool:
    fault = executors.interpret(stage, reference, patient=False).fault
    if fault is None or fault.kind not in _UNDEFINED:
        return False
    return executors.compile(stage, reference, twice=False).state == "right"


def excused(places: Places, probe: Probe, wrong: Judgement) -> tuple[Sequence[Reference], str] | None:
    """The sets to go on with and a sentence on the others, if the stage is not to blame for being wrong."""
    stage = places.trace.stages[wrong.stage]
    if others := _without_speculation(places, probe, wrong):
        return others, wording.speculated(stage)
    if others := _without_lucky_conversions(probe, wrong):
        return others, wording.converted_nan(stage)
    return None


def _without_lucky_conversions(probe: Probe, wrong: Judgement) -> Sequence[Reference]:
    """Approximations of exp and sin convert their argument to an integer, whose value a NaN then swallows."""
    ir = probe.trace.stages[wrong.stage].ir

    def is_lucky(reference: Reference) -> bool:
        if not (reference.inputs.risky and ir and ir.tree and _has_nan(reference)):
            return False
        fault = probe.executors.interpret(wrong.stage, reference, patient=False).fault
        if fault is None or fault.op is None or ir.tree.ops[fault.op].name not in _TO_INTEGERS:
            return False
        return probe.executors.compile(wrong.stage, reference, twice=False).state == "right"

    return [each for each in probe.references if not is_lucky(each)] if is_lucky(wrong.reference) else ()


def _has_nan(reference: Reference) -> bool:
    in_arrays = any((array != array).any() for array in reference.outputs.values())
    return in_arrays or "nan" in (reference.printed or "")


def _without_speculation(places: Places, probe: Probe, wrong: Judgement) -> Sequence[Reference]:
    """The other sets, if the fault is only that a pure op has left a loop that makes no trips. Else none."""
    fault, ir = wrong.fault, places.trace.stages[wrong.stage].ir
    if not fault or fault.op is None or wrong.reference.inputs.name == GIVEN or not ir or not ir.tree:
        return ()
    op = ir.tree.ops[fault.op]
    if fault.kind not in _UNDEFINED or op.name not in _SPECULATABLE:
        return ()
    origins = places.lineage.origins(OpRef(wrong.stage, op.id))
    before = places.trace.stages[origins[0].ref.stage].ir if origins else None
    if not before or not before.tree:
        return ()
    old = before.tree.ops[origins[0].ref.op]
    if old.name != op.name or _loop_count(before.tree) != _loop_count(ir.tree) or _depth(old) <= _depth(op):
        return ()

    def faults_there(reference: Reference) -> bool:
        found = probe.executors.interpret(wrong.stage, reference, patient=False).fault
        return found is not None and found.op == op.id

    return [each for each in probe.references if each is not wrong.reference and not faults_there(each)]


def _loop_count(tree: OpTree) -> int:
    return sum(op.name in _LOOPS for op in tree.ops)


def _depth(op: Op) -> int:
    return sum(around.name in _LOOPS for around in op.ancestors())

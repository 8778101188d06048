"""The sentences about the op at which a stage goes wrong."""

from collections.abc import Callable, Iterator, Sequence

from workbench.ir.tree import Op
from workbench.ir_diff.model import Change
from workbench.localize.explain.divergence import Divergence, Pair
from workbench.localize.explain.trail import Trail
from workbench.localize.explain.wording import counted

_MAX_DETAILS = 100


def _how_wrong(pair: Pair) -> str:
    if pair.new.array is not None and pair.new.array.dtype.kind in "biuO":
        count, size = pair.wrong.sum(), pair.wrong.size
        return f"differs in {count} of its {size} elements" if size > 1 else "is another number than before"
    if pair.error == float("inf"):
        return "is not finite where it should be"
    if not pair.error:
        return "has zeros of the other sign" if pair.new.undefined is None else "is partly undefined"
    return f"has a relative error of {pair.error:.2g}"


def first_wrong(op: Op, found: Divergence, around: bool = False) -> str:
    """With `around`, `op` holds the op that the summary names."""
    name = f"The {op.name} around it" if around else op.name
    size, inherited = _how_wrong(found.pair), found.inherited
    if unjudged := len(found.unjudged):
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


def op_is_gone(op: Op, right: int) -> str:
    return f"The pass folded or erased that {op.name}, so it is shown as it stood in stage {right}."


def other_order(op: Op, overtaken: Op) -> str:
    return f"That {op.name} and the {overtaken.name} now use a buffer in the other order."


def trail(found: Trail, mention: Callable[[int, Op], str], right: int, wrong: int) -> Iterator[str]:
    element = f"Its wrong element {list(found.index)}" if found.index else "Its wrong element"
    if found.store and found.load:
        yield (
            f"{element} was written by {mention(wrong, found.store)}. On the way, {mention(wrong, found.load)} "
            f"read another value than in stage {right}."
        )
        new, old = (
            f"what {mention(stage, op)} wrote" if op else "what no store had written"
            for stage, op in ((wrong, found.writer), (right, found.old_writer))
        )
        if found.writer or found.old_writer:
            yield f"That load gets {new}. In stage {right} it gets {old}."
    elif found.store:
        also = "" if found.old_store else f" In stage {right} no store writes it."
        yield f"{element} was last written by {mention(wrong, found.store)}.{also}"
    elif found.old_store:
        yield f"{element} is written by no store. In stage {right}, {mention(right, found.old_store)} writes it."


def second_opinion(op: Op, confirmed: bool) -> str:
    outcome = "a wrong value too" if confirmed else "the right value, so our lowering of it may be at fault"
    return f"On the inputs that it had in compiled code, the interpreter ran that {op.name} alone, and got {outcome}."

"""Finds where the IR of two pipelines first parts."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import zip_longest

from workbench.ir.snapshot import Snapshot
from workbench.ir_diff import diff
from workbench.trace.model import Trace
from workbench.variants.model import Parting


def first_parting(trace: Trace, earlier: Mapping[str, Trace]) -> Parting | None:
    """From the earlier variant with which it goes furthest. None if each starts from another module."""
    found = [pair for name, other in earlier.items() if (pair := _parting(trace, name, other))]
    return max(found, key=lambda pair: pair[0])[1] if found else None


def _modules(trace: Trace) -> list[tuple[int, Snapshot]]:
    return [(stage.index, stage.ir) for stage in trace.stages if stage.changed and stage.ir]


def _parting(trace: Trace, name: str, other: Trace) -> tuple[int, Parting] | None:
    """With the number of modules that they have in common. Passes that change nothing do not count."""
    own, theirs = _modules(trace), _modules(other)
    if not own or not theirs:
        return None
    for common, (new, old) in enumerate(zip_longest(own, theirs)):
        left, right = (old or theirs[-1])[1], (new or own[-1])[1]
        if left.digest == right.digest or (found := diff(left, right)).same:
            continue
        if not common:
            return None
        parting = Parting(name, new and new[0], old and old[0])
        if _is_extra(trace, parting.stage, other, parting.other_stage):
            parting = replace(parting, extra_pass="own")
        elif _is_extra(other, parting.other_stage, trace, parting.stage):
            parting = replace(parting, extra_pass="other")
        found = diff(*compared(parting, trace, other)) if parting.extra_pass else found
        return common, replace(parting, summary=found.summary)
    return None if trace.failed or other.failed else (len(own) + 1, Parting(name, None, None))


def _is_extra(trace: Trace, at: int | None, other: Trace, other_at: int | None) -> bool:
    """Whether the pass that `other` runs in place of stage `at` comes next here."""
    if at is None or other_at is None or trace.stages[at].name == other.stages[other_at].name:
        return False
    wanted = other.stages[other_at].step
    return next((s.step == wanted for s in trace.stages[at + 1 :] if s.changed or s.step == wanted), False)


def compared(parting: Parting, trace: Trace, other: Trace) -> tuple[Snapshot, Snapshot]:
    """The two modules that the summary is about: from the other variant's IR to this one's."""

    def module(of: Trace, index: int | None) -> Snapshot:
        modules = [(stage.index, stage.ir) for stage in of.stages if stage.ir]
        return next((ir for at, ir in reversed(modules) if index is None or at <= index), modules[0][1])

    left, right = module(other, parting.other_stage), module(trace, parting.stage)
    # Against the other's next pass, the diff of an extra pass would show that one undone.
    if parting.extra_pass == "own" and parting.stage:
        return module(trace, parting.stage - 1), right
    if parting.extra_pass == "other" and parting.other_stage:
        return left, module(other, parting.other_stage - 1)
    return left, right

"""Finds where the IR of two pipelines first parts."""

from collections.abc import Mapping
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
        if left.digest != right.digest and not (found := diff(left, right)).same:
            return (common, Parting(name, new and new[0], old and old[0], found.summary)) if common else None
    return None if trace.failed or other.failed else (len(own) + 1, Parting(name, None, None))

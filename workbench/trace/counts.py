"""How many ops of each dialect every stage has."""

from collections import Counter
from collections.abc import Mapping
from weakref import WeakKeyDictionary

from workbench.ir.snapshot import Snapshot
from workbench.ir_diff.statements import op_names
from workbench.trace.model import Trace

_counted: WeakKeyDictionary[Snapshot, Mapping[str, int]] = WeakKeyDictionary()


def op_counts(trace: Trace) -> tuple[Mapping[str, int] | None, ...]:
    """For each stage, the ops by dialect, the most frequent first. None for a stage without a module."""
    # Reading each dump of a long log takes minutes, so there only the ops that the text shows are counted.
    hidden_too = trace.toolchain.kind != "log"
    return tuple(_count(stage.ir, hidden_too) if stage.ir else None for stage in trace.stages)


def _count(module: Snapshot, hidden_too: bool) -> Mapping[str, int]:
    # The generic form has every op on a line of its own, so no tree is needed.
    if module not in _counted:
        names = op_names(module.structure.generic if hidden_too and module.structure else module.text)
        _counted[module] = dict(Counter(name.partition(".")[0] for name in names).most_common())
    return _counted[module]

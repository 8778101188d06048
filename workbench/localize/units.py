"""Splits a triage into units: the entry, and every other public function that a pass changed."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from workbench.errors import WorkbenchError
from workbench.execute.script import Call, Script
from workbench.execute.signature import (
    check_inputs,
    declared_types,
    default_entry,
    find_signature,
    functions,
    mutable_globals,
    public_functions,
)
from workbench.execute.spreading import assumes_layout, open_numbers
from workbench.execute.symbols import fingerprint, is_public, reached
from workbench.ir.attributes import Array
from workbench.ir.snapshot import Snapshot
from workbench.ir.tree import Op, OpTree
from workbench.localize.model import Checks
from workbench.localize.oracle.inputs import generate_inputs
from workbench.trace.model import Trace


@dataclass(frozen=True, eq=False)
class Unit:
    #: The trace as this unit sees it: a stage has changed only if the function, or what it reaches, has.
    trace: Trace
    checks: Checks
    #: Whether it stands beside the entry, and so gets none of the user's inputs or expected outputs.
    beside: bool = False

    def before(self, stage: int) -> "Unit":
        return replace(self, trace=_with_changes(self.trace, lambda index: index < stage))

    @cached_property
    def stages(self) -> list[int]:
        """Those that hold a valid module of their own."""
        failed = self.trace.failed
        return [s.index for s in self.trace.stages[: failed.index if failed else None] if s.ir and s.changed]


def choose_entry(ir: Snapshot, checks: Checks) -> str | None:
    """The function that the user's inputs and expected outputs are for. None if there are none, and no default."""
    assert ir.tree
    default, public = default_entry(ir.tree), public_functions(ir.tree)
    if checks.entry or (checks.inputs is None and checks.expect is None):
        return checks.entry or default
    fitting = [name for name in public if checks.inputs is not None and _takes(ir, name, checks)]
    if len(fitting) == 1 and not (default and _takes(ir, default, checks)):
        return fitting[0]
    if fitting and not default and checks.expect is None:
        return fitting[0]
    return default or find_signature(ir, None).entry


def _takes(ir: Snapshot, name: str, checks: Checks) -> bool:
    try:
        check_inputs(find_signature(ir, name), checks.inputs or ())
    except WorkbenchError:
        return False
    return True


def find_units(trace: Trace, first: Snapshot, checks: Checks) -> tuple[list[Unit], list[str]]:
    """The units, the entry first. Also the changed public functions that the user's choice of entry leaves out."""
    assert first.tree
    if checks.in_sweep and checks.entry:
        return [unit_of(trace, checks.entry, checks)], []
    entry = None if checks.script else choose_entry(first, checks)
    chosen = checks.script.entries if checks.script else [entry] if entry else []
    others = [name for name in public_functions(first.tree) if name not in chosen]
    if not others:
        return [Unit(trace, replace(checks, entry=entry))], []
    beside = [
        Unit(
            _as_seen_by(trace, name, while_public=True),
            _checks_beside(first, name, checks, entry),
            beside=True,
        )
        for name in others
    ]
    changed = [unit for unit in beside if len(unit.stages) > 1]
    if checks.script or checks.entry:
        called = {op.symbol for op in reached(first.tree, chosen)}
        left_out = [name for unit in changed if (name := unit.checks.entry) and name not in called]
        return [Unit(trace if checks.script else _as_seen_by(trace, chosen[0]), checks)], left_out
    main = [Unit(_as_seen_by(trace, entry), replace(checks, entry=entry))] if entry else []
    return [*main, *changed] or beside[:1], []


def unit_of(trace: Trace, name: str, checks: Checks) -> Unit:
    """A public function by itself."""
    return Unit(_as_seen_by(trace, name, while_public=True), replace(checks, entry=name))


def other_callers(
    trace: Trace, first: Snapshot, units: Sequence[Unit], checks: Checks
) -> Iterator[tuple[Unit, str]]:
    """Further lawful ways to call the functions. Each has the words that go before the name of its entry."""
    assert first.tree
    defined = functions(first.tree)
    found = [
        (_with_gaps(unit, first.tree, defined), "With gaps between the elements of the arguments of")
        for unit in units
    ]
    found.append((_in_sequence(trace, first, checks), "In repeated calls of"))
    return ((unit, how) for unit, how in found if unit and unit.stages[1:])


def _with_gaps(unit: Unit, tree: OpTree, defined: Mapping[str, Op]) -> Unit | None:
    """For a function that takes views of any strides or offset."""
    checks, entry = unit.checks, (unit.checks.entry or "").removeprefix("@")
    function = defined.get(entry)
    if not function or checks.script or checks.run.spread:
        return None
    if not any(map(open_numbers, declared_types(function)[0])) or assumes_layout(reached(tree, [entry])):
        return None
    run = replace(checks.run, spread=True)
    return Unit(unit.trace, replace(checks, run=run, expect=None, bisect=not checks.all_stages))


def _in_sequence(trace: Trace, first: Snapshot, checks: Checks) -> Unit | None:
    """Each function that uses a mutable global, in turn and twice over, so that it meets the state that others left."""
    assert first.tree
    state = {name for name, _ in mutable_globals(first.tree)}
    if not state or checks.script or checks.in_sweep or not checks.run.compiles:
        return None
    calls, inputs = list[Call](), list[Array]()
    for name in 2 * ([checks.entry.removeprefix("@")] if checks.entry else public_functions(first.tree)):
        if any(op.symbol in state for op in reached(first.tree, [name])):
            with contextlib.suppress(WorkbenchError):
                arrays = next(
                    generate_inputs(find_signature(first, name), first.tree, checks.seed + len(calls))
                ).arrays
                calls.append(Call(name, tuple(range(len(inputs), len(inputs) + len(arrays)))))
                inputs += arrays
    script = Script(len(inputs), tuple(calls))
    if not calls or (script.entries == ["main"] and not inputs):  # A whole program runs once.
        return None
    own = replace(checks, entry=None, script=script, inputs=tuple(inputs), expect=None)
    return Unit(_as_seen_by(trace, *script.entries, while_public=True), own)


def _checks_beside(first: Snapshot, name: str, checks: Checks, entry: str | None) -> Checks:
    """Inputs that fit several functions, none of them the default, go to each."""
    assert first.tree
    shares = entry != default_entry(first.tree) and checks.expect is None and _takes(first, name, checks)
    return replace(checks, entry=name, inputs=checks.inputs if shares else None, expect=None, script=None)


def _as_seen_by(trace: Trace, *names: str, while_public: bool = False) -> Trace:
    """With `while_public`, a pass that makes the function private frees later ones to do as they like with it."""
    changes, last, shared = set(), None, None
    for stage in (stage for stage in trace.stages if stage.changed):
        named = stage.ir.tree.definitions if stage.ir and stage.ir.tree else {}
        if shared is None and named:  # Whoever calls a function can read the public globals too.
            shared = [name for name, op in named.items() if is_public(op) and not op.children()]
        now = fingerprint(stage.ir, [*names, *(shared or ())]) if stage.ir else None
        if now is None or now != last:
            changes.add(stage.index)
        last = now
        if while_public and not all(is_public(named[name]) for name in names if name in named):
            break
    return _with_changes(trace, changes.__contains__)


def _with_changes(trace: Trace, counts: Callable[[int], bool]) -> Trace:
    stages = (replace(s, changed=False) if s.changed and not counts(s.index) else s for s in trace.stages)
    return replace(trace, stages=tuple(stages))

"""Judges each kernel in a small trace of its own, on the values that reach it in the program."""

from collections.abc import Container, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from textwrap import indent

from workbench.errors import WorkbenchError
from workbench.execute.division import Division, Harness
from workbench.execute.executor import Abilities, Call
from workbench.execute.interpreter import DEFAULT_STEPS
from workbench.execute.model import Run
from workbench.execute.runner import Runner
from workbench.execute.signature import public_functions
from workbench.ir.locations import OpRef
from workbench.ir.snapshot import Snapshot
from workbench.localize.explain.places import Places
from workbench.localize.model import Finding, Part, Place, Triage
from workbench.localize.oracle.inputs import generate_inputs
from workbench.localize.parts.split import with_modules
from workbench.monitor import Monitor
from workbench.toolchain.base import Toolchain
from workbench.trace.dumps.module import key_of
from workbench.trace.dumps.snapshots import LogSnapshot, Reader, top_level
from workbench.trace.model import Trace

#: A kernel that is used in more ways, at other offsets or sizes, is judged in the first so many.
MAX_USES = 3
#: The one run that records what reaches the kernels may do so much work.
_RECORDING_STEPS = 60 * DEFAULT_STEPS


@dataclass
class _Recording:
    """An executor, so that it is handed the call in the stage's own terms."""

    division: Division
    monitor: Monitor
    harnesses: Sequence[Harness] = ()
    name, title, abilities = "recording", "the recording", Abilities()

    def run(self, call: Call) -> Run:
        self.harnesses = self.division.harnesses(call, self.monitor)
        return Run(self.name, "unsupported")

    def close(self) -> None:
        pass


def harnesses_at(
    stage: int, whole: Triage, division: Division, toolchain: Toolchain | None, monitor: Monitor
) -> Sequence[Harness]:
    """The uses of kernels at this stage: on the inputs that the program was judged on, then by its other functions."""
    checks, ir = whole.job.checks, whole.trace.stages[stage].ir
    first = next((each.ir.tree for each in whole.trace.stages if each.ir), None)
    others = (
        [name for name in public_functions(first) if name != whole.entry]
        if first and not checks.entry
        else []
    )
    found: list[Harness] = []
    for entry in (whole.entry, *others):
        recording, options = _Recording(division, monitor), replace(checks.run, steps=_RECORDING_STEPS)
        with Runner(whole.trace, toolchain, entry, options, monitor) as runner, suppress(WorkbenchError):
            inputs = (whole.inputs or checks.inputs) if entry == whole.entry else None
            if not inputs and ir and ir.tree:
                inputs = next(generate_inputs(runner.signature, ir.tree, checks.seed)).arrays
            runner.execute(recording, stage, inputs or ())
        used = {harness.symbol for harness in found}
        found += [harness for harness in recording.harnesses if harness.symbol not in used]
    return found


@dataclass(frozen=True, eq=False)
class Kernel:
    """One use of a kernel, from the stage `start`, at which it was recorded, through those that change it."""

    harness: Harness
    start: int
    #: Its text at each of those.
    changes: Mapping[int, str]
    program: Trace
    division: Division
    reader: Reader

    def before(self, stage: int) -> "Kernel":
        return self.only(range(stage))

    def only(self, stages: Container[int]) -> "Kernel":
        return replace(self, changes={at: text for at, text in self.changes.items() if at in stages})

    @cached_property
    def modules(self) -> dict[int, Snapshot]:
        """By stage, a module of the kernel and its harness alone."""
        ir = self.program.stages[self.start].ir
        assert ir
        first, *ops, last = top_level(ir)
        head = first + "".join(text for text in ops if self.division.is_context(key_of(text)[0], text))
        (original,) = (text for text in ops if key_of(text) == (self.division.kernel, self.harness.symbol))
        tail = indent(self.harness.text, "  ") + last
        return {
            at: LogSnapshot.of(head + text + tail, self.reader)
            for at, text in {0: original, **self.changes}.items()
        }

    @cached_property
    def trace(self) -> Trace:
        """Its stages have the numbers of the program's, but for stage 0, which is `start`."""
        return replace(with_modules(self.program, self.modules), input_lines=(), relocated=False, gaps=())

    def part(self, triage: Triage) -> Part | None:
        """The kernel before and after the pass that is blamed."""
        if not (culprit := triage.finding.culprit):
            return None
        before, after = (self.trace.stages[at].ir for at in (culprit.stage - 1, culprit.stage))
        assert before and after
        return Part(self.harness.title, self.harness.symbol, self.harness.entry, triage.inputs, before, after)

    def in_program(self, finding: Finding, places: Places) -> Finding:
        """With the ops of the whole module in the place of those of the small one."""
        moved: list[Place] = []
        for place in finding.places:
            ref = self._ref(place.ref)
            moved += places.of(place.role, ref.stage, ref.op, place.inferred) if ref else []
        fault, stage = (
            finding.fault,
            finding.culprit.stage if finding.culprit else max(finding.suspects, default=0),
        )
        if fault:
            refs = (op and self._ref(OpRef(stage, op)) for op in (fault.op, fault.allocated, fault.freed))
            op, allocated, freed = (ref.op if ref else None for ref in refs)
            fault = replace(fault, op=op, allocated=allocated, freed=freed)
        return replace(finding, places=tuple(moved), fault=fault)

    def _ref(self, ref: OpRef) -> OpRef | None:
        """None for an op of the harness."""
        stage = max(each.index for each in self.trace.stages[: ref.stage + 1] if each.changed)
        small, large = self.trace.stages[stage].ir, self.program.stages[stage or self.start].ir
        if not (small and small.tree and large and large.tree):
            return None
        here, there = (
            next((op for op in tree.root.children() if op.symbol == self.harness.symbol), None)
            for tree in (small.tree, large.tree)
        )
        if not here or not there or here not in (small.tree.ops[ref.op], *small.tree.ops[ref.op].ancestors()):
            return None
        return OpRef(stage or self.start, ref.op - here.id + there.id)

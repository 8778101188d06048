"""A triage: everything known about one failure. Every output only renders this."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from workbench.execute.model import Fault, Run, RunOptions
from workbench.execute.script import Script
from workbench.ir.attributes import Array
from workbench.ir.locations import FilePosition, OpRef
from workbench.ir.origin import Origin
from workbench.ir.snapshot import Snapshot
from workbench.localize.explain.shapes.model import ShapeExplanation
from workbench.toolchain.model import Limits, Pass, Source, ToolchainSpec
from workbench.trace.inputs import Input, ModuleInput
from workbench.trace.model import Trace

Verdict = Literal[
    "ok",
    "verifier",
    "pass-failure",
    "crash",
    "hang",
    "miscompile",
    "memory",
    "precision",
    "input-fault",
    "inconclusive",
]
#: "input" marks stage 0 where it is the reference and there is nothing to hold it against.
Mark = Literal["input", "unchanged", "right", "wrong", "failed", "not run"]


def exit_code(verdict: Verdict) -> int:
    return {"ok": 0, "inconclusive": 3}.get(verdict, 1)


@dataclass(frozen=True, eq=False)
class Checks:
    """What to check, and how."""

    #: False: only trace.
    execute: bool = True
    entry: str | None = None
    #: None: generate seeded sets.
    inputs: tuple[Array, ...] | None = None
    #: The right outputs, or a function from the inputs to them. None: stage 0 is the reference.
    expect: tuple[Array, ...] | Callable[..., Any] | None = None
    #: None: judge by the dtype and by the rounding error that stage 0 itself has.
    rtol: float | None = None
    atol: float | None = None
    all_stages: bool = False
    seed: int = 0
    #: False: execute every run anew, as when measuring a flaky failure.
    cache: bool = True
    run: RunOptions = field(default_factory=RunOptions)
    #: A function that calls several entries. Once it has run, `script` and `inputs` stand for it.
    driver: Callable[..., Any] | None = None
    script: Script | None = None
    #: Start at the last stage, and run earlier ones only to find a culprit, however cheap they are.
    bisect: bool = False
    #: Whether the entry is one of many that are judged one by one. It then gets a shorter search for inputs.
    in_sweep: bool = False
    #: Whether the first generated inputs that give a telling result are enough.
    one_set: bool = False
    #: The numbers of OpenMP threads on which to time the last stage that is right.
    threads: tuple[int, ...] = ()
    #: Attributes of modules and functions whose fate to tell, by name or by a pattern such as "dlti.*".
    attributes: tuple[str, ...] = ()
    #: Whether to look inside the culprit, and for what it needs and what cures it. None: where that is cheap.
    why: bool | None = None

    @property
    def is_brief(self) -> bool:
        return self.in_sweep and not self.all_stages


@dataclass(frozen=True, eq=False)
class Job:
    """All it takes to do a triage again. `dataclasses.replace` makes a variation of it."""

    input: Input
    toolchain: ToolchainSpec = field(default_factory=ToolchainSpec)
    limits: Limits = field(default_factory=Limits)
    checks: Checks = field(default_factory=Checks)

    @property
    def module(self) -> ModuleInput | None:
        """None if no pass can be run again, as for a log."""
        return self.input.module

    @property
    def passes(self) -> tuple[Pass, ...]:
        """What doing the job will run."""
        return self.module.passes if self.module else ()

    def with_passes(self, passes: tuple[Pass, ...], source: Source | None = None) -> "Job":
        """The job with other passes, and with another module if one is given."""
        if self.module:
            notes = self.module.notes if passes == self.module.passes else ()
            module = replace(self.module, source=source or self.module.source, passes=passes, notes=notes)
            return replace(self, input=module)
        assert source
        return replace(self, input=ModuleInput(source, passes))


@dataclass(frozen=True)
class Culprit:
    stage: int
    #: The pass's name, without options or anchor.
    name: str


@dataclass(frozen=True)
class Place:
    """An op, with what a reader needs to find it."""

    #: Its part in the finding, such as "op", "came from", "allocation", "free" or "store".
    role: str
    ref: OpRef
    name: str
    #: Its first line in the stage's text, and the text of that line.
    line: int | None = None
    text: str = ""
    #: The line of the user's input that it goes back to.
    source: FilePosition | None = None
    #: Whether matching found it, and not a location.
    inferred: bool = False
    #: Where it stands in the program that the module was exported from, and that line if it was at hand.
    origin: Origin | None = None
    code: str = ""


@dataclass(frozen=True)
class Mismatch:
    """How one output differs from the reference."""

    #: "result 0", "argument 1" or "printed output".
    output: str
    wrong: int
    total: int
    #: The largest absolute error among finite elements.
    max_error: float
    #: Where the wrong elements are and what they look like, in a sentence.
    description: str
    #: The same without any element's value, for a public report.
    outline: str = ""


@dataclass(frozen=True)
class Rewrite:
    """One step inside a pass: a pattern, a fold, a step of a schedule, or a pass that it runs."""

    kind: Literal["pattern", "fold", "step", "pass"]
    #: Empty for a fold, for a pattern whose name is not known, and for what a pass does between its inner ones.
    name: str = ""
    #: The name of the op that it rewrites, where that is known.
    op: str = ""


@dataclass(frozen=True)
class Cure:
    """A change to the pipeline that was tried on the whole of it."""

    #: An imperative clause, such as "leave out pass 3, cse".
    change: str
    pipeline: str
    #: Whether its results were seen to be right. If not, it is known only to run to its end.
    checked: bool


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    #: The verdict in one sentence.
    summary: str
    culprit: Culprit | None = None
    #: The stages that remain suspect where no single pass is blamed.
    suspects: tuple[int, ...] = ()
    #: The first is the op to look at.
    places: tuple[Place, ...] = ()
    fault: Fault | None = None
    #: For a verifier error: the shapes around the op.
    shapes: ShapeExplanation | None = None
    mismatches: tuple[Mismatch, ...] = ()
    #: Why we believe it, in sentences.
    evidence: tuple[str, ...] = ()
    #: What could not be checked, in sentences.
    unchecked: tuple[str, ...] = ()
    next_step: str = ""
    #: The culprit's first bad step.
    inside: Rewrite | None = None
    #: The fewest earlier stages whose passes the failure needs. None if they were not looked for.
    needs: tuple[int, ...] | None = None
    cures: tuple[Cure, ...] = ()


def origin_place(finding: Finding) -> Place | None:
    """The first place that goes back to the program that the module was exported from."""
    return next((place for place in finding.places if place.origin), None)


@dataclass(frozen=True, eq=False)
class StageCheck:
    """What became of one stage, on the inputs of the triage."""

    mark: Mark
    #: A clause: why it is wrong, or why it was not run.
    detail: str = ""
    executor: str | None = None
    #: The largest error against the reference, relative to the reference's largest magnitude.
    error: float | None = None
    run: Run | None = None


@dataclass(frozen=True)
class Coverage:
    """What was seen of a unit in which nothing is wrong, and nothing remains suspect."""

    entry: str
    #: The stages at which a pass changed it, and those of them that were seen to be right.
    changed: frozenset[int]
    right: frozenset[int]
    #: The inputs on which the last of those is right: the user's, and so many generated sets of these kinds.
    given: bool
    generated: int
    kinds: tuple[str, ...]


@dataclass(frozen=True)
class Note:
    """An observation that is no fault, such as the pass that dropped an attribute."""

    topic: str
    text: str
    stage: int | None = None
    #: Lines to show as they are, such as a diff.
    detail: str = ""


@dataclass(frozen=True, eq=False)
class Recorded:
    """Where a bundle was made, and what it names to run. Facts only: `job` runs with trust alone."""

    job: Job
    environment: Mapping[str, str]


@dataclass(frozen=True, eq=False)
class Part:
    """The kernel that a pass got wrong, as a small module of its own before and after that pass."""

    #: As in a sentence: "the dispatch @matmul".
    title: str
    #: The symbol of the op that holds it.
    symbol: str
    #: The function that runs it, and the arguments on which it goes wrong.
    entry: str
    inputs: tuple[Array, ...]
    before: Snapshot
    after: Snapshot


@dataclass(frozen=True, eq=False)
class Triage:
    job: Job
    trace: Trace
    finding: Finding
    #: One for each stage of the trace.
    checks: tuple[StageCheck, ...]
    entry: str | None = None
    #: The inputs that the checks show: the user's, or the generated set that exposed the fault.
    inputs: tuple[Array, ...] = ()
    #: "given", or the name of the generated set.
    input_set: str = ""
    #: What the outputs should be, by the names of `execute.outputs.named_outputs`.
    expected: Mapping[str, Array] = field(default_factory=dict)
    notes: tuple[Note, ...] = ()
    #: Only for a triage that came out of a bundle.
    recorded: Recorded | None = None
    #: Whether `entry` stands beside the function that the job's inputs and expected outputs are for.
    beside: bool = False
    #: If set, `expected` and the runs of `checks` are those of this kernel.
    part: Part | None = None

    @property
    def entry_checks(self) -> Checks:
        """The job's checks, for the entry that is shown."""
        checks = self.job.checks
        if self.beside:
            return replace(checks, entry=self.entry, inputs=self.inputs, expect=None)
        return checks if checks.script else replace(checks, entry=self.entry or checks.entry)

"""Runs the first stage to learn the right outputs, and finds out whether the input is at fault itself."""

from dataclasses import dataclass, replace
from typing import Literal

from workbench.errors import WorkbenchError
from workbench.execute.arithmetic import arithmetic_of, epsilon
from workbench.execute.executor import Executor
from workbench.execute.model import Run
from workbench.execute.outputs import named_outputs
from workbench.execute.signature import check_inputs
from workbench.ir.attributes import Array
from workbench.localize.job.expect import expected_outputs
from workbench.localize.model import Checks
from workbench.localize.oracle.inputs import GIVEN, MIXED_SETS, Generator, InputSet
from workbench.localize.oracle.reference import Observation, Reference, most_telling
from workbench.localize.oracle.rounding import measured_yardstick
from workbench.localize.oracle.tolerance import Fixed, Yardstick
from workbench.localize.search.panel import SECOND, VARIES, Panel, work_of
from workbench.monitor import Monitor

#: No more than so many sets go to an executor that does not see undefined behaviour.
MAX_UNWATCHED_SETS = 24
#: A function of a sweep gets only needed sets after so many.
MAX_BRIEF_SETS = 32
MAX_BRIEF_ELEMENTS = 1 << 24
#: After so much work on the first stage, only needed sets are tried. After ten times as much, none.
SEARCH_WORK = 3 * SECOND // 2
#: A framework's own result has the rounding errors of its own order and approximations.
EXPECT_SLACK = 8
#: What a run costs before its first step, for each op.
_WORK_PER_OP = 100
#: So many input elements are drawn, hashed and copied in a second.
_ELEMENTS_A_SECOND = 20_000_000
#: Past so many steps on whole arrays, the same program in loops may be slow. That is then measured.
_MAY_BE_SLOW = 5000
#: The inputs and right outputs of all sets are kept, in this part of the memory limit.
_MEMORY_SHARE = 16
#: Inputs are fitted to the loops of so many later stages.
_STAGES_READ = 16
_BAD_WHATEVER_THE_INPUTS = ("uninitialised", "use-after-free", "double-free", "invalid-free", "stack-escape")

#: Why no more sets were tried.
Ending = Literal["given", "exhausted", "budget", "first", "unrunnable", "fault"]


@dataclass(frozen=True, eq=False)
class Rejection:
    """The first stage is undefined, unlike `expect`, too slow or not runnable on these inputs."""

    inputs: InputSet
    seen: Observation
    expected: dict[str, Array] | None = None

    @property
    def is_of_the_stage(self) -> bool:
        """Whether no other inputs would get it to run."""
        run = self.seen.run
        return run.status == "unsupported" and run.obstacle != "unspecified" and not self.inputs.risky


@dataclass(frozen=True, eq=False)
class Baseline:
    references: tuple[Reference, ...]
    rejections: tuple[Rejection, ...]
    ending: Ending
    #: The rejection that is the input's own fault, whatever the passes do.
    fault: Rejection | None = None


class BaselineBuilder:
    def __init__(self, panel: Panel, checks: Checks, stage: int, monitor: Monitor, share: float = 1) -> None:
        """`stage` is 0, or the first that can run. `share` is the part of the usual work that it may do."""
        self.panel, self.checks, self.stage, self.monitor = panel, checks, stage, monitor
        self.signature, self.ops = panel.runner.signature, panel.ops(stage)
        self.arithmetic, self.fixed = arithmetic_of(self.ops), Fixed(checks.rtol, checks.atol)
        #: Whether inputs can be indices, counts or sizes, and so decide if the program is defined and ends.
        self.steerable = any(not epsilon(port.dtype) or None in port.shape for port in self.signature.inputs)
        ir = panel.trace.stages[stage].ir
        #: With large constants, every run is slow, however few its steps.
        self.heavy = bool(ir and ir.constants.heavy)
        self.budget, self.spent, self.unwatched = share * SEARCH_WORK, 0, 0
        #: How much work the first usable set is for compiled code.
        self.compiled_work: int | None = None
        #: Whether the program was undefined on a set that looked harmless. Then none is.
        self.is_demanding = False

    def build(self, search: bool) -> Baseline:
        """With `search`, try many generated sets, and not just the first that will do."""
        if self.checks.inputs is None and self.signature.inputs:
            return self.from_generated(search)
        given = self.attempt(InputSet(GIVEN, check_inputs(self.signature, self.checks.inputs or ())))
        if isinstance(given, Rejection):
            return Baseline((), (given,), "given", given if given.seen.state == "wrong" else None)
        self.checks = replace(
            self.checks, expect=self.checks.expect if callable(self.checks.expect) else None
        )
        if not search or not self.signature.inputs:
            return Baseline((given,), (), "given")
        if not given.telling:
            more = self.from_generated(search=False)
            return Baseline((given, *more.references), more.rejections, more.ending)
        exact = () if self.fixed else self.generator().exact_sums(given.inputs.arrays)
        return Baseline(
            (given, *(r for r in map(self.attempt, exact) if isinstance(r, Reference))), (), "given"
        )

    def generator(self) -> Generator:
        narrows = any("bitwidth=" in step.options for step in self.panel.trace.passes)
        changed = [stage.index for stage in self.panel.trace.stages[self.stage + 1 :] if stage.changed]
        later = map(self.panel.ops, changed[:: 1 + len(changed) // _STAGES_READ])
        return Generator(self.signature, self.ops, self.checks.seed, not narrows, later)

    def from_generated(self, search: bool) -> Baseline:
        references: list[Reference] = []
        rejections: list[Rejection] = []
        generator, enough, hurried = self.generator(), False, False
        if self.checks.is_brief and generator.elements > MAX_BRIEF_ELEMENTS:
            raise WorkbenchError(
                f"Its inputs have more than the {MAX_BRIEF_ELEMENTS:,} elements that a sweep makes. "
                "Add --all, or triage it alone."
            )
        ending: Ending = "exhausted"
        for number, inputs in enumerate(generator.sets()):
            if self.checks.is_brief and enough and number >= MAX_BRIEF_SETS and not inputs.need:
                ending = "budget"
                break
            allowed = self.budget * (10 if inputs.need or not enough else 1)
            held = sum(
                array.nbytes for each in references for array in (*each.inputs.arrays, *each.outputs.values())
            )
            is_full = _MEMORY_SHARE * held > self.panel.options.limits.memory_mb << 20
            if (
                (enough and (is_full or not search))
                or self.spent > allowed
                or self.unwatched >= MAX_UNWATCHED_SETS
            ):
                ending = "budget" if search else "first"
                break
            self.monitor.report("Trying inputs", len(references), None, inputs.name)
            # Once a set has proved endless, others get a brief trial. Those that get a long one are not charged.
            brief = hurried and enough and not inputs.long
            usual = max((reference.work for reference in references[:1]), default=0)
            spent, limit = self.spent, max(8 * usual, SECOND // 256) if brief else SECOND
            outcome = self.attempt(inputs, limit if self.steerable else None)
            if isinstance(outcome, Reference):
                references.append(outcome)
                generator.met |= {inputs.need, inputs.name}
                enough |= outcome.telling
                continue
            if outcome.expected is not None:
                return Baseline((), (outcome,), "fault", outcome)
            rejections.append(outcome)
            if outcome.seen.run.obstacle == "steps" and not self.steerable and not references:
                return Baseline((), tuple(rejections), "budget")  # Other floats make no less work.
            if outcome.seen.run.obstacle == "steps" and (inputs.long or not hurried):
                hurried, self.spent = True, spent
            if outcome.is_of_the_stage and not references:
                return Baseline((), tuple(rejections), "unrunnable")
        slow = [r.inputs for r in rejections if r.seen.run.obstacle == "steps" and not r.inputs.risky]
        if slow and not references and isinstance(outcome := self.attempt(slow[0]), Reference):
            references.append(outcome)
        fault = None if references else self.common_fault(rejections)
        return Baseline(tuple(references), tuple(rejections), ending, fault)

    def common_fault(self, rejections: list[Rejection]) -> Rejection | None:
        """A fault that no choice of inputs avoids, as far as the sets show."""
        faults = {each: each.seen.fault for each in rejections if each.seen.fault}
        if not faults:
            return None
        first = next((each for each, f in faults.items() if f.kind in _BAD_WHATEVER_THE_INPUTS), None)
        if first or not self.steerable:
            return first or next(iter(faults))
        if len(faults) < len(rejections) or any(fault.kind == "assertion" for fault in faults.values()):
            return None
        # The very same fault each time. Or one op with other numbers, on so many sets that no value avoids it.
        # Sizes that must fit each other are seldom hit by chance, whether they are dynamic or stand in an array.
        ports, kinds = self.signature.inputs, {(fault.op, fault.kind) for fault in faults.values()}
        has_sizes = any(not epsilon(port.dtype) and port.shape for port in ports) and any(
            kind != "out-of-bounds" for _, kind in kinds
        )
        static = all(port.ranked and None not in port.shape for port in ports) and not has_sizes
        one_op = static and len(faults) >= MIXED_SETS // 2 and len({op for op, _ in kinds}) == 1
        return next(iter(faults)) if one_op or len(set(faults.values())) == 1 else None

    def attempt(self, inputs: InputSet, limit: int | None = None) -> Reference | Rejection:
        """Ask the executors in turn. A fault counts at once only if an independent one sees it."""
        panel, failures = self.panel, list[Rejection]()
        self.spent += _WORK_PER_OP * len(self.ops) + SECOND * self.heavy
        self.spent += sum(array.size for array in inputs.arrays) * SECOND // _ELEMENTS_A_SECOND
        for executor in (*panel.independent, *panel.dependent, *panel.reserve):
            abilities, wrong = executor.abilities, any(each.seen.state == "wrong" for each in failures)
            if abilities.reserve and not wrong:
                continue
            # A risky set needs an executor that would notice. A needed one is vouched for if it shows a fault.
            is_doubtful = (inputs.risky and not inputs.need) or self.is_demanding
            if failures and is_doubtful and not abilities.sees_undefined:
                break
            run = panel.run(executor, self.stage, inputs.arrays, limit)
            self.spent += work_of(executor, run) if run.status != "unsupported" else 0
            outcome = self.accepted(inputs, executor, run)
            if isinstance(outcome, Reference):
                self.unwatched += not abilities.sees_undefined
                return outcome
            failures.append(outcome)
            final = outcome.seen.state == "wrong" or run.obstacle == "unspecified" or run.latent or run.fringe
            if abilities.independent and final:
                self.is_demanding |= not inputs.risky and not inputs.given
                return outcome
            if run.obstacle == "steps" and limit and limit < SECOND:
                break
        seen = most_telling([each.seen for each in failures])
        telling = next(each for each in failures if each.seen is seen)
        if telling.seen.state == "wrong" or self.checks.expect is None or inputs.risky:
            return telling
        expected = expected_outputs(self.signature, self.checks.expect, inputs.arrays)
        yardstick = Yardstick(self.arithmetic.in_any_order(), self.fixed)
        return Reference(inputs, expected, None, yardstick, None, seen=tuple(each.seen for each in failures))

    def accepted(self, inputs: InputSet, executor: Executor, run: Run) -> Reference | Rejection:
        if run.status != "ok" or (run.latent and inputs.risky) or (run.fringe and not inputs.given):
            return Rejection(
                inputs, Observation("wrong" if run.fault else "unknown", run, executor, fault=run.fault)
            )
        arithmetic = self.arithmetic
        if inputs.given:  # Common expansions lose these signs, so they are not hunted for.
            arithmetic = replace(arithmetic, signed_zeros=arithmetic.pedantic_zeros)
        yardstick = measured_yardstick(self.panel, self.stage, inputs, executor, run, arithmetic, self.fixed)
        work = self.usual_work(inputs, executor, run)
        reference = Reference(inputs, named_outputs(run), run.printed, yardstick, self.stage, work)
        other = self.panel.refilled(executor, self.stage, inputs.arrays, run)
        if other and (other.status != "ok" or reference.mismatches(other)):
            return Rejection(inputs, Observation("wrong", run, executor, fault=VARIES, varies=True))
        reference = replace(reference, seen=(reference.observe(run, executor),))
        if self.checks.expect is None or inputs.risky:
            return reference
        expected = expected_outputs(self.signature, self.checks.expect, inputs.arrays)
        wanted = replace(reference, outputs={**reference.outputs, **expected})
        if wanted.inexact().mismatches(run, 2 if arithmetic.coarse else EXPECT_SLACK):
            return Rejection(inputs, wanted.inexact().observe(run, executor), expected)
        # The first stage has passed. Its own outputs are the sharper yardstick, unless the user has set one.
        return replace(wanted if self.fixed else reference, expected=True)

    def usual_work(self, inputs: InputSet, executor: Executor, run: Run) -> int:
        """What a run of a later stage will cost, in whichever executor can do it."""
        work = work_of(executor, run)
        if self.heavy or not executor.abilities.independent:
            return max(work, SECOND * self.heavy)
        if self.compiled_work is None and work > _MAY_BE_SLOW:
            compiler = self.panel.dependent[0]
            self.compiled_work = work_of(
                compiler, self.panel.run(compiler, self.stage, inputs.arrays, 10 * SECOND)
            )
        self.spent += self.compiled_work or 0
        return max(work, self.compiled_work or 0)

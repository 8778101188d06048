"""Runs stage 0 to learn the right outputs, and finds out whether the input is at fault itself."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from workbench.execute.arithmetic import arithmetic_of, epsilon
from workbench.execute.interpreter import DEFAULT_STEPS
from workbench.execute.model import Fault, Run
from workbench.execute.outputs import named_outputs
from workbench.execute.signature import check_inputs
from workbench.ir.attributes import Array
from workbench.localize.job.expect import expected_outputs
from workbench.localize.model import Checks
from workbench.localize.oracle.inputs import LONG_LOOP, MIXED_SETS, InputSet, generate_inputs
from workbench.localize.oracle.reference import QUICK_SECONDS, Observation, Reference
from workbench.localize.oracle.tolerance import Fixed, OwnErrors, Yardstick, distance, widened
from workbench.localize.search.executors import Executors
from workbench.monitor import Monitor

GIVEN = "given"
#: So many generated sets run in both executors. The rest only in the interpreter, where it can.
SETS_IN_BOTH = 6
MAX_SETS_IN_JIT = 24
#: No more sets are made once the runs of stage 0 have taken so long.
SEARCH_SECONDS = 1.5
#: A generated set on which stage 0 takes longer is dropped, if another set could be quicker.
SLOW_SECONDS = 1.0
#: A framework's own result has the rounding errors of its own order and approximations.
EXPECT_SLACK = 8
#: Once a set has proved too slow, the interpreter gives up on others so many times sooner.
_HASTE = 256
_CONTRACTS = "fastmath<contract>"
_FEW_SAMPLES = 64
_EXTRA_SAMPLES = 8


@dataclass(frozen=True, eq=False)
class Rejection:
    """Stage 0 is undefined, unlike `expect`, too slow or not runnable on these inputs."""

    inputs: InputSet
    seen: Observation
    expected: dict[str, Array] | None = None


@dataclass(frozen=True, eq=False)
class Baseline:
    references: tuple[Reference, ...]
    rejections: tuple[Rejection, ...]
    #: The rejection that is the input's own fault, whatever the passes do.
    fault: Rejection | None = None


class BaselineBuilder:
    def __init__(self, executors: Executors, checks: Checks, stage: int, monitor: Monitor) -> None:
        """`stage` is 0, or the first stage that can run."""
        self.executors, self.checks, self.stage, self.monitor = executors, checks, stage, monitor
        self.runner = executors.runner
        ir = executors.trace.stages[stage].ir
        assert ir and ir.tree
        self.tree = ir.tree
        self.arithmetic = arithmetic_of(self.tree)
        if any(each.ir and _CONTRACTS in each.ir.text for each in executors.trace.stages if each.changed):
            # A later pass may then skip roundings, which moves the result as a new order of a sum does.
            loose = replace(self.arithmetic, sums=True, fastmath=True)
            self.arithmetic = replace(loose, signed_zeros=False, pedantic_zeros=False, exact=False)
        #: Whether inputs can be indices, counts or sizes, and so decide if the program is defined and ends.
        self.steerable = any(
            not epsilon(port.dtype) or None in port.shape for port in self.runner.signature.inputs
        )
        #: With large constants, compiling a stage takes longer than interpreting it.
        self.heavy = ir.constants.heavy
        self.interpretable = True
        self.attempts = 0
        self.spent = 0.0

    def build(self, search: bool) -> Baseline:
        """With `search`, try many generated sets, and not just the first that will do."""
        signature = self.runner.signature
        narrows = any("bitwidth=" in step.options for step in self.executors.trace.passes)
        generated = generate_inputs(signature, self.tree, self.checks.seed, self.arithmetic, not narrows)
        if self.checks.inputs is None and signature.inputs:
            return self.from_generated(generated, search)
        given = self.attempt(InputSet(GIVEN, check_inputs(signature, self.checks.inputs or ())), both=True)
        if isinstance(given, Rejection):
            return Baseline((), (given,), given if given.seen.state == "wrong" else None)
        if given.telling or not signature.inputs or not search:
            return Baseline((given,), ())
        self.checks = replace(
            self.checks, expect=self.checks.expect if callable(self.checks.expect) else None
        )
        more = self.from_generated(generated, search=False)
        return Baseline((given, *more.references), more.rejections)

    def from_generated(self, sets: Iterable[InputSet], search: bool) -> Baseline:
        references: list[Reference] = []
        rejections: list[Rejection] = []
        in_jit, hurried = 0, False
        for inputs in sets:
            enough = any(reference.telling for reference in references)
            if self.spent > SEARCH_SECONDS * (1 if enough else 10) or (enough and not search):
                break
            if in_jit >= MAX_SETS_IN_JIT:
                break
            if inputs.risky and not self.interpretable:
                continue
            self.monitor.report("Trying inputs", len(references), None, inputs.name)
            spent, hasty = self.spent, hurried and enough and inputs.name != LONG_LOOP
            outcome = self.attempt(inputs, len(references) < SETS_IN_BOTH, not self.steerable, hasty)
            too_slow = isinstance(outcome, Rejection) and outcome.seen.run.status == "timeout"
            if too_slow and not hurried and self.interpretable and self.steerable:
                hurried, self.spent = True, spent  # One endless loop must not end the search.
            in_jit += not self.interpretable
            if isinstance(outcome, Reference):
                references.append(outcome)
            elif outcome.expected is not None and not inputs.risky:
                return Baseline((), (outcome,), outcome)
            else:
                rejections.append(outcome)
                if outcome.seen.run.status == "unsupported" and not (references or inputs.risky):
                    break
        slow = next(
            (r.inputs for r in rejections if r.seen.run.status == "timeout" and not r.inputs.risky), None
        )
        if slow and self.steerable and not references:
            outcome = self.attempt(slow, both=True, patient=True)
            references += [outcome] if isinstance(outcome, Reference) else []
        return Baseline(
            tuple(references), tuple(rejections), None if references else self.common_fault(rejections)
        )

    def common_fault(self, rejections: list[Rejection]) -> Rejection | None:
        """A fault that no choice of inputs avoids, as far as the sets show."""
        faulty = [rejection for rejection in rejections if rejection.seen.fault]
        faults = [rejection.seen.fault for rejection in faulty if rejection.seen.fault]
        for rejection, fault in zip(faulty, faults, strict=True):
            if fault.kind in (
                "uninitialised",
                "use-after-free",
                "double-free",
                "invalid-free",
                "stack-escape",
            ):
                return rejection
        alike = len({fault.message for fault in faults}) == 1
        # Where the fault is at one op, its numbers may differ. Many sets show that no value avoids it.
        static = all(None not in port.shape and port.ranked for port in self.runner.signature.inputs)
        alike |= static and len(faults) >= MIXED_SETS // 2 and len({fault.op for fault in faults}) == 1
        same = len(faults) == len(rejections) and alike and faults[0].kind != "assertion"
        return faulty[0] if faulty and (same or not self.steerable) else None

    def attempt(
        self, inputs: InputSet, both: bool, patient: bool = True, hasty: bool = False
    ) -> Reference | Rejection:
        seen: dict[str, Run] = {}
        start = time.thread_time()
        if self.interpretable:
            steps = DEFAULT_STEPS // _HASTE if hasty else DEFAULT_STEPS
            seen["interpreter"] = run = self.executors.runs.interpret(self.stage, inputs.arrays, steps=steps)
            self.spent += time.thread_time() - start
            self.interpretable = self.attempts > 0 or run.status != "unsupported"
            self.attempts += 1
            if run.status == "fault" or (run.status != "ok" and (inputs.risky or hasty)):
                return Rejection(
                    inputs, Observation("wrong" if run.fault else "unknown", run, fault=run.fault)
                )
        quick = time.thread_time() - start < SLOW_SECONDS
        interpreted = "interpreter" in seen and seen["interpreter"].status == "ok"
        seconds = max(seen["interpreter"].seconds, QUICK_SECONDS * self.heavy) if interpreted else None
        if interpreted and self.heavy:
            quick, both, self.spent = True, False, self.spent + SLOW_SECONDS
        if both or not interpreted:
            seen["jit"] = run = self.compiled(inputs, patient)
            self.spent += SLOW_SECONDS if run.status == "timeout" else 2 * run.seconds
            seconds = run.seconds if run.status == "ok" else seconds
            if not interpreted and run.status != "ok":
                return self.without_a_run(inputs, run)
        run = seen["interpreter" if interpreted else "jit"]
        measure = partial(self.own_errors, inputs, run) if interpreted else lambda: None
        arithmetic = self.arithmetic
        if inputs.name == GIVEN:  # Common expansions lose these signs, so they are not hunted for.
            arithmetic = replace(arithmetic, signed_zeros=arithmetic.pedantic_zeros)
        reference = Reference(
            inputs,
            named_outputs(run),
            run.printed,
            Yardstick(arithmetic, Fixed(self.checks.rtol, self.checks.atol), measure, inputs.integral),
            self.stage,
            seconds,
            interpret=quick,
            both=both,
        )
        reference = replace(reference, seen={name: reference.observe(run) for name, run in seen.items()})
        return self.held_to_expectation(reference, run)

    def compiled(self, inputs: InputSet, patient: bool) -> Run:
        options = self.executors.within(None if patient else SLOW_SECONDS)
        run = self.executors.runs.run(self.stage, inputs.arrays, options)
        if run.status == "fault":  # The reference lowering may be what is faulty.
            second = self.executors.runs.run(self.stage, inputs.arrays, options, alternative=True)
            return second if second.status == "ok" else run
        return run

    def without_a_run(self, inputs: InputSet, run: Run) -> Reference | Rejection:
        if run.status == "fault" or self.checks.expect is None or inputs.risky:
            return Rejection(inputs, Observation("wrong" if run.fault else "unknown", run, fault=run.fault))
        expected = expected_outputs(self.runner.signature, self.checks.expect, inputs.arrays)
        yardstick = Yardstick(
            replace(self.arithmetic, sums=True, signed_zeros=False, exact=False),
            Fixed(self.checks.rtol, self.checks.atol),
        )
        return Reference(
            inputs, expected, None, yardstick, stage=None, seen={"jit": Observation("unknown", run)}
        )

    def held_to_expectation(self, reference: Reference, run: Run) -> Reference | Rejection:
        inputs = reference.inputs
        if run.executor == "jit":  # Only the interpreter sees uninitialised reads in one run.
            other = self.executors.refilled(self.stage, inputs.arrays, run, self.executors.options)
            if other and (other.status != "ok" or reference.mismatches(other)):
                fault = Fault("uninitialised", "the result depends on what fresh memory holds")
                return Rejection(inputs, Observation("wrong", run, fault=fault, varies=True))
        if self.checks.expect is None or inputs.risky:
            return reference
        expected = expected_outputs(self.runner.signature, self.checks.expect, inputs.arrays)
        wanted = replace(reference, outputs={**reference.outputs, **expected})
        # The user's function may compute in another precision, so its sums are not exact ones.
        lenient = replace(wanted, yardstick=reference.yardstick.inexact())
        if lenient.mismatches(run, EXPECT_SLACK if self.arithmetic.epsilon < 1e-4 else 2):
            return Rejection(inputs, lenient.observe(run), expected)
        # Stage 0 has passed. Its own outputs are the sharper yardstick, unless the user has set one.
        return wanted if reference.yardstick.fixed else reference

    def own_errors(self, inputs: InputSet, run: Run) -> OwnErrors | None:
        start = time.thread_time()
        errors = self.errors_of(inputs.arrays, run)
        few = errors is not None and any(array.size < _FEW_SAMPLES for array in errors.values())
        if errors is None or not few or not self.arithmetic.sums or time.thread_time() - start > 0.2:
            return errors
        # One sum may be exact by luck. Nearby inputs show how large its error usually is.
        random = np.random.default_rng(self.checks.seed)
        for _ in range(0 if inputs.integral else _EXTRA_SAMPLES):
            nearby = tuple(
                (widened(a) * random.uniform(0.97, 1.03, a.shape)).astype(a.dtype) if epsilon(a.dtype) else a
                for a in inputs.arrays
            )
            more = self.errors_of(nearby, self.executors.runs.interpret(self.stage, nearby)) or {}
            errors |= {
                name: np.fmax(errors[name], array)
                for name, array in more.items()
                if array.shape == errors[name].shape and epsilon(named_outputs(run)[name].dtype)
            }
        return errors

    def errors_of(self, arrays: tuple[Array, ...], run: Run) -> dict[str, Array] | None:
        wide = self.executors.runs.interpret(self.stage, arrays, widen=True) if run.status == "ok" else run
        if wide.status != "ok":
            return None
        exact = named_outputs(wide)
        return {n: distance(a, exact[n]) for n, a in named_outputs(run).items() if a.shape == exact[n].shape}

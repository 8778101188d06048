"""Observes a stage with each executor."""

from dataclasses import replace

from workbench.execute.cached import CachedRunner
from workbench.execute.interpreter import DEFAULT_STEPS
from workbench.execute.model import Fault, Run, RunOptions
from workbench.execute.outputs import named_outputs
from workbench.execute.runner import Runner
from workbench.ir.attributes import Array
from workbench.localize.model import Checks
from workbench.localize.oracle.reference import Observation, Reference
from workbench.toolchain.base import Toolchain

#: The second fill byte. As a float it is large and finite, so `max` cannot swallow it as it does NaN.
OTHER_FILL = 0x5A
#: A stage is taken never to end when it runs so many times longer than the reference, and at least so long.
ENDLESS_FACTOR = 1000
ENDLESS_SECONDS = 5.0

#: While searching, the interpreter gives up so many times sooner than when it confirms.
_GLANCE = 10
_MAKES_MEMORY = ("alloc", "empty", "llvm.call", "uninitialized", "undef", "poison", "gpu.")


class Executors:
    def __init__(self, runner: Runner, toolchain: Toolchain | None, checks: Checks) -> None:
        self.runner, self.trace = runner, runner.trace
        # On one thread, values do not depend on timing. `races` tries several.
        self.options = replace(runner.options, threads=1)
        self.runs = CachedRunner(runner, toolchain, checks.cache)

    def interpret(self, stage: int, reference: Reference, *, patient: bool) -> Observation:
        ir = self.trace.stages[stage].ir
        # It beats compiling a large model, and can tell at once when loops are too long, unless they are branches.
        patient |= reference.slow and ir is not None and "cf.br" not in ir.text
        steps = DEFAULT_STEPS if patient else DEFAULT_STEPS // _GLANCE
        return reference.observe(self.runs.interpret(stage, reference.inputs.arrays, steps=steps))

    def compile(
        self, stage: int, reference: Reference, *, twice: bool, alternative: bool = False
    ) -> Observation:
        """With `twice`, run again with other bytes in fresh memory."""
        patience = (
            max(ENDLESS_SECONDS, ENDLESS_FACTOR * reference.seconds)
            if reference.seconds is not None
            else None
        )
        options = self.within(patience)
        run = self.runs.run(stage, reference.inputs.arrays, options, alternative=alternative)
        if run.status == "timeout" and patience == options.limits.seconds:
            ending = f"the code is still running after {patience:g} s, and the input took {reference.seconds:.1g} s"
            return Observation("wrong", run, fault=Fault("endless", ending))
        seen = reference.observe(run)
        # Of the second lowering, all that matters is whether it is right.
        if run.status != "ok" or not twice or (alternative and seen.state != "right"):
            return seen
        other = self.refilled(stage, reference.inputs.arrays, run, options, alternative)
        if other is None:
            return replace(seen, varies=False)
        worse = seen if seen.state == "wrong" else reference.observe(other)
        if other.status == "ok" and not reference.like(run).mismatches(other):
            return replace(worse, varies=False)
        fault = Fault("uninitialised", "the result depends on what fresh memory holds")
        return replace(worse, state="wrong", fault=fault, varies=True)

    def refilled(
        self, stage: int, inputs: tuple[Array, ...], run: Run, options: RunOptions, alternative: bool = False
    ) -> Run | None:
        """The run with the other fill byte, if it ends otherwise than `run` did."""
        ir = self.trace.stages[stage].ir
        if ir and not any(word in ir.text for word in _MAKES_MEMORY) and "tensor" not in ir.text:
            return None
        fill = OTHER_FILL if options.fill != OTHER_FILL else RunOptions.fill
        other = self.runs.run(stage, inputs, replace(options, fill=fill), alternative=alternative)
        if other.status in ("timeout", "unsupported") or (
            other.status == "ok" and _bits(other) == _bits(run)
        ):
            return None
        return other

    def within(self, seconds: float | None) -> RunOptions:
        """The options, with a time limit of at most `seconds`."""
        limits = self.options.limits
        return replace(
            self.options, limits=replace(limits, seconds=min(limits.seconds, seconds or limits.seconds))
        )


def _bits(run: Run) -> list[object]:
    return [run.printed, *(array.tobytes() for array in named_outputs(run).values())]

"""One MLIR variant on its way through a comparison: traced, given the common inputs, judged and timed."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from workbench.errors import WorkbenchError
from workbench.execute.model import Run
from workbench.execute.outputs import named_outputs
from workbench.execute.runner import Runner
from workbench.execute.signature import Signature, check_inputs
from workbench.ir.attributes import Array
from workbench.localize.explain import wording
from workbench.localize.job.driver import open_runner, with_recorded_driver
from workbench.localize.model import Job, Triage
from workbench.localize.oracle.baseline import BaselineBuilder
from workbench.localize.oracle.reference import Reference
from workbench.localize.oracle.rounding import ORDER_SLACK
from workbench.localize.oracle.tolerance import relative_error
from workbench.localize.search.panel import Panel
from workbench.localize.triage import judge_trace
from workbench.monitor import Monitor
from workbench.toolchain.choose import open_toolchain
from workbench.variants.measure import Repeats, time_stage, why_untimed
from workbench.variants.model import State, Times, Variant

_STATES: dict[str, State] = {
    "ok": "right",
    "inconclusive": "not checked",
    **dict.fromkeys(("miscompile", "memory", "precision", "input-fault"), "wrong"),
}


class Contender:
    def __init__(self, name: str, job: Job, monitor: Monitor) -> None:
        assert job.module
        self.name, self.job, self.monitor = name, job, monitor
        self.toolchain = open_toolchain(job.toolchain)
        self.trace = job.input.trace(self.toolchain, job.limits, monitor)
        #: How many inputs all variants have. The buffers after those are out-parameters.
        self.shared = 0
        #: The checks that search for inputs, as a triage does, if the user gave none.
        self.searching = job.checks if job.checks.inputs is None and not job.checks.driver else None

    @property
    def is_valid(self) -> bool:
        return self.trace.stages[0].status == "ok"

    def runner(self, job: Job | None = None) -> Runner:
        return open_runner(self.trace, self.toolchain, (job or self.job).checks, self.monitor)

    def signature(self) -> Signature:
        with self.runner() as runner:
            return runner.signature

    def take(self, inputs: Sequence[Any], shared: int) -> None:
        """Out-parameters for which there is no input hold zeros."""
        self.shared, checks = shared, self.job.checks
        if not checks.driver:
            signature = self.signature()
            outs = signature.inputs[len(inputs) :]
            fillable = all(port.kind == "memref" and port.ranked and None not in port.shape for port in outs)
            zeros = [
                np.zeros(tuple(size or 0 for size in port.shape), port.dtype) for port in outs if fillable
            ]
            inputs = check_inputs(signature, [*inputs[: len(signature.inputs)], *zeros])
        self.job = replace(self.job, checks=replace(checks, inputs=tuple(inputs)))

    def recorded(self, expect: Sequence[Any] | None) -> Job:
        checks = replace(self.job.checks, expect=None if expect is None else tuple(expect))
        return with_recorded_driver(
            replace(self.job, checks=checks), self.trace, self.toolchain, self.monitor
        )

    def outputs(self, job: Job, runner: Runner) -> list[str]:
        """The names of the outputs that line up with those of other variants, in order."""
        signature = runner.signature
        results = [f"result {index}" for index in range(len(signature.results))]
        if job.checks.script:
            return results[: len(job.checks.script.returned)]
        buffers = [index for index, port in enumerate(signature.inputs) if port.kind == "memref"]
        outs = [index for index in buffers if index >= self.shared]
        return results + [f"argument {index}" for index in (outs if outs or results else buffers)]

    def reference(self, job: Job, runner: Runner) -> Reference | None:
        """What stage 0 gives, with the tolerance that its own rounding sets."""
        builder = BaselineBuilder(Panel(runner, self.toolchain, job.checks), job.checks, 0, self.monitor)
        return next(iter(builder.build(search=False).references), None)

    def measure(self, expect: Sequence[Any] | None, trusted: bool, plan: Repeats) -> Variant:
        """With `trusted`, `expect` is what this very module gives, and need not be held against stage 0."""
        job = self.recorded(None if trusted else expect)
        triage = judge_trace(job, self.trace, self.toolchain, self.monitor)
        if self.trace.failed:
            return Variant(self.name, "failed", triage.finding.summary, triage=triage)
        variant = self._judged(triage)
        if self.searching and variant.state == "right" and job.checks.inputs:
            searching = replace(job, checks=replace(self.searching, expect=None))
            searched = self._judged(judge_trace(searching, self.trace, self.toolchain, self.monitor))
            if searched.state == "wrong":
                return searched
            variant = replace(searched, triage=triage)
        # Without guards, such code may never end, or take the machine's memory.
        if triage.finding.fault or triage.entry is None:
            return variant
        return self._timed(variant, triage, expect, plan)

    def _judged(self, triage: Triage) -> Variant:
        state = _STATES[triage.finding.verdict]
        if any(check.mark == "wrong" for check in triage.checks):
            state = "wrong"  # Though no single pass may be blamed.
        return Variant(self.name, state, "" if state == "right" else triage.finding.summary, triage=triage)

    def time_again(self, variant: Variant, plan: Repeats) -> Times | None:
        assert variant.triage
        job = variant.triage.job
        with self.runner(job) as runner:
            return time_stage(runner, len(self.trace.stages) - 1, job.checks.inputs or (), plan)[1]

    def _timed(
        self, variant: Variant, triage: Triage, expect: Sequence[Any] | None, plan: Repeats
    ) -> Variant:
        job = triage.job
        self.monitor.report("Timing", detail=self.name)
        with self.runner(job) as runner:
            run, times = time_stage(runner, len(self.trace.stages) - 1, job.checks.inputs or (), plan)
            if times is None:
                problem = wording.sentence(f"The optimised code could not be timed: {why_untimed(run)}")
                state: State = "wrong" if variant.state == "wrong" or run.fault else "not checked"
                return replace(variant, state=state, problem=variant.problem or problem)
            variant = replace(variant, times=times, error=_error(run, self.outputs(job, runner), expect))
            reference = self.reference(job, runner) if variant.state == "right" else None
            mismatches = reference.mismatches(run, ORDER_SLACK) if reference else ()
            # The triage has applied the user's tolerance. This looks for corruption, past ours as well.
            if reference and mismatches and reference.yardstick.fixed:
                mismatches = reference.lenient().mismatches(run, ORDER_SLACK)
        if mismatches:
            problem = (
                "It is right with guards, and wrong when LLVM optimises it, which points to undefined behaviour "
                f"or a race. {mismatches[0].description}"
            )
            return replace(variant, state="wrong", problem=problem)
        return variant


def named(values: Sequence[Array], names: Sequence[str], results: int) -> dict[str, Array]:
    """As with `expect`: one for each result, and the rest for the last buffers."""
    buffers = zip(reversed(names[results:]), reversed(values[results:]), strict=False)
    return dict(zip(names[:results], values, strict=False)) | dict(buffers)


def _error(run: Run, names: list[str], expect: Sequence[Array] | None) -> float | None:
    wanted, actual = named(expect or (), names, len(run.results)), named_outputs(run)
    return max((relative_error(array, actual[name]) for name, array in wanted.items()), default=None)


def require_alike(contender: Contender, count: int) -> None:
    """Refuse a variant whose outputs cannot be lined up with the reference's."""
    if contender.job.checks.driver or not count:
        return
    with contender.runner() as runner:
        names, signature = contender.outputs(contender.job, runner), runner.signature
    if not len(signature.results) <= count <= len(names):
        raise WorkbenchError(
            f"{signature} has {wording.counted(len(names), 'output')}, and the reference has {count}. Variants "
            "need the same inputs, and then the same outputs, as results or as further memref arguments."
        )

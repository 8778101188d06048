"""The main job of a comparison: one set of inputs, one reference, and each variant held against it."""

import copy
import os
import platform
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from workbench.errors import WorkbenchError, did_you_mean
from workbench.execute.model import Run
from workbench.execute.signature import Signature
from workbench.ir.attributes import Array
from workbench.localize.checking import blank_checks
from workbench.localize.job.expect import expected_outputs
from workbench.localize.job.jobs import Options
from workbench.localize.model import Finding, Job, Triage
from workbench.localize.oracle.baseline import EXPECT_SLACK
from workbench.localize.oracle.reference import Reference
from workbench.localize.oracle.tolerance import relative_error
from workbench.localize.stage import inspect
from workbench.localize.triage import judge_trace
from workbench.monitor import Monitor
from workbench.variants.contender import Contender, named, require_alike
from workbench.variants.gate import Gate, Limit
from workbench.variants.measure import Repeats, time_function
from workbench.variants.model import Measured, Times, Variant
from workbench.variants.parting import first_parting
from workbench.variants.stages import time_all
from workbench.variants.variants import Function, about, make_variants


@dataclass(frozen=True, eq=False)
class Plan:
    variants: Mapping[str, Job | Function]
    baseline: str
    repeats: Repeats
    gate: Gate
    #: Whether to time every changed stage too.
    stages: bool = False


def make_plan(
    module: object,
    variants: object,
    options: Options,
    baseline: str | None = None,
    calls: tuple[int, int | None] = (Repeats.warmup, None),
    limits: tuple[Limit, Limit] = (None, None),
    stages: bool = False,
) -> Plan:
    """`calls` are the warm-up and the repeats, and `limits` the least speed-up and the largest error."""
    made = make_variants(module, variants, options)
    baseline = next(iter(made)) if baseline is None else baseline
    if baseline not in made:
        raise WorkbenchError(
            f"There is no variant {baseline!r} to be the baseline.{did_you_mean(str(baseline), made)} "
            f"Choose from {', '.join(made)}."
        )
    return Plan(made, baseline, Repeats(*calls), Gate.of(made, baseline, *limits), stages)


def run_comparison(plan: Plan, monitor: Monitor) -> Measured:
    contenders: dict[str, Contender] = {}
    for name, job in plan.variants.items():
        if isinstance(job, Job):
            with about(name):
                contenders[name] = Contender(name, job, monitor)
    valid = sorted(
        (each for each in contenders.values() if each.is_valid), key=lambda c: c.name != plan.baseline
    )
    if not valid:
        first = next(iter(contenders.values()))
        with about(first.name):
            raise WorkbenchError(
                judge_trace(first.job, first.trace, first.toolchain, monitor).finding.summary
            )
    yardstick = _Yardstick(plan, valid, monitor)
    variants = []
    for name, variant in plan.variants.items():
        with about(name):
            if not isinstance(variant, Job):
                variants.append(yardstick.measure_function(name, variant))
                continue
            contender = contenders[name]
            found = contender.measure(yardstick.values, yardstick.is_own(contender), plan.repeats)
            earlier = {each.name: each.triage.trace for each in variants if each.triage}
            found = replace(found, parting=first_parting(contender.trace, earlier))
            if plan.stages and found.triage and found.triage.entry:
                found = replace(found, stages=time_all(found.triage, (), plan.repeats, None, monitor))
            variants.append(found)
    measured = Measured(tuple(variants), plan.baseline, yardstick.source, yardstick.input_set, _machine())

    def again(variant: Variant) -> Times | None:
        monitor.report("Timing again", detail=variant.name)
        function = plan.variants[variant.name]
        if isinstance(function, Job):
            return contenders[variant.name].time_again(variant, plan.repeats)
        return yardstick.measure_function(variant.name, function).times

    return plan.gate.apply(measured, again)


def _machine() -> str:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    load = f" at a load of {os.getloadavg()[0]:.1f}" if hasattr(os, "getloadavg") else ""
    return f"{platform.system()} {platform.machine()}, {cores} core{'s' * (cores != 1)}{load}"


class _Yardstick:
    """The inputs that all variants get, and the values that they should give."""

    def __init__(self, plan: Plan, contenders: Sequence[Contender], monitor: Monitor) -> None:
        """The first contender lends its signature and its tolerance."""
        self.plan, self.monitor, self.first = plan, monitor, contenders[0]
        checks = self.first.job.checks
        self.input_set = "given" if checks.inputs is not None or checks.driver else "seeded"
        self.inputs = self._share_inputs(contenders)
        with about(self.first.name):
            job = self.first.recorded(None)
            with self.first.runner(job) as runner:
                self.names, own = self.first.outputs(job, runner), runner.signature
                self.reference: Reference | None = self.first.reference(job, runner)
                if self.reference and any(not isinstance(each, Job) for each in plan.variants.values()):
                    self.reference = self.reference.settled()
        returned = Signature("driver", (), own.results[: len(self.names)])
        self.signature = returned if job.checks.script else own
        self.is_foreign = checks.expect is not None or not isinstance(plan.variants[plan.baseline], Job)
        self.values, self.source = self._expected(checks.expect)
        for contender in contenders:
            with about(contender.name):
                require_alike(contender, len(self.values or ()))

    def _share_inputs(self, contenders: Sequence[Contender]) -> tuple[Any, ...]:
        given, counts = self.first.job.checks.inputs, {}
        for contender in contenders:
            if not contender.job.checks.driver:
                with about(contender.name):
                    counts[contender] = len(contender.signature().inputs)
        if given is None and counts:
            if isinstance(self.first.job.checks.expect, tuple) and min(counts.values()):
                raise WorkbenchError("Expected outputs need the inputs that give them. Pass the inputs.")
            fewest = min(counts, key=counts.__getitem__)
            blank = Triage(fewest.job, fewest.trace, Finding("ok", ""), blank_checks(fewest.trace))
            with about(fewest.name), fewest.runner() as runner:
                given = inspect.triage_inputs(blank, runner)
        given = given or ()
        if len(counts) == len(contenders) and len(given) > max(counts.values()):
            raise WorkbenchError(
                f"There are {len(given)} inputs, and no variant takes more than {max(counts.values())}."
            )
        shared = min([len(given), *counts.values()])
        for contender in contenders:
            with about(contender.name):
                contender.take(given, shared)
        return given if self.first.job.checks.driver else (self.first.job.checks.inputs or ())[:shared]

    def _expected(self, expect: Any) -> tuple[tuple[Array, ...] | None, str]:
        baseline = self.plan.variants[self.plan.baseline]
        if callable(expect):
            return self._call(expect, "The `expect` function")[0], "the expected outputs"
        if expect is not None:
            return tuple(expected_outputs(self.signature, expect, ()).values()), "the expected outputs"
        if not isinstance(baseline, Job):
            with about(self.plan.baseline):
                return self._call(baseline, "Its function")[0], f"the outputs of {self.plan.baseline}"
        names, seen = self.names, self.reference.seen if self.reference else ()
        if any(owner and owner.kind == "argument" for each in seen for owner in each.run.ownership):
            names = names[: len(self.signature.results)]  # It returns its out-parameter, which counts once.
        values = tuple(self.reference.outputs[name] for name in names) if self.reference else ()
        return values or None, f"the input module of {self.first.name}, before any pass" if values else ""

    def is_own(self, contender: Contender) -> bool:
        """Whether the values came from this contender's own input, called in the same way."""

        def key(each: Contender) -> object:
            return each.job.module and each.job.module.source, each.job.checks.entry, each.job.checks.driver

        return not self.is_foreign and key(contender) == key(self.first)

    def _call(
        self, function: Function, subject: str
    ) -> tuple[tuple[Array, ...], Callable[[], Callable[[], object]]]:
        """Its outputs, and what prepares a call like the one that worked: on NumPy's arrays, or on PyTorch's."""
        if not self.names:
            raise WorkbenchError(
                "There is no output to hold against a function. Have the entry or driver return one."
            )
        used: list[Any] = []

        def call(*arguments: Any) -> Any:
            given = arguments[: len(self.inputs)] if self.signature.inputs else tuple(map(_copy, self.inputs))
            used[:] = map(_copy, given)
            return function(*given)

        arrays = (self.first.job.checks.inputs or ())[: len(self.signature.inputs)]
        values = tuple(expected_outputs(self.signature, call, arrays, subject).values())
        return values, lambda: partial(function, *map(_copy, used))

    def measure_function(self, name: str, function: Function) -> Variant:
        values, prepare = self._call(function, "Its function")
        self.monitor.report("Timing", detail=name)
        try:
            variant = Variant(name, "right", times=time_function(prepare, self.plan.repeats, self.monitor))
        except Exception as error:
            return Variant(name, "failed", f"Called again, it raised {type(error).__name__}: {error}.")
        if self.source == f"the outputs of {name}":
            return replace(variant, error=0.0, is_reference=True)
        if not self.values or not self.reference:
            return replace(
                variant, state="not checked", problem="The module cannot run, so it sets no tolerance."
            )
        results = len(self.signature.results)
        actual, wanted = (named(each, self.names, results) for each in (values, self.values))
        given = {name: array for name, array in actual.items() if name in wanted}
        variant = replace(variant, error=max(relative_error(wanted[name], given[name]) for name in given))
        run = Run(
            "jit",
            "ok",
            tuple(array for name, array in given.items() if name.startswith("result")),
            {int(name.split()[1]): array for name, array in given.items() if name.startswith("argument")},
        )
        held = replace(self.reference.inexact(), outputs=wanted, printed=None)
        mismatches = held.mismatches(run, EXPECT_SLACK)
        return replace(variant, state="wrong", problem=mismatches[0].description) if mismatches else variant


def _copy(value: Any) -> Any:
    return value.clone() if hasattr(value, "clone") else copy.copy(value)

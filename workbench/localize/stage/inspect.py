"""Looks into one stage of a finished triage: runs it, fetches a value, or gives its command."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Self

from workbench.errors import WorkbenchError
from workbench.execute.model import Run
from workbench.execute.runner import Runner
from workbench.execute.signature import check_inputs
from workbench.ir.attributes import Array
from workbench.ir.snapshot import Snapshot
from workbench.localize.checks.examination import stage_check
from workbench.localize.checks.owners import describe_owner, owners_in
from workbench.localize.explain import wording
from workbench.localize.explain.places import Places
from workbench.localize.job.driver import open_runner
from workbench.localize.job.trust import require_trust
from workbench.localize.model import StageCheck, Triage
from workbench.localize.oracle.baseline import BaselineBuilder
from workbench.localize.oracle.inputs import GIVEN, generate_inputs
from workbench.localize.search.panel import Panel
from workbench.localize.search.probe import Probe
from workbench.localize.stage.sweep import Sweep, sweep, thread_counts
from workbench.localize.triage import job_toolchain
from workbench.monitor import Monitor
from workbench.outputs import unused_stem
from workbench.toolchain.choose import open_toolchain
from workbench.toolchain.model import Command, ToolchainSpec

_MAX_SETS_TRIED = 12


class Outputs(tuple[Array, ...]):
    """The results of a run, as a tuple of arrays, and what else it yielded."""

    results: tuple[Array, ...]
    #: The final content of each memref argument, by its position.
    buffers: dict[int, Array]
    printed: str
    executor: str

    def __new__(cls, run: Run) -> Self:
        self = super().__new__(cls, run.results)
        self.results, self.buffers, self.printed, self.executor = (
            run.results,
            run.buffers,
            run.printed,
            run.executor,
        )
        return self

    def __repr__(self) -> str:
        parts = {"results": self.results, "buffers": self.buffers, "printed": self.printed}
        return f"Outputs({', '.join(f'{name}={value!r}' for name, value in parts.items() if value)})"


@contextmanager
def stage_runner(triage: Triage, stage: int, monitor: Monitor) -> Iterator[Runner]:
    found = triage.trace.stages[stage]
    if found.status != "ok" or found.ir is None:
        why = wording.failed_pass(found) if found.status != "ok" else "The log has no dump of it."
        raise WorkbenchError(f"Stage {stage} cannot be run. {why} Run an earlier stage.")
    monitor.report("Running", detail=f"stage {stage}")
    with open_runner(triage.trace, job_toolchain(triage.job), triage.entry_checks, monitor) as runner:
        yield runner


def triage_inputs(triage: Triage, runner: Runner) -> tuple[Array, ...]:
    """Those of the triage, or else the user's, or else a seeded set on which the input is defined."""
    checks = triage.entry_checks
    if triage.inputs or checks.inputs is not None or not runner.signature.inputs:
        return check_inputs(runner.signature, triage.inputs or checks.inputs or ())
    first = next(stage for stage in triage.trace.stages if stage.ir and stage.ir.tree)
    assert first.ir and first.ir.tree
    sets = [
        s.arrays
        for s, _ in zip(
            generate_inputs(runner.signature, first.ir.tree, checks.seed),
            range(_MAX_SETS_TRIED),
            strict=False,
        )
    ]
    return next(
        (arrays for arrays in sets if runner.interpret(first.index, arrays).status != "fault"), sets[0]
    )


def run_outputs(
    triage: Triage, stage: int, arrays: Sequence[object], executor: str | None, monitor: Monitor
) -> Outputs:
    """By default in the JIT, and in the interpreter if the stage cannot be lowered."""
    if executor not in (None, "jit", "interpreter"):
        raise WorkbenchError(f"There is no executor {executor!r}. Choose 'jit' or 'interpreter'.")
    with stage_runner(triage, stage, monitor) as runner:
        inputs = check_inputs(runner.signature, arrays) if arrays else triage_inputs(triage, runner)
        run = runner.interpret(stage, inputs) if executor == "interpreter" else runner.run(stage, inputs)
        if executor is None and run.status == "unsupported":
            second = runner.interpret(stage, inputs)
            run = second if second.status in ("ok", "fault") else run
    if run.status != "ok":
        raise run_failure(triage, stage, run)
    return Outputs(run)


def result_owners(triage: Triage, stage: int, monitor: Monitor) -> tuple[str, ...]:
    """What each result is at this stage, in words."""
    with stage_runner(triage, stage, monitor) as runner:
        run, ir = triage.checks[stage].run, triage.trace.stages[stage].ir
        if not run or run.status == "unsupported":
            run = runner.interpret(stage, triage_inputs(triage, runner))
            run = run if run.status in ("ok", "fault") else runner.run(stage, triage_inputs(triage, runner))
    if run.status != "ok" and not run.ownership:
        raise run_failure(triage, stage, run)
    assert ir
    return tuple(map(describe_owner, owners_in(run, ir)))


def sweep_stage(
    triage: Triage, stage: int, arrays: Sequence[object], threads: object, repeats: int, monitor: Monitor
) -> Sweep:
    counts = thread_counts(threads)
    with stage_runner(triage, stage, monitor) as runner:
        inputs = check_inputs(runner.signature, arrays) if arrays else triage_inputs(triage, runner)
        return sweep(runner, stage, inputs, counts, repeats, monitor)


def run_failure(triage: Triage, stage: int, run: Run) -> WorkbenchError:
    places = Places(triage.trace).of("op", stage, run.fault.op if run.fault else run.blocker)
    where = "".join(f"\n  line {place.line}: {place.text}" for place in places)
    problem = f"has a fault: {run.fault.message}" if run.fault else f"cannot be run: {run.reason}"
    return WorkbenchError(f"{wording.sentence(f'Stage {stage} {problem}')}{where}")


def run_stage(triage: Triage, stage: int, monitor: Monitor) -> Triage:
    """The same triage, with this stage run and marked."""
    with stage_runner(triage, stage, monitor) as runner:
        inputs = triage_inputs(triage, runner)
        panel = Panel(runner, job_toolchain(triage.job), replace(triage.job.checks, cache=False))
        first = next(s.index for s in triage.trace.stages if s.ir and s.ir.tree)
        checks = replace(triage.entry_checks, inputs=inputs)
        if triage.input_set not in ("", GIVEN) and not callable(checks.expect):
            checks = replace(checks, expect=None)
        references = BaselineBuilder(panel, checks, first, monitor).build(search=False).references
        if references:
            judgement = Probe(panel, references).judge_on(stage, references[0], thorough=True)
            check, expected = (
                stage_check(judgement, not stage and checks.expect is None),
                references[0].outputs,
            )
        else:
            run = runner.run(stage, inputs)
            detail = (
                run.fault.message
                if run.fault
                else run.reason or "it ran, but there is no reference to hold it against"
            )
            check, expected = (
                StageCheck("wrong" if run.fault else "not run", detail, run.executor, run=run),
                triage.expected,
            )
        entry = runner.signature.entry
    marks = (*triage.checks[:stage], check, *triage.checks[stage + 1 :])
    name = triage.input_set or ("given" if triage.job.checks.inputs is not None else "seeded")
    return replace(triage, checks=marks, entry=entry, inputs=inputs, input_set=name, expected=expected)


def find_value(ir: Snapshot, name: str | int) -> tuple[int, int]:
    """The op and result number of "%3" or "%3#1" in the stage's text, or of the op on a line."""
    lines = ir.text.split("\n")
    result, numbers = 0, [name] if isinstance(name, int) else []
    if isinstance(name, str):
        base, _, suffix = name.removeprefix("%").partition("#")
        for number, line in enumerate(lines, 1):
            defined = re.match(r"\s*(%[^=(]*) = ", line)
            names = [part.strip().partition(":")[0] for part in defined[1].split(",")] if defined else []
            if f"%{base}" in names:
                numbers.append(number)
                result = names.index(f"%{base}") + (int(suffix) if suffix.isdecimal() else 0)
    if len(numbers) > 1:
        raise WorkbenchError(
            f"{name} is defined on lines {', '.join(map(str, numbers[:8]))}. Pass the line's number."
        )
    op = ir.op_at(numbers[0]) if numbers else None
    if op is None or result >= max(1, len(op.results)):
        raise WorkbenchError(
            f"No op of this stage defines {name}. Pass a name from its text, such as '%3', or a line."
        )
    return op.id, result


def pass_command(triage: Triage, stage: int, folder: Path) -> Command:
    trace = triage.trace
    step = trace.stages[stage].step
    before = trace.stages[stage - 1].ir if stage else None
    if step is None or before is None:
        raise WorkbenchError(f"Stage {stage} has no pass with IR before it. Choose a later stage.")
    require_trust(triage.job, [step])
    if trace.toolchain.kind == "log" and triage.job.toolchain == ToolchainSpec():
        raise WorkbenchError(
            "A log does not say which compiler wrote it. Name that with --opt or --bindings."
        )
    stem = f"before-{stage}-{re.sub(r'[^A-Za-z0-9_-]+', '_', step.name)[:60]}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        stem = unused_stem(folder, stem, ".mlir", ".py")
        return open_toolchain(triage.job.toolchain).command(before, step, folder.resolve(), stem)
    except OSError as error:
        raise WorkbenchError(
            f"Cannot write into {folder}: {error.strerror}. Choose another folder."
        ) from None

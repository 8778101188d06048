"""Runs one test: its passes once, and then each function that they changed."""

import re
import time
import traceback
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from workbench.errors import WorkbenchError
from workbench.execute.signature import public_functions
from workbench.localize.explain.places import Places
from workbench.localize.job.jobs import make_checks, make_job, toolchain_spec
from workbench.localize.job.tools import plan_route
from workbench.localize.model import Job, Triage
from workbench.localize.parts.judge import check_in_parts
from workbench.localize.retry import undisturbed
from workbench.localize.triage import judge_trace
from workbench.localize.units import unit_of
from workbench.monitor import Monitor
from workbench.outputs import unused_stem
from workbench.replay.bundle import save_bundle
from workbench.replay.reduce.failure import Failure
from workbench.suite.model import LitTest, Result, Settings
from workbench.toolchain.choose import open_toolchain
from workbench.toolchain.inputs.embedded import take_module
from workbench.toolchain.model import Source
from workbench.toolchain.pipeline.expand import expand
from workbench.trace.inputs import ModuleInput
from workbench.views.public import public
from workbench.views.report import write_report


def check_settings(settings: Settings) -> None:
    """A mistake in the arguments is one error, and not a reason to skip every test."""
    if settings.pipeline is not None:
        job = _with_pipeline(Source("module {}"), settings)
        expand(open_toolchain(job.toolchain), job.passes)
        return
    make_checks(settings.options)
    for opt in settings.opts or [""]:
        binary = opt if Path(opt).exists() else opt.split("=", 1)[-1]
        open_toolchain(toolchain_spec(**settings.options | {"opt": binary}))


def run_test(test: LitTest, settings: Settings, monitor: Monitor) -> list[Result]:
    results: list[Result] = []
    try:
        start = time.monotonic()
        for result in _results(test, settings, monitor):
            results.append(replace(result, seconds=time.monotonic() - start))
            start = time.monotonic()
    except WorkbenchError as error:
        results.append(Result(test.origin, "skipped", str(error)))
    except Exception:
        summary = f"The workbench itself failed, which is a bug to report.\n{traceback.format_exc(-4)}"
        results.append(Result(test.origin, "error", summary))
    return results


def _results(test: LitTest, settings: Settings, monitor: Monitor) -> Iterator[Result]:
    job = make_test_job(test, settings)
    if not job.passes:
        yield Result(test.origin, "skipped", "Its RUN line runs no pass.")
        return
    toolchain = open_toolchain(job.toolchain)
    stepping = replace(job, checks=replace(job.checks, execute=False))

    def step() -> Triage:
        return judge_trace(stepping, job.input.trace(toolchain, job.limits, monitor), toolchain, monitor)

    stepped = undisturbed(step)
    trace, first = stepped.trace, stepped.trace.stages[0].ir
    if stepped.finding.verdict == "input-fault":
        yield Result(test.origin, "skipped", stepped.finding.summary)
    elif stepped.finding.verdict == "pass-failure" and test.may_fail:
        yield Result(test.origin, "skipped", "Its pass fails, which -verify-diagnostics allows.")
    elif stepped.finding.verdict != "ok":
        yield _result(test, replace(stepped, job=job), None, settings)
    elif not first or not first.tree or not (names := public_functions(first.tree)):
        yield Result(test.origin, "skipped", "It has no public function to run.")
    else:
        places = Places(trace)
        for name in names:
            unit = unit_of(trace, name, job.checks)
            if len(unit.stages) == 1:
                yield Result(test.origin, "ok", "No pass changed it.", name)
                continue
            try:
                triage = check_in_parts(replace(job, checks=unit.checks), places, toolchain, monitor)
                result = _result(test, triage, name, settings, _blocker(triage, unit.stages))
            except WorkbenchError as error:
                result = Result(test.origin, "inconclusive", str(error), name)
            yield replace(
                result, passes=tuple(dict.fromkeys(trace.stages[at].name for at in unit.stages[1:]))
            )


def _blocker(triage: Triage, stages: list[int]) -> str | None:
    for stage in stages if triage.finding.verdict == "inconclusive" else ():
        run, ir = triage.checks[stage].run, triage.trace.stages[stage].ir
        if run and run.blocker is not None and ir and ir.tree:
            return ir.tree.ops[run.blocker].name
    return None


def _with_pipeline(source: Source, settings: Settings) -> Job:
    return make_job(source, settings.pipeline, **settings.options | {"opt": settings.opts, "chunk": 0})


def make_test_job(test: LitTest, settings: Settings) -> Job:
    if test.route is None:
        job = _with_pipeline(test.source, settings)
    else:
        source, reproducer = take_module(test.source, 0)
        base, checks = toolchain_spec(**settings.options), make_checks(settings.options)
        spec, passes = plan_route(replace(test.route, is_typed=settings.trust), base, test.opts, reproducer)
        job = Job(ModuleInput(source, passes), spec, checks.run.limits, checks)
    return replace(job, checks=replace(job.checks, bisect=not job.checks.all_stages, in_sweep=True))


def _result(
    test: LitTest, triage: Triage, function: str | None, settings: Settings, blocker: str | None = None
) -> Result:
    # A fault's words may quote weights, and the index and the JUnit file travel as a report does.
    is_plain = settings.include_data or triage.finding.verdict == "ok"
    finding = (triage if is_plain else public(triage)).finding
    why = finding.unchecked[:1] if finding.verdict == "inconclusive" else ()
    result = Result(
        test.origin, finding.verdict, " ".join([finding.summary, *why]), function, blocker=blocker
    )
    if result.standing != "finding":
        return result
    assert finding.culprit
    result = replace(
        result, culprit=finding.culprit.name, culprit_stage=finding.culprit.stage, cause=_cause(triage)
    )
    return _with_files(result, triage, settings.folder, settings.include_data) if settings.folder else result


def _cause(triage: Triage) -> str:
    """The pass, the kind of failure, and for a wrong result the op that the pass rewrote."""
    failure, places = Failure.of(triage), triage.finding.places
    rewritten = (
        min(places, key=lambda place: place.ref.stage).name if places and not triage.trace.failed else ""
    )
    details = [failure.mark] * (failure.mark not in ("", "wrong")) + [f"at {rewritten}"] * bool(rewritten)
    return f"{failure.verdict} in {failure.culprit}{': ' if details else ''}{' '.join(details)}"


def _with_files(result: Result, triage: Triage, folder: Path, include_data: bool) -> Result:
    words = re.sub(
        r"[^\w-]+", "_", f"{Path(result.origin.file).stem}-{result.function or result.culprit}", flags=re.A
    )
    stem = unused_stem(folder, f"{words[:100]}-{zlib.crc32(result.name.encode()):08x}", ".html", ".zip")
    report, bundle = folder / f"{stem}.html", folder / f"{stem}.zip"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        save_bundle(triage, bundle)
        write_report(triage, report, include_data=include_data)
    except (OSError, WorkbenchError) as error:  # The finding stands.
        return replace(result, summary=f"{result.summary} Its files were not written: {error}")
    return replace(result, report=str(report), bundle=str(bundle))

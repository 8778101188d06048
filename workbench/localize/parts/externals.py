"""Judges a program that calls functions which nothing here has, with a stand-in for each."""

from dataclasses import replace

from workbench.ir.attributes import symbol_path
from workbench.ir.snapshot import Snapshot
from workbench.localize.explain import wording
from workbench.localize.model import Triage
from workbench.localize.parts.split import Judge


def with_stand_ins(triage: Triage, judge: Judge) -> Triage:
    """`triage` itself, unless its first stage could not run and a stand-in changes that."""
    job, trace = triage.job, triage.trace
    first = next((stage for stage in trace.stages if stage.ir), None)
    ran = any(
        check.mark in ("right", "wrong") or (check.run and check.run.status == "ok")
        for check in triage.checks
    )
    # Expected outputs come from the real functions.
    if (
        ran
        or triage.finding.verdict != "inconclusive"
        or job.checks.expect is not None
        or not first
        or not first.ir
    ):
        return triage
    if not (names := _called_externals(first.ir)):
        return triage
    other = judge(
        replace(
            job, checks=replace(job.checks, run=replace(job.checks.run, stand_ins=names, compiles=False))
        ),
        trace,
    )
    if other.finding.verdict == "input-fault" or not any(
        check.mark in ("right", "wrong") for check in other.checks
    ):
        return triage  # A made-up value may be out of the range that the real function gives.
    doubt = (
        f"Nothing here has the code of {wording.functions(names)}. A stand-in gave made-up results, and each call "
        "and its arguments counted as printed output. Give the real code with --shared-lib."
    )
    return replace(other, finding=replace(other.finding, unchecked=(*other.finding.unchecked, doubt)))


def _called_externals(ir: Snapshot) -> tuple[str, ...]:
    if not ir.tree:
        return ()
    declared = {
        name
        for name, op in ir.tree.definitions.items()
        if "function_type" in op.attributes and not op.children()
    }
    called = {name for op in ir.tree.ops for name in symbol_path(op.attributes.get("callee", ""))}
    return tuple(sorted(declared & called))

"""A triage as plain data: what `--json` prints. The keys are a promise; docs/reference.md lists them."""

import math
from dataclasses import asdict
from typing import Any

from workbench.localize.model import Finding, Place, StageCheck, Triage
from workbench.toolchain.model import Diagnostic
from workbench.trace.model import Stage


def triage_json(triage: Triage) -> dict[str, Any]:
    trace, info = triage.trace, triage.trace.toolchain
    notes = [{"topic": "trace", "text": text, "stage": None, "detail": ""} for text in trace.notes]
    return {
        **_finding(triage, triage.finding),
        "notes": notes
        + [
            {"topic": note.topic, "text": note.text, "stage": note.stage, "detail": note.detail}
            for note in triage.notes
        ],
        "toolchain": {"kind": info.kind, "name": info.name, "version": info.version},
        "entry": triage.entry,
        "inputs": triage.input_set or None,
        "stages": [_stage(stage, check) for stage, check in zip(trace.stages, triage.checks, strict=True)],
    }


def _finding(triage: Triage, finding: Finding) -> dict[str, Any]:
    def named(stage: int) -> dict[str, Any]:
        return {"stage": stage, "pass": triage.trace.stages[stage].name}

    return {
        "verdict": finding.verdict,
        "culprit": named(finding.culprit.stage) if finding.culprit else None,
        "summary": finding.summary,
        "suspects": [named(stage) for stage in finding.suspects],
        "fault": {"kind": finding.fault.kind, "message": finding.fault.message} if finding.fault else None,
        "ops": [_place(place) for place in finding.places],
        "mismatches": [
            {
                "output": m.output,
                "wrong": m.wrong,
                "total": m.total,
                "max_error": json_number(m.max_error),
                "description": m.description,
            }
            for m in finding.mismatches
        ],
        "evidence": [*(finding.shapes.sentences() if finding.shapes else ()), *finding.evidence],
        "unchecked": list(finding.unchecked),
        "next_step": finding.next_step,
        "inside": asdict(finding.inside) if finding.inside else None,
        "needs": None if finding.needs is None else [named(stage) for stage in finding.needs],
        "cures": [asdict(cure) for cure in finding.cures],
    }


def _place(place: Place) -> dict[str, Any]:
    return {
        "role": place.role,
        "name": place.name,
        "stage": place.ref.stage,
        "line": place.line,
        "text": place.text,
        "source": {"file": place.source.file, "line": place.source.line} if place.source else None,
        "origin": asdict(place.origin) if place.origin else None,
        "inferred": place.inferred,
    }


def _stage(stage: Stage, check: StageCheck) -> dict[str, Any]:
    found = {
        "stage": stage.index,
        "pass": stage.name,
        "status": stage.status,
        "changed": stage.changed,
        "mark": check.mark,
        "seconds": json_number(stage.seconds),
    }
    extras = {
        "symbol": stage.symbol,
        "detail": check.detail,
        "executor": check.executor,
        "error": json_number(check.error),
        "diagnostics": [_diagnostic(diagnostic) for diagnostic in stage.diagnostics],
        "stderr": stage.stderr,
        "statistics": dict(stage.statistics),
    }
    return found | {key: value for key, value in extras.items() if value or value == 0}


def _diagnostic(diagnostic: Diagnostic) -> dict[str, Any]:
    notes = [_diagnostic(note) for note in diagnostic.notes]
    return {"severity": diagnostic.severity, "message": diagnostic.message, "notes": notes}


def json_number(value: float | None) -> float | None:
    """JSON has no infinity."""
    return value if value is not None and math.isfinite(value) else None

"""A comparison as plain text, as Markdown and as JSON. The keys are a promise; docs/compare.md lists them."""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import groupby
from typing import Any

from workbench.variants.model import Measured, StageTime, Times, Variant
from workbench.views import comparison as words
from workbench.views.as_json import json_number, triage_json
from workbench.views.markdown import as_prose, fenced, folded
from workbench.views.privacy import Scrubber
from workbench.views.public import public_comparison
from workbench.views.text import printable

_BAR = 24


def comparison_text(measured: Measured) -> str:
    longest = max((v.times.median for v in measured.variants if v.times), default=0)
    rows = [(*words.cells(measured, v), _bar(v.times, longest)) for v in measured.variants]
    sections = [_table((*words.COLUMNS, "run time"), rows, left=(0, 1, 7))]
    for name, group in groupby(words.remarks(measured), lambda remark: remark.variant):
        sections.append("\n".join([f"{name}:", *(f"  - {remark.text}" for remark in group)]))
    sections += [f"The stages of {v.name}:\n{stages_text(v.stages)}" for v in measured.variants if v.stages]
    sections.append("\n".join(words.method(measured)))
    sections.append(
        "\n".join(f"{each.outcome}: {words.threshold_text(each)}" for each in measured.thresholds)
    )
    step = words.next_step(measured)
    sections += [f"{measured.outcome}: {words.verdict(measured)}", step and f"Next: {step}"]
    return printable("\n\n".join(filter(None, sections)))


def stages_text(stages: tuple[StageTime, ...]) -> str:
    table = _table(words.STAGE_COLUMNS, [words.stage_cells(each) for each in stages], left=(0, 3, 4))
    return printable(f"{table}\n{words.stage_summary(stages)}")


def _bar(times: Times | None, longest: float) -> str:
    return "#" * max(1, round(_BAR * times.median / longest)) if times else ""


def _table(head: Sequence[str], rows: Sequence[Sequence[str]], left: Sequence[int]) -> str:
    widths = [max(map(len, column)) for column in zip(head, *rows, strict=True)]
    return "\n".join(
        "  ".join(f"{cell:{'<' if at in left else '>'}{widths[at]}}" for at, cell in enumerate(row)).rstrip()
        for row in (head, *rows)
    )


def comparison_markdown(measured: Measured) -> str:
    scrub, measured = Scrubber().text, public_comparison(measured)

    def prose(text: str) -> str:
        return as_prose(scrub(text))

    def table(head: Sequence[str], rows: Sequence[Sequence[str]], rule: str) -> str:
        lines = ["| " + " | ".join(map(prose, row)) + " |" for row in (head, *rows)]
        return "\n".join([lines[0], rule, *lines[1:]])

    remarks = words.remarks(measured)
    rows = [words.cells(measured, variant) for variant in measured.variants]
    parts = [
        f"**{measured.outcome}:** {prose(words.verdict(measured))}",
        table(words.COLUMNS, rows, "|---|---|--:|--:|--:|--:|--:|"),
        "\n".join(
            [f"- **{each.outcome}:** {prose(words.threshold_text(each))}" for each in measured.thresholds]
            + [f"- **{prose(remark.variant)}:** {prose(remark.text)}" for remark in remarks]
        ),
    ]
    if details := [scrub(remark.detail) for remark in remarks if remark.detail][:4]:
        parts.append(folded("Where the IR first parts", fenced("\n\n".join(details), "")))
    for variant in (each for each in measured.variants if each.stages):
        stages = table(
            words.STAGE_COLUMNS, [*map(words.stage_cells, variant.stages)], "|---|--:|--:|---|---|"
        )
        summary = f"**{prose(variant.name)}:** {prose(words.stage_summary(variant.stages))}"
        parts += [summary, folded("The time of each stage", stages)]
    parts.append(" ".join(map(prose, words.method(measured))))
    return "\n\n".join(filter(None, parts)) + "\n"


def comparison_json(measured: Measured) -> dict[str, Any]:
    return {
        "outcome": measured.outcome,
        "summary": words.verdict(measured),
        "baseline": measured.baseline,
        "reference": measured.reference or None,
        "inputs": measured.inputs,
        "machine": measured.machine,
        "variants": [_variant(measured, variant) for variant in measured.variants],
        "thresholds": [
            asdict(each) | {"measured": json_number(each.measured)} for each in measured.thresholds
        ],
    }


def _variant(measured: Measured, variant: Variant) -> dict[str, Any]:
    triage = triage_json(variant.triage) if variant.triage else {}
    return {
        "name": variant.name,
        "state": variant.state,
        "problem": variant.problem,
        "error": json_number(variant.error),
        "speedup": measured.speedup(variant),
        "compile_seconds": variant.compile_seconds,
        "pass_seconds": variant.pass_seconds,
        "run": _times(variant.times),
        "parting": asdict(variant.parting) if variant.parting else None,
        "stages": [
            {
                "stage": s.stage,
                "pass": s.name,
                "run": _times(s.times),
                "change": s.change,
                "problem": s.problem,
            }
            for s in variant.stages
        ],
        "triage": {key: value for key, value in triage.items() if key != "stages"} or None,
    }


def _times(times: Times | None) -> dict[str, Any] | None:
    if times is None:
        return None
    return {
        "median": times.median,
        "quartiles": list(times.quartiles),
        "fastest": min(times.samples),
        "repeats": len(times.samples),
        "warmup": times.warmup,
        "setup_seconds": times.setup_seconds,
        "threads": times.threads,
        "lowered": list(times.lowered),
    }

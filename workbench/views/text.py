"""A triage as plain text, for a terminal or a log."""

import re
from collections import Counter
from itertools import groupby

from workbench.localize.explain.crash_output import gist
from workbench.localize.model import Place, Triage, origin_place
from workbench.trace.command import CommandInput
from workbench.trace.model import Stage
from workbench.trace.phases import phases_of

#: A longer list of passes shows only those near the fault.
_MAX_ROWS = 80
#: Where the rest is told phase by phase, fewer will do.
_ROWS_IN_A_PHASE = 7
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def triage_text(triage: Triage) -> str:
    """The passes first and the verdict last, where the eye lands."""
    toolchain = triage.trace.toolchain
    heading = str(toolchain) if toolchain.kind == "log" else f"{triage.trace.input_name}, with {toolchain}"
    sections = [
        [f"the dumps of {toolchain.name}" if isinstance(triage.job.input, CommandInput) else heading],
        _passes(triage),
        *_finding(triage),
    ]
    return printable("\n\n".join("\n".join(section) for section in sections if section))


def printable(text: str) -> str:
    """IR and logs must not steer the terminal."""
    return _CONTROL.sub("?", text)


def _passes(triage: Triage) -> list[str]:
    stages, checks = triage.trace.stages, triage.checks
    finding = triage.finding
    focus = (
        finding.culprit.stage if finding.culprit else finding.suspects[0] if finding.suspects else len(stages)
    )
    busy = [s.index for s in stages if checks[s.index].mark != "unchanged"]
    phases = phases_of(stages) if len(busy) > _MAX_ROWS else [""] * len(stages)
    count = _MAX_ROWS if not any(phases) else _ROWS_IN_A_PHASE * bool(finding.culprit or finding.suspects)
    shown = set(sorted(busy, key=lambda index: abs(index - focus))[:count])
    width, rows = len(str(len(stages))), []
    for (is_shown, phase), group in groupby(stages, lambda each: (each.index in shown, phases[each.index])):
        run = list(group)
        if is_shown or len(run) == 1:
            rows += [_row(triage, stage, width) for stage in run]
        elif not any(stage.changed for stage in run):
            rows.append(f"  {'':>{width}}  unchanged  ({len(run)} passes)")
        elif phase:
            marks = Counter(_word(triage, stage) for stage in run if stage.changed)
            tally = ", ".join(f"{number} {word}" for word, number in marks.most_common())
            rows.append(f"  {run[0].index:>{width}}  {'...':<9}  {phase} ({len(run)} passes: {tally})")
        else:
            rows.append(f"  {'':>{width}}  {'...':<9}  ({len(run)} passes)")
    if (left := len(triage.trace.passes) - len(stages) + 1) > 0:
        rows.append(f"  {'':>{width}}  {'':<9}  ({left} later pass{'es' * (left > 1)} did not run)")
    return rows


def _word(triage: Triage, stage: Stage) -> str:
    mark = triage.checks[stage.index].mark
    return (
        "changed" if mark == "not run" and not triage.job.checks.execute else "" if mark == "input" else mark
    )


def _row(triage: Triage, stage: Stage, width: int) -> str:
    culprit = triage.finding.culprit
    pointer = ">" if culprit and culprit.stage == stage.index else " "
    symbol = f" @{stage.symbol.lstrip('@')}" if stage.symbol else ""
    return f"{pointer} {stage.index:>{width}}  {_word(triage, stage):<9}  {stage.name}{symbol}"


def _finding(triage: Triage) -> list[list[str]]:
    finding, failed = triage.finding, triage.trace.failed
    reasons = [
        *(finding.shapes.sentences() if finding.shapes else ()),
        *(mismatch.description for mismatch in finding.mismatches),
        *finding.evidence,
    ]
    return [
        [f"note: {text}" for text in triage.trace.notes]
        + ["\n    ".join([f"note: {note.text}", *note.detail.splitlines()]) for note in triage.notes],
        _last_words(failed) if failed else [],
        [f"{finding.verdict}: {finding.summary}"],
        [f"  in {at.origin}", *[f"      {at.code}"] * bool(at.code)] if (at := origin_place(finding)) else [],
        [line for place in finding.places for line in _place(place, at)],
        [f"  - {reason}" for reason in reasons],
        [f"Not checked: {text}" for text in finding.unchecked],
        [f"Next: {finding.next_step}"] if finding.next_step else [],
    ]


def _place(place: Place, first: Place | None) -> list[str]:
    where = f"stage {place.ref.stage}" + (f", line {place.line}" if place.line else "")
    source = f", from {place.source}" if place.source else ""
    source += f", in {place.origin}" if place.origin and first and place.origin != first.origin else ""
    head = f"  {place.role}: {place.name} ({where}{source}{'; inferred' if place.inferred else ''})"
    return [head, f"      {place.text}"] if place.text else [head]


def _last_words(stage: Stage) -> list[str]:
    """The end of what a failed pass wrote, and the notes on its error, such as a traceback."""
    notes = [
        note.message
        for diagnostic in stage.diagnostics
        for note in diagnostic.notes
        if diagnostic.severity == "error" and not note.message.startswith("see current operation")
    ]
    lines = gist("\n".join([stage.stderr.strip(), *notes]))
    return [f"{stage.name} said:", *(f"  | {line[:300]}" for line in lines)] if lines else []

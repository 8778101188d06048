"""The verdict and the culprit's diff as plain HTML, for readers without scripts or without a kernel."""

from collections.abc import Callable
from html import escape

from workbench.localize.model import Triage, origin_place
from workbench.trace.lineage import Lineage
from workbench.views.overview import evidence, line_of, opening_stage, text_owners

_CONTEXT = 2
_LONGEST_LINE = 400
_TINTS = {"-": "#f0404022", "+": "#20b04022", "!": "#f0a02033"}


def culprit_diff(
    triage: Triage, most: int, clean: Callable[[str], str] = str, lineage: Lineage | None = None
) -> list[str]:
    """At most `most` lines of a unified diff, around the op at fault. A diagnostic's line starts with "!"."""
    trace, index = triage.trace, opening_stage(triage)
    stage, owners = trace.stages[index], text_owners(trace)
    base = next((owner for owner in reversed(owners[:index]) if owner is not None), None)
    errors = [each for each in stage.diagnostics if each.severity == "error"][:5]
    messages = [(each.op, f"! error: {each.message.partition(chr(10))[0]}") for each in errors]
    lines: list[str] = []
    focus = None
    if base is not None and stage.ir and owners[index] == index:
        before = trace.stages[base].ir
        assert before
        left, right = before.text.split("\n"), stage.ir.text.split("\n")
        rows = (lineage or Lineage(trace)).diff(base, index).rows
        refs = [ref for ref, _ in messages] + [place.ref for place in triage.finding.places[:1]]
        spots = [(owners[ref.stage], line_of(trace, ref)) if ref else None for ref in refs]
        at_row = [
            next(
                (
                    at
                    for at, row in enumerate(rows)
                    if spot and spot[1] and spot in ((base, row.left), (index, row.right))
                ),
                None,
            )
            for spot in spots
        ]
        notable = [at for at, row in enumerate(rows) if row.marked or at in at_row]
        shown = sorted(
            {
                near
                for at in notable
                for near in range(max(0, at - _CONTEXT), min(len(rows), at + _CONTEXT + 1))
            }
        )
        for at, previous in zip(shown, [-2, *shown], strict=False):
            row = rows[at]
            if at != previous + 1:
                lines.append(f"@@ line {row.right or row.left} @@")
            if focus is None and at == next((row for row in at_row if row is not None), None):
                focus = len(lines)
            if row.left and (row.marked or not row.right):
                lines.append(f"{'-' if row.marked else ' '} {left[row.left - 1]}")
            if row.right:
                lines.append(f"{'+' if row.marked else ' '} {right[row.right - 1]}")
            lines += [text for (_, text), place in zip(messages, at_row, strict=False) if place == at]
        messages = [message for message, place in zip(messages, at_row, strict=False) if place is None]
    start = max(0, min((focus or 0) - most // 2, len(lines) - most))
    rest = len(lines) - start - most
    kept = [
        *(text for _, text in messages),
        *[f"@@ {start} earlier lines of the diff are left out @@"] * (start > 0),
        *lines[start : start + most],
        *[f"@@ {rest} more lines of the diff are left out @@"] * (rest > 0),
    ]
    return [line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]} …" for line in map(clean, kept)]


def excerpt_html(triage: Triage, lines: list[str], clean: Callable[[str], str] = str) -> str:
    """Styles are inline and carry no meaning of their own, since GitHub strips them."""
    finding = triage.finding
    parts = [f"<p><b>{finding.verdict}:</b> {escape(clean(finding.summary))}</p>"]
    if at := origin_place(finding):
        parts.append(
            f"<p>In <b>{escape(clean(str(at.origin)))}</b> <code>{escape(clean(at.code))}</code></p>"
        )
    if facts := [*evidence(finding), *(f"Not checked: {text}" for text in finding.unchecked)][:12]:
        parts.append(f"<ul>{''.join(f'<li>{escape(clean(fact))}</li>' for fact in facts)}</ul>")
    if finding.next_step:
        parts.append(f"<p><b>Next:</b> {escape(clean(finding.next_step))}</p>")
    if lines:
        tinted = (
            f'<span style="background:{_TINTS[line[0]]}">{escape(line)}</span>'
            if line[0] in _TINTS
            else escape(line)
            for line in lines
        )
        body = "\n".join(tinted)
        parts.append(f'<pre style="margin:0;overflow-x:auto;white-space:pre;font-size:12px">{body}</pre>')
    return "\n".join(parts)

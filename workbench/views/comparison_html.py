"""A comparison as HTML with an SVG plot. It has no script, and takes its text colour from the page."""

import re
from collections.abc import Callable, Sequence
from html import escape
from itertools import groupby
from pathlib import Path

from workbench import outputs
from workbench.variants.model import Measured, StageTime, Times, duration
from workbench.views import comparison as words
from workbench.views.comparison_text import comparison_markdown
from workbench.views.markdown import wants_markdown
from workbench.views.privacy import Scrubber
from workbench.views.public import public_comparison

# Each is legible on white and on black.
_BLUE, _GREEN, _RED, _AMBER, _GREY = "#3d84d6", "#2f9446", "#e0473d", "#b07c12", "#8b929b"
_TONES = {
    "right": _GREEN,
    "ok": _GREEN,
    "wrong": _RED,
    "failed": _RED,
    "not checked": _AMBER,
    "inconclusive": _AMBER,
}
_RULE = "1px solid #8884"
_ROW, _BARS, _CHARACTER, _LONGEST_LABEL = 24, 420, 7.2, 36
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Comparison: {outcome}</title>
<style>
html {{ color-scheme: light dark; }}
body {{ max-width: 900px; margin: 24px auto; padding: 0 16px; font-family: system-ui, sans-serif; }}
</style>
<h1 style="font-size:20px">Comparison</h1>
{body}
</html>
"""

Clean = Callable[[str], str]


def write_comparison_report(measured: Measured, path: Path) -> None:
    """It holds no weights and no inputs. A `.md` file gets Markdown."""
    outputs.check_outputs(
        {"report": path}, [each.triage.trace.input_name for each in measured.variants if each.triage]
    )
    if wants_markdown(path):
        page = comparison_markdown(measured)
    else:
        page = _PAGE.format(
            outcome=measured.outcome, body=comparison_html(public_comparison(measured), Scrubber().text)
        )
    outputs.write_text(path, page)


def comparison_html(measured: Measured, clean: Clean = str) -> str:
    def text(words_: str) -> str:
        return escape(clean(words_))

    bars = [
        (v.name, v.times, _RED if v.state != "right" else _GREY if v.name == measured.baseline else _BLUE)
        for v in measured.variants
    ]
    parts = [
        _paragraph(f"{_toned(measured.outcome, ':')} {text(words.verdict(measured))}"),
        _table(words.COLUMNS, [words.cells(measured, v) for v in measured.variants], left=(0, 1), toned=1),
        _plot(bars),
        *(
            _paragraph(f"{_toned(t.outcome, ':')} {text(words.threshold_text(t))}")
            for t in measured.thresholds
        ),
    ]
    for name, group in groupby(words.remarks(measured), lambda remark: remark.variant):
        items = "".join(
            f'<li style="{f"color:{_RED}" * remark.is_problem}">{text(remark.text)}{_diff(clean(remark.detail))}</li>'
            for remark in group
        )
        parts.append(
            f'<div><b>{text(name)}</b><ul style="margin:2px 0 0;padding-left:20px">{items}</ul></div>'
        )
    parts += [
        f"<div><b>The stages of {text(v.name)}</b></div>{stages_html(v.stages, clean)}"
        for v in measured.variants
        if v.stages
    ]
    if step := words.next_step(measured):
        advice = re.sub("`([^`]*)`", r"<code>\1</code>", text(step))
        parts.append(_paragraph(f"<b>Next:</b> {advice}"))
    parts.append(f'<div style="opacity:.75;font-size:12px">{text(" ".join(words.method(measured)))}</div>')
    return _column(parts)


def stages_html(stages: tuple[StageTime, ...], clean: Clean = str) -> str:
    bars = [
        (
            f"{each.stage} {each.name}",
            each.times,
            _GREY if not each.change else _RED if each.change > 1 else _GREEN,
        )
        for each in stages
    ]
    rows = [[clean(cell) for cell in words.stage_cells(each)] for each in stages]
    table = _table(words.STAGE_COLUMNS, rows, left=(0, 3, 4))
    summary = _paragraph(escape(words.stage_summary(stages)))
    return _column([summary, _plot(bars), f"<details><summary>The figures</summary>{table}</details>"])


def _column(parts: Sequence[str]) -> str:
    style = "display:flex;flex-direction:column;gap:10px;max-width:900px;font-size:13px;line-height:1.45"
    # The class keeps MathJax off a dollar sign in a name.
    return f'<div class="tex2jax_ignore mathjax_ignore" style="{style}">{"".join(parts)}</div>'


def _paragraph(html: str) -> str:
    return f"<div>{html}</div>"


def _toned(word: str, end: str = "") -> str:
    return f'<b style="color:{_TONES[word]}">{word}{end}</b>' if word in _TONES else escape(word)


def _table(head: Sequence[str], rows: Sequence[Sequence[str]], left: Sequence[int], toned: int = -1) -> str:
    def row(tag: str, cells: Sequence[str]) -> str:
        shown = (
            f'<{tag} style="padding:4px 12px;border-bottom:{_RULE};white-space:nowrap;'
            f'text-align:{"left" if at in left else "right"}">{_toned(cell) if at == toned else escape(cell)}</{tag}>'
            for at, cell in enumerate(cells)
        )
        return f'<tr style="background:none">{"".join(shown)}</tr>'

    style = (
        "margin:0;border-collapse:collapse;table-layout:auto;font-size:13px;font-variant-numeric:tabular-nums"
    )
    body = "".join(row("td", cells) for cells in rows)
    table = f'<table style="{style}"><thead>{row("th", head)}</thead><tbody>{body}</tbody></table>'
    return f'<div style="overflow-x:auto">{table}</div>'


def _diff(lines: str) -> str:
    style = "margin:4px 0;padding:6px 8px;overflow-x:auto;white-space:pre;font-size:12px;background:#8881"
    return (
        lines and f'<details><summary>The diff</summary><pre style="{style}">{escape(lines)}</pre></details>'
    )


def _plot(bars: Sequence[tuple[str, Times | None, str]]) -> str:
    """Medians on a linear scale from zero, each with a whisker between its quartiles."""
    longest = max((times.quartiles[1] for _, times, _ in bars if times), default=0)
    if not longest:
        return ""
    labels = [
        name if len(name) <= _LONGEST_LABEL else name[: _LONGEST_LABEL - 1] + "…" for name, _, _ in bars
    ]
    start = round(_CHARACTER * max(map(len, labels))) + 20
    width, height = start + _BARS + 80, _ROW * len(bars) + 20
    shapes = []
    for row, (label, (_, times, colour)) in enumerate(zip(labels, bars, strict=True)):
        middle = _ROW * row + _ROW // 2
        shapes.append(f'<text x="{start - 8}" y="{middle + 4}" text-anchor="end">{escape(label)}</text>')
        if not times:
            shapes.append(f'<text x="{start + 6}" y="{middle + 4}" opacity=".7">not timed</text>')
            continue
        low, median, high = (
            start + _BARS * s / longest for s in (times.quartiles[0], times.median, times.quartiles[1])
        )
        shapes += [
            f'<rect x="{start}" y="{middle - 8}" width="{max(median - start, 1.5):.1f}" height="16" fill="{colour}"/>',
            f'<path d="M{low:.1f} {middle - 4}v8m0 -4H{high:.1f}m0 -4v8" stroke="currentColor" fill="none"/>',
            f'<text x="{high + 8:.1f}" y="{middle + 4}">{duration(times.median)}</text>',
        ]
    shapes += [
        f'<path d="M{start} 0V{height - 20}" stroke="currentColor" opacity=".4"/>',
        f'<text x="{start}" y="{height - 4}" opacity=".7">Run time, with its quartiles. Shorter is faster.</text>',
    ]
    return (
        f'<svg role="img" aria-label="Run times" viewBox="0 0 {width} {height}" fill="currentColor" font-size="12" '
        f'style="width:{width}px;max-width:100%;height:auto">{"".join(shapes)}</svg>'
    )

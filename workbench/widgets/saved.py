"""What stands in for a widget in a saved notebook: the verdict of its case, and its other runs by name."""

from collections.abc import Mapping
from html import escape

from workbench.views.answers import Answers
from workbench.views.excerpt import culprit_diff, excerpt_html
from workbench.widgets.runs import Run

_DIFF_LINES = 60


def saved_output(marker: str, runs: Mapping[int, Run], shown: Run | None, answers: Answers) -> dict[str, str]:
    """`runs` are by their numbers. The viewer finds the output by the class `marker`."""
    html = text = ""
    if shown:
        own = runs[shown.varies or shown.number]
        others = [f"{run.name}: {run.outcome}" for run in runs.values() if run is not own]
        summary = own.triage.finding.summary if own.triage else own.remark or "No stage was judged."
        text = "\n".join([own.name, f"{own.outcome}: {summary}", *others])
        html = f"<p>{escape(own.name)}</p>"
        if own.triage:
            lines = culprit_diff(own.triage, _DIFF_LINES, lineage=answers.lineage(own.key))
            html += excerpt_html(own.triage, lines)
        else:
            html += f"<p><b>{own.outcome}:</b> {escape(summary)}</p>"
        if others:
            html += f"<p>Other runs:</p><ul>{''.join(f'<li>{escape(line)}</li>' for line in others)}</ul>"
    return {"text/html": f'<div class="{marker}" style="text-align:left">{html}</div>', "text/plain": text}

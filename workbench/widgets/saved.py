"""What stands in for a widget in a saved notebook: the verdict of its case, and its other runs by name."""

from collections.abc import Mapping
from html import escape
from weakref import WeakKeyDictionary

from workbench.localize.model import Triage
from workbench.views.excerpt import culprit_diff, excerpt_html
from workbench.views.privacy import Scrubber
from workbench.views.public import public
from workbench.widgets.runs import Run

_DIFF_LINES = 60
_NO_VERDICT = "The run has no verdict."
_excerpts: WeakKeyDictionary[Triage, tuple[str, str]] = WeakKeyDictionary()


def saved_output(marker: str, runs: Mapping[int, Run], shown: Run | None) -> dict[str, str]:
    """`runs` are by their numbers. The viewer finds the output by the class `marker`."""
    html = text = ""
    if shown:
        own, scrub = runs[shown.varies or shown.number], Scrubber().text
        others = [scrub(f"{run.name}: {run.outcome}") for run in runs.values() if run is not own]
        unjudged = _NO_VERDICT, f"<p><b>{own.outcome}:</b> {_NO_VERDICT}</p>"
        summary, excerpt = _excerpt(own.triage) if own.triage else unjudged
        text = "\n".join([scrub(own.name), f"{own.outcome}: {summary}", *others])
        html = f"<p>{escape(scrub(own.name))}</p>{excerpt}"
        if others:
            html += f"<p>Other runs:</p><ul>{''.join(f'<li>{escape(line)}</li>' for line in others)}</ul>"
    return {"text/html": f'<div class="{marker}" style="text-align:left">{html}</div>', "text/plain": text}


def _excerpt(triage: Triage) -> tuple[str, str]:
    """The summary, and the HTML. Notebooks get attached to issues, so both leave out what a report does."""
    if triage not in _excerpts:
        shown, scrub = public(triage), Scrubber().text
        html = excerpt_html(shown, culprit_diff(shown, _DIFF_LINES, scrub), scrub)
        _excerpts[triage] = scrub(shown.finding.summary), html
    return _excerpts[triage]

"""`compare`, and what it gives."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Unpack

from workbench.case import Case, Markdown
from workbench.localize.job.jobs import Options
from workbench.outputs import expanded
from workbench.variants.gate import Limit
from workbench.variants.model import Measured, Outcome, Variant
from workbench.variants.run import make_plan, run_comparison
from workbench.views import comparison_html, comparison_text
from workbench.widgets.progress import notebook_progress


def compare(
    module: object,
    variants: Mapping[str, Any],
    *,
    baseline: str | None = None,
    warmup: int = 2,
    repeats: int | None = None,
    min_speedup: Limit = None,
    max_error: Limit = None,
    stages: bool = False,
    **options: Unpack[Options],
) -> "Comparison":
    """Hold named variants against each other: is each right, and how fast is it?

    A variant is a pipeline, a Python function of the inputs, or a dict with a `pipeline` and its own
    `module`, `opt`, `bindings`, `entry` or `threads`. The baseline is the first, unless it is named.
    The other options are those of `triage`.
    """
    plan = make_plan(module, variants, options, baseline, (warmup, repeats), (min_speedup, max_error), stages)
    with notebook_progress() as monitor:
        return Comparison(run_comparison(plan, monitor))


class Comparison(Mapping[str, Variant]):
    """The variants by name. As the value of a notebook cell, it is a table and a plot."""

    def __init__(self, measured: Measured) -> None:
        self.measured = measured
        #: "ok", "failed" or "inconclusive".
        self.outcome: Outcome = measured.outcome
        #: The triage of each variant that is no Python function.
        self.cases = {each.name: Case(each.triage) for each in measured.variants if each.triage}
        #: The baseline's run time over that of each variant. None unless it is right.
        self.speedups = {each.name: measured.speedup(each) for each in measured.variants}
        self._variants = {each.name: each for each in measured.variants}

    def __getitem__(self, name: str) -> Variant:
        return self._variants[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._variants)

    def __len__(self) -> int:
        return len(self._variants)

    def json(self) -> dict[str, Any]:
        """The object that `workbench compare --json` prints."""
        return comparison_text.comparison_json(self.measured)

    def markdown(self) -> str:
        """The text for a pull request, or for the summary of a CI job."""
        return Markdown(comparison_text.comparison_markdown(self.measured))

    def report(self, path: str | os.PathLike[str]) -> Path:
        """Write one HTML file that works offline."""
        comparison_html.write_comparison_report(self.measured, expanded(path))
        return expanded(path)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write a bundle, which `load` opens. It holds the weights and the inputs."""
        from workbench.replay.comparison import save_comparison

        save_comparison(self.measured, expanded(path))
        return expanded(path)

    def __repr__(self) -> str:
        return comparison_text.comparison_text(self.measured)

    def _repr_html_(self) -> str:
        return comparison_html.comparison_html(self.measured)

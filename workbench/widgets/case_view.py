"""A triage in a notebook, and the further runs that the user makes from it."""

import itertools
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from IPython import display

from workbench.errors import Cancelled, WorkbenchError
from workbench.localize.model import Job, Triage
from workbench.localize.stage.inspect import run_stage
from workbench.localize.triage import run_job
from workbench.monitor import Monitor, Progress
from workbench.toolchain.pipeline.scripted import read_anew
from workbench.trace.model import Trace
from workbench.views.excerpt import culprit_diff, excerpt_html
from workbench.views.overview import opening_stage
from workbench.widgets.base import Viewer, message_of
from workbench.widgets.uploads import Uploads
from workbench.widgets.what_if import from_edited_stage, with_passes_changed

_SAVED_LINES = 60
_REFRESH_SECONDS = 0.1


class CaseView(Viewer):
    """The traits `stage` and `op` are the selection, which Python can read, set and observe."""

    def __init__(self, triage: Triage | None, view: str = "case") -> None:
        super().__init__(view)
        self._uploads, self._numbers, self._lock = Uploads(), itertools.count(), threading.RLock()
        self._labels: dict[int, str] = {}
        #: The run whose stages are still coming, or were when it was stopped.
        self._unfinished: int | None = None
        self._monitor: Monitor | None = None
        self._saved_outputs: list[Any] = []
        self._handlers |= {
            "begin_upload": self._uploads.begin,
            "upload": self._uploads.append,
            "cancel": self._cancel,
            "show": self._show,
            "run_stage": self._run_stage,
            "rerun": self._rerun,
            "vary": lambda run, edits: self._start(*with_passes_changed(self._answers.finished(run), edits)),
            "edit": lambda run, stage, *edit: self._start(
                from_edited_stage(self._answers.finished(run), stage, *edit), f"from stage {stage}, edited"
            ),
        }
        if triage:
            self._add(triage, "")

    @property
    def triage(self) -> Triage | None:
        """The one that is shown. None before the first, and while its stages are still coming."""
        return self._answers.triages.get(self._session["current"])

    @property
    def triages(self) -> tuple[Triage, ...]:
        """Every run so far, the earliest first."""
        return tuple(self._answers.triages.values())

    def close(self) -> None:
        if getattr(self, "_monitor", None):
            self._cancel()
        super().close()

    def _repr_mimebundle_(self, **keywords: Any) -> Any:
        data, metadata = super()._repr_mimebundle_(**keywords) or ({}, {})
        return data | self._saved_output(), metadata

    def _ipython_display_(self) -> None:
        """Two outputs, since JupyterLab shows nothing else of an output that holds a widget without a kernel."""
        data, metadata = super()._repr_mimebundle_() or ({}, {})
        plain = {"text/plain": "(The interactive workbench needs a running kernel.)"}
        show: Any = display.display
        show(data | plain, metadata=metadata, raw=True)
        self._saved_outputs.append(show(self._saved_output(), raw=True, display_id=True))

    def _saved_output(self) -> dict[str, str]:
        html = ""
        if triage := self.triage:
            lineage = self._answers.lineage(self._session["current"])
            html = excerpt_html(triage, culprit_diff(triage, _SAVED_LINES, lineage=lineage))
        return {
            "text/html": f'<div class="{self._saved}" style="text-align:left">{html}</div>',
            "text/plain": f"{triage.finding.verdict}: {triage.finding.summary}" if triage else "",
        }

    def _publish(self, **changes: object) -> None:
        with self._lock:
            self._session = self._session | changes

    def _show(self, run: int, **changes: object) -> None:
        with self._lock:
            self._publish(current=run, revision=self._session["revision"] + 1, **changes)
            self.stage = min(self.stage, len(self._answers.lineage(run).trace.stages) - 1)
        if self.triage and self._saved_outputs:
            saved = self._saved_output()
            for output in self._saved_outputs:
                output.update(saved, raw=True)

    def _add(self, triage: Triage, change: str, selection: tuple[int, Any] | None = None) -> None:
        run = next(self._numbers)
        self._answers.add(run, triage)
        self._labels[run] = f"Run {len(self._labels) + 1}: {triage.finding.verdict}" + (
            change and f", {change}"
        )
        stage, op = selection or (opening_stage(triage), None)
        with self.hold_sync():
            self._show(run, runs=[{"id": number, "label": label} for number, label in self._labels.items()])
            self.op = None
            with suppress(WorkbenchError):  # The rebuilt compiler may no longer make that op.
                self.op = op
            self.stage = min(stage, len(triage.trace.stages) - 1)
        self._forget_unfinished()

    def _forget_unfinished(self) -> None:
        if self._unfinished is not None:
            self._answers.remove(self._unfinished)
        self._unfinished = None

    def _cancel(self) -> None:
        if monitor := self._monitor:
            monitor.cancel()

    def _work(self, task: Callable[[Monitor], None]) -> None:
        """Do one long task at a time, with progress. Each request of the viewer has a thread of its own."""
        due = 0.0

        def report(progress: Progress) -> None:
            nonlocal due
            if time.monotonic() >= due:
                due = time.monotonic() + _REFRESH_SECONDS * bool(progress.total and progress.total > 100)
                self._publish(
                    progress={"text": str(progress), "done": progress.done, "total": progress.total}
                )

        with self._lock:
            if self._monitor:
                raise WorkbenchError("Work is under way. Wait for it, or cancel it.")
            self._monitor = monitor = Monitor(report)
        error = ""
        try:
            self._publish(progress={"text": "Starting", "done": 0, "total": None}, error="")
            task(monitor)
        except Cancelled:
            pass
        except Exception as failure:
            error = message_of(failure)
        with self._lock:
            self._monitor = None
            self._publish(progress=None, error=error)

    def _run_stage(self, run: int, stage: int) -> None:
        def task(monitor: Monitor) -> None:
            self._answers.add(run, run_stage(self._answers.finished(run), stage, monitor))
            self._show(run)

        self._work(task)

    def _rerun(self, run: int) -> None:
        job = self._answers.finished(run).job
        job = job.with_passes(tuple(map(read_anew, job.passes))) if job.module else job
        is_frozen = any(step.kind != "native" and not step.file for step in job.passes)
        self._start(job, "again" + ", scripted passes not read anew" * is_frozen, keep_selection=True)

    def _start(self, job: Job, change: str, *, keep_selection: bool = False) -> None:
        self._work(lambda monitor: self._triage(job, change, monitor, keep_selection))

    def _triage(self, job: Job, change: str, monitor: Monitor, keep_selection: bool = False) -> None:
        selection = (self.stage, self.op)
        before, first, due = self._session["current"], None, 0.0

        def on_stage(trace: Trace) -> None:
            nonlocal first, due
            if trace.stages[0] is not first:  # A new trace: the first, or a second try at it.
                self._forget_unfinished()
                first, self._unfinished, due = trace.stages[0], next(self._numbers), 0.0
            assert self._unfinished is not None
            self._answers.add(self._unfinished, trace)
            if time.monotonic() >= due:
                due = time.monotonic() + _REFRESH_SECONDS * (len(trace.stages) > 100)
                self._show(self._unfinished)

        try:
            triage = run_job(job, monitor, on_stage)
        except BaseException:
            if before in self._answers.triages:  # Nothing is lost by a variation that fails or is cancelled.
                self._show(before)
                self.stage = selection[0]
            raise
        self._add(triage, change, selection if keep_selection else None)

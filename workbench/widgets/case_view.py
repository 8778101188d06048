"""A triage in a notebook, and the further runs that the user makes from it."""

import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from IPython import display

from workbench.errors import Cancelled, WorkbenchError
from workbench.localize.model import Job, Triage
from workbench.localize.stage.inspect import run_stage
from workbench.localize.triage import open_pass, run_job
from workbench.monitor import Monitor, Progress
from workbench.replay.bundle import save_bundle
from workbench.replay.choice import Choices
from workbench.replay.reduce.shrink import reduce_triage
from workbench.replay.rerun import replay_triage
from workbench.replay.wording import headline
from workbench.trace.edited import refuse_invalid
from workbench.views.markdown import markdown
from workbench.views.report import write_report
from workbench.views.wire import Json
from workbench.widgets import what_if
from workbench.widgets.base import Viewer, message_of
from workbench.widgets.runs import Run
from workbench.widgets.saved import saved_output
from workbench.widgets.throttle import Throttle
from workbench.widgets.toolchains import toolchain_rows
from workbench.widgets.uploads import Uploads, browse

_REDUCE_SECONDS = 120


class CaseView(Viewer):
    """The traits `stage` and `op` are the selection, which Python can read, set and observe."""

    def __init__(
        self, triage: Triage | None, again: Callable[[], Job] | None = None, view: str = "case"
    ) -> None:
        """`again` makes the triage's job from the user's files, for "Rerun"."""
        super().__init__(view)
        self._uploads, self._lock = Uploads(), threading.RLock()
        #: By their numbers.
        self._runs: dict[int, Run] = {}
        #: The number of the run that each key was given to.
        self._numbers: dict[int, int] = {}
        self._shown: Run | None = None
        self._monitor: Monitor | None = None
        self._saved_outputs: list[Any] = []
        self._handlers |= {
            "overview": self._overview,
            "saved": self._saved_output,
            "begin_upload": self._uploads.begin,
            "upload": self._uploads.append,
            "browse": browse,
            "toolchains": toolchain_rows,
            "cancel": self._cancel,
            "show": self._switch,
            "choose_toolchain": self._choose_toolchain,
            "run_stage": self._run_stage,
            "open_pass": self._open_pass,
            "rerun": self._rerun,
            "vary": partial(self._vary, what_if.with_passes_changed),
            "edit": partial(self._vary, what_if.from_edited_stage),
            "replay": self._replay,
            "reduce": self._reduce,
            "issue": lambda key: markdown(self._run(key).judged()),
            "report": partial(self._offer, ".html", write_report),
            "bundle": partial(self._offer, ".zip", save_bundle),
        }
        if triage:
            self._open(Run.of(triage, again=again))

    @property
    def triage(self) -> Triage | None:
        """That of the run which is shown. None before the first, and if that run has not finished."""
        return self._shown.triage if self._shown else None

    @property
    def triages(self) -> tuple[Triage, ...]:
        """Of every run that has finished, the earliest first."""
        return tuple(run.triage for run in list(self._runs.values()) if run.triage)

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
        with self._lock:
            return saved_output(self._saved, self._runs, self._shown)

    # The runs, and the one on the screen.

    def _run(self, key: int) -> Run:
        """The run as it is now, also by a key that it had earlier."""
        return self._runs[self._numbers[key]]

    def _usable(self, key: int) -> Run:
        """A run whose passes and stages may be run."""
        run = self._run(key)
        if run.choices is None:
            raise WorkbenchError(
                f"This bundle was made with {run.trace.toolchain}. Choose a toolchain for it."
            )
        return run

    def _overview(self, key: int) -> Json:
        """The name comes with the verdict, so that the viewer never has one without the other."""
        with self._lock:
            run = self._run(key)
            return self._answers.overview(run.key) | {"name": run.row(), "passes": what_if.pass_rows(run)}

    def _keep(self, run: Run) -> Run:
        """Add a run, or put it in the place of its earlier state. Gives it with its number and key."""
        earlier = self._runs.get(run.number)
        is_same = (
            earlier
            and earlier.trace.stages[:1] == run.trace.stages[:1]
            and bool(earlier.triage) == bool(run.triage)
        )
        key = earlier.key if earlier and is_same else len(self._numbers)
        run = replace(run, number=run.number or len(self._runs) + 1, key=key)
        self._answers.add(key, run.triage or run.trace)
        self._runs[run.number], self._numbers[key] = run, run.number
        if self._shown and self._shown is earlier:
            self._shown = run
        return run

    def _show(self, run: Run | None = None, selection: tuple[int, Any] | None = None) -> None:
        """Tell the viewer of the runs as they are now. With `run`, that one takes the screen."""
        with self._lock, self.hold_sync():
            self._shown = shown = run or self._shown
            assert shown
            is_another = shown.key != self._session["current"]
            rows = [each.row() for each in self._runs.values()]
            changed = rows != self._session["runs"] or is_another
            self._publish(runs=rows, current=shown.key, revision=self._session["revision"] + 1)
            if selection or is_another:
                stage, op = selection or (self.stage, None)
                self.op = None
                with suppress(WorkbenchError):  # The rebuilt compiler may no longer make that op.
                    self.op = op
                self.stage = max(0, min(stage, len(shown.trace.stages) - 1))
            for output in self._saved_outputs if changed else ():
                output.update(self._saved_output(), raw=True)

    def _switch(self, key: int) -> None:
        with self._lock:
            self._show(self._run(key))

    def _open(self, run: Run) -> None:
        """Show a run that is finished already."""
        with self._lock:
            self._show(self._keep(run), (run.opening_stage, None))

    def _publish(self, **changes: object) -> None:
        with self._lock:
            self._session = self._session | changes

    # Work. Each request of the viewer has a thread of its own.

    def _cancel(self) -> None:
        if monitor := self._monitor:
            monitor.cancel()

    @contextmanager
    def _working(self) -> Iterator[Monitor]:
        """One long task at a time, with progress."""
        throttle = Throttle()

        def report(progress: Progress) -> None:
            with self._lock:
                if self._monitor is monitor:
                    self._publish(
                        progress={"text": str(progress), "done": progress.done, "total": progress.total}
                    )

        with self._lock:
            if self._monitor:
                raise WorkbenchError("Work is under way. Wait for it, or cancel it.")
            self._monitor = monitor = Monitor(lambda progress: throttle(partial(report, progress)))
        try:
            self._publish(progress={"text": "Starting", "done": 0, "total": None})
            with suppress(Cancelled):
                yield monitor
        finally:
            with self._lock:
                self._monitor = None
                self._publish(progress=None)

    def _triage(self, run: Run, *, may_refuse: bool = False, keep_selection: bool = False) -> Run:
        """Take a run to its end. It takes the screen with its first stage, or else as it ends.

        With `may_refuse`, an error before the first stage leaves no run. It is raised, for the form that caused it.
        """
        selection, throttle = (self.stage, self.op), Throttle()

        def update(latest: Run) -> None:
            nonlocal run
            with self._lock:
                if latest.edited is not None and latest.trace.stages:
                    refuse_invalid(latest.trace)
                is_new, key = not run.number, run.key
                run = self._keep(latest)
                chosen = None
                if is_new or (run.triage and self._shown is run):
                    chosen = selection if keep_selection else (run.opening_stage, None)
                if run.key != key or run.state != "working":
                    self._show(run if is_new else None, chosen)
                else:
                    throttle(self._show)

        with self._working() as monitor:
            try:
                job = run.job or run.again()
                triage = run_job(job, monitor, lambda trace: update(replace(run, job=job, trace=trace)))
                update(run.finished(triage))
            except Cancelled:
                update(replace(run, state="stopped"))
            except Exception as error:
                if may_refuse and not run.number:
                    raise
                update(replace(run, state="error", remark=message_of(error)))
        return run

    def _vary(self, vary: Callable[..., Run], key: int, *how: object) -> Json:
        run = self._triage(vary(self._usable(key), *how), may_refuse=True)
        return {"number": run.number, "edited": run.edited}

    def _rerun(self, key: int) -> None:
        earlier = self._usable(key)
        is_frozen = any(
            step.kind in ("python", "transform") and not step.file for step in earlier.trace.passes
        )
        remark = "A scripted pass that has no file, such as a function in a cell, ran as it was." * is_frozen
        self._triage(replace(earlier.repeated(), remark=remark), keep_selection=bool(earlier.triage))

    def _replay(self, key: int) -> None:
        with self._working() as monitor:
            saved = self._usable(key)
            replayed = replay_triage(saved.judged(), monitor, **saved.choices or {})
            remark = " ".join([f"Replay of run {saved.number}, {headline(replayed)}", *replayed.notes])
            self._open(replace(saved.repeated().finished(replayed.triage), remark=remark))

    def _reduce(self, key: int) -> None:
        with self._working() as monitor:
            whole = self._usable(key)
            if (culprit := whole.judged().finding.culprit) and culprit.stage == whole.edited:
                raise WorkbenchError(
                    "The edit is at fault, so there is no pass to reduce. Choose another run."
                )
            reduced = reduce_triage(whole.judged(), monitor, _REDUCE_SECONDS, **whole.choices or {})
            self._open(whole.reduced(reduced.triage))

    def _open_pass(self, key: int, stage: int) -> None:
        with self._working() as monitor:
            whole = self._usable(key)
            inner = open_pass(whole.judged(), stage, monitor)
            run = whole.varied(f"inside {whole.trace.stages[stage].name}", _opened_job).finished(inner)
            with self._lock:
                self._show(self._keep(run), (max(stage, run.opening_stage), None))

    def _run_stage(self, key: int, stage: int) -> None:
        with self._working() as monitor:
            run = self._usable(key)
            triage = run_stage(run.judged(), stage, monitor)
            with self._lock:
                self._keep(run.finished(triage))
                self._show()

    def _choose_toolchain(self, key: int, choices: Choices) -> None:
        with self._lock:
            self._keep(self._run(key).on_toolchain(choices))
            self._show()

    def _offer(self, suffix: str, write: Callable[[Triage, Path], object], key: int) -> Json:
        run = self._run(key)
        stem = re.sub(r"[^\w.-]+", "_", Path(run.case).stem)[:60]
        return self._downloads.offer(f"{stem}-run-{run.number}{suffix}", partial(write, run.judged()))


def _opened_job() -> Job:
    raise WorkbenchError(
        "The steps of a pass do not run by themselves. Rerun the whole case, and open the pass again."
    )

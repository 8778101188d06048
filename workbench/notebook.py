"""The public widgets. They are apart from `api`, so that a script does not wait for ipywidgets."""

import os
from pathlib import Path

from workbench.case import Case
from workbench.errors import WorkbenchError
from workbench.widgets import workbench
from workbench.widgets.alone import DiffView, GraphView, TensorView

__all__ = ["DiffView", "GraphView", "TensorView", "Workbench"]


class Workbench(workbench.Workbench):
    """An empty workbench: pick a file, type a pipeline, go. Or one that opens on a case, or on a file."""

    def __init__(self, case: Case | str | os.PathLike[str] | None = None) -> None:
        if isinstance(case, Case):
            super().__init__(case.triage, case._again)
            return
        if not isinstance(case, str | os.PathLike | None):
            raise WorkbenchError(
                f"A workbench opens on a case or a path, and not on a {type(case).__name__}."
            )
        super().__init__()
        if case:
            self._offer_file(Path(case).expanduser())

    @property
    def case(self) -> Case | None:
        """The case that is shown."""
        run = self._shown
        return Case(run.triage, run.again) if run and run.triage else None

    @property
    def cases(self) -> list[Case]:
        """All that were run here, the earliest first."""
        return [Case(run.triage, run.again) for run in list(self._runs.values()) if run.triage]

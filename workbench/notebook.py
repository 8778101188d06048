"""The public widgets. They are apart from `api`, so that a script does not wait for ipywidgets."""

from workbench.case import Case
from workbench.widgets import workbench
from workbench.widgets.alone import DiffView, GraphView, TensorView

__all__ = ["DiffView", "GraphView", "TensorView", "Workbench"]


class Workbench(workbench.Workbench):
    """An empty workbench: pick a file, type a pipeline, go. Or one that opens on `case`."""

    def __init__(self, case: Case | None = None) -> None:
        super().__init__(case.triage if case else None)

    @property
    def case(self) -> Case | None:
        """The case that is shown."""
        return Case(self.triage) if self.triage else None

    @property
    def cases(self) -> list[Case]:
        """All that were run here, the earliest first."""
        return [Case(triage) for triage in self.triages]

"""A run: one go at a case. All that a widget shows or saves belongs to one, and names it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

from workbench.errors import WorkbenchError
from workbench.localize.model import Job, Triage
from workbench.replay.choice import Choices, choose_job, withholds_toolchain
from workbench.toolchain.model import ToolchainInfo
from workbench.trace.model import Trace
from workbench.views.overview import opening_stage
from workbench.views.wire import Json
from workbench.widgets.again import with_scripts_anew

State = Literal["working", "finished", "stopped", "error"]
_NO_STAGES = Trace((), (), ToolchainInfo("log", "", ""), "")


@dataclass(frozen=True, eq=False)
class Run:
    #: What the user started from, such as a file's name.
    case: str
    #: Gives the job as the user's files are now.
    again: Callable[[], Job]
    #: How it differs from the case, such as "without cse", and the number of the run that it was made from.
    variation: str = ""
    varies: int | None = None
    state: State = "working"
    #: From 1. It stays while the run works.
    number: int = 0
    #: What the viewer asks by. It changes whenever the answers that the viewer has kept would be wrong.
    key: int = -1
    #: None until `again` has made it.
    job: Job | None = None
    trace: Trace = _NO_STAGES
    triage: Triage | None = None
    #: Why it ended in an error, or what else the reader should know of it, such as the outcome of a replay.
    remark: str = ""
    #: The stage that holds what the user typed, if one does.
    edited: int | None = None
    #: The toolchain that the user chose for a bundle. None while they still have to.
    choices: Choices | None = field(default_factory=Choices)

    @staticmethod
    def of(triage: Triage, case: str = "", again: Callable[[], Job] | None = None) -> "Run":
        run = Run(case or triage.trace.input_name, again or _unchanged(triage)).finished(triage)
        return replace(run, choices=None) if withholds_toolchain(triage, {}) else run

    def finished(self, triage: Triage) -> "Run":
        return replace(self, state="finished", job=triage.job, trace=triage.trace, triage=triage)

    def on_toolchain(self, choices: Choices) -> "Run":
        """What is done with this run from now on uses that toolchain."""
        spec = choose_job(self.judged(), **choices)[0].toolchain
        triage = replace(self.judged(), job=replace(self.judged().job, toolchain=spec))
        return replace(self.finished(triage), again=_unchanged(triage), choices=choices)

    def repeated(self) -> "Run":
        """The same once more, not yet begun."""
        return Run(self.case, self.again, self.variation, self.varies, edited=self.edited)

    def varied(self, variation: str, again: Callable[[], Job]) -> "Run":
        words = ", ".join(filter(None, [self.variation, variation]))
        return Run(self.case, again, words, self.varies or self.number)

    def reduced(self, triage: Triage) -> "Run":
        story = " ".join(note.text for note in triage.notes if note.topic == "reduction")
        return replace(self.varied("reduced", _unchanged(triage)).finished(triage), remark=story)

    def judged(self) -> Triage:
        if self.triage is None:
            raise WorkbenchError(f"Run {self.number} has not finished. Rerun it, or choose another run.")
        return self.triage

    @property
    def opening_stage(self) -> int:
        """The one to select: where the fault is, or else the edit, so that the user can go on with it."""
        finding = self.triage and self.triage.finding
        if self.edited is not None and not (finding and (finding.culprit or finding.suspects)):
            return self.edited
        return opening_stage(self.triage) if self.triage else 0

    @property
    def outcome(self) -> str:
        """The verdict, or why there is none."""
        return self.triage.finding.verdict if self.triage else self.state

    @property
    def name(self) -> str:
        toolchain = str(self.trace.toolchain) if self.trace.stages else ""
        return " · ".join(filter(None, [f"Run {self.number}", self.case, self.variation, toolchain]))

    def row(self) -> Json:
        """`RunRow` of static/types.d.ts."""
        return {
            "id": self.key,
            "number": self.number,
            "name": self.name,
            "label": f"Run {self.number}: "
            + ", ".join(filter(None, [self.outcome, self.variation or self.case])),
            "state": self.state,
            "remark": self.remark,
            "wants": None if self.choices is not None else str(self.trace.toolchain),
        }


def _unchanged(triage: Triage) -> Callable[[], Job]:
    return partial(with_scripts_anew, triage.job)

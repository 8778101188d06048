"""One unit whose first stage has run: what every check gets."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

from workbench.localize.checks.owners import History
from workbench.localize.explain.places import Places
from workbench.localize.explain.wording import stage_detail
from workbench.localize.model import Job, Mark, StageCheck
from workbench.localize.oracle.reference import Reference
from workbench.localize.search.probe import Judgement
from workbench.localize.search.search import Search
from workbench.toolchain.base import Toolchain
from workbench.trace.model import Trace

_MARKS: dict[str, Mark] = {"right": "right", "wrong": "wrong", "unknown": "not run"}


@dataclass(eq=False)
class Examination:
    #: Its checks are those of the unit.
    job: Job
    places: Places
    toolchain: Toolchain | None
    #: `search.stages` are the stages to look at, and `search.probe.judge(stage)` runs one.
    search: Search
    #: The inputs on which a check found its fault.
    exposing: Reference | None = None
    #: What a check could not look at, in sentences.
    caveats: list[str] = field(default_factory=list)
    _condemned: dict[int, tuple[Mark, str]] = field(default_factory=dict)

    @property
    def trace(self) -> Trace:
        return self.search.probe.trace

    @property
    def shown(self) -> Reference:
        references = self.search.probe.references
        return self.exposing or next((each for each in references if each.telling), references[0])

    @cached_property
    def owners(self) -> History:
        runs = {stage: check.run for stage, check in self.marks().items() if check.run}
        return History(self.search.probe.panel, runs, self.shown.inputs.arrays, self.search.monitor)

    def condemn(self, stage: int, detail: str, still: Callable[[int], bool | None] = lambda _: None) -> None:
        """Mark a stage wrong though its values are right. `still` tells if a later one has the same fault."""
        self._condemned.setdefault(stage, ("wrong", detail))
        unknown = f"it was not checked for the fault of stage {stage}"
        for later in (later for later in self.search.stages if later > stage):
            if (has_it := still(later)) is not False:
                self._condemned.setdefault(later, ("wrong", detail) if has_it else ("not run", unknown))

    def marks(self) -> dict[int, StageCheck]:
        """Of the stages that were looked at, as far as it goes on the inputs that are shown."""
        found = {}
        for stage, judgement in self.search.judged.items():
            if judgement.state == "right" and judgement.reference is not self.shown:
                on_shown = self.search.probe.judge_on(stage, self.shown)
                judgement = on_shown if on_shown.state == "right" else judgement
            is_input = stage == 0 and self.job.checks.expect is None
            found[stage] = stage_check(judgement, is_input)
        for stage, (mark, detail) in self._condemned.items():
            if (check := found.get(stage, StageCheck(mark))).mark != "wrong" or stage not in found:
                found[stage] = replace(check, mark=mark, detail=detail)
        return found


def stage_check(judgement: Judgement, is_input: bool) -> StageCheck:
    seen = judgement.decisive
    # After a fault in one executor, another may still have outputs to show.
    shown = next((other for other in (seen, *judgement.observations) if other.run.status == "ok"), seen)
    return StageCheck(
        "input" if is_input and judgement.state == "right" else _MARKS[judgement.state],
        stage_detail(judgement),
        seen.run.executor if judgement.state != "unknown" else None,
        shown.error,
        shown.run,
    )

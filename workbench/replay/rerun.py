"""Does a saved triage again, and says what has become of its failure."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, Unpack

from workbench.errors import InvalidPipeline, UnreadableModule, WorkbenchError
from workbench.localize.checking import blank_checks
from workbench.localize.job.trust import NeedsTrust
from workbench.localize.model import Finding, Job, Triage, exit_code
from workbench.localize.triage import job_toolchain, judge_trace, run_job
from workbench.monitor import Monitor
from workbench.replay.choice import Choices, choose_job, names_toolchain
from workbench.replay.differences import environment_changes, first_difference, first_unsteady
from workbench.toolchain.base import Toolchain
from workbench.trace.command import CommandInput, check_command
from workbench.trace.inputs import LogInput, RecordedInput

Word = Literal["reproduced", "changed", "fixed", "unavailable"]
#: Of several runs, the first of these that occurs is the answer: one failure in ten is a failure.
WORDS: tuple[Word, ...] = ("reproduced", "changed", "fixed", "unavailable")
#: What `git bisect run` takes for "cannot tell".
BISECT_SKIP = 125
MAX_REPEAT = 10_000


@dataclass(frozen=True, eq=False)
class Replayed:
    word: Word
    saved: Triage
    #: The new triage. Of several runs, the first that gave `word`.
    triage: Triage
    #: The first stage that is not as it was saved, and how.
    difference: tuple[int, str] | None = None
    #: Each fact that differs, with its saved and its present value.
    environment: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    #: How many runs gave each word.
    runs: Mapping[Word, int] = field(default_factory=dict)
    #: The first stage whose IR is not the same in all runs.
    unsteady: int | None = None
    #: What the reader should know, in sentences.
    notes: tuple[str, ...] = ()

    @property
    def bisect_code(self) -> int:
        """Only the saved failure is "bad". Another one hides whether that is there."""
        if self.word == "unavailable" or (self.word == "changed" and self.saved.finding.verdict != "ok"):
            return BISECT_SKIP
        return {0: 0, 1: 1}.get(exit_code(self.triage.finding.verdict), BISECT_SKIP)


def replay_triage(saved: Triage, monitor: Monitor, repeat: int = 1, **choices: Unpack[Choices]) -> Replayed:
    if type(repeat) is not int or not 1 <= repeat <= MAX_REPEAT:
        raise WorkbenchError(f"repeat must be a whole number from 1 to {MAX_REPEAT}, and is {repeat!r}.")
    job, notes = choose_job(saved, **choices)
    if isinstance(job.input, LogInput | RecordedInput):
        notes += ("The stages come from a log, so no pass ran again: the saved stages were judged anew.",)
    first: dict[Word, Triage] = {}
    runs: Counter[Word] = Counter()
    unsteady: list[int] = []
    for number in range(repeat):
        if repeat > 1:
            monitor.report("Replaying", number, repeat)
        try:
            triage = _run(saved, job, monitor, names_toolchain(choices))
        except _Unavailable as obstacle:
            triage = _not_run(saved, job, *obstacle.args)
            changes = environment_changes(saved, triage)
            return Replayed("unavailable", saved, triage, None, changes, {"unavailable": 1}, notes=notes)
        word = outcome(saved, triage)
        runs[word] += 1
        if first and (stage := first_unsteady([next(iter(first.values())).trace, triage.trace])) is not None:
            unsteady.append(stage)
        first.setdefault(word, triage)
    word = next(word for word in WORDS if word in runs)
    shown = first[word]
    return Replayed(
        word,
        saved,
        shown,
        first_difference(saved.trace, shown.trace),
        environment_changes(saved, shown),
        dict(runs),
        min(unsteady, default=None),
        notes,
    )


def outcome(saved: Triage, new: Triage) -> Word:
    then, now = saved.finding, new.finding
    if then.verdict == now.verdict and _blamed(saved) == _blamed(new):
        return "reproduced"
    if now.verdict == "inconclusive":
        return "unavailable"
    return "fixed" if now.verdict == "ok" and then.verdict != "inconclusive" else "changed"


def _blamed(triage: Triage) -> list[tuple[str, int]]:
    """Each as its name and its number among the passes of that name: a registered pipeline may have grown."""
    finding, stages = triage.finding, triage.trace.stages
    blamed = [finding.culprit.stage] if finding.culprit else finding.suspects
    return [(stages[i].name, sum(stage.name == stages[i].name for stage in stages[:i])) for i in blamed]


class _Unavailable(Exception):
    """Why the triage cannot be done here, and the toolchain if there is one."""


def _run(saved: Triage, job: Job, monitor: Monitor, is_users_toolchain: bool) -> Triage:
    try:
        if isinstance(job.input, CommandInput) and job.input.command:
            check_command(job.input.command)
        toolchain = job_toolchain(job)
    except WorkbenchError as error:
        if is_users_toolchain:
            raise
        raise _Unavailable(str(error), None) from None
    if not job.input.runs_passes:
        if isinstance(job.input, CommandInput):
            raise _Unavailable(
                "The bundle holds a command, which runs only with --trust. Or give your own after --.", None
            )
        if saved.trace.failed:
            raise _Unavailable(
                "The failure is in a log, which holds no pipeline to run again. Triage a new log, or give "
                "`workbench reduce` the compiler with --opt: it runs the failed pass on the stage before it.",
                None,
            )
        return judge_trace(job, saved.trace, toolchain, monitor)
    try:
        triage = run_job(job, monitor)
    except (UnreadableModule, InvalidPipeline, NeedsTrust) as error:
        raise _Unavailable(str(error), toolchain) from None
    if triage.trace.stages[0].status != "ok" and saved.trace.stages[0].status == "ok":
        raise _Unavailable(
            f"{triage.trace.toolchain} does not accept the input. {triage.finding.summary}", toolchain
        )
    return triage


def _not_run(saved: Triage, job: Job, reason: str, toolchain: Toolchain | None) -> Triage:
    trace = replace(saved.trace, stages=(replace(saved.trace.stages[0], status="ok"),), notes=(), gaps=())
    trace = replace(trace, toolchain=toolchain.info) if toolchain else trace
    return Triage(job, trace, Finding("inconclusive", f"Nothing was run. {reason}"), blank_checks(trace))

"""Judges one stage: what the executors see of it on each set of inputs, and whose word counts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from workbench.execute.executor import Executor
from workbench.execute.model import Fault, Run
from workbench.localize.oracle.baseline import MAX_UNWATCHED_SETS
from workbench.localize.oracle.reference import Observation, Reference, State, most_telling
from workbench.localize.oracle.rounding import ORDER_SLACK, Rounding, explain_by_rounding
from workbench.localize.search import races
from workbench.localize.search.panel import SECOND, Panel, work_of

#: While searching, an independent executor gives up after so many seconds of work.
_GLANCE = 0.1

#: How executors can disagree: only one that is not independent is wrong, or only one that is; the result
#: changes with the number of threads; or what is wrong here was wrong at a sound stage too.
Dispute = Literal["lowering", "executors", "threads", "unreliable"]


@dataclass(frozen=True, eq=False)
class Judgement:
    """One stage on one set of inputs."""

    stage: int
    state: State
    reference: Reference
    #: One for each executor that was asked, in that order.
    observations: tuple[Observation, ...] = ()
    dispute: Dispute | None = None
    rounding: Rounding | None = None
    #: The run of a sample of the iterations, where that was needed to look for races.
    sampled: Run | None = None
    #: Whether it is wrong only in float64, where rounding hides nothing.
    wide: bool = False

    def by(self, state: State, *, independent: bool | None = None) -> list[Observation]:
        """The observations in this state, by executors that are independent, or are not, or by any."""
        return [
            seen
            for seen in self.observations
            if seen.state == state and independent in (None, seen.by.abilities.independent)
        ]

    @property
    def decisive(self) -> Observation:
        """The observation that the state rests on."""
        found = self.by(self.state, independent=True) or self.by(self.state)
        return found[0] if found and self.state != "unknown" else most_telling(self.observations)

    @property
    def fault(self) -> Fault | None:
        return self.decisive.fault if self.state == "wrong" else None

    @property
    def watched(self) -> bool:
        """Whether it was seen to be right and free of undefined behaviour."""
        return any(seen.by.abilities.sees_undefined for seen in self.by("right"))

    @property
    def wrong_when_compiled(self) -> bool:
        return bool(self.by("wrong", independent=False)) and not self.by("right", independent=False)


class Probe:
    """Remembers all that it has seen. Threads may judge different stages at once."""

    def __init__(self, panel: Panel, references: Sequence[Reference]) -> None:
        self.panel, self.trace, self.references = panel, panel.trace, list(references)
        self._known: dict[tuple[int, Reference], tuple[Judgement, bool]] = {}
        self._seen_early: dict[tuple[int, Reference], tuple[Observation, ...]] = {}
        #: Stages on which the independent executors failed or were slow with the first set.
        self._left_to_compiled_code: set[int] = set()
        #: Stages that need not be compiled for a second opinion, since a later one has given it.
        self.seconded: set[int] = set()

    def judge(self, stage: int, references: Sequence[Reference] = (), thorough: bool = False) -> Judgement:
        """Wrong if it is so on any set, else right if it is so on any."""
        found: list[Judgement] = []
        unwatched = 0
        for reference in references or self.references:
            judgement = self.judge_on(stage, reference, thorough and not found)
            if judgement.state == "wrong":
                return judgement
            found.append(judgement)
            runs = [seen.run for seen in judgement.observations]
            stuck = all(run.status != "ok" and run.obstacle != "unspecified" for run in runs)
            unwatched += not judgement.watched
            if stuck or unwatched >= MAX_UNWATCHED_SETS:
                break
        # Agreement on blank outputs does not make up for the sets that could not be judged.
        telling = next((each for each in found if each.state == "right" and each.reference.telling), None)
        disputed = next((each for each in found if each.dispute == "executors"), None)
        return disputed or telling or next((each for each in found if each.state == "unknown"), found[0])

    def judge_on(self, stage: int, reference: Reference, thorough: bool = False) -> Judgement:
        """`thorough` asks every executor, however slow, and fills fresh memory in two ways."""
        known, was_thorough = self._known.get((stage, reference), (None, False))
        if known is None or (thorough and not was_thorough):
            known = self._weigh(self._observe(stage, reference, known, thorough), thorough)
            self._known[stage, reference] = known, thorough
        return known

    def is_quick(self, stage: int, reference: Reference) -> bool:
        """Whether an independent executor can judge it. No other is asked, and what it sees is kept."""
        ir = self.trace.stages[stage].ir
        if ir is None or ".br " in ir.text:
            return False
        for executor in self.panel.independent:
            if (seen := self.panel.observe(executor, stage, reference)).state != "unknown":
                self._seen_early[stage, reference] = (seen,)
                return True
        return False

    def overrule(self, judgement: Judgement) -> Judgement:
        self._known[judgement.stage, judgement.reference] = judgement, True
        return judgement

    def disputed(self, stage: int) -> Judgement | None:
        known = (self._known.get((stage, each)) for each in self.references)
        return next((found[0] for found in known if found and found[0].dispute), None)

    def right_on(self, stage: int) -> list[Reference]:
        known = ((each, self._known.get((stage, each))) for each in self.references)
        return [reference for reference, found in known if found and found[0].state == "right"]

    def _observe(
        self, stage: int, reference: Reference, known: Judgement | None, thorough: bool
    ) -> Judgement:
        panel, is_first = self.panel, reference is self.references[0]
        earlier = reference.seen if stage == reference.stage else self._seen_early.get((stage, reference), ())
        earlier = known.observations if known else earlier
        seen = {id(each.by): each for each in earlier}

        def having(state: State, independent: bool | None = None) -> bool:
            return bool(
                Judgement(stage, state, reference, tuple(seen.values())).by(state, independent=independent)
            )

        def ask(executors: Sequence[Executor], patience: float = 1, every: bool = False) -> None:
            # One that sees undefined behaviour needs no second fill. Nor does a slow search, until it confirms.
            twice = (
                stage != reference.stage and not having("right", True) and (thorough or not reference.slow)
            )
            for executor in executors:
                if not every and (having("right") or having("wrong")):
                    return
                last, is_own = seen.get(id(executor)), executor.abilities.independent
                again = last and (last.run.obstacle == "steps" if is_own else twice and last.varies is None)
                if not last or (again and not last.fault):
                    seen[id(executor)] = panel.observe(
                        executor, stage, reference, patience=patience, twice=twice
                    )

        if thorough or stage not in self._left_to_compiled_code:
            ir = self.trace.stages[stage].ir
            # It beats compiling a large model, and can tell at once when loops are too long, unless they are branches.
            has_branches = ir is None or ".br " in ir.text
            patient = thorough or (reference.slow and not has_branches)
            patience = 1 if patient else max(_GLANCE, 2 * reference.work / SECOND)
            is_hopeless = has_branches and ir is not None and ir.constants.heavy
            ask(panel.independent, _GLANCE if is_hopeless else patience, thorough)
            work = sum(work_of(each.by, each.run) for each in seen.values() if each.state != "unknown")
            slow = work > max(SECOND // 30, 4 * reference.work) and len(self.references) > 1
            if is_first and (slow or not (having("right") or having("wrong"))):
                self._left_to_compiled_code.add(stage)
        ask(panel.dependent, every=thorough and stage not in self.seconded)
        if not thorough:
            ask(panel.independent)
        doubted = having("wrong", False) and not having("wrong", True) and not having("right", False)
        if doubted and (thorough or having("right")):
            ask(panel.reserve, every=True)
        judgement = Judgement(stage, "unknown", reference, tuple(seen.values()))
        return self._with_races(judgement, thorough) if thorough or is_first else judgement

    def _with_races(self, judgement: Judgement, thorough: bool) -> Judgement:
        stage, reference = judgement.stage, judgement.reference
        if judgement.by("wrong", independent=True):
            return judgement
        if races.needs_sample(self.panel, stage, reference, judgement.watched):
            sampled = races.sample(self.panel, stage, reference, wide=thorough)
            judgement = replace(judgement, sampled=sampled.run)
            if races.is_race(sampled.fault):
                others = (seen for seen in judgement.observations if seen.by is not sampled.by)
                return replace(judgement, observations=(sampled, *others))
        tried = (
            races.on_several_threads(self.panel, stage, reference, seen) for seen in judgement.observations
        )
        return replace(judgement, observations=tuple(tried))

    def _weigh(self, judgement: Judgement, thorough: bool) -> Judgement:
        stage, reference = judgement.stage, judgement.reference
        right, wrong = replace(judgement, state="right"), replace(judgement, state="wrong")
        if not judgement.by("wrong"):
            return right if judgement.by("right") else judgement
        seen = wrong.decisive
        is_independent = seen.by.abilities.independent
        if is_independent and seen.fault:  # Undefined code can be right by luck.
            return wrong
        if races.is_race(seen.fault):  # So can another run on threads.
            return replace(right, dispute="threads") if judgement.watched else wrong
        if not is_independent and judgement.by("right"):
            if not seen.fault and not reference.inexact().mismatches(seen.run, ORDER_SLACK):
                return right
            # Where nothing was left to lower, no lowering can be at fault.
            is_lowered = all(op.dialect == "llvm" for op in self.panel.ops(stage))
            return (
                replace(judgement, dispute="executors") if is_lowered else replace(right, dispute="lowering")
            )
        is_costly = reference.slow or not self.panel.options.compiles
        if not thorough and (is_costly or reference.inexact().mismatches(seen.run, ORDER_SLACK)):
            return wrong  # It is looked at again before it is blamed.
        rounding = explain_by_rounding(self.panel, stage, reference, seen)
        if rounding and rounding.harmless:
            passed = (
                replace(each, state="right") if each.mismatches else each for each in judgement.observations
            )
            return replace(right, observations=tuple(passed), rounding=rounding)
        return (
            replace(judgement, dispute="executors")
            if judgement.by("right")
            else replace(wrong, rounding=rounding)
        )

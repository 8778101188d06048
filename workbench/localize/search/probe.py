"""Judges one stage: what both executors see of it, on every set of inputs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from workbench.execute.model import Fault, Run
from workbench.localize.checks import races
from workbench.localize.oracle.reference import QUICK_SECONDS, Observation, Reference, State
from workbench.localize.oracle.rounding import Rounding, explain_by_rounding
from workbench.localize.search.executors import Executors

#: Sets that are there for the interpreter go to the JIT in its place only up to this number.
_MAX_SETS_IN_JIT = 24


@dataclass(frozen=True, eq=False)
class Judgement:
    """One stage on one set of inputs."""

    stage: int
    state: State
    reference: Reference
    interpreted: Observation | None = None
    compiled: Observation | None = None
    #: A sentence, if the executors or the two reference lowerings disagree.
    dispute: str = ""
    rounding: Rounding | None = None
    #: The run of a sample of the iterations, where that was needed to look for races.
    sampled: Run | None = None

    @property
    def observations(self) -> list[Observation]:
        return [seen for seen in (self.interpreted, self.compiled) if seen]

    @property
    def decisive(self) -> Observation:
        """The observation that the state rests on. The interpreter's, if it has one: it says more."""
        return next((seen for seen in self.observations if seen.state == self.state), self.observations[-1])

    @property
    def fault(self) -> Fault | None:
        return self.decisive.fault if self.state == "wrong" else None

    def saw(self, executor: str, state: State) -> bool:
        return any(seen.run.executor == executor and seen.state == state for seen in self.observations)


def _answers(seen: Observation | None) -> bool:
    return seen is not None and seen.state != "unknown"


class Probe:
    """Remembers all that it has seen. Threads may judge different stages at once."""

    def __init__(self, executors: Executors, references: Sequence[Reference]) -> None:
        self.executors, self.references = executors, references
        self.trace = executors.trace
        self._known: dict[tuple[int, Reference], tuple[Judgement, bool]] = {}
        #: Stages on which the interpreter failed or was slow with the first set, so the JIT takes the others.
        self._not_interpretable: set[int] = set()

    def judge(self, stage: int, references: Sequence[Reference] = (), thorough: bool = False) -> Judgement:
        """Wrong if it is so on any set, else right if it is so on any."""
        found: list[Judgement] = []
        in_jit = 0
        for reference in references or self.references:
            judgement = self.judge_on(stage, reference, thorough and not found)
            if judgement.state == "wrong":
                return judgement
            found.append(judgement)
            in_jit += judgement.compiled is not None
            cannot_run = all(seen.run.status == "unsupported" for seen in judgement.observations)
            if cannot_run or in_jit >= _MAX_SETS_IN_JIT or judgement.decisive.run.status == "timeout":
                break
        right = [judgement for judgement in found if judgement.state == "right"]
        # Agreement on blank outputs does not make up for the sets that could not be judged.
        telling = next((judgement for judgement in right if judgement.reference.telling), None)
        return telling or next((judgement for judgement in found if judgement.state == "unknown"), found[0])

    def judge_on(self, stage: int, reference: Reference, thorough: bool = False) -> Judgement:
        """`thorough` asks every executor, however slow, and fills fresh memory in two ways."""
        known, was_thorough = self._known.get((stage, reference), (None, False))
        if known is None or (thorough and not was_thorough):
            known = self._weigh(self._observe(stage, reference, known, thorough), thorough)
            self._known[stage, reference] = known, thorough
        return known

    def overrule(self, judgement: Judgement, state: State, dispute: str) -> None:
        changed = replace(judgement, state=state, dispute=dispute)
        self._known[judgement.stage, judgement.reference] = changed, True

    def sets_right(self, stage: int) -> int:
        return sum(known.stage == stage and known.state == "right" for known, _ in self._known.values())

    def disputes(self) -> list[Judgement]:
        """The first for each stage."""
        found = {known.stage: known for known, _ in reversed(self._known.values()) if known.dispute}
        return [found[stage] for stage in sorted(found)]

    def _observe(
        self, stage: int, reference: Reference, known: Judgement | None, thorough: bool
    ) -> Judgement:
        interpreted, compiled = (known.interpreted, known.compiled) if known else (None, None)
        if stage == reference.stage:
            interpreted, compiled = reference.seen.get("interpreter"), compiled or reference.seen.get("jit")
        elif thorough and not _answers(interpreted):
            interpreted = self.executors.interpret(stage, reference, patient=True)
        elif not interpreted and reference.interpret and stage not in self._not_interpretable:
            interpreted = self.executors.interpret(stage, reference, patient=False)
            slow = interpreted.run.seconds > QUICK_SECONDS / 10 and len(self.references) > 1
            if reference is self.references[0] and (slow or not _answers(interpreted)):
                self._not_interpretable.add(stage)
        # The interpreter sees uninitialised reads by itself, but only a second fill shows how they vary.
        clean = interpreted is not None and interpreted.state == "right"
        twice = not clean and (thorough or not reference.slow)
        needed = thorough or reference.both or not _answers(interpreted) or not (clean or reference.slow)
        once = (
            compiled and compiled.varies is None and compiled.run.status == "ok" and stage != reference.stage
        )
        if needed and (not compiled or (twice and once)):
            compiled = self.executors.compile(stage, reference, twice=twice)
        if not (thorough or stage == reference.stage or _answers(compiled) or _answers(interpreted)):
            interpreted = self.executors.interpret(stage, reference, patient=True)
        judgement = Judgement(stage, "unknown", reference, interpreted, compiled)
        return (
            self._with_races(judgement, thorough)
            if thorough or reference is self.references[0]
            else judgement
        )

    def _with_races(self, judgement: Judgement, thorough: bool) -> Judgement:
        stage, reference, compiled = judgement.stage, judgement.reference, judgement.compiled
        if judgement.saw("interpreter", "wrong"):
            return judgement
        if races.needs_sample(self.executors, stage, reference, _answers(judgement.interpreted)):
            run = races.sample(self.executors, stage, reference, wide=thorough)
            judgement = replace(judgement, sampled=run)
            if races.is_race(run.fault):
                return replace(judgement, interpreted=reference.observe(run))
        if compiled and compiled.state == "right":
            return replace(
                judgement, compiled=races.on_several_threads(self.executors, stage, reference, compiled)
            )
        return judgement

    def _weigh(self, judgement: Judgement, thorough: bool) -> Judgement:
        stage, reference, compiled = judgement.stage, judgement.reference, judgement.compiled
        by_interpreter = judgement.interpreted.state if judgement.interpreted else "unknown"
        by_jit = compiled.state if compiled else "unknown"
        if compiled and races.is_race(
            compiled.fault
        ):  # Another run might be right by luck, so none is tried.
            if by_interpreter != "right":
                return replace(judgement, state="wrong")
            dispute = (
                f"The result of stage {stage} changes with the number of threads, though the interpreter finds no "
                "conflict. It may depend on the order of atomics or of a reduction."
            )
            return replace(judgement, state="right", dispute=dispute)
        if by_jit == "wrong" and by_interpreter != "wrong" and (thorough or by_interpreter == "right"):
            second = self.executors.compile(stage, reference, twice=True, alternative=True)
            if second.state == "right":
                dispute = f"Stage {stage} is wrong after our usual reference lowering, but right after the second one."
                return replace(judgement, state="right", compiled=second, dispute=dispute)
        if (by_interpreter, by_jit) == ("right", "wrong"):
            assert compiled
            rounding = (
                explain_by_rounding(self.executors, stage, reference, compiled)
                if not compiled.fault
                else None
            )
            dispute = (
                f"At stage {stage} the interpreter is right and the JIT is not, so a pass of the reference "
                "lowering may be faulty."
            )
            close = rounding and not rounding.narrowed and not reference.mismatches(compiled.run, 4)
            return replace(judgement, state="right", dispute="" if close else dispute)
        if by_interpreter != "wrong" and by_jit != "wrong":
            return replace(judgement, state="right" if "right" in (by_interpreter, by_jit) else "unknown")
        wrong = replace(judgement, state="wrong")
        if reference.slow and not thorough and by_jit != "right":
            return wrong  # It is looked at again before it is blamed.
        rounding = explain_by_rounding(self.executors, stage, reference, wrong.decisive)
        if rounding and rounding.harmless:
            return replace(judgement, state="right", rounding=rounding)
        # Compiled code can be right by luck where it is undefined, but not where it is defined.
        if by_jit == "right" and not wrong.fault:
            return replace(
                judgement, dispute=f"At stage {stage} the JIT is right and the interpreter is not."
            )
        return replace(wrong, rounding=rounding)

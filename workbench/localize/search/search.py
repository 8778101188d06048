"""Searches the stages for the first wrong one, and shows that the stage before it is free of the fault."""

import operator
import os
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from itertools import compress

from workbench.execute.arithmetic import arithmetic_of
from workbench.execute.jit.pipelines import needs_care
from workbench.execute.parallel import uses_openmp
from workbench.localize.oracle.reference import Reference
from workbench.localize.oracle.rounding import ORDER_SLACK
from workbench.localize.search import races
from workbench.localize.search.panel import SECOND, same_bits
from workbench.localize.search.probe import Judgement, Probe
from workbench.monitor import Monitor

#: Every changed stage runs if all of them together are expected to be less work than this.
CHEAP_WORK = 30 * SECOND
#: The stages after the culprit run only for their marks and the plot, which is worth less.
SPARE_WORK = 3 * SECOND
_WORK_TO_COMPILE, _WORK_PER_LINE = SECOND // 10, SECOND // 4000
#: Before a risky set counts, an executor gets so many seconds of work to show that it is defined.
_PATIENCE_TO_VOUCH = 10
#: So many stages are picked in a round of bisection, on any machine.
_PICKS = 2
MAX_WORKERS = 8


def worker_count() -> int:
    usable = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(os.cpu_count() or 1)
    return min(len(usable), MAX_WORKERS)


@dataclass(frozen=True, eq=False)
class Boundary:
    """The first wrong stage, and the last one before it that is known to be free of the same fault."""

    wrong: Judgement
    right: Judgement | None
    #: A later stage that gives the same wrong values in another executor, if that is the second opinion.
    echo: Judgement | None = None


class Search:
    def __init__(
        self, probe: Probe, stages: Sequence[int], pool: ThreadPoolExecutor, monitor: Monitor
    ) -> None:
        """`stages` are those that hold a module of their own, starting with the reference."""
        self.probe, self.stages, self.pool, self.monitor = probe, stages, pool, monitor
        self.judged: dict[int, Judgement] = {}
        #: The first stage that is known to be too long for every independent executor.
        self._first_long = stages[-1]

    def work_left(self) -> int:
        """An estimate of the work of judging all stages that are not yet judged."""
        stages = [self.probe.trace.stages[stage].ir for stage in self.stages if stage not in self.judged]
        each = 2 * sum(reference.work for reference in self.probe.references)
        each += _WORK_TO_COMPILE * self.probe.panel.options.compiles
        return sum(each + _WORK_PER_LINE * ir.text.count("\n") for ir in stages if ir)

    def first_wrong(self, every: bool) -> Boundary | None:
        self.judged[self.stages[0]] = self.probe.judge(self.stages[0])
        if not every:
            self.judge_all(races.last_of_each_form(self.probe.trace, self.stages))
        while True:
            self._scan() if every else self._bisect()
            wrong = self._earliest_wrong()
            if wrong is None:
                return None
            if every:  # How far other threads had got depends on the machine.
                self._forget_after(wrong.stage)
            if boundary := self._confirm(wrong):
                return boundary

    def judge_all(self, stages: Sequence[int], references: Sequence[Reference] = ()) -> None:
        futures = [self._submit(stage, references) for stage in stages if stage not in self.judged]
        while futures:
            self._collect(futures)

    def _forget_after(self, stage: int) -> None:
        self.judged = {index: judgement for index, judgement in self.judged.items() if index <= stage}

    def _earliest_wrong(self) -> Judgement | None:
        return next((self.judged[s] for s in sorted(self.judged) if self.judged[s].state == "wrong"), None)

    def _open(self) -> list[int]:
        """The stages not yet judged, before the first wrong one."""
        wrong = self._earliest_wrong()
        return [
            stage for stage in self.stages if stage not in self.judged and (not wrong or stage < wrong.stage)
        ]

    def _scan(self) -> None:
        running: list[Future[Judgement]] = []
        started: set[int] = set()
        while True:
            for stage in [s for s in self._open() if s not in started][: worker_count() - len(running)]:
                started.add(stage)
                running.append(self._submit(stage))
            if not running:
                return
            self._collect(running)

    def _bisect(self) -> None:
        while True:
            wrong = self._earliest_wrong()
            right = [
                s for s, j in self.judged.items() if j.state == "right" and (not wrong or s < wrong.stage)
            ]
            between = [stage for stage in self._open() if stage > max(right, default=-1)]
            if not between:
                return
            # Where compiling takes long, the early stages that need none are bisected first.
            quick = (
                [stage for stage in between if stage < self._first_long]
                if wrong and wrong.reference.slow
                else []
            )
            between = quick or between
            count = min(_PICKS, len(between))
            if wrong:
                picks = [between[(len(between) * n) // (count + 1)] for n in range(1, count + 1)]
            else:  # The last one decides whether there is anything to find.
                picks = [between[(len(between) * n) // count - 1] for n in range(count, 0, -1)]
            picks = list(dict.fromkeys(picks))
            if wrong and quick:
                answers = list(self.pool.map(self.probe.is_quick, picks, [wrong.reference] * len(picks)))
                self._first_long = min([self._first_long, *compress(picks, map(operator.not_, answers))])
                picks = list(compress(picks, answers))
            self.judge_all(picks, [wrong.reference] if wrong else ())

    def _submit(self, stage: int, references: Sequence[Reference] = ()) -> Future[Judgement]:
        def judge() -> Judgement:
            judgement, ir = self.probe.judge(stage, references), self.probe.trace.stages[stage].ir
            if stage != self.stages[-1] or judgement.state != "right" or not ir:
                return judgement
            # The last stage is what the user runs. If that is compiled code, every executor has its say.
            compiled = not judgement.watched or "llvm.func" in ir.text or uses_openmp(ir)
            return self.probe.judge(stage, references, thorough=True) if compiled else judgement

        return self.pool.submit(judge)

    def _collect(self, futures: list[Future[Judgement]]) -> None:
        self.monitor.report("Running stages", len(self.judged), len(self.stages))
        for future in wait(futures, timeout=0.5, return_when=FIRST_COMPLETED).done:
            futures.remove(future)
            judgement = future.result()
            self.judged[judgement.stage] = judgement

    def _confirm(self, suspect: Judgement) -> Boundary | None:
        """Look at both sides with every executor. None if that changes a judgement, so that the search goes on."""
        probe, reference = self.probe, suspect.reference
        earlier = [stage for stage in self.stages if stage < suspect.stage]
        self.monitor.report("Confirming", detail=probe.trace.stages[suspect.stage].name)
        if echo := self._echo(suspect):
            probe.seconded |= {suspect.stage, *earlier[-1:]}
        both = [self.pool.submit(probe.judge_on, s, reference, True) for s in (suspect.stage, *earlier[-1:])]
        wrong, *_ = (future.result() for future in both)
        self.judged[wrong.stage] = wrong
        if wrong.state != "wrong":
            self._judge_again(wrong.stage)
            return None
        for stage in reversed(earlier):
            before = probe.judge_on(stage, reference, thorough=True)
            if (
                stage == earlier[-1]
                and before.state == "right"
                and reference.inputs.risky
                and not before.watched
            ):
                before = self._vouched_for(before)
            if self._is_unfair(before, wrong) and self._drop(reference):
                return None
            self.judged[stage] = before
            if before.state == "wrong":
                return None
            if self._compiler_is_unreliable(before, wrong):
                probe.overrule(replace(wrong, state="unknown", dispute="unreliable"))
                self._judge_again(wrong.stage)
                return None
            if before.state == "right" and self._would_have_shown(before, wrong):
                return None if self._rebased(before, wrong) else Boundary(wrong, before, echo)
        return Boundary(wrong, None)

    def _echo(self, suspect: Judgement) -> Judgement | None:
        """Where runs are slow: a later stage whose compiled code has the very values that are wrong here."""
        seen, reference = suspect.decisive, suspect.reference
        if not reference.slow or not seen.by.abilities.independent or seen.fault:
            return None
        alike = reference.like(seen.run).inexact()
        for later in (self.judged[stage] for stage in sorted(self.judged) if stage > suspect.stage):
            compiled = later.by("wrong", independent=False) if later.reference is reference else []
            if any(not each.fault and not alike.mismatches(each.run, ORDER_SLACK) for each in compiled):
                return later
        return None

    def _judge_again(self, stage: int) -> None:
        del self.judged[stage]
        self.judge_all([stage])

    def _vouched_for(self, before: Judgement) -> Judgement:
        panel, others = self.probe.panel, []
        for seen in before.observations:
            if seen.by.abilities.sees_undefined and seen.run.obstacle == "steps":
                seen = panel.observe(seen.by, before.stage, before.reference, patience=_PATIENCE_TO_VOUCH)
            others.append(seen)
        undefined = any(seen.fault and seen.by.abilities.sees_undefined for seen in others)
        return self.probe.overrule(
            replace(before, observations=tuple(others), state="wrong" if undefined else "right")
        )

    def _is_unfair(self, before: Judgement, wrong: Judgement) -> bool:
        """Whether a generated set may well be undefined for the program as it was, and so proves nothing."""
        if wrong.reference.inputs.given or races.is_race(wrong.fault):
            return False
        if before.stage == self.stages[0] and before.fault and not races.is_race(before.fault):
            return True
        if wrong.fault and any(seen.run.latent for seen in before.observations):
            return True
        unseen = before.stage == self.stages[0] and not before.watched
        return (
            unseen
            and bool(wrong.fault and wrong.by("right"))
            and wrong.reference is not self.probe.references[0]
        )

    def _drop(self, reference: Reference) -> bool:
        others = [each for each in self.probe.references if each is not reference]
        if not any(each.telling for each in others):
            return False
        self.probe.references = others
        self.judged = {stage: each for stage, each in self.judged.items() if each.reference is not reference}
        self.judge_all(self.stages[:1])
        return True

    def _would_have_shown(self, before: Judgement, wrong: Judgement) -> bool:
        """What only one executor sees may have been there all along, and threads may be right by luck."""
        if wrong.fault and any(seen.run.latent for seen in before.observations):
            return False
        if before.watched:
            return True
        if races.is_race(wrong.fault):
            is_clean = before.sampled is not None and before.sampled.obstacle == "sampled"
            is_serial = not races.may_race(self.probe.trace.stages[before.stage].ir)
            return is_serial or (is_clean and bool(wrong.by("wrong", independent=True)))
        shows_in_values = (
            not wrong.fault or wrong.wrong_when_compiled or not wrong.decisive.by.abilities.sees_undefined
        )
        return shows_in_values and not wrong.reference.inputs.risky

    def _compiler_is_unreliable(self, before: Judgement, wrong: Judgement) -> bool:
        """Whether the stage is wrong only once it is compiled, as the sound stage before it is too."""
        if (
            wrong.by("wrong", independent=True)
            or before.dispute != "lowering"
            or not before.wrong_when_compiled
        ):
            return False
        old, new = (self.probe.trace.stages[each.stage].ir for each in (before, wrong))
        if not (old and old.tree and new and new.tree):
            return True
        # The op whose lowering is faulty has gone if only plain ones are left, so the fault is now in the stage.
        lowered = needs_care(old.tree) and not needs_care(new.tree)
        return not lowered and any(op.dialect != "llvm" for op in new.tree.ops[1:])

    def _rebased(self, before: Judgement, wrong: Judgement) -> bool:
        """A pass answers only to the stage before it. If that allows the result, it is the reference from there on."""
        probe, old = self.probe, wrong.reference
        if (
            wrong.fault
            or old.yardstick.fixed
            or not old.yardstick.arithmetic.epsilon
            or before.stage == old.stage
        ):
            return False
        loosened = (
            arithmetic_of(probe.panel.ops(before.stage)).fastmath and not old.yardstick.arithmetic.fastmath
        )
        if not loosened and any(same_bits(seen.run, before.decisive.run) for seen in old.seen):
            return False

        def rebased(reference: Reference) -> Reference:
            judgement, yardstick = probe.judge_on(before.stage, reference), reference.yardstick
            if judgement.state != "right":
                return reference
            if loosened:
                yardstick = replace(
                    yardstick, arithmetic=replace(yardstick.arithmetic.in_any_order(), fastmath=True)
                )
            moved = reference.like(judgement.decisive.run)
            return replace(moved, yardstick=yardstick, stage=before.stage, seen=(judgement.decisive,))

        # Fast-math code may lawfully overflow, or meet NaN, in another place.
        kept = [each for each in probe.references if not (loosened and each.inputs.extreme)] or [old]
        moved = rebased(old)
        if old in kept and probe.judge_on(wrong.stage, moved).state != "right":
            return False
        probe.references = [moved if each is old else rebased(each) for each in kept]
        self._forget_after(before.stage)
        return True

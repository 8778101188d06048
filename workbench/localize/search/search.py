"""Searches the stages for the first wrong one."""

import os
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass

from workbench.execute.jit.pipelines import needs_care
from workbench.localize.checks import races
from workbench.localize.oracle.reference import Reference
from workbench.localize.search.probe import Judgement, Probe
from workbench.monitor import Monitor

#: Every changed stage runs if all of them together are expected to take less than this.
CHEAP_SECONDS = 30.0
#: The stages after the culprit run only for their marks and the plot, which is worth less of a wait.
SPARE_SECONDS = 3.0
_OPS_COMPILED_PER_SECOND = 4000
MAX_WORKERS = 8


def worker_count() -> int:
    usable = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(os.cpu_count() or 1)
    return min(len(usable), MAX_WORKERS)


@dataclass(frozen=True, eq=False)
class Boundary:
    """The first wrong stage, and the last one before it that is known to be free of the same fault."""

    wrong: Judgement
    right: Judgement | None


class Search:
    def __init__(
        self, probe: Probe, stages: Sequence[int], pool: ThreadPoolExecutor, monitor: Monitor
    ) -> None:
        """`stages` are those that hold a module of their own, starting with the reference."""
        self.probe, self.stages, self.pool, self.monitor = probe, stages, pool, monitor
        self.judged: dict[int, Judgement] = {}

    def seconds_left(self) -> float:
        """An estimate of the time that it takes to judge all stages that are not yet judged."""
        stages = [stage for stage in self.stages if stage not in self.judged]
        running = 2 * sum(reference.seconds or 0 for reference in self.probe.references)
        texts = (ir.text for index in stages if (ir := self.probe.trace.stages[index].ir))
        return (
            len(stages) * (running + 0.1) + sum(text.count("\n") for text in texts) / _OPS_COMPILED_PER_SECOND
        )

    def first_wrong(self, every: bool) -> Boundary | None:
        self.judged[self.stages[0]] = self.probe.judge(self.stages[0])
        if not every:
            self.judge_all(races.last_of_each_form(self.probe.trace, self.stages))
        while True:
            self._scan() if every else self._bisect()
            wrong = self._earliest_wrong()
            if wrong is None:
                return None
            if boundary := self._confirm(wrong):
                return boundary

    def judge_all(self, stages: Sequence[int], references: Sequence[Reference] = ()) -> None:
        futures = [self._submit(stage, references) for stage in stages if stage not in self.judged]
        while futures:
            self._collect(futures)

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
            count = min(worker_count(), len(between))
            if wrong:
                picks = [between[(len(between) * n) // (count + 1)] for n in range(1, count + 1)]
            else:  # The last one decides whether there is anything to find.
                picks = [between[(len(between) * n) // count - 1] for n in range(count, 0, -1)]
            self.judge_all(list(dict.fromkeys(picks)), [wrong.reference] if wrong else ())

    def _submit(self, stage: int, references: Sequence[Reference] = ()) -> Future[Judgement]:
        def judge() -> Judgement:
            judgement = self.probe.judge(stage, references)
            if (
                stage == self.stages[-1]
                and judgement.state == "right"
                and not judgement.saw("interpreter", "right")
            ):
                return self.probe.judge(stage, references, thorough=True)
            return judgement

        return self.pool.submit(judge)

    def _collect(self, futures: list[Future[Judgement]]) -> None:
        self.monitor.report("Running stages", len(self.judged), len(self.stages))
        for future in wait(futures, timeout=0.5, return_when=FIRST_COMPLETED).done:
            futures.remove(future)
            judgement = future.result()
            self.judged[judgement.stage] = judgement

    def _confirm(self, suspect: Judgement) -> Boundary | None:
        """Look at both sides with every executor. None if that changes a judgement."""
        reference = suspect.reference
        earlier = [stage for stage in self.stages if stage < suspect.stage]
        self.monitor.report("Confirming", detail=self.probe.trace.stages[suspect.stage].name)
        both = [
            self.pool.submit(self.probe.judge_on, s, reference, True) for s in (suspect.stage, *earlier[-1:])
        ]
        wrong, *_ = (future.result() for future in both)
        if wrong.state != "wrong":
            del self.judged[wrong.stage]
            self.judge_all([wrong.stage])
            return None
        self.judged[wrong.stage] = wrong
        for stage in reversed(earlier):
            before = self.judged[stage] = self.probe.judge_on(stage, reference, thorough=True)
            if before.state == "wrong":
                return None
            if self._jit_is_unreliable(before, wrong):
                dispute = f"Stage {wrong.stage} is wrong in the JIT alone, and so is the sound stage {stage}."
                self.probe.overrule(wrong, "unknown", dispute)
                self.judged[wrong.stage] = self.probe.judge_on(wrong.stage, reference)
                on_others = self.probe.judge(wrong.stage)
                if on_others.state == "wrong":
                    self.judged[wrong.stage] = on_others
                return None
            if before.state == "right" and self._would_have_shown(before, wrong):
                return Boundary(wrong, before)
        return Boundary(wrong, None)

    def _would_have_shown(self, before: Judgement, wrong: Judgement) -> bool:
        """What only the interpreter sees may have been there all along, and threads may be right by luck."""
        if before.saw("interpreter", "right"):
            return True
        if not races.is_race(wrong.fault):
            return wrong.saw("jit", "wrong")
        is_serial = not races.may_race(self.probe.trace.stages[before.stage].ir)
        return is_serial or (wrong.saw("interpreter", "wrong") and races.is_clean(before.sampled))

    def _jit_is_unreliable(self, before: Judgement, wrong: Judgement) -> bool:
        if wrong.saw("interpreter", "wrong") or not (before.dispute and before.saw("jit", "wrong")):
            return False
        old, new = (self.probe.trace.stages[each.stage].ir for each in (before, wrong))
        if not (old and old.tree and new and new.tree):
            return True
        # The op whose lowering is faulty has gone if only plain ones are left, so the fault is now in the stage.
        lowered = needs_care(old.tree) and not needs_care(new.tree)
        return not lowered and any(op.dialect != "llvm" for op in new.tree.ops[1:])

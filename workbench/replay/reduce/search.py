"""Tries the edits of each strategy, several at once, and keeps those that keep the failure."""

import hashlib
import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

from workbench.ir.scan import ParseError
from workbench.localize.search.search import worker_count
from workbench.monitor import Monitor
from workbench.replay.reduce.draft import Draft
from workbench.replay.reduce.oracle import Answer, Oracle
from workbench.replay.reduce.strategies import Edit, Strategy, strategies
from workbench.replay.reduce.surgery import Impossible
from workbench.replay.reduce.values import Values

_POLL_SECONDS = 0.1


class OutOfTime(Exception):
    """The budget is spent."""


class Search:
    """The result does not depend on the number of threads: of the edits that work, the first is taken."""

    def __init__(self, oracle: Oracle, first: Draft, deadline: float, monitor: Monitor) -> None:
        self.oracle, self.deadline, self.monitor = oracle, deadline, monitor
        #: Each draft that was kept, the smallest last.
        self.kept = [first]
        self.attempts = 0
        self._refused: set[bytes] = set()
        self._values: Values | None = None

    def run(self) -> None:
        """Until a whole round finds nothing. `kept` is good however this ends."""
        rounds_before = 0
        while rounds_before < len(self.kept):
            rounds_before = len(self.kept)
            for name, strategy in strategies(self.kept[-1]):
                position: int | None = 0
                while position is not None:
                    position = self._next_success(name, strategy, position)

    def _next_success(self, name: str, strategy: Strategy, start: int) -> int | None:
        """Keep the first edit from `start` on that works, and give its position, where the next one now is."""
        draft = self.kept[-1]
        edits = iter(list(enumerate(strategy(draft)))[start:])
        running: deque[tuple[int, Draft, Future[Answer]]] = deque()
        asked: set[bytes] = set()
        with self.monitor.workers(worker_count()) as (pool, branch):
            while True:
                while len(running) < worker_count() and (entry := next(edits, None)):
                    self._check(name)
                    smaller = self._apply(entry[1], draft, pool, branch)
                    if smaller and (key := _key(smaller)) not in self._refused and key not in asked:
                        asked.add(key)
                        running.append((entry[0], smaller, pool.submit(self.oracle.ask, smaller, branch)))
                if not running:
                    return None
                position, smaller, answer = running.popleft()
                self._await(answer, name)
                self.attempts += 1
                if answer.result() == "same":
                    self.kept.append(smaller)
                    self._values = None
                    return position
                self._refused.add(_key(smaller))

    def _apply(self, edit: Edit, draft: Draft, pool: ThreadPoolExecutor, branch: Monitor) -> Draft | None:
        if self._values is None:
            values = Values()
            run = pool.submit(self.oracle.run, draft, branch, values)
            self._await(run, "values at run time")
            run.result()
            self._values = values
        try:
            edited = edit(draft, self._values)
        except (Impossible, ParseError):
            return None
        return edited if bool(edited.tree) == bool(draft.tree) and edited.size < draft.size else None

    def _await(self, future: Future[Any], name: str) -> None:
        while not wait([future], _POLL_SECONDS).done:
            self._check(name)

    def _check(self, name: str) -> None:
        unit = "ops" if self.kept[-1].tree else "lines"
        self.monitor.report(
            "Reducing",
            detail=f"{self.kept[-1].size[0]} {unit} left after {self.attempts} attempts, at the {name}",
        )
        if time.monotonic() > self.deadline:
            raise OutOfTime


def _key(draft: Draft) -> bytes:
    digest = hashlib.sha256(draft.text.encode(errors="replace"))
    for array in draft.inputs or ():
        digest.update(array.tobytes())
    return digest.digest()

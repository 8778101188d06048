"""The steps of a pass that applies patterns: each attempt at one, as MLIR's debug counter counts them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from workbench.errors import WorkbenchError
from workbench.execute.traits import Trait, traits_of
from workbench.ir.snapshot import Snapshot
from workbench.localize.model import Place, Rewrite
from workbench.localize.why.steps import Found, Opaque, Steps
from workbench.localize.why.trial import Trial
from workbench.toolchain import rewrites
from workbench.toolchain.model import Outcome, Pass

#: As many as `canonicalize` makes by default.
_SWEEPS = 10
#: Patterns are taken to go on for ever after so many attempts for each line of the module, and one of the next
#: so many is looked for that changes it.
_ENDLESS_ATTEMPTS, _ENDLESS_WINDOW = 50, 12


class _Rewrites(Steps):
    """Most steps change nothing, and folding goes on whatever the limit is."""

    def shown(self) -> Iterator[int]:
        def state(number: int) -> str:
            outcome = self.after(number)
            return outcome.ir.digest if outcome.ir and outcome.status == "ok" else outcome.status

        def changes(low: int, high: int) -> Iterator[int]:
            if state(low) != state(high):
                middle = (low + high) // 2
                yield from [high] if middle == low else changes(low, middle)
                yield from [] if middle == low else changes(middle, high)

        if self.after(0).status != "ok" and not self._folds_alike():
            raise Opaque(
                f"{self.name} fails if it is stopped half-way, as a conversion does, so it cannot be opened."
            )
        yield from [0] * (state(0) != self.trial.before.digest)
        yield from changes(0, self.count)

    def first_bad(self) -> Found:
        if not (number := self.bisect()):
            return self._folded()
        if self.trial.in_place(self.after(number - 1)) != "sound":
            return self._by_its_op()
        return self.found(number)

    def _by_its_op(self) -> Found:
        raise Opaque(f"{self.name} fails in another way when it is stopped early.")

    def _folds_alike(self) -> bool:
        return True

    def _folded(self) -> Found:
        """The failure is there when no pattern may apply."""
        trial, after = self.trial, self.after(0)
        blameless = f"No pattern is to blame: {self.name} fails alike when none may apply."
        if not self._folds_alike():
            raise Opaque(f"{blameless} The fault is in the pass's own code.")
        gone = _kinds(trial.before) - _kinds(after.ir) if after.ir else Counter()
        named = [place.name for place in trial.triage.finding.places if place.name in gone]
        op = next(iter(named or (gone if len(gone) == 1 else ())), None)
        if not op:
            raise Opaque(f"{blameless} The fault is in an op's fold, or in how regions are simplified.")
        sentence = (
            f"Inside {self.name}, the failure begins with the fold of {op}: it is there with no pattern."
        )
        return Found(Rewrite("fold", op=op), sentence, (Outcome("ok", trial.before), after))


class Patterns(_Rewrites):
    def __init__(self, trial: Trial, log: rewrites.ActionLog) -> None:
        super().__init__(trial)
        self.log, self.count = log, len(log.attempts)
        if trial.stage.status == "hang":
            self.count = min(self.count - log.ends_in_pattern, self._endless + _ENDLESS_WINDOW)

    @property
    def _endless(self) -> int:
        return _ENDLESS_ATTEMPTS * self.trial.before.text.count("\n")

    def _run(self, number: int) -> Outcome:
        return self.trial.apply([self.trial.step], rewrites.counted(self.trial.tool, number))

    def rewrite(self, number: int) -> Rewrite:
        attempt = self.log.attempts[number - 1]
        return Rewrite("pattern", attempt.name, attempt.op) if number else Rewrite("fold")

    def phrase(self, number: int) -> str:
        attempt = self.log.attempts[number - 1]
        if attempt.name:
            return f"the pattern {attempt.name}, applied to {attempt.op}"
        return f"the pattern for {attempt.op}, which has no name"

    def first_bad(self) -> Found:
        stage, last = self.trial.stage, len(self.log.attempts)
        if stage.status in ("crash", "hang") and self.log.ends_in_pattern and last < self._endless:
            verb = "crashes" if stage.status == "crash" else "hangs"
            return Found(self.rewrite(last), f"{self.name} {verb} inside {self.phrase(last)}.")
        if stage.status == "hang":
            return self._never_settles()
        return super().first_bad()

    def _never_settles(self) -> Found:
        for number in range(self._endless + 1, self.count + 1):
            before, after = self.after(number - 1), self.after(number)
            if before.ir and after.ir and before.ir.digest != after.ir.digest:
                sentence = (
                    f"Inside {self.name}, rewriting never settles. It keeps using {self.phrase(number)}."
                )
                return Found(self.rewrite(number), sentence, (before, after))
        raise Opaque(f"{self.name} does not hang in a pattern, and none keeps changing the module.")

    def _by_its_op(self) -> Found:
        """A conversion cannot be stopped early. But once a pattern matches an op, no other is tried on it."""
        trial = self.trial

        def is_origin(place: Place) -> bool:
            return place.role == "came from" and trial.trace.stages[place.ref.stage].ir is trial.before

        for place in filter(
            is_origin, trial.triage.finding.places if trial.stage.status != "pass-failure" else ()
        ):
            for number, attempt in reversed(list(enumerate(self.log.attempts, 1))):
                if attempt.line == place.line and place.name.endswith(attempt.op):
                    return Found(
                        self.rewrite(number), f"Inside {self.name}, the op was made by {self.phrase(number)}."
                    )
        return super()._by_its_op()

    def _folds_alike(self) -> bool:
        """Whether folding alone, in another pass, has the same failure."""
        if not self.log.folds or self.name == "canonicalize":
            return self.log.folds
        folding = replace(self.trial.step, name="canonicalize", options="")
        try:
            return (
                self.trial.in_place(self.trial.apply([folding], rewrites.counted(self.trial.tool, 0)))
                == "same"
            )
        except WorkbenchError:
            return False


class Sweeps(_Rewrites):
    """Without a debug counter, only `canonicalize` can be stopped. Its limit holds for each sweep over the module."""

    def __init__(self, trial: Trial) -> None:
        super().__init__(trial)
        #: The last step of each sweep stands for all its further rewrites.
        self._length = 16 + 4 * trial.before.text.count("\n")
        self.count = _SWEEPS * self._length

    def _run(self, number: int) -> Outcome:
        sweeps, rest = divmod(number, self._length)
        limits: list[int] = [-1] * sweeps + [rest] * bool(rest or not sweeps)
        passes: list[Pass] = [rewrites.one_sweep(self.trial.step, limit) for limit in limits]
        return self.trial.apply(passes)

    def rewrite(self, number: int) -> Rewrite:
        return Rewrite("pattern" if number else "fold")

    def phrase(self, number: int) -> str:
        sweep, rewrite = divmod(number - 1, self._length)
        return f"rewrite {rewrite + 1} of sweep {sweep + 1}, whose pattern only an opt binary can name"


def _kinds(ir: Snapshot) -> Counter[str]:
    return Counter(op.name for op in (ir.tree.ops if ir.tree else ()) if Trait.CONSTANT not in traits_of(op))

"""A pass as a row of smaller steps, after any of which it can be stopped."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

from workbench.errors import WorkbenchError
from workbench.localize.model import Rewrite
from workbench.localize.why.trial import Trial
from workbench.toolchain.model import Outcome


class Opaque(WorkbenchError):
    """A pass cannot be looked into. The message is a sentence that says why."""


@dataclass(frozen=True)
class Found:
    """The first bad step."""

    rewrite: Rewrite
    sentence: str
    #: The module without the step and with it, where the pass can be stopped there.
    around: tuple[Outcome, Outcome] | None = None


class Steps(ABC):
    #: The steps are numbered from 1 to this. Step 0 is what the pass does when it may take none.
    count: int

    def __init__(self, trial: Trial) -> None:
        self.trial, self.name = trial, trial.step.name
        self._outcomes: dict[int, Outcome] = {}

    @abstractmethod
    def _run(self, number: int) -> Outcome: ...

    @abstractmethod
    def rewrite(self, number: int) -> Rewrite: ...

    @abstractmethod
    def phrase(self, number: int) -> str:
        """The step in words, as the object of a sentence."""

    def after(self, number: int) -> Outcome:
        if number not in self._outcomes:
            self.trial.monitor.report(f"Stepping inside {self.name}", detail=f"{number} of {self.count}")
            self._outcomes[number] = self._run(number)
        return self._outcomes[number]

    def shown(self) -> Iterator[int]:
        """The steps that deserve a stage of their own."""
        return iter(range(1, self.count + 1))

    def first_bad(self) -> Found:
        number = self.bisect()
        if not number or self.trial.in_place(self.after(number - 1)) != "sound":
            raise Opaque(f"The steps of {self.name} cannot be judged one by one.")
        return self.found(number)

    def bisect(self) -> int:
        """A step after which the failure is there, and before which it is not."""
        low, high = -1, self.count
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if self.trial.in_place(self.after(middle)) == "same" else (middle, high)
        if self.trial.in_place(self.after(high)) != "same":
            raise Opaque(f"{self.name} does not fail in the same way when it runs by itself, step by step.")
        return high

    def found(self, number: int) -> Found:
        sentence = f"Inside {self.name}, the failure begins with {self.phrase(number)}."
        return Found(self.rewrite(number), sentence, (self.after(number - 1), self.after(number)))

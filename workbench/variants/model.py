"""A comparison: what was measured of each variant. Every output only renders this."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from workbench.localize.model import Triage

#: "wrong": it runs, and its outputs or its use of memory are at fault. "failed": it gave no code to run.
State = Literal["right", "wrong", "failed", "not checked"]
Outcome = Literal["ok", "failed", "inconclusive"]


def exit_code(outcome: Outcome) -> int:
    return {"ok": 0, "failed": 1, "inconclusive": 3}[outcome]


@dataclass(frozen=True)
class Times:
    """Repeated calls of one piece of code, in seconds."""

    #: Each call after the warm-up. Never empty.
    samples: tuple[float, ...]
    warmup: int = 0
    #: Our lowering, if it needed one, and LLVM. None for a Python function.
    compile_seconds: float | None = None
    #: The calls of a driver before its last one, made once.
    setup_seconds: float = 0.0
    #: The threads that compiled code really used.
    threads: int | None = None
    #: The dialects that were left for the reference lowering to convert.
    lowered: tuple[str, ...] = ()

    @property
    def median(self) -> float:
        return float(np.median(self.samples))

    @property
    def quartiles(self) -> tuple[float, float]:
        low, high = np.percentile(self.samples, [25, 75])
        return float(low), float(high)

    @property
    def spread(self) -> float:
        """Half the distance between the quartiles, as a fraction of the median."""
        return (self.quartiles[1] - self.quartiles[0]) / 2 / self.median

    def __repr__(self) -> str:
        return f"<{duration(self.median)} ±{self.spread:.0%}, the median of {len(self.samples)} calls>"


def duration(seconds: float) -> str:
    scale, unit = next((pair for pair in ((1, "s"), (1e3, "ms")) if seconds * pair[0] >= 0.9995), (1e6, "µs"))
    return f"{seconds * scale:.0f} {unit}" if seconds * scale >= 99.95 else f"{seconds * scale:#.3g} {unit}"


@dataclass(frozen=True)
class StageTime:
    stage: int
    name: str
    times: Times | None = None
    #: Why it has no times, as a clause.
    problem: str = ""
    #: Its time over that of the timed stage before it, where two measurements agree that they differ.
    change: float | None = None


@dataclass(frozen=True)
class Parting:
    """The first stages at which two variants hold different IR. None for one whose pipeline ended before."""

    other: str
    stage: int | None
    other_stage: int | None
    #: From the other's IR to this one's, in a line. Empty if they never part.
    summary: str = ""
    #: Which of the two runs a pass there that the other leaves out. The summary is then about that pass alone.
    extra_pass: Literal["own", "other"] | None = None


@dataclass(frozen=True, eq=False)
class Variant:
    name: str
    state: State
    #: Why it is not right, or has no times, in a sentence.
    problem: str = ""
    #: The largest error of the timed code against the reference, relative to the reference's largest magnitude.
    error: float | None = None
    times: Times | None = None
    #: None for a Python function.
    triage: Triage | None = None
    parting: Parting | None = None
    stages: tuple[StageTime, ...] = ()
    #: Whether its outputs are what the others are held against.
    is_reference: bool = False

    @property
    def pass_seconds(self) -> float | None:
        """None where the toolchain does not time its passes."""
        seconds = [stage.seconds for stage in self.triage.trace.stages[1:]] if self.triage else [None]
        return None if None in seconds else sum(filter(None, seconds))

    @property
    def compile_seconds(self) -> float | None:
        if not self.times or self.times.compile_seconds is None:
            return None
        return self.times.compile_seconds + (self.pass_seconds or 0)


@dataclass(frozen=True)
class Threshold:
    """One demand on one variant."""

    variant: str
    kind: Literal["min_speedup", "max_error"]
    limit: float
    #: "inconclusive": there is no figure, or the timings scatter across the limit.
    outcome: Outcome
    measured: float | None = None


@dataclass(frozen=True, eq=False)
class Measured:
    variants: tuple[Variant, ...]
    baseline: str
    #: What the outputs were held against, such as "the outputs of numpy".
    reference: str
    #: Such as "given", or "seeded".
    inputs: str
    machine: str = ""
    thresholds: tuple[Threshold, ...] = ()

    def variant(self, name: str) -> Variant:
        return next(variant for variant in self.variants if variant.name == name)

    def speedup(self, variant: Variant) -> float | None:
        """The baseline's median over this one's. Wrong code has no speed worth the name."""
        base = self.variant(self.baseline).times
        return (
            base.median / variant.times.median
            if base and variant.times and variant.state == "right"
            else None
        )

    @property
    def outcome(self) -> Outcome:
        states = {variant.state for variant in self.variants} | {each.outcome for each in self.thresholds}
        if states & {"wrong", "failed"}:
            return "failed"
        return "inconclusive" if states & {"not checked", "inconclusive"} else "ok"

"""Thresholds, which make a comparison a check for CI."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace

from workbench.errors import WorkbenchError, did_you_mean
from workbench.variants.model import Measured, Outcome, Threshold, Times, Variant

#: One number for every variant but the baseline, or a number for each that is named.
Limit = float | Mapping[str, float] | None
_MORE_ROUNDS = 3


@dataclass(frozen=True)
class Gate:
    min_speedup: Mapping[str, float]
    max_error: Mapping[str, float]

    @classmethod
    def of(cls, names: Collection[str], baseline: str, min_speedup: Limit, max_error: Limit) -> "Gate":
        others = [name for name in names if name != baseline]
        if min_speedup is not None and not others:
            raise WorkbenchError("A speed-up needs a variant beside the baseline. Add one.")
        return cls(_limits("min_speedup", min_speedup, others), _limits("max_error", max_error, names))

    def apply(self, measured: Measured, again: Callable[[Variant], Times | None]) -> Measured:
        """A machine's speed drifts. So a variant that seems too slow and its baseline take turns again."""
        for _ in range(_MORE_ROUNDS):
            slow = {
                each.variant
                for each in self.thresholds(measured)
                if each.kind == "min_speedup" and each.outcome != "ok" and each.measured
            }
            if not slow:
                break
            variants = [
                _pooled(each, again(each)) if each.name in (*slow, measured.baseline) else each
                for each in measured.variants
            ]
            measured = replace(measured, variants=tuple(variants))
        return replace(measured, thresholds=tuple(self.thresholds(measured)))

    def thresholds(self, measured: Measured) -> Iterator[Threshold]:
        """None for a variant that is wrong or failed: that fails the comparison by itself."""
        for variant in measured.variants:
            if variant.state in ("wrong", "failed"):
                continue
            if (limit := self.max_error.get(variant.name)) is not None:
                error = variant.error
                outcome: Outcome = "inconclusive" if error is None else "ok" if error <= limit else "failed"
                yield Threshold(variant.name, "max_error", limit, outcome, error)
            if (limit := self.min_speedup.get(variant.name)) is not None:
                outcome = _fast_enough(measured, variant, limit)
                yield Threshold(variant.name, "min_speedup", limit, outcome, measured.speedup(variant))


def _pooled(variant: Variant, more: Times | None) -> Variant:
    if not variant.times or not more:
        return variant
    return replace(variant, times=replace(variant.times, samples=variant.times.samples + more.samples))


def _fast_enough(measured: Measured, variant: Variant, limit: float) -> Outcome:
    """Scatter must not decide it, so the quartiles and the fastest calls have a say beside the medians."""
    base, own, speedup = measured.variant(measured.baseline).times, variant.times, measured.speedup(variant)
    if speedup is None or not base or not own:
        return "inconclusive"
    fastest = min(base.samples) / min(own.samples)
    if speedup >= limit:
        return "ok" if max(base.quartiles[0] / own.quartiles[1], fastest) >= limit else "inconclusive"
    return "failed" if max(base.quartiles[1] / own.quartiles[0], fastest) < limit else "inconclusive"


def _limits(kind: str, given: Limit, names: Collection[str]) -> dict[str, float]:
    limits = (
        dict(given) if isinstance(given, Mapping) else {} if given is None else dict.fromkeys(names, given)
    )
    for name, limit in limits.items():
        if name not in names:
            raise WorkbenchError(
                f"{kind} cannot be set for {name!r}.{did_you_mean(str(name), names)} Choose from {', '.join(names)}."
            )
        if isinstance(limit, bool) or not isinstance(limit, int | float) or not 0 <= limit < math.inf:
            raise WorkbenchError(f"{kind} must be a number of 0 or more, and is {limit!r}.")
    return {name: float(limit) for name, limit in limits.items()}

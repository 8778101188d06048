"""Thresholds, which make a comparison a check for CI."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from workbench.compare.model import Measured, Outcome, Threshold, Variant
from workbench.errors import WorkbenchError, did_you_mean

#: One number for every variant but the baseline, or a number for each that is named.
Limit = float | Mapping[str, float] | None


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


def _fast_enough(measured: Measured, variant: Variant, limit: float) -> Outcome:
    """A miss counts only if the baseline's slow quartile over the variant's fast one misses too."""
    base, speedup = measured.variant(measured.baseline).times, measured.speedup(variant)
    if speedup is None or not base or not variant.times:
        return "inconclusive"
    if speedup >= limit:
        return "ok"
    return "failed" if base.quartiles[1] / variant.times.quartiles[0] < limit else "inconclusive"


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

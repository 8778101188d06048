"""The checks, in the order in which they run. The first to give a finding has the word."""

from collections.abc import Callable

from workbench.localize.checks.computation import other_computation
from workbench.localize.checks.examination import Examination
from workbench.localize.checks.leaks import lost_free
from workbench.localize.checks.ownership import lost_ownership
from workbench.localize.checks.results import wrong_results
from workbench.localize.model import Finding

Check = Callable[[Examination], Finding | None]

CHECKS: list[Check] = [wrong_results, other_computation, lost_free, lost_ownership]


def register_check(check: Check) -> Check:
    """Add a check to every later triage. It runs on each unit in which no earlier check found a fault."""
    CHECKS.append(check)
    return check

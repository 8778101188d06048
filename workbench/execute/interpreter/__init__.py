"""A NumPy interpreter of the op tree. It owes nothing to MLIR's passes, and sees every value."""

from workbench.execute.interpreter import rules as _rules  # noqa: F401 (importing registers them)
from workbench.execute.interpreter.core.array_rules import has_user_rules, register_rule
from workbench.execute.interpreter.core.listener import Listener, Seen
from workbench.execute.interpreter.core.machine import DEFAULT_STEPS
from workbench.execute.interpreter.parallel.glimpse import Glimpse
from workbench.execute.interpreter.run import evaluate_op, interpret

__all__ = [
    "DEFAULT_STEPS",
    "Glimpse",
    "Listener",
    "Seen",
    "evaluate_op",
    "has_user_rules",
    "interpret",
    "register_rule",
]

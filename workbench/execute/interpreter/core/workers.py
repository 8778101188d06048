"""Lets a rule use a library that may crash."""

from typing import Any

from workbench.execute.interpreter.core.machine import Machine
from workbench.execute.interpreter.core.stops import Unsupported
from workbench.toolchain.process.resident import Raised, Resident
from workbench.toolchain.process.watch import ProcessDied

_MAX_WORDS = 240


class Worker:
    """A process that imports `module` once and calls its functions. `title` names it in a sentence."""

    def __init__(self, module: str, title: str) -> None:
        self._resident, self._title = Resident(module), title

    def call(self, machine: Machine, function: str, /, **arguments: Any) -> Any:
        """Arguments are pickled. The result is made of arrays and builtin types, and its tuples become lists.

        An exception or a crash makes the op unsupported. The run's time limit and the user can end the call.
        """
        try:
            return self._resident.call(function, arguments, machine.budget.check)
        except Raised as error:
            raise Unsupported(f"is refused by {self._title} ({_clause(str(error))})") from None
        except ProcessDied as death:
            said = f" ({_clause(death.output)})" if death.output.strip() else ""
            raise Unsupported(f"stops {self._title}, which {death.ending}{said}") from None


def _clause(text: str) -> str:
    return text.strip().partition("\n")[0][:_MAX_WORDS].rstrip(". ")

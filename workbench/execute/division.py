"""How a pack tells the judge that some ops of a module, its kernels, can be run and judged alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from workbench.execute.executor import Call
from workbench.ir.attributes import Array
from workbench.monitor import Monitor


@dataclass(frozen=True, eq=False)
class Harness:
    """One way in which the program uses a kernel, as a function from arrays to arrays."""

    #: The symbol of the kernel's op.
    symbol: str
    #: For a sentence, such as "the dispatch @matmul".
    title: str
    #: The function's name, and its text in generic form. It must fit the kernel at all its later stages.
    entry: str
    text: str
    #: The values that reach the kernel in the program. None: generate some.
    inputs: tuple[Array, ...] | None


class Division(Protocol):
    """Its methods get the name and the text of an op that stands at the top level of a module."""

    #: The name of the op that holds a kernel.
    kernel: str

    def obstacle(self, name: str, text: str) -> str | None:
        """Why no stage with this op can run, as a clause. Such a stage is not even read."""

    def is_context(self, name: str, text: str) -> bool:
        """Whether a kernel needs this op beside it."""

    def harnesses(self, call: Call, monitor: Monitor) -> Sequence[Harness]:
        """The uses of kernels that this call of the program makes."""


DIVISIONS: dict[str, Division] = {}


def register_division(division: Division, *dialects: str) -> None:
    """Use it for every trace in which an op of one of these dialects stands at the top level."""
    DIVISIONS.update(dict.fromkeys(dialects, division))

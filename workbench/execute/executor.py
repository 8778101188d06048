"""What it takes to be an executor. The judge weighs what each is able to do, and knows none by name."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from workbench.execute.model import Run, RunOptions
from workbench.execute.signature import Signature
from workbench.ir.attributes import Array
from workbench.ir.snapshot import Snapshot
from workbench.monitor import Monitor
from workbench.toolchain.base import Toolchain


@dataclass(frozen=True)
class Abilities:
    #: It owes nothing to the compiler's passes, so its word counts against that of one that does.
    independent: bool = False
    #: It stops at undefined behaviour, where compiled code may be right by luck.
    sees_undefined: bool = False
    #: It has every value in hand, and so honours `Call.wide` and `Call.nudge`.
    sees_values: bool = False
    #: It honours `RunOptions.fill`, so that two runs show a read of fresh memory.
    fills_memory: bool = False
    #: It honours `RunOptions.threads` with real threads.
    threads: bool = False
    #: It is asked only for a second opinion, where an executor that is not independent sees a fault.
    reserve: bool = False
    #: The cache may keep its runs: they depend on nothing but the call and the toolchain.
    repeatable: bool = False
    #: How many of its `Run.steps` are as much work as one scalar op in the interpreter. 0: it counts none.
    pace: int = 0


@dataclass(frozen=True)
class Nudge:
    """Move each float that these ops give, at random, by up to the allowance of its type."""

    seed: int
    ops: tuple[int, ...]
    #: Those of them that also move by a rounding step of 1, up or down.
    absolute: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False)
class Call:
    """One function of one stage, in that stage's own terms."""

    ir: Snapshot
    signature: Signature
    #: One for each input of the signature. They must not be written to.
    arguments: Sequence[Array]
    options: RunOptions
    #: Do all float arithmetic in float64, and give float64 back.
    wide: bool = False
    nudge: Nudge | None = None


class Executor(Protocol):
    """Several threads may call it at once."""

    #: As in the JSON, and as in a sentence: "jit", and "the JIT".
    @property
    def name(self) -> str: ...
    @property
    def title(self) -> str: ...
    @property
    def abilities(self) -> Abilities: ...

    def run(self, call: Call) -> Run:
        """For a stage that it cannot run, it raises `Unsupported` or gives an "unsupported" Run."""

    def close(self) -> None: ...


@dataclass(frozen=True, eq=False)
class Setting:
    """What an executor is made for."""

    #: The stages, each as its module. None where a stage has none.
    modules: Sequence[Snapshot | None]
    #: None for a log whose compiler the user did not name.
    toolchain: Toolchain | None
    options: RunOptions
    monitor: Monitor


#: Gives an executor, or None if it has nothing to offer in this setting. It must be quick.
Factory = Callable[[Setting], Executor | None]

FACTORIES: list[Factory] = []


def register_executor(factory: Factory) -> Factory:
    """Add an executor to every later triage. A class whose constructor takes a `Setting` will do."""
    FACTORIES.append(factory)
    return factory

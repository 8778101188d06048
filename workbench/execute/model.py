"""What goes into a run of a stage, and what comes out. All executors speak these terms."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from workbench.ir.attributes import Array
from workbench.toolchain.model import Limits

#: Why a run gave no answer. Code branches on this, and people read `Run.reason`.
Obstacle = Literal[
    "op",  # An op, attribute, type or symbol that the executor does not know.
    "lowered",  # The stage is past the executor's level: it is for one that compiles.
    "device",  # Only an accelerator can run it.
    "signature",  # The function is gone, or it is not known how to call it.
    "steps",  # It needs more work than its budget.
    "clock",  # The user's time limit.
    "memory",
    "failure",  # Our own code, a worker or a lowering failed.
    "unspecified",  # On these inputs the ops' definitions leave an output open, so any value is right.
    "outside",  # A program that was meant for this stage, such as the user's runtime, gave no answer.
    "sampled",  # Only some iterations ran, as was asked, and they had no conflict.
]

FaultKind = Literal[
    "uninitialised",
    "out-of-bounds",
    "use-after-free",
    "double-free",
    "invalid-free",
    "stack-overflow",
    "stack-escape",
    "out-of-memory",
    "race",
    "undefined",  # Division by zero, poison that reaches an output or a branch, and their like.
    "assertion",
    "endless",  # Never ends, though stage 0 does. Like "leak", only a comparison of stages can tell.
    "leak",
    "signal",  # Compiled code died, and nothing more is known.
]


@dataclass(frozen=True)
class RunOptions:
    limits: Limits = field(default_factory=Limits)
    #: The byte that fresh memory holds. 0xFF makes every float a NaN.
    fill: int = 0xFF
    #: Whether arguments get gaps between their elements, where their types allow it.
    spread: bool = False
    #: Catch bad accesses and frees in compiled code. Off for timing.
    guard: bool = True
    #: OpenMP threads. None leaves it to the runtime.
    threads: int | None = None
    #: A pipeline that lowers the user's own dialects, run before the reference lowering.
    lowering: str = ""
    shared_libs: tuple[str, ...] = ()
    #: The user's own executor: the words of a command, or a function.
    run_command: tuple[str, ...] = ()
    run_function: Callable[..., Any] | None = None
    #: The external functions for which the interpreter makes up results.
    stand_ins: tuple[str, ...] = ()
    #: False where it is known that no lowering here takes the module. The interpreter then gets more time.
    compiles: bool = True
    #: If false, compiled code may link only to maths, allocation and print functions.
    trusted: bool = True
    #: The most work that the run may do, in the executor's own steps. None leaves it to the executor.
    steps: int | None = None


@dataclass(frozen=True)
class Fault:
    """Something that the program did wrong. Ops are ids in the tree of the stage that ran."""

    kind: FaultKind
    #: A clause without a full stop, such as "memref.load reads index 5 of a buffer of 4".
    message: str
    op: int | None = None
    allocated: int | None = None
    freed: int | None = None


@dataclass(frozen=True)
class Leak:
    """Blocks from one allocating op that were neither freed nor returned."""

    op: int | None
    blocks: int
    bytes: int


@dataclass(frozen=True)
class Ownership:
    """Who owns a returned buffer. `index` is the argument or result that it aliases."""

    kind: Literal["fresh", "argument", "result", "global", "stack", "freed", "unknown", "out-parameter"]
    index: int | None = None


@dataclass(frozen=True, eq=False)
class Run:
    """One execution of one stage, in the terms of stage 0's signature.

    "unsupported" and "timeout" say nothing about the program: the executor could not do it.
    """

    executor: str
    status: Literal["ok", "fault", "timeout", "unsupported"]
    results: tuple[Array, ...] = ()
    #: The final content of each argument that is a buffer, by its position.
    buffers: dict[int, Array] = field(default_factory=dict)
    printed: str = ""
    fault: Fault | None = None
    #: For "unsupported" and "timeout": why, as a clause, and the op that is in the way.
    reason: str = ""
    blocker: int | None = None
    leaks: tuple[Leak, ...] = ()
    #: How many heap blocks the program freed.
    frees: int = 0
    #: One for each result; None for a result that is no buffer at this stage.
    ownership: tuple[Ownership | None, ...] = ()
    #: The time of the call itself, without compiling.
    seconds: float = 0.0
    #: The work that it did, in the executor's own steps. Unlike `seconds`, it is the same on every machine.
    steps: int = 0
    #: The final content of each global of `Signature.state` that the stage still has, by its name.
    state: dict[str, Array] = field(default_factory=dict)
    obstacle: Obstacle | None = None
    #: The first fault of an op that a pass may run early, such as a tensor.extract out of bounds. It gave
    #: poison that nothing observed. Once the op is lowered to one that touches memory, the fault is real.
    latent: Fault | None = None
    #: Why a dialect's passes may assume that such inputs never come, as a clause. Generated ones then prove nothing.
    fringe: str = ""


@dataclass(frozen=True, eq=False)
class Timing:
    """Repeated calls of one stage, optimised and without guards. The times are empty unless `run` is "ok"."""

    #: The last call.
    run: Run
    #: Lowering and compiling.
    compile_seconds: float = 0.0
    #: Each call after the warm-up.
    seconds: tuple[float, ...] = ()
    #: How many threads the code really used.
    threads: int = 1


class Unsupported(Exception):
    """An executor cannot do a stage. It never leaves this package: it becomes an "unsupported" Run."""

    def __init__(
        self, reason: str, blocker: int | None = None, *, final: bool = False, obstacle: Obstacle = "op"
    ) -> None:
        super().__init__(reason)
        self.reason, self.blocker, self.obstacle = reason, blocker, obstacle
        #: Whether another lowering would meet the same problem.
        self.final = final

    def as_run(self, executor: str) -> Run:
        return Run(executor, "unsupported", reason=self.reason, blocker=self.blocker, obstacle=self.obstacle)

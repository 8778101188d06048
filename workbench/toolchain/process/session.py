"""A conversation with one fresh worker process."""

import contextlib
import pickle
import queue
from collections.abc import Callable
from typing import Any

from workbench.errors import WorkbenchError
from workbench.monitor import Monitor
from workbench.scratch import check_room
from workbench.toolchain.model import Limits
from workbench.toolchain.process.launch import Host, launch
from workbench.toolchain.process.watch import Output, Process, ProcessDied, describe_exit
from workbench.toolchain.worker.serve import PROTOCOL


class WorkerError(WorkbenchError):
    """The worker's own code raised: a bug of the workbench, or bindings that it does not support."""


class _DataUnpickler(pickle.Unpickler):
    """Only builtin data: a worker has run the user's passes and compiled code."""

    def find_class(self, module: str, name: str) -> Any:
        raise pickle.UnpicklingError(f"{module}.{name} is not plain data")


class Session(Process):
    """The worker keeps its state from call to call, until the `with` block ends."""

    def __init__(self, host: Host, limits: Limits, monitor: Monitor, output: Output | None = None) -> None:
        super().__init__(launch(host), limits, monitor, output)
        #: What the last call wrote to stderr and stdout.
        self.printed = ""
        self._replies: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
        self.in_background(self._read_replies)

    def call(
        self,
        handler: str,
        /,
        *,
        seconds: float | None = None,
        on_event: Callable[[Any], None] = lambda _: None,
        **arguments: Any,
    ) -> Any:
        """Call "module.function" of `toolchain.worker`. Raises ProcessDied if the worker does not answer."""
        clock = self.clock(seconds or self.limits.seconds)
        with contextlib.suppress(OSError):  # The reader reports a dead worker.
            pickle.dump((handler, arguments), self.child.stdin, PROTOCOL)
            self.child.stdin.flush()
        while True:
            kind, value = self.receive(self._replies, clock)
            if kind != "event":
                break
            on_event(value)
        if kind == "closed":
            self._replies.put((kind, value))
            if value:
                raise self.stop("crash", "corrupted its process")
            death = ProcessDied("crash", describe_exit(self.wait()), self.output.take())
            check_room(death.output)
            raise death
        self.printed = self.output.take()
        if kind == "refusal":
            raise WorkbenchError(value)
        if kind == "error":
            check_room(self.printed + value)
            raise WorkerError(f"The worker failed in {handler}. Please report this:\n{value}")
        return value

    def _read_replies(self) -> None:
        try:
            while True:
                self._replies.put(_DataUnpickler(self.child.stdout).load())
        except Exception as error:
            self._replies.put(("closed", not isinstance(error, EOFError) and "truncated" not in str(error)))

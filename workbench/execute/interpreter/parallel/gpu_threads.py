"""Runs the threads of a GPU grid one after the other, each up to its next barrier, and watches them for races."""

import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from contextvars import copy_context
from dataclasses import dataclass, field
from typing import Any

from greenlet import getcurrent, greenlet

from workbench.execute.interpreter.core.engine import Body, Frame, located
from workbench.execute.interpreter.core.loops import points
from workbench.execute.interpreter.core.machine import Machine
from workbench.execute.interpreter.core.stops import Faulted, Unsupported
from workbench.execute.interpreter.memory.buffers import Allocation, MemRef
from workbench.execute.interpreter.memory.layout import static_shape
from workbench.execute.launches import BARRIERS, in_workgroup_memory
from workbench.ir.attributes import integer
from workbench.ir.tree import Op, Value

_THREAD_STEPS = 20
_SWITCH_STEPS = 12
_SAME_BLOCK = "in another thread of the same block, with no barrier between them"
_OTHER_BLOCK = "in another block of the grid"

#: From what each thread brought to a barrier to what they all take from it.
Combine = Callable[[Sequence[Any]], Any]


@dataclass(eq=False)
class Thread:
    #: The twelve numbers of `launches.POSITIONS`.
    position: tuple[int, ...]
    dynamic_memory: MemRef
    stack: list[Allocation] = field(default_factory=list)
    calls: list[Any] = field(default_factory=list)
    coroutine: Any = None


def current_thread(machine: Machine) -> Thread:
    if machine.thread is None:
        raise Unsupported("is outside of any launch")
    thread: Thread = machine.thread
    return thread


def wait(machine: Machine, barrier: Op, brought: Any = None, combine: Combine | None = None) -> Any:
    """Come back when all threads of the block have reached `barrier`."""
    current_thread(machine)
    machine.budget.spend(_SWITCH_STEPS)
    return getcurrent().parent.switch((barrier, brought, combine))


class Kernel:
    """A gpu.launch or gpu.func, whose last arguments `memory` are its workgroup and private buffers."""

    def __init__(self, machine: Machine, op: Op, body: Body, memory: Sequence[Value]) -> None:
        self._machine, self._op, self._body = machine, op, body
        shared = integer(op.attributes.get("workgroup_attributions", "0"))
        self._workgroup, self._private = memory[:shared], memory[shared:]
        self._waits = any(each.name in BARRIERS for each in machine.tree.ops)

    def launch(
        self,
        launch: Op,
        sizes: Sequence[int],
        shared_bytes: int,
        frame: Frame,
        arguments: Sequence[Any] | None,
    ) -> None:
        """Without `arguments`, the body takes the position of its thread, as that of a gpu.launch does."""
        machine, memory = self._machine, self._machine.memory
        if machine.thread is not None:
            raise Unsupported("is inside another launch")
        machine.budget.foresee(math.prod(sizes) * (_THREAD_STEPS + self._body.least_steps))
        host = memory.stack, machine.calls
        for block in machine.races.concurrently(launch, self._places(sizes[:3]), _OTHER_BLOCK):
            depth = len(memory.stack)
            self._forget_workgroup_globals()
            shared = [self._buffer(value.type, static_shape(value.type)) for value in self._workgroup]
            dynamic = self._buffer("memref<?xi8>", [shared_bytes])
            threads = [Thread((*block, *place, *sizes), dynamic) for place in self._places(sizes[3:])]

            def run(thread: Thread, shared: list[MemRef] = shared) -> None:
                machine.budget.spend(_THREAD_STEPS + len(frame) // 64)
                private = [self._buffer(value.type, static_shape(value.type)) for value in self._private]
                given = thread.position if arguments is None else arguments
                with machine.sample.thread() if machine.sample and not self._waits else nullcontext():
                    self._body.run(frame.copy(), (*given, *shared, *private))
                memory.unwind(0, self._op)

            try:
                self._run_block(launch, threads, run)
            finally:
                machine.thread = None
                memory.stack, machine.calls = host
                for thread in threads:
                    if thread.coroutine:  # It is true while it waits.
                        thread.coroutine.throw()
            memory.unwind(depth, self._op)

    def _run_block(self, launch: Op, threads: list[Thread], run: Callable[[Thread], None]) -> None:
        machine, taken = self._machine, None
        while True:
            arrivals = []
            for thread in machine.races.concurrently(launch, threads, _SAME_BLOCK):
                machine.thread, machine.memory.stack, machine.calls = thread, thread.stack, thread.calls
                if not self._waits:
                    run(thread)
                elif thread.coroutine is None:
                    thread.coroutine = greenlet(run)
                    thread.coroutine.gr_context = copy_context()  # NumPy keeps its error state there.
                    arrivals.append(thread.coroutine.switch(thread))
                else:
                    arrivals.append(thread.coroutine.switch(taken))
            if not any(arrivals):
                return
            barrier, _, combine = next(filter(None, arrivals))
            for thread, arrival in zip(threads, arrivals, strict=True):
                if not arrival or arrival[0] is not barrier:
                    instead = "waits at another" if arrival else "ends without it"
                    text = (
                        f"is reached by only some threads of a block: thread {thread.position[3:6]} {instead}"
                    )
                    raise located(Faulted("undefined", text), barrier)
            taken = combine([brought for _, brought, _ in arrivals]) if combine else None

    def _places(self, sizes: Sequence[int]) -> Any:
        """x counts fastest."""
        ranges, sample = [range(size) for size in reversed(sizes)], self._machine.sample
        return (point[::-1] for point in (sample.points(ranges) if sample else points(ranges)))

    def _buffer(self, type_: str, sizes: Sequence[int]) -> MemRef:
        return self._machine.memory.allocate("stack", self._op, type_, self._machine.element(type_), sizes)

    def _forget_workgroup_globals(self) -> None:
        """Each block has its own."""
        for definition, memref in self._machine.memory.globals.items():
            if in_workgroup_memory(definition.attributes["type"]):
                memref.buffer.marks.fill(self._machine.origins.uninitialised(definition))
                memref.buffer.reads = memref.buffer.writes = None

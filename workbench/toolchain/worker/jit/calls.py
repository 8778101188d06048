"""The fork in which compiled code runs. It answers calls until its pipe closes or the code does wrong."""

from __future__ import annotations

import contextlib
import ctypes
import os
import pickle
import resource
import signal
import struct
import threading
import time
import traceback
from typing import Any, BinaryIO, NoReturn

from . import descriptors, libc
from .heap import Block, Heap, Stop
from .runtime import Runtime
from .sizes import FILL_BYTES, GLOBALS_FUNCTION, STACK_BYTES
from .spool import Spool

PRINT_LIMIT = 16 << 20
_UNBUFFERED = 2

_Packed = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


class Caller:
    spool: Spool

    def __init__(
        self, runtime: Runtime, entries: dict[str, int], requests: BinaryIO, replies: BinaryIO
    ) -> None:
        self.runtime, self.entries, self.requests, self.replies = runtime, entries, requests, replies
        self.buffers: list[Block] = []
        self.other_threads = self.budget = 0
        self._ending = threading.RLock()

    def serve(self, settings: dict[str, Any]) -> None:
        runtime = self.runtime
        runtime.heap = Heap(runtime.arena, settings["fill"], settings["guard"], settings["memory"])
        runtime.end = self.end
        runtime.state[1] = settings["accesses"]
        ctypes.memset(runtime.fill, settings["fill"], FILL_BYTES)
        os.environ.update(settings["environment"])
        _capture_output()
        libc.run_on_stack(self._answer_all, runtime.stack, STACK_BYTES)

    def _answer_all(self) -> None:
        libc.catch_faults(self._on_signal)
        self.other_threads = _thread_count() - 1
        _start_openmp()
        try:
            while True:
                self._send(self._call(**pickle.load(self.requests)))
        except EOFError:
            return
        except Stop as stop:
            self.end(stop)
        except Exception:
            self.end(Stop("failed", reason=traceback.format_exc()))

    def _send(self, reply: dict[str, Any]) -> None:
        data = pickle.dumps(reply, 4)
        self.replies.write(struct.pack("Q", len(data)))
        self.replies.write(data)
        self.replies.flush()

    def _on_signal(self, number: int, address: int) -> None:
        op, writes = self.runtime.op, self.runtime.writes
        if number in (signal.SIGSEGV, signal.SIGBUS):
            self.end(Stop("access", address=address, op=op, writes=writes, trapped=True))
        self.end(Stop("signal", name=signal.Signals(number).name, op=op))

    def end(self, stop: Stop) -> NoReturn:
        self._ending.acquire()  # Of several threads that fault, the first reports.
        try:
            facts = stop.facts
            if "address" in facts:
                block = self.runtime.heap.around(facts["address"])
                facts["block"] = block and block.facts(facts["address"], facts.get("length", 1))
                facts["stack_op"] = self.runtime.stack_op(facts["address"])
                facts["region"] = self.runtime.region(facts["address"])
            self._send(
                {"stop": facts, "steps": self.budget - self.runtime.state[2], **self.runtime.probes.report()}
            )
        finally:
            os._exit(0)

    def _call(
        self,
        entry: str,
        buffers: list[bytes],
        written: list[int],
        arguments: list[Any],
        result_size: int,
        views: list[dict[str, Any]],
        alignment: int,
        repeats: int,
        steps: int,
        state: dict[str, tuple[int, int]],
        global_count: int,
        spool: str,
        probe: dict[str, Any] | None = None,
    ) -> dict[str, Any]:
        """`written` buffers go back, and so do `views`, the returned ones.

        See `_argument`, `_view`, `_returned` and `_state`. With `probe`, for `Probes.start`, the reply
        holds only what the probes saw.
        """
        self.spool = Spool(spool)
        if probe:
            self.runtime.probes.start(self.spool, **probe)
        heap = self.runtime.heap
        self.buffers = [heap.allocate(len(content), alignment, -1) for content in buffers]
        for number, block in enumerate(self.buffers):
            block.buffer = number
        slots = [self._argument(argument) for argument in arguments] + [_stored(bytes(result_size))]
        packed, function = (ctypes.c_size_t * len(slots))(*slots), _Packed(self.entries[entry])
        seconds, frees = [], heap.frees
        for repeat in range(repeats):
            if repeat:
                self._discard(slots[-1], views)
            for number, content in enumerate(buffers):
                ctypes.memmove(self.buffers[number].start, content, len(content))
            self.budget = self.runtime.state[2] = steps
            start = time.perf_counter()
            function(packed)
            seconds.append(time.perf_counter() - start)
        if probe:
            raise Stop("enough")
        self.runtime.state[0] = 0
        for block in list(heap.blocks.values()):
            heap.check_red_zones(block)
        kept: list[int] = []
        returned = [
            self._returned(_view(slots[-1], **view), number, kept) for number, view in enumerate(views)
        ]
        leaks: dict[int, list[int]] = {}
        for block in heap.blocks.values():
            if block.op >= 0 and block.freed is None and block.start not in kept:
                leaks.setdefault(block.op, []).append(block.size)
        return {
            "result": ctypes.string_at(slots[-1], result_size),
            "views": returned,
            "buffers": [
                self._content(block) if number in written else b""
                for number, block in enumerate(self.buffers)
            ],
            "leaks": [(op, len(sizes), sum(sizes)) for op, sizes in leaks.items()],
            "frees": heap.frees - frees,
            "seconds": seconds,
            "steps": steps - self.runtime.state[2],
            "state": self._state(state, global_count) if state else {},
            "threads": max(1, _thread_count() - self.other_threads),
        }

    def _content(self, block: Block) -> bytes | tuple[int, int]:
        return self.spool.put(descriptors.View(0, block.start, 0, (block.size,), (1,), 1).array())

    def _state(self, wanted: dict[str, tuple[int, int]], count: int) -> dict[str, bytes]:
        """The content of globals, each given by its number among the `count` of the module, and its size."""
        table = (ctypes.c_size_t * count)()
        argument = ctypes.c_size_t(ctypes.addressof(table))
        _Packed(self.entries[GLOBALS_FUNCTION])((ctypes.c_size_t * 1)(ctypes.addressof(argument)))
        return {name: ctypes.string_at(table[number], size) for name, (number, size) in wanted.items()}

    def _argument(self, argument: Any) -> int:
        """The address of a value: bytes, a pointer to a buffer, or one to the descriptor of a buffer."""
        if isinstance(argument, int):
            return _stored(struct.pack("Q", self.buffers[argument].start))
        if isinstance(argument, tuple):
            start = self.buffers[argument[0]].start
            return _stored(struct.pack("Q", _stored(struct.pack("QQ", start, start) + argument[1])))
        return _stored(argument)

    def _returned(self, view: descriptors.View, number: int, kept: list[int]) -> dict[str, Any]:
        """The shape, content and owner of a returned buffer. `kept` gathers the blocks of the results."""
        block, region = self.runtime.heap.around(view.aligned), self.runtime.region(view.aligned)
        owner: tuple[str, int | None] = ("unknown", None)
        if block is None:
            if "global" in (region, self.runtime.region(view.allocated)):
                owner = "global", None
            elif region in ("stack", "dead-stack"):
                owner = "stack", None
        elif block.freed is not None:
            owner = "freed", None
        elif block.buffer is not None:
            owner = ("argument", block.buffer) if any(block is b for b in self.buffers) else owner
        else:
            owner = ("result", kept.index(block.start)) if block.start in kept else ("fresh", None)
        kept.append(block.start if block else 0)
        low, high = view.extent()
        if owner[0] in ("stack", "freed") and low < high:
            return {
                "owner": owner,
                "block": block and block.facts(low),
                "stack_op": self.runtime.stack_op(view.aligned),
            }
        try:
            return {
                "owner": owner,
                "shape": view.sizes,
                "data": self.spool.put(self.runtime.checked(view).array()),
            }
        except Stop as stop:
            raise Stop(**stop.facts, view=number) from None

    def _discard(self, result: int, views: list[dict[str, Any]]) -> None:
        """Free what an unguarded call returned, as its caller would."""
        for address in {_view(result, **view).allocated for view in views if "bare" not in view}:
            if self.runtime.region(address) == "unknown" and not self.runtime.heap.around(address):
                libc.c.free(address)


def _view(
    result: int, offset: int, itemsize: int, rank: int | None = None, index_bytes: int = 8, bare: Any = None
) -> descriptors.View:
    """The descriptor at `offset` in the result. A bare pointer comes with its offset, sizes and strides."""
    if bare:
        pointer = ctypes.c_size_t.from_address(result + offset).value
        return descriptors.View(pointer, pointer, bare[0], bare[1], bare[2], itemsize)
    if rank is None:
        return descriptors.unranked(result + offset, itemsize)
    return descriptors.ranked(result + offset, rank, itemsize, index_bytes)


def _stored(data: bytes) -> int:
    """A copy that is aligned for any type of its size."""
    alignment = max(16, 1 << len(data).bit_length())
    address = libc.round_up(libc.c.malloc(len(data) + alignment), alignment)
    ctypes.memmove(address, data, len(data))
    return address


def _capture_output() -> None:
    """C and Python then print in order, up to a fault, and no more than the limit."""
    with contextlib.suppress(ValueError):
        libc.c.setvbuf(ctypes.c_void_p.in_dll(libc.c, "stdout"), None, _UNBUFFERED, 0)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_FSIZE, (PRINT_LIMIT, resource.getrlimit(resource.RLIMIT_FSIZE)[1]))


def _start_openmp() -> None:
    """LLVM's runtime leaves a file behind unless it ends in good order, which it never does here."""
    with contextlib.suppress(AttributeError, OSError):
        libc.c.omp_get_max_threads()
        os.remove(f"/dev/shm/__KMP_REGISTERED_LIB_{os.getpid()}_{os.getuid()}")


def _thread_count() -> int:
    try:
        return len(os.listdir("/proc/self/task"))
    except OSError:
        return 0

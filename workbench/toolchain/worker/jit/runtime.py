"""The functions that compiled code calls, and what they know of its memory."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Collection
from ctypes import c_int, c_int64, c_size_t, c_void_p
from typing import Any, NoReturn

from . import descriptors, libc
from .heap import Arena, Block, Heap, Stop
from .library import Functions, runner_functions
from .probes import Probes
from .sizes import FILL_BYTES, STACK_BYTES

#: A frame of any likely size that does not fit the stack ends in here.
_BELOW_STACK = 1 << 36
#: What MLIR puts in the descriptor of a global, where the pointer to free would be.
_GLOBAL_MARK = 0xDEADBEEF
#: The lowest part of that space stands for stack buffers that were returned, with this much for each op.
_DEAD_STACK, _DEAD_BUFFER = 1 << 35, 1 << 16


class Runtime:
    """Made before compiling. Each fork then gives it a heap, and a way to end the run."""

    heap: Heap
    end: Callable[[Stop], NoReturn]

    def __init__(self) -> None:
        self.arena = Arena()
        self.probes = Probes(self.checked)
        self._lowest = libc.reserve(_BELOW_STACK + STACK_BYTES + libc.PAGE)
        self.stack = self._lowest + _BELOW_STACK
        libc.open_pages(self.stack, STACK_BYTES)
        #: The tag of the last access or call, and how many more accesses and steps the run may make.
        self.state = (c_int64 * 3)()
        self.fill = libc.reserve(FILL_BYTES, usable=True)
        self.globals: dict[int, int] = {}

    @property
    def op(self) -> int:
        return int(self.state[0] >> 32) - 1

    @property
    def writes(self) -> bool:
        return bool(self.state[0] & 1)

    def symbols(self, wanted: Collection[str]) -> dict[str, int]:
        functions = {
            **self._memory_functions(),
            **runner_functions(self.checked),
            **self.probes.functions(wanted),
        }
        return {
            "wb_state": ctypes.addressof(self.state),
            "wb_fill": self.fill,
            "wb_notes": self.probes.notes,
            "wb_arena": self.arena.start,
            "wb_bounds": self.arena.table,
            **{
                name: libc.callback(self._stopping(f), *types)
                for name, (f, *types) in functions.items()
                if name in wanted
            },
        }

    def _stopping(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """No exception can pass through compiled code."""

        def call(*arguments: Any) -> Any:
            try:
                return function(*arguments)
            except Stop as stop:
                stop.facts.setdefault("op", self.op)
                self.end(stop)
            except Exception as error:
                self.end(Stop("failed", reason=f"{type(error).__name__}: {error}"))

        return call

    def _memory_functions(self) -> Functions:
        def allocate(size: int, alignment: int = 0) -> int:
            return self.heap.allocate(size, alignment, self.op).start

        def allocate_at(size: int, padding: int, op: int) -> int:
            # MLIR asks for more than it needs and aligns the pointer itself, which would hide an overflow.
            return self.heap.allocate(size - padding, padding, op).start

        def stop(kind: str) -> NoReturn:
            raise Stop(kind, op=self.op)

        return {
            "wb_allocate": (allocate_at, c_void_p, c_int64, c_int64, c_int64),
            "wb_malloc": (allocate, c_void_p, c_int64),
            "wb_aligned_alloc": (
                lambda alignment, size: allocate(size, alignment),
                c_void_p,
                c_int64,
                c_int64,
            ),
            "wb_calloc": (
                lambda n, size: ctypes.memset(allocate(n * size), 0, n * size),
                c_void_p,
                c_int64,
                c_int64,
            ),
            "wb_realloc": (self._reallocate, c_void_p, c_size_t, c_int64),
            "wb_free": (
                lambda address: self.heap.release(address, self.op) if address else None,
                None,
                c_size_t,
            ),
            "wb_abort": (lambda: stop("abort"), None),
            "wb_exit": (lambda _: stop("exit"), None, c_int),
            "wb_out_of_steps": (lambda: stop("steps"), None),
            "wb_enough": (lambda: stop("enough"), None),
            "wb_too_long": (lambda: stop("too-long"), None),
            "wb_bad_access": (self._bad_access, None, c_size_t, c_int64),
            "wb_outside": (self._outside, None, c_int64, c_int64, c_int64, c_int64),
            "wb_dead_stack": (lambda op: self._lowest + (op + 1) * _DEAD_BUFFER, c_void_p, c_int64),
            "memrefCopy": (self._copy, None, c_int64, c_size_t, c_size_t),
        }

    def _reallocate(self, address: int, size: int) -> int:
        old, new = self.heap.blocks.get(address), self.heap.allocate(size, 0, self.op)
        if old and old.freed is None:
            ctypes.memmove(new.start, address, min(size, old.size))
        if address:
            self.heap.release(address, self.op)
        return new.start

    def _bad_access(self, address: int, length: int) -> NoReturn:
        raise Stop("access", address=address, length=length, op=self.op, writes=self.writes)

    def _outside(self, offset: int, length: int, size: int, op: int) -> NoReturn:
        """An access missed the stack buffer or global that its pointer was made from."""
        block = Block(0, size, 0, size, False, op)
        raise Stop("access", op=self.op, writes=self.writes, block=block.facts(offset, length))

    def checked(self, view: descriptors.View, writes: bool = False) -> descriptors.View:
        """Stop unless all elements lie in the live block that the view points into."""
        if min(view.sizes, default=0) < 0:
            raise Stop("negative-size", op=self.op, sizes=list(view.sizes))
        low, high = view.extent()
        on_heap = self.heap.guard and low < high and self.region(view.aligned) == "unknown"
        block = self.heap.around(view.aligned) if on_heap else None
        if block and (block.freed is not None or low < block.start or high > block.start + block.size):
            raise Stop("access", op=self.op, writes=writes, block=block.facts(low, high - low))
        if low < high and self.region(low) == "dead-stack":
            raise Stop("access", op=self.op, writes=writes, address=low)
        return view

    def _copy(self, itemsize: int, source: int, target: int) -> None:
        origin, goal = (descriptors.unranked(address, itemsize) for address in (source, target))
        # Like MLIR's own function, this takes the sizes from the source.
        goal = descriptors.View(
            goal.allocated, goal.aligned, goal.offset, origin.sizes, goal.strides, itemsize
        )
        dtype = f"u{itemsize}" if itemsize in (1, 2, 4, 8) else None
        self.checked(goal, writes=True).array(dtype)[...] = self.checked(origin).array(dtype)

    def region(self, address: int) -> str:
        """What lies at an address outside the heap."""
        if self._lowest <= address < self._lowest + _DEAD_STACK:
            return "dead-stack"
        if self._lowest <= address < self.stack + STACK_BYTES:
            return "stack" if address >= self.stack else "below-stack"
        inside = any(start <= address < start + size for start, size in self.globals.items())
        return "global" if inside or address == _GLOBAL_MARK else "unknown"

    def stack_op(self, address: int) -> int:
        """The op that allocated a stack buffer which was then returned, or -1."""
        return (address - self._lowest) // _DEAD_BUFFER - 1 if self.region(address) == "dead-stack" else -1

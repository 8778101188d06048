"""The C library calls behind guard pages, fault handlers and a stack of our own."""

from __future__ import annotations

import ctypes
import mmap
import signal
import sys
from collections.abc import Callable
from ctypes import c_int, c_size_t, c_void_p
from typing import Any

PAGE = mmap.PAGESIZE
_LINUX = sys.platform == "linux"
_READ_WRITE = mmap.PROT_READ | mmap.PROT_WRITE
_MAP_FIXED = 0x10
_ANONYMOUS = mmap.MAP_PRIVATE | mmap.MAP_ANON | (0x4000 if _LINUX else 0)  # With MAP_NORESERVE.
_SIGNAL_STACK = 1 << 20
_FAULTS = (signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGTRAP)

c = ctypes.CDLL(None)
c.mmap.restype = c.malloc.restype = c_void_p
c.mmap.argtypes = [c_void_p, c_size_t, c_int, c_int, c_int, ctypes.c_int64]
c.mprotect.argtypes = [c_void_p, c_size_t, c_int]
c.malloc.argtypes = [c_size_t]
c.free.argtypes = [c_void_p]
c.pthread_attr_setstack.argtypes = [c_void_p, c_void_p, c_size_t]

#: Compiled code holds the addresses of these.
_callbacks: list[Any] = []


def callback(function: Callable[..., Any], result: Any, *arguments: Any) -> int:
    """The address of a C function that calls `function`."""
    _callbacks.append(ctypes.CFUNCTYPE(result, *arguments)(function))
    return ctypes.cast(_callbacks[-1], c_void_p).value or 0


def round_up(number: int, step: int) -> int:
    return -(-number // step) * step


def reserve(size: int, usable: bool = False) -> int:
    """Address space that costs no memory until it is touched."""
    return _map(None, size, _READ_WRITE if usable else 0, _ANONYMOUS)


def map_file(path: str, size: int, alignment: int, writable: bool) -> int:
    address = round_up(reserve(size + alignment), alignment)
    protection = _READ_WRITE if writable else mmap.PROT_READ
    with open(path, "rb") as file:
        return _map(address, size, protection, mmap.MAP_PRIVATE | _MAP_FIXED, file.fileno())


def open_pages(address: int, size: int) -> bool:
    return not c.mprotect(address, size, _READ_WRITE)


def close_pages(address: int, size: int) -> None:
    """Give the memory back, and make every access fault."""
    _map(address, size, 0, _ANONYMOUS | _MAP_FIXED)


def _map(address: int | None, size: int, protection: int, flags: int, file: int = -1) -> int:
    mapped: int = c.mmap(address, size, protection, flags, file, 0)
    if mapped == c_void_p(-1).value:
        raise MemoryError(f"cannot reserve {size} bytes of address space")
    return mapped


def catch_faults(handler: Callable[[int, int], None]) -> None:
    """Call `handler(signal, address)` on a fault, even if this thread's stack is used up."""
    space = reserve(_SIGNAL_STACK, usable=True)
    c.sigaltstack((c_size_t * 3)(space, *((0, _SIGNAL_STACK) if _LINUX else (_SIGNAL_STACK, 0))), None)

    def on_signal(number: int, info: int, _context: int) -> None:
        handler(number, c_size_t.from_address(info + (16 if _LINUX else 24)).value)

    # A struct sigaction with SA_SIGINFO | SA_ONSTACK, as words.
    action = (c_size_t * 19)(callback(on_signal, None, c_int, c_void_p, c_void_p))
    if _LINUX:
        action[17] = 0x08000004
    else:
        action[1] = 0x41 << 32
    for number in _FAULTS:
        c.sigaction(int(number), action, None)


def run_on_stack(work: Callable[[], None], low: int, size: int) -> None:
    """Run `work` to its end in a thread whose stack is at `low`."""
    attributes, thread = ctypes.create_string_buffer(256), c_void_p()
    c.pthread_attr_init(attributes)
    c.pthread_attr_setstack(attributes, low, size)
    start = callback(lambda _: work(), c_void_p, c_void_p)
    if c.pthread_create(ctypes.byref(thread), attributes, c_void_p(start), None):
        raise MemoryError("cannot start a thread")
    c.pthread_join(thread, None)

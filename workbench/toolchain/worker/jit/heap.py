"""The guarded allocator.

Each block lies at the end of its own pages in one arena, between pages that fault, and no address is used
twice. A table gives the bounds of the block on each page, for the checks in compiled code. Once a program
has made very many blocks, further ones come from malloc, with red zones and a quarantine.
"""

from __future__ import annotations

import ctypes
import threading
from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import libc
from .sizes import ARENA_BYTES, TABLE_SHIFT

#: A mapped block costs two of the 65,530 mappings that Linux allows a process, and three system calls.
_PAGED_BLOCKS = 5000
_GAP = 1 << 18
_RED_ZONE = 32
_QUARANTINE_BLOCKS = 4096
_BLOCK_OVERHEAD = 400
_MALLOC_ALIGNMENT = 16


class Stop(Exception):
    """Ends the run with a fault. The facts are plain data for the parent, which words them."""

    def __init__(self, kind: str, **facts: Any) -> None:
        super().__init__(kind)
        self.facts = {"kind": kind, **facts}


@dataclass
class Block:
    start: int
    size: int
    #: The block with its red zones.
    low: int
    high: int
    paged: bool
    op: int
    #: The number of the caller's buffer, if it is one.
    buffer: int | None = None
    freed: int | None = None

    def facts(self, address: int, length: int = 1) -> dict[str, Any]:
        """About an access of `length` bytes. One that starts inside goes wrong at the end."""
        offset = address - self.start
        place = {
            "offset": self.size if 0 <= offset < self.size < offset + length else offset,
            "size": self.size,
        }
        return {**place, "allocated": self.op, "freed": self.freed, "buffer": self.buffer}


class Arena:
    """Reserved before compiling, since compiled code holds these addresses."""

    def __init__(self) -> None:
        entries = ARENA_BYTES >> TABLE_SHIFT
        self.start = libc.reserve(ARENA_BYTES)
        self.table = libc.reserve(16 * entries, usable=True)
        memory: Any = (ctypes.c_char * (16 * entries)).from_address(self.table)
        self.bounds = np.frombuffer(memory, np.uint64)

    def set_bounds(self, block: Block, start: int, end: int) -> None:
        first, last = ((address - self.start) >> TABLE_SHIFT for address in (block.low, block.high))
        self.bounds[2 * first : 2 * last : 2] = start
        self.bounds[2 * first + 1 : 2 * last : 2] = end


class Heap:
    def __init__(self, arena: Arena, fill: int, guard: bool, limit: int) -> None:
        self.arena, self.fill, self.guard, self.limit = arena, fill, guard, limit
        self.blocks: dict[int, Block] = {}
        self.frees = 0
        self._live_bytes = 0
        self._paged = 0
        self._next = arena.start + _GAP
        self._quarantine: deque[Block] = deque()
        self._quarantined_bytes = 0
        self._lock = threading.RLock()

    def allocate(self, size: int, alignment: int, op: int) -> Block:
        alignment = max(alignment, _MALLOC_ALIGNMENT)
        with self._lock:
            if size < 0 or self._live_bytes + size > self.limit:
                raise Stop("out-of-memory", op=op, size=size, live=self._live_bytes)
            self._live_bytes += size + _BLOCK_OVERHEAD
            block = self._in_arena(size, alignment, op) or self._from_malloc(size, alignment, op)
            self.blocks[block.start] = block
        ctypes.memset(block.low, self.fill, block.high - block.low)
        return block

    def _in_arena(self, size: int, alignment: int, op: int) -> Block | None:
        low, span = self._next, libc.round_up(size + alignment, libc.PAGE)
        if (
            not self.guard
            or self._paged >= _PAGED_BLOCKS
            or low + span + _GAP > self.arena.start + ARENA_BYTES
        ):
            return None
        if not libc.open_pages(low, span):
            return None
        self._next, self._paged = low + span + _GAP, self._paged + 1
        block = Block((low + span - size) // alignment * alignment, size, low, low + span, True, op)
        self.arena.set_bounds(block, block.start, block.start + size)
        return block

    def _from_malloc(self, size: int, alignment: int, op: int) -> Block:
        span = size + alignment + 2 * _RED_ZONE
        low = libc.c.malloc(span)
        if not low:
            raise Stop("out-of-memory", op=op, size=size, live=self._live_bytes)
        return Block(libc.round_up(low + _RED_ZONE, alignment), size, low, low + span, False, op)

    def release(self, address: int, op: int) -> None:
        with self._lock:
            block = self.blocks.get(address)
            if block is None or block.buffer is not None or block.freed is not None:
                if not self.guard:
                    return
                twice = block is not None and block.freed is not None
                raise Stop("double-free" if twice else "invalid-free", op=op, address=address)
            self.check_red_zones(block)
            block.freed = op
            self.frees += 1
            self._live_bytes -= block.size + _BLOCK_OVERHEAD
            if block.paged:
                self.arena.set_bounds(block, 0, 0)
                libc.close_pages(block.low, block.high - block.low)
                return
            ctypes.memset(block.start, self.fill, block.size)
            self._quarantine.append(block)
            self._quarantined_bytes += block.size
            while len(self._quarantine) > _QUARANTINE_BLOCKS or self._quarantined_bytes > self.limit // 8:
                self._recycle(self._quarantine.popleft())

    def _recycle(self, block: Block) -> None:
        self.check_red_zones(block)
        self._quarantined_bytes -= block.size
        del self.blocks[block.start]
        libc.c.free(block.low)

    def check_red_zones(self, block: Block) -> None:
        """Stop if something wrote beside the block, or into it after it was freed."""
        if not self.guard or (block.paged and block.freed is not None):
            return
        beside = ((block.start + block.size, block.high), (block.low, block.start))
        for low, high in beside if block.freed is None else ((block.low, block.high),):
            rest = ctypes.string_at(low, high - low).lstrip(bytes([self.fill]))
            if rest:
                raise Stop("access", address=high - len(rest), writes=True, op=-1)

    def around(self, address: int) -> Block | None:
        """The block that holds `address`, or that it misses narrowly."""
        if address in self.blocks:
            return self.blocks[address]
        for block in list(self.blocks.values()):
            reach = _GAP // 2 if block.paged else 0
            if block.low - reach <= address < block.high + reach:
                return block
        return None

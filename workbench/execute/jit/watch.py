"""Makes a module in the LLVM dialect watch one byte: which store last wrote it, and what the loads had read by then.

Time is the number of stores so far. The header of `wb_notes` holds the time, the address, the time at which to stop,
the last hit, and whether to stop at the first. Each load has a slot for its latest read, and a second that keeps
the read from before the last hit.
"""

import struct
from dataclasses import dataclass

from workbench.execute.jit.guards import ranges_of
from workbench.execute.jit.helpers import READ_BYTES, SLOT_BYTES
from workbench.execute.jit.lowering import labelled_op
from workbench.execute.jit.taps import Notes


@dataclass(frozen=True)
class Read:
    """The last execution of a load before a write."""

    op: int
    time: int
    address: int
    size: int
    #: The first `READ_BYTES` of what it got.
    data: bytes


@dataclass(frozen=True)
class Write:
    """The last store to the watched byte."""

    op: int
    address: int
    #: Where the byte lies in the `size` bytes that were stored, and what it became.
    offset: int
    size: int
    byte: int
    reads: tuple[Read, ...]


def watch_accesses(text: str, notes: Notes) -> str:
    output: list[str] = []
    for line in text.split("\n"):
        op = labelled_op(line)
        after: list[str] = []
        for pointer, size, writes in ranges_of(line) if op is not None else ():
            assert op is not None
            name = f"%wb_watch{len(output)}{'w' * writes}"
            if not writes:
                notes.loads.append((op, notes.reserve(2 * SLOT_BYTES)))
            numbers = {"_which": op if writes else notes.loads[-1][1]}
            numbers |= {"": size} if isinstance(size, int) else {}
            lines = [f"    {name}{key} = llvm.mlir.constant({n} : i64) : i64" for key, n in numbers.items()]
            lines.append(
                f"    llvm.call @{'wb_stored' if writes else 'wb_loading'}"
                f"({pointer}, {name if isinstance(size, int) else size}, {name}_which) : (!llvm.ptr, i64, i64) -> ()"
            )
            (after if writes else output).extend(lines)
        output += [line, *after]
    return "\n".join(output)


def header(address: int, until: int, first: bool = False) -> bytes:
    """What the notes start with, to watch `address` up to the time `until`, or up to the `first` hit."""
    return struct.pack("8x2Q48xQ", address, until, first)


def last_write(data: bytes, notes: Notes) -> Write | None:
    """From the notes that a run left."""
    hit, op, address, offset, size, byte = struct.unpack_from("6Q", data, 24)

    def read(op: int, slot: int) -> Read:
        time, address, size = struct.unpack_from("3Q", data, slot)
        return Read(op, time, address, size, data[slot + 24 : slot + 24 + min(size, READ_BYTES)])

    reads = (
        latest if (latest := read(load, slot)).time < hit else read(load, slot + SLOT_BYTES)
        for load, slot in notes.loads
    )
    return Write(op, address, offset, size, byte, tuple(each for each in reads if each.size)) if hit else None

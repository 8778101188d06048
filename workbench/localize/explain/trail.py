"""Follows one wrong element back through compiled code: to the store that wrote it, and the load that fed that."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from workbench.execute.jit.tracing import Tracer
from workbench.execute.jit.watch import Read, Write
from workbench.execute.recording import Product, underlying
from workbench.execute.signature import port_of
from workbench.ir.attributes import Array
from workbench.ir.tree import Op, OpTree, Value
from workbench.ir_diff.model import Diff

#: Each store on the way costs two more runs. So many, and so many steps in all.
_MOST_STORES = 12
_MOST_STEPS = 500_000_000

Index = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Side:
    """A stage in compiled code, with a byte in its fresh memory."""

    tracer: Tracer
    tree: OpTree
    fill: int

    def write_of(self, product: Product, index: Index) -> Write | None:
        spot = self.tracer.locate(product, index, self.fill)
        return spot and self.tracer.last_write(*spot, self.fill)

    def source_of(self, read: Read, offset: int, first: bool = False) -> Write | None:
        """The store whose byte a load got. None if there is none, or if something unseen came after it."""
        write = self.tracer.last_write(read.address + offset, read.time, self.fill, first)
        is_stale = write and not first and offset < len(read.data) and write.byte != read.data[offset]
        return None if is_stale else write

    def op(self, access: Write | Read | None) -> Op | None:
        return self.tree.ops[access.op] if access else None

    def feeding(self, write: Write) -> list[Read]:
        """The reads that the stored value was computed from."""
        ops = {op.id for op in _computed_from(self.tree.ops[write.op])}
        return [read for read in write.reads if read.op in ops]


@dataclass(frozen=True, eq=False)
class Trail:
    index: Index
    #: The op that last wrote the element, in the wrong stage and in the stage before.
    store: Op | None
    old_store: Op | None = None
    #: A load on the way to it that got another value than its counterpart.
    load: Op | None = None
    #: The ops that had written what each read.
    writer: Op | None = None
    old_writer: Op | None = None


@dataclass(frozen=True, eq=False)
class FreshRead:
    """A load of memory that nothing has written."""

    load: Op
    allocation: Op | None


def compare_writes(
    pool: ThreadPoolExecutor,
    new: Side,
    old: Side,
    products: tuple[Product, Product],
    index: Index,
    diff: Diff,
    wrong: Callable[[Array, Array], Array],
) -> Trail:
    """`wrong(expected, actual)` gives a mask of the elements that differ too much."""
    other = pool.submit(old.write_of, products[1], index)
    ours, theirs = new.write_of(products[0], index), other.result()
    trail = Trail(index, new.op(ours), old.op(theirs))
    kept = {right: left for left, right in diff.matching.items()}

    def corresponds(ours: Read | Write, theirs: Read | Write) -> bool:
        return theirs.op in (kept.get(ours.op), *diff.sources.get(ours.op, ()))

    for depth in range(_MOST_STORES // 3):
        found = (
            ours
            and theirs
            and _differing_read(new, new.feeding(ours), old.feeding(theirs), corresponds, wrong)
        )
        if not found or new.tracer.steps > _MOST_STEPS:
            break
        read, partner, offset = found
        other = pool.submit(old.source_of, partner, offset)
        ours, theirs = new.source_of(read, offset), other.result()
        is_alike = corresponds(ours, theirs) if ours and theirs else ours is theirs
        # Further back, the two sides may be in different trips. So only a change of writer counts there.
        if not depth or not is_alike:
            trail = replace(trail, load=new.op(read), writer=new.op(ours), old_writer=old.op(theirs))
        if not is_alike:
            break
    return trail


def _differing_read(
    side: Side,
    reads: list[Read],
    old_reads: list[Read],
    corresponds: Callable[[Read, Read], bool],
    wrong: Callable[[Array, Array], Array],
) -> tuple[Read, Read, int] | None:
    """The first read that got another value than its counterpart, that counterpart, and the byte that differs."""
    for read in reads:
        load = side.tree.ops[read.op]
        partners = [each for each in old_reads if corresponds(read, each) and each.size == read.size]
        port = port_of(load.results[0].type) if load.name.endswith(("load", "transfer_read")) else None
        if not port or len(partners) != 1 or len(read.data) % port.dtype.itemsize:
            continue
        actual, expected = (np.frombuffer(each.data, port.dtype) for each in (read, partners[0]))
        for lane in np.flatnonzero(wrong(expected, actual)):
            return read, partners[0], int(lane) * port.dtype.itemsize
    return None


def find_fresh_read(one: Side, other: Side, product: Product, index: Index) -> FreshRead | None:
    """Both sides are the same code. A load that gets other bytes on each side is on the way to the fresh memory."""
    ours, theirs = one.write_of(product, index), other.write_of(product, index)
    found = None
    for _ in range(_MOST_STORES):
        if not ours or not theirs or ours.op != theirs.op:
            break
        varying = []
        for read, twin in zip(one.feeding(ours), other.feeding(theirs), strict=False):
            if (at := _varying_byte(read, twin, ours)) is not None:
                is_fill = read.data[at : at + 1] + twin.data[at : at + 1] == bytes([one.fill, other.fill])
                # A sum reads what it wrote on the trip before. If only that varies, it did from the first trip.
                varying.append((read.address == ours.address, not is_fill, at, read, twin))
        if not varying:
            break
        is_own, is_computed, at, read, twin = min(varying, key=lambda each: each[:2])
        if not is_computed:  # It may yet be a copy, or a NaN that has spread.
            found = FreshRead(load := one.tree.ops[read.op], _allocation(load))
        if one.tracer.steps > _MOST_STEPS:
            break
        ours = one.source_of(read, at, first=is_own)
        theirs = ours and other.source_of(twin, at, first=is_own)
    return found


def _varying_byte(read: Read, twin: Read, write: Write) -> int | None:
    """Of a copy or a vector, the byte that went to the watched place comes first."""
    if (read.op, read.size) != (twin.op, twin.size):
        return None
    places = [write.offset] * (read.size == write.size) + list(range(len(read.data)))
    return next((at for at in places if at >= len(read.data) or read.data[at] != twin.data[at]), None)


def _allocation(load: Op) -> Op | None:
    owners = {underlying(value).owner for value in load.operands}
    makers = [
        op
        for op in owners
        if isinstance(op, Op) and op.name.endswith(("alloc", "alloca", "empty", "alloc_tensor"))
    ]
    return makers[0] if len(makers) == 1 else None


def _computed_from(store: Op) -> Iterator[Op]:
    """It, and the ops behind its scalars and vectors. A loop that carries a value counts as a whole."""
    pending, seen = [store], set()
    while pending:
        for op in pending.pop().walk():
            if op not in seen:
                seen.add(op)
                yield op
                pending += filter(None, map(_maker, op.operands))


def _maker(value: Value) -> Op | None:
    if value.type.startswith(("memref<", "tensor<")) or value.owner is None:
        return None
    if isinstance(value.owner, Op):
        return value.owner
    around = value.owner.parent
    return around if around and around.results and value.type != "index" else None

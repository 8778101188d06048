"""Makes a kernel with barriers into a function that runs one whole block.

The code between two barriers becomes a loop over the threads. A value that outlives its loop is kept in an
array with an element for each thread. All threads must reach a barrier together, so a loop or branch around
one is decided by the first thread.
"""

from collections.abc import Sequence

from workbench.execute.jit.builder import Builder
from workbench.ir.tree import Op, Value

#: The ops inside which a barrier can be.
SPLITTABLE = ("scf.for", "scf.if")

#: A value, and the array in which each thread is to leave it.
_Saves = Sequence[tuple[Value, Value]]


def has_barrier(op: Op) -> bool:
    return any(inner.name == "gpu.barrier" for inner in op.walk())


def split_at_barriers(function: Op, shared: int, thread: Sequence[Value], sizes: Sequence[Value]) -> None:
    """The first `shared` ops of the function run once for the block. `thread` are the ids that it was given."""
    entry = function.regions[0].blocks[0]
    splitter = _Splitter(function, thread, sizes)
    body = splitter.split(entry.ops[shared:], ())
    entry.ops = [*entry.ops[:shared], *splitter.prologue.ops, *body]


class _Splitter:
    def __init__(self, function: Op, thread: Sequence[Value], sizes: Sequence[Value]) -> None:
        self._thread, self._sizes = thread, sizes
        self._arrays: dict[Value, Value] = {}
        self._users: dict[Value, list[Op]] = {}
        for op in function.walk():
            for value in op.operands:
                self._users.setdefault(value, []).append(op)
        self.prologue = b = Builder(function.location)
        self._count = b.op("arith.muli", [b.op("arith.muli", sizes[:2]), sizes[2]])

    def split(self, ops: Sequence[Op], yielded: Sequence[Value]) -> list[Op]:
        """The ops of a block, whose terminator's operands go to the arrays `yielded`."""
        *ops, end = ops
        b, stretch = Builder(end.location), list[Op]()
        for op in ops:
            if not has_barrier(op):
                stretch.append(op)
                continue
            results = [self._array(value) for value in op.results]
            initial = op.operands[3:] if op.name == "scf.for" else []
            self._for_each_thread(b, stretch, list(zip(initial, results, strict=False)))
            stretch = []
            if op.name != "gpu.barrier":
                self._for_the_block(b, op, results)
        self._for_each_thread(b, stretch, list(zip(end.operands, yielded, strict=True)))
        end.operands = []
        return [*b.ops, end]

    def _array(self, value: Value) -> Value:
        self._arrays[value] = self.prologue.op(
            "memref.alloca", [self._count], f"memref<?x{value.type}>", operandSegmentSizes="array<i32: 1, 0>"
        )
        return self._arrays[value]

    def _for_the_block(self, b: Builder, op: Op, results: Sequence[Value]) -> None:
        op.results = []
        op.operands = [
            b.op("memref.load", [self._arrays[it], b.constant(0)], it.type) if it in self._arrays else it
            for it in op.operands[:3]
        ]
        for block in (block for region in op.regions for block in region.blocks):
            self._arrays.update(zip(block.arguments[1:], results, strict=False))
            del block.arguments[1:]
            block.ops = self.split(block.ops, results)
        b.ops.append(op)

    def _for_each_thread(self, outer: Builder, ops: Sequence[Op], saves: _Saves) -> None:
        if not ops and not saves:
            return
        b, (width, height, _) = Builder(outer.location), self._sizes
        x, y, z = ids = [Value("", "index") for _ in self._thread]
        row = b.op("arith.addi", [b.op("arith.muli", [z, height]), y])
        number = b.op("arith.addi", [b.op("arith.muli", [row, width]), x])
        own = dict(zip(self._thread, ids, strict=True))

        def of_thread(value: Value) -> Value:
            if value in self._arrays and value not in own:
                own[value] = b.op("memref.load", [self._arrays[value], number], value.type)
            return own.get(value, value)

        inside = {inner: None for op in ops for inner in op.walk()}
        for op in inside:
            op.operands = [of_thread(value) for value in op.operands]
        stores = [(of_thread(value), array) for value, array in saves]
        for value in (value for op in ops for value in op.results):
            if any(user not in inside for user in self._users.get(value, ())):
                stores.append((value, self._array(value)))
        b.ops += ops
        b.ops += [Op("memref.store", operands=[*store, number], location=b.location) for store in stores]
        outer.loops(self._sizes[::-1], ids[::-1], b.ops)

"""The ops between tensors and buffers."""

from typing import Any

from workbench.execute.interpreter.core.engine import Evaluator, Scope, evaluates
from workbench.execute.interpreter.core.operands import segment_sizes, split
from workbench.execute.interpreter.core.stops import Faulted, Unsupported
from workbench.execute.interpreter.memory.buffers import MemRef, Storage
from workbench.execute.interpreter.rules.memref import require_same_sizes
from workbench.execute.interpreter.rules.tensor import uninitialised
from workbench.execute.interpreter.values.model import Tensor, known, shape_text
from workbench.ir.tree import Op


@evaluates("bufferization.alloc_tensor", honours=("memory_space",))
def _alloc_tensor(op: Op, scope: Scope) -> Evaluator:
    count, copies, _ = segment_sizes(op)
    return lambda *operands: operands[count] if copies else uninitialised(op, scope, operands[:count])


@evaluates("bufferization.to_tensor", steps=40, honours=("restrict", "writable"))
def _to_tensor(op: Op, scope: Scope) -> Evaluator:
    # A dialect conversion puts it right after the allocation, and so before the op that fills the buffer.
    (buffer,), users = op.operands, scope.machine.tree.users
    is_fresh = isinstance(buffer.owner, Op) and buffer.owner.name == "memref.alloc" and users[buffer][0] is op
    if is_fresh and len(users[buffer]) > 1 and "restrict" not in op.attributes:
        raise Unsupported("stands for a buffer that is filled later, which only bufferization makes visible")
    return lambda memref: scope.machine.memory.read(memref, op)


@evaluates(
    "bufferization.to_buffer",
    "bufferization.to_memref",
    "bufferization.clone",
    steps=60,
    honours=("read_only",),
)
def _new_buffer(op: Op, scope: Scope) -> Evaluator:
    memory, (result,) = scope.machine.memory, op.results
    storage: Storage = "heap" if op.name == "bufferization.clone" else "tensor"

    def copy(source: MemRef | Tensor) -> MemRef:
        content = memory.read(source, op) if isinstance(source, MemRef) else source
        memref = memory.holding(storage, op, result.type, scope.element(result), content)
        if "read_only" in op.attributes:
            memref.buffer.allocation.read_only = "a buffer that is declared read_only"
        return memref

    return copy


@evaluates("bufferization.materialize_in_destination", steps=40, honours=("restrict", "writable"))
def _materialize(op: Op, scope: Scope) -> Evaluator:
    owner = op.operands[1].owner
    if isinstance(owner, Op) and owner.name == "bufferization.to_tensor" and "writable" in owner.attributes:
        raise Unsupported("writes to the buffer behind a tensor, which only bufferization makes visible")

    def materialize(source: Tensor, target: MemRef | Tensor) -> Tensor:
        if isinstance(target, MemRef):
            require_same_sizes(source.shape, target)
            scope.machine.memory.write(target, source, op)
        elif source.shape != target.shape:
            raise Faulted(
                "undefined", f"puts {shape_text(source.shape)} into a tensor of {shape_text(target.shape)}"
            )
        return source

    return materialize


@evaluates("bufferization.dealloc", steps=12)
def _dealloc(op: Op, scope: Scope) -> Evaluator:
    sizes = segment_sizes(op)

    def dealloc(*operands: Any) -> Any:
        memrefs, conditions, retained = split(operands, sizes)
        pairs = zip(memrefs, conditions, strict=True)
        owned = {it.buffer.allocation: it for it, condition in pairs if known(condition, "a branch")}
        kept = [memref.buffer.allocation for memref in retained]
        for allocation, memref in owned.items():
            if allocation not in kept:
                scope.machine.memory.free(memref, op)
        results = [allocation in owned for allocation in kept]
        return results[0] if len(results) == 1 else results

    return dealloc

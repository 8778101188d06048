"""The passes of the demos on threads and GPUs. Each has one fault, planted on purpose and marked PLANTED.

This file runs in the worker, which supplies `ir`.
"""

from collections.abc import Iterator
from typing import Any

ir: Any = globals().get("ir")


def blocks_in(op: Any) -> Iterator[Any]:
    """Inner blocks first."""
    for region in op.regions:
        for block in region.blocks:
            for inner in list(block.operations):
                yield from blocks_in(inner.operation)
            yield block


def planted_strip_frontend_attributes(module: Any) -> None:
    """Remove the attributes that the frontend left on the module."""
    attributes = module.operation.attributes
    for name in [attributes[index].name for index in range(len(attributes))]:
        if not name.startswith("llvm."):  # PLANTED: dlti.* is not the frontend's.
            del attributes[name]


def planted_parallelize_loops(module: Any) -> None:
    """Make each innermost loop parallel, if no value is carried through it."""
    ops = [op.operation for block in blocks_in(module.operation) for op in block.operations]
    for loop in [op for op in ops if op.name == "scf.for"]:
        body = loop.regions[0].blocks[0]
        inside = [op.operation for op in body.operations][:-1]
        # PLANTED: a sum can be carried through memory too, as that of a matmul is.
        if len(loop.results) or any(len(op.regions) for op in inside):
            continue
        with ir.InsertionPoint(loop), loop.location:
            sizes = {"operandSegmentSizes": ir.DenseI32ArrayAttr.get([1, 1, 1, 0])}
            parallel = ir.Operation.create("scf.parallel", [], list(loop.operands), sizes, regions=1)
            block = parallel.regions[0].blocks.append(ir.IndexType.get())
            end = ir.Operation.create("scf.reduce", ip=ir.InsertionPoint(block))
        for op in inside:
            op.move_before(end)
        body.arguments[0].replace_all_uses_with(block.arguments[0])
        loop.erase()


def planted_drop_idle_barriers(module: Any) -> None:
    """Drop a barrier if nothing before it writes to memory."""
    for block in list(blocks_in(module.operation)):
        has_written = False
        for op in [op.operation for op in block.operations]:
            has_written |= op.name == "memref.store"  # PLANTED: it does not look inside an scf.if.
            if op.name == "gpu.barrier" and not has_written:
                op.erase()

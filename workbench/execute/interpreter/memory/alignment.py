"""The alignment that an op asks for, or promises."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from workbench.execute.interpreter.core.stops import Faulted
from workbench.execute.interpreter.memory.buffers import Allocation, Buffer
from workbench.execute.interpreter.memory.layout import shaped_type, static_shape
from workbench.execute.interpreter.values.model import scalar_of
from workbench.ir.attributes import integer
from workbench.ir.tree import Op


def alignment_of(op: Op) -> int:
    return integer(op.attributes.get("alignment", "0")) or 1


def cell_bytes(memref_type: str) -> int:
    return scalar_of(memref_type).bytes * math.prod(static_shape(shaped_type(memref_type).element))


def misaligned(allocation: Allocation, address: int, promised: int) -> Faulted:
    return allocation.fault(
        "undefined",
        f"promises an alignment of {promised} bytes for an address that is only sure to have {address & -address}",
    )


def alignment_check(op: Op, memref_type: str) -> Callable[[Buffer, Any], None]:
    """Holds the promise of `op` against one cell of a buffer of that type, or an array of cells."""
    promised, size = alignment_of(op), cell_bytes(memref_type)

    def check(buffer: Buffer, cells: Any) -> None:
        addresses = np.ravel(buffer.address + cells * size)
        if (broken := addresses[addresses % promised != 0]).size:
            raise misaligned(buffer.allocation, int(broken[0]), promised)

    return check if promised > 1 else lambda buffer, cells: None

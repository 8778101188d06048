"""What both executors need to know of a GPU launch."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate

from workbench.ir.attributes import integers
from workbench.ir.tree import Op, Value

#: The ops that tell a thread its place, in the order of the twelve first arguments of a gpu.launch.
POSITIONS = ("gpu.block_id", "gpu.thread_id", "gpu.grid_dim", "gpu.block_dim")
#: The ops at which the threads of a block wait for each other.
BARRIERS = ("gpu.barrier", "gpu.all_reduce")

_WORKGROUP = re.compile(r", (?:3(?: : i\d+)?|#gpu\.address_space<workgroup>)>$")
_TARGETS = {"nvvm": "NVVM", "rocdl": "ROCDL", "spirv": "SPIR-V", "xevm": "XeVM"}


@dataclass(frozen=True)
class Launch:
    """The operands of a gpu.launch or gpu.launch_func."""

    #: The sizes of the grid, and then those of a block.
    sizes: Sequence[Value]
    clusters: Sequence[Value]
    #: The bytes of dynamic shared memory, if they are given.
    shared_bytes: Sequence[Value]
    arguments: Sequence[Value]

    @classmethod
    def of(cls, op: Op) -> "Launch":
        at = [0, *accumulate(integers(op.attributes["operandSegmentSizes"]))]
        arguments = op.operands[at[11] : at[12]] if op.name == "gpu.launch_func" else []
        return cls(
            op.operands[at[1] : at[7]], op.operands[at[7] : at[10]], op.operands[at[10] : at[11]], arguments
        )


def axis_of(op: Op) -> int:
    """0, 1 or 2 for an op such as `gpu.thread_id x`."""
    return "xyz".index(op.attributes["dimension"].rstrip(">")[-1])


def is_block_barrier(op: Op) -> bool:
    """Whether a gpu.barrier is for the threads of one block, and not for a subgroup, a cluster or a chosen few."""
    return not op.operands and "workgroup" in op.attributes.get("scope", "workgroup")


def in_workgroup_memory(type_: str) -> bool:
    return bool(_WORKGROUP.search(type_))


def without_tokens(values: Iterable[Value]) -> list[Value]:
    return [value for value in values if value.type != "!gpu.async.token"]


def lowered_kernels(ops: Sequence[Op]) -> str | None:
    """Why no launch among `ops` can run, as a clause whose subject is gpu.launch_func. None if they can."""
    device = [inner for op in ops if op.name in ("gpu.module", "gpu.binary") for inner in op.walk()]
    form = next((_TARGETS[op.dialect] for op in device if op.dialect in _TARGETS), None)
    if any(op.name == "gpu.binary" for op in device):
        form = "a binary"
    elif any(op.name == "llvm.func" and op.children() for op in device):
        form = form or "in the LLVM dialect"
    return f"starts a kernel that is already {form}, which only a GPU can run" if form else None


def unclear_launch(launch: Op, body: Op) -> str | None:
    """Why the meaning of a launch is not known here, as a clause whose subject is the launch."""
    if Launch.of(launch).clusters:
        return "has clusters of blocks, which are not run on the CPU"
    for op in body.walk():
        if op.name in ("memref.alloc", "memref.alloca") and in_workgroup_memory(op.results[0].type):
            return f"gets workgroup memory from {op.name}, and only a later pass decides who shares that"
    return None

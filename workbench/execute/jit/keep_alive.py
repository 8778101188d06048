"""Keeps unused values from being erased on the way to LLVM.

Many lowering passes erase dead ops in passing. A dead load that is out of bounds, or an unused buffer that
leaks, would then show only in the stages that are already lowered, and the wrong pass would get the blame.
"""

from workbench.ir.tree import Block, Op, Region, Value
from workbench.ir.types import dtype_of, element_type

_DIALECTS = ("affine", "arith", "index", "math", "memref", "scf", "tensor", "vector")
#: These allow no call in their bodies.
_CLOSED = ("vector.mask", "memref.generic_atomic_rmw", "omp.atomic.update")


def keep_unused_values(module: Op) -> None:
    """Pass each unused result to a function that does nothing. Edits a private tree in place."""
    ops = list(module.walk())
    used = {value for op in ops for value in op.operands}
    sinks: dict[str, str] = {}
    for op in ops:
        if op.dialect not in _DIALECTS or op.name.endswith(".constant") or not op.block or not op.results:
            continue
        value = op.results[0]
        if (
            used.intersection(op.results)
            or value.type.startswith("tensor<")
            or dtype_of(element_type(value.type)) is None
        ):
            continue
        if all(around.name not in _CLOSED and around.dialect != "gpu" for around in op.ancestors()):
            sink = sinks.setdefault(value.type, f"wb_keep_{len(sinks)}")
            call = Op("func.call", operands=[value], attributes={"callee": f"@{sink}"}, location=op.location)
            op.block.ops.insert(op.block.ops.index(op) + 1, call)
    for type_, name in sinks.items():
        attributes = {
            "sym_name": f'"{name}"',
            "function_type": f"({type_}) -> ()",
            "sym_visibility": '"private"',
        }
        body = Region([Block([Value("", type_)], [Op("func.return")])])
        module.regions[0].blocks[0].ops.append(Op("func.func", attributes=attributes, regions=[body]))

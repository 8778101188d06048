"""The parallel constructs of a stage."""

import re
from collections import Counter

from workbench.ir.affine import affine_map
from workbench.ir.attributes import integers, items
from workbench.ir.snapshot import Snapshot
from workbench.ir.tree import Op, Value

_CONSTRUCT = re.compile(
    r'^ *(?:%[^=\n]*= )?"?(scf\.parallel|scf\.forall|affine\.parallel|omp\.parallel|gpu\.launch(?:_func)?'
    r"|async\.execute|acc\.parallel)(?![\w.])",
    re.M,
)
_WORDS = (
    "scf.parallel",
    "scf.forall",
    "e.parallel",
    "p.parallel",
    "gpu.launch",
    "async.execute",
    "c.parallel",
)


def constructs(text: str) -> Counter[str]:
    """How many loops, regions and launches of each kind the text of a stage runs in parallel."""
    return Counter(_CONSTRUCT.findall(text) if any(word in text for word in _WORDS) else ())


def uses_openmp(ir: Snapshot | None) -> bool:
    return ir is not None and ("omp.parallel" in ir.text or "__kmpc_fork_call" in ir.text)


def has_shared_accumulation(ir: Snapshot) -> bool:
    return "iterator_types" in ir.text and ir.tree is not None and any(map(shared_accumulations, ir.tree.ops))


def shared_accumulations(op: Op) -> list[int]:
    """The loops of a linalg.generic that are called parallel, though they accumulate into one element."""
    if op.name != "linalg.generic":
        return []
    kinds, maps = (op.attributes[name] for name in ("iterator_types", "indexing_maps"))
    inputs, block = integers(op.attributes["operandSegmentSizes"])[0], op.regions[0].blocks[0]
    found: list[int] = []
    for at, yielded in enumerate(block.ops[-1].operands, inputs):
        if yielded is not block.arguments[at] and _depends(yielded, block.arguments[at], op):
            indices = " ".join(map(str, affine_map(items(maps)[at]).results))
            used = {int(number) for number in re.findall(r"d(\d+)", indices)}
            found += [
                loop for loop, kind in enumerate(items(kinds)) if "parallel" in kind and loop not in used
            ]
    return found


def _depends(value: Value, argument: Value, op: Op) -> bool:
    reached = {argument}
    for inner in op.children():
        if any(operand in reached for nested in inner.walk() for operand in nested.operands):
            reached.update(inner.results)
    return value in reached

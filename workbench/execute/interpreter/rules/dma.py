"""DMA transfers. Each is done at once when it starts, so a missing wait is not seen."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.execute.interpreter.core.engine import Evaluator, Scope, evaluates
from workbench.execute.interpreter.core.machine import Machine
from workbench.execute.interpreter.core.operands import split
from workbench.execute.interpreter.core.stops import Unsupported
from workbench.execute.interpreter.memory.buffers import MemRef
from workbench.execute.interpreter.memory.layout import shaped_type
from workbench.execute.interpreter.memory.store import require_cells
from workbench.execute.interpreter.structured.index_maps import index_function
from workbench.execute.interpreter.values.model import numbers
from workbench.ir.affine import affine_map
from workbench.ir.tree import Op

Place = tuple[MemRef, Sequence[Any]]


def _transfer(machine: Machine, op: Op, source: Place, target: Place, amounts: Sequence[Any]) -> None:
    """`amounts` is the count, and then perhaps a stride and the elements per stride of the slower side."""
    count, *pattern = numbers(amounts, "a size")
    if count <= 0:
        return
    machine.budget.reserve((count,))
    memory = machine.memory
    dense = spread = np.arange(count)
    if pattern:
        spread = dense // pattern[1] * pattern[0] + dense % pattern[1]
    spaces = [_space(value.type) for value in op.operands if value.type.startswith("memref<")]
    if pattern and spaces[0] == spaces[1]:
        raise Unsupported("has a stride, and does not show on which side")
    read, written = (spread, dense) if spaces[0] < spaces[1] else (dense, spread)
    read, written = read + memory.locate(*source, "reads"), written + memory.locate(*target, "writes")
    require_cells(source[0].buffer, read, "reads")
    require_cells(target[0].buffer, written, "writes")
    memory.scatter(target[0].buffer, written, memory.gather(source[0].buffer, read, op), op)


def _space(type_: str) -> int:
    last = ("", *shaped_type(type_).extras)[-1].partition(" ")[0]
    return int(last) if last.isdecimal() else 0


@evaluates("affine.dma_start", steps=80, honours=("src_map", "dst_map", "tag_map"))
def _affine_start(op: Op, scope: Scope) -> Evaluator:
    maps = [affine_map(op.attributes[f"{name}_map"]) for name in ("src", "dst", "tag")]
    sizes = [1 + each.dimensions + each.symbols for each in maps]
    functions = [index_function(scope.machine, op, each) for each in maps]

    def start(*operands: Any) -> None:
        groups = zip(split(operands, sizes), functions, strict=True)
        source, target, _ = ((group[0], indices(group[1:])) for group, indices in groups)
        _transfer(scope.machine, op, source, target, operands[sum(sizes) :])

    return start


@evaluates("memref.dma_start", steps=80)
def _memref_start(op: Op, scope: Scope) -> Evaluator:
    def start(*operands: Any) -> None:
        source, target, tag = (
            (value, operands[at + 1 : at + 1 + len(value.sizes)])
            for at, value in enumerate(operands)
            if isinstance(value, MemRef)
        )
        count = 2 + len(source[1]) + len(target[1])
        amounts = (operands[count], *operands[count + 2 + len(tag[1]) :])
        _transfer(scope.machine, op, source, target, amounts)

    return start


evaluates("affine.dma_wait", "memref.dma_wait", steps=1, honours=("tag_map",))(
    lambda op, scope: lambda *operands: None
)

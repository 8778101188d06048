"""The promises that `torch.export` makes about dynamic sizes. Passes rely on them, so a run must keep them."""

import re
from dataclasses import dataclass

import numpy as np

from workbench.extend import (
    AffineMap,
    Evaluator,
    Faulted,
    Op,
    Scope,
    Tensor,
    affine_map,
    evaluates,
    integer,
)

#: A symbol is looked for up to so far past the size that depends on it.
_REACH = 1024


@dataclass
class _Size:
    least: int
    most: int
    value: int | None = None


@evaluates("torch.symbolic_int", steps=1, honours=("symbol_name", "min_val", "max_val"))
def _symbol(op: Op, scope: Scope) -> Evaluator:
    least, most = (integer(op.attributes[name]) for name in ("min_val", "max_val"))
    return lambda: _Size(max(least, 1), most)


@evaluates("torch.bind_symbolic_shape", honours=("shape_expressions",))
def _bind(op: Op, scope: Scope) -> Evaluator:
    machine, sizes = scope.machine, affine_map(op.attributes["shape_expressions"])

    def bind(tensor: Tensor, *symbols: _Size) -> None:
        for axis, size in enumerate(tensor.shape):
            if not _can_be(size, AffineMap(0, sizes.symbols, (sizes.results[axis],)), symbols):
                raise Faulted("undefined", f"promises other sizes than {list(tensor.shape)}")
        if any(each.value is not None and not each.least <= each.value <= each.most for each in symbols):
            machine.fringe = machine.fringe or f"{op.name} gets a size outside the range of its symbol"

    return bind


def _can_be(size: int, expression: AffineMap, symbols: tuple[_Size, ...]) -> bool:
    """A symbol gets its value from the first size that leaves it only one."""
    tried = np.arange(size + _REACH)
    values = [tried if each.value is None else each.value for each in symbols]
    unknown = [
        each for at, each in enumerate(symbols) if each.value is None and f"s{at}" in _names(expression)
    ]
    if len(unknown) > 1:
        return True
    fitting = tried[np.broadcast_to(expression(*values)[0] == size, tried.shape)]
    if unknown and len(fitting) == 1:
        unknown[0].value = int(fitting[0])
    return bool(len(fitting))


def _names(expression: AffineMap) -> list[str]:
    return re.findall(r"s\d+", str(expression.results[0]))

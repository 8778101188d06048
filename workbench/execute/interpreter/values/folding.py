"""Combining many values into one, in order and in their own type."""

import re

import numpy as np

from workbench.execute.interpreter.core.budget import ELEMENTS_PER_STEP
from workbench.execute.interpreter.core.machine import Machine
from workbench.execute.interpreter.core.stops import Unsupported
from workbench.execute.interpreter.values.elementwise import Site, inheriting
from workbench.execute.interpreter.values.integers import lowest
from workbench.execute.interpreter.values.model import Scalar, Tensor, combined, marked
from workbench.ir.tree import Op

_ORDERED = {"arith.addf": np.add, "arith.mulf": np.multiply}
_EXACT = "addi muli andi ori xori maxsi minsi maxui minui maximumf minimumf maxnumf minnumf"
#: The kernels that `fold` takes.
COMBINERS = frozenset(_ORDERED) | {f"arith.{name}" for name in _EXACT.split()}
# From this many lanes, a Python loop over rows beats `accumulate`.
_WIDE = 256


def fold(site: Site, name: str, start: Tensor, rows: Tensor) -> Tensor:
    """`start` combined with each row in turn."""
    if name in _ORDERED:
        return _fold_in_order(site, _ORDERED[name], start.spread(rows.shape[1:]), rows)
    while (count := rows.shape[0]) > 1:  # These are exact, so pairs give the same result.
        if count % 2:
            start = site.apply(name, start, _rows(rows, -1))
        rows = site.apply(name, _rows(rows, slice(0, count - 1, 2)), _rows(rows, slice(1, count, 2)))
    result: Tensor = site.apply(name, start, _rows(rows, 0)) if count else start
    return result


def _rows(rows: Tensor, which: int | slice) -> Tensor:
    return rows.moved(lambda array: array[which])


def _fold_in_order(site: Site, combine: np.ufunc, start: Tensor, rows: Tensor) -> Tensor:
    site.machine.budget.spend(16 * rows.data.size // (ELEMENTS_PER_STEP * rows.data.itemsize))
    if start.data.size < _WIDE:
        total = combine.accumulate(np.concatenate([start.data[None], rows.data]), axis=0)[-1]
    else:
        total = start.data.copy()
        for row in rows.data:
            combine(total, row, out=total)
    read = site.machine.origins.read
    marks = None if rows.marks is None else np.asarray(read(rows, site.op).all_marks().max(axis=0, initial=0))
    return inheriting(site, total, read(start, site.op), marked(np.asarray(total), marks))


def stacked(parts: list[Tensor]) -> Tensor:
    return combined(lambda *arrays: np.stack(arrays), *parts)


def neutral(name: str, type_: Scalar) -> Tensor:
    """The value that a combiner leaves others unchanged with."""
    low = lowest(type_)
    value = {
        "addf": -0.0,
        "mulf": 1,
        "muli": 1,
        "andi": -1,
        "minui": -1,
        "maxsi": low,
        "minsi": ~low,
        "maximumf": -np.inf,
        "minimumf": np.inf,
        "maxnumf": np.nan,
        "minnumf": np.nan,
    }.get(name.removeprefix("arith."), 0)
    return Tensor(np.array(value).astype(type_.dtype))


def atomic_kinds(machine: Machine, op: Op) -> list[str]:
    """The combiners that an atomic or an affine.parallel names, or "arith.assign".

    They are read from the custom form: the generic form has only numbers, which differ between versions.
    """
    line = machine.ir.line(op)
    text = machine.ir.text.split("\n", line)[line - 1] if line else ""
    found = re.search(rf'{re.escape(op.name)} (?:"?(\w+)"? %|.*? reduce \(([^)]*)\))', text)
    if not found:
        raise Unsupported("has a kind that only its custom form tells, and this stage has none")
    kinds = re.findall(r"\w+", found[1] or found[2])
    return [
        f"arith.{kind}i" if kind in ("maxs", "mins", "maxu", "minu") else f"arith.{kind}" for kind in kinds
    ]

"""The values that a module has at run time. They stand in for the ops that are taken out."""

from collections.abc import Sequence

import numpy as np

from workbench.execute.interpreter import Listener, Seen
from workbench.execute.signature import Port
from workbench.ir.attributes import Array
from workbench.ir.tree import Op

#: No more is kept of one run. Made-up values stand in for the rest.
_MAX_BYTES = 512 << 20
_DYNAMIC_SIZE = 2


class Values(Listener):
    """What each op took and gave when it first ran, by its id and the position."""

    def __init__(self) -> None:
        self.operands: dict[tuple[int, int], Array] = {}
        self.results: dict[tuple[int, int], Array] = {}
        self._begun: set[int] = set()
        self._ended: set[int] = set()
        self._room = _MAX_BYTES

    def before(self, op: Op, operands: Sequence[Seen]) -> None:
        if op.id not in self._begun:
            self._begun.add(op.id)
            self._keep(self.operands, op, operands)

    def after(self, op: Op, operands: Sequence[Seen], results: Sequence[Seen]) -> None:
        if op.id not in self._ended:
            self._ended.add(op.id)
            self._keep(self.results, op, results)

    def _keep(self, kept: dict[tuple[int, int], Array], op: Op, values: Sequence[Seen]) -> None:
        for index, seen in enumerate(values):
            array = seen.array() if self._room > 0 else None
            if array is not None:
                array = array.copy()
                if (undefined := seen.undefined()) is not None:
                    array[undefined] = 0
                kept[op.id, index] = array
                self._room -= array.nbytes


def made_up(port: Port) -> Array:
    """Small numbers that differ from their neighbours, for a value that was not seen. An index is 0."""
    shape = tuple(_DYNAMIC_SIZE if size is None else size for size in port.shape)
    if port.element == "index":
        return np.zeros(shape, port.dtype)
    numbers = np.random.default_rng(0).integers(
        0 if port.element == "i1" else 1, 2 if port.element == "i1" else 8, shape
    )
    return np.asarray(numbers).astype(port.dtype)


def literal(array: Array, port: Port) -> str | None:
    """The attribute of an `arith.constant` with this value. None if that op cannot hold it."""
    if (
        port.kind == "memref"
        or None in port.shape
        or not port.ranked
        or port.element.startswith(("u", "s", "c"))
    ):
        return None
    if port.element == "i1":
        words = ["true" if flag else "false" for flag in array.ravel()]
    elif array.dtype.kind in "iu":
        words = [str(number) for number in array.ravel().tolist()]
    else:  # A bit pattern is exact, and MLIR prints it as a number again.
        words = [f"0x{bits:X}" for bits in array.ravel().view(f"u{array.itemsize}").tolist()]
    if port.kind == "scalar":
        return words[0] if port.element == "i1" else f"{words[0]} : {port.type}"
    if len(set(words)) == 1:
        return f"dense<{words[0]}> : {port.type}"
    nested = str(np.array(words, dtype=object).reshape(array.shape).tolist()).replace("'", "")
    return f"dense<{nested}> : {port.type}" if words else None

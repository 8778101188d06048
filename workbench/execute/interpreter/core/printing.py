"""What the ops and functions that print have in common."""

import numpy as np

from workbench.execute.interpreter.values.model import Tensor, known
from workbench.ir.attributes import Array

PUNCTUATION = {"newline": "\n", "comma": ", ", "open": "( ", "close": " )", "no_punctuation": ""}


def printable(tensor: Tensor, *, unsigned: bool = False) -> Array:
    """The elements in a dtype that the JIT's own formatting takes."""
    data: Array = known(tensor, "printed output")
    if data.dtype.kind in "fV":
        return data.astype(np.float64)
    return data.astype(np.uint64 if unsigned or data.dtype.kind == "u" else np.int64)

"""The types of the torch dialect that stand for arrays and numbers."""

import re

from workbench.extend import dtype_of, register_type

_VALUE_TENSOR = re.compile(r"!torch\.vtensor<(?:\*|\[([\d?,\s]*)\]), *([\w<>]+)>")

#: PyTorch's `ScalarType` of each element type.
SCALAR_TYPES = {
    "ui8": 0,
    "si8": 1,
    "si16": 2,
    "si32": 3,
    "si64": 4,
    "f16": 5,
    "f32": 6,
    "f64": 7,
    "complex<f32>": 9,
    "complex<f64>": 10,
    "i1": 11,
    "bf16": 15,
}


def _builtin_tensor(text: str) -> str | None:
    """None where the element type is unknown or quantised, and for a sparse tensor."""
    parts = _VALUE_TENSOR.fullmatch(text)
    if not parts or dtype_of(parts[2]) is None:
        return None
    sizes = ["*"] if parts[1] is None else parts[1].replace(",", " ").split()
    return f"tensor<{'x'.join([*sizes, parts[2]])}>"


register_type("!torch.vtensor", _builtin_tensor)
register_type("!torch.int", "i64")
register_type("!torch.float", "f64")
register_type("!torch.bool", "i1")

"""Lines the user's expected outputs up with the outputs of the entry function."""

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from workbench.errors import WorkbenchError
from workbench.execute.arithmetic import epsilon
from workbench.execute.signature import Port, Signature, to_array, wrapped
from workbench.ir.attributes import Array
from workbench.ir.types import integer_width


def expected_outputs(
    signature: Signature,
    expect: Sequence[Any] | Callable[..., Any],
    inputs: Sequence[Array],
    subject: str = "The `expect` function",
) -> dict[str, Array]:
    """By output name, in the output's own dtype. The values are for the results, then the last buffers."""
    values = _call(expect, signature, inputs, subject) if callable(expect) else expect
    results = {f"result {index}": port for index, port in enumerate(signature.results)}
    buffers = [(f"argument {i}", port) for i, port in enumerate(signature.inputs) if port.kind == "memref"]
    extra = len(values) - len(results)
    if not 0 <= extra <= len(buffers) or not values:
        also = f" and {len(buffers)} buffer arguments" if buffers else ""
        raise WorkbenchError(
            f"{len(values)} expected outputs were given, but {signature} has {len(results)} results{also}. "
            "Give one for each result, and then, if you like, one for each of the last buffers."
        )
    ports = results | dict(buffers[len(buffers) - extra :])
    return {
        name: _converted(name, port, value) for (name, port), value in zip(ports.items(), values, strict=True)
    }


def _call(
    function: Callable[..., Any], signature: Signature, inputs: Sequence[Array], subject: str
) -> list[Any]:
    arguments: list[Any] = [array.copy() for array in inputs]
    try:
        try:
            value = function(*arguments)
        except (TypeError, AttributeError):
            if (torch := sys.modules.get("torch")) is None:
                raise
            arguments = [_to_torch(torch, array) for array in inputs]
            value = function(*arguments)
    except Exception as error:
        raise WorkbenchError(
            f"{subject} raised {type(error).__name__}: {error}. It is called with one array for "
            f"each argument of {signature}."
        ) from None
    if value is None:  # It changed its arguments in place.
        return [
            array for array, port in zip(arguments, signature.inputs, strict=True) if port.kind == "memref"
        ]
    if isinstance(value, Mapping):
        return list(value.values())
    is_several = isinstance(value, tuple) or (isinstance(value, list) and len(signature.results) > 1)
    return list(value) if is_several else [value]


def _to_torch(torch: Any, array: Array) -> Any:
    if array.dtype.name == "bfloat16":
        return torch.from_numpy(array.astype(np.float32)).to(torch.bfloat16)
    return torch.from_numpy(array.copy())


def _converted(name: str, port: Port, value: object) -> Array:
    try:
        array = to_array(value)
    except (ValueError, TypeError, RuntimeError) as error:
        raise WorkbenchError(f"The expected {name} must be {port.type}, but is no array: {error}") from None
    if not port.admits(array.shape):
        raise WorkbenchError(f"The expected {name} has the shape {array.shape}, but {name} is {port.type}.")
    if array.dtype.type is np.void and array.itemsize == port.dtype.itemsize:
        return array.view(port.dtype)
    whole = array.dtype.kind in "biu" or (array.dtype.kind == "f" and (array == array.round()).all())
    if (not epsilon(port.dtype) and not whole) or (array.dtype.kind == "c" and port.dtype.kind != "c"):
        raise WorkbenchError(f"The expected {name} has {array.dtype.name} values, but {name} is {port.type}.")
    with np.errstate(all="ignore"):
        return wrapped(array.astype(port.dtype), integer_width(port.element))

"""Calls PyTorch's own ops. Only a worker imports this."""

from typing import Any

import ml_dtypes
import numpy as np
import torch

from workbench.dialects.torch.arrays import to_numpy, to_torch

_WIDER = {5: torch.float64, 6: torch.float64, 15: torch.float64, 9: torch.complex128}

torch.set_grad_enabled(False)


def evaluate(name: str, operands: list[Any], widen: bool, floats: str | None) -> dict[str, Any]:
    """Call the op "aten.add.Tensor". Gives its "results", or why they mean nothing as "refusal" or "fault".

    `floats` is the dtype of its first result, if that is one of floats.
    """
    namespace, packet, overload = [*name.split("."), "default"][:3]
    function = getattr(getattr(getattr(torch.ops, namespace), packet, None), overload, None)
    if function is None:
        return {"refusal": f"is no op of PyTorch {torch.__version__}"}
    parameters = function._schema.arguments
    if any(p.name == "filename" for p in parameters):
        return {"refusal": "uses a file"}
    if any(p.is_write and str(p.type) != "Tensor" for p in parameters):
        return {"refusal": "changes a list in place, which the interpreter cannot follow"}
    if len(operands) > len(parameters):
        return {"refusal": f"has more operands than {function._schema} takes"}
    torch.set_default_dtype(torch.float64 if widen else torch.float32)
    before = torch.get_rng_state() if torch.Tag.nondeterministic_seeded in function.tags else None
    try:
        try:
            value = _call(function, operands, widen, None)
        except RuntimeError:
            if not floats:
                raise
            # The dialect converts mixed floats to the result's type, where PyTorch may insist on one type.
            value = _call(function, operands, widen, np.dtype(getattr(ml_dtypes, floats, floats)))
    except (IndexError, RuntimeError) as error:
        if _is_bad_index(error, operands):
            return {"fault": str(error).partition("\n")[0]}
        raise
    if before is not None and not torch.equal(before, torch.get_rng_state()):
        return {"refusal": "draws random numbers"}
    return {"results": _plain(list(value) if len(function._schema.returns) > 1 else [value])}


def _call(function: Any, operands: list[Any], widen: bool, floats: np.dtype[Any] | None) -> Any:
    positional, keywords = [], {}
    for parameter, operand in zip(function._schema.arguments, operands, strict=False):
        value, kind = _native(operand, floats), str(parameter.real_type)
        if "Device" in kind and value is not None:
            value = torch.device("cpu")
        elif "ScalarType" in kind and widen:
            value = _WIDER.get(value, value)
        if parameter.kwarg_only:
            keywords[parameter.name] = value
        else:
            positional.append(value)
    return function(*positional, **keywords)


def _is_bad_index(error: Exception, operands: list[Any]) -> bool:
    """The dialect takes negative indices in more ops than PyTorch does, so those prove nothing."""
    flat = [part for each in operands for part in (each if isinstance(each, list) else [each])]
    indices = [each for each in flat if isinstance(each, np.ndarray) and each.dtype.kind == "i"]
    words = str(error).lower()
    said = "index" in words and ("out of range" in words or "out of bounds" in words)
    return said and bool(indices) and not any((each < 0).any() for each in indices)


def _native(value: Any, floats: np.dtype[Any] | None) -> Any:
    if isinstance(value, list):
        return [_native(each, floats) for each in value]
    if not isinstance(value, np.ndarray):
        return value
    return to_torch(value.astype(floats) if floats is not None and value.dtype.kind in "fV" else value)


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if isinstance(value, torch.Tensor):
        return to_numpy(value)
    return str(value) if isinstance(value, torch.device) else value

"""Between NumPy and PyTorch, with the float types that only `ml_dtypes` gives NumPy."""

from typing import Any

import ml_dtypes
import numpy as np
import torch
from numpy.typing import NDArray


def to_torch(array: NDArray[Any]) -> torch.Tensor:
    """It may share the array's memory."""
    array = np.require(array, requirements=["C", "W"])
    if not hasattr(ml_dtypes, array.dtype.name):
        return torch.from_numpy(array)
    return torch.from_numpy(array.view(f"i{array.itemsize}")).view(getattr(torch, array.dtype.name))


def to_numpy(tensor: torch.Tensor) -> NDArray[Any]:
    name = str(tensor.dtype).removeprefix("torch.")
    if not hasattr(ml_dtypes, name):
        return np.asarray(tensor.numpy(force=True))
    bits = tensor.detach().view(getattr(torch, f"int{8 * tensor.itemsize}"))
    return np.asarray(bits.numpy(force=True).view(getattr(ml_dtypes, name)))

"""Answers as the viewer reads them: JSON, with arrays as bytes beside it."""

import json
import math
from collections.abc import Callable
from typing import Any

import numpy as np

Json = dict[str, Any]


def encode(answer: object, store: Callable[[bytes], int | str]) -> str:
    """`store` keeps an array's bytes, and gives what stands for them in the JSON."""

    def array(value: object) -> Json:
        if not isinstance(value, np.ndarray):
            raise TypeError(f"{type(value).__name__} cannot be sent to the viewer")
        # Line and op numbers mostly rise in small steps, so their differences compress far better.
        data = np.diff(value, prepend=np.int32(0)) if value.dtype == np.int32 else value
        return {"$array": value.dtype.name, "data": store(data.tobytes())}

    return json.dumps(answer, default=array, separators=(",", ":"), allow_nan=False)


def real(number: float | None) -> float | str | None:
    """JSON has no NaN or infinity, so those go as text."""
    if number is None:
        return None
    return float(number) if math.isfinite(number) else json.dumps(float(number))

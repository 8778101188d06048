"""Calls a function of any importable module, and sends its arrays back as plain data."""

from __future__ import annotations

import importlib
from typing import Any

import numpy as np

ARRAY = "\0array"


def call(module: str, function: str, arguments: dict[str, Any]) -> tuple[bool, Any]:
    """Whether it returned, and its value or its exception in words."""
    try:
        return True, _plain(getattr(importlib.import_module(module), function)(**arguments))
    except Exception as error:
        return False, f"{type(error).__name__}: {error}"


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return {ARRAY: (value.dtype.name, value.shape, value.tobytes())}
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, complex):  # Its pickle names a class.
        return {ARRAY: ("complex128", None, np.array(value).tobytes())}
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(each) for each in value]
    return value

"""The outputs of a run as named arrays, which line up from stage to stage."""

import threading
from collections.abc import Iterator
from dataclasses import replace
from weakref import WeakValueDictionary

import numpy as np

from workbench.execute.model import Run
from workbench.ir.attributes import Array

#: Elements to work on at a time, so that temporaries stay small. An array of no more is not worth sharing.
_CHUNK = 1 << 18


def named_outputs(run: Run) -> dict[str, Array]:
    """Each result as "result 0", each buffer that the entry was given as "argument 2", and "global @state"."""
    results = {f"result {index}": array for index, array in enumerate(run.results)}
    buffers = {f"argument {index}": array for index, array in sorted(run.buffers.items())}
    return results | buffers | {f"global @{name}": array for name, array in run.state.items()}


def output_bytes(run: Run) -> int:
    return sum(array.nbytes for array in named_outputs(run).values())


def chunks(array: Array) -> Iterator[Array]:
    flat = array.reshape(-1)
    return (flat[start : start + _CHUNK] for start in range(0, flat.size, _CHUNK))


def identical(one: Array, other: Array) -> bool:
    """Bit for bit."""
    if one is other or (one.shape, one.dtype) != (other.shape, other.dtype):
        return one is other
    return all(a.tobytes() == b.tobytes() for a, b in zip(chunks(one), chunks(other), strict=True))


class SharedOutputs:
    """Keeps one copy of each large output, since most stages give the very same."""

    def __init__(self) -> None:
        self._arrays: WeakValueDictionary[int, np.ndarray] = WeakValueDictionary()
        self._lock = threading.Lock()

    def share(self, run: Run) -> Run:
        return replace(
            run,
            results=tuple(map(self._shared, run.results)),
            buffers={index: self._shared(array) for index, array in run.buffers.items()},
            state={name: self._shared(array) for name, array in run.state.items()},
        )

    def _shared(self, array: Array) -> Array:
        if array.size <= _CHUNK:
            return array
        with self._lock:
            known = next((each for each in self._arrays.values() if identical(each, array)), array)
            return self._arrays.setdefault(id(known), known)

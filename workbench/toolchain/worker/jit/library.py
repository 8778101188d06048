"""The functions of MLIR's runner libraries, as compiled code calls them. They test the buffers that they get."""

from __future__ import annotations

import os
from collections.abc import Callable
from ctypes import c_char_p, c_double, c_float, c_int64, c_size_t, c_uint16, c_uint64
from dataclasses import replace
from typing import Any

import numpy as np

from . import descriptors
from .descriptors import View
from .heap import Stop
from .text import format_memref, format_number, format_shape
from .utilities import Generator, count_differences

#: By name: the function, the type of its result, and those of its arguments.
Functions = dict[str, tuple[Any, ...]]

_MEMREF_TYPES = {
    "I8": "i1", "I16": "i2", "I32": "i4", "I64": "i8", "Ind": "u8", "F16": "f2", "BF16": "u2",
    "F32": "f4", "F64": "f8", "C32": "c8", "C64": "c16",
}  # fmt: skip
_HIGHEST_RANK = 4


def runner_functions(checked: Callable[..., View]) -> Functions:
    """`checked(view, writes=False)` stops the run unless the view lies in a live buffer."""
    functions = {**_scalar_printers(), **_random_numbers(checked)}
    for suffix in _MEMREF_TYPES:
        functions.update(_on_memrefs(suffix, checked))

    def print_vectors(address: int) -> None:
        vectors = checked(descriptors.ranked(address, 2, 64)).array(("f4", (4, 4)))
        _write(format_memref(vectors, ranked=True, rank=2))

    return {**functions, "_mlir_ciface_printMemrefVector4x4xf32": (print_vectors, None, c_size_t)}


def _scalar_printers() -> Functions:
    def number(value: Any) -> None:
        _write(format_number(value))

    return {
        "printI64": (number, None, c_int64),
        "printU64": (number, None, c_uint64),
        "printF32": (number, None, c_float),
        "printF64": (number, None, c_double),
        "printF16": (lambda bits: number(float(np.uint16(bits).view(np.float16))), None, c_uint16),
        "printBF16": (lambda bits: number(float(_from_bf16(np.array(bits)))), None, c_uint16),
        "printString": (lambda text: os.write(1, text or b""), None, c_char_p),
        "printOpen": (lambda: _write("( "), None),
        "printClose": (lambda: _write(" )"), None),
        "printComma": (lambda: _write(", "), None),
        "printNewline": (lambda: _write("\n"), None),
        # The clock stands still, so that a program that times itself prints the same each time.
        "rtclock": (lambda: 0.0, c_double),
        "nanoTime": (lambda: 0, c_int64),
        "_mlir_ciface_nanoTime": (lambda: 0, c_int64),
        # MLIR's own writes to stderr, which is no output of a run.
        "printFlops": (lambda _: None, None, c_double),
    }


def _random_numbers(checked: Callable[..., View]) -> Functions:
    generators: dict[int, Generator | None] = {}

    def start(seed: int) -> int:
        generators[len(generators) + 1] = Generator(seed)
        return len(generators)

    def generator(handle: int) -> Generator:
        if found := generators.get(handle):
            return found
        raise Stop("no-generator")

    def end(handle: int) -> None:
        generator(handle)
        generators[handle] = None

    def shuffle(address: int, handle: int) -> None:
        target = checked(descriptors.ranked(address, 1, 8), writes=True).array("u8")
        target[...] = generator(handle).permutation(len(target))

    return {
        "rtsrand": (start, c_size_t, c_uint64),
        "rtrand": (lambda handle, most: generator(handle).up_to(most), c_uint64, c_size_t, c_uint64),
        "rtdrand": (end, None, c_size_t),
        "_mlir_ciface_shuffle": (shuffle, None, c_size_t, c_size_t),
    }


def _on_memrefs(suffix: str, checked: Callable[..., View]) -> Functions:
    dtype = np.dtype(_MEMREF_TYPES[suffix])

    def unranked(address: int) -> Any:
        return checked(descriptors.unranked(address, dtype.itemsize)).array(dtype)

    def ranked(rank: int, address: int) -> Any:
        return checked(descriptors.ranked(address, rank, dtype.itemsize)).array(dtype)

    def show(array: Any, ranked: bool = False) -> None:
        _write(format_memref(_from_bf16(array) if suffix == "BF16" else array, ranked))

    def shape(address: int) -> None:
        _write(format_shape(descriptors.unranked(address, dtype.itemsize).sizes) + "\n")

    def verify(rank: int, actual: int, expected: int) -> int:
        return count_differences(ranked(rank, actual), ranked(rank, expected))

    def sort(count: int, address: int) -> None:
        view = replace(descriptors.ranked(address, 1, dtype.itemsize), sizes=(count,))
        checked(view, writes=True).array(dtype).sort()

    functions: Functions = {
        f"printMemref{suffix}": (lambda *memref: show(ranked(*memref)), None, c_int64, c_size_t),
        f"_mlir_ciface_printMemref{suffix}": (lambda address: show(unranked(address)), None, c_size_t),
        f"_mlir_ciface_printMemrefShape{suffix}": (shape, None, c_size_t),
        f"verifyMemRef{suffix}": (verify, c_int64, c_int64, c_size_t, c_size_t),
        f"_mlir_ciface_verifyMemRef{suffix}": (
            lambda *pair: count_differences(*map(unranked, pair)), c_int64, c_size_t, c_size_t
        ),
    }  # fmt: skip
    for rank in range(_HIGHEST_RANK + 1):
        functions[f"_mlir_ciface_printMemref{rank}d{suffix}"] = (
            lambda address, rank=rank: show(ranked(rank, address), ranked=True), None, c_size_t
        )  # fmt: skip
    if suffix in ("I64", "F32", "F64"):
        functions[f"_mlir_ciface_stdSort{suffix}"] = (sort, None, c_int64, c_size_t)
    return functions


def _from_bf16(bits: Any) -> Any:
    return np.asarray(bits.astype(np.uint32) << np.uint32(16)).view(np.float32)


def _write(text: str) -> None:
    os.write(1, text.encode())

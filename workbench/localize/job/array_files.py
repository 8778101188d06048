"""Reads arrays as NumPy, safetensors, PyTorch and IREE write them."""

import math
import os
import re
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from workbench import files
from workbench.errors import WorkbenchError
from workbench.execute.signature import to_array
from workbench.ir.attributes import Array
from workbench.ir.types import dtype_of, integer_width

MAX_ARRAY_BYTES = 8 << 30
_MAX_TEXT_BYTES = 256 << 20

_IREE = re.compile(r"((?:\d{1,12}x){0,32})([su]?i\d+|b?f\d+\w*)(?:=(.*))?", re.S)
_IREE_LINE = re.compile(r"""(?:--(?:input|expected_output)=)?(["']?)(.*?)\1(?:\s*\\)?""")
_SAFETENSORS_TYPES = {"BOOL": "i1", "C64": "complex<f32>", "F8_E4M3": "f8E4M3FN", "F8_E5M2": "f8E5M2"}
_PICKLE = b"\x80\x02"


def load_arrays(given: str | os.PathLike[str]) -> dict[str, Array]:
    """By name, in their order. `given` is a file, or a value as IREE's tools take it, such as `2x3xf32=1`."""
    name = os.fspath(given)
    if not os.path.exists(name) and (value := _IREE.fullmatch(name)):
        return {"arr_0": _from_iree(value, Path())}
    path = Path(os.path.expanduser(name if os.path.exists(name) else name.removeprefix("@")))
    files.refuse_bundle(path)
    try:
        return _from_file(path)
    except OSError as error:
        raise WorkbenchError(
            f"Cannot read {path}: {error.strerror or error}.{files.path_advice(path)}"
        ) from None
    except (*files.UNREADABLE_ZIP, TypeError, MemoryError):
        raise WorkbenchError(
            f"{path} is not an .npz, .npy, .safetensors or .pt file of plain arrays, or is damaged. "
            "Write it with numpy.savez."
        ) from None


def _from_file(path: Path) -> dict[str, Array]:
    with path.open("rb") as file:
        start = file.read(9)
    if start.startswith(b"\x93NUMPY"):
        return {"arr_0": np.array(np.load(path, mmap_mode="r", allow_pickle=False))}
    if start[4:] == b"\0\0\0\0{":
        return _from_safetensors(path)
    if start.startswith(_PICKLE):
        return _from_torch(path)
    if not start.startswith(b"PK"):
        return _from_flags(path)
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_ARRAY_BYTES:
            raise WorkbenchError(f"{path} unpacks past the limit of {MAX_ARRAY_BYTES >> 30} GiB of arrays.")
        if any(name.endswith("/data.pkl") for name in archive.namelist()):
            return _from_torch(path)
    with np.load(path, allow_pickle=False) as arrays:
        return {name: to_array(arrays[name]) for name in arrays.files}


def _from_safetensors(path: Path) -> dict[str, Array]:
    """The format keeps no order, so it is that of the names, with numbers by their value."""
    import safetensors

    try:
        tensors = dict(safetensors.deserialize(files.read_bytes(path, MAX_ARRAY_BYTES)))  # type: ignore[no-untyped-call]
    except safetensors.SafetensorError as error:
        raise ValueError(error) from None
    arrays = {}
    for name in sorted(tensors, key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)):
        kind = tensors[name]["dtype"]
        dtype = _dtype(_SAFETENSORS_TYPES.get(kind) or kind.lower().replace("u", "ui"), f"{name} in {path}")
        arrays[name] = np.frombuffer(tensors[name]["data"], dtype).reshape(tensors[name]["shape"])
    return arrays


def _from_torch(path: Path) -> dict[str, Array]:
    try:
        import torch
    except ImportError:
        raise WorkbenchError(f"{path} needs PyTorch to read it. Install torch, or use numpy.savez.") from None
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
    except Exception:
        raise WorkbenchError(
            f"{path} is damaged, or holds more than tensors, and loading that could run code. "
            "Save a tensor, or a list or dict of them."
        ) from None
    if not isinstance(saved, Mapping):
        saved = {
            f"arr_{i}": each for i, each in enumerate(saved if isinstance(saved, list | tuple) else [saved])
        }
    return {str(name): to_array(each) for name, each in saved.items()}


def _from_flags(path: Path) -> dict[str, Array]:
    """One of IREE's values on each line. Its other flags, and its output's headings, are passed over."""
    arrays: list[Array] = []
    for line in map(str.strip, files.decode(files.read_bytes(path, _MAX_TEXT_BYTES)).split("\n")):
        text = bare[2] if (bare := _IREE_LINE.fullmatch(line)) else line
        if value := _IREE.fullmatch(text):
            arrays.append(_from_iree(value, path.parent))
        elif text.startswith("@"):
            arrays.append(np.load(path.parent / text[1:], allow_pickle=False))
        elif text and not text.startswith(("--", "#", "//", "EXEC @", "result[")):
            raise ValueError(text)
    if not arrays:
        raise ValueError(path)
    return {f"arr_{index}": array for index, array in enumerate(arrays)}


def _from_iree(value: re.Match[str], folder: Path) -> Array:
    """One number fills the array, none means zeros, and `@file` has its raw bytes."""
    shape, what = tuple(map(int, value[1].split("x")[:-1])), value[1] + value[2]
    dtype, size, content = _dtype(value[2], what), math.prod(shape), (value[3] or "").strip()
    if size * dtype.itemsize > MAX_ARRAY_BYTES:
        raise WorkbenchError(f"{what} is past the limit of {MAX_ARRAY_BYTES >> 30} GiB of arrays.")
    try:
        if content.startswith("@"):
            numbers = np.frombuffer(files.read_bytes(folder / content[1:], MAX_ARRAY_BYTES), dtype).copy()
        else:
            numbers = _numbers(re.findall(r"[^\s,\[\]]+", content) or ["0"], dtype, integer_width(value[2]))
    except ValueError as error:
        raise WorkbenchError(f"The values of {what} cannot be read: {error}. Check them.") from None
    if numbers.size not in (1, size):
        raise WorkbenchError(f"{what} takes {size} numbers, or one for all, and has {numbers.size}.")
    return np.full(shape, numbers[0]) if numbers.size == 1 else numbers.reshape(shape)


def _numbers(words: list[str], dtype: "np.dtype[Any]", width: int | None) -> Array:
    if width is None:
        return np.array(list(map(float, words))).astype(dtype)
    integers = list(map(int, words))
    if not all(-(1 << (width - 1)) <= each < 1 << width for each in integers):
        raise ValueError(f"one does not fit in {width} bits")
    return np.array([each % (1 << 64) for each in integers], np.uint64).astype(dtype)


def _dtype(element: str, what: str) -> "np.dtype[Any]":
    if (dtype := dtype_of(element)) is None:
        raise WorkbenchError(f"{what} has the type {element}, which no array here can hold. Convert it.")
    return dtype

"""Builtin types, parsed from their text. A dialect's type that stands for one of them is read as that."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from workbench import packs
from workbench.errors import WorkbenchError
from workbench.ir.scan import ParseError, skip_brackets, split_commas

_SHAPED = re.compile(r"(tensor|memref|vector)<(\*x|(?:(?:\d+|\?|\[\d+\])x)*)(.+)>", re.S)
_INTEGER = re.compile(r"([su]?)i(\d{1,8})")
_STRIDED = re.compile(r"strided<\[(.*)\](?:, *offset: *(\S+))?>")
_NUMPY_NAMES = {
    "index": "int64",
    "i1": "bool",
    "f16": "float16",
    "f32": "float32",
    "f64": "float64",
    "complex<f32>": "complex64",
    "complex<f64>": "complex128",
}
_ML_DTYPES_NAMES = {
    "bf16": "bfloat16",
    "f8E5M2": "float8_e5m2",
    "f8E4M3FN": "float8_e4m3fn",
    "f8E5M2FNUZ": "float8_e5m2fnuz",
    "f8E4M3FNUZ": "float8_e4m3fnuz",
    "f8E4M3B11FNUZ": "float8_e4m3b11fnuz",
    "f8E4M3": "float8_e4m3",
    "f8E3M4": "float8_e3m4",
    "f8E8M0FNU": "float8_e8m0fnu",
    "f6E2M3FN": "float6_e2m3fn",
    "f6E3M2FN": "float6_e3m2fn",
    "f4E2M1FN": "float4_e2m1fn",
}
_DIALECT_TYPE = re.compile(r"!(\w+)(?:\.[\w.]+)?")
_STAND_INS: dict[str, Callable[[str], str | None]] = {}


def register_type(name: str, stands_for: str | Callable[[str], str | None]) -> None:
    """Declare that the values of a dialect's type, such as "!my.tensor", are those of a builtin type.

    `stands_for` is that type, or a function from the whole text of the dialect's type to it, or to None.
    """
    if not _DIALECT_TYPE.fullmatch(name):
        raise WorkbenchError(
            f'register_type takes a name such as "!my.tensor", without parameters, not {name!r}.'
        )
    _STAND_INS[name] = (lambda _: stands_for) if isinstance(stands_for, str) else stands_for
    for cached in (builtin_type, shaped, dtype_of):
        cached.cache_clear()


@lru_cache(4096)
def builtin_type(text: str) -> str:
    """The builtin type that a dialect's type stands for. Any other type stays as it is."""
    name = _DIALECT_TYPE.match(text)
    if not name:
        return text
    packs.load(name[1])
    stands_for = _STAND_INS.get(name[0])
    return (stands_for and stands_for(text)) or text


@dataclass(frozen=True)
class ShapedType:
    """A tensor, memref or vector. None stands for a dynamic size, and for the shape of an unranked type."""

    kind: str
    shape: tuple[int | None, ...] | None
    element: str
    #: Layout and memory space, or encoding.
    extras: tuple[str, ...] = ()
    scalable: bool = False

    @property
    def strided(self) -> tuple[tuple[int | None, ...], int | None] | None:
        """The strides and offset of an explicit `strided<...>` layout."""
        layout = _STRIDED.fullmatch(self.extras[0]) if self.extras else None
        if not layout:
            return None
        return tuple(map(_size, split_commas(layout[1]))), _size(layout[2] or "0")


@lru_cache(4096)
def shaped(text: str) -> ShapedType | None:
    """The parts of a tensor, memref or vector type. None for any other type."""
    match = _SHAPED.fullmatch(builtin_type(text))
    if not match or not match[3].strip():
        return None
    element, *extras = split_commas(match[3])
    sizes = None if match[2] == "*x" else tuple(_size(size.strip("[]")) for size in match[2].split("x")[:-1])
    return ShapedType(match[1], sizes, element, tuple(extras), scalable="[" in match[2])


def element_type(text: str) -> str:
    """The scalar type inside any nest of shaped types."""
    while inner := shaped(text):
        text = inner.element
    return text


def function_type(text: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The argument and result types of `(a, b) -> c`."""
    if not text.startswith("("):
        raise ParseError(f"expected a function type, found {text[:40]!r}")
    end = skip_brackets(text, 0)
    results = text[end:].strip().removeprefix("->").strip()
    if results.startswith("(") and skip_brackets(results, 0) == len(results):
        results = results[1:-1]
    return tuple(split_commas(text[1 : end - 1])), tuple(split_commas(results))


def integer_width(text: str) -> int | None:
    """The bits of an integer or index type. None for any other type."""
    text = builtin_type(text)
    match = _INTEGER.fullmatch(text)
    return int(match[2]) if match else 64 if text == "index" else None


def is_float(text: str) -> bool:
    return bool(re.fullmatch(r"(?:b|t)?f\d+\w*", builtin_type(text)))


@lru_cache(256)
def dtype_of(element: str) -> np.dtype[Any] | None:
    """The NumPy type that holds a scalar type, or None. An odd integer width gets the next wider one."""
    element = builtin_type(element)
    if element in _NUMPY_NAMES:
        return np.dtype(_NUMPY_NAMES[element])
    if element in _ML_DTYPES_NAMES:
        import ml_dtypes

        dtype: np.dtype[Any] = np.dtype(getattr(ml_dtypes, _ML_DTYPES_NAMES[element]))
        return dtype
    width = integer_width(element)
    if not width or width > 64:
        return None
    bits = next(bits for bits in (8, 16, 32, 64) if bits >= width)
    return np.dtype(f"{'u' if element.startswith('u') else ''}int{bits}")


def _size(text: str) -> int | None:
    try:
        return None if text == "?" else int(text)
    except ValueError:
        raise ParseError(f"expected a size or '?', found {text[:40]!r}") from None

"""Builtin attributes, parsed from their text."""

import math
import re
from collections.abc import Mapping
from mmap import mmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.ir.constants import Blob, references
from workbench.ir.scan import STRING, ParseError, skip_brackets, split_commas, unquote
from workbench.ir.types import dtype_of, integer_width, shaped

Array = NDArray[Any]
MAX_INTEGER_WIDTH = 1024

_SYMBOL = re.compile(rf"@({STRING}|[\w$.-]+)")
_NUMBER = re.compile(r"true|false|[-+]?0x[0-9A-Fa-f]+|[-+]?\d+(?:\.\d*)?(?:[eE][-+]?\d+)?")


def integer(text: str) -> int:
    """The value of `3 : i64`, `3` or `true`."""
    literal = text.partition(":")[0].strip()
    try:
        return int(literal == "true") if literal in ("true", "false") else int(literal, 0)
    except ValueError:
        raise ParseError(f"expected an integer attribute, found {text[:40]!r}") from None


def integers(text: str) -> list[int]:
    """The values of `array<i64: 1, 2>`, `[1, 2]` or a `dense<...>` of integers."""
    if text.startswith("dense<"):
        return [int(value) for value in constant(text, {}).ravel()]
    return [integer(item) for item in items(text)]


def items(text: str) -> list[str]:
    """The texts of the elements of `[a, b]` or `array<i64: 1, 2>`."""
    return split_commas(text[1:-1] if text.startswith("[") else text[:-1].partition(":")[2])


def symbol_path(text: str) -> list[str]:
    """The names in `@a` or `@a::@b`."""
    return [unquote(name) for name in _SYMBOL.findall(text)]


def constant(text: str, constants: Mapping[str, Blob]) -> Array:
    """The value of a number, or of a `dense`, `dense_resource` or `sparse` attribute. Do not write to it.

    Integers of more than 64 bits are Python's.
    """
    if text in ("true", "false"):
        return np.array(text == "true")
    if not text.startswith(("dense<", "dense_resource<", "sparse<")):
        literal, _, element = (part.strip() for part in text.partition(":"))
        return _literals([literal], element or ("f64" if "." in literal else "i64")).reshape(())
    end = skip_brackets(text, text.index("<"))
    type_ = shaped(text[end:].lstrip(" :"))
    if not type_ or type_.shape is None or None in type_.shape:
        raise ParseError(f"expected a constant with a static shape, found {text[:40]!r}")
    shape = tuple(size or 0 for size in type_.shape)
    count, body = math.prod(shape), text[6 : end - 1]
    if text.startswith("sparse<"):
        return _sparse(text[7 : end - 1], shape, type_.element)
    if text.startswith("dense_resource<"):
        name = next(iter(references(text)), text[:40])
        if name not in constants:
            raise ParseError(f"the data of the constant {name} is not in the module")
        flat = _raw(constants[name].view(), type_.element, count)
    else:
        flat = _elements(body, type_.element, count)
    if flat.size not in (1, count):
        raise ParseError(f"a constant of {count} elements has data for {flat.size}")
    return flat.reshape(shape) if flat.size == count else np.broadcast_to(flat[0], shape)


def _elements(body: str, element: str, count: int) -> Array:
    if not body.startswith('"0x'):
        return _literals(_NUMBER.findall(body), element)
    try:
        return _raw(bytes.fromhex(body[3:-1]), element, count)
    except ValueError:
        raise ParseError(f"expected pairs of hex digits, found {body[:40]!r}") from None


def _sparse(body: str, shape: tuple[int, ...], element: str) -> Array:
    """The body has a row of indices for each value. Either may be a splat."""
    try:
        array = np.zeros(shape, _dtype(element))
        if body:
            places, values = split_commas(body)
            indices = _literals(_NUMBER.findall(places), "i64")
            rows = (
                indices.reshape(-1, len(shape)) if indices.size > 1 else np.resize(indices, (1, len(shape)))
            )
            array[tuple(rows.T)] = _elements(values, element, len(rows))
    except (ValueError, IndexError, MemoryError):
        raise ParseError(f"expected indices and values of a sparse constant, found {body[:40]!r}") from None
    return array


def _dtype(element: str) -> np.dtype[Any]:
    dtype = np.dtype(object) if 64 < (integer_width(element) or 0) <= MAX_INTEGER_WIDTH else dtype_of(element)
    if dtype is None:
        raise ParseError(f"constants of type {element} are not supported")
    return dtype


def _raw(data: bytes | mmap, element: str, count: int) -> Array:
    if element == "i1":  # Older versions of MLIR pack eight to a byte.
        raw = np.frombuffer(data, np.uint8)
        packed = len(data) == (count + 7) // 8 and len(data) != count
        return (np.unpackbits(raw, count=count, bitorder="little") if packed else raw).astype(bool)
    dtype = _dtype(element)
    width = integer_width(element) or 8 * dtype.itemsize
    stored = -(-width // 8)
    if dtype.hasobject:
        words = (data[at : at + stored] for at in range(0, len(data), stored))
        return _literals([hex(int.from_bytes(word, "little")) for word in words], element)
    if stored < dtype.itemsize and len(data) != count * dtype.itemsize:  # An i24 takes three bytes.
        rows = np.frombuffer(data, np.uint8, len(data) - len(data) % stored).reshape(-1, stored)
        data = np.pad(rows, ((0, 0), (0, dtype.itemsize - stored))).tobytes()
    flat = np.frombuffer(data, dtype, len(data) // dtype.itemsize)
    spare = 8 * dtype.itemsize - width
    return (flat << spare) >> spare if spare else flat


def _literals(literals: list[str], element: str) -> Array:
    dtype = _dtype(element)
    if element.startswith("complex<"):
        if len(literals) % 2:
            raise ParseError(f"expected pairs of numbers for {element}, found {literals[:4]}")
        return _literals(literals, element[8:-1]).view(dtype)
    if width := integer_width(element):
        low = 0 if element == "i1" or element.startswith("u") else -(1 << (width - 1))
        return np.array([(integer(text) - low) % (1 << width) + low for text in literals], dtype)
    try:
        with np.errstate(over="ignore"):
            flat = np.array([0.0 if "x" in text else float(text) for text in literals]).astype(dtype)
        for index, text in enumerate(literals):
            if "x" in text:  # A bit pattern: how MLIR prints NaN, infinity and long fractions.
                flat.view(f"u{dtype.itemsize}")[index] = int(text, 16)
    except (ValueError, OverflowError):
        raise ParseError(f"expected numbers of type {element}, found {literals[:4]}") from None
    return flat

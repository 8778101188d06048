"""Values at run time.

A scalar is a Python bool, int, float or complex. A tensor or vector is a `Tensor`. So is a scalar that is
undefined, and a scalar in a linalg body that runs many iterations at once, one in each lane.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, NoReturn

import numpy as np

from workbench.execute.interpreter.core.stops import Faulted, UndefinedUse, Unsupported
from workbench.ir.attributes import MAX_INTEGER_WIDTH, Array
from workbench.ir.types import builtin_type, dtype_of, integer_width, is_float, shaped

#: The dtype of marks. See `origins`.
MARK = np.int16
#: To copy so many elements is quicker than to make a view that repeats them.
_FEW_ELEMENTS = 256


@dataclass(frozen=True)
class Scalar:
    """An element type. `width` is the declared one, even where `dtype` is widened."""

    name: str
    kind: Literal["integer", "float", "complex"]
    width: int
    dtype: np.dtype[Any]

    @property
    def bytes(self) -> int:
        return 1 << max(0, (self.width - 1).bit_length() - 3)


@lru_cache(4096)
def scalar_of(type_: str, widen: bool = False) -> Scalar:
    """A scalar type, or the element type of a tensor, vector or memref."""
    if outer := shaped(type_):
        if outer.scalable:
            raise Unsupported("uses a scalable vector, whose length depends on the machine")
        if outer.kind == "tensor" and any("sparse" in extra for extra in outer.extras):
            raise Unsupported("uses a sparse tensor")
        inner = shaped(outer.element)
        if not inner or (outer.kind, inner.kind) == ("memref", "vector"):
            return scalar_of(outer.element, widen)
    type_ = builtin_type(type_)
    if type_.startswith("!llvm.ptr"):  # A pointer is its address.
        return scalar_of("i64")
    dtype, width = dtype_of(type_), integer_width(type_)
    if width and width <= MAX_INTEGER_WIDTH:
        return Scalar(type_, "integer", width, np.dtype(object) if dtype is None else dtype)
    if dtype is None:
        raise Unsupported(f"uses the type {type_[:80]}, which the interpreter does not know")
    if is_float(type_):
        bits = int(type_[1]) if dtype.itemsize == 1 else 8 * dtype.itemsize
        return Scalar(type_, "float", bits, np.dtype(np.float64) if widen else dtype)
    return Scalar(type_, "complex", 8 * dtype.itemsize, np.dtype(np.complex128) if widen else dtype)


class Tensor:
    """Elements, and for each a mark that is not zero where it is undefined. Values are never written to."""

    __slots__ = ("data", "marks")

    def __init__(self, data: Array, marks: Array | None = None) -> None:
        self.data = data
        self.marks = marks

    def _refuse(self, *_: object) -> NoReturn:
        raise TypeError("expected a defined scalar")

    # The fast paths for scalars rely on a TypeError from anything that they do to a Tensor.
    __bool__ = __eq__ = __ne__ = _refuse

    @property
    def shape(self) -> tuple[int, ...]:
        return self.data.shape

    def moved(self, move: Callable[[Array], Any]) -> "Tensor":
        """The result of a function that only picks or rearranges elements."""
        data = np.asarray(move(self.data), self.data.dtype)
        return Tensor(data, None if self.marks is None else np.asarray(move(self.marks)))

    def spread(self, shape: Sequence[int]) -> "Tensor":
        if self.data.shape == shape:
            return self
        return Tensor(_spread(self.data, shape), None if self.marks is None else _spread(self.marks, shape))

    def reshaped(self, shape: Sequence[int]) -> "Tensor":
        return Tensor(self.data.reshape(shape), None if self.marks is None else self.marks.reshape(shape))

    def transposed(self, order: Sequence[int]) -> "Tensor":
        return self.moved(lambda array: array.transpose(order))

    def all_marks(self) -> Array:
        return np.zeros(self.shape, MARK) if self.marks is None else self.marks

    def replaced(self, where: Any, part: "Tensor") -> "Tensor":
        """A copy with `part` at the index `where`."""
        data = self.data.copy()
        data[where] = part.data if part.data.ndim else part.data[()]
        if self.marks is None and part.marks is None:
            return Tensor(data)
        marks = np.zeros(data.shape, MARK) if self.marks is None else self.marks.copy()
        marks[where] = 0 if part.marks is None else part.marks
        return marked(data, marks)


def _spread(array: Array, shape: Sequence[int]) -> Array:
    if math.prod(shape) > _FEW_ELEMENTS or array.ndim > len(shape):
        return np.broadcast_to(array, shape)
    whole = np.empty(shape, array.dtype)
    whole[...] = array
    return whole


def marked(data: Array, marks: Array | None) -> Tensor:
    """A Tensor that keeps its marks only if one is set."""
    if marks is None or not np.count_nonzero(marks):
        return Tensor(data)
    return Tensor(data, marks if marks.shape == data.shape else np.broadcast_to(marks, data.shape))


def combined(move: Callable[..., Any], *parts: Tensor) -> Tensor:
    """The result of a function that only picks elements from several tensors."""
    data = np.asarray(move(*[part.data for part in parts]), parts[0].data.dtype)
    if all(part.marks is None for part in parts):
        return Tensor(data)
    return marked(data, np.asarray(move(*[part.all_marks() for part in parts])))


def chosen(mask: Array, where_set: Tensor, elsewhere: Tensor) -> Tensor:
    return combined(lambda left, right: np.where(mask, left, right), where_set, elsewhere)


def undefined(shape: Sequence[int], element: Scalar, mark: int) -> Tensor:
    return Tensor(np.zeros((), element.dtype), np.array(mark, MARK)).spread(tuple(shape))


def as_tensor(value: Any, element: Scalar) -> Tensor:
    return value if type(value) is Tensor else Tensor(np.array(value, element.dtype))


def as_scalar(tensor: Tensor) -> Any:
    """The Python number in a defined Tensor of rank 0. Any other Tensor stays what it is."""
    data = tensor.data
    if data.ndim or (tensor.marks is not None and tensor.marks):
        return tensor
    value = data.item()
    # A Python float would lose the bits of a signalling NaN.
    if value != value and np.array(value, data.dtype).tobytes() != data.tobytes():
        return Tensor(data)
    return value


def known(value: Any, place: str) -> Any:
    """The number or array in a value that has to be defined, because it is used as `place`."""
    if type(value) is not Tensor:
        return value
    if value.marks is not None and value.marks.any():
        raise UndefinedUse(int(value.marks.flat[np.argmax(value.marks != 0)]), place)
    return value.data


def numbers(values: Iterable[Any], place: str = "an index") -> list[int]:
    return [value if type(value) is int else int(known(value, place)) for value in values]


def checked_indices(indices: Sequence[Any], sizes: Sequence[int], verb: str, noun: str) -> tuple[Any, ...]:
    """Indices, which may have lanes, once they are known to be defined and within `sizes`."""
    plain = tuple(known(index, "an index") for index in indices)
    outside: Any = False
    for index, size in zip(plain, sizes, strict=True):
        outside = outside | (index < 0) | (index >= size)
    if outside is not False and np.any(outside):
        first = np.argmax(outside)
        at = [int(np.broadcast_to(index, np.shape(outside)).flat[first]) for index in plain]
        raise Faulted("out-of-bounds", f"{verb} index {at} of a {noun} of {shape_text(sizes)}")
    return plain


def shape_text(sizes: Iterable[int | None]) -> str:
    return "x".join("?" if size is None else str(size) for size in sizes) or "rank 0"

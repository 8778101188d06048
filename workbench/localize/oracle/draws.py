"""Draws the values of one input, of a kind, to fit the numbers that a program holds."""

import math
import re
from collections.abc import Iterable, Sequence

import numpy as np

from workbench.execute.arithmetic import arithmetic_of, epsilon, float_info, small_constant
from workbench.execute.signature import Port
from workbench.execute.traits import Trait, traits_of
from workbench.ir.attributes import Array
from workbench.ir.tree import Op
from workbench.ir.types import integer_width, shaped

_BOUNDS = (
    "lowerBoundMap",
    "upperBoundMap",
    "map",
    "static_offsets",
    "static_sizes",
    "step",
    "steps",
    "staticStep",
)
_ON_NUMBERS = ("arith.", "index.", "func.", "cf.", "scf.yield", "scf.index_switch", "vector.print")
_LARGEST_INDEX = 1 << 20
_MAX_CONSTANTS, _MAX_ASSUMED = 64, 8
_ROUND_FLOATS = (
    4.0,
    *(sign * size for size in (0.0, 0.25, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0) for sign in (1, -1)),
)

Shape = tuple[int, ...]


def width_of(port: Port) -> int:
    return integer_width(port.element) or 0


class Draws:
    def __init__(self, ops: Sequence[Op], seed: int, wide_indices: bool) -> None:
        """Without `wide_indices`, an index may later get 32 bits."""
        self.random, self.arithmetic = np.random.default_rng(seed), arithmetic_of(ops)
        # Passes may assume that arithmetic on bounds and positions does not overflow.
        self.largest_index = 2**63 if wide_indices and _indices_are_numbers(ops) else _LARGEST_INDEX
        self.integers, self.floats = _numbers_in(ops)
        comparing = (op for op in ops if Trait.COMPARES in traits_of(op))
        #: The constants at which what the program does changes.
        self.thresholds, float_limits = _numbers_into(comparing)
        self.floats += [2 * limit for limit in float_limits if limit]
        types = dict.fromkeys(value.type for op in ops for value in op.operands)
        self.sizes = list(
            {n: None for text in types if (type_ := shaped(text)) for n in type_.shape or () if n}
        )
        self.bounds = bounds_in(ops)
        self.assumed = _assumed(ops)

    def ordinary(self, port: Port, shape: Shape) -> Array:
        if not width_of(port):
            return np.asarray(self.random.standard_normal(shape))
        return self.random.integers(1, 10 if port.element == "index" or not shape else 50, shape)

    def negative(self, port: Port, shape: Shape) -> Array:
        return -abs(self.ordinary(port, shape))

    def in_range(self, port: Port, shape: Shape) -> Array:
        """Fit to be an index into any array of the module, or the argument of a root or a logarithm."""
        if width_of(port):
            return self.random.integers(0, min([3, *(size for size in self.sizes if size > 1)]), shape)
        return self.random.uniform(0.05, 1, shape)

    def small(self, port: Port, shape: Shape) -> Array:
        if width_of(port):
            return self.random.integers(0, 4, shape)
        if self.arithmetic.coarse:  # Sums must stay within the few bits of f16 or bf16.
            return self.random.choice([-1.0, 0.0, 0.0, 0.0, 1.0], shape)
        return self.random.integers(-3, 4, shape).astype(float)

    def nearby(self, port: Port, shape: Shape) -> Array:
        if not width_of(port):
            return self.random.choice([*self.floats, *_ROUND_FLOATS], shape)
        near = [n + step for n in (*self.integers, 0, 1) for step in (-1, 0, 1)]
        return self.choose_integers(port, near, shape)

    def limits(self, port: Port, shape: Shape) -> Array:
        if width := width_of(port):
            edges = [
                n + step
                for bits in (7, 8, 15, 16, 31, 32)
                if bits < width
                for n in (2**bits, -(2**bits))
                for step in (-1, 0)
            ]
            top = 2 ** (width - 1)
            return self.choose_integers(port, [*edges, *[-top, -top + 1, top - 1, -1] * 4, width - 1], shape)
        # Sums and fast-math code may lawfully overflow, or meet NaN, in another place after a pass.
        if self.arithmetic.sums or self.arithmetic.fastmath or port.dtype.kind == "c":
            return self.random.choice(_ROUND_FLOATS, shape)
        info = float_info(port.dtype)
        edges_of_floats = [
            float(info.max),
            float(info.tiny),
            1 / epsilon(port.dtype) + 1,
            math.inf,
            math.nan,
            0.0,
        ]
        return np.asarray(self.random.choice(edges_of_floats, shape) * self.random.choice([-1, 1], shape))

    def any_bits(self, port: Port, shape: Shape) -> Array:
        if width := width_of(port):
            top = 40 if port.element == "index" else 2 ** (width - 1)
            return self.random.integers(-top, top, shape)
        return np.asarray(self.ordinary(port, shape) * 10.0 ** self.random.integers(-1, 2))

    def limit(self, port: Port) -> int:
        return self.largest_index if port.element == "index" else 2**63

    def choose_integers(self, port: Port, pool: list[int], shape: Shape) -> Array:
        limit = self.limit(port)
        return self.random.choice(np.array([n for n in pool if -limit <= n < limit], np.int64), shape)

    def mask(self, port: Port, shape: Shape) -> Array:
        """Zeros here and there, and at the end, as padding is. Never at the start, so that no row is all masked."""
        kept = self.random.random(shape) < 0.6
        if not kept.ndim or not kept.size:
            return self.ordinary(port, shape) if not width_of(port) else np.ones(shape, int)
        kept[..., -1], kept[..., 0] = False, True
        return kept if width_of(port) else np.where(kept, self.ordinary(port, shape), 0)

    def indices(self, size: int, shape: Shape) -> Array:
        """Of every magnitude below `size`, with the last one among them."""
        even, scaled = self.random.integers(0, size, shape), size ** self.random.random(shape) - 1
        values = np.where(self.random.random(shape) < 0.5, even, scaled.astype(np.int64))
        values.reshape(-1)[:1] = size - 1
        return values

    def signs(self, density: float, shape: Shape) -> Array:
        """1 and -1 among zeros. The edges have no zeros, since the first and last terms are the ones that get lost."""
        kept = np.asarray(self.random.random(shape) < density)
        for axis in range(kept.ndim * bool(kept.size)):
            np.moveaxis(kept, axis, 0)[[0, -1]] |= shape[axis] == max(shape)
        return np.where(kept, self.random.choice([-1.0, 1.0], shape), 0)


def _indices_are_numbers(ops: Sequence[Op]) -> bool:
    """Whether no computed index is a bound, size or position, so that it is an integer like any other."""
    return not any("dlti.dl_spec" in up.attributes for op in ops[:1] for up in op.ancestors()) and all(
        op.name.startswith(_ON_NUMBERS)
        or (isinstance(value.owner, Op) and Trait.CONSTANT in traits_of(value.owner))
        for op in ops
        for value in op.operands
        if value.type.endswith(("index", "index>"))
    )


def bounds_in(ops: Sequence[Op]) -> set[int]:
    """The numbers in the bounds and steps of loops, in index maps and in slices."""
    texts = {op.attributes.get(key, "") for op in ops for key in _BOUNDS}
    counts = _numbers_into(op for op in ops if Trait.LOOPS in traits_of(op))[0]
    return {*counts, *(int(number) for text in texts for number in re.findall(r"\b\d+", text))}


def _assumed(ops: Sequence[Op]) -> list[int]:
    """The numbers that sizes and counts are promised to reach, or to be multiples of. The smallest first."""
    texts = (text for op in ops if Trait.ASSUMES in traits_of(op) for text in op.attributes.values())
    found = {int(number) for text in texts for number in re.findall(r"\b\d{1,4}\b", text)} - {0}
    return sorted(found)[:_MAX_ASSUMED]


def _numbers_into(users: Iterable[Op]) -> tuple[list[int], list[float]]:
    return _numbers_in([v.owner for op in users for v in op.operands if isinstance(v.owner, Op)])


def _numbers_in(ops: Sequence[Op]) -> tuple[list[int], list[float]]:
    """The first number of each small constant."""
    distinct = {str(op.attributes): op for op in ops if Trait.CONSTANT in traits_of(op)}
    arrays = [array for array in map(small_constant, distinct.values()) if array is not None and array.size]
    integers = {int(array.flat[0]): None for array in arrays if array.dtype.kind in "biu"}
    floats = {float(array.flat[0]): None for array in arrays if array.dtype.kind not in "biuc"}
    return list(integers)[:_MAX_CONSTANTS], [n for n in floats if abs(n) < 1e4][:_MAX_CONSTANTS]

"""Seeded sets of inputs, the likeliest to be valid and telling first."""

import contextlib
import itertools
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from workbench.errors import WorkbenchError
from workbench.execute.arithmetic import Arithmetic, arithmetic_of, epsilon, float_info
from workbench.execute.signature import Port, Signature, wrapped
from workbench.ir import attributes
from workbench.ir.attributes import Array
from workbench.ir.constants import Constants
from workbench.ir.scan import ParseError
from workbench.ir.tree import Op, OpTree
from workbench.ir.types import integer_width, shaped

#: Corner cases hide in programs on a few values. Past so many elements only the named sets are made.
FEW_ELEMENTS = 512
MIXED_SETS = 200
LONG_LOOP = "a long loop"
MAX_GENERATED_ELEMENTS = 1 << 28
_DYNAMIC_SIZES = (4, 7, 3, 1, 8, 5, 2, 16, 9, 6)
_MANY_TRIPS = 5000
_MAX_SIZE_CHOICES = 81
_MAX_CORNERS = 80
_MAX_ROOMY_ELEMENTS = 1 << 16
_BOUNDS = ("lowerBoundMap", "upperBoundMap", "map", "static_offsets", "static_sizes")
_ON_NUMBERS = ("arith.", "index.", "func.", "cf.", "scf.yield", "scf.index_switch", "vector.print")
_LARGEST_INDEX = 1 << 20
_ROUND_FLOATS = (
    0.0,
    -0.0,
    0.5,
    -0.5,
    1.0,
    -1.0,
    1.5,
    -1.5,
    2.0,
    -2.0,
    2.5,
    -2.5,
    3.0,
    -3.0,
    4.0,
    0.25,
    -0.25,
)

Shape = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class InputSet:
    name: str
    arrays: tuple[Array, ...]
    #: Holds values that often make a program undefined. Use it only where that would be noticed.
    risky: bool = False
    #: Holds only small integers, whose sums are exact in any order.
    integral: bool = False


Draw = Callable[[Port, Shape], Array]


def generate_inputs(
    signature: Signature,
    tree: OpTree,
    seed: int,
    arithmetic: Arithmetic | None = None,
    wide_indices: bool = True,
) -> Iterator[InputSet]:
    """Distinct sets. The same seed gives the same sets.

    `arithmetic` is by default that of `tree`. Without `wide_indices`, an index may later get 32 bits.
    """
    seen = set()
    for found in _Generator(signature, tree, seed, arithmetic or arithmetic_of(tree), wide_indices).sets():
        key = hash(tuple((array.shape, array.tobytes()) for array in found.arrays))
        if key not in seen:
            seen.add(key)
            yield found


class _Generator:
    def __init__(
        self, signature: Signature, tree: OpTree, seed: int, arithmetic: Arithmetic, wide_indices: bool
    ) -> None:
        self.ports = signature.inputs
        self.random = np.random.default_rng(seed)
        self.arithmetic = arithmetic
        # Passes may assume that arithmetic on bounds and positions does not overflow.
        self.largest_index = 2**63 if wide_indices and _indices_are_numbers(tree) else _LARGEST_INDEX
        self.integers, self.floats, sizes = _numbers_in(tree)
        self.smallest_size = min((size for size in sizes if size > 1), default=4)
        # A loop over a size may have no trips. TOSA forbids empty tensors, and reshapes divide by sizes.
        self.may_be_empty = any(op.name.endswith(".dim") for op in tree.ops) and not any(
            op.dialect == "tosa" or op.name.endswith(("shape", "pack")) for op in tree.ops
        )
        self.largest = max((n for n in (*self.integers, *sizes, *_bounds_in(tree)) if n <= 1024), default=0)
        own = [n for n in (*sizes, *self.integers) if 0 < n <= 64]
        self.sizes = list(dict.fromkeys([*_DYNAMIC_SIZES[:3], *own[:8], *_DYNAMIC_SIZES]))
        self.elements = sum(math.prod(size or 4 for size in port.shape) for port in self.ports)
        if self.elements > MAX_GENERATED_ELEMENTS:
            raise WorkbenchError(
                f"The inputs of @{signature.entry} have more elements than the limit of "
                f"{MAX_GENERATED_ELEMENTS} for generated ones. Pass your own, or use smaller shapes."
            )

    def sets(self) -> Iterator[InputSet]:
        counts = [i for i, port in enumerate(self.ports) if port.kind == "scalar" and _width(port) > 1]
        dynamic = any(None in port.shape or not port.ranked for port in self.ports)
        yield self.make("ordinary values", self.ordinary)
        yield self.make("small integers", self.small, size=self.sizes[1], integral=True)
        yield self.make("negative values", self.negative, risky=any(map(_width, self.ports)))
        yield self.make("small positive values", self.in_range, size=self.sizes[2])
        for size in self.sizes[1:] if dynamic else ():
            yield self.make(f"dynamic sizes of {size}", self.in_range, size=size)
        if dynamic:
            yield from self.fitted_sizes(counts)
        if counts:
            odd = {index: 2 * place + 1 + 4 * (place > 0) for place, index in enumerate(counts)}
            yield self.make("odd loop ranges", self.ordinary, fixed=odd)
            yield self.make("empty loop ranges", self.ordinary, fixed=dict.fromkeys(counts, 0), risky=True)
            backwards = dict(zip(counts, reversed(odd.values()), strict=True))
            yield self.make("reversed loop ranges", self.ordinary, fixed=backwards)
        yield self.make("zeros", lambda _, shape: np.zeros(shape), risky=True)
        yield self.make("the module's constants and their neighbours", self.nearby, risky=True)
        if self.elements > FEW_ELEMENTS and not any(map(_width, self.ports)):
            return
        yield self.make("type limits", self.limits, risky=True)
        for index in (index for index in counts[:4] if _width(self.ports[index]) > 13):
            yield self.make(LONG_LOOP, self.in_range, fixed={index: _MANY_TRIPS}, risky=True)
        # Floats seldom steer a program, so arrays of them need fewer sets.
        few = self.elements > FEW_ELEMENTS or (self.elements > 16 and not any(map(_width, self.ports)))
        mixed = map(self.mixed, range(1, 1 + (MIXED_SETS // 10 if few and not counts else MIXED_SETS)))
        corners = itertools.islice(self.corners(counts), _MAX_CORNERS)
        yield from filter(None, itertools.chain.from_iterable(itertools.zip_longest(corners, mixed)))

    def corners(self, counts: list[int]) -> Iterator[InputSet]:
        """Each integer argument at each edge, and then pairs of them: chance alone misses these too often."""

        def edges(index: int) -> list[int]:
            top = 2 ** (min(_width(self.ports[index]), 64) - 1)
            return [-1, 0, 1] if self.limit(self.ports[index]) < top else [-top, -1, top - 1, 0]

        def constants(index: int) -> list[int]:
            limit = self.limit(self.ports[index])
            return [n for n in self.integers[:8] if -limit <= n < limit]

        singles = ({index: n} for index in counts for n in edges(index))
        own = ({index: n} for index in counts for n in constants(index))
        pairs = (
            {first: m, second: n}
            for first, second in itertools.combinations(counts, 2)
            for m, n in itertools.product(edges(first), edges(second))
        )
        for fixed in itertools.chain(singles, own, pairs):
            name = " and ".join(f"argument {index} at {n}" for index, n in fixed.items())
            yield self.make(name, self.ordinary, fixed=fixed, risky=True)

    def fitted_sizes(self, counts: list[int]) -> Iterator[InputSet]:
        """For programs that need their dynamic sizes to be large, or to match a count or a static size."""
        if self.may_be_empty:
            yield self.make("dynamic sizes of 0", self.in_range, size=0, risky=True)
        if counts:
            yield self.make(
                "counts equal to the sizes", self.ordinary, size=7, fixed=dict.fromkeys(counts, 7)
            )
        roomy = 2 * self.largest
        if roomy > max(self.sizes) and all(
            math.prod(n or roomy for n in port.shape) <= _MAX_ROOMY_ELEMENTS for port in self.ports
        ):
            yield self.make(f"dynamic sizes of {roomy}", self.in_range, size=roomy)
        sizes = [n for port in self.ports for n in port.shape]
        static = list(dict.fromkeys(n for n in sizes if n and n <= 64))
        choices = itertools.product(static, repeat=sizes.count(None))
        for choice in itertools.islice(choices, _MAX_SIZE_CHOICES):
            if len(set(choice)) > 1:
                yield self.make(f"dynamic sizes of {choice}", self.in_range, each_size=choice, risky=True)

    def mixed(self, number: int) -> InputSet:
        """Each argument, and each dynamic size now and then, gets a kind of value of its own."""
        mild = number % 4 == 1
        draws: list[Draw] = [self.ordinary, self.in_range]
        if not mild:
            draws += [self.negative, self.small, self.nearby, self.nearby, self.limits, self.any_bits]
        size = self.sizes[number % len(self.sizes)] if mild or number % 3 else None

        def draw(port: Port, shape: Shape) -> Array:
            return draws[self.random.integers(len(draws))](port, shape)

        return self.make(f"mixed values {number}", draw, size=size, risky=not mild)

    def make(
        self,
        name: str,
        draw: Draw,
        *,
        size: int | None = _DYNAMIC_SIZES[0],
        each_size: Shape = (),
        fixed: dict[int, int] | None = None,
        risky: bool = False,
        integral: bool = False,
    ) -> InputSet:
        arrays, chosen = [], iter(each_size)
        for index, port in enumerate(self.ports):
            sizes = port.shape if port.ranked else (None, None)
            shape = tuple(self.dynamic_size(next(chosen, size)) if n is None else n for n in sizes)
            if _width(port) == 1:
                values: Array = self.random.integers(0, 2, shape)
            else:
                values = np.array(fixed[index]) if fixed and index in fixed else draw(port, shape)
            if port.dtype.kind == "c":
                values = np.array(values, complex)
                values.imag = draw(port, shape)
            with np.errstate(all="ignore"):
                arrays.append(wrapped(np.asarray(values).astype(port.dtype), _width(port)))
        return InputSet(name, tuple(arrays), risky, integral)

    def dynamic_size(self, size: int | None) -> int:
        return int(self.random.choice(self.sizes)) if size is None else size

    def ordinary(self, port: Port, shape: Shape) -> Array:
        if not _width(port):
            return np.asarray(self.random.standard_normal(shape))
        return self.random.integers(1, 10 if port.element == "index" or not shape else 50, shape)

    def negative(self, port: Port, shape: Shape) -> Array:
        return -abs(self.ordinary(port, shape))

    def in_range(self, port: Port, shape: Shape) -> Array:
        """Fit to be an index into any array of the module, or the argument of a root or a logarithm."""
        if _width(port):
            return self.random.integers(0, min(self.smallest_size, _DYNAMIC_SIZES[2]), shape)
        return self.random.uniform(0.05, 1, shape)

    def small(self, port: Port, shape: Shape) -> Array:
        if _width(port):
            return self.random.integers(0, 4, shape)
        if self.arithmetic.epsilon > 1e-4:  # Sums must stay within the few bits of f16 or bf16.
            return self.random.choice([-1.0, 0.0, 0.0, 0.0, 1.0], shape)
        return self.random.integers(-3, 4, shape).astype(float)

    def nearby(self, port: Port, shape: Shape) -> Array:
        if not _width(port):
            return self.random.choice([*self.floats, *_ROUND_FLOATS], shape)
        near = [n + step for n in (*self.integers, 0, 1) for step in (-1, 0, 1)]
        return self.choose_integers(port, near, shape)

    def limits(self, port: Port, shape: Shape) -> Array:
        if width := _width(port):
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
        if width := _width(port):
            top = 40 if port.element == "index" else 2 ** (width - 1)
            return self.random.integers(-top, top, shape)
        return np.asarray(self.ordinary(port, shape) * 10.0 ** self.random.integers(-1, 2))

    def limit(self, port: Port) -> int:
        return self.largest_index if port.element == "index" else 2**63

    def choose_integers(self, port: Port, pool: list[int], shape: Shape) -> Array:
        limit = self.limit(port)
        return self.random.choice(np.array([n for n in pool if -limit <= n < limit], np.int64), shape)


def _width(port: Port) -> int:
    return integer_width(port.element) or 0


def _indices_are_numbers(tree: OpTree) -> bool:
    """Whether no computed index is a bound, size or position, so that it is an integer like any other."""
    return "dlti.dl_spec" not in tree.root.attributes and all(
        op.name.startswith(_ON_NUMBERS) or (isinstance(value.owner, Op) and "constant" in value.owner.name)
        for op in tree.ops
        for value in op.operands
        if value.type.endswith(("index", "index>"))
    )


def _bounds_in(tree: OpTree) -> set[int]:
    """The numbers in loop bounds, index maps and slices."""
    texts = {op.attributes.get(key, "") for op in tree.ops for key in _BOUNDS}
    return {int(number) for text in texts for number in re.findall(r"\b\d+", text)}


def _numbers_in(tree: OpTree) -> tuple[list[int], list[float], list[int]]:
    """The scalar constants of a module, and the sizes in its types."""
    integers: dict[int, None] = {}
    floats: dict[float, None] = {}
    texts = dict.fromkeys(op.attributes.get("value", "") for op in tree.ops if op.name.endswith("constant"))
    for text in (text for text in texts if 0 < len(text) < 100):
        with contextlib.suppress(ParseError):
            array = attributes.constant(text, Constants())
            value = array.flat[0] if array.size else 0
            if array.dtype.kind in "biu":
                integers[int(value)] = None
            elif array.dtype.kind != "c" and abs(float(value)) < 1e4:
                floats[float(value)] = None
    types = dict.fromkeys(value.type for op in tree.ops for value in op.operands)
    sizes = {size: None for text in types if (type_ := shaped(text)) for size in type_.shape or () if size}
    return list(integers)[:64], list(floats)[:64], list(sizes)

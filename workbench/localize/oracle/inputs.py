"""Seeded sets of inputs: first those that no verdict should go without, then the likeliest to be telling."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from workbench.errors import WorkbenchError
from workbench.execute.arithmetic import epsilon
from workbench.execute.signature import Port, Signature, wrapped
from workbench.execute.symbols import reached
from workbench.ir.attributes import Array
from workbench.ir.tree import Op, OpTree
from workbench.localize.oracle.draws import Draws, Shape, bounds_in, width_of

GIVEN = "given"
#: Corner cases hide in programs on a few values. Past so many elements only the named sets are made.
FEW_ELEMENTS = 512
MIXED_SETS = 200
MAX_GENERATED_ELEMENTS = 1 << 28
_DYNAMIC_SIZES = (4, 7, 3, 1, 8, 5, 2, 16, 9, 6)
#: A larger dynamic size may make the inputs so large.
_MAX_RESIZED_ELEMENTS = 1 << 22
_MANY_TRIPS = 5000
_MAX_SIZE_CHOICES = 81
_MAX_CORNERS = 80
_MAX_ROOMY_ELEMENTS, _LARGEST_TILE = 1 << 16, 1024
#: So many integer arguments are tried as indices, each into so many of the program's sizes, and at so many limits.
_MAX_INDEXING, _MAX_TABLES, _MAX_THRESHOLDS = 8, 12, 12
#: About so many terms of a sum are not zero in a sparse set.
_SPARSE_TERMS = 36


@dataclass(frozen=True, eq=False)
class InputSet:
    name: str
    arrays: tuple[Array, ...]
    #: What it is an example of, as `ok` tells it. By default its name.
    kind: str = ""
    #: Holds values that often make a program undefined. Use it only where that would be noticed.
    risky: bool = False
    #: Holds only small integers, whose sums are exact in any order.
    integral: bool = False
    #: It is meant to make a loop long.
    long: bool = False
    #: Of the sets with one need, the first that is usable is used, even past the budget.
    need: str = ""

    @property
    def given(self) -> bool:
        return self.name == GIVEN

    @property
    def extreme(self) -> bool:
        """Whether it was made with floats at the limits of their type."""
        floats = (array.astype(complex) for array in self.arrays if self.risky and epsilon(array.dtype))
        return any(not (abs(array) < 1e4).all() for array in floats)


Draw = Callable[[Port, Shape], Array]


def generate_inputs(signature: Signature, tree: OpTree, seed: int) -> Iterator[InputSet]:
    return Generator(signature, reached(tree, [signature.entry]) or tree.ops, seed).sets()


class Generator:
    """The same seed gives the same sets."""

    def __init__(
        self,
        signature: Signature,
        ops: Sequence[Op],
        seed: int,
        wide_indices: bool = True,
        later: Iterable[Sequence[Op]] = (),
    ) -> None:
        """`later` are the ops of stages that passes made. They are read only for the sizes of their tiles."""
        self.entry, self.ports, self.later = signature.entry, signature.inputs, later
        self.draws = draws = Draws(ops, seed, wide_indices)
        #: The needs and names of the sets that the caller has found usable.
        self.met: set[str] = set()
        self.whole = [index for index, port in enumerate(self.ports) if width_of(port) > 1]
        self.counts = [i for i in self.whole if self.ports[i].ranked and not self.ports[i].shape]
        self.dynamic = any(None in port.shape or not port.ranked for port in self.ports)
        # A loop over a size may have no trips. TOSA forbids empty tensors, and reshapes divide by sizes.
        self.may_be_empty = any(op.name.endswith(".dim") for op in ops) and not any(
            op.dialect == "tosa" or op.name.endswith(("shape", "pack")) for op in ops
        )
        own = [n for n in (*draws.sizes, *draws.integers) if 0 < n <= 64]
        self.elements = self.elements_at(_DYNAMIC_SIZES[0])
        self.most_elements = max(self.elements, _MAX_RESIZED_ELEMENTS)
        further = (n for n in (*own[:8], *_DYNAMIC_SIZES) if self.elements_at(n) <= self.most_elements)
        self.sizes = list(dict.fromkeys([*_DYNAMIC_SIZES[:3], *further]))

    def elements_at(self, dynamic_size: int) -> int:
        return sum(math.prod(size or dynamic_size for size in port.shape) for port in self.ports)

    def sets(self) -> Iterator[InputSet]:
        if self.elements > MAX_GENERATED_ELEMENTS:
            raise WorkbenchError(
                f"The inputs of @{self.entry} have more elements than the limit of "
                f"{MAX_GENERATED_ELEMENTS} for generated ones. Pass your own, or use smaller shapes."
            )
        seen = set()
        for found in itertools.chain(self.needed(), self.further()):
            key = hash(tuple((array.shape, array.tobytes()) for array in found.arrays))
            if key not in seen:
                seen.add(key)
                yield found

    def needed(self) -> Iterator[InputSet]:
        draws, other_size = self.draws, "other dynamic sizes"
        yield self.make("ordinary values", draws.ordinary, need="ordinary")
        yield from self.as_assumed() if "ordinary" not in self.met else ()
        small = self.make("small integers", draws.small, size=self.sizes[1], integral=True, need=other_size)
        yield small
        for size in self.sizes[1:3] if self.dynamic and self.counts else ():
            name = "counts equal to the sizes"
            yield self.make(
                name, draws.ordinary, size=size, fixed=dict.fromkeys(self.counts, size), need=name
            )
        if len(self.ports) > 1 or self.whole:
            yield self.make("masks with zeros", draws.mask, need="mask")
        for size in self.sizes[1:] if self.dynamic else ():
            if other_size not in self.met:
                yield self.make(
                    f"dynamic sizes of {size}", draws.mask, other_size, size=size, need=other_size
                )
        for index in self.whole[:_MAX_INDEXING]:
            yield from self.indexing(index)
        yield from self.exact_sums(
            [abs(array) if array.dtype.kind == "i" else array for array in small.arrays]
        )
        limits = ({index: n + step} for n in draws.thresholds for index in self.counts for step in (0, 1, -1))
        for fixed in itertools.islice(filter(self.fits, limits), _MAX_THRESHOLDS):
            yield replace(self.corner(fixed), need=str(fixed))
        name = "the module's constants and their neighbours"
        yield self.make(name, draws.nearby, risky=True, need=name if self.whole else "")

    def as_assumed(self) -> Iterator[InputSet]:
        """Twice a number comes first, so that a loop over its multiples has more than one trip."""
        for n in (n * times for n in self.draws.assumed for times in (2, 1)):
            fixed = dict.fromkeys(self.counts, n)
            if "assumed" not in self.met and self.elements_at(n) <= self.most_elements and self.fits(fixed):
                name, kind = f"sizes and counts of {n}", "sizes that the program assumes"
                yield self.make(name, self.draws.ordinary, kind, size=n, fixed=fixed, need="assumed")

    def indexing(self, index: int) -> Iterator[InputSet]:
        """The table that an argument addresses is as large as the largest size on which the program is defined."""
        need, top = f"indices {index}", 2 ** (width_of(self.ports[index]) - 1)
        sizes = {min(size, top) for size in (*self.draws.sizes, *self.sizes[: self.dynamic]) if size > 2}
        for size in sorted(sizes, reverse=True)[:_MAX_TABLES]:
            if need not in self.met:
                draws = {index: lambda _, shape, size=size: self.draws.indices(size, shape)}
                name, kind = f"argument {index} up to {size - 1}", "indices across whole tables"
                yield self.make(name, self.calm, kind, special=draws, risky=True, need=need)

    def calm(self, port: Port, shape: Shape) -> Array:
        """Fit to stand beside the argument that a set is about."""
        return (self.draws.mask if width_of(port) else self.draws.ordinary)(port, shape)

    def exact_sums(self, like: Sequence[Array]) -> Iterator[InputSet]:
        """`like` with other floats: so few and small that a lost term shows in a type with few bits."""
        arithmetic, floats = self.draws.arithmetic, [array for array in like if epsilon(array.dtype)]
        if not (floats and arithmetic.coarse and arithmetic.sums):
            return
        longest = max(1, *(max(array.shape, default=1) for array in floats))
        largest = max(1, *(array.size for array in floats))
        # For a short sum, a sum of products, a sum along an axis, and a sum of all.
        densities = (1, math.sqrt(_SPARSE_TERMS / longest), _SPARSE_TERMS / longest, _SPARSE_TERMS / largest)
        for density in dict.fromkeys(min(1, each) for each in densities):
            signs = partial(self.draws.signs, density)
            arrays = tuple(signs(a.shape).astype(a.dtype) if epsilon(a.dtype) else a for a in like)
            name = f"ones and zeros, {density:.2g} of them ones"
            yield InputSet(name, arrays, "values whose sums are exact", integral=True, need=name)

    def further(self) -> Iterator[InputSet]:
        draws, counts, floats_only = self.draws, self.counts, not any(map(width_of, self.ports))
        yield self.make("negative values", draws.negative, risky=not floats_only)
        yield self.make("small positive values", draws.in_range, size=self.sizes[2])
        yield from itertools.chain(self.unequal_sizes(), self.fitted_sizes()) if self.dynamic else ()
        if counts:
            odd = {index: 2 * place + 1 + 4 * (place > 0) for place, index in enumerate(counts)}
            ranges = {"odd": odd, "empty": dict.fromkeys(counts, 0)}
            ranges["reversed"] = dict(zip(counts, reversed(odd.values()), strict=True))
            for word, fixed in ranges.items():
                yield self.make(
                    f"{word} loop ranges", draws.ordinary, "loop ranges", fixed=fixed, risky=word == "empty"
                )
        yield self.make("zeros", lambda _, shape: np.zeros(shape), risky=True)
        if not draws.arithmetic.sums:  # A sum makes large values by itself, and may overflow on these.
            yield self.make("large values", lambda *port: 10 * draws.ordinary(*port), risky=True)
        many_floats = self.elements > FEW_ELEMENTS and floats_only
        if not (many_floats and draws.arithmetic.sums):
            yield self.make("type limits", draws.limits, risky=True)
        if many_floats:
            return
        for index in (index for index in counts[:4] if width_of(self.ports[index]) > 13):
            yield self.make(
                "a long loop",
                draws.in_range,
                "loop ranges",
                fixed={index: _MANY_TRIPS},
                risky=True,
                long=True,
            )
        # Floats seldom steer a program, so arrays of them need fewer sets.
        few = self.elements > FEW_ELEMENTS or (self.elements > 16 and floats_only)
        mixed = map(self.mixed, range(1, 1 + (MIXED_SETS // 10 if few and not counts else MIXED_SETS)))
        corners = map(self.corner, itertools.islice(filter(self.fits, self.corners()), _MAX_CORNERS))
        yield from filter(None, itertools.chain.from_iterable(itertools.zip_longest(corners, mixed)))

    def corners(self) -> Iterator[dict[int, int]]:
        """Each integer argument at each edge, and then pairs of them: chance alone misses these too often."""

        def edges(index: int) -> list[int]:
            top = 2 ** (min(width_of(self.ports[index]), 64) - 1)
            return [-1, 0, 1] if self.draws.limit(self.ports[index]) < top else [-top, -1, top - 1, 0]

        yield from ({index: n} for index in self.counts for n in edges(index))
        yield from ({index: n} for index in self.counts for n in self.draws.integers[:8])
        for first, second in itertools.combinations(self.counts, 2):
            yield from ({first: m, second: n} for m, n in itertools.product(edges(first), edges(second)))

    def fits(self, fixed: Mapping[int, int]) -> bool:
        return all(-(top := self.draws.limit(self.ports[index])) <= n < top for index, n in fixed.items())

    def corner(self, fixed: Mapping[int, int]) -> InputSet:
        name = " and ".join(f"argument {index} at {n}" for index, n in fixed.items())
        return self.make(
            name, self.draws.ordinary, "integers at edges and constants", fixed=fixed, risky=True
        )

    def unequal_sizes(self) -> Iterator[InputSet]:
        """Each dynamic size in turn passes the others, and a tile. Those that must equal it are found by trial."""
        shapes = [port.shape if port.ranked else (None, None) for port in self.ports]
        places = [(axis, axis - len(shape)) for shape in shapes for axis, n in enumerate(shape) if n is None]
        tiles = {n for ops in self.later for n in bounds_in(ops) if n <= _LARGEST_TILE} - {*self.draws.sizes}
        every, found = range(len(places)), set[int]()
        by_axis = [tuple(n for n in every if axis in places[n]) for axis in dict.fromkeys(sum(places, ()))]
        by_trial = (group for count in every for group in itertools.combinations(every, count + 1))
        for group in dict.fromkeys([*by_axis, *itertools.islice(by_trial, _MAX_SIZE_CHOICES)]):
            for tile in sorted({2, *tiles}, reverse=True) if found.isdisjoint(group) else ():
                sizes = tuple(max(tile, 2) + 3 if n in group else 3 for n in every)
                taken = iter(sizes)
                if tile <= 2 or all(
                    math.prod(n or next(taken) for n in shape) <= _MAX_ROOMY_ELEMENTS for shape in shapes
                ):
                    name = f"dynamic sizes of {sizes}"
                    yield self.make(name, self.calm, "other dynamic sizes", each_size=sizes, risky=True)
                    found.update(group if name in self.met else ())
                    break

    def fitted_sizes(self) -> Iterator[InputSet]:
        """For programs that need their dynamic sizes to be large, or to match a static size."""
        draws = self.draws
        sized = partial(self.make, draw=draws.in_range, kind="other dynamic sizes")
        yield from (sized(f"dynamic sizes of {size}", size=size) for size in self.sizes[1:])
        if self.may_be_empty:
            yield sized("dynamic sizes of 0", size=0, risky=True)
        roomy = 2 * max((n for n in (*draws.integers, *draws.sizes, *draws.bounds) if n <= 1024), default=0)
        if roomy > max(self.sizes) and all(
            math.prod(n or roomy for n in port.shape) <= _MAX_ROOMY_ELEMENTS for port in self.ports
        ):
            yield sized(f"dynamic sizes of {roomy}", size=roomy)
        sizes = [n for port in self.ports for n in port.shape]
        static = list(dict.fromkeys(n for n in sizes if n and n <= 64))
        for choice in itertools.islice(
            itertools.product(static, repeat=sizes.count(None)), _MAX_SIZE_CHOICES
        ):
            if len(set(choice)) > 1:
                yield sized(f"dynamic sizes of {choice}", each_size=choice, risky=True)

    def mixed(self, number: int) -> InputSet:
        """Each argument, and each dynamic size now and then, gets a kind of value of its own."""
        draws, mild = self.draws, number % 4 == 1
        kinds: list[Draw] = [draws.ordinary, draws.in_range]
        if not mild:
            kinds += [draws.negative, draws.small, draws.nearby, draws.nearby, draws.limits, draws.any_bits]
        size = self.sizes[number % len(self.sizes)] if mild or number % 3 else None

        def draw(port: Port, shape: Shape) -> Array:
            return kinds[draws.random.integers(len(kinds))](port, shape)

        return self.make(f"mixed values {number}", draw, "mixed values", size=size, risky=not mild)

    def make(
        self,
        name: str,
        draw: Draw,
        kind: str = "",
        *,
        size: int | None = _DYNAMIC_SIZES[0],
        each_size: Shape = (),
        fixed: Mapping[int, int] | None = None,
        special: Mapping[int, Draw] | None = None,
        **facts: Any,
    ) -> InputSet:
        """`fixed` has values, and `special` other draws, for some arguments. A size of None is random."""
        arrays, chosen, random = [], iter(each_size), self.draws.random
        for index, port in enumerate(self.ports):
            sizes = [
                next(chosen, size) if n is None else n for n in (port.shape if port.ranked else (None, None))
            ]
            shape = tuple(int(random.choice(self.sizes)) if n is None else n for n in sizes)
            if fixed and index in fixed:
                values: Array = np.array(fixed[index])
            elif width_of(port) == 1 and draw not in (self.draws.mask, self.calm):
                values = random.integers(0, 2, shape)
            else:
                values = (special or {}).get(index, draw)(port, shape)
            if port.dtype.kind == "c":
                values = np.array(values, complex)
                values.imag = draw(port, shape)
            with np.errstate(all="ignore"):
                arrays.append(wrapped(np.asarray(values).astype(port.dtype), width_of(port)))
        return InputSet(name, tuple(arrays), kind, **facts)

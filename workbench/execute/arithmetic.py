"""What kind of float arithmetic a function does, as far as the traits of its ops show."""

import contextlib
import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from workbench.execute.traits import Trait, errs_absolutely, traits_of
from workbench.ir import attributes
from workbench.ir.attributes import Array
from workbench.ir.constants import Constants
from workbench.ir.scan import ParseError
from workbench.ir.tree import Op
from workbench.ir.types import dtype_of, element_type, is_float

#: So many additions in straight-line code are taken for an unrolled sum.
_UNROLLED_SUM = 4
#: The `kind` of a reduction that picks.
_PICKING_KIND = re.compile(r"<(?:max|min)\w*>")
_LONGEST_CONSTANT = 100


@dataclass(frozen=True)
class Arithmetic:
    #: The spacing at 1.0 of the coarsest float type that it rounds to, and that it adds in. 0 without floats.
    epsilon: float
    sum_epsilon: float
    #: Whether it sums floats, so that the order of operations matters.
    sums: bool
    #: Whether it calls functions such as exp, which a pass may approximate.
    transcendental: bool
    #: Whether small integers stay small integers all the way, if its constants are such, and whether they are.
    integral: bool
    whole_constants: bool
    fastmath: bool
    #: Whether IEEE 754 fixes the sign of each zero that it makes.
    signed_zeros: bool = False
    #: Whether it does if maxima, minima and functions such as tanh count too, as the C standard has it.
    pedantic_zeros: bool = False
    #: Whether it only converts, compares and moves floats, so that every bit of a result is fixed.
    exact: bool = False
    #: Whether it calls functions such as tanh, whose approximations lose the digits of a small result.
    absolute: bool = False

    @property
    def coarse(self) -> bool:
        return is_coarse(self.epsilon)

    def in_any_order(self) -> "Arithmetic":
        """What is left to rely on where roundings may be skipped or made in another order."""
        return replace(self, sums=True, signed_zeros=False, pedantic_zeros=False, exact=False)


def is_coarse(spacing: float) -> bool:
    """Whether a type has as few bits as f16, so that its rounding can hide a lost term."""
    return spacing > 1e-4


def allowance(spacing: float) -> float:
    """The relative error that is let pass with no further evidence. Library functions differ by so much."""
    return spacing * (2 if is_coarse(spacing) else 128)


def float_info(dtype: np.dtype[Any]) -> Any:
    if dtype.type.__module__ == "numpy":
        return np.finfo(dtype)
    import ml_dtypes  # Slow to import, and most modules have no such type.

    return ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]


def epsilon(dtype: np.dtype[Any]) -> float:
    """The spacing of a float or complex type at 1.0. 0 for integers."""
    return 0.0 if dtype.kind in "biu" else float(float_info(dtype).eps)


def type_epsilon(type_: str) -> float:
    element = element_type(type_).removeprefix("complex<").removesuffix(">")
    dtype = dtype_of(element) if is_float(element) else None
    return 0.0 if dtype is None else epsilon(dtype)


def nudges(random: np.random.Generator, spacing: float, count: int) -> Array:
    """Factors that move a number by up to the allowance of its type."""
    return 1 + allowance(spacing) * random.uniform(-1, 1, count)


def nudged(array: Array, random: np.random.Generator, spacing: float) -> Array:
    """Each element moved by a factor of its own. The factors repeat in a large array, out of step with its rows."""
    factors = nudges(random, spacing, min(array.size, 4099)).astype(
        np.float32 if array.itemsize < 8 else float
    )
    with np.errstate(all="ignore"):
        return np.asarray(array * np.resize(factors, array.shape)).astype(array.dtype, copy=False)


def small_constant(op: Op) -> Array | None:
    """The value of a constant whose text is short."""
    text = op.attributes.get("value", op.attributes.get("values", ""))
    if Trait.CONSTANT in traits_of(op) and 0 < len(text) < _LONGEST_CONSTANT:
        with contextlib.suppress(ParseError):
            return attributes.constant(text, Constants())
    return None


def arithmetic_of(ops: Sequence[Op]) -> Arithmetic:
    """`ops` are those of a function and of all that it reaches."""
    spacing = cache(type_epsilon)
    bodies = {op.symbol for op in ops if op.symbol and op.children()}

    def traits(op: Op) -> Trait:
        own = traits_of(op)
        if Trait.CALLS in own and op.attributes.get("callee", "").removeprefix("@") not in bodies:
            return Trait.APPROXIMATE
        if Trait.SUMS in own and _only_picks(op):
            return Trait.PICKS | Trait.OPEN_ZEROS
        # LLVM takes an integer to a narrow float through f32, and so rounds twice.
        twice = Trait.CONVERTS in own and op.operands and not spacing(op.operands[0].type)
        return own & ~Trait.CONVERTS if twice and is_coarse(spacing(op.results[0].type)) else own

    floats = {op: traits(op) for op in ops if any(spacing(value.type) for value in op.results + op.operands)}

    def having(wanted: Trait) -> list[Op]:
        return [op for op, own in floats.items() if own & wanted]

    finest = min((s for op in floats for v in op.results + op.operands if (s := spacing(v.type))), default=0)

    def coarsest(some: list[Op]) -> float:
        return max([finest, *(spacing(value.type) for op in some for value in op.results)])

    adds, branches = having(Trait.ADDS), any(op.successors for op in ops)
    sums = (
        len(adds) >= _UNROLLED_SUM
        or bool(having(Trait.SUMS))
        or any(branches or any(Trait.LOOPS in traits_of(up) for up in op.ancestors()) for op in adds)
    )
    fastmath = bool(having(Trait.RELAXED)) or any(
        "<none>" not in op.attributes.get(key, "<none>")
        for op in floats
        for key in ("fastmath", "fastmathFlags")
    )
    in_order = not (sums or fastmath)
    return Arithmetic(
        coarsest(having(Trait.ROUNDS)),
        coarsest([*adds, *(op for op in having(Trait.SUMS) if not op.regions)]),
        sums,
        bool(having(Trait.APPROXIMATE)),
        not having(Trait.APPROXIMATE | Trait.DIVIDES),
        all(map(_is_whole, having(Trait.CONSTANT)))
        and not any("initial_value" in op.attributes for op in ops),
        fastmath,
        in_order and not having(Trait.OPEN_ZEROS | Trait.C_ZEROS),
        in_order and not having(Trait.OPEN_ZEROS),
        in_order
        and all(
            Trait.CONVERTS in floats[op] for op in having(Trait.ROUNDS | Trait.PICKS | Trait.APPROXIMATE)
        ),
        any(map(errs_absolutely, floats.values())),
    )


def _is_whole(constant: Op) -> bool:
    value = small_constant(constant)
    return value is not None and bool((value == value.round()).all())


def _only_picks(op: Op) -> bool:
    """Whether a reduction is a maximum or a minimum, which no order changes."""
    if op.regions:
        working = [inner for inner in op.walk() if inner is not op and inner.results]
        return bool(working) and all(Trait.PICKS in traits_of(inner) for inner in working)
    return bool(_PICKING_KIND.search(op.attributes.get("kind", ""))) and len(op.operands) < 3


def narrowed_ops(before: Sequence[Op], after: Sequence[Op]) -> list[Op]:
    """Ops of `after` that round to a coarser type than their like in `before` did. Additions first."""

    def kind(op: Op) -> tuple[int, float] | None:
        own = traits_of(op)
        spacing = type_epsilon(op.results[0].type) if Trait.ROUNDS in own and op.results else 0
        family = 0 if own & (Trait.ADDS | Trait.SUMS) else 2 if Trait.CONVERTS in own else 1
        return (family, spacing) if spacing else None

    kinds = {op: key for op in after if (key := kind(op))}
    old, new = Counter(filter(None, map(kind, before))), Counter(kinds.values())
    finest = min((spacing for _, spacing in old), default=math.inf)
    # Unrolling multiplies all kinds alike, and narrowing takes from a finer kind or brings a new one.
    fewer = any(new[key] < count for key, count in old.items())
    found = [
        op for op, key in kinds.items() if key[1] > finest and new[key] > old[key] and (fewer or not old[key])
    ]
    return sorted(found, key=lambda op: kinds[op][0])

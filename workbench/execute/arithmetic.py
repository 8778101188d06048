"""What kind of float arithmetic a module does, as far as its ops show."""

import math
import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench.ir.tree import Op, OpTree
from workbench.ir.types import dtype_of, element_type, is_float

_ADDS = frozenset(("addf", "subf", "fma", "fadd", "fsub", "add", "sub", "fmuladd"))
_ROUNDS = _ADDS | {"mulf", "divf", "truncf", "fmul", "fdiv", "fptrunc", "mul", "sitofp", "uitofp"}
_SUMS = ("reduc", "contract", "matmul", "conv", "dot", "pool", "softmax", "outerproduct", "scan", "atomic")
_EXACT = re.compile(
    r"arith\.(?:constant|extf|truncf|fpto[su]i|bitcast|cmpf|select|negf)|"
    r"math\.(?:ceil|floor|trunc|round|roundeven|absf|copysign)|func\.return|(?:scf|cf|tensor)\..*|"
    r"(?:memref|affine)\.(?:load|store|alloca?|dealloc|get_global)|vector\.(?:print|extract|insert|broadcast)"
)
_PICKS = re.compile(r"[._<](?:max|min)")
_LOOPS = ("linalg.", "scf.for", "scf.while", "scf.parallel", "affine.for", "affine.parallel", "omp.")
_APPROXIMATE = ("math", "complex", "tosa", "stablehlo")
_EXACT_ON_INTEGERS = frozenset(("math.fma", "math.absf", "math.absi"))
#: So many additions in straight-line code are taken for an unrolled sum.
_UNROLLED_SUM = 4


@dataclass(frozen=True)
class Arithmetic:
    #: The spacing at 1.0 of the coarsest float type that it rounds to, and that it adds in. 0 without floats.
    epsilon: float
    sum_epsilon: float
    #: Whether it sums floats, so that the order of operations matters.
    sums: bool
    #: Whether it calls functions such as exp, which a pass may approximate.
    transcendental: bool
    #: Whether small integers stay small integers all the way.
    integral: bool
    fastmath: bool
    #: Whether IEEE 754 fixes the sign of each zero that it makes.
    signed_zeros: bool = False
    #: Whether it does if maxima, minima and functions such as tanh count too, as the C standard has it.
    pedantic_zeros: bool = False
    #: Whether it only converts, compares and moves floats, so that every bit of a result is fixed.
    exact: bool = False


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


def arithmetic_of(tree: OpTree) -> Arithmetic:
    spacing = {
        type_: type_epsilon(type_) for type_ in {v.type for op in tree.ops for v in op.results + op.operands}
    }
    floats = [op for op in tree.ops if any(spacing[value.type] for value in op.results + op.operands)]
    adds = [op for op in floats if op.name.rpartition(".")[2] in _ADDS]
    branches = any(op.successors for op in tree.ops)
    sums = (
        len(adds) >= _UNROLLED_SUM
        or any(word in op.name and not _only_picks(op) for op in floats for word in _SUMS)
        or any(branches or any(around.name.startswith(_LOOPS) for around in op.ancestors()) for op in adds)
    )
    transcendental = any(
        op.name not in _EXACT_ON_INTEGERS
        and (op.dialect in _APPROXIMATE or "call" in op.name or "intr" in op.name)
        for op in floats
    )
    divides = any("div" in op.name or "softmax" in op.name for op in floats)
    fastmath = any("<none>" not in op.attributes.get("fastmath", "<none>") for op in floats)
    finest = min(filter(None, spacing.values()), default=0)

    def coarsest(ops: list[Op]) -> float:
        return max([finest, *(spacing[value.type] for op in ops for value in op.results)])

    summing = [*adds, *(op for op in floats if any(word in op.name for word in _SUMS) and not op.regions)]
    rounding = [op for op in floats if op.name.rpartition(".")[2] in _ROUNDS or op.dialect in _APPROXIMATE]
    return Arithmetic(
        coarsest(rounding + summing),
        coarsest(summing),
        sums,
        transcendental,
        not (transcendental or divides),
        fastmath,
        not (sums or fastmath) and all(_fixes_zero_signs(op) for op in floats),
        not (sums or fastmath) and all(_fixes_zero_signs(op) or _has_c_zero_signs(op) for op in floats),
        not (sums or fastmath) and all(map(_has_one_result, floats)),
    )


def _only_picks(op: Op) -> bool:
    """Whether a reduction is a maximum or a minimum, which no order changes."""
    if op.regions:
        return all(_PICKS.search(inner.name) for inner in op.walk() if inner is not op and inner.results)
    return bool(_PICKS.search(op.name + op.attributes.get("kind", ""))) and "contract" not in op.name


def _has_one_result(op: Op) -> bool:
    if op.name.endswith("itofp"):  # LLVM reaches a narrower type through f32, and so rounds twice.
        return element_type(op.results[0].type) in ("f32", "f64")
    return bool(_EXACT.fullmatch(op.name))


def _has_c_zero_signs(op: Op) -> bool:
    return (op.dialect == "math" and op.name != "math.clampf") or op.name in (
        "arith.maximumf",
        "arith.minimumf",
    )


def _fixes_zero_signs(op: Op) -> bool:
    name = op.name.rpartition(".")[2]
    if op.dialect == "math":
        return name in ("ceil", "floor", "trunc", "round", "roundeven", "absf", "copysign")
    if op.dialect == "complex":
        return name in ("constant", "create", "re", "im", "add", "sub", "neg", "conj", "bitcast")
    if any(word in name for word in _SUMS):
        return False
    return op.dialect not in (*_APPROXIMATE, "chlo") and not name.startswith(("max", "min", "fm"))


def narrowed_ops(before: OpTree, after: OpTree) -> list[Op]:
    """Ops of `after` that round to a coarser type than their like in `before` did. Additions first."""

    def kind(op: Op) -> tuple[str, float] | None:
        name = op.name.rpartition(".")[2]
        rounds = name in _ROUNDS or any(word in op.name for word in _SUMS)
        spacing = type_epsilon(op.results[0].type) if rounds and op.results else 0
        family = "add" if name in _ADDS or name not in _ROUNDS else "trunc" if "trunc" in name else "other"
        return (family, spacing) if spacing else None

    old, new = (Counter(filter(None, map(kind, tree.ops))) for tree in (before, after))
    finest = min((spacing for _, spacing in old), default=math.inf)
    found = [op for op in after.ops if (key := kind(op)) and key[1] > finest and new[key] > old[key]]
    # Unrolling multiplies all kinds alike, and narrowing takes from a finer kind or brings a new one.
    fewer = any(new[key] < count for key, count in old.items())
    found = [op for op in found if fewer or not old[kind(op) or ("", 0)]]
    return sorted(found, key=lambda op: (kind(op) or ("",))[0])

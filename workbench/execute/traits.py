"""What each op is like, as far as judging goes. An op that is not listed gets the benefit of every doubt."""

from enum import Flag, auto
from functools import cache

from workbench import packs
from workbench.ir.tree import Op


class Trait(Flag):
    #: It only moves, compares or holds its values, so it has one right result, bit for bit.
    MOVES = 0
    #: Its result is rounded to its type.
    ROUNDS = auto()
    #: It only changes the type of a value. Rounding once has one right result.
    CONVERTS = auto()
    #: It turns a float into an integer.
    QUANTISES = auto()
    #: It adds or subtracts. In a loop, that is a sum.
    ADDS = auto()
    #: It combines many values in an order of its own, unless all that it does with them is to pick.
    SUMS = auto()
    #: It takes a maximum or a minimum.
    PICKS = auto()
    DIVIDES = auto()
    #: A pass may put an approximation in its place.
    APPROXIMATE = auto()
    #: However small its result, an approximation keeps its digits. One of tanh or log1p has the error of a 1.
    RELATIVE = auto()
    #: The sign of a zero that it gives is open, or is fixed by the C standard but not by IEEE 754.
    OPEN_ZEROS = auto()
    C_ZEROS = auto()
    #: It runs its regions many times.
    LOOPS = auto()
    CONSTANT = auto()
    #: What it does changes where an operand passes a limit.
    COMPARES = auto()
    CALLS = auto()
    #: Its attributes hold numbers, such as bounds and divisors, that sizes or integers must keep to.
    ASSUMES = auto()
    #: As under fast-math, it promises nothing about NaN, infinity, overflow or the sign of a zero.
    RELAXED = auto()


UNKNOWN = Trait.ROUNDS | Trait.SUMS | Trait.DIVIDES | Trait.APPROXIMATE | Trait.OPEN_ZEROS
_TRAITS: dict[str, Trait] = {}


def register_traits(traits: Trait, *names: str) -> None:
    """A name such as "math.*" or "llvm.intr.*" stands for the ops under it that have no entry of their own."""
    _TRAITS.update(dict.fromkeys(names, traits))
    _named.cache_clear()


def traits_of(op: Op) -> Trait:
    return _named(op.name)


def errs_absolutely(traits: Trait) -> bool:
    return Trait.APPROXIMATE in traits and Trait.RELATIVE not in traits


@cache
def _named(name: str) -> Trait:
    parts = name.split(".")
    packs.load(parts[0])
    wider = (".".join([*parts[:length], "*"]) for length in range(len(parts) - 1, 0, -1))
    return next((_TRAITS[each] for each in (name, *wider) if each in _TRAITS), UNKNOWN)


def _list(traits: Trait, **dialects: str) -> None:
    for dialect, names in dialects.items():
        register_traits(traits, *(f"{dialect.replace('__', '.')}.{name}" for name in names.split()))


_FUNCTION = Trait.ROUNDS | Trait.APPROXIMATE
_SUM = Trait.ROUNDS | Trait.SUMS | Trait.OPEN_ZEROS
_PICK = Trait.PICKS | Trait.COMPARES

for _dialect in (
    *("affine", "arith", "async", "bufferization", "builtin", "cf", "func", "gpu", "index", "llvm"),
    *("memref", "ml_program", "omp", "ptr", "scf", "shape", "tensor", "ub", "vector"),
):
    register_traits(Trait.MOVES, f"{_dialect}.*")
_list(
    Trait.MOVES,
    math="absf absi ceil copysign floor round roundeven trunc isfinite isinf isnan isnormal",
    complex="bitcast conj create im neg re eq neq",
    linalg="yield index",
    llvm__intr="ceil copysign fabs floor round roundeven trunc masked.* memcpy memmove memset",
    tosa="concat gather identity pad reshape reverse select slice tile transpose yield",
)
_list(
    Trait.CONSTANT, arith="constant", complex="constant", index="constant", llvm="mlir.constant", tosa="const"
)
_list(Trait.CALLS, func="call call_indirect", llvm="call")
_list(
    Trait.COMPARES,
    arith="cmpi cmpf",
    cf="switch",
    index="cmp",
    llvm="icmp fcmp switch",
    scf="index_switch",
)
_list(Trait.LOOPS, affine="for parallel", linalg="*", omp="loop_nest wsloop", scf="for forall parallel while")
_list(Trait.ROUNDS | Trait.CONVERTS, arith="truncf sitofp uitofp", llvm="fptrunc sitofp uitofp")
_list(Trait.QUANTISES, arith="fptosi fptoui", llvm="fptosi fptoui")
_list(Trait.ROUNDS, arith="mulf scaling_extf scaling_truncf", llvm="fmul")
_list(Trait.ROUNDS | Trait.DIVIDES, arith="divf remf", llvm="fdiv frem")
_list(Trait.ROUNDS | Trait.ADDS, arith="addf subf", complex="add sub", llvm="fadd fsub")
_list(Trait.ROUNDS | Trait.ADDS | Trait.OPEN_ZEROS, math="fma", vector="fma", llvm__intr="fma fmuladd")
_list(_PICK | Trait.C_ZEROS, arith="maximumf minimumf")
_list(
    _PICK | Trait.OPEN_ZEROS,
    arith="maxnumf minnumf maxsi minsi maxui minui",
    index="maxs mins maxu minu",
    llvm__intr="maximum minimum maxnum minnum smax smin umax umin",
    math="clampf",
    tosa="argmax clamp max_pool2d maximum minimum reduce_max reduce_min",
)
_list(_FUNCTION | Trait.C_ZEROS, math="*")
_list(_FUNCTION | Trait.C_ZEROS | Trait.RELATIVE, math="exp rsqrt sqrt")
_list(_FUNCTION | Trait.OPEN_ZEROS, complex="*", llvm__intr="*", tosa="cos erf log pow sigmoid sin tanh")
_list(_FUNCTION | Trait.OPEN_ZEROS | Trait.RELATIVE, llvm__intr="exp sqrt", tosa="*")
_list(_FUNCTION | Trait.ADDS | Trait.OPEN_ZEROS | Trait.RELATIVE, tosa="add sub")
_list(
    _SUM,
    gpu="all_reduce subgroup_reduce subgroup_mma_compute",
    linalg="reduce",
    llvm="atomicrmw intr.vector.reduce.* intr.matrix.multiply",
    memref="atomic_rmw generic_atomic_rmw",
    scf="reduce",
    tosa="conv2d conv3d depthwise_conv2d fully_connected matmul reduce_prod reduce_product reduce_sum "
    "transpose_conv2d",
    vector="contract matrix_multiply multi_reduction outerproduct reduction scan",
)
_list(
    UNKNOWN,
    linalg="softmax winograd_filter_transform winograd_input_transform winograd_output_transform",
    tosa="avg_pool2d custom fft2d resize rfft2d",
)

"""The integer ops of arith, and their twins in the index dialect."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from workbench.execute.interpreter.core.array_rules import register_rule
from workbench.execute.interpreter.core.operands import case_name
from workbench.execute.interpreter.core.stops import Faulted
from workbench.execute.interpreter.values.elementwise import (
    TRAPPING,
    Shortcut,
    Site,
    inheriting,
    kernel,
    shortcut,
    tensor_kernel,
)
from workbench.execute.interpreter.values.integers import lowest, roomy, signed, unsigned, wrapped
from workbench.execute.interpreter.values.model import MARK, Scalar, Tensor, known, marked
from workbench.ir.attributes import Array, integer
from workbench.ir.tree import Op

Operation = Callable[[Any, Any], Any]
Reading = Callable[[Array, Scalar], Array]

_PREDICATES = ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]
_NO_WRAP: tuple[tuple[str, Reading], ...] = (("nsw", signed), ("nuw", unsigned))


def _define(
    arith: str, index: str, on_arrays: Any, quick: Any, *honours: str, register: Any = kernel
) -> None:
    names = f"arith.{arith}", f"index.{index}"
    register(*names, honours=honours)(on_arrays)
    shortcut(*names)(lambda site: quick(site) if site.source.width > 1 else None)


def _unwrapped(site: Site, result: Array, exact: Callable[[Reading], Array]) -> Tensor:
    """`result`, which is poison where a no-wrap flag does not hold."""
    broken = [
        site.poison(result, exact(reading) != reading(result, site.result), f"overflows despite {flag}")
        for flag, reading in _NO_WRAP
        if flag in site.flags
    ]
    return inheriting(site, result, *broken)


def _ring(operation: Operation, site: Site, left: Array, right: Array) -> Tensor:
    type_ = site.result
    result = wrapped(operation(signed(left, type_), signed(right, type_)), type_)
    return _unwrapped(
        site,
        result,
        lambda read: operation(roomy(read(left, type_), type_), roomy(read(right, type_), type_)),
    )


def _quick_ring(operation: Operation, site: Site) -> Shortcut:
    low, mask = lowest(site.result), (1 << site.result.width) - 1
    high = ~low

    def wrapping(left: int, right: int) -> int:
        result: int = operation(left, right)
        return result if low <= result <= high else ((result - low) & mask) + low

    floor = 0 if "nuw" in site.flags else low

    def checked(left: int, right: int) -> int:
        result: int = operation(left, right)
        if floor <= result <= high and left >= floor and right >= floor:
            return result
        raise ArithmeticError

    return checked if site.flags else wrapping


for _name, _operation in (("add", operator.add), ("sub", operator.sub), ("mul", operator.mul)):
    _define(f"{_name}i", _name, partial(_ring, _operation), partial(_quick_ring, _operation), "overflowFlags")


def _bitwise(operation: Operation, absorbing: int | None, site: Site, left: Tensor, right: Tensor) -> Tensor:
    """Poison always spreads. Uninitialised bits do not, where the other operand decides the result."""
    result = inheriting(site, np.asarray(operation(left.data, right.data), site.result.dtype), left, right)
    if "isDisjoint" in site.flags:
        common = (left.data & right.data) != 0
        return inheriting(site, site.poison(result.data, common, "joins bits that are not disjoint"), result)
    if absorbing is None or result.marks is None:
        return result
    origins = site.machine.origins
    other = signed(np.where(left.all_marks() != 0, right.data, left.data), site.result)
    one_sided = origins.are("uninitialised", result.marks) & (
        (left.all_marks() == 0) | (right.all_marks() == 0)
    )
    partly = origins.uncertain(site.op, "sets only some bits of uninitialised data")
    remaining = np.where(
        other == absorbing, MARK(0), np.where(other == ~absorbing, result.marks, MARK(partly))
    )
    return marked(result.data, np.where(one_sided, remaining, result.marks))


for _name, _operation, _absorbing in (
    ("and", operator.and_, 0),
    ("or", operator.or_, -1),
    ("xor", operator.xor, None),
):
    tensor_kernel(f"arith.{_name}i", f"index.{_name}")(partial(_bitwise, _operation, _absorbing))
    shortcut(f"arith.{_name}i", f"index.{_name}")(
        lambda site, operation=_operation: None if site.flags else operation
    )


def _extreme(beats: Operation, read: Reading, site: Site, left: Array, right: Array) -> Array:
    return np.where(beats(read(left, site.source), read(right, site.source)), left, right)


def _quick_extreme(beats: Operation, read: Reading, site: Site) -> Shortcut:
    mask = -1 if read is signed else (1 << site.source.width) - 1
    return lambda left, right: left if beats(left & mask, right & mask) else right


for _name, _operation in (("max", operator.gt), ("min", operator.lt)):
    for _letter, _read in (("s", signed), ("u", unsigned)):
        _define(
            f"{_name}{_letter}i",
            _name + _letter,
            partial(_extreme, _operation, _read),
            partial(_quick_extreme, _operation, _read),
        )


def _divide(kind: str, read: Reading, site: Site, left: Tensor, right: Tensor) -> Tensor:
    type_ = site.result
    dividend, divisor = read(left.data, type_), read(known(right, "a divisor"), type_)
    if np.any(divisor == 0):
        raise Faulted("undefined", "divides by zero")
    overflows = (dividend == lowest(type_)) & (divisor == -1) if read is signed else np.False_
    if kind != "rem" and np.any(overflows & (left.all_marks() == 0)):
        raise Faulted("undefined", f"overflows: it divides {lowest(type_)} by -1")
    floor, rest = (np.asarray(each, dividend.dtype) for each in (dividend // divisor, dividend % divisor))
    inexact = np.asarray(rest != 0)
    towards_zero = inexact & ((dividend < 0) != (divisor < 0))
    if kind == "rem":
        result = wrapped(np.where(towards_zero, np.asarray(rest - divisor, rest.dtype), rest), type_)
        # MLIR's documentation allows it, but the code that it lowers to traps.
        doubt = site.unspecified(result, overflows, f"divides {lowest(type_)} by -1")
        return inheriting(site, doubt, left)
    up = {"div": towards_zero, "ceildiv": inexact, "floordiv": np.False_}[kind]
    result = wrapped(np.where(up, np.asarray(floor + 1, floor.dtype), floor), type_)
    return inheriting(site, site.poison(result, inexact & ("isExact" in site.flags), "is not exact"), left)


def _quick_divide(kind: str, site: Site) -> Shortcut:
    rounding: dict[str, Operation] = {"rem": operator.mod, "ceildiv": lambda a, b: -(-a // b)}
    operation = rounding.get(kind, operator.floordiv)

    def divide(left: int, right: int) -> Any:
        if left < 0 or right <= 0:
            raise ArithmeticError
        return operation(left, right)

    return None if site.flags else divide


for _name in ("div", "rem", "ceildiv", "floordiv"):
    for _letter, _read in (("s", signed), ("u", unsigned))[: 1 if _name == "floordiv" else 2]:
        _on_tensors = partial(_divide, _name, _read)
        _quick = partial(_quick_divide, _name)
        _define(f"{_name}{_letter}i", _name + _letter, _on_tensors, _quick, "isExact", register=tensor_kernel)
        TRAPPING.add(f"arith.{_name}{_letter}i")


def _shift(operation: Operation, read: Reading, site: Site, value: Array, distance: Array) -> Tensor:
    type_ = site.result
    far = np.asarray(unsigned(distance, type_) >= type_.width)
    bits = read(value, type_)
    by = np.where(far, 0, distance).astype(bits.dtype)
    shifted = np.asarray(operation(bits, by), bits.dtype)
    result = _unwrapped(
        site, wrapped(shifted, type_), lambda it: roomy(it(value, type_), type_) << roomy(by, type_)
    )
    lossy = "isExact" in site.flags and shifted << by != bits
    return inheriting(
        site,
        result,
        site.poison(result.data, far, f"shifts by {type_.width} bits or more"),
        site.poison(result.data, lossy, "is not exact"),
    )


def _quick_shift(operation: Operation, site: Site) -> Shortcut:
    width, high = site.result.width, ~lowest(site.result)

    def shift(value: int, distance: int) -> Any:
        if value >= 0 and 0 <= distance < width and (result := operation(value, distance)) <= high:
            return result
        raise ArithmeticError

    return None if "isExact" in site.flags else shift


for _name, _operation, _read in (
    ("shl", operator.lshift, unsigned),
    ("shrs", operator.rshift, signed),
    ("shru", operator.rshift, unsigned),
):
    _define(
        f"{_name}i",
        _name,
        partial(_shift, _operation, _read),
        partial(_quick_shift, _operation),
        "overflowFlags",
        "isExact",
    )


def _predicate(op: Op) -> tuple[Operation, Reading]:
    attributes = op.attributes
    name = (
        case_name(attributes["pred"])
        if "pred" in attributes
        else _PREDICATES[integer(attributes["predicate"])]
    )
    return getattr(operator, name[-2:]), unsigned if name[0] == "u" else signed


def _compare(site: Site, left: Array, right: Array) -> Array:
    compare, read = _predicate(site.op)
    return np.asarray(compare(read(left, site.source), read(right, site.source)), bool)


def _quick_compare(site: Site) -> Shortcut:
    (compare, read), mask = _predicate(site.op), (1 << site.source.width) - 1
    return compare if read is signed else lambda left, right: compare(left & mask, right & mask)


_define("cmpi", "cmp", _compare, _quick_compare, "predicate", "pred")


def _resize(read: Reading, site: Site, value: Array) -> Tensor:
    result = _unwrapped(
        site, wrapped(read(value, site.source), site.result), lambda it: it(value, site.source)
    )
    negative = "nonNeg" in site.flags and signed(value, site.source) < 0
    return inheriting(site, result, site.poison(result.data, negative, "gets a negative value despite nneg"))


def _quick_resize(read: Reading, site: Site) -> Shortcut:
    if site.flags or site.result.width == 1 or (site.source.width == 1 and read is signed):
        return None
    keep = -1 if read is signed else (1 << site.source.width) - 1
    low, mask = lowest(site.result), (1 << site.result.width) - 1
    return lambda value: (((value & keep) - low) & mask) + low


for _read, _names in (
    (signed, ("arith.extsi", "arith.trunci", "arith.index_cast", "index.casts")),
    (unsigned, ("arith.extui", "arith.index_castui", "index.castu")),
):
    kernel(*_names, honours=("overflowFlags", "nonNeg"))(partial(_resize, _read))
    shortcut(*_names)(partial(_quick_resize, _read))


def _extended(
    operation: Operation, read: Reading, site: Site, left: Array, right: Array
) -> tuple[Array, Array]:
    type_ = site.source
    exact = operation(roomy(read(left, type_), type_), roomy(read(right, type_), type_))
    high = exact >> type_.width
    return wrapped(exact, type_), wrapped(high, type_) if operation is operator.mul else np.asarray(high != 0)


kernel("arith.addui_extended")(partial(_extended, operator.add, unsigned))
kernel("arith.subui_extended")(partial(_extended, operator.sub, unsigned))
kernel("arith.mului_extended")(partial(_extended, operator.mul, unsigned))
kernel("arith.mulsi_extended")(partial(_extended, operator.mul, signed))


@register_rule("index.sizeof", honours=())
def _sizeof(op: Op) -> int:
    return 64

"""What all elementwise ops share.

Each has a kernel on arrays, which defines it. Common ones also have a shortcut on Python numbers, which
leaves all else to the kernel by raising TypeError, ValueError or ArithmeticError.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import Any

import numpy as np

from workbench.execute.interpreter.core.budget import ELEMENTS_PER_STEP
from workbench.execute.interpreter.core.engine import (
    ARRAY_OP_STEPS,
    F,
    Frame,
    Honours,
    Scope,
    Step,
    compiles,
)
from workbench.execute.interpreter.core.machine import Machine
from workbench.execute.interpreter.core.stops import Faulted
from workbench.execute.interpreter.values.model import (
    MARK,
    Scalar,
    Tensor,
    as_scalar,
    as_tensor,
    marked,
    shape_text,
)
from workbench.ir.tree import Op
from workbench.ir.types import shaped

_DECLINED = (TypeError, ValueError, ArithmeticError)
_NUMBERED_OVERFLOW_FLAGS = {"1 : i32": "nsw", "2 : i32": "nuw", "3 : i32": "nsw nuw"}
_SWITCHES = ("isExact", "isDisjoint", "nonNeg", "is_zero_poison", "is_int_min_poison", "roundingmode")
_FASTMATH_PROMISES = (("nnan", np.isnan, "a NaN"), ("ninf", np.isinf, "an infinity"))


@dataclass(frozen=True)
class Site:
    """One use of a kernel: the types of its first operand and first result, and its flags, such as "nsw"."""

    machine: Machine
    op: Op
    source: Scalar
    result: Scalar
    flags: frozenset[str] = frozenset()

    def poison(self, data: Any, where: Any, deed: str) -> Tensor:
        return self._marked(data, where, deed, self.machine.origins.poison)

    def unspecified(self, data: Any, where: Any, deed: str) -> Tensor:
        return self._marked(data, where, deed, self.machine.origins.unspecified)

    def _marked(self, data: Any, where: Any, deed: str, mark: Callable[[Op, str], int]) -> Tensor:
        if where is False or not np.count_nonzero(where):
            return Tensor(np.asarray(data))
        return marked(np.asarray(data), np.where(where, MARK(mark(self.op, deed)), MARK(0)))

    def apply(self, name: str, *operands: Tensor) -> Any:
        """The Tensor that a kernel gives, or a tuple of them."""
        read = self.machine.origins.read
        result = KERNELS[name](
            self, *[each if each.marks is None else read(each, self.op) for each in operands]
        )
        data = (result[0] if type(result) is tuple else result).data
        self.machine.budget.spend(2 * ARRAY_OP_STEPS + _steps_for(data.size, data.dtype))
        return result


def _steps_for(size: int, dtype: np.dtype[Any]) -> int:
    """NumPy has no fast loops for narrow floats or Python ints."""
    return (16 if dtype.char in "eEO" or dtype.kind == "V" else 1) * size // ELEMENTS_PER_STEP


Shortcut = Callable[..., Any] | None
KERNELS: dict[str, Callable[..., Any]] = {}
#: The kernels as they were written, for operands in which nothing is undefined.
_ON_ARRAYS: dict[str, Callable[..., Any]] = {}
SHORTCUTS: dict[str, Callable[[Site], Shortcut]] = {}
#: The kernels that stop the program on bad operands. All others are pure.
TRAPPING: set[str] = set()
FASTMATH = ("fastmath",)


def tensor_kernel(*names: str, honours: Honours = ()) -> Callable[[F], F]:
    """Register `function(site, *tensors)`, which looks after the marks itself."""

    def register(function: F) -> F:
        KERNELS.update(dict.fromkeys(names, function))
        compiles(*names, lanewise=True, honours=honours)(
            lambda op, scope: elementwise_step(op.name, op, scope)
        )
        return function

    return register


def kernel(*names: str, honours: Honours = (), keeps_nan: bool = False) -> Callable[[F], F]:
    """Register `function(site, *arrays)`. It gives an array, a `site.poison`, or a tuple of them.

    With `keeps_nan`, one operand that is NaN makes the result NaN, whatever values the others have.
    """

    def register(function: F) -> F:
        def on_tensors(site: Site, *operands: Tensor) -> Any:
            result = function(site, *[operand.data for operand in operands])
            if type(result) is tuple:
                return tuple(inheriting(site, each, *operands) for each in result)
            result = inheriting(site, result, *operands)
            if keeps_nan and result.marks is not None:
                return settled(
                    site, result, sum(np.isnan(it.data) & (it.all_marks() == 0) for it in operands)
                )
            return result

        tensor_kernel(*names, honours=honours)(on_tensors)
        _ON_ARRAYS.update(dict.fromkeys(names, function))
        return function

    return register


def shortcut(*names: str) -> Callable[[F], F]:
    def register(function: F) -> F:
        SHORTCUTS.update(dict.fromkeys(names, function))
        return function

    return register


def inheriting(site: Site, result: Any, *operands: Tensor) -> Tensor:
    """`result`, undefined wherever an operand is, and wherever it breaks a promise of fastmath."""
    own: Tensor = result if type(result) is Tensor else Tensor(np.asarray(result))
    sources = [*operands, own]
    for flag, test, noun in _FASTMATH_PROMISES:
        if flag in site.flags:
            found = sum(test(each.data) for each in (*operands, own) if each.data.dtype.kind in "fVc")
            sources.append(site.poison(own.data, found, f"meets {noun} despite {flag}"))
    marks = [source.marks for source in sources if source.marks is not None]
    if not marks:
        return own
    return marked(own.data, reduce(lambda first, second: np.where(first != 0, first, second), marks))


def settled(site: Site, result: Tensor, where: Any) -> Tensor:
    """`result`, defined where an unspecified operand makes no difference to it. Poison stays."""
    if result.marks is None or not np.any(where):
        return result
    open_ = site.machine.origins.are("unspecified", result.marks)
    return marked(result.data, np.where(open_ & (where != 0), MARK(0), result.marks))


def flags_of(op: Op) -> frozenset[str]:
    return _flags_in(tuple(op.attributes.items()))


@lru_cache(1024)
def _flags_in(pairs: tuple[tuple[str, str], ...]) -> frozenset[str]:
    attributes = dict(pairs)
    overflow = attributes.get("overflowFlags", "")
    listed = attributes.get("fastmath", "") + attributes.get("fastmathFlags", "")
    listed += _NUMBERED_OVERFLOW_FLAGS.get(overflow, overflow)
    flags = set(re.findall(r"\b(?:nnan|ninf|fast|nsw|nuw)\b", listed))
    flags |= {"nnan", "ninf"} if "fast" in flags else set()
    flags |= {name for name in _SWITCHES if attributes.get(name, "false") != "false"}
    return frozenset(flags)


def elementwise_step(name: str, op: Op, scope: Scope) -> Step:
    """Run `op` with the kernel `name`."""
    types = [scope.element(operand) for operand in op.operands]
    site = Site(scope.machine, op, types[0], scope.element(op.results[0]), flags_of(op))
    operands, set_results = scope.getter(op.operands), scope.setter(op)
    parts = shaped(op.results[0].type)
    dynamic = parts is not None and (parts.shape is None or None in parts.shape)

    def general(frame: Frame) -> None:
        tensors = [as_tensor(value, type_) for value, type_ in zip(operands(frame), types, strict=True)]
        if dynamic and len(shapes := {each.shape for each in tensors if each.shape}) > 1:
            raise Faulted("undefined", f"gets operands of {' and '.join(sorted(map(shape_text, shapes)))}")
        result = site.apply(name, *tensors)
        results = result if type(result) is tuple else (result,)
        set_results(frame, results if parts else [as_scalar(each) for each in results])

    promises = site.flags & {"nnan", "ninf"}
    if parts and parts.shape and not dynamic and not promises and name in _ON_ARRAYS and not op.results[1:]:
        steps = ARRAY_OP_STEPS // 2 + _steps_for(math.prod(filter(None, parts.shape)), site.result.dtype)
        return _defined_step(site, _ON_ARRAYS[name], general, scope, steps)
    quick = (
        SHORTCUTS[name](site)
        if name in SHORTCUTS and not parts and "roundingmode" not in site.flags
        else None
    )
    if quick is None:
        return scope.speculated(op, general) if dynamic and name not in TRAPPING else general
    if promises:
        quick = _finite_only(quick)
    return _quick_step(quick, general, [scope.slots[value] for value in (*op.results, *op.operands)])


def _defined_step(site: Site, function: Callable[..., Any], general: Step, scope: Scope, steps: int) -> Step:
    """The short way for tensors and vectors, as long as all their elements are defined."""
    operands, out, spend = (
        scope.getter(site.op.operands),
        scope.slots[site.op.results[0]],
        site.machine.budget.spend,
    )

    def step(frame: Frame) -> Any:
        arrays = []
        for value in operands(frame):
            if type(value) is not Tensor or value.marks is not None:
                return general(frame)
            arrays.append(value.data)
        result = function(site, *arrays)
        if type(result) is Tensor and result.marks is not None:
            return general(frame)
        frame[out] = result if type(result) is Tensor else Tensor(np.asarray(result))
        return spend(steps)

    return step


def _finite_only(quick: Callable[..., Any]) -> Callable[..., Any]:
    def checked(*values: float) -> Any:
        result = quick(*values)
        if not math.isfinite(result + sum(values)):
            raise ArithmeticError
        return result

    return checked


def _quick_step(quick: Callable[..., Any], general: Step, slots: list[int]) -> Step:
    out, first, *rest = slots
    second, third = (*rest, 0, 0)[:2]

    def unary(frame: Frame) -> None:
        try:
            frame[out] = quick(frame[first])
        except _DECLINED:
            general(frame)

    def binary(frame: Frame) -> None:
        try:
            frame[out] = quick(frame[first], frame[second])
        except _DECLINED:
            general(frame)

    def ternary(frame: Frame) -> None:
        try:
            frame[out] = quick(frame[first], frame[second], frame[third])
        except _DECLINED:
            general(frame)

    return (unary, binary, ternary)[len(rest)]

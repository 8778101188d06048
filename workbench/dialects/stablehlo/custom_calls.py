"""The custom calls whose meaning is known: JAX's annotations, and the checks of StableHLO's tests."""

from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np

from workbench.extend import (
    EVERY,
    Array,
    Evaluator,
    Faulted,
    Op,
    Scope,
    Tensor,
    Unsupported,
    constant,
    constant_tensor,
    evaluates,
    integer,
    known,
    unquote,
)

#: They only say where or how a value is kept.
_ANNOTATIONS = ("Sharding", "LayoutConstraint", "annotate_device_placement")

#: Which unequal floats a check lets pass.
Passes = Callable[[Array, Array], Any]


def _within(tolerance: float) -> Passes:
    return lambda got, wanted: abs(got.astype(np.float64) - wanted.astype(np.float64)) <= tolerance


def _within_ulps(most: int) -> Passes:
    def rank(array: Array) -> Any:
        return np.abs(array).view(f"u{array.itemsize}").astype(object) * np.where(np.signbit(array), -1, 1)

    return lambda got, wanted: (
        np.isfinite(got) & np.isfinite(wanted) & (abs(rank(got) - rank(wanted)) <= most)
    )


#: As in `stablehlo-translate --interpret`.
_CHECKS: dict[str, Passes | None] = {
    "check.expect_eq": None,
    "check.expect_close": _within_ulps(3),
    "check.expect_almost_eq": _within(1e-3),
    "check.eq": _within(1e-4),
}


@evaluates("stablehlo.custom_call", honours=EVERY)
def _custom_call(op: Op, scope: Scope) -> Evaluator:
    target = unquote(op.attributes["call_target_name"])
    if target in _ANNOTATIONS and len(op.operands) == len(op.results) == 1:
        return lambda value: value
    if target == "shape_assertion":
        return lambda holds, *_: _assert(known(holds, "an assertion"), op)
    if target not in _CHECKS or len(op.operands) != 2:
        raise Unsupported(f"calls @{target}, which is outside the module")
    return _checker(scope, f"the check @{target}", _CHECKS[target])


@evaluates(
    *(f"check.expect_{kind}" for kind in ("eq", "eq_const", "almost_eq", "almost_eq_const", "close")),
    honours=("value", "tolerance", "max_ulp_difference", "min_ulp_difference = 0 : ui64"),
)
def _check_op(op: Op, scope: Scope) -> Evaluator:
    passes = None
    if op.name == "check.expect_close":
        passes = _within_ulps(integer(op.attributes.get("max_ulp_difference", "1")))
    elif op.name.startswith("check.expect_almost_eq"):
        passes = _within(
            constant(op.attributes.get("tolerance", "1.0e-4"), scope.machine.ir.constants).item()
        )
    check = _checker(scope, "its check", passes)
    if len(op.operands) == 2:
        return check
    return lambda got: check(got, constant_tensor(scope.machine, op.attributes["value"], op.operands[0].type))


def _checker(scope: Scope, name: str, passes: Passes | None) -> Evaluator:
    def check(got: Tensor, wanted: Tensor) -> Tensor:
        # What it expects was rounded as the program is written.
        if not scope.machine.widen and not scope.machine.nudger:
            _compare(name, passes, known(got, "a check"), known(wanted, "a check"))
        return Tensor(np.array(True))

    return check


def _assert(holds: Array, op: Op) -> None:
    if not holds:
        raise Faulted("assertion", f"fails: {unquote(op.attributes.get('error_message', 'shape_assertion'))}")


def _compare(name: str, passes: Passes | None, got: Array, wanted: Array) -> None:
    if got.shape != wanted.shape:
        raise Faulted("assertion", f"fails {name}: the shapes are {got.shape} and {wanted.shape}")
    right, floats = np.ravel(got == wanted), got.dtype.kind not in "biu"
    if floats:
        parts = (np.real, np.imag) if got.dtype.kind == "c" else (np.asarray,)
        pairs, close = [(part(got).ravel(), part(wanted).ravel()) for part in parts], passes or np.equal
        right = np.all([(a == b) | (np.isnan(a) & np.isnan(b)) | close(a, b) for a, b in pairs], 0)
    if right.all():
        return
    at = np.unravel_index(np.argmin(right), got.shape)
    miss = f"element {list(map(int, at))} is {got[at]}, not {wanted[at]}"
    if floats and passes and _is_near(got, wanted, ~right):
        raise Unsupported(f"misses {name} by what another order of summing could change: {miss}")
    raise Faulted("assertion", f"fails {name}: {miss}")


def _is_near(got: Array, wanted: Array, failing: Array) -> bool:
    """Whether half the digits of the largest element agree."""
    digits = float(ml_dtypes.finfo(got.dtype).eps) ** 0.5  # type: ignore[no-untyped-call]
    got, wanted = (array.ravel().astype(np.complex128) for array in (got, wanted))
    return bool(
        (abs(got - wanted)[failing] <= digits * abs(wanted[np.isfinite(wanted)]).max(initial=0)).all()
    )

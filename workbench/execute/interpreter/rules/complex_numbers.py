"""The complex dialect. Functions are evaluated in complex128 and rounded to the type."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from workbench.execute.interpreter.core.engine import Evaluator, Scope, evaluates
from workbench.execute.interpreter.values.elementwise import FASTMATH, Site, kernel
from workbench.execute.interpreter.values.model import Tensor
from workbench.ir.attributes import Array, constant, items
from workbench.ir.tree import Op

_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in ("abs", "angle", "sign", "sin", "cos", "tan", "tanh")},
    **{name: getattr(np, name) for name in ("exp", "expm1", "log", "log1p", "sqrt")},
    "div": np.divide,
    "pow": lambda base, exponent: np.where(base == 0, np.nan, np.power(base, exponent)),
    "powi": np.power,
    "rsqrt": lambda value: 1 / np.sqrt(value),
    "atan2": lambda y, x: -1j * np.log((x + 1j * y) / np.sqrt(x * x + y * y)),
}


def _finite_only(site: Site, result: Array, *operands: Array) -> Tensor:
    """MLIR does not say what these give for infinities, NaN and powers of 0, and its lowerings differ."""
    special = sum(~np.isfinite(each) for each in (result, *operands))
    return site.unspecified(result.astype(site.result.dtype), special, "meets an infinity or NaN")


def _function(function: Callable[..., Any], site: Site, *operands: Array) -> Tensor:
    result = np.asarray(function(*[operand.astype(np.complex128) for operand in operands]))
    return _finite_only(site, result, *operands)


for _name, _on_doubles in _FUNCTIONS.items():
    kernel(f"complex.{_name}", honours=FASTMATH)(partial(_function, _on_doubles))

for _name, _exact in {
    "add": np.add,
    "sub": np.subtract,
    "neg": np.negative,
    "conj": np.conj,
    "re": np.real,
    "im": np.imag,
    "eq": np.equal,
    "neq": np.not_equal,
}.items():
    kernel(f"complex.{_name}", honours=FASTMATH)(lambda site, *operands, exact=_exact: exact(*operands))


@kernel("complex.create")
def _create(site: Site, real: Array, imaginary: Array) -> Array:
    result = np.empty(np.broadcast(real, imaginary).shape, site.result.dtype)
    result.real, result.imag = real, imaginary
    return result


@kernel("complex.mul", honours=FASTMATH)
def _multiply(site: Site, left: Array, right: Array) -> Tensor:
    a, b, c, d = left.real, left.imag, right.real, right.imag
    return _finite_only(site, _create(site, a * c - b * d, b * c + a * d), left, right)


@evaluates("complex.constant", steps=1, lanewise=True, honours=("value",))
def _constant(op: Op, scope: Scope) -> Evaluator:
    parts = [float(constant(part, scope.machine.ir.constants)) for part in items(op.attributes["value"])]
    return lambda: complex(*parts)

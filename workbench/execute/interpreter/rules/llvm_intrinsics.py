"""The intrinsics of LLVM that touch no memory, and have no twin in arith or math."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

import numpy as np

from workbench.execute.interpreter.core.engine import Evaluator, Scope, evaluates
from workbench.execute.interpreter.core.operands import listed, split
from workbench.execute.interpreter.core.stops import Faulted, Unsupported
from workbench.execute.interpreter.memory.layout import static_shape
from workbench.execute.interpreter.rules.vector_reductions import Combiner
from workbench.execute.interpreter.values.elementwise import Site, flags_of, inheriting, kernel
from workbench.execute.interpreter.values.floats import rounded, smallest_normal
from workbench.execute.interpreter.values.integers import lowest, roomy, signed, unsigned, wrapped
from workbench.execute.interpreter.values.model import Scalar, Tensor, as_scalar, as_tensor, known, numbers
from workbench.ir.attributes import Array, integer, items
from workbench.ir.tree import Op

_REDUCTIONS = (
    "add mul and or xor fadd:add fmul:mul smax:maxsi smin:minsi umax:maxui umin:minui fmax:maxnumf "
    "fmin:minnumf fmaximum:maximumf fminimum:minimumf"
)
_OPERATIONS = {"add": operator.add, "sub": operator.sub, "mul": operator.mul}


def _reduction(kind: str, op: Op, scope: Scope) -> Evaluator:
    combiner = Combiner(op, scope, kind)

    def reduce(*operands: Any) -> Any:
        mask = None
        if ".vp." in op.name:
            *operands, lanes, length = operands  # type: ignore[assignment]
            mask = known(lanes, "a mask") & (np.arange(lanes.shape[0]) < known(length, "a size"))
        *start, vector = operands
        return as_scalar(combiner.reduce(start[0] if start else None, vector, [0], mask))

    return reduce


for _pair in _REDUCTIONS.split():
    _own, _, _kind = _pair.partition(":")
    _names = (f"llvm.intr.{family}.reduce.{_own}" for family in ("vector", "vp"))
    evaluates(*_names, steps=50, honours=("fastmathFlags",))(partial(_reduction, _kind or _own))


def _exact(name: str, type_: Scalar, left: Array, right: Array) -> tuple[Any, int, int]:
    """What an op such as "sadd" gives without a limit, and the limits of its type."""
    read, low = (signed, lowest(type_)) if name[0] == "s" else (unsigned, 0)
    exact = _OPERATIONS[name[1:]](*(roomy(read(each, type_), type_) for each in (left, right)))
    return exact, low, low + (1 << type_.width) - 1


def _saturating(name: str, site: Site, left: Array, right: Array) -> Array:
    exact, low, high = _exact(name, site.source, left, right)
    return wrapped(np.clip(np.asarray(exact, object), low, high), site.result)


def _with_overflow(name: str, op: Op, scope: Scope) -> Evaluator:
    type_ = scope.element(op.operands[0])
    site = Site(scope.machine, op, type_, type_)

    def compute(*values: Any) -> tuple[Any, ...]:
        left, right = (scope.machine.origins.read(as_tensor(value, type_), op) for value in values)
        exact, low, high = _exact(name, type_, left.data, right.data)
        parts = wrapped(exact, type_), np.asarray((exact < low) | (exact > high), bool)
        return tuple(as_scalar(inheriting(site, part, left, right)) for part in parts)

    return compute


for _name in ("sadd", "uadd", "ssub", "usub", "smul", "umul"):
    evaluates(f"llvm.intr.{_name}.with.overflow", steps=60)(partial(_with_overflow, _name))
    if "mul" not in _name:
        kernel(f"llvm.intr.{_name}.sat")(partial(_saturating, _name))


def _on_bits(function: Callable[..., int], site: Site, *operands: Array) -> Array:
    """`function` takes the width, and the operands as unsigned numbers."""
    site.machine.budget.spend(4 * operands[0].size)
    each = np.frompyfunc(partial(function, site.source.width), len(operands), 1)
    return wrapped(each(*(unsigned(operand, site.source) for operand in operands)), site.result)


_BITS: dict[str, Callable[..., int]] = {
    "bswap": lambda width, bits: int.from_bytes(bits.to_bytes(width // 8, "big"), "little"),
    "bitreverse": lambda width, bits: int(f"{bits:0{width}b}"[::-1], 2),
    "fshl": lambda width, high, low, by: (high << width | low) >> (width - by % width),
    "fshr": lambda width, high, low, by: (high << width | low) >> (by % width),
}
for _name, _function in _BITS.items():
    kernel(f"llvm.intr.{_name}")(partial(_on_bits, _function))


def _order(read: Callable[[Array, Scalar], Array], site: Site, *operands: Array) -> Array:
    left, right = (read(operand, site.source) for operand in operands)
    return wrapped(np.where(left < right, -1, left > right), site.result)


kernel("llvm.intr.scmp")(partial(_order, signed))
kernel("llvm.intr.ucmp")(partial(_order, unsigned))


@kernel("llvm.intr.ldexp", honours=("fastmathFlags",))
def _ldexp(site: Site, value: Array, exponent: Array) -> Array:
    return rounded(np.ldexp(value.astype(np.float64), np.clip(exponent, -4096, 4096)), site.result)


@kernel("llvm.intr.is.fpclass", honours=("bit",))
def _is_of_class(site: Site, value: Array) -> Array:
    classes = integer(site.op.attributes["bit"])
    if classes & 3 in (1, 2):
        raise Unsupported("tells quiet from signalling NaNs")
    size = np.abs(value.astype(np.float64))
    # The bits run from -infinity over normal, subnormal and zero to +infinity.
    level = np.sum([size > 0, size >= smallest_normal(site.source), size == np.inf], axis=0)
    bit = np.where(size != size, 0, np.where(np.signbit(value), 5 - level, 6 + level))
    return np.asarray(classes >> bit & 1, bool)


@evaluates("llvm.intr.sincos", honours=("fastmathFlags",))
def _sincos(op: Op, scope: Scope) -> Evaluator:
    type_ = scope.element(op.operands[0])
    site = Site(scope.machine, op, type_, type_, flags_of(op))
    return lambda value: tuple(map(as_scalar, site.apply("math.sincos", as_tensor(value, type_))))


@evaluates("llvm.intr.get.active.lane.mask")
def _active_lanes(op: Op, scope: Scope) -> Evaluator:
    (count,), modulus = static_shape(op.results[0].type), 1 << scope.element(op.operands[0]).width

    def mask(*operands: Any) -> Tensor:
        first, end = (number % modulus for number in numbers(operands, "the size of a mask"))
        return Tensor(np.arange(count) < max(0, min(end - first, count)))

    return mask


@evaluates("llvm.intr.assume", steps=4, honours=("op_bundle_sizes", "op_bundle_tags"))
def _assume(op: Op, scope: Scope) -> Evaluator:
    tags, sizes = items(op.attributes.get("op_bundle_tags", "[]")), listed(op, "op_bundle_sizes")
    if unknown := set(tags) - {'"align"', '"separate_storage"'}:
        raise Unsupported(f"assumes {min(unknown)}, which the interpreter does not know")

    def assume(condition: Any, *rest: Any) -> None:
        if not known(condition, "an assumption"):
            raise Faulted("undefined", "assumes what is false")
        for tag, operands in zip(tags, split(numbers(rest, "an assumption"), sizes), strict=True):
            if tag == '"align"' and (operands[0] - sum(operands[2:])) % operands[1]:
                raise Faulted("undefined", f"assumes an alignment of {operands[1]} bytes, which is not sure")
            if tag == '"separate_storage"' and operands[0] == operands[1]:
                raise Unsupported("is about two views of one buffer", obstacle="unspecified")

    return assume


@evaluates(
    "llvm.intr.expect", "llvm.intr.expect.with.probability", "llvm.intr.ssa.copy", steps=1, honours=("prob",)
)
def _same(op: Op, scope: Scope) -> Evaluator:
    return lambda value, *expected: value


@evaluates(
    *(f"llvm.intr.{name}" for name in ("prefetch", "dbg.value", "dbg.declare", "dbg.label")),
    steps=1,
    honours=("rw", "hint", "cache", "varInfo", "locationExpr", "label"),
)
def _no_effect(op: Op, scope: Scope) -> Evaluator:
    return lambda *operands: None


@evaluates("llvm.intr.trap")
def _trap(op: Op, scope: Scope) -> Evaluator:
    def trap() -> NoReturn:
        raise Faulted("assertion", "is reached")

    return trap

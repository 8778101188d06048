"""The torch and torch_c dialects: constants, lists, casts and control flow. The rest is in `operators`."""

from typing import Any

from workbench.dialects.torch import operators, symbolic, traits  # noqa: F401 (importing registers them)
from workbench.dialects.torch.types import SCALAR_TYPES
from workbench.extend import (
    Evaluator,
    Faulted,
    Frame,
    Op,
    Scope,
    Step,
    Tensor,
    Unsupported,
    compiles,
    constant,
    constant_tensor,
    evaluates,
    fits,
    known,
    register_terminator,
    shaped,
    unquote,
    wrapped,
)

register_terminator(
    "torch.prim.If.yield",
    "torch.prim.Loop.condition",
    "torch.shape.calculate.yield",
    "torch.shape.calculate.yield.shapes",
    "torch.dtype.calculate.yield",
    "torch.operator_terminator",
)

#: What each op makes of its operands.
_SIMPLE: dict[str, Evaluator] = {
    "constant.none": lambda: None,
    "prim.Uninitialized": lambda: None,
    "prim.ListConstruct": lambda *values: list(values),
    "prim.TupleConstruct": lambda *values: list(values),
    "prim.TupleIndex": lambda values, index: values[index],
    "prim.device": lambda _: "cpu",
    "prim.layout": lambda _: 0,
    "derefine": lambda value: value,
    "prim.unchecked_cast": lambda value: value,
    "aten.__getitem__.t": lambda values, index: values[index],
    "aten.len.t": len,
    "aten.size": lambda tensor: list(tensor.shape),
    "aten.size.int": lambda tensor, axis: tensor.shape[axis],
    "aten.sym_size.int": lambda tensor, axis: tensor.shape[axis],
    "aten.dim": lambda tensor: tensor.data.ndim,
    "aten.numel": lambda tensor: tensor.data.size,
    "aten._assert_tensor_metadata": lambda *_: None,
}


@evaluates(*(f"torch.{name}" for name in _SIMPLE), steps=2, honours=())
def _simple(op: Op, scope: Scope) -> Evaluator:
    return _SIMPLE[op.name.removeprefix("torch.")]


@evaluates("torch.prim.ListUnpack", "torch.prim.TupleUnpack", steps=2, honours=())
def _unpack(op: Op, scope: Scope) -> Evaluator:
    return lambda values: values[0] if len(op.results) == 1 else values


@evaluates(
    *(f"torch.constant.{kind}" for kind in ("int", "float", "bool", "number", "str", "device")),
    steps=1,
    honours=("value",),
)
def _constant(op: Op, scope: Scope) -> Evaluator:
    text = op.attributes["value"]
    if op.name == "torch.constant.float":
        value = constant_tensor(scope.machine, text, "f64").data.item()
    else:
        value = unquote(text) if text.startswith('"') else constant(text, scope.machine.ir.constants).item()
    return lambda: value


@evaluates("torch.vtensor.literal", steps=2, honours=("value",))
def _literal(op: Op, scope: Scope) -> Evaluator:
    return lambda: constant_tensor(scope.machine, op.attributes["value"], op.results[0].type)


@evaluates("torch.prim.dtype", steps=1, honours=())
def _dtype(op: Op, scope: Scope) -> Evaluator:
    parts = shaped(op.operands[0].type)
    if not parts or parts.element not in SCALAR_TYPES:
        raise Unsupported("asks for a dtype that its operand's type does not tell")
    return lambda _: SCALAR_TYPES[parts.element]


@evaluates(
    "torch.tensor_static_info_cast",
    *(f"torch_c.{way}_{kind}" for way in ("to", "from") for kind in ("builtin_tensor", "i1", "i64", "f64")),
    steps=1,
    honours=(),
)
def _cast(op: Op, scope: Scope) -> Evaluator:
    (result,) = op.results
    if not shaped(result.type):
        return lambda value: value
    element = scope.element(result)

    def cast(value: Tensor) -> Tensor:
        if not fits(value.shape, result.type):
            raise Faulted("undefined", f"gives the type {result.type} to a tensor of {list(value.shape)}")
        if value.data.dtype == element.dtype:
            return value
        if element.kind != "integer":
            raise Unsupported(f"turns {op.operands[0].type} into {result.type}")
        return Tensor(wrapped(value.data, element), value.marks)

    return cast


@evaluates("torch.runtime.assert", "torch.aten._assert_scalar", steps=1, honours=("message",))
def _assert(op: Op, scope: Scope) -> Evaluator:
    def check(condition: Any, message: str = unquote(op.attributes.get("message", '""'))) -> None:
        if not known(condition, "an assertion"):
            raise Faulted("assertion", f"fails: {message}")

    return check


@evaluates("torch.prim.RaiseException", steps=1, honours=())
def _raise(op: Op, scope: Scope) -> Evaluator:
    def fail(message: str, *_: Any) -> None:
        raise Faulted("assertion", f"is reached: {message}")

    return fail


@compiles("torch.prim.If", steps=2, honours=())
def _if(op: Op, scope: Scope) -> Step:
    condition, set_results = scope.slots[op.operands[0]], scope.setter(op)
    then, otherwise = map(scope.body, op.regions)
    return lambda frame: set_results(
        frame, (then if known(frame[condition], "a branch") else otherwise).run(frame)
    )


@compiles("torch.prim.Loop", steps=4, honours=())
def _loop(op: Op, scope: Scope) -> Step:
    operands, set_results, body = scope.getter(op.operands), scope.setter(op), scope.body(op.regions[0])

    def step(frame: Frame) -> None:
        most, goes_on, *carried = operands(frame)
        for trip in range(known(most, "a loop bound")):
            if not known(goes_on, "a branch"):
                break
            goes_on, *carried = body.run(frame, [trip, *carried])
        set_results(frame, carried)

    return step


@compiles("torch.shape.calculate", "torch.dtype.calculate", steps=1, honours=())
def _calculate(op: Op, scope: Scope) -> Step:
    """The second region only describes the results of the first. Shapes that are plainly stated must hold."""
    set_results, (body, description) = scope.setter(op), map(scope.body, op.regions)
    names = (each.name.removeprefix("torch.") for each in op.regions[1].blocks[0].ops[:-1])
    is_plain = op.name == "torch.shape.calculate" and all(
        name in _SIMPLE or name.startswith("constant.") for name in names
    )

    def step(frame: Frame) -> None:
        set_results(frame, results := body.run(frame))
        for result, shape in zip(results, description.run(frame), strict=True) if is_plain else ():
            if type(result) is Tensor and list(result.shape) != shape:
                raise Faulted("undefined", f"states the shape {shape} for a tensor of {list(result.shape)}")

    return step

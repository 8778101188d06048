"""The ops of the torch dialect that a library runs: `torch.aten.add.Tensor` is `torch.ops.aten.add.Tensor`."""

from collections.abc import Callable, Iterator
from importlib.util import find_spec
from typing import Any

import numpy as np

from workbench.dialects.torch.domain import fringe, writes_twice
from workbench.dialects.torch.onnx_ops import onnx_call
from workbench.extend import (
    ELEMENTS_PER_STEP,
    Array,
    Evaluator,
    Faulted,
    Op,
    Scope,
    Step,
    Tensor,
    Unsupported,
    Value,
    Worker,
    compiles,
    fits,
    is_float,
    known,
    rounded,
    shaped,
    through_undefined,
    undefined,
    unquote,
)

_NAMESPACES = ("aten", "prim", "prims", "quantized_decomposed")
_UNINITIALISED = ("aten.empty", "aten.new_empty", "prims.empty")
#: What the trip to the worker costs.
_CALL_STEPS = 500

_pytorch = Worker("workbench.dialects.torch.pytorch", "PyTorch")


@compiles("torch.*", steps=_CALL_STEPS, honours=("name",))
def _operator(op: Op, scope: Scope) -> Step:
    name = (unquote(op.attributes["name"]) if op.name == "torch.operator" else op.name).removeprefix("torch.")
    if name == "onnx.If":
        return _onnx_if(op, scope)
    if any("!torch.tensor" in value.type for value in (*op.operands, *op.results)):
        raise Unsupported("works on a tensor that may change in place, which the interpreter cannot follow")
    namespace, _, kind = name.partition(".")
    is_onnx = namespace == "onnx" and op.name == "torch.operator"
    if op.regions or not (is_onnx or namespace in _NAMESPACES):
        meaning = f"stands for {name}, which " if op.name == "torch.operator" else ""
        raise Unsupported(f"{meaning}has no rule in the interpreter")
    call = onnx_call(kind, op, scope) if is_onnx else _pytorch_call(name, op, scope)
    return scope.step(op, _evaluator(name, op, scope, call))


def _onnx_if(op: Op, scope: Scope) -> Step:
    """The importer writes the regions in the order of their names: `else_branch`, then `then_branch`."""
    condition, set_results = scope.slots[op.operands[0]], scope.setter(op)
    otherwise, then = map(scope.body, op.regions)
    return lambda frame: set_results(
        frame, (then if known(frame[condition], "a branch").item() else otherwise).run(frame)
    )


def _pytorch_call(name: str, op: Op, scope: Scope) -> Callable[[list[Any]], list[Any]]:
    if not find_spec("torch"):
        raise Unsupported("needs PyTorch to run: pip install 'mlir-workbench[torch]'")
    machine, first = scope.machine, shaped(op.results[0].type) if op.results else None
    floats = scope.element(op.results[0]).dtype.name if first and is_float(first.element) else None

    def call(operands: list[Any]) -> list[Any]:
        reply = _pytorch.call(
            machine, "evaluate", name=name, operands=operands, widen=machine.widen, floats=floats
        )
        if "refusal" in reply:
            raise Unsupported(reply["refusal"])
        if "fault" in reply:
            raise Faulted("out-of-bounds", f"has an index that is out of bounds ({reply['fault']})")
        if writes_twice(name, operands):
            raise Unsupported(
                "writes twice to one element, and either value may stay", obstacle="unspecified"
            )
        return list(reply["results"])

    return call


def _evaluator(name: str, op: Op, scope: Scope, call: Callable[[list[Any]], list[Any]]) -> Evaluator:
    machine, first = scope.machine, shaped(op.results[0].type) if op.results else None

    def evaluate(*values: Any) -> Any:
        operands = [
            known(value, "a number").item() if type(value) is Tensor and "tensor" not in at.type else value
            for at, value in zip(op.operands, values, strict=True)
        ]
        tensors, results = list(_leaves(operands, Tensor)), list[Any]()
        machine.budget.spend(sum(tensor.data.nbytes for tensor in tensors) // (8 * ELEMENTS_PER_STEP))
        for sizes in operands if first and None in (first.shape or [None]) else ():
            if isinstance(sizes, list) and all(type(size) is int for size in sizes):
                machine.budget.require_room([size for size in sizes if size > 0])  # As torch.full would ask.

        def compute(arrays: list[Array]) -> list[Array]:
            results[:] = call(_replaced(operands, Tensor, iter(arrays)))
            return list(_leaves(results, np.ndarray))

        made = through_undefined(machine, op, tensors, compute)
        machine.budget.spend(sum(tensor.data.nbytes for tensor in made) // (8 * ELEMENTS_PER_STEP))
        if clause := fringe(op, operands, made):
            machine.fringe = machine.fringe or f"{op.name} {clause}"
        if name.startswith(_UNINITIALISED):
            return undefined(made[0].shape, scope.element(op.results[0]), machine.origins.uninitialised(op))
        given = _replaced(results, np.ndarray, iter(made)) if op.results else []
        typed = [_typed(scope, at, value) for at, value in zip(op.results, given, strict=True)]
        return typed[0] if len(typed) == 1 else typed

    return evaluate


def _typed(scope: Scope, result: Value, value: Any) -> Any:
    """A result of PyTorch, in the type that the op declares."""
    if type(value) is not Tensor or not shaped(result.type):
        if result.type == "!torch.int" and isinstance(value, float):
            raise Unsupported("declares !torch.int, but gives a float")
        return float(value) if result.type == "!torch.float" else value
    if (
        value.data.size == 1
        and (parts := shaped(result.type))
        and parts.shape is not None
        and {*parts.shape} <= {1}
    ):
        value = value.reshaped(
            [1] * len(parts.shape)
        )  # torch-mlir's passes mix up the ranks of single numbers.
    if not fits(value.shape, result.type) and result in scope.machine.tree.users:
        raise Unsupported(f"declares {result.type}, but gives the shape {list(value.shape)}")
    element = scope.element(result)
    if value.data.dtype == element.dtype:
        return value
    # The lowering computes in the declared type, so a narrower result of PyTorch is not what it should give.
    is_wider = scope.machine.widen or value.data.itemsize >= element.dtype.itemsize
    only_rounds = element.kind == "float" and value.data.dtype.kind in "fV" and is_wider
    if not only_rounds and result in scope.machine.tree.users:
        raise Unsupported(f"declares {result.type}, but gives {value.data.dtype.name}")
    data = rounded(value.data, element) if element.kind == "float" else value.data.astype(element.dtype)
    return Tensor(data, value.marks)


def _leaves(values: list[Any], kind: type) -> Iterator[Any]:
    for value in values:
        if isinstance(value, list):
            yield from _leaves(value, kind)
        elif isinstance(value, kind):
            yield value


def _replaced(value: Any, kind: type, new: Iterator[Any]) -> Any:
    if isinstance(value, list):
        return [_replaced(each, kind, new) for each in value]
    return next(new) if isinstance(value, kind) else value

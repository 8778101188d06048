"""The ops that torch-mlir's ONNX importer writes: `torch.operator "onnx.Add"` is ONNX's `Add`."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np

from workbench.extend import Op, Scope, Unsupported, Worker, constant, integer, items, unquote

_ATTRIBUTE, _OPSET = "torch.onnx.", "torch.onnx_meta.opset_version"

_onnx = Worker("workbench.dialects.torch.onnx_nodes", "ONNX")


def onnx_call(kind: str, op: Op, scope: Scope) -> Callable[[list[Any]], list[Any]]:
    """From the operands of a node, as arrays, to its results."""
    machine = scope.machine
    attributes = {
        name.removeprefix(_ATTRIBUTE): _value(text, scope)
        for name, text in op.attributes.items()
        if name.startswith(_ATTRIBUTE)
    }
    if kind == "Constant" and isinstance(value := attributes.get("value"), np.ndarray):
        return lambda _: [value]
    opset = next((each.attributes[_OPSET] for each in op.ancestors() if _OPSET in each.attributes), None)
    if opset is None:
        raise Unsupported(f"stands for onnx.{kind}, in a function that states no {_OPSET}")
    if not (find_spec("onnx") and find_spec("onnxruntime")):
        raise Unsupported("needs ONNX to run: pip install 'mlir-workbench[onnx]'")
    node = {"kind": kind, "opset": integer(opset), "attributes": attributes, "count": len(op.results)}

    def call(operands: list[Any]) -> list[Any]:
        reply = _onnx.call(machine, "evaluate", operands=operands, widen=machine.widen, **node)
        if "refusal" in reply:
            raise Unsupported(reply["refusal"])
        if "dispute" in reply:
            raise Unsupported(reply["dispute"], obstacle="unspecified")
        return list(reply["results"])

    return call


def _value(text: str, scope: Scope) -> Any:
    if text.startswith("["):
        return [_value(each, scope) for each in items(text)]
    if text.startswith('"'):
        return unquote(text)
    array = constant(text, scope.machine.ir.constants)
    return array if text.startswith(("dense", "sparse")) else array.item()

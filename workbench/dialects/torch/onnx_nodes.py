"""Runs one ONNX node in ONNX's reference evaluator and in ONNX Runtime. Only a worker imports this.

Each of the two has faults of its own, so a result counts only where both give it.
"""

from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

#: They agree within so many rounding steps of the largest element.
_STEPS = 64
_OPTIONS = onnxruntime.SessionOptions()
_OPTIONS.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
_OPTIONS.intra_op_num_threads, _OPTIONS.log_severity_level = 1, 4


def evaluate(
    kind: str, opset: int, attributes: dict[str, Any], operands: list[Any], count: int, widen: bool
) -> dict[str, Any]:
    """The `count` "results" of a node, or why they mean nothing, as "refusal" or as "dispute".

    An operand that is left out is None. ONNX Runtime has few kernels for float64, so `widen` does without it.
    """
    if not onnx.defs.has(kind, opset):
        return {"refusal": f"stands for {kind}, which is no op of ONNX's opset {opset}"}
    schema = onnx.defs.get_schema(kind, opset)
    if schema.node_determinism == schema.NodeDeterminism.NonDeterministic:
        return {"refusal": "draws random numbers"}
    axes = next((each for at, each in zip(schema.inputs, operands, strict=False) if at.name == "axes"), None)
    if (
        axes is not None
        and len(np.unique(axes % max(operands[0].ndim, 1))) < axes.size
        and kind != "Unsqueeze"
    ):
        return {"dispute": "names an axis twice, which ONNX leaves undefined"}
    names = ["" if operand is None else f"x{number}" for number, operand in enumerate(operands)]
    given = {name: operand for name, operand in zip(names, operands, strict=True) if name}
    node = helper.make_node(kind, names, [f"y{number}" for number in range(count)])
    for name, value in attributes.items():
        declared = schema.attributes[name].type if name in schema.attributes else None
        value = numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
        node.attribute.append(helper.make_attribute(name, value, attr_type=declared and int(declared)))
    model = _model(node, opset, given)
    with np.errstate(all="ignore"):
        if widen:
            return {"results": _plain(ReferenceEvaluator(model).run(None, given))}
        session = onnxruntime.InferenceSession(model.SerializeToString(), _OPTIONS, ["CPUExecutionProvider"])
        try:
            ours = _plain(session.run(None, given))
            theirs = _plain(ReferenceEvaluator(model).run(None, given))
        except Exception as error:
            return {
                "dispute": f"gets operands that ONNX refuses ({str(error).strip().splitlines()[0][-160:]})"
            }
        if not _agree(ours, theirs):
            return {"dispute": "has one result in ONNX's reference evaluator and another in ONNX Runtime"}
    return {"results": ours}


def _model(node: Any, opset: int, given: dict[str, Any]) -> Any:
    def described(name: str, value: Any) -> Any:
        is_sequence = isinstance(value, list)
        element = helper.np_dtype_to_tensor_dtype((value[0] if is_sequence else value).dtype)
        make = helper.make_tensor_sequence_value_info if is_sequence else helper.make_tensor_value_info
        return make(name, element, None if is_sequence else value.shape)

    inputs = [described(name, value) for name, value in given.items()]
    graph = helper.make_graph(
        [node], "node", inputs, list(map(helper.make_empty_tensor_value_info, node.output))
    )
    return helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", opset)])


def _plain(value: Any) -> Any:
    return [_plain(each) for each in value] if isinstance(value, list | tuple) else np.asarray(value)


def _agree(one: Any, other: Any) -> bool:
    if isinstance(one, list):
        return isinstance(other, list) and len(one) == len(other) and all(map(_agree, one, other))
    if one.shape != other.shape or one.dtype.kind != "f":
        return np.array_equal(one, other)
    largest = np.abs(one[np.isfinite(one)]).max(initial=0)
    room = min(_STEPS * float(np.finfo(one.dtype).eps), 0.01) * float(largest)
    return np.allclose(one.astype(np.float64), other.astype(np.float64), rtol=0, atol=room, equal_nan=True)

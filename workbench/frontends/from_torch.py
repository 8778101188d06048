"""Exports a model of PyTorch, and imports it with torch-mlir's own importer. Only a worker imports this."""

import copy
import io
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.export.graph_signature import OutputKind
from torch.utils import _pytree as pytree
from torch_mlir import ir
from torch_mlir.dialects.torch import register_dialect
from torch_mlir.extras import fx_importer
from torch_mlir.extras.fx_decomp_util import get_decomposition_table

from workbench.dialects.torch.arrays import to_numpy, to_torch
from workbench.frontends.export import Example
from workbench.frontends.parcel import Refused, cause

Call = tuple[tuple[Any, ...], dict[str, Any]]


def export(model: Any, example: Example, settings: dict[str, Any], as_text: bool) -> tuple[Any, Any, Any]:
    """The module, its inputs, and PyTorch's own results."""
    torch.set_default_dtype(getattr(torch, settings["torch"]))
    given = example.arguments, dict(example.keywords or {})
    call = pytree.tree_map_only(np.ndarray, to_torch, given)
    with torch.no_grad():
        if isinstance(model, Path):
            program = _load(model)
            call = _call_of(program, call, example.names)
            model = program.module()
        else:
            model = _giving_tensors(model)
            program = _traced(model, call, example.dynamic_shapes)
        module, taken = _imported(program, as_text)
        if program.call_spec.in_spec is not None:
            call = call[0], {name: call[1][name] for name in program.call_spec.in_spec.child(1).context}
        leaves = pytree.tree_leaves(call)
        inputs = [_array(leaves[index]) for index in taken]
        return module, inputs, [to_numpy(tensor) for tensor in _tensors(_eager(model, call))]


def _load(path: Path) -> Any:
    try:
        return torch.export.load(io.BytesIO(path.read_bytes()))
    except Exception as error:
        raise Refused(
            f"is no program that PyTorch {torch.__version__} can load ({cause(error)}). "
            "Write it again with torch.export.save."
        ) from None


def _call_of(program: Any, call: Call, names: tuple[str, ...]) -> Call:
    """The saved example if there is no other. A flat list, as from a file, gets the program's nesting."""
    spec = program.call_spec.in_spec
    if not call[0] and not call[1] and spec.num_leaves:
        if not program.example_inputs:
            raise Refused("was saved without its example inputs. Give some with --inputs, or inputs=.")
        return program.example_inputs  # type: ignore[no-any-return]
    if not call[0] and spec.child(0).num_leaves and list(call[1]) == list(names):  # A dict names them all.
        call = tuple(call[1].values()), {}
    if call[1] or not all(map(torch.is_tensor, call[0])):
        return call
    slots = [getattr(each.arg, "value", torch.Tensor) for each in _user_inputs(program)]
    if len(call[0]) != slots.count(torch.Tensor):
        raise Refused(f"takes {slots.count(torch.Tensor)} tensors, but got {len(call[0])}. Check the inputs.")
    own = [each.arg.name for each in _user_inputs(program) if not hasattr(each.arg, "value")]
    tensors = iter([call[0][names.index(name)] for name in own] if sorted(own) == sorted(names) else call[0])
    return pytree.tree_unflatten([next(tensors) if s is torch.Tensor else s for s in slots], spec)  # type: ignore[no-any-return]


def _user_inputs(program: Any) -> list[Any]:
    return [spec for spec in program.graph_signature.input_specs if spec.kind.name == "USER_INPUT"]


class _Function(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, function: Any) -> None:
        super().__init__()
        self.forward = function


def _giving_tensors(model: Any) -> Any:
    """An export takes only the containers that are registered with it, and a cache of Hugging Face is not."""
    model = getattr(model, "_orig_mod", model) if isinstance(model, torch.nn.Module) else _Function(model)
    model.register_forward_hook(lambda _module, _inputs, output: tuple(_tensors(output)))
    return model


def _tensors(value: Any, around: tuple[int, ...] = ()) -> Iterator[Any]:
    if torch.is_tensor(value):
        yield value
    elif id(value) not in around and not callable(value):
        parts = value.values() if isinstance(value, Mapping) else getattr(value, "__dict__", {}).values()
        for part in value if isinstance(value, list | tuple) else parts:
            yield from _tensors(part, (*around, id(value)))


def _traced(model: Any, call: Call, dynamic_shapes: Any) -> Any:
    try:
        return torch.export.export(model, *copy.deepcopy(call), dynamic_shapes=dynamic_shapes, strict=False)
    except Exception as error:
        _eager(model, call)  # If that fails too, its error is the plainer one.
        raise Refused(
            f"runs, but torch.export cannot trace it: {cause(error)}\n"
            "Change that line, or triage a part of the model."
        ) from None


def _eager(model: Any, call: Call) -> Any:
    arguments, keywords = copy.deepcopy(call)
    random = torch.get_rng_state()
    try:
        output = model(*arguments, **keywords)
    except Exception as error:
        raise Refused(
            f"fails in PyTorch itself, with {cause(error)}\n"
            "Check inputs=: a list of its arguments, or a dict of its keywords."
        ) from None
    if not torch.equal(random, torch.get_rng_state()):
        advice = "Call .eval() on it first." if model.training else "Pass them in as an input."
        raise Refused(f"draws random numbers, so it has no one right result. {advice}")
    return output


def _array(value: Any) -> Any:
    return to_numpy(value).copy() if torch.is_tensor(value) else np.array(value)


def _imported(program: Any, as_text: bool) -> tuple[str | bytes, list[int]]:
    """The module, and which leaves of a call are its arguments."""
    context = ir.Context()
    register_dialect(context)
    importer = fx_importer.FxImporter(context=context, hooks=_Literals())
    importer._cc.__class__ = _WithLayers
    try:
        program = program.run_decompositions(get_decomposition_table())
        taken = _keep_tensors(program)
        for name in program.graph_signature.non_persistent_buffers:  # The importer looks only here.
            program.state_dict[name] = program.constants[name]
        importer.import_frozen_program(program)
    except Refused:
        raise
    except Exception as error:
        raise Refused(
            f"cannot be imported by torch-mlir: {cause(error)}\nReport that there, or triage a part of the model."
        ) from None
    if as_text:
        return importer.module.operation.get_asm(enable_debug_info=True), taken
    data = io.BytesIO()
    importer.module.operation.write_bytecode(data)
    return data.getvalue(), taken


def _keep_tensors(program: Any) -> list[int]:
    """Leave out the arguments that tracing has fixed, and all results but the model's own tensors."""
    graph, taken = program.graph, []
    nodes = {node.name: node for node in graph.find_nodes(op="placeholder")}
    for index, spec in enumerate(_user_inputs(program)):
        if hasattr(spec.arg, "value"):
            graph.erase_node(nodes[spec.arg.name])
        else:
            taken.append(index)
    (output,) = graph.find_nodes(op="output")
    results = [
        node
        for node, spec in zip(output.args[0], program.graph_signature.output_specs, strict=True)
        if spec.kind == OutputKind.USER_OUTPUT and torch.is_tensor(getattr(node, "meta", {}).get("val"))
    ]
    if not results:
        raise Refused("returns no tensor, so there is nothing to compare. Return what it computes.")
    output.args = (tuple(results),)
    return taken


class _WithLayers(fx_importer.ContextCache):  # type: ignore[misc]
    """Two instances of a block share their lines of Python, so each location gets its layer's name."""

    __slots__ = ()

    def get_node_location(self, node: Any) -> Any:
        lines = super().get_node_location(node)
        layers = [path for path, _ in node.meta.get("nn_module_stack", {}).values()]
        if not layers or not layers[-1]:
            return lines
        return ir.Location.name(layers[-1], lines, context=self._c)


class _Literals(fx_importer.FxImporterHooks):  # type: ignore[misc]
    """The importer's own way turns each weight into a Python float first."""

    def __init__(self) -> None:
        self._made: dict[int, tuple[Any, Any]] = {}

    def resolve_literal(self, importer: Any, literal: Any, *_: Any) -> Any:
        if not torch.is_tensor(literal) or literal.numel() < 2 or literal.is_complex() or literal.is_sparse:
            return None
        if id(literal) not in self._made:
            array = np.ascontiguousarray(to_numpy(literal))
            name = f"torch_tensor_{'_'.join(map(str, literal.shape))}_{literal.dtype}"
            type_ = fx_importer.create_mlir_tensor_type(literal)
            data = ir.DenseResourceElementsAttr.get_from_buffer(array.view(f"u{array.itemsize}"), name, type_)
            self._made[id(literal)] = literal, data
        result = importer._cc.tensor_to_vtensor_type(literal)
        value = self._made[id(literal)][1]
        return ir.Operation.create("torch.vtensor.literal", [result], attributes={"value": value}).result

"""Calls StableHLO's reference interpreter, which aborts on what it does not know. Only a worker imports this."""

import math
import re
from functools import cache, lru_cache
from typing import Any

import numpy as np
from torch_mlir import ir
from torch_mlir._mlir_libs import _stablehlo
from torch_mlir.passmanager import PassManager

from workbench.ir.types import dtype_of
from workbench.toolchain.worker.wheel import load_dialects

#: A context keeps every array that it has seen, so a new one takes over after so many bytes.
_CONTEXT_BYTES = 64 << 20
_REFINE = "stablehlo-refine-shapes,func.func(stablehlo-canonicalize-dynamism)"
#: The interpreter has no rule for CHLO, nor for these, but StableHLO defines them by its other ops.
_DEFINED_BY = {
    r'"chlo\.': "func.func(chlo-legalize-to-stablehlo)",
    r'"stablehlo\.(broadcast|dot|einsum|torch_index_select|unary_einsum)"': (
        "func.func(stablehlo-legalize-deprecated-ops)"
    ),
    r"!quant": "func.func(stablehlo-legalize-quantized-op-to-qdq,stablehlo-legalize-quant-to-math,"
    "chlo-legalize-to-stablehlo)",
}


_kept = 0


@cache
def _context() -> Any:
    context = ir.Context()
    context.enable_multithreading(False)
    load_dialects(context)
    return context


def evaluate(text: str, arrays: list[Any], most: int | None) -> dict[str, Any]:
    """The "results" of `@main`, or why it is "invalid". With `most`, they have open sizes, up to so many elements."""
    global _kept
    if _kept > _CONTEXT_BYTES:
        _kept = 0
        _prepared.cache_clear()
        _context.cache_clear()
    with _context(), ir.Location.unknown():
        try:
            module, elements, size = _prepared(text, refine=most is not None)
        except ir.MLIRError as error:
            return {"invalid": next((each.message for each in error.error_diagnostics), str(error))}
        if most is not None and size > most:
            raise NotImplementedError(f"{size:,} elements would take too long")
        parameters = _body(module).arguments
        arguments = [_attribute(array, at.type) for array, at in zip(arrays, parameters, strict=True)]
        parts = (np.array(ir.DenseElementsAttr(each)) for each in _stablehlo.eval_module(module, arguments))
        results = [_joined(parts, element) for element in elements]
    _kept += len(text) + sum(array.nbytes for array in (*arrays, *results))
    return {"results": results}


@lru_cache(512)
def _prepared(text: str, refine: bool) -> tuple[Any, list[str], int]:
    """The module, the element types of its results, and the size of the largest."""
    module = ir.Module.parse(text)
    if refine:
        _run(_REFINE, module)
    for pattern, passes in _DEFINED_BY.items():
        if re.search(pattern, text):
            try:
                _run(f"{passes},{_REFINE}" if refine else passes, module)
            except ir.MLIRError as error:
                raise NotImplementedError(error.error_diagnostics[0].message) from None
    body = _body(module)
    returning = body.operations[len(body.operations) - 1]
    results = list(returning.operands)
    if not all(result.type.has_static_shape for result in results):
        raise NotImplementedError("the sizes of its results cannot be worked out")
    size = max(math.prod(result.type.shape) for result in results)
    with ir.InsertionPoint(returning):
        parts = [part for result in results for part in _readable(result)]
        ir.Operation.create("func.return", operands=parts)
    returning.erase()
    type_ = ir.FunctionType.get([each.type for each in body.arguments], [part.type for part in parts])
    body.owner.attributes["function_type"] = ir.TypeAttr.get(type_)
    return module, [str(result.type.element_type) for result in results], size


def _run(passes: str, module: Any) -> None:
    PassManager.parse(f"builtin.module({passes})").run(module.operation)


def _body(module: Any) -> Any:
    return module.body.operations[0].regions[0].blocks[0]


def _attribute(array: Any, type_: Any) -> Any:
    if array.dtype == bool:
        return ir.DenseElementsAttr.parse(
            f"dense<{str(array.tolist()).lower() if array.size else ''}> : {type_}"
        )
    data = np.frombuffer(array.tobytes(), np.uint8)
    if array.dtype.kind == "i" and type_.element_type.width < 8:
        data = data & np.uint8((1 << type_.element_type.width) - 1)
    return ir.DenseElementsAttr.get(data, type=type_)


def _readable(value: Any) -> list[Any]:
    """The bindings give NumPy only the commonest types, so the function returns those."""

    def made(name: str, element: str) -> Any:
        type_ = ir.RankedTensorType.get(value.type.shape, ir.Type.parse(element))
        return ir.Operation.create(f"stablehlo.{name}", [type_], [value]).result

    element = str(value.type.element_type)
    dtype = _dtype(element)
    if dtype.kind == "c":
        return [made(part, f"f{4 * dtype.itemsize}") for part in ("real", "imag")]
    if dtype.kind in "biu":
        return [made("convert", "ui8" if dtype.kind != "i" else "i8") if dtype.itemsize == 1 else value]
    return [made("bitcast_convert", f"ui{8 * dtype.itemsize}") if dtype.itemsize < 4 else value]


def _joined(parts: Any, element: str) -> Any:
    dtype = _dtype(element)
    if dtype.kind != "c":
        return next(parts).view(dtype)
    return np.stack([next(parts), next(parts)], -1).view(dtype)[..., 0]


def _dtype(element: str) -> np.dtype[Any]:
    dtype = dtype_of(element)
    if dtype is None:
        raise NotImplementedError(f"NumPy has no type for {element}")
    return dtype

"""Calls: of the module's functions, of libm, and of the runner utilities."""

import re
from typing import Any

import numpy as np

from workbench.execute.interpreter.core.calls import call, call_step, register_function
from workbench.execute.interpreter.core.engine import (
    TERMINATORS,
    Evaluator,
    Frame,
    Scope,
    Step,
    compiles,
    evaluates,
)
from workbench.execute.interpreter.core.printing import PUNCTUATION, printable
from workbench.execute.interpreter.core.stand_ins import stand_in
from workbench.execute.interpreter.core.stops import Unsupported
from workbench.execute.interpreter.memory.buffers import MemRef
from workbench.execute.interpreter.values.elementwise import KERNELS, elementwise_step
from workbench.execute.interpreter.values.model import Tensor, as_tensor
from workbench.ir.tree import Op
from workbench.ir.types import is_float
from workbench.toolchain.worker.jit.text import format_memref, format_number

register_function("func.func", honours=("no_inline", "dlti"))
TERMINATORS.add("func.return")

_CALL_STEPS = 6
_LIBM_RENAMED = {
    "fabs": "math.absf",
    "pow": "math.powf",
    "rint": "math.roundeven",
    "nearbyint": "math.roundeven",
    "fmod": "arith.remf",
    "fmax": "arith.maxnumf",
    "fmin": "arith.minnumf",
}
_COMPLEX_LIBM_RENAMED = {"cabs": "complex.abs", "carg": "complex.angle", "conj": "complex.conj"}
_NUMBER_PRINTERS = {"printI64": "i64", "printU64": "i64", "printF32": "f32", "printF64": "f64"}
_MEMREF_PRINTER = re.compile(r"printMemref(I8|I16|I32|I64|F16|BF16|F32|F64|Ind)")


@compiles("func.call", steps=_CALL_STEPS, honours=("callee", "arg_attrs", "res_attrs", "no_inline"))
def _call(op: Op, scope: Scope) -> Step:
    function = scope.machine.symbol(op, op.attributes["callee"])
    if not function.regions[0].blocks:
        return _external(op, scope, function.symbol or "")
    return call_step(op, scope, function)


@evaluates("func.constant", steps=1, honours=("value",))
def _constant(op: Op, scope: Scope) -> Evaluator:
    function = scope.machine.symbol(op, op.attributes["value"])
    return lambda: function


@compiles("func.call_indirect", steps=_CALL_STEPS, honours=("arg_attrs", "res_attrs"))
def _call_indirect(op: Op, scope: Scope) -> Step:
    operands, set_results = scope.getter(op.operands), scope.setter(op)

    def step(frame: Frame) -> None:
        function, *arguments = operands(frame)
        if not function.regions[0].blocks:
            raise Unsupported(f"calls @{function.symbol}, which has no body")
        set_results(frame, call(scope.machine, op, function, arguments))

    return step


def _external(op: Op, scope: Scope, name: str) -> Step:
    machine = scope.machine
    if library_kernel := _libm_kernel(op, name):
        return elementwise_step(library_kernel, op, scope)
    if name in ("rtclock", "nanoTime"):  # Both executors stop the clock, so that runs can be compared.
        return scope.step(op, lambda: np.zeros((), scope.element(op.results[0]).dtype).item())
    if name.startswith("print") and name[5:].lower() in PUNCTUATION:
        return scope.step(op, lambda: machine.print(PUNCTUATION[name[5:].lower()]))
    element = scope.element(op.operands[0]) if len(op.operands) == 1 else None
    if element and _NUMBER_PRINTERS.get(name) == element.name.replace("index", "i64"):

        def print_number(value: Any) -> None:
            number = printable(as_tensor(value, element), unsigned=name == "printU64")
            machine.print(format_number(number.item()))

        return scope.step(op, print_number)
    printer = _MEMREF_PRINTER.fullmatch(name)
    if element and printer and element.name.startswith(printer[1].lower()):

        def print_memref(value: MemRef | Tensor) -> None:
            tensor = machine.memory.read(value, op) if isinstance(value, MemRef) else value
            machine.budget.spend(4 * tensor.data.size)
            machine.print(format_memref(printable(tensor, unsigned=element.name == "index")))

        return scope.step(op, print_memref)
    if name in machine.stand_ins:
        return stand_in(op, scope, name)
    raise Unsupported(f"calls @{name}, which has no body")


def _libm_kernel(op: Op, name: str) -> str | None:
    types = {value.type for value in (*op.operands, *op.results)}
    if not op.operands or (not types <= {"f32", "complex<f32>"} and not types <= {"f64", "complex<f64>"}):
        return None
    stem = name[:-1] if "f32" in op.operands[0].type and name.endswith("f") else name
    if is_float(op.operands[0].type):
        found = _LIBM_RENAMED.get(stem, f"math.{stem}")
    else:
        found = _COMPLEX_LIBM_RENAMED.get(stem, f"complex.{stem[1:]}" if stem.startswith("c") else "")
    return found if found in KERNELS and (stem == name) == ("f64" in op.operands[0].type) else None

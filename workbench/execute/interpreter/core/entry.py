"""Calls the entry. In the LLVM dialect, it is called with the values that it took before it was lowered."""

from collections.abc import Sequence
from typing import Any

from workbench.execute.interpreter.core.calls import Function
from workbench.execute.interpreter.core.engine import located
from workbench.execute.interpreter.core.machine import Machine
from workbench.execute.interpreter.core.stops import Stop, Unsupported
from workbench.execute.interpreter.memory.lowering import (
    UNRANKED,
    lowered,
    raised,
    stands_for,
)
from workbench.execute.interpreter.memory.pointers import Pointers
from workbench.execute.interpreter.values.aggregates import leaves, llvm_layout
from workbench.execute.interpreter.values.model import numbers
from workbench.execute.llvm_types import Layout, struct_of
from workbench.execute.ports import as_stated, launcher_of
from workbench.execute.signature import Port, Signature, declared_types
from workbench.execute.spreading import open_numbers
from workbench.ir.tree import Op, Value


class Entry:
    def __init__(self, machine: Machine, op: Op, signature: Signature | None) -> None:
        self._op, self._function, self._lowered = op, Function(machine, op), None
        self.parameters = as_stated(op, op.regions[0].blocks[0].arguments)
        self._machine, self._launcher = machine, launcher_of(op) if signature and signature.inputs else None
        if self._launcher and signature:
            self.parameters = [Value("", port.type) for port in signature.inputs]
        elif op.name == "llvm.func" and signature:
            self._lowered = _Lowered(machine, op, signature)
            self.parameters = self._lowered.parameters
        elif op.name == "llvm.func" and "ptr" in op.attributes["function_type"]:
            raise Unsupported("has pointers in its signature, to buffers that are not known", op, "signature")
        elif signature and len(signature.inputs) == len(self.parameters):
            self.parameters = list(map(_as_laid_out, self.parameters, signature.inputs))

    def run(self, values: Sequence[Any]) -> tuple[Op, Sequence[Value], Sequence[Any]]:
        """The op that returned, what it returned, and the values of that."""
        if self._launcher:
            try:
                self._launcher.run(self._machine, self._op, values, [each.type for each in self.parameters])
            except Stop as stop:
                raise located(stop, self._op) from None
            return self._op.children()[-1], (), ()
        lowered = self._lowered
        results = self._function.run(lowered.arguments(values) if lowered else values)
        op = self._function.body.exit.ops[-1]
        if not lowered:
            return op, as_stated(self._op, op.operands, results=True), results
        try:
            return op, lowered.returned, lowered.results(results)
        except Stop as stop:
            raise located(stop, op) from None


class _Lowered:
    """`parameters` and `returned` have the builtin types. A tensor has become a memref."""

    def __init__(self, machine: Machine, function: Op, signature: Signature) -> None:
        self._pointers = Pointers(machine, function)
        self.parameters, self.returned = (
            [Value("", _builtin_type(port)) for port in ports]
            for ports in (signature.inputs, signature.results)
        )
        taken, given = ([llvm_layout(type_) for type_ in types] for types in declared_types(function))
        self._packed = len(self.returned) > 1 and bool(given)
        self._outputs = list(given[0].parts) if self._packed else given
        fitting = (_grouped(taken, signature.inputs, bare) for bare in (False, True))
        inputs = next((each for each in fitting if each is not None and _fit(each, self.parameters)), None)
        if inputs is None or not _fit(self._outputs, self.returned):
            raise Unsupported(f"no longer matches {signature} by a known convention", function, "signature")
        self._inputs = inputs

    def arguments(self, values: Sequence[Any]) -> list[Any]:
        """A descriptor is passed field by field."""
        found = []
        for value, parameter, layout in zip(values, self.parameters, self._inputs, strict=True):
            argument = lowered(self._pointers, value, parameter.type, layout)
            found += leaves(argument) if parameter.type.startswith("memref") else [argument]
        return found

    def results(self, values: Sequence[Any]) -> list[Any]:
        pointers, found = self._pointers, []
        for value, result, layout in zip(
            values[0] if self._packed else values, self.returned, self._outputs, strict=True
        ):
            found.append(raised(pointers, value, result.type, layout))
            if layout == UNRANKED and result.type.startswith("memref"):  # The caller owns its descriptor.
                block = pointers.block(numbers(value, "a descriptor")[1], "returns")
                pointers.machine.memory.release(block.allocation, pointers.op)
        return found


def _as_laid_out(parameter: Value, port: Port) -> Value:
    return Value(parameter.name, port.type) if open_numbers(parameter.type) else parameter


def _builtin_type(port: Port) -> str:
    if port.kind != "tensor":
        return port.type
    sizes = "".join(f"{'?' if size is None else size}x" for size in port.shape) if port.ranked else "*x"
    return f"memref<{sizes}{port.element}>"


def _grouped(layouts: list[Layout], ports: Sequence[Port], bare: bool) -> list[Layout] | None:
    """One layout for each port, of which those of a memref are its fields or, if `bare`, just one pointer."""
    groups, rest = [], layouts
    for port in ports:
        fields = 1 if bare or not port.in_memory else 3 + 2 * len(port.shape) if port.ranked else 2
        if len(rest) < fields:
            return None
        groups.append(struct_of(rest[:fields]) if fields > 1 else rest[0])
        rest = rest[fields:]
    return None if rest else groups


def _fit(layouts: Sequence[Layout], values: Sequence[Value]) -> bool:
    return len(layouts) == len(values) and all(map(stands_for, layouts, (value.type for value in values)))

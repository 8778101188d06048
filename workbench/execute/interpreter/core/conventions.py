"""Declares which ops of a dialect are calls, returns and globals, so that they need no rules of their own."""

from typing import Any
from weakref import WeakKeyDictionary

from workbench.execute.interpreter.core.calls import call_step
from workbench.execute.interpreter.core.engine import (
    TERMINATORS,
    Evaluator,
    Honours,
    Scope,
    Step,
    compiles,
    evaluates,
)
from workbench.execute.interpreter.core.machine import Machine
from workbench.execute.interpreter.core.stops import Unsupported
from workbench.execute.interpreter.values.exchange import constant_array, from_array
from workbench.ir.tree import Op

_states: WeakKeyDictionary[Machine, dict[Any, Any]] = WeakKeyDictionary()


def run_state(machine: Machine) -> dict[Any, Any]:
    """A dictionary that lasts as long as the program's globals do. Its values must not refer to the machine."""
    return _states.setdefault(machine, {})


def register_terminator(*names: str) -> None:
    """Declare ops that end a function or a region, and hand their operands to the op around them."""
    TERMINATORS.update(names)


def register_call(name: str, *, callee: str = "callee", honours: Honours = ()) -> None:
    """Declare an op that passes its operands to the function in its attribute `callee`."""

    @compiles(name, steps=6, honours=(callee, "arg_attrs", "res_attrs", *honours))
    def _call(op: Op, scope: Scope) -> Step:
        return call_step(op, scope, scope.machine.symbol(op, op.attributes[callee]))


def register_global(
    load: str, store: str | None, *, symbol: str, initial: str, honours: Honours = ()
) -> None:
    """Declare the ops that read and write a global which holds a value.

    Their attribute `symbol` names the global's op, whose attribute `initial` is its first value. The value
    stands in `run_state`, under that op.
    """

    @evaluates(load, steps=2, honours=(symbol, *honours))
    def _load(op: Op, scope: Scope) -> Evaluator:
        machine, (result,) = scope.machine, op.results
        definition, values = machine.symbol(op, op.attributes[symbol]), run_state(machine)

        def read() -> Any:
            if definition not in values:
                if initial not in definition.attributes:
                    raise Unsupported(f"reads @{definition.symbol}, which has no value yet")
                data = constant_array(machine, definition.attributes[initial])
                values[definition] = from_array(machine, data, result.type, f"@{definition.symbol}")
            return values[definition]

        return read

    @evaluates(*filter(None, [store]), steps=2, honours=(symbol, *honours))
    def _store(op: Op, scope: Scope) -> Evaluator:
        definition, values = scope.machine.symbol(op, op.attributes[symbol]), run_state(scope.machine)
        return lambda value: values.__setitem__(definition, value)

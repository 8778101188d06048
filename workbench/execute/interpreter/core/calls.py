"""Calls of the module's own functions."""

from collections.abc import Callable, Sequence
from typing import Any

from workbench.execute.interpreter.core.engine import Honours, Scope, Step, require_honoured
from workbench.execute.interpreter.core.machine import Machine
from workbench.execute.interpreter.core.stops import Faulted, Stop, Unsupported
from workbench.execute.interpreter.memory.buffers import MemRef
from workbench.execute.interpreter.values.model import Tensor
from workbench.ir.tree import Op

MAX_CALL_DEPTH = 400
#: The ops that are functions which can be called, with the inherent attributes that do not change a call.
FUNCTIONS: dict[str, Honours] = {}


def register_function(name: str, *, honours: Honours = ()) -> None:
    """Declare that an op is a function: its first region is its body, which one of `TERMINATORS` ends."""
    FUNCTIONS[name] = frozenset(
        ("sym_name", "sym_visibility", "function_type", "arg_attrs", "res_attrs", *honours)
    )


class Function:
    def __init__(self, machine: Machine, op: Op) -> None:
        if op.name not in FUNCTIONS:
            raise Unsupported("has no rule in the interpreter", op)
        require_honoured(op, FUNCTIONS[op.name])
        self._op = op
        self._machine = machine
        self._scope = Scope(machine, op)
        self.body = self._scope.body(op.regions[0])

    def run(self, arguments: Sequence[Any]) -> Sequence[Any]:
        memory = self._machine.memory
        depth = len(memory.stack)
        self._machine.budget.foresee(self.body.least_steps)
        results = self.body.run(self._scope.frame(), arguments)
        memory.unwind(depth, self._op)
        return results


def call(machine: Machine, caller: Op, function: Op, arguments: Sequence[Any]) -> Sequence[Any]:
    run: Callable[[Sequence[Any]], Sequence[Any]] | None = machine.functions.get(function)
    if run is None:
        run = machine.functions[function] = Function(machine, function).run
    if len(machine.calls) >= MAX_CALL_DEPTH:
        raise RecursionError
    machine.calls.append((caller, function, arguments))
    results = run(arguments)
    machine.calls.pop()
    return results


def call_step(op: Op, scope: Scope, function: Op) -> Step:
    """The step of an op that passes its operands to `function`, and has its results."""
    if not function.regions or not function.regions[0].blocks:
        raise Unsupported(f"calls @{function.symbol}, which has no body")
    machine, operands, set_results = scope.machine, scope.getter(op.operands), scope.setter(op)
    return lambda frame: set_results(frame, call(machine, op, function, operands(frame)))


def too_deep(machine: Machine) -> Stop:
    """Why the calls in progress nest so deep. It is a fault only if they are sure never to end."""
    calls = machine.calls
    stop: Stop = Unsupported("nests calls or regions deeper than the interpreter can follow")
    if not calls:
        return Unsupported("the program nests regions deeper than the interpreter can follow")
    caller, function, arguments = calls[-1]
    earlier = [at for at, (_, other, _) in enumerate(calls[:-1]) if other is function]
    if earlier:
        unconditional = all(_always_reached(op) for op, _, _ in calls[earlier[-1] + 1 :])
        stateless = not any(
            value.type.startswith("memref") for op in machine.tree.ops for value in op.results
        )
        plain = not any(isinstance(value, Tensor | MemRef) for at in (*earlier, -1) for value in calls[at][2])
        repeats = stateless and plain and any(repr(calls[at][2]) == repr(arguments) for at in earlier)
        if unconditional or repeats:
            stop = Faulted("stack-overflow", f"calls @{function.symbol} in a recursion that never ends")
    stop.op = caller
    return stop


def _always_reached(op: Op) -> bool:
    parent = op.parent
    return bool(parent and parent.symbol and parent.regions[0].blocks[0] is op.block)

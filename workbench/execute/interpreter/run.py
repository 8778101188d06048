"""Runs a function, or one op, from arrays to a `Run`."""

import ctypes
import gc
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from workbench.errors import did_you_mean
from workbench.execute.executor import Nudge
from workbench.execute.interpreter.core.budget import Budget
from workbench.execute.interpreter.core.calls import FUNCTIONS, too_deep
from workbench.execute.interpreter.core.conventions import run_state
from workbench.execute.interpreter.core.engine import Scope, located
from workbench.execute.interpreter.core.entry import Entry
from workbench.execute.interpreter.core.listener import Listener, ListenerFailed, Seen
from workbench.execute.interpreter.core.machine import DEFAULT_STEPS, Machine
from workbench.execute.interpreter.core.nudging import Nudger
from workbench.execute.interpreter.core.stops import Faulted, OutOfSteps, Stop, UndefinedUse, Unsupported
from workbench.execute.interpreter.memory.buffers import Allocation, MemRef
from workbench.execute.interpreter.memory.state import final_state
from workbench.execute.interpreter.memory.store import content
from workbench.execute.interpreter.parallel.glimpse import Glimpse
from workbench.execute.interpreter.parallel.sampling import Sample
from workbench.execute.interpreter.values.exchange import from_array
from workbench.execute.interpreter.values.model import as_tensor, known
from workbench.execute.launches import lowered_kernels
from workbench.execute.model import Ownership, Run, RunOptions
from workbench.execute.signature import Signature
from workbench.ir.attributes import Array
from workbench.ir.snapshot import Snapshot
from workbench.ir.tree import Op, Value
from workbench.monitor import Monitor

_DEFAULT_OPTIONS = RunOptions()


@dataclass
class Process:
    """Calls that are given the same one find the globals as the call before left them."""

    machine: Machine | None = None


def interpret(
    ir: Snapshot,
    entry: str,
    arguments: Sequence[Array],
    options: RunOptions = _DEFAULT_OPTIONS,
    *,
    monitor: Monitor | None = None,
    widen: bool = False,
    listener: Listener | None = None,
    steps: int = DEFAULT_STEPS,
    sample: Literal["narrow", "wide"] | None = None,
    glimpse: Glimpse | None = None,
    process: Process | None = None,
    nudge: Nudge | None = None,
    signature: Signature | None = None,
) -> Run:
    """Call `entry` with one array for each of its arguments in this stage. They are not written to.

    With `widen`, all float arithmetic is done in float64, and floats come back as float64.
    With `sample`, only some iterations run. The run then gives a race, or the obstacle "sampled".
    `signature` is that of the entry in this stage, and names the globals whose content is an output.
    """

    def execute(machine: Machine) -> Run:
        if sample:
            machine.sample = Sample(machine.tree, machine.origins, sample == "wide")
            machine.budget.foresees = False
        machine.nudger, machine.glimpse = Nudger(nudge) if nudge else None, glimpse
        machine.stand_ins = _with_calls_as_they_were(machine, options.stand_ins)
        op = _function(machine, entry)
        function = Entry(machine, op, signature)
        values = _inputs(machine, function.parameters, arguments, f"@{entry}")
        returning, returned, results = function.run(values)
        if sample:
            raise Unsupported("no conflict was found among the iterations that ran", obstacle="sampled")
        run = _finish(machine, returning, function.parameters, values, returned, results)
        return (
            replace(run, state=final_state(machine, signature.state))
            if signature and run.status == "ok"
            else run
        )

    return _guarded(
        ir, Budget(steps, options.limits, monitor or Monitor()), widen, listener, execute, process
    )


def evaluate_op(
    ir: Snapshot,
    op: Op,
    operands: Sequence[Array],
    options: RunOptions = _DEFAULT_OPTIONS,
    *,
    captured: Mapping[Value, Array] | None = None,
    monitor: Monitor | None = None,
    widen: bool = False,
    steps: int = DEFAULT_STEPS,
) -> Run:
    """Run one op of `ir` alone. `Run.buffers` has its memrefs, by position among the operands and then `captured`.

    `captured` has the values that its regions take from outside. Constants need not be given.
    """

    def execute(machine: Machine) -> Run:
        inside = set(op.walk())
        used = [value for inner in op.walk() for value in inner.operands]
        outside = [value for value in dict.fromkeys(used) if _definer(value) not in inside]
        scope = Scope(machine, op, outside)
        frame = scope.frame()
        given = dict(zip(op.operands, _inputs(machine, op.operands, operands, op.name), strict=True))
        for value in outside:
            if value in given:
                frame[scope.slots[value]] = given[value]
            elif captured and value in captured:
                frame[scope.slots[value]] = given[value] = from_array(
                    machine, captured[value], value.type, value.name
                )
            elif isinstance(value.owner, Op) and not value.owner.operands and not value.owner.regions:
                scope.compile(value.owner)(frame)
            else:
                raise Unsupported(f"{op.name} uses {value.name} from outside, whose value was not given")
        try:
            scope.compile(op)(frame)
        except Exception as error:
            raise located(error, op) from None
        parameters = [*op.operands, *(captured or ())]
        values = [given.get(value) for value in parameters]
        return _finish(machine, op, parameters, values, op.results, scope.getter(op.results)(frame))

    return _guarded(ir, Budget(steps, options.limits, monitor or Monitor()), widen, None, execute)


def _definer(value: Value) -> Op | None:
    return value.owner if value.owner is None or isinstance(value.owner, Op) else value.owner.parent


def _guarded(
    ir: Snapshot,
    budget: Budget,
    widen: bool,
    listener: Listener | None,
    execute: Callable[[Machine], Run],
    process: Process | None = None,
) -> Run:
    if ir.tree is None:
        return Run("interpreter", "unsupported", reason="no toolchain could read this stage")
    machine = (process and process.machine) or Machine(ir, ir.tree, budget, widen, listener)
    if process:
        process.machine, machine.listener, machine.printed, machine.memory.frees = machine, listener, [], 0
        machine.memory.track_writers = bool(listener and listener.track_writers)
    start, used = time.perf_counter(), machine.budget.used
    try:
        with np.errstate(all="ignore"):
            run = execute(machine)
    except ListenerFailed as failure:
        raise failure.args[0] from None
    except Exception as error:
        run = _stopped(machine, error)
    finally:
        machine.functions.clear()  # They refer back to the machine, and hold its constants.
        if not process:
            machine.memory.globals.clear()
            run_state(machine).clear()
    if ir.constants.heavy:
        _give_memory_back()
    seconds = time.perf_counter() - start
    latent, machine.origins.latent = machine.origins.latent if run.status == "ok" else None, None
    printed = "".join(machine.printed)
    return replace(
        run,
        printed=printed,
        frees=machine.memory.frees,
        seconds=seconds,
        steps=machine.budget.used - used,
        latent=latent,
        fringe=machine.fringe,
    )


def _give_memory_back() -> None:
    gc.collect(1)  # Cycles among a run's steps hold copies of the weights.
    # glibc keeps what each thread has freed for that thread, and the next run may be on another.
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def _stopped(machine: Machine, error: Exception) -> Run:
    if isinstance(error, UndefinedUse):
        stop = machine.origins.explain(error)
    elif isinstance(error, RecursionError):
        stop = too_deep(machine)
    elif isinstance(error, Stop):
        stop = error
    else:
        stop = Unsupported(f"the interpreter failed ({type(error).__name__}: {error})", obstacle="failure")
    op = stop.op.id if stop.op else None
    if isinstance(stop, Faulted):
        return Run("interpreter", "fault", fault=stop.fault)
    if isinstance(stop, OutOfSteps):
        return Run("interpreter", "timeout", reason=str(stop), blocker=op, obstacle=stop.obstacle)
    obstacle = stop.obstacle if isinstance(stop, Unsupported) else "op"
    if obstacle == "op" and stop.op and stop.op.dialect in ("llvm", "builtin"):
        obstacle = "lowered"
    return Run("interpreter", "unsupported", reason=stop.clause, blocker=op, obstacle=obstacle)


def _function(machine: Machine, name: str) -> Op:
    functions = [op for op in machine.tree.ops if op.symbol and "function_type" in op.attributes]
    matches = [op for op in functions if op.symbol == name and op.regions and op.regions[0].blocks]
    if not matches:
        hint = did_you_mean(name, [op.symbol for op in functions if op.symbol and op.symbol != name])
        raise Unsupported(f"the module defines no function @{name}{'.' if hint else ''}{hint}")
    function = min(matches, key=lambda op: len(list(op.ancestors())))
    launch = next((op for op in function.walk() if op.name == "gpu.launch_func"), None)
    lowered = launch and function.name == "llvm.func" and lowered_kernels(machine.tree.ops)
    if function.name not in FUNCTIONS or lowered:
        stop = Unsupported(
            lowered or "has no rule in the interpreter", obstacle="device" if lowered else "op"
        )
        stop.op = launch if lowered else function
        raise stop
    return function


def _with_calls_as_they_were(machine: Machine, stand_ins: tuple[str, ...]) -> tuple[str, ...]:
    """Once a function that has a stand-in is defined, renamed or gone, its calls no longer show."""
    named = machine.tree.definitions if stand_ins else {}
    if lost := [name for name in stand_ins if name not in named or named[name].children()]:
        raise Unsupported(f"@{lost[0]}, which had a stand-in, is no longer an external function")
    return stand_ins


def _inputs(machine: Machine, parameters: Sequence[Value], arrays: Sequence[Array], taker: str) -> list[Any]:
    if len(arrays) != len(parameters):
        raise Unsupported(f"{taker} takes {len(parameters)} arguments, but got {len(arrays)}")
    return [
        from_array(machine, array, parameter.type, f"argument {index} of {taker}")
        for index, (parameter, array) in enumerate(zip(parameters, arrays, strict=True))
    ]


def _finish(
    machine: Machine,
    op: Op,
    parameters: Sequence[Value],
    arguments: Sequence[Any],
    returned: Sequence[Value],
    results: Sequence[Any],
) -> Run:
    """What `op` hands to the caller."""
    buffers = {index: value for index, value in enumerate(arguments) if isinstance(value, MemRef)}
    if machine.listener:
        seen = [Seen(value, at.type, machine.widen) for at, value in zip(returned, results, strict=True)]
        held = {index: Seen(value, parameters[index].type, machine.widen) for index, value in buffers.items()}
        try:
            machine.listener.finished(seen, held)
        except Exception as error:
            raise ListenerFailed(error) from None
    blocks = [value.buffer.allocation if isinstance(value, MemRef) else None for value in results]
    ownership = tuple(_ownership(block, blocks[:index], buffers) for index, block in enumerate(blocks))
    try:
        arrays = tuple(
            _array(machine, value, at.type, f"result {index}")
            for index, (at, value) in enumerate(zip(returned, results, strict=True))
        )
        contents = {
            index: _array(machine, value, parameters[index].type, f"argument {index}")
            for index, value in buffers.items()
        }
    except Stop as stop:
        return replace(_stopped(machine, located(stop, op)), ownership=ownership)
    leaks = machine.memory.leaks(set(filter(None, blocks)))
    return Run("interpreter", "ok", arrays, contents, leaks=leaks, ownership=ownership)


def _array(machine: Machine, value: Any, type_: str, place: str) -> Array:
    element = machine.element(type_)
    if element.dtype.hasobject:
        raise Unsupported(f"gives a value of type {type_}, which NumPy cannot hold")
    if isinstance(value, MemRef):
        value.require_access("returns")
        machine.budget.require_room(value.sizes)
        return np.asarray(known(content(value), place))
    return np.array(known(as_tensor(value, element), place), order="C")


def _ownership(
    block: Allocation | None, earlier: list[Allocation | None], arguments: dict[int, MemRef]
) -> Ownership | None:
    if block is None:
        return None
    match block.storage:
        case "argument":
            index = next((at for at, memref in arguments.items() if memref.buffer.allocation is block), None)
            return Ownership("argument", index)
        case "global" | "constant":
            return Ownership("global")
        case "stack":
            return Ownership("stack")
    if block.freed:
        return Ownership("freed")
    if block in earlier:
        return Ownership("result", earlier.index(block))
    return Ownership("fresh" if block.storage == "heap" else "unknown")

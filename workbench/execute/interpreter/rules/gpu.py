"""The gpu dialect, on the CPU. Work on a stream is done at once, so a token stands for nothing."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from workbench.execute.interpreter.core.engine import (
    TERMINATORS,
    Evaluator,
    Frame,
    Scope,
    Step,
    compiles,
    evaluates,
    require_honoured,
)
from workbench.execute.interpreter.core.operands import case_name, listed, segments
from workbench.execute.interpreter.core.stops import Faulted, Unsupported
from workbench.execute.interpreter.memory.buffers import MemRef
from workbench.execute.interpreter.memory.layout import filled_shape
from workbench.execute.interpreter.parallel.gpu_threads import Kernel, current_thread, wait
from workbench.execute.interpreter.rules.memref import require_same_sizes
from workbench.execute.interpreter.values.elementwise import Site
from workbench.execute.interpreter.values.model import as_scalar, as_tensor, numbers
from workbench.execute.launches import (
    POSITIONS,
    Launch,
    axis_of,
    is_block_barrier,
    lowered_kernels,
    unclear_launch,
    without_tokens,
)
from workbench.ir.attributes import integer
from workbench.ir.tree import Op

TERMINATORS.update(("gpu.terminator", "gpu.return", "gpu.yield"))
_ID = ("dimension", "upper_bound")
#: The attributes of a gpu.func.
KERNEL = (
    *("sym_name", "sym_visibility", "function_type", "arg_attrs", "res_attrs", "kernel"),
    *("workgroup_attributions", "workgroup_attrib_attrs", "private_attrib_attrs"),
    *("known_block_size", "known_grid_size"),
)


def _launch_step(op: Op, scope: Scope, body: Op, start: Callable[[Frame, list[int], int], None]) -> Step:
    if reason := unclear_launch(op, body):
        raise Unsupported(reason)
    launch = Launch.of(op)
    sizes, shared_bytes = scope.getter(launch.sizes), scope.getter(launch.shared_bytes)

    def step(frame: Frame) -> None:
        counts = numbers(sizes(frame), "the size of a launch")
        if min(counts) < 0:
            raise Faulted("undefined", f"has the negative size {min(counts)}")
        start(frame, counts, sum(numbers(shared_bytes(frame), "a size")))

    return step


@compiles(
    "gpu.launch",
    steps=40,
    honours=("module", "function", "kernelModule", "kernelFunc", "workgroup_attributions"),
)
def _launch(op: Op, scope: Scope) -> Step:
    memory = op.regions[0].blocks[0].arguments[3 * len(POSITIONS) :]
    kernel = Kernel(scope.machine, op, scope.body(op.regions[0]), memory)
    return _launch_step(
        op, scope, op, lambda frame, sizes, shared: kernel.launch(op, sizes, shared, frame, None)
    )


@compiles("gpu.launch_func", steps=40, honours=("kernel",))
def _launch_function(op: Op, scope: Scope) -> Step:
    machine, given = scope.machine, Launch.of(op).arguments
    if reason := lowered_kernels(machine.tree.ops):
        raise Unsupported(reason, obstacle="device")
    function = machine.symbol(op, op.attributes["kernel"])
    require_honoured(function, KERNEL)
    own, arguments = Scope(machine, function), scope.getter(given)
    memory = function.regions[0].blocks[0].arguments[len(given) :]
    kernel = Kernel(machine, function, own.body(function.regions[0]), memory)

    def start(frame: Frame, sizes: list[int], shared_bytes: int) -> None:
        for noun, actual in (("grid", sizes[:3]), ("block", sizes[3:])):
            if (known := listed(function, f"known_{noun}_size")) and known != actual:
                raise Faulted("undefined", f"has the {noun} size {actual}, but its kernel counts on {known}")
        kernel.launch(op, sizes, shared_bytes, own.frame(), arguments(frame))

    return _launch_step(op, scope, function, start)


@evaluates(*POSITIONS, steps=2, honours=_ID)
def _position(op: Op, scope: Scope) -> Evaluator:
    at = 3 * POSITIONS.index(op.name) + axis_of(op)
    return _bounded(op, lambda: current_thread(scope.machine).position[at])


def _bounded(op: Op, position: Callable[[], int]) -> Evaluator:
    """An id must be below its `upper_bound`, and a size may reach it."""
    if "upper_bound" not in op.attributes:
        return position
    bound = integer(op.attributes["upper_bound"])
    highest = bound if op.name.endswith("_dim") else bound - 1

    def checked() -> int:
        if (value := position()) > highest:
            raise Faulted("undefined", f"is {value}, despite its upper_bound of {bound}")
        return value

    return checked


@evaluates("gpu.global_id", steps=3, honours=_ID)
def _global_id(op: Op, scope: Scope) -> Evaluator:
    def global_id() -> int:
        block, thread, _, size = current_thread(scope.machine).position[axis_of(op) :: 3]
        return block * size + thread

    return _bounded(op, global_id)


@evaluates("gpu.dynamic_shared_memory", steps=2)
def _dynamic_shared_memory(op: Op, scope: Scope) -> Evaluator:
    return lambda: current_thread(scope.machine).dynamic_memory


@evaluates("gpu.barrier", steps=2, honours=("scope", "address_spaces"))
def _barrier(op: Op, scope: Scope) -> Evaluator:
    if not is_block_barrier(op):
        raise Unsupported(
            "waits for other threads than those of one block, which the interpreter does not do"
        )
    if "workgroup" not in op.attributes.get("address_spaces", "workgroup"):
        raise Unsupported("does not fence workgroup memory, which the interpreter cannot leave out")
    return lambda: wait(scope.machine, op)


@compiles("gpu.all_reduce", steps=30, honours=("op", "uniform"))
def _all_reduce(op: Op, scope: Scope) -> Step:
    element, source, out = scope.element(op.results[0]), *(scope.slots[it] for it in op.operands + op.results)
    site, body = Site(scope.machine, op, element, element), op.regions[0].blocks and scope.body(op.regions[0])
    kind = case_name(op.attributes.get("op", "custom"))
    if kind in ("add", "mul", "and", "or", "xor"):
        kind += "f" if element.kind == "float" else "i"

    def step(frame: Frame) -> None:
        def pair(left: Any, right: Any) -> Any:
            if body:
                return body.run(frame, (left, right))[0]
            return as_scalar(site.apply(f"arith.{kind}", as_tensor(left, element), as_tensor(right, element)))

        frame[out] = wait(scope.machine, op, frame[source], lambda values: reduce(pair, values))

    return step


@compiles("gpu.alloc", steps=20, honours=("hostShared",))
def _alloc(op: Op, scope: Scope) -> Step:
    result, dynamic = op.results[0], scope.getter(segments(op)[1])
    element, out = scope.element(result), scope.slots[result]

    def step(frame: Frame) -> None:
        sizes = filled_shape(result.type, *numbers(dynamic(frame), "a size"))
        frame[out] = scope.machine.memory.allocate("heap", op, result.type, element, sizes)

    return step


@compiles("gpu.dealloc", "gpu.memcpy", "gpu.memset", steps=50)
def _on_buffers(op: Op, scope: Scope) -> Step:
    memory, operands = scope.machine.memory, scope.getter(without_tokens(op.operands))

    def act(target: MemRef, source: Sequence[Any]) -> None:
        if op.name == "gpu.dealloc":
            memory.free(target, op)
        elif op.name == "gpu.memcpy":
            require_same_sizes(source[0].sizes, target)
            memory.write(target, memory.read(source[0], op), op)
        else:
            memory.write(
                target, as_tensor(source[0], scope.element(op.operands[-1])).spread(target.sizes), op
            )

    return lambda frame: act(operands(frame)[0], operands(frame)[1:])


@evaluates("gpu.wait", "gpu.host_register", "gpu.host_unregister", "gpu.set_default_device", steps=1)
def _no_effect(op: Op, scope: Scope) -> Evaluator:
    return lambda *operands: None

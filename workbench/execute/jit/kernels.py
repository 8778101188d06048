"""Turns GPU launches into loops over blocks and threads.

Each device function becomes a host function with twelve more arguments, which tell the thread its place.
"""

from collections.abc import Sequence
from itertools import count

from workbench.execute.jit.barriers import SPLITTABLE, has_barrier, split_at_barriers
from workbench.execute.jit.builder import Builder
from workbench.execute.launches import (
    POSITIONS,
    Launch,
    axis_of,
    in_workgroup_memory,
    is_block_barrier,
    lowered_kernels,
    unclear_launch,
    without_tokens,
)
from workbench.execute.model import Unsupported
from workbench.ir.attributes import integer, symbol_path
from workbench.ir.locations import labels
from workbench.ir.tree import Op, Value
from workbench.ir.types import function_type, shaped

_PLACES = 3 * len(POSITIONS)
_TOKEN = "!gpu.async.token"
_NO_EFFECT = ("gpu.wait", "gpu.host_register", "gpu.host_unregister", "gpu.set_default_device")


def launches_to_loops(module: Op) -> None:
    """Edit a private tree in place. Ops of the gpu dialect that have no meaning here stay."""
    ops = list(module.walk())
    if all(op.dialect != "gpu" for op in ops):
        return
    _refuse_the_impossible(ops)
    top = module.regions[0].blocks[0]
    devices = [op for op in top.ops if op.name == "gpu.module"]
    waiting = {_host_name(it.symbol, op.symbol) for it in devices for op in it.children() if has_barrier(op)}
    top.ops = [op for op in top.ops if op not in devices]
    top.ops += [op for device in devices for op in _to_host(device)]
    numbers = count()
    for block in [block for op in module.walk() for region in op.regions for block in region.blocks]:
        rewritten, outlined = [], []
        for op in block.ops:
            b = Builder(op.location)
            if op.name == "gpu.launch":
                name = f"wb_launch_{next(numbers)}"
                waits = has_barrier(op)
                function, captured = _outline(op, name)
                outlined.append(function)
                _call_for_each_thread(b, name, Launch.of(op).sizes, captured, waits)
            elif op.name == "gpu.launch_func":
                name, launch = _host_name(*symbol_path(op.attributes["kernel"])), Launch.of(op)
                _call_for_each_thread(b, name, launch.sizes, launch.arguments, name in waiting)
            elif not _on_the_host(b, op):
                rewritten.append(op)
                continue
            for token in (value for value in op.results if value.type == _TOKEN):
                b.constant(0)
                b.ops[-1].results = [token]
            rewritten += b.ops
        block.ops = rewritten
        top.ops += outlined
    for op in module.walk():
        for value in op.results + [it for r in op.regions for block in r.blocks for it in block.arguments]:
            value.type = value.type.replace(_TOKEN, "index")
        if op.name == "memref.global" and in_workgroup_memory(op.attributes["type"]):
            op.attributes.setdefault("initial_value", "unit")
        if "function_type" in op.attributes:
            op.attributes["function_type"] = op.attributes["function_type"].replace(_TOKEN, "index")


def _refuse_the_impossible(ops: Sequence[Op]) -> None:
    for op in ops:
        reason = needs_device = None
        if op.name == "gpu.barrier":
            around = next(each for each in op.ancestors() if each.name not in SPLITTABLE)
            is_kernel = around.name == "gpu.launch" or {"kernel", "gpu.kernel"} & around.attributes.keys()
            if not is_kernel or len(around.regions[0].blocks) > 1 or not is_block_barrier(op):
                reason = "is not of the plain kind, inside scf.for and scf.if alone, that the JIT can run"
        elif op.name == "gpu.launch":
            reason = unclear_launch(op, op)
        elif op.name == "gpu.launch_func":
            device = symbol_path(op.attributes["kernel"])[0]
            body = next((each for each in ops if each.symbol == device), op)
            needs_device = lowered_kernels([body])
            reason = needs_device or unclear_launch(op, body)
        if reason:
            blocker = next((ref.op for ref in labels(op.location)), None)
            raise Unsupported(
                f"{op.name} {reason}", blocker, final=True, obstacle="device" if needs_device else "op"
            )


def _host_name(*path: str | None) -> str:
    return "wb_device_" + "_".join(f"{len(name or '')}{name}" for name in path)


def _to_host(device: Op) -> list[Op]:
    """The functions and globals of a gpu.module, under names that are unique on the host."""
    members = [op for op in device.children() if op.symbol]
    defined = {op.symbol for op in members if op.children() or "function_type" not in op.attributes}
    for op in members:
        if op.symbol not in defined:
            continue
        op.attributes["sym_name"] = f'"{_host_name(device.symbol, op.symbol)}"'
        if not op.children():
            continue
        given = len(function_type(op.attributes["function_type"])[0])
        place = [Value("", "index") for _ in range(_PLACES)]
        for inner in op.walk():
            key = {"func.call": "callee", "memref.get_global": "name"}.get(inner.name)
            if key and (name := symbol_path(inner.attributes[key])[0]) in defined:
                inner.attributes[key] = f'@"{_host_name(device.symbol, name)}"'
                inner.operands += place if key == "callee" else []
        arguments = op.regions[0].blocks[0].arguments
        results = function_type(op.attributes["function_type"])[1]
        _make_function(op, op.symbol or "", arguments[:given], place, arguments[given:], results)
    return members


def _outline(launch: Op, name: str) -> tuple[Op, list[Value]]:
    """The body of a launch as a function, and the values that it takes from outside."""
    inside = list(launch.walk())
    own = {value for op in inside for value in op.results}
    own |= {value for op in inside for r in op.regions for block in r.blocks for value in block.arguments}
    outside = {it: Value("", it.type) for op in inside[1:] for it in op.operands if it not in own}
    for op in inside[1:]:
        op.operands = [outside.get(value, value) for value in op.operands]
    function = Op("func.func", attributes=launch.attributes, regions=launch.regions, location=launch.location)
    arguments = launch.regions[0].blocks[0].arguments
    _make_function(function, name, list(outside.values()), arguments[:_PLACES], arguments[_PLACES:], ())
    return function, list(outside)


def _make_function(
    op: Op, name: str, given: list[Value], place: list[Value], memory: list[Value], results: Sequence[str]
) -> None:
    """Without a barrier no thread can use what another wrote, so each gets workgroup memory of its own."""
    entry, b = op.regions[0].blocks[0], Builder(op.location)
    entry.arguments = given + place
    replaced = {
        it: b.op("memref.alloca", [], it.type, operandSegmentSizes="array<i32: 0, 0>") for it in memory
    }
    inside = list(op.walk())
    for inner in inside:
        if inner.name in POSITIONS:
            replaced[inner.results[0]] = place[3 * POSITIONS.index(inner.name) + axis_of(inner)]
        elif inner.name == "gpu.global_id":
            block, thread, _, size = place[axis_of(inner) :: 3]
            replaced[inner.results[0]] = b.op("arith.addi", [b.op("arith.muli", [block, size]), thread])
        elif inner.name in ("gpu.return", "gpu.terminator"):
            inner.name = "func.return"
    for inner in inside:
        inner.operands = [replaced.get(value, value) for value in inner.operands]
        for each in (block for region in inner.regions for block in region.blocks):
            each.ops = [it for it in each.ops if not (it.results and it.results[0] in replaced)]
    entry.ops[:0] = b.ops
    if has_barrier(op):
        split_at_barriers(
            op, integer(op.attributes.get("workgroup_attributions", "0")), place[3:6], place[9:]
        )
    op.name, op.properties = "func.func", ()
    op.attributes = {
        "sym_name": f'"{name}"',
        "function_type": f"({', '.join(value.type for value in entry.arguments)}) -> ({', '.join(results)})",
        "sym_visibility": '"private"',
    }


def _on_the_host(b: Builder, op: Op) -> bool:
    """Make what stands for a host op of the gpu dialect, if `op` is one."""
    operands = without_tokens(op.operands)
    match op.name:
        case "gpu.alloc":
            b.op("memref.alloc", operands, "index", operandSegmentSizes=f"array<i32: {len(operands)}, 0>")
            b.ops[-1].results = op.results[:1]
        case "gpu.dealloc":
            b.ops.append(Op("memref.dealloc", operands=operands, location=op.location))
        case "gpu.memcpy":
            b.ops.append(Op("memref.copy", operands=operands[::-1], location=op.location))
        case "gpu.memset":
            target, value = operands
            type_ = shaped(target.type)
            axes = range(len(type_.shape or ()) if type_ else 0)
            indices = [Value("", "index") for _ in axes]
            store = Op("memref.store", operands=[value, target, *indices], location=op.location)
            b.loops(
                [b.op("memref.dim", [target, b.constant(axis)], "index") for axis in axes], indices, [store]
            )
        case name:
            return name in _NO_EFFECT
    return True


def _call_for_each_thread(
    b: Builder, name: str, sizes: Sequence[Value], arguments: Sequence[Value], waits: bool
) -> None:
    """A kernel that `waits` at barriers runs all threads of its block in one call."""
    sizes = [it if it.type == "index" else b.op("arith.index_cast", [it], "index") for it in sizes]
    ids = [Value("", "index") for _ in sizes]
    call = Op(
        "func.call",
        operands=[*arguments, *ids, *sizes],
        attributes={"callee": f'@"{name}"'},
        location=b.location,
    )
    order = (2, 1, 0, 5, 4, 3)
    counts = sizes[:3] + [b.op("arith.minsi", [size, b.constant(1)]) if waits else size for size in sizes[3:]]
    b.loops([counts[at] for at in order], [ids[at] for at in order], [call])

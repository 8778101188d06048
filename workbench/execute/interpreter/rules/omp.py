"""OpenMP as one thread runs it, with the iterations of each shared loop watched for races."""

from workbench.execute.interpreter.core.engine import (
    TERMINATORS,
    Evaluator,
    Frame,
    Scope,
    Step,
    compiles,
    evaluates,
)
from workbench.execute.interpreter.core.loops import loop_ranges, parallel_points
from workbench.execute.interpreter.core.operands import split
from workbench.execute.interpreter.core.stops import Unsupported
from workbench.execute.interpreter.memory.pointers import Pointers
from workbench.execute.interpreter.values.aggregates import llvm_layout
from workbench.ir.attributes import items
from workbench.ir.tree import Op

TERMINATORS.update(("omp.terminator", "omp.yield"))
_BY_REFERENCE = ("reduction_byref", "reduction_vars_byref")
# Which thread gets which iteration does not matter, as long as they do not race.
_SCHEDULE = (
    *("schedule_kind", "schedule_mod", "schedule_simd", "order", "order_mod"),
    *("schedule_val", "schedule_modifier", "simd_modifier", "order_val"),
)


@compiles("omp.parallel", steps=4, honours=("proc_bind_kind", "proc_bind_val"))
def _parallel(op: Op, scope: Scope) -> Step:
    body, memory = scope.body(op.regions[0]), scope.machine.memory
    for inner in op.children():
        if inner.name not in ("omp.wsloop", "omp.terminator", "omp.barrier") and (
            inner.regions or not inner.results
        ):
            raise Unsupported(f"has every thread run {inner.name}, so its result may depend on their number")

    def step(frame: Frame) -> None:
        depth = len(memory.stack)
        body.run(frame)
        memory.unwind(depth, op)

    return step


@evaluates("omp.barrier", steps=1)
def _barrier(op: Op, scope: Scope) -> Evaluator:
    return lambda: None


@compiles("omp.wsloop", steps=4, honours=("reduction_syms", "reductions", *_BY_REFERENCE, *_SCHEDULE))
def _worksharing_loop(op: Op, scope: Scope) -> Step:
    machine, body = scope.machine, scope.body(op.regions[0])
    if any("true" in op.attributes.get(name, "") for name in _BY_REFERENCE):
        raise Unsupported("reduces by reference, which the interpreter does not do")
    names = items(op.attributes.get("reduction_syms") or op.attributes.get("reductions") or "[]")
    variables = scope.getter([value for value in op.operands if value.type == "!llvm.ptr"])
    reductions = []
    for name in names:
        declaration = machine.symbol(op, name)
        own = Scope(machine, declaration)
        start, combine = [own.body(region) for region in declaration.regions if region.blocks][:2]
        reductions.append((own, llvm_layout(declaration.attributes["type"]), start, combine))
    pointers = Pointers(machine, op)

    def step(frame: Frame) -> None:
        shared, depth = list(zip(variables(frame), reductions, strict=True)), len(machine.memory.stack)
        private = [
            pointers.boxed(start.run(own.frame(), [pointers.load(address, layout)])[0], layout, "stack")
            for address, (own, layout, start, _) in shared
        ]
        for allocation in machine.memory.stack:  # Each thread has its own of these.
            if allocation.op and allocation.op.parent is op.parent:
                allocation.private = True
        body.run(frame, private)
        for (address, (own, layout, _, combine)), part in zip(shared, private, strict=True):
            terms = [pointers.load(each, layout) for each in (address, part)]
            pointers.store(address, layout, *combine.run(own.frame(), terms))
        machine.memory.unwind(depth, op)

    return step


@compiles("omp.loop_nest", steps=20, honours=("inclusive", "loop_inclusive", "collapse_num_loops"))
def _loop_nest(op: Op, scope: Scope) -> Step:
    body, loop = scope.body(op.regions[0]), op.parent
    bounds = [scope.getter(values) for values in split(op.operands, [len(op.operands) // 3] * 3)]
    inclusive = "inclusive" in op.attributes or "loop_inclusive" in op.attributes

    def step(frame: Frame) -> None:
        lows, highs, steps = (get(frame) for get in bounds)
        if any(type(stride) is int and stride < 0 for stride in steps):
            raise Unsupported("counts down, which the interpreter does not do")
        ranges = [range(it.start, it.stop + inclusive, it.step) for it in loop_ranges(lows, highs, steps)]
        for point in parallel_points(scope.machine, loop or op, body, ranges):
            body.run(frame, point)

    return step

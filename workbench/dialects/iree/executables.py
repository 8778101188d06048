"""Finds the function behind the entry point of a dispatch, works out its grid, and runs it."""

from collections.abc import Sequence
from typing import Any

from workbench.dialects.iree import llvm
from workbench.dialects.iree.launch import Binding, Launch
from workbench.dialects.iree.rules import Site
from workbench.extend import (
    Machine,
    Op,
    Region,
    Scope,
    Unsupported,
    Value,
    call,
    items,
    mixed,
    numbers,
    symbol_path,
)

#: It stands for a grid that the code generator has yet to choose.
_OPEN_COUNT = ".dispatch.workgroup_count_from_"
_HINT = "iree_codegen.workgroup_count_hint"
_WORKGROUP_IDS = ("hal.interface.workgroup.id", "flow.dispatch.workgroup.id", "stream.dispatch.workgroup.id")


def export_of(site: Site) -> Op:
    entry, *others = items(site["entry_points"])
    if others:
        raise Unsupported("has an entry point for each of several targets")
    return site.machine.symbol(site.op, entry)


def function_of(export: Op) -> Op:
    name = (
        symbol_path(export.attributes["function_ref"])[0]
        if "function_ref" in export.attributes
        else export.symbol
    )
    for op in _beside(export):
        if op.name == "vm.module" or "!util.buffer" in op.attributes.get("function_type", ""):
            raise Unsupported("dispatches code for VMVX, which no executor runs")
        if op.symbol == name and op.children():
            return op
    raise Unsupported(f"dispatches @{name}, which has no body")


def _beside(export: Op) -> list[Op]:
    """The ops of the module that implements an export."""
    assert export.parent
    return [
        op
        for module in export.parent.children()
        if module.name == "builtin.module"
        for op in module.children()
    ]


def dispatch(launch: Launch, export: Op, workload: Sequence[int], arguments: Sequence[Any] = ()) -> None:
    """`arguments` are for a function that takes its bindings and constants as parameters."""
    run_grid(launch, function_of(export), export, workload, arguments)


def export_for(function: Op) -> Op | None:
    variant = function.parent and function.parent.parent
    exports = (op for op in (variant.children() if variant else ()) if op.name.endswith(".export"))
    return next((op for op in exports if op.symbol == function.symbol), None)


def run_grid(
    launch: Launch,
    function: Op,
    export: Op | None,
    workload: Sequence[int] = (),
    arguments: Sequence[Any] = (),
) -> None:
    machine = launch.machine
    assert function.parent
    configs = [
        op.regions[0]
        for op in function.parent.children()
        if op.name == "iree_codegen.dispatch_config"
        and symbol_path(op.attributes["function_ref"]) == [function.symbol]
    ]
    with launch.running():
        count = workgroup_count(
            machine, function, [*configs, *(export.regions[:1] if export else ())], workload
        )
        if function.name == "llvm.func":
            llvm.run(launch, function, count)
        else:
            launch.each_workgroup(count, lambda: call(machine, launch.op, function, arguments))


def in_order(function: Op, bindings: Sequence[Binding], constants: Sequence[Any]) -> list[Any]:
    """The arguments of a function whose parameters mix bindings and constants."""
    parameters = function.regions[0].blocks[0].arguments if function.name != "llvm.func" else []
    if parameters and len(parameters) != len(bindings) + len(constants):
        raise Unsupported(f"does not give @{function.symbol} one operand for each of its parameters")
    buffers, scalars = iter(bindings), iter(constants)
    return [next(buffers if parameter.type == "!stream.binding" else scalars) for parameter in parameters]


def workgroup_count(
    machine: Machine, body: Op, regions: Sequence[Region], workload: Sequence[int]
) -> list[int]:
    """From the first of `regions` that states it, or else from the hints in the body."""
    for block in (region.blocks[0] for region in regions if region.blocks):
        if not any(_OPEN_COUNT in op.name for op in block.ops):
            assert block.parent
            if sum(value.type != "!hal.device" for value in block.arguments) > len(workload):
                raise Unsupported(
                    "has a grid that depends on a workload, which it is not given", block.parent
                )
            given = iter(workload)
            arguments = [None if value.type == "!hal.device" else next(given) for value in block.arguments]
            scope = Scope(machine, block.parent)
            return numbers(scope.body(Region([block])).run(scope.frame(), arguments), "a workgroup count")
    hints = [_hinted(machine, body, op) for op in body.walk() if op.name == _HINT]
    if not hints and (llvm.knows_its_workgroup(body) or any(op.name in _WORKGROUP_IDS for op in body.walk())):
        raise Unsupported("runs on a grid of workgroups whose size this stage does not state")
    return [max(sizes) for sizes in zip([1, 1, 1], *hints, strict=True)]


def _hinted(machine: Machine, function: Op, hint: Op) -> list[int]:
    """Its operands follow from the push constants alone, so they are known before any workgroup runs."""
    needed: set[Op] = set()
    pending: list[Value] = list(hint.operands)
    while pending:
        maker = pending.pop().owner
        if not isinstance(maker, Op) or maker.regions:
            raise Unsupported("has a workgroup count that does not follow from its push constants", hint)
        if maker not in needed:
            needed.add(maker)
            pending += maker.operands
    scope = Scope(machine, function)
    frame = scope.frame()
    for op in sorted(needed, key=lambda op: op.id):
        scope.compile(op)(frame)
    (sizes,) = mixed(hint, "static_sizes")(scope.getter(hint.operands)(frame))
    return [*sizes, 1, 1, 1][:3]

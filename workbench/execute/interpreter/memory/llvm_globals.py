"""The globals of the LLVM dialect, each made when its address is first taken."""

from workbench.execute.interpreter.core.conventions import run_state
from workbench.execute.interpreter.core.engine import (
    Scope,
    require_honoured,
)
from workbench.execute.interpreter.core.machine import Machine
from workbench.execute.interpreter.core.stops import Unsupported
from workbench.execute.interpreter.memory.alignment import alignment_of
from workbench.execute.interpreter.memory.buffers import Storage
from workbench.execute.interpreter.memory.pointers import Pointers
from workbench.execute.interpreter.values.aggregates import innermost, llvm_layout
from workbench.execute.interpreter.values.llvm_constants import constant_row, constant_value
from workbench.execute.llvm_types import Layout
from workbench.ir.tree import Op

GLOBAL = (
    *(
        "sym_name",
        "sym_visibility",
        "global_type",
        "value",
        "constant",
        "alignment",
        "linkage",
        "visibility_",
    ),
    *("dso_local", "unnamed_addr", "section", "comdat", "dbg_expr", "dbg_exprs"),
    *("addr_space = 0 : i32", "tls_mode = 0 : i64"),
)


def global_address(machine: Machine, definition: Op) -> int:
    addresses = run_state(machine)
    if definition not in addresses:
        require_honoured(definition, GLOBAL)
        pointers, layout = Pointers(machine, definition), llvm_layout(definition.attributes["global_type"])
        alignment, initial = (
            max(alignment_of(definition), layout.alignment),
            definition.attributes.get("value"),
        )
        element = machine.element(innermost(layout).scalar)
        row = constant_row(machine, initial, layout) if initial and initial[0] not in "[#" else None
        if row is not None and row.data.size * element.bytes == layout.stride:
            storage: Storage = "constant" if "constant" in definition.attributes else "global"
            address = addresses[definition] = pointers.holding(storage, row, element, alignment)
        else:
            address = addresses[definition] = pointers.allocate("global", layout.stride, alignment)
            _initialise(pointers, address, layout)
        if "constant" in definition.attributes:
            pointers.block(address, "").allocation.read_only = "a constant global"
    return int(addresses[definition])


def _initialise(pointers: Pointers, address: int, layout: Layout) -> None:
    machine, definition = pointers.machine, pointers.op
    inner = [op.name for op in definition.children()[:-1]]
    if "value" in definition.attributes:
        pointers.store(address, layout, constant_value(machine, definition.attributes["value"], layout))
    elif inner == ["llvm.mlir.zero"]:
        pointers.fill(address, 0, layout.stride)
    elif not inner and "external" in definition.attributes["linkage"]:
        raise Unsupported(f"refers to @{definition.symbol}, which is defined elsewhere")
    elif inner not in ([], ["llvm.mlir.undef"], ["llvm.mlir.poison"]):
        scope = Scope(machine, definition)
        pointers.store(address, layout, *scope.body(definition.regions[0]).run(scope.frame()))

"""Lets the runtime find the globals of a module in the LLVM dialect, to read what a call left in them."""

import math
import re
from dataclasses import dataclass

from workbench.execute.llvm_types import layout_of
from workbench.execute.signature import Port
from workbench.ir.scan import STRING, unquote
from workbench.toolchain.worker.jit.sizes import GLOBALS_FUNCTION

_GLOBAL = re.compile(
    rf"^  llvm\.mlir\.global ([^@\n]*)@({STRING}|[\w$.]+)(\(.*[)}}]|\(\)) : ([^:\n]+?)(?: \{{| loc\(.*)?$",
    re.M,
)


@dataclass(frozen=True)
class Global:
    #: Its place in the table of addresses.
    number: int
    size: int

    def holds(self, port: Port) -> bool:
        return self.size == math.prod(size or 0 for size in port.shape) * port.dtype.itemsize


def expose_globals(text: str) -> tuple[str, dict[str, Global]]:
    """Add a function that lists their addresses. It also keeps LLVM from dropping stores to a private one."""
    found: dict[str, Global] = {}
    body = []
    for match in _GLOBAL.finditer(text):
        if "thread_local" in match[1] or not (layout := layout_of(match[4])):
            continue
        n, space = len(found), re.search(r"addr_space = ([1-9]\d*)", match[3][-200:])
        pointer = f"!llvm.ptr<{space[1]}>" if space else "!llvm.ptr"
        found[unquote(match[2])] = Global(n, layout.stride)
        body.append(
            f"    %global{n} = llvm.mlir.addressof @{match[2]} : {pointer}\n"
            f"    %slot{n} = llvm.getelementptr %table[{n}] : (!llvm.ptr) -> !llvm.ptr, i64\n"
            f"    llvm.store %global{n}, %slot{n} : {pointer}, !llvm.ptr\n"
        )
    if not found:
        return text, found
    end = text.rindex("\n}")
    function = (
        f"\n  llvm.func @{GLOBALS_FUNCTION}(%table: !llvm.ptr) {{\n{''.join(body)}    llvm.return\n  }}"
    )
    return text[:end] + function + text[end:], found

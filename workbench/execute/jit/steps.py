"""Makes a module in the LLVM dialect count its work: a step for each call, and for each trip of a loop.

Steps are added before LLVM optimises, so every build counts the same. Each call, and each thread of a parallel
region, counts in a variable of its own, which becomes a register, and pays into the run's budget now and then.
"""

import re
from dataclasses import dataclass, field

_LABEL = re.compile(r"\^\w+")
_OPENER = re.compile(r" *(?:%[^=]*= )?([\w.]*)")
#: The regions that become functions.
_FRAMES = ("llvm.func", "omp.parallel", "omp.task")
_EXITS = ("llvm.return", "omp.terminator")


@dataclass
class _Region:
    op: str
    counter: str | None
    #: The line of each block so far that is not yet known to head a loop.
    blocks: dict[str, int] = field(default_factory=dict)


def count_steps(text: str) -> str:
    lines = text.split("\n")
    regions = [_Region("", None)]
    for number, line in enumerate(lines):
        op, region = line.lstrip(), regions[-1]
        if op.startswith("}"):
            regions.pop()
        elif op.startswith("^"):
            region.blocks[_LABEL.findall(op)[0]] = number
        elif region.counter and "^" in op:
            # Every cycle has a jump to a block that stands above it.
            for head in (region.blocks.pop(name) for name in _LABEL.findall(op) if name in region.blocks):
                lines[head] += "\n" + _call("wb_step", region.counter)
        elif region.counter and region.op in _FRAMES and op.startswith(_EXITS):
            lines[number] = f"{_call('wb_spend', region.counter)}\n{line}"
        elif region.counter and region.op in ("omp.loop_nest", "omp.wsloop") and op.startswith("omp.yield"):
            lines[number] = f"{_call('wb_step', region.counter)}\n{line}"
        if op.endswith("{"):
            name = found[1] if (found := _OPENER.match(line)) else ""
            regions.append(_Region(name, f"%wb_steps{number}" if name in _FRAMES else regions[-1].counter))
            if name in _FRAMES:
                lines[number] += (
                    f"\n    %wb_one{number} = llvm.mlir.constant(1 : i64) : i64"
                    f"\n    %wb_steps{number} = llvm.alloca %wb_one{number} x i64 : (i64) -> !llvm.ptr"
                    f"\n    llvm.store %wb_one{number}, %wb_steps{number} : i64, !llvm.ptr"
                )
    return "\n".join(lines)


def _call(helper: str, counter: str) -> str:
    return f"    llvm.call @{helper}({counter}) : (!llvm.ptr) -> ()"

"""Makes a module in the LLVM dialect count its work: a step for each call, and for each trip of a loop.

Steps are added before LLVM optimises, so every build counts the same. Each call, and each thread of a parallel
region, counts in a variable of its own, which becomes a register, and pays into the run's budget now and then.
Short loops only count: a way out of an inner loop keeps its sums in memory, and makes it four times as slow.
"""

import math
import re
from dataclasses import dataclass, field

_LABEL = re.compile(r"\^\w+")
_OPENER = re.compile(r" *(?:%[^=]*= )?([\w.]*)")
#: The regions that become functions.
_FRAMES = ("llvm.func", "omp.parallel", "omp.task")
_EXITS = ("llvm.return", "omp.terminator")
_CONSTANT = re.compile(r"(%\w+) = llvm\.mlir\.constant\((-?\d+) : \w+\)")
_DEFINED = re.compile(r"%\w+(?= =|: )")
_SUM = re.compile(r"(%\w+) = llvm\.add (%\w+), (%\w+) ")
#: A counted loop: the jump into it, its head, and its test.
_COUNTED = re.compile(
    r" *llvm\.br (?P<head>\^\w+)\((?P<start>%\w+).*\n *(?P=head)\((?P<index>%\w+): .*// 2 preds.*\n"
    r'(?:.*llvm\.mlir\.constant.*\n)* *(?P<test>%\w+) = llvm\.icmp "slt" (?P=index), (?P<end>%\w+) .*\n'
    r" *llvm\.cond_br (?P=test), "
)
_JUMP = re.compile(r"llvm\.br \^\w+\((%\w+)")
#: A nest of counted loops is short if it has no more trips than this.
_SHORT_NEST = 1 << 16


@dataclass
class _Region:
    op: str
    counter: str | None
    #: The line of each block so far that is not yet known to head a loop.
    blocks: dict[str, int] = field(default_factory=dict)
    #: The loops so far that are inside no other: the line of the head, and the trips of the nest.
    loops: list[tuple[int, float]] = field(default_factory=list)


def count_steps(text: str) -> str:
    lines = text.split("\n")
    regions = [_Region("", None)]
    constants: dict[str, int] = {}
    sums: dict[str, tuple[str, str]] = {}
    for number, line in enumerate(lines):
        op, region = line.lstrip(), regions[-1]
        if constant := _CONSTANT.match(op):
            constants[constant[1]] = int(constant[2])
        elif op.startswith(("%", "^", "llvm.func ")):  # Functions and sibling regions use the same names.
            for name in _DEFINED.findall(op):
                constants.pop(name, None)
        if addition := _SUM.match(op):
            sums[addition[1]] = addition[2], addition[3]
        if op.startswith("}"):
            regions.pop()
        elif op.startswith("^"):
            region.blocks[_LABEL.findall(op)[0]] = number
        elif region.counter and "^" in op:
            # Every cycle has a jump to a block that stands above it.
            for head in (region.blocks.pop(name) for name in _LABEL.findall(op) if name in region.blocks):
                inner = 0.0
                while region.loops and region.loops[-1][0] > head:
                    inner += region.loops.pop()[1]
                trips = _trips("\n".join(lines[head - 1 : head + 6]), op, constants, sums) * (1 + inner)
                region.loops.append((head, trips))
                lines[head] += "\n" + _call("wb_count" if trips <= _SHORT_NEST else "wb_step", region.counter)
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


def _trips(top: str, jump_back: str, constants: dict[str, int], sums: dict[str, tuple[str, str]]) -> float:
    """How often the head of a loop runs. Infinite unless it counts up between constants."""
    loop, jump = _COUNTED.match(top), _JUMP.match(jump_back)
    index, step = sums.get(jump[1], ("", "")) if jump else ("", "")
    if not loop or index != loop["index"] or not {loop["start"], loop["end"], step} <= constants.keys():
        return math.inf
    length = max(0, constants[loop["end"]] - constants[loop["start"]])
    return 1 + length / constants[step] if constants[step] > 0 else math.inf


def _call(helper: str, counter: str) -> str:
    return f"    llvm.call @{helper}({counter}) : (!llvm.ptr) -> ()"

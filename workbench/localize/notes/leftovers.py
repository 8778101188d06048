"""Explains the casts and ops that are left at the end of a pipeline that was meant to finish lowering."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from workbench.execute.launches import BARRIERS, POSITIONS
from workbench.localize.explain.wording import counted
from workbench.localize.model import Note
from workbench.trace.model import Stage, Trace

_RECONCILE = "reconcile-unrealized-casts"
_BUFFERIZE_CALLS = "one-shot-bufferize{bufferize-function-boundaries}"
_CAST = re.compile(r"unrealized_conversion_cast [^:\n]*: (.*?)(?: \{.*| loc\(.*)?$", re.M)
#: The first op of a line, unless it can be translated to LLVM IR.
_UNCONVERTED = re.compile(
    r'^ +(?:%[^=\n]*= )?"?(?!(?:llvm|omp|acc|nvvm|rocdl|xevm|spirv|x86\w*|amx|arm_\w+|builtin|transform|ptr)\.'
    r"|gpu\.(?:module|binary|launch_func))([a-z_]\w*\.[\w.]+)(?<!yield)(?<!return)(?<!terminator)(?=[ \"(<\n])(?! =)",
    re.M,
)
#: For an op, or else its dialect: the passes that take it a step towards LLVM. The first is the one to advise.
_CONVERSIONS = {
    **{name: (f"convert-{name}-to-llvm", "convert-to-llvm") for name in ("arith", "cf", "func", "index", "ub")},
    **dict.fromkeys(("arith.ceildivsi", "arith.ceildivui", "arith.floordivsi"), ("arith-expand",)),
    **dict.fromkeys(("memref.subview", "memref.expand_shape", "memref.collapse_shape"), ("expand-strided-metadata",)),
    **dict.fromkeys(("vector.transfer_read", "vector.transfer_write"), ("convert-vector-to-scf",)),
    **dict.fromkeys((*POSITIONS, *BARRIERS, "gpu.func"), ("convert-gpu-to-nvvm", "convert-gpu-to-rocdl")),
    "affine": ("lower-affine",),
    "async": ("async-to-async-runtime", "convert-async-to-llvm"),
    "bufferization": ("convert-bufferization-to-memref",),
    "bufferization.dealloc": ("bufferization-lower-deallocations",),
    **{f"bufferization.to_{kind}": (_BUFFERIZE_CALLS,) for kind in ("tensor", "buffer", "memref")},
    "complex": ("convert-complex-to-standard", "convert-complex-to-llvm"),
    "gpu": ("gpu-to-llvm",),
    "gpu.launch": ("gpu-kernel-outlining",),
    "linalg": ("convert-linalg-to-loops", "convert-linalg-to-affine-loops", "convert-linalg-to-parallel-loops"),
    "math": ("convert-math-to-llvm", "convert-to-llvm", "convert-math-to-libm"),
    **{f"math.{name}": ("convert-math-to-libm",) for name in ("erf", "erfc", "cbrt", "asinh", "acosh", "atanh")},
    **dict.fromkeys(("math.ipowi", "math.fpowi"), ("convert-math-to-funcs",)),
    "memref": ("finalize-memref-to-llvm", "convert-to-llvm"),
    "memref.realloc": ("expand-realloc",),
    "scf": ("convert-scf-to-cf",),
    "stablehlo": ("stablehlo-legalize-to-linalg",),
    "tensor": ("one-shot-bufferize",),
    "tosa": ("tosa-to-linalg", "tosa-to-linalg-named"),
    "vector": ("convert-vector-to-llvm",),
    "vector.multi_reduction": ("lower-vector-multi-reduction",),
}  # fmt: skip
_MAX_LINES = 6


@dataclass(frozen=True)
class Leftovers:
    note: Note
    #: Why the first of them is there, in sentences.
    cause: str
    #: A pass that may take that one further, and the stage after which to try it.
    missing: tuple[str, int] | None = None


def leftover_notes(trace: Trace) -> list[Note]:
    """Only for a pipeline that is plainly meant to finish lowering."""
    names = [stage.name for stage in trace.stages]
    conversions = sum(name.endswith("-to-llvm") for name in names)
    if (
        (_RECONCILE not in names and "convert-to-llvm" not in names and conversions <= 2)
        or trace.failed
        or trace.gaps
    ):
        return []
    found = find_leftovers(trace, to_llvm=conversions > 0)
    return [found.note] if found else []


def find_leftovers(trace: Trace, to_llvm: bool = True) -> Leftovers | None:
    names = [stage.name for stage in trace.stages]
    if not (stages := [stage for stage in trace.stages if stage.ir and stage.changed]):
        return None
    text = _text(stages[-1])
    casts = Counter(_CAST.findall(text) if "unrealized_conversion_cast" in text else ())
    ops = Counter(_UNCONVERTED.findall(text) if to_llvm else ())
    if not casts and not ops:
        return None
    lines = _op_lines(trace, stages, ops) + _cast_lines(stages, casts)
    left = [counted(ops.total(), "unconverted op")] * bool(ops) + [
        counted(casts.total(), "unrealized cast")
    ] * bool(casts)
    cause = ""
    if casts and ops:
        cause = " The casts join converted code to those ops, and go once they are converted."
    elif casts and _RECONCILE not in names[max(_made_by(stages, types).index for types in casts) :]:
        cause = f" No {_RECONCILE} runs after the passes that made them."
    elif casts:
        cause = (
            f" {_RECONCILE} removes only casts that cancel, so two conversions disagree about these types."
        )
    summary = f"The lowering is not finished: the last stage has {' and '.join(left)}.{cause}"
    note = Note("leftovers", summary, stages[-1].index, "\n".join(lines))
    if not ops:
        return Leftovers(
            note, cause.strip(), (_RECONCILE, len(names) - 1) if names[-1] != _RECONCILE else None
        )
    name = next(iter(ops))
    made = _made_by(stages, name)
    untried = [each for each in converters(name) if each not in names[made.index + 1 :]]
    cause = f"An unconverted {name} is left, {_origin(made)}. {_missing(trace, name, made)}"
    return Leftovers(note, cause, (untried[0], made.index) if untried else None)


def converters(op: str) -> tuple[str, ...]:
    return _CONVERSIONS.get(op) or _CONVERSIONS.get(op.partition(".")[0], ())


def is_translatable(text: str) -> bool:
    """Whether nothing in a module stands in the way of its translation to LLVM IR."""
    return "unrealized_conversion_cast" not in text and not _UNCONVERTED.search(text)


def _text(stage: Stage) -> str:
    return stage.ir.text if stage.ir else ""


def _made_by(stages: Sequence[Stage], words: str) -> Stage:
    """The stage from which on the text always has `words`."""
    pattern, made = re.compile(rf"{re.escape(words)}(?![\w.])"), stages[-1]
    for stage in reversed(stages[:-1]):
        if not pattern.search(_text(stage)):
            break
        made = stage
    return made


def _origin(stage: Stage) -> str:
    return f"made by pass {stage.index}, {stage.name}" if stage.index else "from the input"


def _op_lines(trace: Trace, stages: Sequence[Stage], ops: Counter[str]) -> list[str]:
    groups: dict[str, list[str]] = {}
    for name, count in ops.items():
        made = _made_by(stages, name)
        groups.setdefault(f"{_origin(made)}. {_missing(trace, name, made)}", []).append(f"{count} {name}")
    return _few(
        [f"{', '.join(found[:3])}{', ...' * (len(found) > 3)}: {why}" for why, found in groups.items()]
    )


def _missing(trace: Trace, name: str, made: Stage) -> str:
    dialect = name.partition(".")[0]
    if not (passes := converters(name)):
        return f"No pass of this pipeline converts it, and none is known here for the {dialect} dialect."
    runs = [stage for stage in trace.stages if stage.name in passes]
    if not runs:
        return f"Missing: {passes[0]}."
    if runs[-1].index <= made.index:
        return f"Missing: {runs[-1].name} after that. It runs too early, as pass {runs[-1].index}."
    untried = [each for each in passes if each != "convert-to-llvm" and all(run.name != each for run in runs)]
    hint = (
        f"Try {untried[-1]}."
        if untried and dialect in ("math", "complex", "async")
        else "Its operands or types may need another conversion first."
    )
    return f"Pass {runs[-1].index}, {runs[-1].name}, leaves it. {hint}"


def _cast_lines(stages: Sequence[Stage], casts: Counter[str]) -> list[str]:
    groups: dict[Stage, Counter[str]] = {}
    for types, count in casts.most_common(10 * _MAX_LINES):
        groups.setdefault(_made_by(stages, types), Counter())[types] = count
    return _few(
        [
            f"{counted(found.total(), 'cast')}, such as {_short(next(iter(found)))}: {_origin(stage)}."
            for stage, found in sorted(groups.items(), key=lambda group: group[0].index)
        ]
    )


def _short(types: str) -> str:
    return re.sub(r"!llvm\.struct<\(.*?\)>(?= to |$)", "!llvm.struct<...>", types)[:120]


def _few(lines: list[str]) -> list[str]:
    more = len(lines) - _MAX_LINES
    return lines if more <= 1 else [*lines[:_MAX_LINES], f"... and {more} more"]

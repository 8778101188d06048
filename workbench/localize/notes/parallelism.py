"""Follows the parallel constructs through a trace, and names the pass that ended them."""

import re
from collections import Counter
from itertools import pairwise

from workbench.execute.parallel import constructs
from workbench.localize.explain.wording import the_pass
from workbench.localize.model import Note
from workbench.trace.model import Stage, Trace

_SERIAL_LOOP = re.compile(r"\b(?:scf\.for|affine\.for|scf\.while|cf\.cond_br|llvm\.cond_br)\b")
#: What parallel constructs become when they are lowered all the way.
_RUNTIMES = (
    "__kmpc_fork_call",
    "async.runtime",
    "async.coro",
    "mlirAsyncRuntime",
    "LaunchKernel",
    "spirv.EntryPoint",
)
#: The passes that spread loops over threads, and the loop that each takes.
_TAKES = {
    "convert-scf-to-openmp": "scf.parallel",
    "async-parallel-for": "scf.parallel",
    "convert-parallel-loops-to-gpu": "scf.parallel",
}
_PREPARED_BY = {"scf.forall": "scf-forall-to-parallel", "affine.parallel": "lower-affine"}


def parallelism_notes(trace: Trace) -> list[Note]:
    stages = [stage for stage in trace.stages if stage.ir and stage.changed and stage.status == "ok"]
    found = [constructs(_text(stage)) for stage in stages]
    if not any(found):
        return _never_parallel(trace)
    notes = []
    for (before, had), (after, has) in pairwise(zip(stages, found, strict=True)):
        gone = Counter({name: count for name, count in had.items() if name not in has})
        if not gone or has - had or any(_text(after).count(w) > _text(before).count(w) for w in _RUNTIMES):
            continue
        is_serial = len(_SERIAL_LOOP.findall(_text(after))) > len(_SERIAL_LOOP.findall(_text(before)))
        if is_serial or not has:
            notes.append(Note("parallelism", _ended(after, gone, has, is_serial), after.index))
    return notes[-1:]


def _text(stage: Stage) -> str:
    return stage.ir.text if stage.ir else ""


def _ended(stage: Stage, gone: Counter[str], left: Counter[str], is_serial: bool) -> str:
    listed = " and ".join(f"{count} {name}" for name, count in gone.items())
    deed = f"turns {listed} into serial code" if is_serial else f"removes {listed}"
    rest = f"Only {', '.join(left)} stays parallel." if left else "No parallel construct is left after it."
    advice = ""
    if is_serial and not left and (name := next(iter(gone))) in ("scf.parallel", *_PREPARED_BY):
        needed = [*filter(None, [_PREPARED_BY.get(name)]), "convert-scf-to-openmp"]
        advice = f" For threads, run {' and then '.join(needed)} before it."
    return f"{the_pass(stage)} {deed}. {rest}{advice}"


def _never_parallel(trace: Trace) -> list[Note]:
    """Only worth saying of a pipeline that asks for threads."""
    return [
        Note(
            "parallelism",
            f"{the_pass(stage)} finds no {_TAKES[stage.name]}, and no stage has a parallel construct. "
            "Passes such as convert-linalg-to-parallel-loops and affine-parallelize make them.",
            stage.index,
        )
        for stage in trace.stages
        if stage.name in _TAKES and stage.status == "ok" and stage.ir
    ][:1]

"""Sorts the stages of a trace by what they changed: the program, or only some of its kernels."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache

from workbench import packs
from workbench.execute.division import DIVISIONS, Division
from workbench.ir.attributes import Array
from workbench.ir.snapshot import Snapshot
from workbench.localize.model import Checks, Job, Triage
from workbench.trace.dumps.module import key_of
from workbench.trace.dumps.snapshots import top_level
from workbench.trace.inputs import RecordedInput
from workbench.trace.model import Trace

Judge = Callable[[Job, Trace], Triage]


@dataclass(eq=False)
class Split:
    division: Division
    #: The stages that are judged as whole programs.
    whole: list[int] = field(default_factory=list)
    #: For a whole stage: the symbol of each kernel that the next stages change, and its text at each of them.
    kernels: dict[int, dict[str, dict[int, str]]] = field(default_factory=dict)
    #: The stages that nothing can run, each with the reason.
    closed: dict[int, str] = field(default_factory=dict)
    #: The dumps of another program, which a pass compiled for its own use.
    foreign: list[int] = field(default_factory=list)


def split_trace(trace: Trace) -> Split | None:
    """None if no pack divides it."""
    end = trace.failed.index if trace.failed else None
    modules = {stage.index: stage.ir for stage in trace.stages[:end] if stage.ir and stage.changed}
    division = _division(list(modules.values())[-2:])
    if not division:
        return None
    key = cache(key_of)
    obstacle = cache(
        lambda text: None if key(text)[0] == division.kernel else division.obstacle(key(text)[0], text)
    )
    texts = {index: top_level(ir) for index, ir in modules.items()}
    if all(key(text)[0] == division.kernel for text in texts[min(texts)][1:-1]):
        return None  # The kernels are the program.
    symbols = {index: {key(text)[1] for text in ops[1:-1]} - {None} for index, ops in texts.items()}
    own = symbols[min(symbols)]
    last_own = max((index for index in symbols if symbols[index] & own), default=0)
    split, before, is_foreign = Split(division), tuple[str, ...](), False
    for index, now in texts.items():
        changed = [(old, new) for old, new in zip(before, now, strict=False) if old != new]
        in_kernels = all(key(old) == key(new) and key(new)[0] == division.kernel for old, new in changed)
        reason = next(filter(None, map(obstacle, now[1:-1])), None)
        # Code that nothing can run has often lost its names, and so begins no other program.
        if is_foreign := index < last_own and not symbols[index] & own and (is_foreign or not reason):
            split.foreign.append(index)
            continue
        if reason:
            split.closed[index] = reason
        elif changed and in_kernels and len(before) == len(now):
            for _, text in changed:
                split.kernels.setdefault(split.whole[-1], {}).setdefault(key(text)[1] or "", {})[index] = text
        else:
            split.whole.append(index)
        before = () if reason else now
    return split if len(split.whole) < len(modules) else None


def _division(last: list[Snapshot]) -> Division | None:
    packs.load_for(ir.text for ir in last)
    names = (key_of(text)[0] for ir in last if DIVISIONS for text in top_level(ir))
    return next(filter(None, (DIVISIONS.get(name.partition(".")[0]) for name in names)), None)


def checks_of_part(own: Checks, entry: str | None, inputs: tuple[Array, ...] | None) -> Checks:
    """Without what the user has said of the program's own inputs and outputs."""
    return replace(own, entry=entry, inputs=inputs, expect=None, driver=None, script=None, threads=())


def judge_part(judge: Judge, job: Job, trace: Trace, entry: str, inputs: tuple[Array, ...] | None) -> Triage:
    """No pass runs again for it."""
    return judge(
        replace(job, input=RecordedInput(trace), checks=checks_of_part(job.checks, entry, inputs)), trace
    )


def with_modules(trace: Trace, modules: Mapping[int, Snapshot], kept: Iterable[int] = ()) -> Trace:
    """The trace in which only these stages change anything. Those of `kept` stay as they are too."""
    stages, last, as_they_are = [], None, set(kept)
    for stage in trace.stages:
        if stage.index in as_they_are:
            stages.append(stage)
            continue
        last = modules.get(stage.index, last)
        stages.append(replace(stage, ir=last, changed=stage.index in modules, status="ok"))
    return replace(trace, stages=tuple(stages))

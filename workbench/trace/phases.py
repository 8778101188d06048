"""The phases of a compiler, by which a long trace is folded. A pack names the pass that begins each."""

from collections.abc import Mapping, Sequence

from workbench import packs
from workbench.trace.model import Stage

_BEGINS: dict[str, str] = {}


def register_phases(phases: Mapping[str, str]) -> None:
    """For each pass that begins a phase, the name of that phase."""
    _BEGINS.update(phases)


def phases_of(stages: Sequence[Stage]) -> list[str]:
    """One for each stage, empty before the first. The passes of a compiler share a first word, as its pack does."""
    for word in {stage.name.partition("-")[0] for stage in stages}:
        packs.load(word)
    phases = [""]
    for stage in stages:
        phases.append(_BEGINS.get(stage.name, phases[-1]))
    return phases[1:]

"""Adds to a finished triage the observations that are no faults."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from workbench.localize.job.driver import driver_notes
from workbench.localize.model import Note, Triage
from workbench.localize.notes.anchors import anchor_notes
from workbench.localize.notes.attributes import attribute_notes
from workbench.localize.notes.leftovers import leftover_notes
from workbench.localize.notes.parallelism import parallelism_notes
from workbench.localize.stage.sweep import sweep_notes
from workbench.monitor import Monitor
from workbench.toolchain.base import Toolchain
from workbench.trace.phases import phases_of

#: Each must be quick, and silent where there is nothing to say.
_MAKERS: tuple[Callable[[Triage, Toolchain | None, Monitor], Iterable[Note]], ...] = (
    driver_notes,
    lambda triage, *_: anchor_notes(triage.trace),
    lambda triage, *_: _of_every_stage(triage),
    sweep_notes,
)
#: A trace with phases, or more changed stages, is of a whole compiler, which means to end loops and drop attributes.
_MAX_STAGES_READ = 200


def _of_every_stage(triage: Triage) -> list[Note]:
    trace, asked = triage.trace, triage.job.checks.attributes
    if sum(stage.changed for stage in trace.stages) > _MAX_STAGES_READ or any(phases_of(trace.stages)):
        return attribute_notes(trace, asked) if asked else []
    return [*parallelism_notes(trace), *attribute_notes(trace, asked), *leftover_notes(trace)]


def with_notes(triage: Triage, toolchain: Toolchain | None, monitor: Monitor) -> Triage:
    notes = [note for maker in _MAKERS for note in maker(triage, toolchain, monitor)]
    return replace(triage, notes=(*triage.notes, *notes))

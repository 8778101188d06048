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

#: Each must be quick, and silent where there is nothing to say.
_MAKERS: tuple[Callable[[Triage, Toolchain | None, Monitor], Iterable[Note]], ...] = (
    driver_notes,
    lambda triage, *_: anchor_notes(triage.trace),
    lambda triage, *_: parallelism_notes(triage.trace),
    lambda triage, *_: attribute_notes(triage.trace, triage.job.checks.attributes),
    lambda triage, *_: leftover_notes(triage.trace),
    sweep_notes,
)


def with_notes(triage: Triage, toolchain: Toolchain | None, monitor: Monitor) -> Triage:
    notes = [note for maker in _MAKERS for note in maker(triage, toolchain, monitor)]
    return replace(triage, notes=(*triage.notes, *notes))

"""Saves a triage as one zip file, and opens it again without a toolchain and without running anything."""

import contextlib
import os
from dataclasses import replace
from pathlib import Path

from workbench.errors import WorkbenchError
from workbench.execute.signature import Signature, check_inputs, find_signature, to_array
from workbench.ir.attributes import Array
from workbench.localize.job.expect import expected_outputs
from workbench.localize.model import Checks, Job, Recorded, Triage
from workbench.outputs import check_outputs
from workbench.replay import archive, manifest
from workbench.replay.archive import Damaged
from workbench.replay.distrust import distrusted
from workbench.replay.environment import environment
from workbench.replay.folders import opened_manifest, saved_manifest
from workbench.replay.store import StoredConstant, StoreReader, StoreWriter
from workbench.trace.command import CommandInput
from workbench.trace.inputs import RecordedInput

_Facts = dict[str, str]
_Constants = tuple[StoredConstant, ...]
#: The key that only the bundle of a comparison has.
COMPARISON = "comparison"


def save_bundle(triage: Triage, path: str | os.PathLike[str]) -> None:
    """`path` keeps its old content until the new one is whole."""
    job = as_recorded(triage)
    saved = replace(triage, job=replace(job, checks=_as_arrays(triage, job.checks)))
    check_outputs({"bundle": path}, [triage.trace.input_name])
    with archive.writing(Path(path)) as writer:
        store = StoreWriter(writer, triage.trace)
        facts = triage.recorded.environment if triage.recorded else environment()
        write = manifest.Writer(store).write
        content = {"environment": write(facts, _Facts), **write(saved)}
        writer.finish(saved_manifest(content) | {"constants": write(store.constants(), _Constants)})


def load_bundle(path: str | os.PathLike[str], *, trust: bool = False) -> Triage:
    """Without `trust`, what the bundle names to run stays out of the job, and is only in `Triage.recorded`."""
    with archive.reading(Path(path)) as reader:
        store, content = StoreReader(reader), opened_manifest(reader.manifest)
        if COMPARISON in content:
            raise WorkbenchError(
                f"{path} holds a comparison, not a triage. `workbench compare {path}` shows it, and in Python "
                "wb.load(path).cases has the triage of each variant."
            )
        read = manifest.Reader(store).read
        for constant in read(content.get("constants", []), _Constants, "constants"):
            store.add_constant(constant)
        facts = read(content.get("environment", []), _Facts, "environment")
        triage: Triage = read(content, Triage)
        reader.check_rest()
        _check_stages(triage)
    given = triage.job.input or RecordedInput(triage.trace)
    # Whoever runs it again, the files of this folder are not those that its command read and wrote.
    job = replace(triage.job, input=replace(given, apart=True) if isinstance(given, CommandInput) else given)
    return replace(triage, job=job if trust else distrusted(job), recorded=Recorded(job, facts))


def as_recorded(triage: Triage) -> Job:
    """The job with all that its bundle names, trusted."""
    return triage.recorded.job if triage.recorded else triage.job


def _as_arrays(triage: Triage, checks: Checks) -> Checks:
    """The checks with nothing but arrays in them: no function, no Python number and no PyTorch tensor."""
    signature, inputs, expect = _signature(triage), checks.inputs, checks.expect
    if callable(expect):
        if not signature or not (triage.input_set or inputs is not None):
            expect = None  # It was never called.
        else:
            inputs = triage.inputs if triage.input_set else inputs
            if triage.finding.verdict == "input-fault":
                expect = tuple(triage.expected.values()) or None
    if signature and inputs is not None:
        with contextlib.suppress(WorkbenchError):
            inputs = check_inputs(signature, inputs)
    if signature and expect is not None:
        with contextlib.suppress(WorkbenchError):
            expect = tuple(expected_outputs(signature, expect, inputs or ()).values())
    return replace(checks, inputs=_arrays(inputs), expect=None if callable(expect) else _arrays(expect))


def _arrays(values: tuple[object, ...] | None) -> tuple[Array, ...] | None:
    try:
        return None if values is None else tuple(map(to_array, values))
    except (ValueError, TypeError, RuntimeError) as error:
        raise WorkbenchError(f"An input or expected output is no array: {error}. Pass arrays.") from None


def _signature(triage: Triage) -> Signature | None:
    checks = triage.job.checks
    if triage.beside or (checks.inputs is None and checks.expect is None):
        return None
    first = next((stage.ir for stage in triage.trace.stages if stage.ir and stage.ir.tree), None)
    try:
        return find_signature(first, triage.entry or checks.entry) if first else None
    except WorkbenchError:
        return None


def _check_stages(triage: Triage) -> None:
    stages, finding = triage.trace.stages, triage.finding
    if not stages or any(
        s.index != index or (s.step is None) != (not index) for index, s in enumerate(stages)
    ):
        raise Damaged("its stages are not numbered from 0, each but the first with its pass")
    if len(triage.checks) != len(stages):
        raise Damaged("it does not have one check for each stage")
    named = [*finding.suspects, *(place.ref.stage for place in finding.places)]
    named += [finding.culprit.stage] if finding.culprit else []
    named += [note.stage or 0 for note in triage.notes]
    if max(named, default=0) >= len(stages) or (finding.culprit and not finding.culprit.stage):
        raise Damaged("its finding names a stage that it does not have")

"""Makes a job anew for "Rerun". What came from a file is read again, and all else stays as it was given."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from workbench.localize.job.jobs import as_arrays, make_job, with_inputs, with_pipeline
from workbench.localize.model import Job
from workbench.toolchain.model import Pass
from workbench.toolchain.pipeline.scripted import read_anew
from workbench.trace.edited import EditedInput

_FILES = ("module", "pipeline", "inputs", "expect")


class Arguments:
    """Those of `wb.triage`."""

    def __init__(self, module: object, pipeline: Any, options: Mapping[str, Any]) -> None:
        self._given = {"module": module, "pipeline": pipeline, **options}
        self._paths = {
            name: os.path.abspath(value)
            for name, value in self._given.items()
            if name in _FILES and isinstance(value, str | os.PathLike) and os.path.exists(value)
        }

    def job(self) -> Job:
        return make_job(**self._given | self._files())

    def again(self, job: Job) -> Job:
        """`job` is what these arguments gave at first."""
        files = self._files()
        if "module" in files or not job.module:
            return self.job()
        # An object may have been changed since, by the very passes in question, so its module is kept.
        if "pipeline" in files:
            options = {name: value for name, value in self._given.items() if name not in _FILES}
            job = with_pipeline(job, files["pipeline"], **options)
        job = with_inputs(job, files["inputs"]) if "inputs" in files else job
        if "expect" in files:
            job = replace(job, checks=replace(job.checks, expect=as_arrays(files["expect"])))
        return with_scripts_anew(job)

    def _files(self) -> dict[str, Any]:
        """As the user typed them, unless the notebook has changed its folder since."""
        return {
            name: self._given[name] if os.path.abspath(self._given[name]) == path else Path(path)
            for name, path in self._paths.items()
        }


def with_passes(job: Job, passes: tuple[Pass, ...]) -> Job:
    """Those of an edited stage are the ones after the edit. A log has none."""
    if isinstance(job.input, EditedInput):
        return replace(job, input=replace(job.input, rest=replace(job.input.rest, passes=passes)))
    return job.with_passes(passes) if job.module else job


def with_scripts_anew(job: Job, passes: tuple[Pass, ...] | None = None) -> Job:
    """`job` with its own or other passes, of which Python passes and schedules are as their files now have them."""
    own = job.input.rest.passes if isinstance(job.input, EditedInput) else job.passes
    return with_passes(job, tuple(map(read_anew, own if passes is None else passes)))

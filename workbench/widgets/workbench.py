"""The empty workbench: a form that starts cases, above the view of them."""

import os
from dataclasses import asdict, replace
from pathlib import Path

from workbench.localize.job.jobs import make_job, toolchain_spec
from workbench.localize.model import Triage
from workbench.monitor import Monitor
from workbench.replay.bundle import load_bundle
from workbench.toolchain.choose import open_toolchain
from workbench.toolchain.discover import discover
from workbench.views.wire import Json
from workbench.widgets.case_view import CaseView
from workbench.widgets.uploads import browse


class Workbench(CaseView):
    def __init__(self, triage: Triage | None = None) -> None:
        super().__init__(triage, "workbench")
        self._handlers |= {
            "browse": browse,
            "toolchains": _toolchains,
            "pass_names": lambda options: open_toolchain(toolchain_spec(**options)).pass_names(),
            "start": lambda form: self._work(lambda monitor: self._open(form, monitor)),
        }

    def _open(self, form: Json, monitor: Monitor) -> None:
        path, name = os.path.expanduser(form["module"]), self._uploads.shown_name(form["module"])
        if path.endswith(".zip"):
            triage = load_bundle(path, trust=form["trust"])
            if form["toolchain"]:  # For "Rerun".
                triage = replace(
                    triage, job=replace(triage.job, toolchain=toolchain_spec(**form["toolchain"]))
                )
            self._add(triage, name)
            return
        files = {key: os.path.expanduser(form[key]) for key in ("inputs", "expect") if form[key]}
        options = form["toolchain"] | files | {"entry": form["entry"], "all": form["all_stages"]}
        job = make_job(Path(path), form["pipeline"].strip() or None, execute=form["execute"], **options)
        if job.module:
            job = job.with_passes(job.passes, replace(job.module.source, name=name))
        self._triage(job, name, monitor)


def _toolchains() -> list[Json]:
    return [
        {
            "label": str(found.info),
            "spec": {
                key: value
                for key, value in asdict(found.spec).items()
                if key in ("opt", "bindings", "python") and value
            },
        }
        for found in discover()
        if found.info
    ]

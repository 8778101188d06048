"""The empty workbench: a form that starts cases, above the view of them."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import cast

import traitlets

from workbench.files import is_bundle
from workbench.localize.job.jobs import toolchain_spec
from workbench.localize.model import Job, Triage
from workbench.replay.bundle import load_bundle
from workbench.replay.choice import Choices
from workbench.replay.comparison import is_comparison, load_comparison
from workbench.toolchain.choose import open_toolchain
from workbench.views.wire import Json
from workbench.widgets.again import Arguments
from workbench.widgets.case_view import CaseView
from workbench.widgets.runs import Run

#: The options that the form may give as paths, with a "~".
_PATHS = ("inputs", "expect", "opt")


class Workbench(CaseView):
    #: What the form's first field holds until the user changes it.
    _file = traitlets.Unicode().tag(sync=True)

    def __init__(self, triage: Triage | None = None, again: Callable[[], Job] | None = None) -> None:
        super().__init__(triage, again, "workbench")
        self._handlers |= {
            "is_bundle": lambda path: is_bundle(_path(path)),
            "pass_names": lambda options: open_toolchain(toolchain_spec(**_expanded(options))).pass_names(),
            "start": self._start,
        }

    def _offer_file(self, path: Path) -> None:
        """A bundle opens at once, since that runs nothing. Any other file waits in the form."""
        self._file = str(path)
        if is_bundle(path):
            self._open_bundle(path, str(path), False, {})

    def _start(self, form: Json) -> None:
        """`form` has the `module`, its `pipeline`, `trust`, the `toolchain`, and the other `options` of a triage."""
        path, name = _path(form["module"]), self._uploads.shown_name(form["module"])
        if form["module"] and is_bundle(path):
            with self._working():
                self._open_bundle(path, name, form["trust"], cast(Choices, _expanded(form["toolchain"])))
            return
        pipeline, options = form["pipeline"].strip() or None, _expanded(form["toolchain"] | form["options"])

        def named(job: Job) -> Job:
            return job.with_passes(job.passes, replace(job.module.source, name=name)) if job.module else job

        arguments = Arguments(path if form["module"] else None, pipeline, options)
        name = options.get("command", "").partition(" ")[0] or name
        self._triage(Run(name, lambda: named(arguments.job())), may_refuse=True)

    def _open_bundle(self, path: Path, name: str, trust: bool, choices: Choices) -> None:
        if is_comparison(path):
            variants = load_comparison(path, trust=trust).variants
            runs = [Run.of(each.triage, f"{name}, {each.name}") for each in variants if each.triage]
        else:
            runs = [Run.of(load_bundle(path, trust=trust), name)]
        for run in runs:
            self._open(run.on_toolchain(choices) if choices else run)


def _path(typed: str) -> Path:
    return Path(os.path.expanduser(typed))


def _expanded(options: Json) -> Json:
    return {name: os.path.expanduser(value) if name in _PATHS else value for name, value in options.items()}

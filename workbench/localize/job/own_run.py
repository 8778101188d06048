"""Reads `--run`, and says what a verdict that rests on it is worth."""

import os
import re
import shutil
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from workbench.errors import WorkbenchError
from workbench.execute import user_run
from workbench.execute.model import RunOptions
from workbench.localize.explain.findings import changed_between
from workbench.localize.job.commands import CommandLike, words_of
from workbench.localize.job.functions import to_function
from workbench.localize.model import Job, Triage
from workbench.trace.command import CommandInput, opt_beside

_FUNCTION = re.compile(r"\S+\.py:\w+")
_TRAP = "A run that goes through a faulty pass is wrong at every stage before it alike"


def with_own_run(options: RunOptions, run: Callable[..., Any] | CommandLike | None) -> RunOptions:
    if run is None:
        return options
    if callable(run) or (isinstance(run, str) and _FUNCTION.fullmatch(run)):
        function = to_function(run, "function for --run")
        user_run.pickled(function)
        return replace(options, run_function=function)
    words = words_of(run, "command for --run")
    named = {name for word in words for name in user_run.PLACES.findall(word)}
    if lacking := [f"{{{name}}}" for name in ("module", "outputs") if name not in named]:
        raise WorkbenchError(
            f"The command for --run lacks {' and '.join(lacking)}. Write it as 'CMD {{module}} {{inputs}} {{outputs}}'."
        )
    if not shutil.which(words[0]):
        raise WorkbenchError(
            f"The program for --run, {words[0]}, is no executable file, nor on PATH. Check its name."
        )
    return replace(options, run_command=words)


def weighed(triage: Triage) -> Triage:
    """Without expected outputs, the user's run of the input is all that says what is right."""
    job, finding = triage.job, triage.finding
    reference = next((check for check in triage.checks if check.executor), None)
    if not reference or reference.executor != user_run.NAME or job.checks.expect is not None:
        return triage
    advice = "Give the right outputs with --expect, or let --run use another build, back end or simulator."
    if finding.verdict in ("ok", "miscompile", "precision") and (shared := _shared_program(job)):
        finding = replace(
            finding,
            verdict="inconclusive",
            summary=f"Only your --run could run the input, and it uses {shared}, the build that is being judged. "
            f"{_TRAP}.",
            culprit=None,
            suspects=changed_between(triage.trace, 0, len(triage.trace.stages) - 1),
            next_step=advice,
        )
    else:
        doubt = f"Only your --run says what is right, so it must not use the passes that are being judged. {_TRAP}."
        finding = replace(finding, unchecked=(*finding.unchecked, doubt))
    return replace(triage, finding=finding)


def _shared_program(job: Job) -> str | None:
    """A program that `--run` names, and that is of the build which made the stages."""

    def build(word: str) -> str | None:
        path = shutil.which(word)
        return path and os.path.realpath(opt_beside(path) or path)

    judged = [job.toolchain.opt, *(job.input.command[:1] if isinstance(job.input, CommandInput) else ())]
    builds = {build(word) for word in judged if word} - {None}
    words = (part for word in job.checks.run.run_command for part in re.split(r"[\s;|&()]+", word) if part)
    return next((os.path.basename(word) for word in words if build(word) in builds), None)

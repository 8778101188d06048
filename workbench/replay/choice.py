"""Decides what a replay runs on: what the user passes, then what a trusted bundle names, then the default."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import replace
from typing import TypedDict, Unpack

from workbench.errors import WorkbenchError, did_you_mean
from workbench.localize.job.commands import CommandLike, command_input, reading_toolchain, words_of
from workbench.localize.job.jobs import PathLike, make_checks, toolchain_spec
from workbench.localize.model import Checks, Job, Triage
from workbench.localize.oracle.inputs import GIVEN
from workbench.replay.bundle import as_recorded
from workbench.replay.distrust import withheld
from workbench.toolchain.model import ToolchainSpec
from workbench.toolchain.warm import DEFAULT_PACKAGE
from workbench.trace.command import CommandInput

_TOOLCHAIN = ("opt", "bindings", "python")


class Choices(TypedDict, total=False):
    """The keywords of `Case.replay` and `Case.reduce`. All but `trust` are as in `wb.triage`."""

    #: A whole command, or only the program to put in place of the recorded command's.
    command: CommandLike | None
    opt: PathLike | Sequence[PathLike] | None
    opt_args: Sequence[str]
    bindings: str | None
    python: PathLike | None
    setup: str | None
    shared_libs: Sequence[PathLike]
    timeout: float | None
    trust: bool


def choose_job(saved: Triage, **choices: Unpack[Choices]) -> tuple[Job, tuple[str, ...]]:
    """The job that does `saved` again, and sentences on what the bundle names and the job leaves out."""
    for name in choices:
        if name not in Choices.__annotations__:
            raise WorkbenchError(f"There is no option {name!r}.{did_you_mean(name, Choices.__annotations__)}")
    job = as_recorded(saved) if choices.get("trust") else saved.job
    spec, run, limits = _toolchain(job.toolchain, choices), job.checks.run, job.limits
    own = make_checks({"shared_libs": choices.get("shared_libs", ()), "timeout": choices.get("timeout")}).run
    if choices.get("timeout") is not None:
        limits = replace(limits, seconds=own.limits.seconds)
        run = replace(run, limits=replace(run.limits, seconds=limits.seconds))
    run = replace(run, shared_libs=own.shared_libs or run.shared_libs)
    checks = replace(_exposing(saved, job.checks), run=run, cache=False, why=False)
    job = _with_command(replace(job, toolchain=spec, limits=limits, checks=checks), choices)
    return job, _left_out(saved, job, choices)


def _with_command(job: Job, choices: Choices) -> Job:
    given, chosen = job.input, choices.get("command")
    if not isinstance(given, CommandInput):
        if chosen is not None:
            raise WorkbenchError("The bundle holds no command. Name another build with --opt or --bindings.")
        return job
    if chosen is None:
        program = [_on_this_machine(word) or word for word in given.command[:1]]
        return replace(job, input=replace(given, command=(*program, *given.command[1:]), apart=True))
    if len(words := words_of(chosen)) != 1:
        given = command_input(words, given.run)
        job = replace(job, checks=replace(job.checks, run=replace(job.checks.run, trusted=True)))
    elif given.command:
        given = replace(given, command=(*words, *given.command[1:]), apart=True)
    else:
        raise WorkbenchError(
            f"{words[0]} would get the bundle's arguments. Add --trust, or give a whole command."
        )
    named = job.toolchain if any(map(choices.get, _TOOLCHAIN)) else ToolchainSpec()
    return replace(job, input=given, toolchain=reading_toolchain(given, named))


def names_toolchain(choices: Choices) -> bool:
    return any(map(choices.get, ("command", *_TOOLCHAIN)))


def withholds_toolchain(saved: Triage, choices: Choices) -> bool:
    """Whether the default toolchain stands in for the one that the bundle names."""
    if not saved.recorded or saved.job.checks.run.trusted or choices.get("trust") or names_toolchain(choices):
        return False
    named = saved.recorded.job.toolchain
    return bool(named.opt or named.later or named.python or named.bindings not in (None, DEFAULT_PACKAGE))


def _toolchain(known: ToolchainSpec, choices: Choices) -> ToolchainSpec:
    if not names_toolchain(choices):
        known = replace(known, opt=_on_this_machine(known.opt))
        arguments = tuple(choices.get("opt_args", ())) or known.opt_args
        return replace(known, opt_args=arguments, setup=choices.get("setup") or known.setup)
    spec = toolchain_spec(
        opt=choices.get("opt"),
        opt_args=choices.get("opt_args", ()),
        bindings=choices.get("bindings"),
        python=choices.get("python"),
    )
    return replace(
        spec,
        opt_args=spec.opt_args or (known.opt_args if spec.opt else ()),
        setup=choices.get("setup") or known.setup,
        allow_unregistered=known.allow_unregistered,
        verify_each=known.verify_each,
        threads=known.threads,
    )


def _on_this_machine(opt: str | None) -> str | None:
    """A build folder is rarely the same on two machines, but its binary may be on PATH."""
    return opt if not opt or shutil.which(opt) else shutil.which(os.path.basename(opt)) or opt


def _exposing(saved: Triage, checks: Checks) -> Checks:
    """`checks` with the very inputs on which a stage was seen to be wrong, if those were generated."""
    if saved.input_set in ("", GIVEN) or saved.trace.failed or all(c.mark != "wrong" for c in saved.checks):
        return checks
    if saved.beside:
        return replace(checks, entry=saved.entry, inputs=saved.inputs, expect=None)
    # Given inputs that show nothing are followed by generated ones, to which given outputs do not belong.
    belongs = callable(checks.expect) or (
        checks.inputs is not None
        and all(hasattr(array, "tobytes") for array in checks.inputs)
        and [array.tobytes() for array in checks.inputs] == [array.tobytes() for array in saved.inputs]
    )
    return replace(
        checks,
        entry=checks.entry or (None if checks.script else saved.entry),
        inputs=saved.inputs,
        expect=checks.expect if belongs else None,
    )


def _left_out(saved: Triage, job: Job, choices: Choices) -> tuple[str, ...]:
    if not saved.recorded or job.checks.run.trusted or isinstance(job.input, CommandInput):
        return ()
    named, sentences = saved.recorded.job.toolchain, []
    if withholds_toolchain(saved, choices):
        parts = [("--opt", named.opt), ("--bindings", named.bindings), ("--python", named.python)]
        flags = " ".join(f"{flag} {value}" for flag, value in parts if value)
        sentences.append(
            f"The bundle was made with {saved.trace.toolchain}, but this ran on the default toolchain. "
            f"To use the recorded one, pass {flags}, or --trust."
        )
    unused = {
        "opt_args": ("extra arguments", "--opt-arg", named.opt_args),
        "setup": ("set-up hook", "--setup", [named.setup or ""]),
        "shared_libs": ("libraries", "--shared-lib", saved.recorded.job.checks.run.shared_libs),
    }
    for field in withheld(saved.recorded.job, job):
        if field in unused:
            what, flag, values = unused[field]
            sentences.append(f"Left out: the bundle's {what} {' '.join(values)}. Pass {flag}, or --trust.")
        elif field not in _TOOLCHAIN:
            sentences.append(f"Left out: the bundle's {field}, which can name files or code. Pass --trust.")
    return tuple(sentences)

"""Expands a pipeline to single passes, and explains one that the toolchain rejects."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from workbench.errors import InvalidPipeline, did_you_mean
from workbench.toolchain.base import PipelineRejected, Toolchain
from workbench.toolchain.model import Pass
from workbench.toolchain.pipeline.syntax import IMPLICIT, parse_printed, print_pipeline, split_options

MAX_PASSES = 20_000
_RESTRICTED = re.compile(r"restricted to '([\w.]+)'")


def expand(toolchain: Toolchain, passes: Sequence[Pass]) -> tuple[tuple[Pass, ...], tuple[Pass, ...]]:
    """The passes as written, each with its real anchor, and the single passes that they stand for.

    Raises InvalidPipeline if one cannot run.
    """
    if len(passes) > MAX_PASSES:
        raise InvalidPipeline(f"The pipeline has more passes than the limit of {MAX_PASSES}. Split it.")
    anchored = {step: replace(step, anchor=()) if step.anchor == IMPLICIT else step for step in passes}
    try:
        printed = _spell_out(toolchain, anchored.values())
    except PipelineRejected:
        anchored = {step: _anchored(toolchain, step, passes.index(step) + 1) for step in anchored}
        printed = _spell_out(toolchain, anchored.values())
    # A registered pipeline never prints under its own name.
    single = {step.name for step in printed}
    parts = {
        step: [step] if step.kind != "native" or step.name in single else _parts(toolchain, step)
        for step in anchored.values()
    }
    written = tuple(anchored[step] for step in passes)
    return written, tuple(part for step in written for part in parts[step])


def _parts(toolchain: Toolchain, pipeline: Pass) -> list[Pass]:
    """The passes of a registered pipeline, with only those options that are not the default."""
    try:
        parts = _spell_out(toolchain, [pipeline])
        bare = _spell_out(toolchain, [replace(part, options="") for part in parts])
    except (PipelineRejected, InvalidPipeline) as rejection:
        raise InvalidPipeline(
            f"{pipeline.name} holds a pass that cannot be run by itself: {_first_line(rejection)}. "
            "Register that pass, or triage the log of --mlir-print-ir-after-all."
        ) from None
    defaults = {part.name: split_options(part.options) for part in bare}
    return [
        replace(
            part, options=" ".join(o for o in split_options(part.options) if o not in defaults[part.name])
        )
        for part in parts
    ]


def _spell_out(toolchain: Toolchain, passes: Iterable[Pass]) -> tuple[Pass, ...]:
    native = [step for step in passes if step.kind == "native"]
    return parse_printed(toolchain.spell_out(print_pipeline(native))) if native else ()


def _anchored(toolchain: Toolchain, step: Pass, number: int) -> Pass:
    attempt = replace(step, anchor=()) if step.anchor == IMPLICIT else step
    try:
        _spell_out(toolchain, [attempt])
    except PipelineRejected as rejection:
        wanted = _RESTRICTED.search(str(rejection))
        if wanted and step.anchor == IMPLICIT:
            return _anchored(toolchain, replace(step, anchor=(wanted[1],)), number)
        raise InvalidPipeline(
            f"Pass {number} of the pipeline: {_explain(toolchain, attempt, rejection)}"
        ) from None
    return attempt


def _explain(toolchain: Toolchain, step: Pass, rejection: PipelineRejected) -> str:
    message = str(rejection)
    if "does not refer to a registered pass" in message:
        advice = did_you_mean(step.name, toolchain.pass_names())
        own = (
            "If a plugin has it, add --opt-arg=--load-pass-plugin=FILE."
            if toolchain.info.kind == "opt"
            else "If it is your own, choose your compiler with --opt or --bindings."
        )
        return f"{toolchain.info} has no pass {step.name!r}.{advice} {own}"
    if wanted := _RESTRICTED.search(message):
        right = replace(step, anchor=() if wanted[1] == "builtin.module" else (wanted[1],))
        here = step.anchor[-1] if step.anchor else "builtin.module"
        return f"{step.name} runs on {wanted[1]}, not on {here}. Write builtin.module({right})."
    if option := re.search(r"no such option (\S+)", message):
        known = _option_names(toolchain, step)
        advice = did_you_mean(option[1], known) or (
            f" It has {', '.join(known)}." if known else " Remove it."
        )
        return f"{step.name} has no option {option[1]!r}.{advice}"
    return f"{step} is not accepted: {_first_line(rejection)}. Check the values of its options."


def _option_names(toolchain: Toolchain, step: Pass) -> list[str]:
    """The options that MLIR prints for the pass. It leaves out lists that are empty."""
    bare = replace(step, options="")
    try:
        parts = _spell_out(toolchain, [bare])
    except PipelineRejected:
        return []
    return [
        o.partition("=")[0] for part in parts if part.name == step.name for o in split_options(part.options)
    ]


def _first_line(rejection: Exception) -> str:
    return str(rejection).strip().lstrip(": ").partition("\n")[0].rstrip(".!")

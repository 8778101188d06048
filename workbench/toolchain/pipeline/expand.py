"""Expands a pipeline to single passes, and explains one that the toolchain rejects."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, groupby
from typing import NamedTuple

from workbench.errors import InvalidPipeline, did_you_mean
from workbench.toolchain.base import PipelineRejected, Toolchain
from workbench.toolchain.model import Pass
from workbench.toolchain.pipeline.syntax import IMPLICIT, parse_printed, print_pipeline, split_options

MAX_PASSES = 20_000
_WORD = re.compile(r"[\w.$-]+")
_RESTRICTED = re.compile(r"restricted to '([\w.]+)'")


class Expanded(NamedTuple):
    #: The passes as written, each with its real anchor.
    written: tuple[Pass, ...]
    #: The single passes that they stand for.
    flat: tuple[Pass, ...]
    #: The registered pipelines that stay whole in `flat`, since they hold a pass that cannot run by itself.
    unsplit: tuple[Pass, ...]


def expand(toolchain: Toolchain, passes: Sequence[Pass]) -> Expanded:
    """Raises InvalidPipeline if a pass cannot run."""
    if len(passes) > MAX_PASSES:
        raise InvalidPipeline(f"The pipeline has more passes than the limit of {MAX_PASSES}. Split it.")
    anchored = {step: replace(step, anchor=()) if step.anchor == IMPLICIT else step for step in passes}
    try:
        printed = _spell_out(toolchain, anchored.values())
    except PipelineRejected:
        anchored = {step: _anchored(toolchain, step, passes.index(step) + 1) for step in anchored}
        printed = _spell_out(toolchain, anchored.values())
    # A registered pipeline never prints under its own name.
    single = set(_WORD.findall(printed))
    parts = {
        step: [step] if step.kind != "native" or step.name in single else _parts(toolchain, step)
        for step in anchored.values()
    }
    written = tuple(anchored[step] for step in passes)
    flat = [[step] if (own := parts[step]) is None else own for step in written]
    return Expanded(written, tuple(chain(*flat)), tuple(step for step in parts if parts[step] is None))


def _parts(toolchain: Toolchain, pipeline: Pass) -> list[Pass] | None:
    """The passes of a registered pipeline, with only those options that are not the default."""
    try:
        printed = parse_printed(_spell_out(toolchain, [pipeline]))
        parts = [replace(part, segment=pipeline.segment) for part in printed]
        bare = parse_printed(_spell_out(toolchain, [replace(part, options="") for part in parts]))
    except (PipelineRejected, InvalidPipeline):
        return None
    defaults = {part.name: split_options(part.options) for part in bare}
    parts = [
        replace(
            part,
            options=" ".join(o for o in split_options(part.options) if o not in defaults.get(part.name, ())),
        )
        for part in parts
    ]
    try:
        _spell_out(toolchain, parts)
    except PipelineRejected:  # MLIR cannot read every option as it prints it.
        return None
    return parts


def _spell_out(toolchain: Toolchain, passes: Iterable[Pass]) -> str:
    native = [step for step in passes if step.kind == "native"]
    return "\n".join(
        part.spell_out(print_pipeline(list(steps))) for part, steps in groupby(native, toolchain.part)
    )


def _anchored(toolchain: Toolchain, step: Pass, number: int) -> Pass:
    attempt = replace(step, anchor=()) if step.anchor == IMPLICIT else step
    try:
        _spell_out(toolchain, [attempt])
    except PipelineRejected as rejection:
        wanted = _RESTRICTED.search(str(rejection))
        if wanted and step.anchor == IMPLICIT:
            return _anchored(toolchain, replace(step, anchor=(wanted[1],)), number)
        raise InvalidPipeline(
            f"Pass {number} of the pipeline: {_explain(toolchain.part(step), attempt, rejection)}"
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
        parts = parse_printed(_spell_out(toolchain, [bare]))
    except (PipelineRejected, InvalidPipeline):
        return []
    return [
        o.partition("=")[0] for part in parts if part.name == step.name for o in split_options(part.options)
    ]


def _first_line(rejection: Exception) -> str:
    return str(rejection).strip().lstrip(": ").partition("\n")[0].rstrip(".!")

"""Passes on an interface, such as "any function". MLIR says that they are misplaced only when they run."""

import re
from collections.abc import Sequence
from dataclasses import replace

from workbench.errors import InvalidPipeline, UnreadableModule
from workbench.monitor import Monitor
from workbench.toolchain.base import Toolchain
from workbench.toolchain.model import Limits, Pass, Source
from workbench.toolchain.pipeline.expand import expand
from workbench.toolchain.pipeline.syntax import IMPLICIT

_COMPLAINT = re.compile(r"unable to schedule pass|trying to schedule a pass on an unsupported operation")
_FUNCTION = ("func.func",)
_PROBE = Source("func.func @probe() {\n  return\n}\n")


def is_misplaced(message: str) -> bool:
    return bool(_COMPLAINT.search(message))


def place_passes(
    toolchain: Toolchain, passes: Sequence[Pass], limits: Limits, monitor: Monitor
) -> list[Pass]:
    """Nest such a pass in functions if the user gave it no anchor. Raises InvalidPipeline for a wrong one."""

    def fits(step: Pass) -> bool:
        try:
            outcome = toolchain.apply(_PROBE, expand(toolchain, [step])[0], limits, monitor)
        except UnreadableModule as error:
            return not is_misplaced(str(error))
        return not any(is_misplaced(diagnostic.message) for diagnostic in outcome.diagnostics)

    def placed(step: Pass) -> Pass:
        if step.kind != "native" or fits(step):
            return step
        other = replace(step, anchor=() if step.anchor == _FUNCTION else _FUNCTION)
        if step.anchor == IMPLICIT and fits(other):
            return other
        here = step.anchor[-1] if step.anchor not in ((), IMPLICIT) else "builtin.module"
        advice = (
            f"Write builtin.module({other})." if fits(other) else "Nest it in the op that it is meant for."
        )
        raise InvalidPipeline(
            f"Pass {passes.index(step) + 1} of the pipeline: {step.name} cannot run on {here}. {advice}"
        )

    found = {step: placed(step) for step in dict.fromkeys(passes)}
    return [found[step] for step in passes]

"""Gets the custom form, and the verifier's errors, of modules that are known in generic form."""

from collections.abc import Mapping

from workbench.ir.constants import INLINE_PREFIX
from workbench.ir.locations import labels
from workbench.ir.relabel import relabel
from workbench.toolchain.model import Diagnostic
from workbench.toolchain.opt.run import Runner
from workbench.toolchain.printed import read_diagnostics


def custom_forms(runner: Runner, generics: Mapping[int, str]) -> dict[int, str]:
    """By stage, the custom form with labels. One run does them all; a stage that it cannot read is absent."""
    labelled = {stage: relabel(generic, stage) for stage, generic in generics.items()}
    modules = runner.reprint(labelled.values())[0] if labelled else []
    found = {op.stage: module for module in modules for op in labels(module[module.rfind(" loc(") :])}
    for stage, text in labelled.items():
        # An op may insist on data that is inline.
        if stage not in found and INLINE_PREFIX in text:
            for module in runner.reprint([runner.constants.restore(text)])[0]:
                found[stage] = module
    return found


def verify(runner: Runner, generic: str, stage: int) -> tuple[str | None, tuple[Diagnostic, ...]]:
    """The custom form of a valid module, or the verifier's errors, which name the ops of `stage`.

    Neither for IR that is too broken to be parsed.
    """
    modules, output = runner.reprint([runner.constants.restore(relabel(generic, stage))])
    return next(iter(modules), None), tuple(error for error in read_diagnostics(output)[0] if error.op)

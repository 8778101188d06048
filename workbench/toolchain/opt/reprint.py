"""Gets the custom form, and the verifier's errors, of modules that are known in generic form."""

import re
from collections.abc import Mapping

from workbench.ir.constants import INLINE_PREFIX
from workbench.ir.locations import LABEL_PREFIX
from workbench.ir.relabel import relabel
from workbench.toolchain.live_module import OWN_WORK_SECONDS
from workbench.toolchain.model import Diagnostic, Limits
from workbench.toolchain.opt.run import PRINT_FLAGS, Runner
from workbench.toolchain.printed import read_diagnostics
from workbench.toolchain.process import ProcessDied, run_program

_MODULE = re.compile(
    rf'^(?:module|"builtin).*\n(?:(?!\}}).*\n)*?\}}.* loc\("{LABEL_PREFIX}(\d+)":0:0\)\n', re.M
)


def custom_forms(runner: Runner, generics: Mapping[int, str]) -> dict[int, str]:
    """By stage, the custom form with labels. One run does them all; a stage that it cannot read is absent."""
    labelled = {stage: relabel(generic, stage) for stage, generic in generics.items()}
    found = _reprint(runner, "// -----\n".join(labelled.values()))[0] if labelled else {}
    for stage, text in labelled.items():
        # An op may insist on data that is inline.
        if stage not in found and INLINE_PREFIX in text:
            found |= _reprint(runner, runner.constants.restore(text))[0]
    return found


def verify(runner: Runner, generic: str, stage: int) -> tuple[str | None, tuple[Diagnostic, ...]]:
    """The custom form of a valid module, or the verifier's errors, which name the ops of `stage`.

    Neither for IR that is too broken to be parsed.
    """
    forms, output = _reprint(runner, runner.constants.restore(relabel(generic, stage)))
    return forms.get(stage), tuple(error for error in read_diagnostics(output)[0] if error.op)


def _reprint(runner: Runner, text: str) -> tuple[dict[int, str], str]:
    argv = [*runner.binary.argv, "--split-input-file", *PRINT_FLAGS]
    argv += runner.binary.known("--mlir-disable-threading")
    try:
        done = run_program(
            argv, Limits(OWN_WORK_SECONDS, runner.limits.memory_mb), runner.monitor, text.encode()
        )
    except ProcessDied:
        return {}, ""
    printed = runner.constants.extract(done.stdout.decode(errors="replace"))
    return {int(module[1]): module[0] for module in _MODULE.finditer(printed)}, done.stderr

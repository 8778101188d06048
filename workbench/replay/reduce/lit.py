"""A triage as a lit test that needs only the opt binary. It fails until the fault is mended."""

import os
import shlex

import numpy as np

from workbench.execute.outputs import named_outputs
from workbench.ir.attributes import Array
from workbench.localize.model import Triage
from workbench.localize.why.explain import TOPIC
from workbench.toolchain.pipeline.syntax import print_pipeline

_WRONG = "// WRONG: "
_MAX_ELEMENTS = 64


def lit_obstacle(triage: Triage) -> str | None:
    """Why an opt binary alone cannot show the failure, as a clause."""
    if step := next((step for step in triage.trace.passes if step.kind != "native"), None):
        return f"{step.name} is not built into the compiler"
    if len({triage.job.toolchain.part(step) for step in triage.trace.passes}) > 1 or triage.trace.dumped:
        return "its passes do not run by themselves in one tool"
    if not triage.trace.failed and not triage.trace.passes:
        return "the fault is in the input, and shows only when that runs"
    return None


def lit_test(triage: Triage) -> str:
    """With an obstacle, it is the module with its story, and no RUN line."""
    obstacle = lit_obstacle(triage)
    first = triage.trace.stages[0].ir
    assert first
    story = [triage.finding.summary, f"Seen with {triage.trace.toolchain}."]
    story += [note.text for note in triage.notes if note.topic == TOPIC]
    commands, wrong = ([], []) if obstacle else _commands(triage)
    if obstacle:
        story.append(f"This is no lit test: {obstacle}.")
    if not triage.trace.failed:
        story += _values(triage)
    if wrong:
        story.append(
            "The test fails as long as the pass gives the IR at the end. Put a check of the right IR there."
        )
    # `END.` keeps lit from taking a line of a message, or of the module, for a command.
    head = [*(f"// RUN: {command}" for command in commands), "// END.", ""] if commands else []
    comments = [f"// {line}".replace("RUN:", "RUN") for text in story for line in text.splitlines()]
    return "\n".join([*head, *comments, "", first.source().rstrip(), *[""] * bool(wrong), *wrong, ""])


def _commands(triage: Triage) -> tuple[list[str], list[str]]:
    spec, info = triage.job.toolchain.part(next(iter(triage.trace.passes), None)), triage.trace.toolchain
    name = (
        os.path.basename(spec.opt or "") if triage.job.toolchain.later else info.name * (info.kind == "opt")
    )
    words = [name or "mlir-opt", *spec.opt_args]
    tool = " ".join(map(_quoted, words + ["--allow-unregistered-dialect"] * spec.allow_unregistered))
    run = f"{tool} %s --pass-pipeline={_quoted(print_pipeline(triage.trace.passes))}"
    last = triage.trace.stages[-1].ir
    if triage.trace.failed or not last:
        return [run], []
    commands = [
        f"{run} -o %t.now",
        f"sed -n 's|^{_WRONG}||p' %s | {tool} -o %t.wrong",
        "! diff %t.wrong %t.now",
    ]
    return commands, [_WRONG + line for line in last.source().splitlines() if line.strip()]


def _quoted(word: str) -> str:
    return shlex.quote(" ".join(word.splitlines())).replace("%", "%%")


def _values(triage: Triage) -> list[str]:
    run = next((check.run for check in triage.checks if check.mark == "wrong"), None)
    lines = [f"argument {index} is {_shown(array)}" for index, array in enumerate(triage.inputs)]
    outputs = named_outputs(run) if run else {}
    for name in (mismatch.output for mismatch in triage.finding.mismatches):
        if name in outputs and name in triage.expected:
            lines.append(
                f"{name} should end as {_shown(triage.expected[name])}, and is {_shown(outputs[name])}"
            )
    return [f"A run of @{triage.entry}:", *(f"  {line}" for line in lines)] if lines else []


def _shown(array: Array) -> str:
    return " ".join(
        np.array2string(array, separator=", ", threshold=_MAX_ELEMENTS, floatmode="unique").split()
    )

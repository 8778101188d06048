"""Reads from a log how a pass failed, and at which op."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace

from workbench.errors import WorkbenchError
from workbench.ir.locations import OpRef
from workbench.ir.relabel import without_locations
from workbench.ir.snapshot import Snapshot
from workbench.toolchain.inputs.source import is_verifier_error
from workbench.toolchain.model import Diagnostic, Pass, Status
from workbench.toolchain.pipeline.syntax import parse_flags
from workbench.trace.dumps.snapshots import Reader

_CRASH = re.compile(
    r"PLEASE submit a bug report|Please report issues to|^Stack dump|Assertion [`'].*' failed|^Assertion failed: "
    r"|^LLVM ERROR: |^UNREACHABLE executed|Segmentation fault|Aborted +\(core dumped\)|ERROR: AddressSanitizer",
    re.M,
)
_IN_A_PASS = re.compile(r"runOnOperation|OpToOpPassAdaptor|PassManager(?:::|\d+)run")
_ARGUMENTS = re.compile(r"Program arguments: (.*)")
_SHOWN_OP = re.compile(r'see current operation:\s*(?:%[^="\n]*= )?(".*)')
_LOCAL_NAME = re.compile(r"[%^][\w$.#-]+")


def crash_ending(output: str) -> str | None:
    """How the process ended, if this output tells of a crash."""
    if not _CRASH.search(output):
        return None
    cause = re.search(
        r"Assertion [`'].*' failed|Assertion failed: .*|LLVM ERROR: .*|AddressSanitizer: [\w-]+", output
    )
    return f"crashed ({cause[0][:300]})" if cause else "crashed"


def pass_after(done: Sequence[Pass], output: str) -> Pass | None:
    """The pass that crashed before its dump. None unless a stack dump shows that it was in a pass."""
    if not _IN_A_PASS.search(output):
        return None
    command = _ARGUMENTS.search(output)
    dumps_all = command and "print-ir-after-all" in command[1] and "print-ir-after-change" not in command[1]
    try:
        planned = parse_flags(shlex.split(command[1]), None) if command and dumps_all else ()
    except (WorkbenchError, ValueError):
        planned = ()
    names = [step.name for step in done]
    # After a nested pass, another function may be the one that crashed, in a pass that this one has had.
    if (
        len(planned) > len(done)
        and [step.name for step in planned[: len(done)]] == names
        and not done[-1].anchor
    ):
        return replace(planned[len(done)], anchor=())
    return Pass(f"(a pass after {names[-1]})")


def failure_status(
    diagnostics: Sequence[Diagnostic], dump: str | None, ir: Snapshot | None, reader: Reader
) -> Status:
    """A log says "Failed" for a pass and for the verifier alike. But MLIR prints invalid IR in generic form."""
    error = next((d for d in diagnostics if d.severity == "error"), None)
    if dump and not dump.startswith('"'):
        return "pass-failure"
    if error and (not is_verifier_error(error) or error.message.startswith("failed to legalize")):
        return "pass-failure"
    try:
        if ir:
            return "pass-failure" if reader.read(ir.text).status == "ok" else "verifier"
    except WorkbenchError:
        pass
    return "verifier" if error else "pass-failure"


def with_op(diagnostic: Diagnostic, ir: Snapshot, stage: int) -> Diagnostic:
    """The diagnostic with the op that its note shows, if `ir` has exactly one such op."""
    shown = next(filter(None, (_SHOWN_OP.match(note.message) for note in diagnostic.notes)), None)
    if not shown or not ir.tree or not ir.structure:
        return diagnostic
    wanted = without_locations(shown[1])
    name = wanted.split('"')[1]
    lines = without_locations(ir.structure.generic).split("\n")
    heads = {
        op.id: lines[op.line - 1][lines[op.line - 1].find('"') :] for op in ir.tree.ops if op.name == name
    }
    # The note numbers values within the function, and a dump of the module may number them otherwise.
    for form in (str, lambda text: _LOCAL_NAME.sub("%", text)):
        matches = [op for op, head in heads.items() if form(head) == form(wanted)]
        if len(matches) == 1:
            return replace(diagnostic, op=OpRef(stage, matches[0]))
    return replace(diagnostic, op=OpRef(stage, *heads)) if len(heads) == 1 else diagnostic

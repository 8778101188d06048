"""A stage whose IR the user has edited, between the input that it is held against and the passes after it."""

import re
from dataclasses import dataclass, replace
from functools import cache

from workbench.errors import UnreadableModule
from workbench.ir.locations import LABEL_PREFIX
from workbench.ir.snapshot import Snapshot, Structure
from workbench.monitor import Monitor
from workbench.toolchain.base import Toolchain
from workbench.toolchain.choose import open_toolchain
from workbench.toolchain.model import Diagnostic, Limits, Pass, ToolchainSpec
from workbench.trace.inputs import Input, ModuleInput, OnStage
from workbench.trace.model import Stage, Trace

EDIT = Pass("your_edit", kind="edit")
_LABEL = re.compile(rf'(?<="{LABEL_PREFIX})\d+(?=":)')


@dataclass(frozen=True, eq=False)
class EditedInput(Input):
    """Stage 0 is that of `original`, and stage 1 the edit. So the edit is judged as a pass is, on all outputs."""

    original: Trace
    #: The stage of `original` that was edited.
    stage: int
    #: The edited text, and the passes after it.
    rest: ModuleInput

    def toolchain(self, spec: ToolchainSpec) -> Toolchain:
        return open_toolchain(spec)

    def trace(
        self, toolchain: Toolchain | None, limits: Limits, monitor: Monitor, on_stage: OnStage | None = None
    ) -> Trace:
        skipped = (ir for each in self.original.stages[1 : self.stage] for ir in (*each.via, each.ir) if ir)
        via = tuple(dict.fromkeys([*skipped, *self.original.stages[self.stage].via]))
        shifted_module = cache(_shifted_module)

        @cache
        def shifted(stage: Stage) -> Stage:
            ir = stage.ir and shifted_module(stage.ir)
            moved = replace(stage, index=stage.index + 1, ir=ir, diagnostics=_shifted(stage.diagnostics))
            return moved if stage.index else replace(moved, step=EDIT, seconds=None, via=via)

        def joined(rest: Trace) -> Trace:
            refuse_invalid(rest)
            return replace(
                rest,
                stages=(self.original.stages[0], *map(shifted, rest.stages)),
                passes=(EDIT, *rest.passes),
                input_name=self.original.input_name,
                input_lines=self.original.input_lines,
            )

        return joined(
            self.rest.trace(toolchain, limits, monitor, on_stage and (lambda rest: on_stage(joined(rest))))
        )


def refuse_invalid(trace: Trace) -> None:
    """A slip of the user's hand is no finding."""
    first = trace.stages[0]
    if first.status != "ok":
        error = next((each for each in first.diagnostics if each.severity == "error"), None)
        place = (error.position.line, error.position.column) if error and error.position else None
        where = trace.input_name + (f":{place[0]}:{place[1]}" if place else "")
        raise UnreadableModule(f"{where}: {error.message if error else first.ending}", place)


def _shifted_module(ir: Snapshot) -> Snapshot:
    """Its locations name the ops of earlier stages, whose numbers are now one higher."""

    def structure() -> Structure | None:
        found = ir.structure
        return found and replace(
            found, generic=_LABEL.sub(lambda stage: str(int(stage[0]) + 1), found.generic)
        )

    return Snapshot(ir.text, ir.constants, structure)


def _shifted(diagnostics: tuple[Diagnostic, ...]) -> tuple[Diagnostic, ...]:
    return tuple(
        replace(each, op=each.op and replace(each.op, stage=each.op.stage + 1), notes=_shifted(each.notes))
        for each in diagnostics
    )

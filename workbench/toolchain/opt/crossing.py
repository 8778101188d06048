"""Runs a pass that an opt binary cannot: hands the module to the bindings, and takes it back."""

from collections.abc import Callable
from dataclasses import replace

from workbench.errors import UnreadableModule, WorkbenchError
from workbench.ir.locations import OpRef, label
from workbench.ir.relabel import located_text, relabel
from workbench.ir.snapshot import Snapshot
from workbench.toolchain.bindings.toolchain import BindingsToolchain
from workbench.toolchain.model import Outcome, Pass, Source
from workbench.toolchain.opt.stages import Stages


def _generic(ir: Snapshot, stage: int | None) -> str:
    assert ir.structure
    return ir.structure.generic if stage is None else relabel(ir.structure.generic, stage)


def _custom(ir: Snapshot, stage: int | None) -> str:
    tree = ir.tree
    if stage is not None:
        return located_text(ir, lambda op: label(OpRef(stage, op)))
    return located_text(ir, lambda op: tree.ops[op].location if tree else "unknown")


#: The generic form carries any dialect, and the custom form changes less from version to version.
_FORMS: tuple[Callable[[Snapshot, int | None], str], ...] = (_generic, _custom)


def cross(stages: Stages, bindings: BindingsToolchain, step: Pass, stage: int, relocate: bool) -> Outcome:
    """The outcome of `step` on the last stage, as the opt binary prints it."""
    assert stages.last
    number, before = stages.last[:2]
    runner, name, problem = stages.runner, stages.source.name, ""
    for form in _FORMS:
        source = Source(stages.constants.restore(form(before, number if relocate else None)), name)
        try:
            with bindings.live(stages.constants, runner.limits, runner.monitor) as module:
                if invalid := module.load(source):
                    raise UnreadableModule(invalid.diagnostics[0].message)
                arrived = module.advance(number, (), relocate=False)
                # The pass must not be blamed for what the journey does.
                if not arrived.ir or _read(stages, form(arrived.ir, None)) != before.text:
                    raise UnreadableModule("it comes back changed even when no pass runs")
                outcome = module.advance(stage, [step], relocate)
        except UnreadableModule as error:
            problem = str(error).partition("\n")[0]
            continue
        if outcome.status != "ok":
            return outcome
        assert outcome.ir
        if outcome.ir is arrived.ir:
            return replace(outcome, ir=before)
        return replace(outcome, ir=_take_back(stages, outcome.ir, form, step, stage))
    raise WorkbenchError(
        f"{step} runs in {bindings.info}, but the module before it cannot cross there from {stages.toolchain} "
        f"and back: {problem}\nName bindings of the same build as the binary, with --bindings and --python."
    )


def _read(stages: Stages, text: str) -> str | None:
    trial = Stages(stages.runner, Source("", stages.source.name), stages.toolchain)
    trial.without_data.update(stages.constants.missing(text))
    outcome = next(trial.advance(stages.constants.restore(text), 0, (), relocate=True))
    return outcome.ir.text if outcome.ir and outcome.status == "ok" else None


def _take_back(
    stages: Stages, ir: Snapshot, first: Callable[[Snapshot, int | None], str], step: Pass, stage: int
) -> Snapshot | None:
    for form in dict.fromkeys((first, *_FORMS)):
        try:
            back = next(stages.advance(stages.constants.restore(form(ir, None)), stage, (), relocate=True))
        except UnreadableModule as error:
            problem = str(error).partition("\n")[0]
            continue
        if back.status == "ok":
            return back.ir
        problem = back.diagnostics[0].message
    raise WorkbenchError(
        f"{stages.toolchain} cannot read the module that {step} made, though it is valid in the bindings: "
        f"{problem}\nName bindings of the same build as the binary, with --bindings and --python."
    )

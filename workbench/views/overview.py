"""What the viewer shows of a triage at once, and of a stage when it is selected. See static/types.d.ts."""

import shlex
from collections.abc import Sequence
from dataclasses import asdict

from workbench.execute.built_in import Interpreter, Jit
from workbench.execute.model import Run
from workbench.ir.locations import OpRef
from workbench.localize.explain.shapes.model import Shape, ShapeExplanation
from workbench.localize.model import Finding, Note, StageCheck, Triage
from workbench.toolchain.model import Diagnostic, Pass
from workbench.toolchain.pipeline.syntax import print_pipeline
from workbench.toolchain.warm import DEFAULT_PACKAGE
from workbench.trace.command import CommandInput
from workbench.trace.model import Stage, Trace
from workbench.trace.phases import phases_of
from workbench.version import __version__
from workbench.views.wire import Json, real

_ECHO = "see current operation"
_MOST_DIAGNOSTICS = 500
_EXECUTORS = {each.name: each.title for each in (Interpreter, Jit)}
_LONGEST_TEXT = 20_000


def text_owners(trace: Trace) -> list[int | None]:
    """For each stage, the first of the unbroken row of stages that share its module. None if it has none."""
    owners: list[int | None] = []
    for stage in trace.stages:
        repeats = owners and stage.ir is trace.stages[stage.index - 1].ir
        owners.append(None if stage.ir is None else owners[-1] if repeats else stage.index)
    return owners


def opening_stage(triage: Triage) -> int:
    """The stage to show first: the culprit, else the first suspect, else the first that has IR."""
    finding = triage.finding
    readable = (stage.index for stage in triage.trace.stages if stage.ir)
    return finding.culprit.stage if finding.culprit else next(iter(finding.suspects), next(readable, 0))


def overview(trace: Trace, triage: Triage | None) -> Json:
    """`triage` is None while the stages are still coming."""
    checks = triage.checks if triage else [_unjudged(stage) for stage in trace.stages]
    notes = [*(Note("trace", text) for text in trace.notes), *(triage.notes if triage else ())]
    return {
        "finding": triage and _finding(triage.finding),
        "stages": [
            _row(*row, checks)
            for row in zip(trace.stages, text_owners(trace), phases_of(trace.stages), strict=True)
        ],
        "planned": len(trace.passes),
        "notes": [asdict(note) for note in notes],
        "about": _facts(triage) if triage else [],
        "commands": _commands(triage) if triage else [],
    }


def _unjudged(stage: Stage) -> StageCheck:
    if stage.status != "ok":
        return StageCheck("failed")
    return StageCheck("input" if stage.index == 0 else "not run" if stage.changed else "unchanged")


def _row(stage: Stage, owner: int | None, phase: str, checks: Sequence[StageCheck]) -> Json:
    check = checks[stage.index]
    return {
        "name": stage.name,
        "pass": str(stage.step or ""),
        "symbol": stage.symbol,
        "holder": stage.holder,
        "phase": phase,
        "mark": check.mark,
        "detail": check.detail or stage.ending,
        "changed": stage.changed,
        "seconds": stage.seconds,
        "error": real(check.error),
        "text": owner,
        "ran": next((at for at in (stage.index, owner) if at is not None and checks[at].run), None),
        "diagnostics": len(stage.diagnostics),
    }


def _finding(finding: Finding) -> Json:
    return {
        "verdict": finding.verdict,
        "summary": finding.summary,
        "culprit": finding.culprit and finding.culprit.stage,
        "suspects": finding.suspects,
        "places": [
            {
                "role": place.role,
                "stage": place.ref.stage,
                "op": place.ref.op,
                "name": place.name,
                "line": place.line,
                "source": place.source and str(place.source),
                "origin": place.origin and str(place.origin),
                "code": place.code,
                "inferred": place.inferred,
            }
            for place in finding.places
        ],
        "evidence": evidence(finding),
        "unchecked": finding.unchecked,
        "nextStep": finding.next_step,
        "shapes": finding.shapes and _shapes(finding.shapes),
    }


def _shapes(shapes: ShapeExplanation) -> Json:
    def sizes(shape: Shape) -> list[str]:
        return ["?" if size is None else str(size) for size in shape]

    checks = [
        {"subject": each.subject, "because": each.because, "atLeast": each.at_least, "wrong": each.wrong}
        | {"expected": sizes(each.expected), "actual": sizes(each.actual)}
        for each in shapes.checks
    ]
    operands = [
        {
            "name": each.name,
            "type": each.type,
            "definedBy": each.defined_by,
            "line": each.line,
            "change": each.change,
        }
        for each in shapes.operands
    ]
    return {"stage": shapes.ref.stage, "checks": checks, "operands": operands}


def evidence(finding: Finding) -> list[str]:
    mismatches = (each.description for each in finding.mismatches)
    shapes = (check.sentence() for check in finding.shapes.checks) if finding.shapes else ()
    return list(dict.fromkeys([*mismatches, *shapes, *finding.evidence]))


def about(triage: Triage) -> list[tuple[str, str]]:
    """Labelled facts: what was run, with what, and how to do it again."""
    return [*_facts(triage), *_commands(triage)]


def _facts(triage: Triage) -> list[tuple[str, str]]:
    trace = triage.trace
    inputs = ", ".join(f"{array.dtype.name}{list(array.shape) or ''}" for array in triage.inputs)
    facts = {
        "Input": trace.input_name,
        "Toolchain": _toolchain(triage),
        "Entry": f"@{triage.entry}" if triage.entry else "",
        "Inputs": inputs and f"{inputs} ({triage.input_set})",
        "Made by": f"mlir-workbench {__version__}",
    }
    return [(label, text) for label, text in facts.items() if text]


def _toolchain(triage: Triage) -> str:
    made = triage.trace.toolchain
    if isinstance(triage.job.input, CommandInput):
        return f"the command {made.name} (MLIR {made.version})"
    return "none; the stages come from a dump log" if made.kind == "log" else str(made)


def _commands(triage: Triage) -> list[tuple[str, str]]:
    commands = {
        "Pipeline": print_pipeline(triage.job.passes if triage.trace.dumped else triage.trace.passes)
        if triage.job.module
        else "",
        "One pass": one_pass_command(triage),
        "Replay": _replay_command(triage),
    }
    return [(label, text) for label, text in commands.items() if text]


def _replay_command(triage: Triage) -> str:
    """A bundle does not choose its own compiler. Trust is for the reader to give, so it is only mentioned."""
    trace, made, has_several = triage.trace, triage.trace.toolchain, bool(triage.job.toolchain.later)
    is_one_build = made.kind != "log" and made.name != DEFAULT_PACKAGE and not has_several
    flags = [f"--{made.kind}", made.name] * is_one_build
    trust = "; its scripted passes need --trust" * any(step.kind != "native" for step in trace.passes)
    trust += "; its command needs --trust" * (has_several or isinstance(triage.job.input, CommandInput))
    return f"{shlex.join(['workbench', 'replay', 'bug.zip', *flags])}  # made by case.save or --save{trust}"


def culprit_pass(triage: Triage) -> Pass | None:
    culprit = triage.finding.culprit
    return triage.trace.stages[culprit.stage].step if culprit else None


def one_pass_command(triage: Triage) -> str:
    """Runs the culprit on `before.mlir` without the workbench. Empty if only Python or a schedule can."""
    step = culprit_pass(triage)
    spec = triage.job.toolchain.part(step)
    if not step or step.kind != "native":
        return ""
    flags = [*spec.opt_args, *["--allow-unregistered-dialect"] * spec.allow_unregistered]
    return shlex.join(
        [spec.opt or "mlir-opt", *flags, f"--pass-pipeline={print_pipeline([step])}", "before.mlir"]
    )


def line_of(trace: Trace, ref: OpRef) -> int | None:
    ir = trace.stages[ref.stage].ir if ref.stage < len(trace.stages) else None
    if not ir or not ir.tree or ref.op >= len(ir.tree.ops):
        return None
    return ir.line(ir.tree.ops[ref.op])


def stage_detail(trace: Trace, index: int, run: Run | None) -> Json:
    stage = trace.stages[index]
    owners = text_owners(trace) if stage.diagnostics else []

    def placed(diagnostic: Diagnostic) -> Json:
        text, line = None, None
        if diagnostic.op and (line := line_of(trace, diagnostic.op)):
            text = owners[diagnostic.op.stage]
        elif index == 0 and stage.status == "verifier" and diagnostic.position:
            text, line = 0, diagnostic.position.line  # Input that is invalid is shown as it was written.
        return {
            "severity": diagnostic.severity,
            "message": _cut(diagnostic.message),
            "text": text,
            "line": line,
            "position": diagnostic.position and str(diagnostic.position),
            # On its line, the op is in sight already.
            "notes": [
                placed(note) for note in diagnostic.notes if not (line and note.message.startswith(_ECHO))
            ],
        }

    shown = sorted(stage.diagnostics, key=lambda each: each.severity != "error")[:_MOST_DIAGNOSTICS]
    if rest := len(stage.diagnostics) - len(shown):
        shown.append(Diagnostic("note", f"{rest} more are in case.stages[{index}].diagnostics."))
    return {
        "diagnostics": [placed(diagnostic) for diagnostic in shown],
        "stderr": stage.stderr,
        "statistics": stage.statistics,
        "run": run and {"outcome": _outcome(run), "printed": _cut(run.printed)},
    }


def _outcome(run: Run) -> str:
    executor = _EXECUTORS.get(run.executor, run.executor)
    if run.status == "ok":
        return f"Ran in {executor}."
    return f"Stopped in {executor}: {run.fault.message if run.fault else run.reason}."


def _cut(text: str) -> str:
    rest = len(text) - _LONGEST_TEXT
    return text if rest <= 0 else f"{text[:_LONGEST_TEXT]} … {rest:,} more characters"

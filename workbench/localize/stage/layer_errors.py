"""How far each layer's output is, in one stage, from what it is in the input."""

import math
from dataclasses import dataclass
from itertools import groupby

from workbench.errors import WorkbenchError
from workbench.execute.arithmetic import allowance, epsilon
from workbench.execute.interpreter import DEFAULT_STEPS
from workbench.execute.jit.tracing import Tracer
from workbench.execute.model import Unsupported
from workbench.execute.recording import Product, Recording, Step, StepRecorder, TooMuchToRecord
from workbench.execute.runner import Runner
from workbench.execute.signature import functions
from workbench.ir.attributes import Array
from workbench.ir.locations import OpRef
from workbench.ir.origin import Origin
from workbench.localize.model import Triage
from workbench.localize.stage.inspect import stage_runner, triage_inputs
from workbench.localize.stage.op_errors import product_error
from workbench.monitor import Monitor
from workbench.trace.lineage import Lineage

#: The input has no other way to run, and a later stage has compiled code.
_INPUT_STEPS, _STAGE_STEPS = 100 * DEFAULT_STEPS, 5 * DEFAULT_STEPS
#: An error that is so many times that of all layers before is pointed out.
_GROWTH = 10
#: An error that is so many times that of all values made from it is one of pairing, as after a fusion.
_VANISHING = 1000


@dataclass(frozen=True)
class LayerError:
    origin: Origin
    #: The largest error, relative to the largest magnitude.
    error: float
    #: The op of the stage that gives the value.
    op: int
    #: Whether it is more than rounding, and many times that of every layer before.
    grows: bool


def layer_errors(triage: Triage, lineage: Lineage, stage: int, monitor: Monitor) -> list[LayerError]:
    """In the order in which the layers run. A layer whose output this stage does not hold is left out."""
    if not lineage.has_origins:
        raise WorkbenchError(
            "The input has no locations that name layers or lines. Export it with debug info."
        )
    with stage_runner(triage, stage, monitor) as runner:
        inputs = triage_inputs(triage, runner)
        old, new = (_recording(triage, runner, each, inputs) for each in (0, stage))
    heirs: dict[int, list[Product]] = {}
    for step in sorted(new.steps.values(), key=lambda step: step.order):
        if root := lineage.root(OpRef(stage, step.op.id)):
            heirs.setdefault(root.ref.op, []).extend(step.products)
    steps = sorted(old.steps.values(), key=lambda step: step.order)
    pairs = _pairs(steps, heirs)
    placed = [
        (step, origin) for step in steps if step in pairs and (origin := lineage.origin(OpRef(0, step.op.id)))
    ]
    rows, worst = [], 0.0
    for _, group in groupby(placed, lambda each: each[1].layer or each[1]):
        *_, (step, origin) = group
        error, heir = pairs[step]
        assert heir.array is not None
        size = math.inf if math.isnan(error) else error
        grows = size > max(_GROWTH * worst, allowance(epsilon(heir.array.dtype)))
        rows.append(LayerError(origin, error, heir.step.op.id, grows))
        worst = max(worst, size)
    return rows


def _pairs(steps: list[Step], heirs: dict[int, list[Product]]) -> dict[Step, tuple[float, Product]]:
    """For each step that depends on an input, the last value of its shape that was made from it."""
    live: set[Step] = set()
    for step in steps:
        arguments = any(value.owner is step.op.block for value in step.op.operands)
        if arguments or any(product and product.step in live for product in step.inputs):
            live.add(step)
    pairs, later = {}, dict[Step, float]()
    for step in reversed(steps):
        own = step.products[0] if step in live and step.products else None
        heir = next((each for each in reversed(heirs.get(step.op.id, ())) if own and _alike(own, each)), None)
        error = later.get(step)
        if own and heir and own.array is not None:
            found = product_error(own, heir)
            if error is None or not found > _VANISHING * max(error, epsilon(own.array.dtype)):
                pairs[step], error = (found, heir), math.inf if math.isnan(found) else found
        for product in filter(None, step.inputs if error is not None else ()):
            later[product.step] = max(later.get(product.step, 0), error or 0)
    return pairs


def _alike(old: Product, new: Product) -> bool:
    if old.array is None or new.array is None:
        return False
    same_kind = (old.array.dtype.kind in "biu") == (new.array.dtype.kind in "biu")
    return same_kind and old.array.shape == new.array.shape


def _recording(triage: Triage, runner: Runner, stage: int, inputs: tuple[Array, ...]) -> Recording:
    ir, entry = triage.trace.stages[stage].ir, runner.signature.entry
    function = functions(ir.tree).get(entry) if ir and ir.tree else None
    why = "its entry function cannot be read"
    if function:
        recorder = StepRecorder(function)
        try:
            run = runner.interpret(
                stage, inputs, listener=recorder, steps=_STAGE_STEPS if stage else _INPUT_STEPS
            )
            if run.status in ("ok", "fault"):
                return recorder
            why = run.reason
            call = runner.first_call(entry, stage, inputs, runner.options)
            return Tracer(runner.compiler, call, function, {op.id for op in function.children()}).record(
                runner.options.fill
            )
        except TooMuchToRecord:
            why = "they are too many to keep"
        except Unsupported:
            pass
    raise WorkbenchError(f"The values of stage {stage} cannot be followed: {why}. Try another stage.")

"""Plants one fault at a time in models with repeated blocks. Are the pass and the layer named?

The right layer is read from the op's own location, in a run of the passes that leaves locations alone.
The search bisects, as it does for a large model.

python -m benchmarks.layers [COUNT [SEED]]
"""

import random
import sys
from collections import Counter
from dataclasses import replace
from functools import cache

import jax
import numpy as np
import torch
from torch import nn

from workbench.execute.interpreter import interpret
from workbench.frontends.pipelines import FROM_STABLEHLO
from workbench.ir.origin import origin_in
from workbench.localize.job.jobs import make_job
from workbench.localize.triage import run_job
from workbench.monitor import Monitor
from workbench.toolchain.choose import default_toolchain
from workbench.toolchain.model import Limits, Pass
from workbench.toolchain.pipeline.expand import expand
from workbench.toolchain.pipeline.syntax import parse_pipeline

TO_BACKEND = "torchdynamo-export-to-torch-backend-pipeline"
TO_LINALG = (
    f"{TO_BACKEND},torch-backend-to-linalg-on-tensors-backend-pipeline,linalg-generalize-named-ops,cse"
)
TO_STABLEHLO = f"{TO_BACKEND},torch-backend-to-stablehlo-backend-pipeline"
#: A fault has an effect if it moves an output by so much of its largest element.
EFFECT = 1e-4
#: So many passes of the pipeline follow the fault.
LATER = 2
OTHER_OP = {
    "torch.aten.tanh": "torch.aten.sin",
    "torch.aten.sigmoid": "torch.aten.tanh",
    "torch.aten.relu": "torch.aten.abs",
    "torch.aten.exp": "torch.aten.exp2",
    "torch.aten.rsqrt": "torch.aten.reciprocal",
    "torch.aten.add.Tensor": "torch.aten.sub.Tensor",
    "torch.aten.mul.Tensor": "torch.aten.maximum",
    "stablehlo.tanh": "stablehlo.sine",
    "stablehlo.rsqrt": "stablehlo.sqrt",
    "stablehlo.add": "stablehlo.subtract",
    "stablehlo.multiply": "stablehlo.add",
    "stablehlo.maximum": "stablehlo.minimum",
    "math.tanh": "math.sin",
    "math.exp": "math.exp2",
    "math.rsqrt": "math.sqrt",
    "arith.addf": "arith.subf",
    "arith.mulf": "arith.addf",
}
ORDERED = ("sub.Tensor", "div.Tensor", "subtract", "divide", "subf", "divf")
ARITHMETIC = (*OTHER_OP, *ORDERED, "transpose", "transpose.int", "permute", "gelu", "logistic")
PLANT = """
def planted(module):
    ops = []
    module.operation.walk(lambda op: (ops.append(op), ir.WalkResult.ADVANCE)[1], ir.WalkOrder.PRE_ORDER)
    op, kind, name = ops[{op}], {kind!r}, {name!r}
    operands, result = list(op.operands), op.results[0]
    with ir.InsertionPoint(op), (op.location if {located} else ir.Location.unknown()):
        if kind == "swapped":
            op.operands[0], op.operands[1] = operands[1], operands[0]
        elif kind == "twice":
            op.operands[0] = ir.Operation.clone(op).results[0]
        else:
            new = operands[0] if kind == "dropped" else ir.Operation.create(name, [result.type], operands).result
            result.replace_all_uses_with(new)
            op.erase()
"""


class Gated(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.up, self.down = nn.LayerNorm(16), nn.Linear(16, 16), nn.Linear(16, 16)

    def forward(self, x):
        inner = self.up(self.norm(x))
        return x + self.down(torch.tanh(inner) * torch.sigmoid(x - inner))


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm, self.act = nn.Conv2d(4, 4, 3, padding=1), nn.GroupNorm(2, 4), nn.ReLU()

    def forward(self, x):
        return x + self.act(self.norm(self.conv(x)))


def mixer(weights, x):
    for number, (up, down) in enumerate(weights):
        with jax.named_scope(f"block{number}"):
            with jax.named_scope("mix"):
                x = x + jax.nn.softmax(x @ x.T / 16) @ x
            with jax.named_scope("mlp"):
                x = x - jax.nn.relu(jax.numpy.tanh(x @ up)) @ down
    return x


def pipelines():
    """For each model and pipeline: its name, and a job."""
    torch.manual_seed(0)
    encoder = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True, activation="gelu")
    for name, model, shape in [
        ("gated", nn.Sequential(*(Gated() for _ in range(4))), (4, 16)),
        ("convolutions", nn.Sequential(*(Residual() for _ in range(3))), (1, 4, 6, 6)),
        ("encoder", nn.TransformerEncoder(encoder, 3), (1, 6, 16)),
    ]:
        job = make_job(model.eval(), TO_LINALG, inputs=[torch.randn(shape)])
        yield name, job
        yield name, job.with_passes(parse_pipeline(TO_STABLEHLO))
    numbers = np.random.default_rng(0).standard_normal((7, 16, 16), np.float32) / 4
    yield (
        "mixer",
        make_job(
            jax.jit(mixer), FROM_STABLEHLO, inputs=[list(numbers[1:].reshape(3, 2, 16, 16)), numbers[0]]
        ),
    )


def level_of(op):
    return op.dialect if op.dialect in ("torch", "stablehlo") else "linalg"


def kinds_of(op):
    if not op.name.endswith(ARITHMETIC) or len(op.results) != 1 or "f32" not in op.results[0].type:
        return []
    keeps_type = op.operands[0].type == op.results[0].type
    return [
        *["other"] * (op.name in OTHER_OP),
        *["swapped"] * (op.name.endswith(ORDERED) and op.operands[0].type == op.operands[1].type),
        *["dropped", "twice"] * (keeps_type and not op.regions),
    ]


@cache
def stage_of(source, passes):
    return default_toolchain().apply(source, passes, Limits(), Monitor()).ir


def outputs(ir, job):
    run = interpret(ir, "main", job.checks.inputs, steps=10**9)
    return run.results if run.status == "ok" else None


def main(count=100, seed=0):
    chance, toolchain, tally = random.Random(seed), default_toolchain(), Counter()
    jobs = [(name, job, expand(toolchain, job.passes)[1]) for name, job in pipelines()]
    while tally["all", "planted"] < count:
        level = ("torch", "stablehlo", "linalg")[tally["all", "planted"] % 3]
        name, job, passes = chance.choice(jobs)
        at = chance.randrange(len(passes) + 1)
        before = stage_of(job.module.source, passes[:at])
        sites = [
            (op, kind, origin.layer)
            for op in before.tree.ops
            if level_of(op) == level and (origin := origin_in(op.location)) and origin.layer
            for kind in kinds_of(op)
        ]
        if not sites:
            continue
        op, kind, layer = chance.choice(sites)
        code = PLANT.format(op=op.id, kind=kind, name=OTHER_OP.get(op.name), located=chance.random() < 0.75)
        faulty = (*passes[:at], Pass("planted", kind="python", code=code), *passes[at : at + LATER])
        triage = run_job(replace(job.with_passes(faulty), checks=replace(job.checks, bisect=True)), Monitor())
        if triage.trace.failed:  # A later pass has no pattern for the new op.
            continue
        pairs = zip(outputs(before, job), outputs(triage.trace.stages[at + 1].ir, job), strict=True)
        has_effect = any(not abs(new - old).max() <= EFFECT * abs(old).max() for old, new in pairs)
        finding = triage.finding
        named = finding.places[0].origin if finding.places else None
        scores = {
            "planted": True,
            "with an effect": has_effect,
            "pass named": has_effect and bool(finding.culprit) and finding.culprit.stage == at + 1,
            "layer named": has_effect and bool(named) and named.layer == layer,
            "another pass blamed": bool(finding.culprit) and finding.culprit.stage != at + 1,
        }
        tally.update((group, key) for group in ("all", level) for key, holds in scores.items() if holds)
        if has_effect and not (scores["pass named"] and scores["layer named"]):
            print(
                f"{name}, {op.name} {kind} in {layer} at stage {at + 1}: in {named}. {finding.summary}",
                flush=True,
            )
        if tally["all", "planted"] % 10 == 0 or tally["all", "planted"] == count:
            for group in ("torch", "stablehlo", "linalg", "all"):
                print(f"{group}: " + ", ".join(f"{tally[group, key]} {key}" for key in scores), flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

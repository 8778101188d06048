"""The models and the real faults beside the checkout."""

import numpy as np
import pytest

from tests.support import MODELS, arrays, data_file, known_cases, model_trace, opt, trace
from workbench.execute.interpreter import interpret


@pytest.mark.parametrize("name", MODELS)
def test_a_model_gives_the_output_of_pytorch_up_to_its_loops(name):
    inputs, (wanted,) = (arrays(data_file(f"models/{name}.{side}.npz")) for side in ("in", "out"))
    stages = model_trace(name).stages
    loops = next(stage.index for stage in stages if stage.name == "convert-linalg-to-loops")
    entry = next(op.symbol for op in stages[0].ir.tree.ops if op.name == "func.func")
    for stage in (stage for stage in stages[: loops + (name == "mlp")] if stage.changed):
        run = interpret(stage.ir, entry, inputs)
        assert run.status == "ok", (stage.name, run.reason, run.fault)
        np.testing.assert_allclose(run.results[0], wanted, atol=1e-5)
    assert run.leaks == ()


RUNNABLE = [case for case in known_cases() if case["verdicts"][0] in ("miscompile", "memory")]


@pytest.mark.parametrize("case", RUNNABLE, ids=lambda case: case["name"])
def test_a_real_fault_shows_at_its_culprit_and_not_before(case):
    stages = trace(data_file(f"cases/{case['name']}.mlir"), case["pipeline"], opt(case["opt"])).stages
    inputs = arrays(data_file(f"cases/{case['name']}.npz"))
    first, before, after = (
        interpret(stages[at].ir, "main", inputs, steps=300_000)
        for at in (0, case["stage"] - 1, case["stage"])
    )

    def seen(run):
        return run.status, repr(run.results), [repr(run.buffers.get(index)) for index in first.buffers]

    assert first.status in ("ok", "timeout") and seen(before) == seen(first)
    assert after.status in ("ok", "fault") and seen(after) != seen(first)

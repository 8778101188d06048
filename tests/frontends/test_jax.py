"""From a function of JAX to a verdict, and to the scope."""

import numpy as np
import pytest

import workbench as wb
from tests.frontends.test_torch import second_tanh_is_a_sine
from tests.support import library
from workbench.frontends.export import Example
from workbench.localize.triage import run_job
from workbench.monitor import Monitor
from workbench.toolchain.pipeline.syntax import parse_pipeline

pytestmark = pytest.mark.xdist_group("jax")

X = np.random.default_rng(0).standard_normal((4, 3)).astype("f4")


@pytest.fixture(scope="module")
def jax():
    library("jax")
    import jax

    return jax


def test_a_scan_a_gather_a_scatter_and_a_sort_are_right_as_far_as_the_passes_go(jax):
    def model(tree, rows, power):
        _, sums = jax.lax.scan(lambda total, row: (total + row, total), tree["x"][0], tree["x"])
        batched = jax.vmap(lambda row, at: row.at[at].mul(2.0))(sums[:3], rows)
        return sums[rows] ** power, {"added": sums.at[rows].add(1.0), "sorted": jax.numpy.sort(batched, 0)}

    case = wb.triage(jax.jit(model, static_argnums=2), inputs=[{"x": X}, np.int32([2, 0, 2]), 2], all=True)
    assert case.finding.verdict == "ok" and not case.finding.unchecked, str(case)
    assert "no pass that lowers stablehlo.scatter, stablehlo.sort, stablehlo.while" in str(case)


def test_named_scopes_are_layers_and_the_rest_goes_down_to_llvm(jax):
    @jax.jit
    def bend(x):
        return jax.numpy.tanh(x)

    def model(x, key):
        for number in range(3):
            with jax.named_scope(f"block{number}"):
                x = x + bend(x)
        return x, jax.random.key_data(key)

    case = wb.triage(jax.jit(model), inputs=[X, jax.random.key(1)])
    assert case.finding.verdict == "ok" and "llvm.func @main" in case.triage.trace.stages[-1].ir.text
    job = case.triage.job.with_passes(parse_pipeline(["inline", second_tanh_is_a_sine]))
    (place, *_) = run_job(job, Monitor()).finding.places
    assert (place.origin.layer, place.origin.file, place.code) == (
        "block1",
        __file__,
        "return jax.numpy.tanh(x)",
    )


def test_sizes_may_be_left_open(jax):
    from workbench.frontends.from_jax import export

    example = Example((X,), dynamic_shapes=["rows, _"])
    text, _, _ = export(lambda x: (x + x[:1]).sum(1), example, {"jax": {}, "unjitted": None}, True)
    longer = np.concatenate([X, X])
    case = wb.triage(
        text,
        "inline,stablehlo-legalize-to-linalg",
        inputs=[longer],
        expect=[(longer + X[:1]).sum(1)],
        all=True,
    )
    assert case.finding.verdict == "ok" and not case.finding.unchecked, str(case)


def test_a_plain_function_takes_arrays_of_numpy(jax):
    case = wb.triage(lambda tree: jax.numpy.tanh(tree["x"]), "cse", inputs=[{"x": X}])
    assert case.finding.verdict == "ok", str(case)

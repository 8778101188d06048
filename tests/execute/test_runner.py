import glob
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

from tests.execute.jit.programs import TOOLCHAINS, run, runner
from tests.support import arrays, data_file, known_cases, missing, opt
from workbench.execute.model import RunOptions
from workbench.execute.runner import Runner
from workbench.monitor import Monitor
from workbench.toolchain import native
from workbench.toolchain.model import ToolchainSpec

COUNTER = """memref.global "private" @total : memref<i32> = dense<0>
func.func @add(%x: i32) -> i32 {
  %g = memref.get_global @total : memref<i32>
  %old = memref.load %g[] : memref<i32>
  %new = arith.addi %old, %x : i32
  memref.store %new, %g[] : memref<i32>
  return %new : i32
}
func.func @read() -> memref<i32> {
  %g = memref.get_global @total : memref<i32>
  return %g : memref<i32>
}"""


def calling(name, type_="i32"):
    return f"""func.func private @{name}({type_}) -> {type_}
    func.func @main(%x: {type_}) -> {type_} {{
      %0 = call @{name}(%x) : ({type_}) -> {type_}
      return %0 : {type_}
    }}"""


def pipeline_for(name, toolchain):
    text = data_file(f"models/{name}.pipeline").read_text()
    return text.replace(" modify-public-functions=true", "") if "19" in toolchain else text


@pytest.mark.parametrize("toolchain", TOOLCHAINS)
def test_a_model_runs_from_tensors_down_to_llvm(toolchain):
    """`benchmarks.execution` runs every stage of every model."""
    inputs, (expected,) = (arrays(data_file(f"models/mlp.{part}.npz")) for part in ("in", "out"))
    with runner(data_file("models/mlp.mlir"), pipeline_for("cpu", toolchain), toolchain) as stages:
        for stage in [stage for stage in stages.trace.stages if stage.changed][::-3][::-1]:
            outcome = stages.run(stage.index, inputs)
            assert outcome.status == "ok", (stage.name, outcome.reason, outcome.fault)
            np.testing.assert_allclose(outcome.results[0], expected, atol=1e-5)
    assert outcome.frees and not outcome.leaks


@pytest.mark.parametrize("toolchain", TOOLCHAINS)
def test_openmp_stages_use_the_threads_that_are_asked_for(toolchain):
    if not native.openmp_library():
        missing("libomp")
    files = set(glob.glob("/dev/shm/__KMP_*"))
    # Without the DLTI attribute, which 19 spells otherwise.
    text = "module {\n" + data_file("models/matmul.mlir").read_text().partition("{\n")[2]
    with runner(text, pipeline_for("openmp", toolchain), toolchain) as stages:
        generator = np.random.default_rng(0)
        inputs = [
            generator.integers(-3, 4, port.shape).astype(port.dtype) for port in stages.signature.inputs
        ]
        last = len(stages.trace.stages) - 1
        for stage in (4, last - 2, last):
            outcome = stages.run(stage, inputs, RunOptions(threads=2))
            assert outcome.status == "ok", (stage, outcome.reason, outcome.fault)
            assert np.array_equal(outcome.results[0], inputs[0] @ inputs[1])
        timings = [stages.time(stage, inputs, 0, 1, RunOptions(threads=3)) for stage in (0, last)]
    assert [timing.threads for timing in timings] == [1, 3]
    assert not any(
        os.path.exists(path) and not psutil.pid_exists(int(path.split("_")[-2]))
        for path in set(glob.glob("/dev/shm/__KMP_*")) - files
    )


def test_a_missing_openmp_runtime_is_explained(monkeypatch):
    monkeypatch.setattr(native, "openmp_library", lambda: None)
    outcome = run("func.func @main() { omp.parallel { omp.terminator }\n return }")
    assert outcome.status == "unsupported"
    assert "libomp-dev" in outcome.reason


def test_runs_are_isolated_even_from_several_threads():
    with runner(COUNTER, entry="add") as stages, ThreadPoolExecutor(2) as pool:
        assert [each.results[0] for each in pool.map(lambda x: stages.run(0, [x]), range(8))] == list(
            range(8)
        )


def test_a_process_keeps_its_globals():
    with runner(COUNTER, entry="add") as stages, stages.process(0, ["add", "read"]) as process:
        assert [process.call("add", [x]).results[0] for x in (2, 3)] == [2, 5]
        assert process.call("read", []).results[0] == 5


def test_each_timed_call_gets_the_same_inputs():
    text = """func.func @main(%m: memref<i32>) -> memref<i32> {
      %old = memref.load %m[] : memref<i32>
      %new = arith.addi %old, %old : i32
      memref.store %new, %m[] : memref<i32>
      %copy = bufferization.clone %m : memref<i32> to memref<i32>
      return %copy : memref<i32>
    }"""
    with runner(text) as stages:
        timing = stages.time(0, [3], warmup=2, repeats=4)
    assert (timing.run.results[0], timing.run.buffers[0], len(timing.seconds)) == (6, 6, 4)
    assert min(timing.compile_seconds, *timing.seconds) > 0


def test_closing_ends_the_workers():
    def workers():
        return {child.pid for child in psutil.Process().children(recursive=True)}

    with runner(COUNTER, entry="add") as stages:
        before = workers()
        stages.run(0, [1])
        assert workers() - before
    assert not workers() - before


def test_a_killed_worker_is_replaced():
    with runner(COUNTER, entry="add") as stages:
        before = set(psutil.Process().children(recursive=True))
        stages.run(0, [1])
        (worker,) = set(psutil.Process().children(recursive=True)) - before
        worker.kill()
        assert stages.run(0, [2]).results[0] == 2


def test_a_log_runs_in_the_default_toolchain():
    with (
        runner(COUNTER, toolchain="opt19", entry="add") as own,
        Runner(own.trace, None, "add", RunOptions(), Monitor()) as stages,
    ):
        assert stages.run(0, [4]).results[0] == 4


def test_an_op_without_a_lowering_is_named():
    text = 'func.func @main(%x: i32) -> i32 { %0 = "mine.twice"(%x) : (i32) -> i32\n return %0 : i32 }'
    with runner(text, toolchain=ToolchainSpec(allow_unregistered=True)) as stages:
        outcome = stages.run(0, [1])
    assert outcome.status == "unsupported"
    assert "cannot lower mine.twice" in outcome.reason
    assert stages.trace.stages[0].ir.tree.ops[outcome.blocker].name == "mine.twice"


def test_the_users_passes_lower_what_the_reference_cannot():
    text = """func.func @main(%x: f32) -> i8 {
      %q = quant.qcast %x : f32 to !quant.uniform<i8:f32, 0.5>
      %0 = quant.scast %q : !quant.uniform<i8:f32, 0.5> to i8
      return %0 : i8
    }"""
    with runner(text) as stages:
        assert "quant.qcast" in stages.run(0, [1.6]).reason
        lowering = "builtin.module(func.func(lower-quant-ops,canonicalize))"
        assert stages.run(0, [1.6], RunOptions(lowering=lowering)).results[0] == 3


def test_a_shared_library_supplies_a_symbol():
    if not (library := native.openmp_library()):
        missing("libomp")
    text = """func.func private @kmp_get_library() -> i32
    func.func @main() -> i32 { %0 = call @kmp_get_library() : () -> i32\n return %0 : i32 }"""
    with runner(text) as stages:
        assert "nothing defines the symbol kmp_get_library" in stages.run(0, []).reason
        assert stages.run(0, [], RunOptions(shared_libs=(library,))).results[0] > 0
        assert "cannot be loaded" in stages.run(0, [], RunOptions(shared_libs=("/no/such.so",))).reason


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (calling("toupper"), "the symbol toupper"),
        (calling('"to\\75pper"'), "the symbol toupper"),
        (
            'llvm.func @main(%x: i32) -> i32 { llvm.inline_asm "nop", "" : () -> ()\n llvm.return %x : i32 }',
            "llvm.inline_asm",
        ),
        (
            """llvm.mlir.global external @opterr() : i32
            llvm.func @main(%x: i32) -> i32 { %p = llvm.mlir.addressof @opterr : !llvm.ptr\n llvm.return %x : i32 }""",
            "the symbol opterr",
        ),
    ],
)
def test_untrusted_code_links_only_to_harmless_functions(text, words):
    with runner(text) as stages:
        assert stages.run(0, [97]).status == "ok"
        refused = stages.run(0, [97], RunOptions(trusted=False))
    assert refused.status == "unsupported"
    assert words in refused.reason


def test_untrusted_code_may_do_maths():
    assert run(calling("cbrtf", "f32"), 8.0, trusted=False).results[0] == 2


@pytest.mark.parametrize(
    "case",
    [case for case in known_cases() if "miscompile" in case["verdicts"]],
    ids=lambda case: case["name"],
)
def test_the_reference_lowering_shows_each_real_miscompile(case):
    inputs = arrays(data_file(f"cases/{case['name']}.npz"))
    with runner(data_file(f"cases/{case['name']}.mlir"), case["pipeline"], opt(case["opt"])) as stages:
        runs = [
            stages.run(case["stage"] - 1, inputs, alternative=True),
            stages.run(0, inputs),
            stages.run(case["stage"], inputs),
        ]
    assert [each.status for each in runs] == ["ok"] * 3
    before, first, after = (
        [value.tolist() for value in (*each.results, *each.buffers.values())] for each in runs
    )
    assert first == before != after

import numpy as np
import pytest

import workbench as wb
from tests.localize.planted import edited
from tests.parallel.kernels import GUARDED, REVERSE, WORKGROUP, launch, tiled_matmul
from tests.support import data_file, opt, snapshot, trace
from workbench.execute.interpreter import interpret
from workbench.execute.model import RunOptions
from workbench.execute.runner import Runner
from workbench.monitor import Monitor
from workbench.toolchain.choose import open_toolchain
from workbench.toolchain.model import ToolchainSpec

X = np.arange(1, 17, dtype=np.float32)
BLANK = np.zeros(16, np.float32)
A, B = np.random.default_rng(0).integers(-4, 5, (2, 8, 8)).astype(np.float32)

STREAMS = """
module attributes {gpu.container_module} {
  gpu.module @kernels {
    func.func @mirrored(%last: index) -> index {
      %t = gpu.thread_id x
      %j = arith.subi %last, %t : index
      return %j : index
    }
    gpu.func @add(%from: memref<16xf32>, %to: memref<16xf32>) kernel {
      %c15 = arith.constant 15 : index
      %i = gpu.thread_id x
      %j = func.call @mirrored(%c15) : (index) -> index
      %x = memref.load %from[%j] : memref<16xf32>
      %y = memref.load %to[%i] : memref<16xf32>
      %z = arith.addf %x, %y : f32
      memref.store %z, %to[%i] : memref<16xf32>
      gpu.return
    }
  }
  func.func @main(%in: memref<16xf32>, %out: memref<16xf32>) {
    %c1 = arith.constant 1 : index
    %c16 = arith.constant 16 : index
    %half = arith.constant 0.5 : f32
    %t0 = gpu.wait async
    %from, %t1 = gpu.alloc async [%t0] () : memref<16xf32>
    %any, %t2 = gpu.alloc async [%t1] (%c16) : memref<?xf32>
    %to = memref.cast %any : memref<?xf32> to memref<16xf32>
    %t3 = gpu.memcpy async [%t2] %from, %in : memref<16xf32>, memref<16xf32>
    %t4 = gpu.memset async [%t3] %any, %half : memref<?xf32>, f32
    %t5 = gpu.launch_func async [%t4] @kernels::@add blocks in (%c1, %c1, %c1) threads in (%c16, %c1, %c1)
        args(%from : memref<16xf32>, %to : memref<16xf32>)
    %t6 = gpu.memcpy async [%t5] %out, %to : memref<16xf32>, memref<16xf32>
    %t7 = gpu.dealloc async [%t6] %from : memref<16xf32>
    %t8 = gpu.dealloc async [%t7] %any : memref<?xf32>
    gpu.wait [%t8]
    return
  }
}"""
IN_A_BRANCH = REVERSE.replace(
    "gpu.barrier",
    """%first = arith.cmpi eq, %bx, %c0 : index
    %unused = scf.if %first -> index {
      gpu.barrier
      scf.yield %tx : index
    } else {
      gpu.barrier
      scf.yield %c0 : index
    }""",
).replace("%c7, %tx", "%c7, %unused")


@pytest.mark.parametrize(
    ("module", "inputs", "expected", "binary"),
    [
        (GUARDED, (X, BLANK), 2 * X, None),
        (REVERSE, (X, BLANK), X.reshape(2, 8)[:, ::-1].ravel(), "mlir-opt-19"),
        (IN_A_BRANCH, (X, BLANK), [*X[7::-1], *[16] * 8], None),
        (STREAMS, (X, BLANK), X[::-1] + 0.5, None),
        (tiled_matmul(8, 4), (A, B, 0 * A), A @ B, "mlir-opt-22"),
    ],
    ids=["guarded", "reverse", "branch", "streams", "matmul"],
)
def test_both_executors_agree_with_numpy_before_and_after_outlining(module, inputs, expected, binary):
    spec = opt(binary) if binary else ToolchainSpec()
    stages = trace(module, "builtin.module(gpu-kernel-outlining)", spec)
    with Runner(stages, open_toolchain(spec), "main", RunOptions(), Monitor()) as runner:
        for run in (execute(stage, inputs) for stage in (0, 1) for execute in (runner.run, runner.interpret)):
            assert (run.status, run.leaks) == ("ok", ()), (run.executor, run.reason, run.fault)
            np.testing.assert_array_equal(run.buffers[len(inputs) - 1], expected)


def interpreted(module, **keywords):
    return interpret(snapshot(module), "main", (X, BLANK), **keywords)


def test_all_reduce_combines_the_threads_of_one_block():
    body = """
    %x = memref.load %in[%i] : memref<16xf32>
    %sum = gpu.all_reduce add %x uniform {} : (f32) -> f32
    memref.store %sum, %out[%i] : memref<16xf32>"""
    assert interpreted(launch(2, 8, body)).buffers[1].tolist() == [36] * 8 + [100] * 8


def test_each_block_has_its_own_workgroup_globals_and_dynamic_memory():
    tile = f"memref<8xf32, {WORKGROUP}>"
    without = REVERSE.replace(f"workgroup(%tile: {tile})", "MEMORY")
    as_global = f'memref.global "private" @tile : {tile}\n' + without.replace(
        "MEMORY {", f"{{\n%tile = memref.get_global @tile : {tile}"
    )
    dynamic = without.replace("gpu.launch", "%bytes = arith.constant 32 : i32\ngpu.launch").replace(
        "MEMORY {",
        f"""dynamic_shared_memory_size %bytes {{
        %raw = gpu.dynamic_shared_memory : memref<?xi8, {WORKGROUP}>
        %tile = memref.view %raw[%c0][] : memref<?xi8, {WORKGROUP}> to {tile}""",
    )
    for module in (as_global, dynamic):
        assert interpreted(module).buffers[1].tolist() == [*X[7::-1], *X[:7:-1]]
        assert interpreted(module.replace("gpu.barrier", "")).fault.kind == "race"


@pytest.mark.parametrize(
    ("module", "kind", "words"),
    [
        (REVERSE.replace("gpu.barrier", ""), "race", "same block, with no barrier between them"),
        (REVERSE.replace("%out[%i]", "%out[%tx]"), "race", "in another block of the grid"),
        (GUARDED.replace("ult", "ule"), "out-of-bounds", "index [16] of a buffer of 16"),
        (GUARDED.replace("%y = ", "gpu.barrier\n%y = "), "undefined", "thread (4, 0, 0) ends without it"),
        (REVERSE.replace("memref.store %x", "// "), "uninitialised", "uninitialised data from gpu.launch"),
        (STREAMS.replace("kernel {", "kernel attributes {known_block_size = array<i32: 8, 1, 1>} {"), "undefined", "counts on [8, 1, 1]"),
    ],
    ids=["barrier", "blocks", "bounds", "divergence", "unwritten", "known size"],
)  # fmt: skip
def test_faults_of_kernels(module, kind, words):
    fault = interpreted(module).fault
    assert fault.kind == kind
    assert words in fault.message


@pytest.mark.parametrize(
    ("module", "old", "new", "verdict", "op"),
    [
        (GUARDED, "scf.if %fits", "%yes = arith.constant true\nscf.if %yes", "memory", "memref.load"),
        (GUARDED, "%in[%i]", "%in[%tx]", "miscompile", None),
        # Far too long for the interpreter, and the barrier is the one that only a second trip needs.
        (tiled_matmul(128, 16), "gpu.barrier // used", "", "miscompile", "memref.load"),
    ],
    ids=["bounds check", "index", "barrier"],
)
def test_a_planted_fault_is_traced_to_its_pass(module, old, new, verdict, op):
    rng, size = np.random.default_rng(1), 128 if "%as" in module else None
    inputs = list(rng.standard_normal((3, size, size), np.float32)) if size else [X, BLANK]
    finding = wb.triage(
        module, ["cse", edited(module, old, new), "gpu-kernel-outlining"], inputs=inputs
    ).finding
    assert (finding.verdict, finding.culprit and finding.culprit.stage) == (verdict, 2), finding
    assert op in (None, finding.places[0].name)


def test_the_demo_names_the_lost_barrier():
    finding = wb.demo("gpu").finding
    assert (finding.verdict, finding.fault.kind) == ("miscompile", "race")
    assert finding.culprit.name == "planted_drop_idle_barriers"
    assert ("removed", "gpu.barrier") in [(place.role, place.name) for place in finding.places]


def test_matmul_is_right_until_its_kernels_are_nvvm():
    rng = np.random.default_rng(2)
    inputs = [rng.standard_normal(shape, np.float32) for shape in ((128, 256), (256, 192))]
    case = wb.triage(
        data_file("models/matmul.mlir"), data_file("models/gpu.pipeline"), inputs=inputs, all=True
    )
    assert [stage.mark for stage in case.stages[1:14]] == ["right"] * 10 + ["not run"] * 3
    assert (case.finding.verdict, case.finding.suspects) == ("inconclusive", (11, 12, 13))
    assert case.finding.unchecked[0].endswith("a kernel that is already NVVM, which only a GPU can run.")
    assert [note for note in case.triage.notes if note.topic in ("parallelism", "leftovers")] == []

"""Programs of many dialects: against the JIT, and through real passes of three versions of MLIR."""

from functools import cache

import pytest

from tests.execute.interpreter.harness import PROGRAMS, jit, outputs, public_functions, read, small_inputs
from tests.support import opt, trace
from workbench.execute.interpreter import interpret
from workbench.execute.signature import signature_of

BUFFERIZE = "one-shot-bufferize{bufferize-function-boundaries=true},buffer-deallocation-pipeline"
TO_BLOCKS = "expand-strided-metadata,lower-affine,convert-scf-to-cf,canonicalize"
TO_LLVM = (
    "convert-complex-to-standard,convert-vector-to-llvm,convert-math-to-llvm,convert-complex-to-llvm,finalize-memref-to-llvm,"
    "convert-arith-to-llvm,convert-func-to-llvm,convert-to-llvm,reconcile-unrealized-casts"
)
PIPELINES = {
    "tensors": [
        f"canonicalize,{BUFFERIZE},func.func(convert-linalg-to-loops),scf-forall-to-parallel,"
        f"convert-scf-to-openmp,convert-bufferization-to-memref,{TO_BLOCKS},{TO_LLVM}"
    ],
    "linalg": [
        f"linalg-generalize-named-ops,linalg-fold-unit-extent-dims,linalg-fuse-elementwise-ops,{BUFFERIZE},"
        f"convert-linalg-to-parallel-loops,scf-parallel-loop-tiling{{parallel-loop-tile-sizes=2,3}},fold-memref-alias-ops,"
        f"convert-bufferization-to-memref,{TO_BLOCKS},{TO_LLVM}"
    ],
    "buffers": [
        "func.func(affine-loop-tile{tile-size=3},affine-loop-unroll{unroll-factor=2},affine-loop-normalize),expand-realloc,"
        f"lower-affine,convert-scf-to-openmp,fold-memref-alias-ops,"
        f"convert-bufferization-to-memref,{TO_BLOCKS},convert-func-to-llvm,{TO_LLVM}"
    ],
    "vectors": [
        "func.func(lower-vector-mask,lower-vector-multi-reduction),convert-vector-to-scf,canonicalize,"
        f"{TO_BLOCKS},{TO_LLVM}"
    ],
}
VERSIONS = ["default", "mlir-opt-22", "mlir-opt-19"]
SCHEDULE = """
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!transform.any_op) -> !transform.any_op
    STEPS
    transform.yield
  }
  MATMUL
}"""
ANY = "!transform.any_op"
SCHEDULES = {
    "tile and mask": f"""%t, %l:3 = transform.structured.tile_using_for %op tile_sizes [4, 3, 2] : ({ANY}) -> ({ANY}, {ANY}, {ANY}, {ANY})
        transform.structured.vectorize %t vector_sizes [4, 3, 2] : {ANY}""",
    "forall": f"%t, %l = transform.structured.tile_using_forall %op tile_sizes [4, 3] : ({ANY}) -> ({ANY}, {ANY})",
    "pack": f"%t = transform.structured.pack %op packed_sizes = [4, 3, 2] : ({ANY}) -> {ANY}",
    "contract": f"""transform.structured.vectorize %op vector_sizes [8, 4, 8] : {ANY}
        %f = transform.structured.match ops{{["func.func"]}} in %root : ({ANY}) -> {ANY}
        transform.apply_patterns to %f {{
          transform.apply_patterns.vector.lower_masked_transfers
          transform.apply_patterns.vector.transfer_permutation_patterns
          transform.apply_patterns.vector.reduction_to_contract
        }} : {ANY}""",
}


def spec_of(version):
    return None if version == "default" else opt(version)


@cache
def expected(name):
    ir = read(PROGRAMS / f"{name}.mlir")
    inputs = {function.symbol: small_inputs(function) for function in public_functions(ir)}
    return {entry: (given, interpret(ir, entry, given)) for entry, given in inputs.items()}


@pytest.mark.parametrize("name", [*PIPELINES, "llvm"])
def test_results_equal_those_of_compiled_code(name):
    with jit(PROGRAMS / f"{name}.mlir", None) as (_, process):
        for entry, (inputs, run) in expected(name).items():
            assert outputs(run) == outputs(process.call(entry, inputs)), entry


def assert_every_stage_agrees(traced, wanted):
    assert not traced.failed, traced.failed.diagnostics
    assert any(stage.changed for stage in traced.stages[1:])
    signatures = {}
    for stage in (stage for stage in traced.stages if stage.changed):
        signatures |= {op.symbol: signature_of(op) for op in public_functions(stage.ir)}
        for entry, (inputs, first) in wanted.items():
            run = interpret(stage.ir, entry, inputs, signature=signatures[entry])
            assert run.status == "ok", (stage.name, entry, run.reason, run.fault)
            # Bufferizing turns tensor arguments into buffers, which it may reuse.
            kept = [run.buffers[index].tolist() for index in first.buffers]
            assert ([each.tolist() for each in run.results] + kept, run.printed) == outputs(first), (
                stage.name,
                entry,
            )


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize(
    ("name", "pipeline"), [(name, each) for name in PIPELINES for each in PIPELINES[name]]
)
def test_sound_passes_change_no_result(name, pipeline, version):
    traced = trace(PROGRAMS / f"{name}.mlir", f"builtin.module({pipeline})", spec_of(version))
    assert_every_stage_agrees(traced, expected(name))


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("schedule", SCHEDULES)
def test_schedules_change_no_result(schedule, version):
    matmul = (PROGRAMS / "linalg.mlir").read_text().partition("func.func @mixed_batch")[0]
    module = SCHEDULE.replace("STEPS", SCHEDULES[schedule]).replace("MATMUL", matmul)
    traced = trace(module, "builtin.module(transform-interpreter,canonicalize)", spec_of(version))
    assert_every_stage_agrees(traced, {"matmul": expected("linalg")["matmul"]})

import numpy as np
import pytest

import workbench as wb
from tests.localize.planted import edited
from tests.support import data_file, snapshot
from workbench.errors import WorkbenchError
from workbench.execute.interpreter import interpret

TO_OPENMP = ["convert-scf-to-openmp", "canonicalize"]
ROWS, COLUMNS = 512, 4096
MATRIX, SUMS = f"memref<{ROWS}x{COLUMNS}xf32>", f"memref<{ROWS}xf32>"
INPUTS = [np.random.default_rng(0).standard_normal((ROWS, COLUMNS), np.float32), np.zeros(ROWS, np.float32)]


def row_sums(loops):
    """Two million iterations, which is past the interpreter's budget."""
    return f"""
func.func @main(%in: {MATRIX}, %out: {SUMS}) {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rows = arith.constant {ROWS} : index
  %columns = arith.constant {COLUMNS} : index
  {loops}
  return
}}"""


ADD = f"""
    %x = memref.load %in[%i, %j] : {MATRIX}
    %old = memref.load %out[%i] : {SUMS}
    %new = arith.addf %old, %x : f32
    memref.store %new, %out[%i] : {SUMS}
"""
INNER = "scf.for %j = %c0 to %columns step %c1"
LOOPS = row_sums(f"scf.parallel (%i) = (%c0) to (%rows) step (%c1) {{ {INNER} {{ {ADD} }} }}")
AFFINE = row_sums(f"affine.for %i = 0 to {ROWS} {{ affine.for %j = 0 to {COLUMNS} {{ {ADD} }} }}")
STRUCTURED = row_sums(f"""
  linalg.generic {{indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>], iterator_types = ["parallel", "reduction"]}}
      ins(%in : {MATRIX}) outs(%out : {SUMS}) {{
  ^bb0(%x: f32, %old: f32):
    %new = arith.addf %old, %x : f32
    linalg.yield %new : f32
  }}""")
IN_PARALLEL = "scf.parallel (%j) = (%c0) to (%columns) step (%c1)"


@pytest.mark.parametrize(
    ("module", "old", "new", "lowering"),
    [
        (STRUCTURED, '"reduction"', '"parallel"', "convert-linalg-to-parallel-loops"),
        (LOOPS, INNER, IN_PARALLEL, "cse"),
        (LOOPS, INNER, f"scf.forall (%j) in ({COLUMNS})", "scf-forall-to-parallel"),
        (AFFINE, f"affine.for %j = 0 to {COLUMNS}", f"affine.parallel (%j) = (0) to ({COLUMNS})", "lower-affine"),
    ],
    ids=["linalg", "scf.parallel", "scf.forall", "affine.parallel"],
)  # fmt: skip
def test_the_pass_that_parallelises_a_long_reduction_is_blamed_itself(module, old, new, lowering):
    finding = wb.triage(module, [edited(module, old, new), lowering, *TO_OPENMP], inputs=INPUTS).finding
    assert (finding.verdict, finding.fault.kind, finding.culprit.stage) == ("miscompile", "race", 1)


@pytest.mark.parametrize(
    "module", [STRUCTURED.replace('"reduction"', '"parallel"'), LOOPS.replace(INNER, IN_PARALLEL)], ids=["linalg", "scf"]
)  # fmt: skip
def test_a_race_of_the_input_is_no_fault_of_a_pass(module):
    finding = wb.triage(module, ["convert-linalg-to-parallel-loops", *TO_OPENMP], inputs=INPUTS).finding
    assert (finding.verdict, finding.fault.kind, finding.culprit) == ("input-fault", "race", None)


def test_a_sample_never_takes_an_index_from_iterations_that_it_skipped():
    """In the whole run the places differ. After a sample of the first loop, most of them are still 0."""
    module = """
func.func @main(%places: memref<64xindex>, %out: memref<64xindex>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = arith.constant 64 : index
  scf.for %i = %c0 to %n step %c1 { memref.store %i, %places[%i] : memref<64xindex> }
  scf.forall (%i) in (64) {
    %place = memref.load %places[%i] : memref<64xindex>
    memref.store %i, %out[%place] : memref<64xindex>
  }
  return
}"""
    arguments = [np.zeros(64, np.int64)] * 2
    assert interpret(snapshot(module), "main", arguments).status == "ok"
    run = interpret(snapshot(module), "main", arguments, sample="wide")
    assert (run.status, run.obstacle == "sampled") == ("unsupported", False)
    assert interpret(snapshot(LOOPS), "main", INPUTS, sample="wide").obstacle == "sampled"


COUNTER = """
func.func @main(%out: memref<1xi32>) {
  %c0 = arith.constant 0 : index
  %one = arith.constant 1 : i32
  BEGIN
  %old = memref.atomic_rmw addi %one, %out[%c0] : (i32, memref<1xi32>) -> i32
  // END
  return
}"""


def test_a_result_that_changes_with_the_threads_is_a_race():
    """Every thread counts once, so this does not depend on their timing."""
    serial = COUNTER.replace("BEGIN", "// BEGIN").replace("// END", "// BEGIN END")
    parallel = COUNTER.replace("BEGIN", "omp.parallel { memref.alloca_scope {").replace(
        "// END", "}\nomp.terminator }"
    )
    finding = wb.triage(serial, [edited(serial, serial, parallel)], inputs=[np.zeros(1, np.int32)]).finding
    assert (finding.verdict, finding.culprit.stage) == ("miscompile", 1)
    assert (
        finding.fault.message == "the result is right on 1 thread, but on 4 it differs by more than rounding"
    )


def test_a_sum_in_the_order_of_the_threads_is_no_race():
    module = row_sums(f"""
  %zero = arith.constant 0.0 : f32
  %sum = scf.parallel (%i, %j) = (%c0, %c0) to (%rows, %columns) step (%c1, %c1) init (%zero) -> f32 {{
    %x = memref.load %in[%i, %j] : {MATRIX}
    scf.reduce(%x : f32) {{
    ^bb0(%a: f32, %b: f32):
      %c = arith.addf %a, %b : f32
      scf.reduce.return %c : f32
    }}
  }}
  memref.store %sum, %out[%c0] : {SUMS}""")
    finding = wb.triage(module, TO_OPENMP, inputs=[abs(INPUTS[0]), INPUTS[1]]).finding
    assert finding.verdict == "ok", finding


def test_the_demo():
    case = wb.demo("threads")
    assert (case.finding.culprit.name, case.finding.fault.kind) == ("planted_parallelize_loops", "race")
    assert "note: Pass 1, planted_strip_frontend_attributes, drops dlti.target_system_spec" in repr(case)


def test_matmul_is_right_at_every_stage_and_uses_the_threads(tmp_path):
    rng = np.random.default_rng(2)
    inputs = [rng.standard_normal(shape, np.float32) for shape in ((128, 256), (256, 192))]
    pipeline = data_file("models/openmp.pipeline")
    case = wb.triage(data_file("models/matmul.mlir"), pipeline, inputs=inputs, all=True, threads="1,3")
    assert case.finding.verdict == "ok"
    assert {stage.mark for stage in case.stages[1:]} == {"right", "unchanged"}
    loaded = wb.load(case.save(tmp_path / "case.zip"))
    (note,) = [note for note in loaded.triage.notes if note.topic in ("threads", "parallelism", "leftovers")]
    assert [line.split()[:2] for line in note.detail.splitlines()[1:]] == [["1", "1"], ["3", "3"]]
    serial = case.stages[3].sweep(threads=[1, 2], repeats=1)
    assert [(row.used, row.difference) for row in serial.rows] == [(1, 0), (1, 0)]
    assert "scf.parallel runs in order until a pass lowers it to OpenMP" in repr(serial)


@pytest.mark.parametrize("threads", ["", "1,,2", "two", 0, [1.5], 5000, range(1, 10**9)])
def test_bad_thread_counts_are_refused(threads):
    with pytest.raises(WorkbenchError, match="such as 1,2,4"):
        wb.triage(LOOPS, "cse", threads=threads)


def test_memory_of_each_iteration_is_no_race():
    module = """
func.func @main(%in: memref<64xf32>, %out: memref<64xf32>) {
  scf.forall (%i) in (64) {
    %heap = memref.alloc() : memref<f32>
    %stack = memref.alloca() : memref<f32>
    %x = memref.load %in[%i] : memref<64xf32>
    memref.store %x, %heap[] : memref<f32>
    memref.copy %heap, %stack : memref<f32> to memref<f32>
    %y = memref.load %stack[] : memref<f32>
    memref.store %y, %out[%i] : memref<64xf32>
    memref.dealloc %heap : memref<f32>
  }
  return
}"""
    lowering = ["scf-forall-to-parallel", *TO_OPENMP, "convert-to-llvm", "reconcile-unrealized-casts"]
    finding = wb.triage(module, lowering, inputs=[INPUTS[0][0, :64], np.zeros(64, np.float32)]).finding
    assert (finding.verdict, finding.unchecked) == ("ok", ())

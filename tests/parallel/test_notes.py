import subprocess

import pytest

from tests.localize.planted import edited
from tests.support import data_file, program
from workbench.localize.job.jobs import make_job
from workbench.localize.triage import run_job
from workbench.monitor import Monitor

COPY = """
func.func @copy(%in: memref<8xf32>, %out: memref<8xf32>) attributes {llvm.emit_c_interface, team.note = "a = b, }"} {
  scf.forall (%i) in (8) {
    %x = memref.load %in[%i] : memref<8xf32>
    %y = math.exp %x : f32
    memref.store %y, %out[%i] : memref<8xf32>
  }
  return
}"""
TO_LLVM = ["convert-scf-to-cf", "convert-to-llvm", "reconcile-unrealized-casts"]


def notes(topic, module, pipeline=None, **options):
    triage = run_job(make_job(module, pipeline, execute=False, **options), Monitor())
    return [note for note in triage.notes if note.topic == topic]


def test_without_the_openmp_pass_the_one_that_makes_the_loops_serial_is_named():
    pipeline = data_file("models/openmp.pipeline").read_text().replace("convert-scf-to-openmp,", "")
    (note,) = notes("parallelism", data_file("models/matmul.mlir"), pipeline)
    assert note.text == (
        "Pass 8, convert-scf-to-cf, turns 2 scf.parallel into serial code. No parallel construct is left after "
        "it. For threads, run convert-scf-to-openmp before it."
    )


def test_a_log_tells_it_too(tmp_path):
    flags = ["--mlir-print-ir-after-all", "--scf-forall-to-parallel", "--convert-scf-to-cf"]
    log = subprocess.run([program("mlir-opt-22"), *flags], input=COPY, text=True, capture_output=True).stderr
    (tmp_path / "dumps.log").write_text(log)
    assert [note.stage for note in notes("parallelism", tmp_path / "dumps.log")] == [2]


def test_a_pipeline_that_asks_for_threads_in_vain():
    serial = "func.func @f() { return }"
    assert "finds no scf.parallel" in notes("parallelism", serial, "convert-scf-to-openmp")[0].text
    assert notes("parallelism", serial, "cse") == []
    assert notes("parallelism", COPY, ["scf-forall-to-parallel", "convert-scf-to-openmp", *TO_LLVM]) == []


def test_a_dropped_attribute_is_noted_and_one_that_is_used_up_is_not():
    (note,) = notes("attributes", COPY, ["cse", edited(COPY, "llvm.emit_c_interface, ", "")])
    assert (note.stage, note.text) == (2, "Pass 2, becomes, drops llvm.emit_c_interface from @copy.")
    assert notes("attributes", COPY, TO_LLVM) == []


def test_attributes_that_the_user_asks_about():
    assert [note.text for note in notes("attributes", COPY, "cse", attributes=["dlti.*", "team.note"])] == [
        "No module or function has dlti.* at any stage: it was never there, so no pass dropped it.",
        "team.note: it is there from the start, and the last stage has it on @copy.",
    ]


@pytest.mark.parametrize(
    ("pipeline", "summary", "lines"),
    [
        (
            ["convert-scf-to-cf", "finalize-memref-to-llvm", "convert-func-to-llvm", "convert-arith-to-llvm", "convert-cf-to-llvm", "reconcile-unrealized-casts"],
            "has 1 unconverted op.",
            ["1 math.exp: from the input. Missing: convert-math-to-llvm."],
        ),
        (
            ["convert-to-llvm", "convert-scf-to-cf", "reconcile-unrealized-casts"],
            "The casts join converted code to those ops",
            ["made by pass 2, convert-scf-to-cf. Missing: convert-to-llvm after that. It runs too early, as pass 1.", "index to i64: made by pass 1, convert-to-llvm."],
        ),
        (
            ["convert-scf-to-cf", "convert-math-to-llvm", "finalize-memref-to-llvm", "convert-func-to-llvm", "convert-arith-to-llvm", "convert-cf-to-llvm"],
            "No reconcile-unrealized-casts runs after the passes that made them.",
            ["made by pass 3, finalize-memref-to-llvm."],
        ),
    ],
    ids=["missing", "too early", "casts"],
)  # fmt: skip
def test_what_is_left_of_a_lowering(pipeline, summary, lines):
    (note,) = notes("leftovers", COPY, pipeline)
    assert summary in note.text
    assert [line for line in lines if line not in note.detail] == [], note.detail


@pytest.mark.parametrize("pipeline", [TO_LLVM, ["finalize-memref-to-llvm"]], ids=["whole", "one step"])
def test_nothing_is_said_of_a_finished_lowering_or_of_one_step(pipeline):
    assert notes("leftovers", COPY, pipeline) == []

import pytest

import workbench as wb
from tests.variants.planted import planted
from tests.variants.test_driver import BUFFERIZE
from workbench.localize.checks import results

COPY = """
func.func @main(%x: memref<4xf32>) -> memref<4xf32> {
  %y = memref.alloc() : memref<4xf32>
  memref.copy %x, %y : memref<4xf32> to memref<4xf32>
  return %y : memref<4xf32>
}
"""
TWO_COPIES = """
func.func @main(%x: memref<4xf32>) -> (memref<4xf32>, memref<4xf32>) {
  %y = memref.alloc() : memref<4xf32>
  memref.copy %x, %y : memref<4xf32> to memref<4xf32>
  %z = memref.alloc() : memref<4xf32>
  memref.copy %y, %z : memref<4xf32> to memref<4xf32>
  return %y, %z : memref<4xf32>, memref<4xf32>
}
"""
TABLE = """
memref.global "private" constant @table : memref<2xi32> = dense<[1, 2]>
func.func @main() -> memref<2xi32> {
  %table = memref.get_global @table : memref<2xi32>
  %y = memref.alloc() : memref<2xi32>
  memref.copy %table, %y : memref<2xi32> to memref<2xi32>
  return %y : memref<2xi32>
}
"""
IN_PLACE = """
func.func @main(%x: tensor<4xf32>, %v: f32) -> tensor<4xf32> {
  %c1 = arith.constant 1 : index
  %y = tensor.insert %v into %x[%c1] : tensor<4xf32>
  return %y : tensor<4xf32>
}
"""
TENSOR_COPY = """
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = bufferization.alloc_tensor() copy(%x) : tensor<4xf32>
  return %y : tensor<4xf32>
}
"""
OUT = """
func.func @main(%x: memref<4xf32>, %out: memref<4xf32>) {
  affine.for %i = 0 to 4 {
    %a = affine.load %x[%i] : memref<4xf32>
    %b = affine.load FROM[%i] : memref<4xf32>
    %sum = arith.addf %a, %b : f32
    affine.store %sum, TO[%i] : memref<4xf32>
  }
  return
}
"""
TO_LLVM = ["finalize-memref-to-llvm", "convert-to-llvm", "reconcile-unrealized-casts"]


def notes(case):
    return [(note.stage, note.text) for note in case.triage.notes if note.topic == "ownership"]


@pytest.mark.parametrize(
    ("module", "words"),
    [
        (COPY, "result 0 an alias of argument 0"),
        (TWO_COPIES, "result 1 an alias of result 0"),
        (TABLE, "a global"),
    ],
)
def test_a_pass_that_takes_a_fresh_result_from_the_caller_is_blamed(module, words):
    case = wb.triage(module, ["cse", planted("elide_last_copy"), *TO_LLVM])
    assert (case.finding.verdict, case.finding.culprit.stage) == ("memory", 2)
    assert words in case.finding.summary
    assert (case.stages[2].mark, notes(case)) == ("wrong", [])


def test_skipped_stages_are_bisected_to_the_pass(monkeypatch):
    monkeypatch.setattr(results, "CHEAP_WORK", 0)
    case = wb.triage(
        IN_PLACE,
        [
            BUFFERIZE,
            "buffer-deallocation-pipeline",
            "convert-bufferization-to-memref",
            planted("elide_last_copy"),
            *TO_LLVM,
        ],
    )
    assert (case.finding.verdict, case.finding.culprit.name) == ("memory", "elide_last_copy")
    assert "not run" in [stage.mark for stage in case.stages]


def test_bufferization_that_returns_its_argument_is_a_note_and_so_is_the_pass_that_copies_it():
    case = wb.triage(IN_PLACE, [BUFFERIZE, "buffer-deallocation-pipeline"])
    (first, aliased), (second, copied) = notes(case)
    assert (case.finding.verdict, first) == ("ok", 1)
    assert aliased.endswith("one-shot-bufferize, makes result 0 an alias of argument 0.")
    assert "makes result 0 fresh" in copied
    assert [case.stages[n].owners() for n in (0, 1, -1)] == [
        ("a value, not a buffer",),
        ("an alias of argument 0",),
        ("fresh, and the caller's to free",),
    ]
    assert "dealloc" in case.stages[second].name or case.stages[second].name == "canonicalize"


@pytest.mark.parametrize(
    ("module", "passes"),
    [
        (TENSOR_COPY, [BUFFERIZE, planted("elide_last_copy")]),
        (COPY, [planted("elide_last_copy"), "buffer-deallocation-pipeline"]),
    ],
    ids=["before deallocation", "undone later"],
)
def test_an_alias_that_harms_no_caller_is_only_a_note(module, passes):
    case = wb.triage(module, passes)
    assert case.finding.verdict == "ok"
    assert "elide_last_copy, makes result 0 an alias of argument 0. Before, it was fresh" in notes(case)[0][1]


@pytest.mark.parametrize("module", [TWO_COPIES, TABLE], ids=["copies", "global"])
def test_sound_passes_that_move_buffers_are_not_blamed(module):
    passes = (
        "canonicalize, cse, func.func(affine-scalrep, buffer-hoisting, promote-buffers-to-stack), "
        "drop-equivalent-buffer-results, buffer-deallocation-pipeline, convert-bufferization-to-memref"
    )
    case = wb.triage(module, [passes, *TO_LLVM])
    assert (case.finding.verdict, notes(case)) == ("ok", [])


def test_an_ordinary_fresh_result_gets_no_note():
    assert notes(wb.triage(TENSOR_COPY, [BUFFERIZE, "buffer-deallocation-pipeline", *TO_LLVM])) == []


def test_an_out_parameter_is_named_with_its_pass_and_survives_a_bundle(tmp_path):
    case = wb.triage(COPY, "cse, buffer-results-to-out-params{modify-public-functions}")
    assert case.finding.verdict == "ok"
    [(stage, text)] = notes(wb.load(case.save(tmp_path / "case.zip")))
    assert (stage, "makes result 0 an out-parameter" in text) == (2, True)


@pytest.mark.parametrize(
    ("read", "written", "count"), [("%out", "%out", 1), ("%x", "%out", 0), ("%out", "%x", 0)]
)
def test_an_out_parameter_that_is_read_first_is_noted(read, written, count):
    found = notes(wb.triage(OUT.replace("FROM", read).replace("TO", written), "cse"))
    assert ["Argument 1 looks like an out-parameter" in text for _, text in found] == [True] * count

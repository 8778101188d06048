"""Modules with several public functions, and with state."""

import numpy as np
import pytest

import workbench as wb
from tests.localize.planted import becomes, edited

PAIR = """
func.func @double(%x: i32) -> i32 {
  %r = arith.addi %x, %x : i32
  return %r : i32
}
func.func @blend(%x: f32, %y: f32) -> f32 {
  %r = arith.mulf %x, %y : f32
  return %r : f32
}
"""
WITH_MAIN = PAIR.replace("@double", "@main")
COMMUTED = edited(PAIR, "mulf %x, %y", "mulf %y, %x")
SET_UP = """
memref.global "private" @table : memref<i32> = uninitialized
func.func @init(%x: i32) {
  %table = memref.get_global @table : memref<i32>
  memref.store %x, %table[] : memref<i32>
  return
}
func.func @read() -> i32 {
  %table = memref.get_global @table : memref<i32>
  %r = memref.load %table[] : memref<i32>
  return %r : i32
}
"""


def test_ok_names_its_functions_stages_and_inputs():
    finding = wb.triage(PAIR, "convert-arith-to-llvm,convert-func-to-llvm").finding
    assert finding.summary.startswith(
        "No fault found in @double and @blend: all 2 stages that a pass changed"
    )
    assert "generated sets of inputs (ordinary values, small integers" in finding.summary


def test_a_function_that_no_pass_changed_does_not_run():
    assert wb.triage(PAIR, COMMUTED).finding.summary.startswith("No fault found in @blend:")


def test_the_earliest_culprit_of_any_function_is_blamed():
    first = WITH_MAIN.replace("mulf", "divf")
    case = wb.triage(WITH_MAIN, [becomes(first), edited(first, "addi", "muli")], inputs=[3], expect=[6])
    assert case.finding.summary == "In @blend: Pass 1, becomes, changed the result, first at arith.divf."
    assert [stage.mark for stage in case.stages][1:] == ["wrong", "wrong"]
    x, y = case.inputs
    assert case.stages[1].run()[0] == x / y


def test_a_fault_beside_the_entry_is_saved_replayed_and_reduced(tmp_path):
    case = wb.triage(WITH_MAIN, edited(WITH_MAIN, "mulf", "divf"), inputs=[3], expect=lambda x: 2 * x)
    loaded = wb.load(case.save(tmp_path / "bug.zip"))
    assert loaded.replay(trust=True).outcome == "reproduced"
    assert loaded.reduce(trust=True, seconds=0).finding.culprit.stage == 1


def test_inputs_go_to_the_function_that_they_fit():
    case = wb.triage(PAIR, COMMUTED, inputs=[np.float32(2), np.float32(4)], expect=[8])
    assert case.finding.summary == "No fault found in @blend: the last stage is right on the given inputs."


def test_an_entry_narrows_and_the_verdict_says_so():
    finding = wb.triage(PAIR, edited(PAIR, "mulf", "divf"), entry="double").finding
    assert finding.verdict == "ok"
    assert finding.summary.endswith("The choice of entry left out @blend, which a pass changed.")


@pytest.mark.parametrize(
    ("call", "verdict"), [("", "inconclusive"), ("func.call @take(%p) : (!llvm.ptr) -> ()", "ok")]
)
def test_a_changed_function_that_cannot_run_alone_must_be_called(call, verdict):
    module = f"""func.func @main(%x: i32) -> i32 {{
      %p = llvm.mlir.zero : !llvm.ptr
      {call}
      return %x : i32
    }}
    func.func @take(%p: !llvm.ptr) {{
      %unused = arith.constant 1 : i32
      return
    }}"""
    assert wb.triage(module, "cse", inputs=[1]).finding.verdict == verdict


def test_a_function_that_was_made_private_may_go():
    case = wb.triage(WITH_MAIN, "symbol-privatize{exclude=main},symbol-dce")
    assert "@blend" not in case.stages[2].text
    assert case.finding.verdict == "ok"


def test_a_public_function_that_goes_is_not_ok():
    finding = wb.triage(WITH_MAIN, becomes(WITH_MAIN.partition("func.func @blend")[0])).finding
    assert (finding.verdict, finding.suspects) == ("inconclusive", (1,))
    assert "@blend is gone" in finding.unchecked[0]


def test_a_function_that_needs_another_to_run_first_is_no_input_fault():
    finding = wb.triage(SET_UP, "convert-to-llvm").finding
    assert finding.verdict == "inconclusive"
    assert "--driver" in finding.next_step


def test_a_function_without_results_is_judged_by_its_globals():
    module = SET_UP.replace("uninitialized", "dense<0>")
    stray = edited(module, "memref.store %x,", "%y = arith.addi %x, %x : i32\n memref.store %y,")
    finding = wb.triage(module, stray).finding
    assert (finding.verdict, finding.mismatches[0].output) == ("miscompile", "global @table")


def test_a_variant_is_searched_as_a_triage_is():
    module = "func.func @main(%a: i32) -> i1 {\n%c = arith.constant 812 : i32\n%r = arith.cmpi slt, %a, %c : i32\nreturn %r : i1\n}"
    comparison = wb.compare(module, {"sound": "cse", "faulty": [edited(module, "slt", "sle")]}, repeats=1)
    assert [variant["state"] for variant in comparison.json()["variants"]] == ["right", "wrong"]


def test_a_function_meets_the_state_that_others_left(tmp_path):
    module = SET_UP.replace("uninitialized", "dense<7>")
    case = wb.triage(
        module, ["cse", edited(module, "memref.load %table[] : memref<i32>", "arith.constant 7 : i32")]
    )
    assert case.finding.summary.startswith(
        "In repeated calls of @init, @read: Pass 2, becomes, changed the result"
    )
    assert wb.load(case.save(tmp_path / "bug.zip")).replay(trust=True).outcome == "reproduced"
    assert wb.triage(module, "convert-to-llvm").finding.verdict == "ok"


@pytest.mark.parametrize(
    ("after", "verdict"),
    [("memref.global @flags : memref<i32> = dense<2>", "miscompile"), ("", "inconclusive")],
)
def test_a_public_global_counts_though_no_function_uses_it(after, verdict):
    before = "memref.global @flags : memref<i32> = dense<1>"
    assert wb.triage(before + PAIR, becomes(after + PAIR)).finding.verdict == verdict


def test_a_function_that_another_of_its_name_hides_is_not_ok():
    module = f"module @a {{ {PAIR} }}\nmodule @b {{ {PAIR.replace('addi', 'muli')} }}"
    finding = wb.triage(module, edited(module, "muli", "subi")).finding
    assert (finding.verdict, finding.suspects) == ("inconclusive", (1,))
    assert "several functions @double" in finding.unchecked[0]


VIEW = "memref<4xi32, strided<[?], offset: ?>>"
SECOND_ELEMENT = f"""
func.func @main(%view: {VIEW}) -> i32 {{
  %one = arith.constant 1 : index
  %r = memref.load %view[%one] : {VIEW}
  return %r : i32
}}
"""
AS_IF_DENSE = {
    "stride": f"""%base, %offset, %size, %stride = memref.extract_strided_metadata %view
        : {VIEW} -> memref<i32>, index, index, index
      %dense = memref.reinterpret_cast %base to offset: [%offset], sizes: [4], strides: [1]
        : memref<i32> to memref<4xi32, strided<[1], offset: ?>>
      %r = memref.load %dense[%one] : memref<4xi32, strided<[1], offset: ?>>""",
    "offset": f"""%base, %offset, %size, %stride = memref.extract_strided_metadata %view
        : {VIEW} -> memref<i32>, index, index, index
      %dense = memref.reinterpret_cast %base to offset: [0], sizes: [4], strides: [%stride]
        : memref<i32> to memref<4xi32, strided<[?]>>
      %r = memref.load %dense[%one] : memref<4xi32, strided<[?]>>""",
    "cast": f"""%dense = memref.cast %view : {VIEW} to memref<4xi32>
      %r = memref.load %dense[%one] : memref<4xi32>""",
}
LOAD = f"%r = memref.load %view[%one] : {VIEW}"
LOWERING = "expand-strided-metadata,lower-affine,convert-to-llvm,reconcile-unrealized-casts"


@pytest.mark.parametrize("lost", ["stride", "offset"])
def test_a_pass_that_takes_any_view_for_a_dense_one_is_blamed(lost, tmp_path):
    case = wb.triage(SECOND_ELEMENT, ["cse", edited(SECOND_ELEMENT, LOAD, AS_IF_DENSE[lost])])
    assert case.finding.culprit.stage == 2
    assert case.finding.summary.startswith("With gaps between the elements of the arguments of @main: ")
    assert case.finding.summary.endswith("first at memref.load.")
    assert wb.load(case.save(tmp_path / "bug.zip")).replay(trust=True).outcome == "reproduced"


def test_a_sound_lowering_of_views_is_ok():
    assert wb.triage(SECOND_ELEMENT, LOWERING, all=True).finding.verdict == "ok"


def test_a_function_that_states_its_layout_gets_no_gaps():
    stated = SECOND_ELEMENT.replace(LOAD, AS_IF_DENSE["cast"])
    assert wb.triage(stated, edited(SECOND_ELEMENT, LOAD, AS_IF_DENSE["stride"])).finding.verdict == "ok"


def test_a_wrong_integer_has_no_relative_error():
    evidence = wb.triage(PAIR, edited(PAIR, "addi", "muli")).finding.evidence
    assert any("whose output is wrong: it is another number than before" in line for line in evidence)


def test_compiled_code_alone_vouches_for_no_inputs_of_a_program_that_was_undefined_on_others():
    module = """func.func @main(%x: tensor<?xi32>) -> tensor<1x?xi32> {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %size = tensor.dim %x, %c0 : tensor<?xi32>
      %trips = affine.apply affine_map<(n) -> ((n floordiv 5) * 50000000)>(%size)
      %more = scf.for %i = %c0 to %trips step %c1 iter_args(%n = %c1) -> index {
        %same = arith.minui %n, %size : index
        scf.yield %same : index
      }
      %other = arith.subi %size, %more : index
      %r = tensor.expand_shape %x [[0, 1]] output_shape [1, %other] : tensor<?xi32> into tensor<1x?xi32>
      return %r : tensor<1x?xi32>
    }"""
    assert wb.triage(module, edited(module, "[1, %other]", "[1, %size]")).finding.culprit is None

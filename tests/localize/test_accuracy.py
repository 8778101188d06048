"""Faults that only certain inputs show, and sound passes that look faulty on others."""

import numpy as np
import pytest

import workbench as wb
from tests.localize.planted import becomes, edited
from tests.support import snapshot
from workbench.execute.inputs import generate_inputs
from workbench.execute.signature import find_signature


def blamed(case):
    return case.finding.verdict, case.finding.culprit and case.finding.culprit.stage


def sets_for(module):
    ir = snapshot(module)
    return [found.arrays for found in generate_inputs(find_signature(ir, None), ir.tree, 0)]


def test_every_pair_of_integer_edges_is_tried():
    sets = sets_for("func.func @main(%a: i64, %b: i16) -> i64 { return %a : i64 }")
    pairs = {(int(a), int(b)) for a, b in sets}
    assert {(a, b) for a in (-(2**63), -1, 0, 2**63 - 1) for b in (-(2**15), -1, 0, 2**15 - 1)} <= pairs


def test_dynamic_sizes_are_empty_large_and_fitted_to_static_ones():
    sets = sets_for("""func.func @main(%a: memref<?x11xf32>, %b: memref<?x?xf32>, %c: memref<13xf32>) {
      %c0 = arith.constant 0 : index
      %n = memref.dim %a, %c0 : memref<?x11xf32>
      affine.for %i = 0 to 50 { %v = affine.load %a[%i, 0] : memref<?x11xf32> }
      return
    }""")
    assert {(0, 0, 0), (100, 100, 100), (13, 11, 13)} <= {(len(a), *b.shape) for a, b, _ in sets}


@pytest.mark.parametrize("ending", ["return %r : f32", "vector.print %r : f32\n return %x : f32"])
def test_a_zero_of_the_other_sign_is_wrong_where_the_sign_is_defined(ending):
    module = f"func.func @main(%x: f32) -> f32 {{\n %r = math.ceil %x : f32\n {ending} }}"
    lossy = edited(module, "%r = math.ceil %x", "%c = math.ceil %x : f32\n %r = math.absf %c")
    case = wb.triage(module, lossy, inputs=[-0.5])
    assert blamed(case) == ("miscompile", 1)
    assert "0 where -0 is right" in case.finding.mismatches[0].description


def test_the_sign_of_a_zero_is_free_under_fastmath():
    module = """func.func @main(%x: f32, %y: f32) -> (f32, f32) {
      %r = arith.negf %x fastmath<nsz> : f32
      return %r, %y : f32, f32
    }"""
    assert blamed(wb.triage(module, edited(module, "return %r", "return %x"), inputs=[0.0, 1.0])) == (
        "ok",
        None,
    )


def test_a_pure_op_may_leave_a_loop_that_makes_no_trips():
    module = """func.func @main(%t: tensor<4xi32>, %go: i1, %p: index) -> i32 {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %n = arith.index_castui %go : i1 to index
      %one = arith.constant 1 : i32
      %r = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %one) -> i32 {
        %v = tensor.extract %t[%p] : tensor<4xi32>
        %s = arith.addi %v, %sum : i32
        scf.yield %s : i32
      }
      return %r : i32
    }"""
    finding = wb.triage(module, "loop-invariant-code-motion").finding
    assert finding.verdict == "ok"
    assert "moves an op out of a loop" in finding.unchecked[0]


def test_an_access_that_no_input_keeps_in_range_is_the_fault_of_the_input():
    module = """func.func @main(%m: memref<4xi32>, %a: i8) -> i32 {
      %c4 = arith.constant 4 : index
      %i = arith.index_castui %a : i8 to index
      %j = arith.addi %i, %c4 : index
      %v = memref.load %m[%j] : memref<4xi32>
      return %v : i32
    }"""
    finding = wb.triage(module, "cse").finding
    assert (finding.verdict, finding.places[0].name) == ("input-fault", "memref.load")


def test_inputs_that_are_undefined_are_dropped_though_only_the_jit_runs_stage_0():
    module = """func.func @main(%a: i8, %b: i8) -> i8 {
      %r = llvm.shl %a, %b : i8
      return %r : i8
    }"""
    assert blamed(wb.triage(module, becomes(module.replace("llvm.shl", "arith.shli")))) == ("ok", None)


@pytest.mark.parametrize(
    "layout", ["affine_map<(i, j) -> (j, i)>", "affine_map<(i, j) -> (j floordiv 2, i, j mod 2)>"]
)
def test_a_normalised_memref_holds_the_same_elements(layout):
    module = f"""func.func @main(%m: memref<2x2xi32, {layout}>) -> i32 {{
      %v = affine.load %m[0, 1] : memref<2x2xi32, {layout}>
      affine.store %v, %m[1, 1] : memref<2x2xi32, {layout}>
      return %v : i32
    }}"""
    case = wb.triage(module, "normalize-memrefs", inputs=[[[1, 2], [3, 4]]], expect=[2, [[1, 2], [3, 2]]])
    assert (case.finding.verdict, case.stages[1].mark) == ("ok", "right")


def test_an_emulated_integer_is_passed_as_two_halves():
    module = "func.func @main(%a: i64) -> i64 {\n %r = arith.muli %a, %a : i64\n return %r : i64 }"
    passes = "arith-emulate-wide-int{widest-int-supported=32}"
    case = wb.triage(module, passes, inputs=[-(2**31) - 5], expect=[np.int64((2**31 + 5) ** 2)])
    assert (case.finding.verdict, case.stages[1].mark) == ("ok", "right")


def test_a_faulty_lowering_is_blamed_though_the_reference_lowering_shares_it():
    module = """func.func @main(%bits: memref<8xi1>) -> vector<4xi1> {
      %c2 = arith.constant 2 : index
      %v = vector.load %bits[%c2] : memref<8xi1>, vector<4xi1>
      return %v : vector<4xi1>
    }"""
    case = wb.triage(module, "convert-vector-to-llvm", inputs=[np.ones(8, bool)])
    assert blamed(case) == ("miscompile", 1)

"""Faults that only certain inputs show, and sound passes that look faulty on others."""

import numpy as np
import pytest

import workbench as wb
from tests.localize.planted import becomes, edited
from tests.support import snapshot
from workbench.execute.arithmetic import arithmetic_of
from workbench.execute.signature import find_signature
from workbench.localize.oracle.inputs import generate_inputs
from workbench.localize.oracle.tolerance import Yardstick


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
    assert blamed(wb.triage(module, "loop-invariant-code-motion")) == ("ok", None)
    lowered = "loop-invariant-code-motion,one-shot-bufferize{bufferize-function-boundaries}"
    assert blamed(wb.triage(module, lowered)) == ("ok", None)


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


def test_an_array_of_integers_that_no_set_fits_is_no_fault_of_the_input():
    module = """func.func @main(%t: tensor<437xf32>, %shape: tensor<3xi32>) -> tensor<?x?x?xf32> {
      %r = tensor.reshape %t(%shape) : (tensor<437xf32>, tensor<3xi32>) -> tensor<?x?x?xf32>
      return %r : tensor<?x?x?xf32>
    }"""
    assert wb.triage(module, "cse").finding.verdict == "inconclusive"


def test_inputs_that_are_undefined_are_dropped_though_only_the_jit_runs_stage_0():
    module = """func.func @main(%a: i8, %b: i8) -> i8 {
      %unknown = llvm.freeze %a : i8
      %r = arith.shli %a, %b : i8
      return %r : i8
    }"""
    assert blamed(wb.triage(module, becomes(module.replace("%unknown = llvm.freeze %a : i8", "")))) == (
        "ok",
        None,
    )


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


def test_strided_dma_transfers_are_followed():
    module = """func.func @main(%m: memref<3x4xi32>) {
      affine.for %i = 1 to 3 { affine.for %j = 1 to 3 {
        %v = affine.load %m[%i, %j] : memref<3x4xi32>
        %w = arith.muli %v, %v : i32
        affine.store %w, %m[%i, %j] : memref<3x4xi32>
      } }
      return
    }"""
    passes = "func.func(affine-data-copy-generate{generate-dma=true}),lower-affine"
    case = wb.triage(module, passes, inputs=[np.arange(12, dtype=np.int32).reshape(3, 4)])
    assert all("dma_start" in stage.text for stage in case.stages[1:])
    assert [stage.mark for stage in case.stages] == ["input", "right", "right"]


def test_roundings_may_be_skipped_once_a_pass_allows_contraction():
    module = """func.func @main(%a: f32, %b: f32) -> f32 {
      %x = arith.truncf %a : f32 to bf16
      %y = arith.truncf %b : f32 to bf16
      %p = arith.mulf %x, %y : bf16
      %s = arith.addf %p, %y : bf16
      %r = arith.extf %s : bf16 to f32
      return %r : f32
    }"""
    passes = "arith-emulate-unsupported-floats{source-types=bf16},canonicalize"
    assert blamed(wb.triage(module, passes)) == ("ok", None)


def test_an_approximation_may_convert_a_nan_that_it_returns_anyway():
    module = "func.func @main(%x: f32) -> f32 {\n %r = arith.negf %x : f32\n return %r : f32 }"
    converting = """%is_nan = arith.cmpf uno, %x, %x : f32
      %zero = arith.constant 0.0 : f32
      %one = arith.constant 1 : i32
      %part = arith.select %is_nan, %x, %zero : f32
      %whole = arith.fptosi %part : f32 to i32
      %next = arith.addi %whole, %one : i32
      %scale = arith.sitofp %next : i32 to f32
      %y = arith.mulf %x, %scale : f32
      %r = arith.negf %y"""
    assert blamed(wb.triage(module, edited(module, "%r = arith.negf %x", converting))) == ("ok", None)


@pytest.mark.parametrize("argument", ["", "%x: f32"])
def test_a_float_that_is_always_zero_is_an_answer(argument):
    module = f"""func.func @main({argument}) -> f32 {{
      %c = arith.constant 5.0 : f32
      %r = arith.subf %c, %c : f32
      return %r : f32
    }}"""
    assert blamed(wb.triage(module, "canonicalize")) == ("ok", None)


def test_of_several_conversions_the_faulty_one_is_blamed():
    module = """func.func @main(%a: i8, %b: i8) -> (i8, index) {
      %s = arith.subi %a, %b overflow<nsw> : i8
      %q = arith.ceildivsi %s, %b : i8
      %i = arith.index_cast %a : i8 to index
      return %q, %i : i8, index
    }"""
    lowered = module.replace("arith.subi", "llvm.sub")
    careless = becomes(lowered.replace("overflow<nsw>", "overflow<nuw>"))
    case = wb.triage(
        module, [becomes(lowered), careless, "arith-expand", "convert-arith-to-llvm"], inputs=[3, 5]
    )
    assert blamed(case) == ("miscompile", 2)
    assert case.finding.places[0].name == "llvm.sub"


def test_a_function_on_values_is_interpreted_to_the_end():
    module = """func.func @main(%n: i32, %x: f32) -> f32 {
      %one = arith.constant 1 : i32
      %r = scf.for %i = %one to %n step %one iter_args(%y = %x) -> f32 : i32 {
        %f = arith.sitofp %i : i32 to f32
        %p = arith.mulf %y, %f : f32
        %a = math.absf %p : f32
        scf.yield %a : f32
      }
      return %r : f32
    }"""
    case = wb.triage(module, "convert-scf-to-cf,convert-to-llvm", inputs=[5, -0.5])
    assert case.stages[2].run(5, -0.5, executor="interpreter").results[0] == 12


def test_an_index_that_is_only_a_number_gets_all_64_bits():
    module = """func.func @main(%i: index) -> index {
      %short = arith.index_cast %i : index to i32
      %long = arith.index_cast %short : i32 to index
      return %long : index
    }"""
    assert blamed(wb.triage(module, edited(module, "return %long", "return %i"))) == ("miscompile", 1)
    bound = module.replace("return", "affine.for %j = 0 to %long {}\n return")
    assert max(abs(int(i)) for (i,) in sets_for(bound)) <= 2**20


def test_a_maximum_is_no_sum_and_gets_nans():
    module = """func.func @main(%v: vector<4xf32>) -> f32 {
      %r = vector.reduction <maximumf>, %v : vector<4xf32> into f32
      return %r : f32
    }"""
    assert blamed(wb.triage(module, edited(module, "maximumf", "maxnumf"))) == ("miscompile", 1)
    assert blamed(wb.triage(module, "convert-vector-to-llvm")) == ("ok", None)


def test_the_parts_of_a_complex_sum_have_signed_zeros():
    module = """func.func @main(%x: complex<f32>) -> complex<f32> {
      %zero = complex.constant [0.0 : f32, 0.0 : f32] : complex<f32>
      %r = complex.add %x, %zero : complex<f32>
      return %r : complex<f32>
    }"""
    assert blamed(wb.triage(module, edited(module, "return %r", "return %x"))) == ("miscompile", 1)


def test_a_maximum_of_zeros_is_held_to_its_sign_only_on_given_inputs():
    module = (
        "func.func @main(%x: f32, %y: f32) -> f32 {\n %r = arith.maximumf %x, %y : f32\n return %r : f32 }"
    )
    by_hand = """%larger = arith.cmpf ogt, %x, %y : f32
      %nan = arith.cmpf uno, %x, %x : f32
      %first = arith.ori %larger, %nan : i1
      %r = arith.select %first,"""
    compares = edited(module, "%r = arith.maximumf", by_hand)
    assert blamed(wb.triage(module, compares, inputs=[0.0, -0.0])) == ("miscompile", 1)
    assert blamed(wb.triage(module, compares)) == ("ok", None)


def test_the_jit_runs_a_body_that_was_bufferized_alone():
    module = """func.func @main(%t: tensor<2xi32>, %x: i32) -> (tensor<2xi32>, tensor<2xi32>) {
      %c0 = arith.constant 0 : index
      %u = tensor.insert %x into %t[%c0] : tensor<2xi32>
      return %u, %t : tensor<2xi32>, tensor<2xi32>
    }"""
    stage = wb.triage(module, "one-shot-bufferize", execute=False).stages[1]
    assert [each.tolist() for each in stage.run([1, 2], 7, executor="jit").results] == [[7, 2], [1, 2]]


def test_a_program_that_only_converts_has_no_tolerance():
    module = "func.func @main(%x: f32) -> bf16 {\n %r = arith.truncf %x : f32 to bf16\n return %r : bf16 }"
    assert blamed(wb.triage(module, "arith-expand{include-bf16=true}")) == ("ok", None)
    twice = "%h = arith.truncf %x : f32 to f16\n %y = arith.extf %h : f16 to f32\n %r = arith.truncf %y"
    case = wb.triage(module, edited(module, "%r = arith.truncf %x", twice), inputs=[1 + 2**-8 + 2**-16])
    assert case.finding.culprit.stage == 1


def test_a_loop_whose_results_are_mixed_up_is_named():
    module = """func.func @main(%n: index, %a: i32, %b: i32) -> i32 {
      %r:2 = affine.for %i = 0 to %n iter_args(%x = %a, %y = %b) -> (i32, i32) {
        %p = arith.addi %x, %x : i32
        %q = arith.muli %y, %y : i32
        affine.yield %p, %q : i32, i32
      }
      return %r#0 : i32
    }"""
    swapped = module.replace("%x = %a, %y = %b", "%y = %b, %x = %a").replace("yield %p, %q", "yield %q, %p")
    finding = wb.triage(module, becomes(swapped), inputs=[2, 3, 5]).finding
    assert "first at affine." in finding.summary


def test_inputs_on_which_a_loop_does_not_end_leave_time_for_others():
    module = """func.func @main(%from: i32, %to: i32, %x: i8) -> (i32, i8) {
      %one = arith.constant 1 : i32
      %r = scf.while (%i = %from) : (i32) -> i32 {
        %more = arith.cmpi ne, %i, %to : i32
        scf.condition(%more) %i : i32
      } do { ^bb0(%i: i32):
        %j = arith.addi %i, %one : i32
        scf.yield %j : i32
      }
      %c = arith.constant 100 : i8
      %y = arith.minsi %x, %c : i8
      return %r, %y : i32, i8
    }"""
    assert blamed(wb.triage(module, edited(module, "constant 100", "constant 99"))) == ("miscompile", 1)


def on_vectors(type_, body):
    return f"func.func @main(%x: V, %y: V) -> V {{\n{body}\n return %r : V }}".replace(
        "V", f"vector<{type_}>"
    )


ROWS = """func.func @main(%x: memref<?x?x64xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rows = memref.dim %x, %c0 : memref<?x?x64xf32>
  %columns = memref.dim %x, %c1 : memref<?x?x64xf32>
  affine.for %i = 0 to %rows { affine.for %j = 0 to %columns {
    %v = affine.load %x[%i, %j, 3] : memref<?x?x64xf32>
    %w = arith.negf %v : f32
    affine.store %w, %x[%i, %j, 3] : memref<?x?x64xf32>
  } }
  return
}"""


def test_dynamic_sizes_differ_from_each_other():
    assert blamed(wb.triage(ROWS, edited(ROWS, "%x, %c1", "%x, %c0"))) == ("memory", 1)


def test_a_dynamic_size_passes_the_tile_that_a_pass_chose():
    first_tile = "affine.for %j = 0 to min affine_map<()[n] -> (96, n)>()[%columns]"
    assert blamed(wb.triage(ROWS, edited(ROWS, "affine.for %j = 0 to %columns", first_tile))) == (
        "miscompile",
        1,
    )


@pytest.mark.parametrize("limit", ["6.0", "448.0"])
def test_many_floats_pass_the_limit_of_a_clamp(limit):
    module = on_vectors(
        "1024xf32", f"%c = arith.constant dense<{limit}> : V\n %r = arith.minimumf %x, %c : V"
    )
    assert blamed(wb.triage(module, edited(module, "return %r", "return %x"))) == ("miscompile", 1)


def test_a_small_result_is_not_excused_by_a_function_before_it():
    module = on_vectors(
        "4xf32", "%c = arith.constant dense<1.0e-8> : V\n %t = math.tanh %x : V\n %r = arith.mulf %t, %c : V"
    )
    assert blamed(wb.triage(module, edited(module, "1.0e-8", "3.0e-8"))) == ("miscompile", 1)


@pytest.mark.parametrize("type_", ["4xf32", "4xbf16"])
def test_a_small_power_of_e_keeps_its_digits(type_):
    module = on_vectors(
        type_, "%c = arith.constant dense<-80.0> : V\n %m = arith.maximumf %x, %c : V\n %r = math.exp %m : V"
    )
    case = wb.triage(module, edited(module, "-80.0", "-16.0"), inputs=[[0, -1, -20, -30]] * 2)
    assert blamed(case) == ("miscompile", 1)


@pytest.mark.parametrize("type_", ["4xf32", "4xf16"])
def test_an_expanded_function_has_the_error_of_a_one_whatever_scales_it(type_):
    module = on_vectors(type_, "%t = math.tanh %x : V\n %r = arith.mulf %t, %y : V")
    case = wb.triage(module, "math-expand-ops", inputs=[[1e-4, 3e-4, 6e-4, 1e-3], [6e4] * 4])
    assert blamed(case) == ("ok", None)


def test_constants_may_be_folded_in_their_own_type():
    module = on_vectors(
        "4xbf16",
        """%large = arith.constant dense<2048.0> : V
        %small = arith.constant dense<0.3> : V
        %sum = arith.addf %large, %small : V
        %rest = arith.subf %sum, %large : V
        %m = arith.mulf %x, %y fastmath<contract> : V
        %n = arith.addf %m, %x fastmath<contract> : V
        %r = arith.addf %n, %rest : V""",
    )
    assert blamed(wb.triage(module, "func.func(math-uplift-to-fma)")) == ("ok", None)


@pytest.mark.parametrize(("back", "verdict"), [("1000.0", "precision"), ("700.0", "miscompile")])
def test_floats_that_are_held_in_small_integers_lose_precision(back, verdict):
    module = "func.func @main(%x: f32) -> f32 {\n %r = arith.mulf %x, %x : f32\n return %r : f32 }"
    through = f"""%up = arith.constant 1000.0 : f32
      %down = arith.constant {back} : f32
      %scaled = arith.mulf %x, %up : f32
      %small = arith.fptosi %scaled : f32 to i16
      %whole = arith.sitofp %small : i16 to f32
      %y = arith.divf %whole, %down : f32
      %r = arith.mulf %y, %y"""
    case = wb.triage(module, edited(module, "%r = arith.mulf %x, %x", through), inputs=[3.14159])
    assert blamed(case) == (verdict, 1)


@pytest.mark.parametrize(
    ("expected", "actual", "is_wrong"),
    [(np.nan, np.inf, False), (np.inf, np.nan, True), (np.inf, -np.inf, True)],
)
def test_a_sum_may_give_an_infinity_for_nan_and_nothing_else_for_an_infinity(expected, actual, is_wrong):
    ir = snapshot("""func.func @main(%a: vector<2xf32>) -> f32 {
      %r = vector.reduction <add>, %a : vector<2xf32> into f32
      return %r : f32
    }""")
    yardstick = Yardstick(arithmetic_of(ir.tree.ops))
    assert yardstick.wrong("", np.float32([expected]), np.float32([actual])).item() == is_wrong


def test_a_slow_program_is_compiled_only_once_for_its_second_opinion(monkeypatch):
    monkeypatch.setattr("workbench.localize.checks.results.CHEAP_WORK", 0)  # As in a model with many stages.
    type_ = "tensor<512x512xf32>"
    module = f"""func.func @main(%a: {type_}, %b: {type_}) -> {type_} {{
      %p = linalg.matmul ins(%a, %b : {type_}, {type_}) outs(%b : {type_}) -> {type_}
      %r = arith.addf %p, %a : {type_}
      return %r : {type_}
    }}"""
    lowering = "convert-elementwise-to-linalg,one-shot-bufferize{bufferize-function-boundaries},convert-linalg-to-loops"
    inputs = list(np.random.default_rng(0).standard_normal((2, 512, 512), np.float32))
    passes = [edited(module, "addf", "subf"), *lowering.split(","), "convert-scf-to-cf"]
    case = wb.triage(module, passes, inputs=inputs, why=False)
    assert blamed(case) == ("miscompile", 1)
    assert "Stage 5 has the same wrong values in the JIT." in case.finding.evidence

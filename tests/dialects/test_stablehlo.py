"""StableHLO in its reference interpreter."""

from pathlib import Path

import numpy as np
import pytest

import workbench as wb
from tests.execute.interpreter.harness import outputs, public_functions, read, run, small_inputs
from tests.support import data_file
from workbench.dialects.stablehlo import operators
from workbench.toolchain.model import ToolchainSpec

SHORTCUTS = Path(__file__).parent / "programs/shortcuts.mlir"


def function(signature, body):
    results = signature.partition("->")[2].strip(" ()")
    returned = ", ".join(f"%r#{n}" if ", " in results else "%r" for n in range(results.count("tensor")))
    return f"func.func @main{signature} {{\n{body}\n  return {returned} : {results}\n}}"


@pytest.mark.parametrize("entry", ["moves", "integers", "floats", "products", "windows"])
def test_each_shortcut_gives_what_the_reference_gives(entry, monkeypatch):
    inputs = small_inputs(next(op for op in public_functions(read(SHORTCUTS)) if op.symbol == entry))
    with monkeypatch.context() as patch:
        patch.setattr(operators, "_LARGE", 0)
        patch.setattr(operators, "_reference", None)
        quick = run(SHORTCUTS, *inputs, entry=entry)
    monkeypatch.setattr(operators, "shortcut", lambda *_, **__: None)
    slow = run(SHORTCUTS, *inputs, entry=entry)
    assert (quick.status, slow.status) == ("ok", "ok"), (quick.reason, slow.reason)
    for got, wanted in zip(quick.results, slow.results, strict=True):
        assert got.dtype == wanted.dtype
        np.testing.assert_allclose(got.astype(float), wanted.astype(float), rtol=1e-6)


def test_a_scan_of_jax_gives_what_jax_gave():
    module, inputs, expect = (data_file(f"faults/jax-scan.{end}") for end in ("mlir", "npz", "out.npz"))
    assert wb.triage(module, "inline,canonicalize,cse", inputs=inputs, expect=expect).finding.verdict == "ok"


@pytest.mark.parametrize("widen", [False, True])
def test_a_region_may_hold_constants_and_calls_and_use_outer_values(widen):
    module = """func.func private @key(%x: tensor<f32>, %by: tensor<f32>) -> tensor<f32> {
      %cap = stablehlo.constant dense<0x7F800000> : tensor<f32>
      %0 = stablehlo.multiply %x, %by : tensor<f32>
      %1 = stablehlo.minimum %0, %cap : tensor<f32>
      return %1 : tensor<f32>
    }""" + function(
        "(%x: tensor<3xf32>, %by: tensor<f32>) -> tensor<3xf32>",
        """%r = "stablehlo.sort"(%x) ({ ^bb0(%a: tensor<f32>, %b: tensor<f32>):
          %0 = func.call @key(%a, %by) : (tensor<f32>, tensor<f32>) -> tensor<f32>
          %1 = func.call @key(%b, %by) : (tensor<f32>, tensor<f32>) -> tensor<f32>
          %2 = stablehlo.compare LT, %0, %1 : (tensor<f32>, tensor<f32>) -> tensor<i1>
          stablehlo.return %2 : tensor<i1>
        }) {dimension = 0 : i64} : (tensor<3xf32>) -> tensor<3xf32>""",
    )
    assert outputs(run(module, np.float32([1, 3, 2]), np.float32(-1), widen=widen))[0] == [[3, 2, 1]]


@pytest.mark.parametrize(("index", "wanted"), [(0, 10), (1, 20), (-1, 20), (7, 20)])
def test_a_case_out_of_range_takes_the_last_branch(index, wanted):
    branch = "{{ %0 = stablehlo.constant dense<{}> : tensor<i32>\n stablehlo.return %0 : tensor<i32> }}"
    body = (
        f'%r = "stablehlo.case"(%i) ({branch.format(10)}, {branch.format(20)}) : (tensor<i32>) -> tensor<i32>'
    )
    assert outputs(run(function("(%i: tensor<i32>) -> tensor<i32>", body), np.int32(index)))[0] == [wanted]


def test_quantised_values_round_and_saturate():
    type_ = "tensor<3x!quant.uniform<i8:f32, 0.5:1>>"
    body = f"""%0 = stablehlo.uniform_quantize %x : (tensor<3xf32>) -> {type_}
      %1 = stablehlo.add %0, %0 : {type_}
      %r = stablehlo.uniform_dequantize %1 : ({type_}) -> tensor<3xf32>"""
    module = function("(%x: tensor<3xf32>) -> tensor<3xf32>", body)
    assert outputs(run(module, np.float32([0.6, -2.1, 50])))[0] == [[1, -4, 63]]


@pytest.mark.parametrize(
    ("element", "values", "wanted"),
    [("i4", np.int8([-8, 7, -3]), [-8, -7, 3]), ("complex<f32>", np.complex64([1j, 2, 0]), [-1j, -2, 0])],
)
def test_odd_types_reach_the_reference_and_come_back(element, values, wanted):
    type_ = f"tensor<3x{element}>"
    module = function(f"(%x: {type_}) -> {type_}", f"%r = stablehlo.negate %x : {type_}")
    assert outputs(run(module, values))[0] == [wanted]


def test_dynamic_sizes_are_worked_out_and_must_fit():
    module = function(
        "(%x: tensor<?xf32>, %shape: tensor<2xi32>) -> tensor<?x?xf32>",
        "%r = stablehlo.dynamic_reshape %x, %shape : (tensor<?xf32>, tensor<2xi32>) -> tensor<?x?xf32>",
    )
    assert outputs(run(module, np.float32([1, 2, 3, 4]), np.int32([2, 2])))[0] == [[[1, 2], [3, 4]]]
    assert run(module, np.float32([1, 2, 3]), np.int32([2, 2])).fault.kind == "undefined"


@pytest.mark.parametrize(
    ("check", "got", "status"),
    [
        ("expect_eq", 1.0, "ok"),
        ("expect_eq", 1 + 2**-23, "fault"),
        ("expect_close", 1 + 3 * 2**-23, "ok"),
        ("expect_close", 1 + 4 * 2**-23, "unsupported"),
        ("expect_close", 1.1, "fault"),
        ("expect_almost_eq", 1.0005, "ok"),
        ("expect_almost_eq", np.nan, "fault"),
    ],
)
def test_a_check_is_an_assertion(check, got, status):
    body = f"""%r = stablehlo.constant dense<1.0> : tensor<f32>
      stablehlo.custom_call @check.{check}(%x, %r) {{has_side_effect = true}} : (tensor<f32>, tensor<f32>) -> ()"""
    assert run(function("(%x: tensor<f32>) -> tensor<f32>", body), np.float32(got)).status == status


def test_so_is_an_op_of_the_check_dialect():
    body = """%r = stablehlo.abs %x : tensor<i32>
      "check.expect_eq_const"(%r) <{value = dense<3> : tensor<i32>}> : (tensor<i32>) -> ()"""
    module, spec = function("(%x: tensor<i32>) -> tensor<i32>", body), ToolchainSpec(allow_unregistered=True)
    assert [run(module, np.int32(n), spec=spec).status for n in (-3, 4)] == ["ok", "fault"]


def test_an_op_on_which_the_reference_aborts_is_not_judged():
    body = "%r = stablehlo.rng %x, %x, %shape, distribution = UNIFORM : (tensor<f32>, tensor<f32>, tensor<1xi64>) -> tensor<2xf32>"
    module = function("(%x: tensor<f32>, %shape: tensor<1xi64>) -> tensor<2xf32>", body)
    result = run(module, np.float32(1), np.int64([2]))
    assert result.status == "unsupported" and "reference interpreter" in result.reason


def test_a_large_unsigned_index_is_clamped_to_the_end():
    module = function(
        "(%x: tensor<4xi32>, %i: tensor<1x1xui32>) -> tensor<1xi32>",
        """%r = "stablehlo.gather"(%x, %i) {slice_sizes = array<i64: 1>, dimension_numbers = #stablehlo.gather<
          collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>}
          : (tensor<4xi32>, tensor<1x1xui32>) -> tensor<1xi32>""",
    )
    assert outputs(run(module, np.int32([5, 6, 7, 8]), np.uint32([[2**32 - 2]])))[0] == [[8]]


def test_select_and_scatter_is_specified_only_for_a_neutral_start():
    module = function(
        "(%x: tensor<2xf32>, %source: tensor<1xf32>, %start: tensor<f32>) -> tensor<2xf32>",
        """%r = "stablehlo.select_and_scatter"(%x, %source, %start) ({
          ^bb0(%a: tensor<f32>, %b: tensor<f32>):
            %c = stablehlo.compare GE, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
            stablehlo.return %c : tensor<i1>
          }, {
          ^bb0(%a: tensor<f32>, %b: tensor<f32>):
            %c = stablehlo.add %a, %b : tensor<f32>
            stablehlo.return %c : tensor<f32>
          }) {window_dimensions = array<i64: 2>} : (tensor<2xf32>, tensor<1xf32>, tensor<f32>) -> tensor<2xf32>""",
    )
    given = np.float32([1, 2]), np.float32([7])
    assert outputs(run(module, *given, np.float32(0)))[0] == [[0, 7]]
    assert run(module, *given, np.float32(1)).obstacle == "unspecified"


def test_the_total_order_of_floats():
    module = function(
        "(%x: tensor<4xf32>, %y: tensor<4xf32>) -> tensor<4xi1>",
        "%r = stablehlo.compare LT, %x, %y, TOTALORDER : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xi1>",
    )
    given = np.float32([-0.0, np.inf, -2, -1]), np.float32([0, np.nan, -1, -2])
    assert outputs(run(module, *given))[0] == [[True, True, True, False]]


def test_a_power_that_overflows_is_not_specified():
    module = function(
        "(%x: tensor<i32>, %y: tensor<i32>) -> tensor<i32>", "%r = stablehlo.power %x, %y : tensor<i32>"
    )
    assert outputs(run(module, np.int32(2), np.int32(30)))[0] == [2**30]
    assert run(module, np.int32(2), np.int32(65536)).obstacle == "unspecified"


def test_an_op_that_the_reference_lacks_ends_only_one_worker(monkeypatch):
    module = function(
        "(%x: tensor<2xui64>) -> (tensor<2xui64>, tensor<4xi32>)",
        "%r:2 = stablehlo.rng_bit_generator %x, algorithm = PHILOX : (tensor<2xui64>) -> (tensor<2xui64>, tensor<4xi32>)",
    )
    first = run(module, np.uint64([1, 2]))
    monkeypatch.setattr(operators, "_reference", None)
    assert first.status == "unsupported" and run(module, np.uint64([3, 4])).reason == first.reason


def test_a_constant_like_a_tensor_of_open_sizes_has_its_shape():
    module = function(
        "(%x: tensor<?xi64>) -> tensor<?xi64>",
        '%r = "chlo.constant_like"(%x) <{value = 7 : i64}> : (tensor<?xi64>) -> tensor<?xi64>',
    )
    assert outputs(run(module, np.int64([1, 2])))[0] == [[7, 7]]


@pytest.mark.parametrize(("start", "verdict"), [(0, "ok"), (1, "inconclusive")])
def test_how_often_a_reduction_takes_in_its_initial_value_blames_no_pass(start, verdict):
    module = function(
        "(%x: tensor<8xi64>) -> tensor<8xi64>",
        f"""%c = stablehlo.constant dense<{start}> : tensor<i64>
        %r = stablehlo.reduce(%x init: %c) applies stablehlo.add across dimensions = []
          : (tensor<8xi64>, tensor<i64>) -> tensor<8xi64>""",
    )
    assert wb.triage(module, "stablehlo-aggressive-simplification").finding.verdict == verdict


@pytest.mark.parametrize(
    ("sides", "is_an_order"),
    [("%a, %b", True), ("%minus_b, %minus_a", True), ("%a, %minus_b", False), ("%a, %limit", False)],
)
def test_a_sort_proves_something_only_if_its_comparator_is_an_order(sides, is_an_order):
    module = function(
        "(%x: tensor<4xi32>, %limit: tensor<i32>) -> tensor<4xi32>",
        f"""%r = "stablehlo.sort"(%x) ({{
          ^bb0(%a: tensor<i32>, %b: tensor<i32>):
            %minus_a = stablehlo.negate %a : tensor<i32>
            %minus_b = stablehlo.negate %b : tensor<i32>
            %less = stablehlo.compare LT, {sides} : (tensor<i32>, tensor<i32>) -> tensor<i1>
            stablehlo.return %less : tensor<i1>
          }}) : (tensor<4xi32>) -> tensor<4xi32>""",
    )
    assert (not run(module, np.int32([3, 1, 4, 2]), np.int32(2)).fringe) == is_an_order


def test_a_comparison_that_misstates_its_signedness_is_open_where_that_matters():
    module = function(
        "(%x: tensor<i32>, %y: tensor<i32>) -> tensor<i1>",
        "%r = stablehlo.compare LT, %x, %y, UNSIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>",
    )
    assert outputs(run(module, np.int32(1), np.int32(2)))[0] == [True]
    assert run(module, np.int32(-1), np.int32(2)).obstacle == "unspecified"

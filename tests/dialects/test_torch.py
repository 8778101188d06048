"""The dialects of torch-mlir, with PyTorch's own ops."""

import numpy as np
import pytest

import workbench as wb
from tests.execute.interpreter.harness import outputs, run
from tests.localize.planted import edited
from tests.support import data_file, library, trace
from workbench.dialects.torch import operators
from workbench.execute.interpreter import interpret
from workbench.frontends.pipelines import TO_LLVM

F4, I2 = "!torch.vtensor<[4],f32>", "!torch.vtensor<[2],si64>"
TO_LINALG = "torch-backend-to-linalg-on-tensors-backend-pipeline"
PICK = f"""func.func @main(%x: {F4}, %i: {I2}) -> !torch.vtensor<[2],f32> {{
  %axis = torch.constant.int 0
  %none = torch.constant.none
  %0 = torch.aten.cumsum %x, %axis, %none : {F4}, !torch.int, !torch.none -> {F4}
  %1 = torch.aten.index_select %0, %axis, %i : {F4}, !torch.int, {I2} -> !torch.vtensor<[2],f32>
  return %1 : !torch.vtensor<[2],f32>
}}"""
X, INDICES = np.float32([1, 2, 3, 4]), np.int64([3, 1])


@pytest.fixture(autouse=True)
def needs_pytorch():
    library("torch")


@pytest.mark.parametrize("widen", [False, True])
def test_every_stage_down_to_linalg_runs(widen):
    for stage in trace(PICK, TO_LINALG).stages:
        if stage.changed:
            result = interpret(stage.ir, "main", [X, INDICES], widen=widen)
            assert outputs(result)[0] == [[10, 3]], stage.name
            assert result.results[0].dtype == (np.float64 if widen else np.float32)


def test_an_index_out_of_bounds_is_a_fault():
    assert run(PICK, X, np.int64([3, 4])).fault.kind == "out-of-bounds"


def test_a_loop_carries_its_values():
    module = f"""func.func @main(%x: {F4}, %n: !torch.int) -> {F4} {{
      %true = torch.constant.bool true
      %0 = torch.prim.Loop %n, %true, init(%x) {{
      ^bb0(%i: !torch.int, %a: {F4}):
        %1 = torch.aten.mul.Tensor %a, %x : {F4}, {F4} -> {F4}
        torch.prim.Loop.condition %true, iter(%1 : {F4})
      }} : (!torch.int, !torch.bool, {F4}) -> {F4}
      return %0 : {F4}
    }}"""
    assert outputs(run(module, X, np.int64(2)))[0] == [[1, 8, 27, 64]]


def function(arguments, result, *lines, attributes=""):
    body = "\n".join(lines)
    return f"func.func @main({arguments}) -> {result} {attributes} {{\n{body}\nreturn %y : {result}\n}}"


def test_a_dynamic_size_of_one_is_broadcast_only_on_the_users_own_inputs():
    open_ = "!torch.vtensor<[?],f32>"
    product = f"%y = torch.aten.mul.Tensor %a, %b : {open_}, {open_} -> {open_}"
    module = function(f"%a: {open_}, %b: {open_}", open_, product)
    assert wb.triage(module, "convert-torch-to-linalg").finding.verdict == "ok"
    assert wb.triage(module, "convert-torch-to-linalg", inputs=[X, X[:1]]).finding.fault.kind == "assertion"


def test_a_fold_may_assume_that_an_integer_argument_does_not_overflow():
    types = "!torch.int, !torch.int -> !torch.int"
    lines = [f"%p = torch.aten.mul.int %n, %k : {types}", f"%y = torch.aten.floordiv.int %p, %k : {types}"]
    module = function("%n: !torch.int", "!torch.int", "%k = torch.constant.int 6", *lines)
    assert wb.triage(module, "canonicalize").finding.verdict == "ok"


@pytest.mark.parametrize(("indices", "obstacle"), [([3, 1], None), ([1, 1], "unspecified")])
def test_two_writes_to_one_element_are_not_judged(indices, obstacle):
    two = "!torch.vtensor<[2],f32>"
    scatter = f"%y = torch.aten.scatter.src %x, %axis, %i, %v : {F4}, !torch.int, {I2}, {two} -> {F4}"
    module = function(f"%x: {F4}, %i: {I2}, %v: {two}", F4, "%axis = torch.constant.int 0", scatter)
    assert run(module, X, np.int64(indices), X[:2]).obstacle == obstacle


def test_a_single_number_takes_the_rank_that_its_op_declares():
    one = "!torch.vtensor<[1],si64>"
    select = f"%y = torch.aten.select.int %i, %zero, %zero : {I2}, !torch.int, !torch.int -> {one}"
    assert outputs(run(function(f"%i: {I2}", one, "%zero = torch.constant.int 0", select), INDICES))[0] == [
        [3]
    ]


def test_a_shape_that_is_stated_must_hold():
    open_ = "!torch.vtensor<[?],f32>"
    module = function(
        f"%x: {open_}, %n: !torch.int",
        open_,
        f"%y = torch.shape.calculate {{ torch.shape.calculate.yield %x : {open_} }} shapes {{",
        "%s = torch.prim.ListConstruct %n : (!torch.int) -> !torch.list<int>",
        f"torch.shape.calculate.yield.shapes %s : !torch.list<int> }} : {open_}",
    )
    assert [run(module, X, np.int64(size)).status for size in (4, 3)] == ["ok", "fault"]


def test_onnx_ops_run_and_a_wrong_conversion_is_named():
    library("onnxruntime")
    node = f'%y = torch.operator "onnx.LeakyRelu"(%x) {{torch.onnx.alpha = 0.25 : f32}} : ({F4}) -> {F4}'
    module = function(
        f"%x: {F4}", F4, node, attributes="attributes {torch.onnx_meta.opset_version = 17 : si64}"
    )
    x = np.float32([-4, -1, 0, 2])
    assert outputs(run(module, x))[0] == [[-1, -0.25, 0, 2]]
    case = wb.triage(module, "convert-torch-onnx-to-torch", inputs=[x])
    assert case.finding.verdict == "ok"
    dumps = zip(
        ("Before", "After"), (case.stages[0].text, case.stages[1].text.replace("2.5", "5.0")), strict=True
    )
    log = "".join(f"// -----// IR Dump {when} Convert (convert) //----- //\n{text}\n" for when, text in dumps)
    assert wb.triage(log, inputs=[x]).finding.verdict == "miscompile"
    steeper = edited(module, "0.25", "0.5")
    assert (
        'first at torch.operator "onnx.LeakyRelu"' in wb.triage(module, steeper, inputs=[x]).finding.summary
    )


def test_random_numbers_are_not_judged():
    module = f"""func.func @main(%x: {F4}) -> {F4} {{
      %none = torch.constant.none
      %0 = torch.aten.bernoulli %x, %none : {F4}, !torch.none -> {F4}
      return %0 : {F4}
    }}"""
    assert "draws random numbers" in run(module, X / 8).reason


def test_without_pytorch_it_says_what_to_install(monkeypatch):
    monkeypatch.setattr(operators, "find_spec", lambda name: None)
    case = wb.triage(PICK.replace("@main", "@pick"), TO_LINALG, inputs=[X, INDICES], expect=[[10, 3]])
    assert case.finding.verdict == "ok" and "pip install 'mlir-workbench[torch]'" in str(case)


def test_the_buffers_of_tm_tensor_are_not_taken_for_uninitialised():
    case = wb.triage(PICK, f"{TO_LINALG},func.func(tm-tensor-bufferize)", inputs=[X, INDICES])
    assert case.finding.verdict in ("ok", "inconclusive") and not case.finding.culprit


def test_a_linalg_export_with_tm_tensor_runs():
    module, inputs, expect = (data_file(f"faults/cumulative-sum.{end}") for end in ("mlir", "npz", "out.npz"))
    assert wb.triage(module, "canonicalize,cse", inputs=inputs, expect=expect).finding.verdict == "ok"


def test_a_result_of_another_type_than_pytorch_gives_is_not_judged():
    narrow, wide = "!torch.vtensor<[1,1],si8>", "!torch.vtensor<[1,1],si32>"
    module = f"""func.func @main(%x: {narrow}) -> {wide} {{
      %0 = torch.aten.mm %x, %x : {narrow}, {narrow} -> {wide}
      return %0 : {wide} }}"""
    assert run(module, np.int8([[100]])).reason.endswith("but gives int8")
    module = """func.func @main(%x: !torch.float) -> !torch.int {
      %0 = torch.aten.add %x, %x : !torch.float, !torch.float -> !torch.int
      return %0 : !torch.int }"""
    assert run(module, np.float64(0.75)).reason.endswith("but gives a float")


def test_a_huge_result_is_refused_before_it_is_made():
    module = """func.func @main(%n: !torch.int) -> !torch.vtensor<[?,?],f32> {
      %none = torch.constant.none
      %sizes = torch.prim.ListConstruct %n, %n : (!torch.int, !torch.int) -> !torch.list<int>
      %0 = torch.aten.ones %sizes, %none, %none, %none, %none
        : !torch.list<int>, !torch.none, !torch.none, !torch.none, !torch.none -> !torch.vtensor<[?,?],f32>
      return %0 : !torch.vtensor<[?,?],f32> }"""
    assert run(module, np.int64(32767)).obstacle == "memory"


def test_attention_gives_what_its_loops_give():
    type_ = "tensor<1x3x4xf32>"
    module = f"""func.func @main(%q: {type_}, %k: {type_}, %mask: tensor<1x3x3xf32>) -> {type_} {{
      %zeros = arith.constant dense<0.0> : {type_}
      %0 = tm_tensor.attention ins(%q, %k, %q, %mask : {type_}, {type_}, {type_}, tensor<1x3x3xf32>)
        outs(%zeros : {type_}) -> {type_}
      return %0 : {type_}
    }}"""
    random = np.random.default_rng(0)
    inputs = [random.standard_normal((1, 3, size), np.float32) for size in (4, 4, 3)]
    first, *_, last = wb.triage(module, TO_LLVM, execute=False).stages
    np.testing.assert_allclose(first.run(*inputs, executor="interpreter")[0], last.run(*inputs)[0], atol=1e-6)


@pytest.mark.parametrize(
    ("sizes", "status", "is_promised"),
    [((5, 2), "ok", True), ((5, 3), "fault", True), ((4, 2), "fault", True), ((19, 9), "ok", False)],
)
def test_a_run_keeps_the_promises_about_symbolic_sizes(sizes, status, is_promised):
    any_ = "!torch.vtensor<[?],f32>"
    module = f"""func.func @main(%x: {any_}, %y: {any_}) -> {any_} {{
      %n = torch.symbolic_int "n" {{min_val = 2, max_val = 8}} : !torch.int
      torch.bind_symbolic_shape %x, [%n], affine_map<()[s0] -> (s0 * 2 + 1)> : {any_}
      torch.bind_symbolic_shape %y, [%n], affine_map<()[s0] -> (s0)> : {any_}
      return %x : {any_}
    }}"""
    result = run(module, *(np.ones(size, np.float32) for size in sizes))
    assert (result.status, not result.fringe) == (status, is_promised)

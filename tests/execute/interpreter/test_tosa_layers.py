"""TOSA's windows, scaling and control flow, against MLIR's own lowering and against values worked out by hand."""

import numpy as np
import pytest

from tests.execute.interpreter.harness import outputs, run
from tests.execute.jit.programs import runner

WINDOW = "stride = array<i64: 2, 1>, pad = array<i64: 1, 0, 0, 1>"
CONVOLUTION = f"{WINDOW}, dilation = array<i64: 1, 2>"
POOL = f"{WINDOW}, kernel = array<i64: 2, 2>"
SCALING = "scale32 = true, per_channel = false, rounding_mode = #tosa.rounding_mode<DOUBLE_ROUND>"
#: The shape and type of each constant, and its value if that is not random.
CONSTANTS = {
    "f": ("1x5x4x2xf32", None), "q": ("1x5x4x2xi8", None), "wide": ("6xi16", None),
    "wf": ("2x2x2x2xf32", None), "wq": ("2x2x2x2xi8", None), "bf": ("2xf32", None), "b4": ("4xf32", None),
    "bq": ("2xi32", None), "t8": ("256xi8", None), "t16": ("513xi16", None), "zf": ("1xf32", 0.0),
    "zq": ("1xi8", -3), "times": ("1xi32", 1518500250), "by": ("1xi8", 32), "rows": ("1x3x2xi8", None),
    "row": ("1x2x2xi8", None), "places": ("1x2xi32", [[2, 0]]), "wide_rows": ("1x2x4xi8", None),
}  # fmt: skip
SHAPES = {"scale": [4, 2, 2, 1], "offset": [-1, 0], "border": [1, 0]}
OPS = [
    ("conv2d", "f wf bf zf zf", f"{CONVOLUTION}, acc_type = f32", "1x3x3x2xf32"),
    ("conv2d", "q wq bq zq zq", f"{CONVOLUTION}, acc_type = i32", "1x3x3x2xi32"),
    ("depthwise_conv2d", "f wf b4 zf zf", f"{CONVOLUTION}, acc_type = f32", "1x3x3x4xf32"),
    ("max_pool2d", "q", POOL, "1x3x4x2xi8"),
    ("avg_pool2d", "f zf zf", f"{POOL}, acc_type = f32", "1x3x4x2xf32"),
    ("avg_pool2d", "q zq zq", f"{POOL}, acc_type = i32", "1x3x4x2xi8"),
    ("rescale", "q times by zq zq", f"{SCALING}, input_unsigned = false, output_unsigned = false", "1x5x4x2xi8"),
    ("resize", "f scale offset border", "mode = #tosa.resize_mode<BILINEAR>", "1x10x7x2xf32"),
    ("resize", "q scale offset border", "mode = #tosa.resize_mode<BILINEAR>", "1x10x7x2xi32"),
    ("resize", "q scale offset border", "mode = #tosa.resize_mode<NEAREST_NEIGHBOR>", "1x10x7x2xi8"),
    ("scatter", "rows places row", "", "1x3x2xi8"),
    ("matmul", "rows wide_rows zq zq", "", "1x3x4xi32"),
    ("table", "q t8", "", "1x5x4x2xi8"),
    ("table", "wide t16", "", "6xi32"),
]  # fmt: skip


def program(constants, ops):
    random, lines = np.random.default_rng(0), []
    for name, (type_, value) in constants.items():
        if value is None:
            numbers = random.integers(-128, 128, [int(size) for size in type_.split("x")[:-1]])
            value = (numbers / 4 if "f" in type_ else numbers * (200 if name == "wide" else 1)).tolist()
        lines.append(
            f'%{name} = "tosa.const"() {{values = dense<{value}> : tensor<{type_}>}} : () -> tensor<{type_}>'
        )
    kinds = {name: f"tensor<{type_}>" for name, (type_, _) in constants.items()}
    for name, sizes in SHAPES.items():
        kinds[name] = f"!tosa.shape<{len(sizes)}>"
        lines.append(
            f"%{name} = tosa.const_shape {{values = dense<{sizes}> : tensor<{len(sizes)}xindex>}} : () -> {kinds[name]}"
        )
    for number, (name, operands, attributes, type_) in enumerate(ops):
        uses = ", ".join(f"%{each}" for each in operands.split())
        types = ", ".join(kinds[each] for each in operands.split())
        lines.append(f'%{number} = "tosa.{name}"({uses}) {{{attributes}}} : ({types}) -> tensor<{type_}>')
    results = ", ".join(f"tensor<{op[3]}>" for op in ops)
    lines.append(f"return {', '.join(f'%{number}' for number in range(len(ops)))} : {results}")
    return f"func.func @main() -> ({results}) {{\n" + "\n".join(lines) + "\n}"


def test_each_op_agrees_with_its_lowering():
    with runner(program(CONSTANTS, OPS), "builtin.module(cse)") as stages:
        interpreted, compiled = stages.interpret(0, ()), stages.run(0, ())
    assert (interpreted.reason or interpreted.status, compiled.reason or compiled.status) == ("ok", "ok")
    for op, ours, theirs in zip(OPS, interpreted.results, compiled.results, strict=True):
        np.testing.assert_array_equal(ours, theirs, err_msg=op[0], strict=True)


@pytest.mark.parametrize(
    ("pads", "row"), [("0, 0", [2, 11, 120, 201, 1981]), ("-1, 1", [11, 120, 201, 1981, 1])]
)
def test_a_transposed_convolution_adds_where_windows_overlap(pads, row):
    constants = {
        "x": ("1x1x2x1xf32", [[[[1.0], [20.0]]]]),
        "w": ("1x1x3x1xf32", [[[[1.0], [10.0], [99.0]]]]),
        "b": ("1xf32", 1.0),
        "z": ("1xf32", 0.0),
    }
    attributes = f"acc_type = f32, stride = array<i64: 1, 2>, out_pad = array<i64: 0, 0, {pads}>"
    module = program(constants, [("transpose_conv2d", "x w b z z", attributes, "1x1x5x1xf32")])
    assert run(module).results[0].ravel().tolist() == row


def test_a_loop_with_a_branch():
    module = """!t = tensor<i32>
    func.func @main(%start: !t, %end: !t, %twice: tensor<i1>) -> !t {
      %r = "tosa.while_loop"(%start) ({ ^bb0(%n: !t):
        %more = tosa.greater %end, %n : (!t, !t) -> tensor<i1>
        tosa.yield %more : tensor<i1>
      }, { ^bb0(%n: !t):
        %next = "tosa.cond_if"(%twice, %n) ({ ^bb0(%m: !t):
          %sum = tosa.add %m, %m : (!t, !t) -> !t
          tosa.yield %sum : !t
        }, { ^bb0(%m: !t):
          tosa.yield %end : !t
        }) : (tensor<i1>, !t) -> !t
        tosa.yield %next : !t
      }) : (!t) -> !t
      return %r : !t
    }"""
    assert [outputs(run(module, np.int32(3), np.int32(20), twice))[0] for twice in (True, False)] == [
        [24],
        [20],
    ]


def test_fourier_transforms_agree_with_their_lowering():
    module = """!t = tensor<1x2x4xf32>
    !h = tensor<1x2x3xf32>
    func.func @main(%x: !t, %y: !t) -> (!t, !t, !h, !h) {
      %a, %b = "tosa.fft2d"(%x, %y) {inverse = true} : (!t, !t) -> (!t, !t)
      %c, %d = "tosa.rfft2d"(%x) : (!t) -> (!h, !h)
      return %a, %b, %c, %d : !t, !t, !h, !h
    }"""
    inputs = np.random.default_rng(0).random((2, 1, 2, 4), np.float32)
    with runner(module, "builtin.module(cse)") as stages:
        interpreted, compiled = stages.interpret(0, inputs), stages.run(0, inputs)
    for ours, theirs in zip(outputs(interpreted)[0], outputs(compiled)[0], strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_shapes_are_computed():
    module = """!s = !tosa.shape<1>
    func.func @main(%x: tensor<?xi32>) -> tensor<?x?xi32> {
      %two = tosa.const_shape {values = dense<2> : tensor<1xindex>} : () -> !s
      %n = "tosa.dim"(%x) {axis = 0 : i32} : (tensor<?xi32>) -> !s
      %half = tosa.div_ceil_shape %n, %two : (!s, !s) -> !s
      %both = tosa.concat_shape %half, %two : (!s, !s) -> !tosa.shape<2>
      %r = tosa.reshape %x, %both : (tensor<?xi32>, !tosa.shape<2>) -> tensor<?x?xi32>
      return %r : tensor<?x?xi32>
    }"""
    assert outputs(run(module, np.arange(6)))[0] == [[[0, 1], [2, 3], [4, 5]]]
    assert run(module, np.arange(5)).fault.message == "tosa.reshape reshapes 5 elements to 3x2"

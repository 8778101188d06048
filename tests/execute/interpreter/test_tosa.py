"""The TOSA rules, against MLIR's own lowering and against values worked out by hand."""

import numpy as np
import pytest

import workbench as wb
from tests.execute.jit.programs import runner

F, I, B = "tensor<2x3xf32>", "tensor<2x3xi32>", "tensor<2x3xi1>"  # noqa: E741
SHAPES = {"s6": [6], "s01": [0, 1], "s22": [2, 2], "s21": [2, 1], "pads": [1, 0, 0, 2], "s123": [1, 2, 3], "s132": [1, 3, 2]}  # fmt: skip
VALUES = {
    "x": F, "y": F, "i": I, "j": I, "row": "tensor<1x3xf32>", "no": "tensor<1xi8>", "two": "tensor<1xi8>",
    "zf": "tensor<1xf32>", "zi": "tensor<1xi32>", **{name: f"!tosa.shape<{len(s)}>" for name, s in SHAPES.items()},
}  # fmt: skip
#: The op, its operands, its attributes and its type. The result of line n is %n.
OPS = [
    ("greater", "x y", "", B), ("greater_equal", "i j", "", B), ("equal", "i j", "", B),
    ("reshape", "x s123", "", "tensor<1x2x3xf32>"), ("reshape", "y s132", "", "tensor<1x3x2xf32>"),
    ("matmul", "3 4 zf zf", "", "tensor<1x2x2xf32>"), ("select", "0 x row", "", F), ("logical_not", "0", "", B),
    *((name, "x row", "", F) for name in ("add", "sub", "maximum", "minimum")),
    *((name, "x", "", F) for name in ("abs", "ceil", "floor", "exp", "tanh", "sigmoid", "reciprocal", "identity")),
    *((name, "i j", "", I) for name in ("intdiv", "bitwise_xor", "logical_left_shift", "logical_right_shift", "maximum")),
    ("arithmetic_right_shift", "i j", "round = true", I), ("clz", "i", "", I), ("bitwise_not", "i", "", I),
    ("mul", "i j two", "", I), ("mul", "x y no", "", F), ("negate", "x zf zf", "", F), ("negate", "i zi zi", "", I),
    ("clamp", "x", "min_val = -1.0 : f32, max_val = 2.0 : f32", F),
    ("clamp", "i", "min_val = -1 : i32, max_val = 20 : i32", I),
    ("cast", "x", "", "tensor<2x3xi8>"), ("cast", "0", "", I), ("cast", "i", "", F), ("cast", "i", "", B),
    ("cast", "i", "", "tensor<2x3xi8>"), ("cast", "x", "", "tensor<2x3xf16>"),
    *((f"reduce_{name}", "x", "axis = 1 : i32", "tensor<2x1xf32>") for name in ("sum", "product", "max")),
    ("reduce_min", "i", "axis = 0 : i32", "tensor<1x3xi32>"), ("reduce_all", "0", "axis = 0 : i32", "tensor<1x3xi1>"),
    ("argmax", "x", "axis = 1 : i32", "tensor<2xi32>"), ("reverse", "i", "axis = 1 : i32", I),
    ("transpose", "i", "perms = array<i32: 1, 0>", "tensor<3x2xi32>"), ("reshape", "i s6", "", "tensor<6xi32>"),
    ("concat", "i j", "axis = 0 : i32", "tensor<4x3xi32>"), ("slice", "i s01 s22", "", "tensor<2x2xi32>"),
    ("tile", "i s21", "", "tensor<4x3xi32>"), ("pad", "i pads zi", "", "tensor<3x5xi32>"),
]  # fmt: skip


def every_op():
    types = VALUES | {str(number): op[3] for number, op in enumerate(OPS)}
    lines = [
        f'%{name} = "tosa.const"() {{values = dense<{value}> : {types[name]}}} : () -> {types[name]}'
        for name, value in (("no", 0), ("two", 2), ("zf", 0.0), ("zi", 0), ("row", [[0.5, -1.0, 2.0]]))
    ]
    lines += [
        f"%{name} = tosa.const_shape {{values = dense<{sizes}> : tensor<{len(sizes)}xindex>}} : () -> {types[name]}"
        for name, sizes in SHAPES.items()
    ]
    for number, (name, operands, attributes, type_) in enumerate(OPS):
        uses, kinds = zip(*((f"%{each}", types[each]) for each in operands.split()), strict=True)
        lines.append(
            f'%{number} = "tosa.{name}"({", ".join(uses)}) {{{attributes}}} : ({", ".join(kinds)}) -> {type_}'
        )
    results = ", ".join(op[3] for op in OPS)
    lines.append(f"return {', '.join(f'%{number}' for number in range(len(OPS)))} : {results}")
    return (
        f"func.func @main(%x: {F}, %y: {F}, %i: {I}, %j: {I}) -> ({results}) {{\n" + "\n".join(lines) + "\n}"
    )


def test_each_op_agrees_with_its_lowering():
    inputs = (
        [[2.5, -0.25, 300.0], [-3.5, 1.5, -200.0]],
        [[1.0, 2.0, 3.0], [-4.0, 1.5, 6.0]],
        [[-7, 0, 1000], [6, 3, -129]],
        [[1, 2, 5], [2, 3, 31]],
    )
    with runner(every_op(), "builtin.module(cse)") as stages:
        interpreted, compiled = stages.interpret(0, inputs), stages.run(0, inputs)
    assert (interpreted.reason or interpreted.status, compiled.reason or compiled.status) == ("ok", "ok")
    for op, ours, theirs in zip(OPS, interpreted.results, compiled.results, strict=True):
        np.testing.assert_allclose(
            ours, theirs, rtol=1e-6 * (ours.dtype.kind == "f"), err_msg=op[0], strict=True
        )


@pytest.mark.parametrize(("distance", "verdict"), [(3, "ok"), (40, "input-fault")])
def test_a_shift_that_is_too_far_is_the_fault_of_the_input(distance, verdict):
    module = f"""func.func @main(%i: {I}) -> {I} {{
      %by = "tosa.const"() {{values = dense<{distance}> : {I}}} : () -> {I}
      %r = tosa.logical_left_shift %i, %by : ({I}, {I}) -> {I}
      return %r : {I}
    }}"""
    case = wb.triage(module, "func.func(tosa-to-linalg)", inputs=[np.ones((2, 3), np.int32)])
    assert case.finding.verdict == verdict

import gc

import numpy as np
import pytest

from tests.support import model_trace, snapshot, trace
from workbench.ir.attributes import constant, integers
from workbench.ir.constants import Constants
from workbench.ir.locations import OpRef, labels, strip_locations
from workbench.ir.types import ShapedType, function_type, shaped


def returning(attribute, type_):
    return f"func.func @f() -> {type_} {{\n  %c = arith.constant {attribute} : {type_}\n  return %c : {type_}\n}}"


def value_in(ir):
    return constant(ir.tree.ops[2].attributes["value"], ir.constants)


@pytest.mark.parametrize(
    ("literal", "type_", "expected"),
    [
        ("dense<[[1, -2], [255, 4]]>", "tensor<2x2xi8>", np.array([[1, -2], [-1, 4]], np.int8)),
        (
            "dense<[0x7FC00000, 0xFF800000, 0.1]>",
            "tensor<3xf32>",
            np.array([np.nan, -np.inf, 0.1], np.float32),
        ),
        ("dense<(1.0, -2.0)>", "tensor<2xcomplex<f32>>", np.array([1 - 2j] * 2, np.complex64)),
        ("dense<>", "tensor<0xi32>", np.zeros(0, np.int32)),
        ("-3", "i4", np.array(-3, np.int8)),
        (f"dense<{[n % 3 == 0 for n in range(301)]}>".lower(), "tensor<301xi1>", np.arange(301) % 3 == 0),
        (f"dense<{list(range(500))}>", "tensor<500xi64>", np.arange(500)),
    ],
    ids=["i8", "bit-patterns", "complex", "empty", "i4", "large-i1", "large"],
)
def test_constants_have_their_values(literal, type_, expected):
    actual = value_in(snapshot(returning(literal, type_)))
    assert actual.dtype == expected.dtype
    np.testing.assert_array_equal(actual, expected)


def test_a_large_inline_constant_is_stored_once_and_restored():
    stages = trace(
        returning(f"dense<{list(range(5000))}>", "tensor<5000xi32>"), "convert-func-to-llvm"
    ).stages
    assert all(len(stage.ir.text) < 1000 for stage in stages)
    assert len(stages[1].ir.constants) == 1
    assert 'dense<"0x' in stages[0].ir.source()
    np.testing.assert_array_equal(value_in(snapshot(stages[0].ir.source())), np.arange(5000))


def test_a_changed_weight_changes_the_digest():
    first = model_trace("mlp").stages[0].ir
    assert snapshot(first.source()).digest == first.digest
    assert snapshot(first.source().replace('"0x0400000075', '"0x0400000076')).digest != first.digest


def test_the_files_go_with_the_constants():
    constants = Constants()
    path = constants[constants.add(b"x" * 1000)].path
    assert path.read_bytes() == b"x" * 1000
    del constants
    gc.collect()
    assert not path.parent.exists()


def test_every_shown_op_has_the_line_that_names_it():
    for stage in model_trace("attention").stages[::6]:
        lines = stage.ir.text.split("\n")
        assert len(stage.ir.structure.spans) > len(stage.ir.tree.ops) // 2
        for op, (first, _) in stage.ir.structure.spans.items():
            assert stage.ir.tree.ops[op].name.partition(".")[2] in lines[first - 1]


def test_types():
    assert shaped("memref<?x4xvector<2xf32>, strided<[4, 1], offset: ?>>").strided == ((4, 1), None)
    assert shaped("tensor<*xi1>") == ShapedType("tensor", None, "i1")
    assert shaped("vector<[4]xf32>").scalable
    assert function_type("(i1, (i1) -> i1) -> (f32, f32)") == (("i1", "(i1) -> i1"), ("f32", "f32"))
    assert integers("array<i64: 1, -2>") == integers("[1 : i8, -2]") == [1, -2]


def test_locations():
    assert labels('fused["wb-stage-3":7:0, "model.py":2:1, "wb-stage-3":9:0]') == [OpRef(3, 7), OpRef(3, 9)]
    text = '"a"() {s = " loc(x)"} : () -> () loc(callsite("f)" at unknown))\nmemref.alloc()'
    assert strip_locations(text) == '"a"() {s = " loc(x)"} : () -> ()\nmemref.alloc()'

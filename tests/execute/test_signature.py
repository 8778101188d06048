import ml_dtypes
import numpy as np
import pytest

from tests.support import snapshot
from workbench.errors import WorkbenchError
from workbench.execute.signature import NotRunnable, Signature, check_inputs, find_signature, port_of


def function(name, body=""):
    return f"func.func {name}() {{ {body}\n return }}\n"


@pytest.mark.parametrize(
    ("text", "entry"),
    [
        (function("@helper") + function("@top", "call @helper() : () -> ()"), "top"),
        (function("@a") + function("@main") + function("@b"), "main"),
        (function("private @spare") + function("@again", "call @again() : () -> ()"), "again"),
        (f"module {{ module @inner {{ {function('private @only')} }} }}", "only"),
        ("llvm.func @f(%x: i32) -> i32 { llvm.return %x : i32 }", "f"),
    ],
)
def test_the_entry_is_found(text, entry):
    assert find_signature(snapshot(text), None).entry == entry


@pytest.mark.parametrize(
    ("text", "entry", "error", "words"),
    [
        (function("@a") + function("@b"), None, WorkbenchError, "@a, @b. Name one with --entry"),
        (function("@forward"), "foward", WorkbenchError, "Did you mean 'forward'"),
        ("func.func private @f()\n", None, NotRunnable, "no function with a body"),
        ("func.func @f(%p: !llvm.ptr) { return }", None, NotRunnable, "the type !llvm.ptr"),
    ],
)
def test_no_clear_entry_is_explained(text, entry, error, words):
    with pytest.raises(error, match=words):
        find_signature(snapshot(text), entry)


def checked(type_, value):
    return check_inputs(Signature("f", (port_of(type_),), ()), [value])[0]


@pytest.mark.parametrize(
    ("type_", "value", "expected"),
    [
        ("tensor<?x2xf32>", np.asfortranarray([[1, 2], [3, 4]], np.float32), [[1, 2], [3, 4]]),
        ("f32", 0.1, np.float32(0.1).item()),
        ("tensor<2xf32>", np.array([0.5, np.inf]), [0.5, np.inf]),
        ("vector<2xi8>", np.uint8([255, 1]), [-1, 1]),
        ("i4", 15, -1),
        ("memref<*xi32>", np.array([[1]], ">i8"), [[1]]),
        ("tensor<1xbf16>", np.array([1.5], ml_dtypes.bfloat16).view("V2"), [1.5]),
        ("tensor<2xi1>", [0, 1], [False, True]),
        ("ui64", 2**64 - 1, 2**64 - 1),
    ],
)
def test_inputs_are_converted_without_loss(type_, value, expected):
    array = checked(type_, value)
    assert (array.dtype, array.tolist(), array.flags.c_contiguous) == (port_of(type_).dtype, expected, True)


@pytest.mark.parametrize(
    ("type_", "value", "words"),
    [
        (
            "tensor<?x3xf32>",
            np.zeros((3, 2), np.float32),
            r"needs the shape \(any, 3\), but has the shape \(3, 2\)",
        ),
        ("tensor<1xf32>", np.array([0.1]), "needs float32 values, but has float64"),
        ("i8", 300, "needs int8"),
        ("i8", np.int64(200), "needs int8"),
        ("i32", 1.5, "needs int32"),
        ("i1", 2, "needs bool"),
        ("f32", 1j, "needs float32"),
        ("f32", "one", "is no array"),
        ("tensor<2xf32>", [[1], [2, 3]], "is no array"),
    ],
)
def test_wrong_inputs_are_explained(type_, value, words):
    with pytest.raises(WorkbenchError, match=words):
        checked(type_, value)


def test_a_wrong_count_shows_the_signature():
    with pytest.raises(WorkbenchError, match=r"@f\(f32\) takes 1 input, but got 0"):
        check_inputs(Signature("f", (port_of("f32"),), ()), [])

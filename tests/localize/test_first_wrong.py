"""The op at fault, in programs that are too long for the interpreter, and where it was folded away."""

import numpy as np
import pytest

import workbench as wb
from benchmarks.long_cases import after_a_long_loop, larger, the_op, triage
from tests.localize.planted import becomes, edited
from tests.support import data_file, known_cases, program

CASES = {case["name"]: case for case in known_cases()}
#: Each element of a row of %y becomes the sum of that row of %x.
TWO_LOOPS = """
func.func private @kernel(%x: memref<2000x1000xf32>, %y: memref<2000x1000xf32>) {
  %zero = arith.constant 0.0 : f32
  %sums = memref.alloc() : memref<2000xf32>
  affine.for %i = 0 to 2000 {
    affine.store %zero, %sums[%i] : memref<2000xf32>
  }
  affine.for %i = 0 to 2000 {
    affine.for %j = 0 to 1000 {
      %term = affine.load %x[%i, %j] : memref<2000x1000xf32>
      %sum = affine.load %sums[%i] : memref<2000xf32>
      %next = arith.addf %sum, %term : f32
      affine.store %next, %sums[%i] : memref<2000xf32>
    }
    affine.for %j = 0 to 1000 {
      %total = affine.load %sums[%i] : memref<2000xf32>
      affine.store %total, %y[%i, %j] : memref<2000x1000xf32>
    }
  }
  return
}
func.func @main(%x: memref<2000x1000xf32>, %y: memref<2000x1000xf32>) {
  func.call @kernel(%x, %y) : (memref<2000x1000xf32>, memref<2000x1000xf32>) -> ()
  return
}"""
FOLDABLE = """
func.func @main(%x: i32, %y: i32) -> i32 {
  %seven = arith.constant 7 : i32
  %low = arith.andi %x, %seven : i32
  %sum = arith.addi %low, %y : i32
  %square = arith.muli %sum, %sum : i32
  return %square : i32
}"""


def roles(finding):
    return [(place.role, place.name, place.source.line) for place in finding.places]


def text_of(name):
    return data_file(f"cases/{name}.mlir").read_text()


@pytest.mark.parametrize(
    ("name", "op"),
    [
        ("digits-to-number", ("vector.extract", 9)),
        ("stretch-then-reshape", ("vector.broadcast", 3)),
        ("negated-product-accumulate", ("linalg.matmul", 2)),
        ("in-place-overwrite-with-scalar", ("linalg.generic", 2)),
    ],
)
def test_a_long_loop_before_the_fault_does_not_hide_its_op(name, op):
    finding = triage(CASES[name], after_a_long_loop(text_of(name)))
    assert the_op(finding) == op
    assert any("no second opinion" in text for text in finding.unchecked)


def test_a_wrong_element_is_followed_to_the_load_that_read_an_overwritten_value():
    name = "subtract-first-element"
    finding = wb.triage(
        larger(name, text_of(name)),
        CASES[name]["pipeline"],
        inputs=[np.arange(4, 2_000_004)],
        opt=program("mlir-opt-22"),
    ).finding
    assert {("store", "affine.store", 11), ("load", "affine.load", 4)} <= set(roles(finding))


def test_the_interpreter_confirms_the_one_op():
    name = "subtract-first-element"
    finding = triage(CASES[name], after_a_long_loop(text_of(name)))
    assert any("ran that affine.for alone, and got a wrong value too" in text for text in finding.evidence)


def test_an_uninitialised_element_is_followed_through_a_sum_to_the_first_read():
    short = edited(TWO_LOOPS, "2000 {\n    affine.store", "1999 {\n    affine.store")
    halves = np.full((2000, 1000), 0.5, np.float32)
    finding = wb.triage(TWO_LOOPS, short, inputs=[halves, halves]).finding
    assert finding.summary.endswith("affine.load reads memory that nothing has written.")
    assert roles(finding)[0] == ("op", "affine.load", 11)
    assert ("allocation", "memref.alloc", 4) in roles(finding)


@pytest.mark.parametrize("long", [False, True])
@pytest.mark.parametrize("value", ["%x", "%seven"])
def test_a_folded_op_is_named_as_it_stood_and_not_its_user(value, long):
    text = after_a_long_loop(FOLDABLE) if long else FOLDABLE
    folded = text.replace("  %low = arith.andi %x, %seven : i32", "").replace("%low", value)
    place = wb.triage(text, becomes(folded), inputs=[100, 3]).finding.places[0]
    assert (place.role, place.name, place.ref.stage) == ("op", "arith.andi", 0)

"""An executor and a check, each added by one file from outside the package."""

import runpy
from pathlib import Path

import pytest

import workbench as wb
from tests.localize.planted import becomes, edited
from workbench.execute.executor import FACTORIES
from workbench.localize.checks.order import CHECKS

TRIPLE = """func.func @main(%x: i32) -> i32 {
  %c = arith.constant 3 : i32
  %r = arith.muli %x, %c : i32
  return %r : i32
}"""
OFFLOADED = """func.func private @launch(!llvm.ptr) -> i32
func.func @main(%x: i32) -> i32 attributes {board.scale = 3} {
  %queue = llvm.mlir.zero : !llvm.ptr
  %r = func.call @launch(%queue) : (!llvm.ptr) -> i32
  return %r : i32
}"""


@pytest.fixture
def add():
    factories, checks = FACTORIES[:], CHECKS[:]
    yield lambda name: runpy.run_path(str(Path(__file__).parent / "outside" / name))
    FACTORIES[:] = [each for each in FACTORIES if each in factories or each.__module__ != "<run_path>"]
    CHECKS[:] = checks


def test_an_executor_judges_the_stages_that_only_it_can_run(add):
    passes = [becomes(OFFLOADED), edited(OFFLOADED, "scale = 3", "scale = 4")]
    assert wb.triage(TRIPLE, passes, inputs=[5]).finding.verdict == "inconclusive"
    add("board.py")
    case = wb.triage(TRIPLE, passes, inputs=[5])
    assert (case.finding.verdict, case.finding.culprit.stage) == ("miscompile", 2)
    assert "Stage 1 is right in the board, and stage 2 is wrong in the board" in " ".join(
        case.finding.evidence
    )


def test_a_check_gives_a_finding_of_its_own(add):
    dividing = edited(
        TRIPLE,
        "%r = arith.muli %x,",
        "%one = arith.divsi %c, %c : i32\n%y = arith.muli %x, %one : i32\n%r = arith.muli %y,",
    )
    assert wb.triage(TRIPLE, dividing, inputs=[5]).finding.verdict == "ok"
    add("no_division.py")
    case = wb.triage(TRIPLE, dividing, inputs=[5])
    assert (case.finding.summary, case.finding.places[0].name) == (
        "becomes brought in a division.",
        "arith.divsi",
    )
    assert case.stages[1].mark == "wrong"

"""The runner libraries' functions print what mlir-runner prints, before and after lowering."""

import pytest

from tests.execute.jit.test_library import Program, drawing, from_mlir_runner, printing, verifying
from tests.support import trace
from workbench.execute.interpreter import interpret

LOWERING = "lower-affine,convert-vector-to-llvm,convert-to-llvm,reconcile-unrealized-casts"


@pytest.mark.parametrize("fill", [printing, verifying, drawing])
def test_a_program_prints_what_mlir_runner_prints(fill):
    fill(program := Program())
    text = str(program).replace("70000", "300")
    stages = trace(text, LOWERING).stages
    for stage in (stages[0], stages[-1]):
        run = interpret(stage.ir, "main", [])
        assert (run.reason, run.fault, run.printed) == ("", None, from_mlir_runner(text))

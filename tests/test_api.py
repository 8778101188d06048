import subprocess
import sys

import numpy as np
import pytest

import workbench as wb
from tests.support import data_file, model_trace, snapshot

AXPY = """
func.func @main(%a: f32, %x: tensor<?xf32>, %out: memref<1xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  memref.store %a, %out[%c0] : memref<1xf32>
  %square = arith.mulf %x, %x : tensor<?xf32>
  %sum = arith.addf %square, %x : tensor<?xf32>
  vector.print %a : f32
  return %sum : tensor<?xf32>
}
"""
INPUTS = [2.5, np.array([1, 2, 3], np.float32), np.zeros(1, np.float32)]


@pytest.fixture(scope="module")
def case():
    return wb.triage(
        AXPY,
        "convert-elementwise-to-linalg, one-shot-bufferize{bufferize-function-boundaries}",
        inputs=INPUTS,
    )


@pytest.mark.parametrize("executor", [None, "interpreter"])
def test_a_run_yields_results_buffers_and_prints(case, executor):
    outputs = case.stages[2].run(4.0, [5, 6], [0], executor=executor)
    assert [array.tolist() for array in outputs] == [[30, 42]]
    assert (outputs.buffers[2].tolist(), outputs.printed) == ([4], "4\n")


def test_a_run_without_arrays_takes_those_of_the_triage(case):
    assert case.stages[1].run()[0].tolist() == [2, 6, 12]


def test_an_intermediate_value(case):
    assert case.stages[0].value("%0").tolist() == [1, 4, 9]
    line = 1 + next(n for n, text in enumerate(case.stages[2].text.split("\n")) if "linalg.generic" in text)
    assert case.stages[2].value(line).tolist() == [
        1,
        4,
        9,
    ]  # An op without results gives the buffer that it wrote.
    with pytest.raises(wb.WorkbenchError, match="No op of this stage defines %nope"):
        case.stages[0].value("%nope")


def test_the_command_of_a_stage_gives_that_stage(case, tmp_path):
    command = case.stages[2].command(tmp_path / "a folder's name")
    printed = subprocess.run(str(command), shell=True, capture_output=True, text=True, check=True).stdout
    assert snapshot(printed).text == case.stages[2].text


def test_a_live_module_and_capture():
    script = """
import workbench as wb
from torch_mlir import ir, passmanager
with ir.Context():
    module = ir.Module.parse("func.func @f(%a: i32) -> i32 { %b = arith.addi %a, %a : i32 return %b : i32 }")
    print(wb.triage(module, "convert-to-llvm").finding.verdict)
    with wb.capture(inputs=[3]) as cases:
        passmanager.PassManager.parse("builtin.module(cse,convert-to-llvm)").run(module.operation)
print(len(cases), cases[0].finding.verdict, cases[0].stages[2].run()[0])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "ok\n1 ok 6\n"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"inputs": INPUTS[:2]}, "takes 3 inputs, but got 2"),
        (
            {"inputs": [1.0, np.zeros((2, 2), np.float32), [0]]},
            r"needs the shape \(any,\), but has the shape \(2, 2\)",
        ),
        ({"inputs": [1.0, np.array([0.1]), [0]]}, "needs float32 values, but has float64"),
        ({"entry": "mian"}, "Did you mean 'main'"),
        ({"expect": [[1.0]]}, "Expected outputs need the inputs"),
        ({"inputs": INPUTS, "expect": [1.0]}, r"The expected result 0 has the shape \(\)"),
        ({"expect": lambda: 0}, "The `expect` function raised TypeError"),
        ({"input": INPUTS}, "no option 'input'. Did you mean 'inputs'"),
        ({"timeout": -1}, "timeout must be a number above 0"),
        ({"inputs": "absent.npz"}, "Cannot read absent.npz"),
        ({"opt": ["a", "b"]}, "work for only one"),
    ],
)
def test_bad_arguments_get_a_clear_message(options, words):
    with pytest.raises(wb.WorkbenchError, match=words):
        wb.triage(AXPY, "cse", **options)


def test_no_entry_or_several():
    with pytest.raises(wb.WorkbenchError, match="no function with a body"):
        wb.triage("func.func private @f()\n", "cse")
    several = (
        "func.func @a(%x: i32) -> i32 { return %x : i32 }\nfunc.func @b(%x: i32) -> i32 { return %x : i32 }"
    )
    assert wb.triage(several, "cse").finding.verdict == "ok"
    with pytest.raises(wb.WorkbenchError, match=r"@a, @b\. Name one with --entry"):
        wb.triage(several, "cse", inputs=[1], expect=[1])


def test_arrays_from_files_and_in_any_order_of_memory(tmp_path):
    x = np.asfortranarray(np.random.default_rng(0).standard_normal((8, 32), np.float32))
    np.save(tmp_path / "x.npy", x)
    from_file = wb.triage(data_file("models/mlp.mlir"), "cse", inputs=tmp_path / "x.npy")
    np.testing.assert_array_equal(from_file.stages[0].run()[0], from_file.stages[0].run(x[::-1][::-1])[0])
    (tmp_path / "x.npy").write_bytes(b"not an array")
    with pytest.raises(wb.WorkbenchError, match=r"not an \.npz, \.npy"):
        wb.triage(model_trace("mlp").stages[0].ir.source(), "cse", inputs=tmp_path / "x.npy")

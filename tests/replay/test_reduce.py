import json
import re
import subprocess

import pytest

import workbench as wb
from tests.replay.material import MODULE, cli, miscompile, real, sound, swap_subtractions
from tests.support import data_file, program
from workbench.monitor import Monitor
from workbench.replay.reduce.lit import lit_test
from workbench.replay.reduce.shrink import reduce_triage

LOOP = """
func.func @main(%m: memref<2xi32>, %x: i32) {
  affine.for %i = 0 to 2 {
    %a = affine.load %m[%i] : memref<2xi32>
    %b = arith.subi %a, %x : i32
    affine.store %b, %m[%i] : memref<2xi32>
  }
  return
}"""


def names(case):
    return [op.name for op in case.stages[0].tree.ops[1:]]


def note(case, topic):
    return next(note for note in case.triage.notes if note.topic == topic)


def passes_as_lit_test(path, opt):
    """Runs the RUN lines as lit would, with `opt` for the tool."""
    lines = re.findall(r"^// RUN: (.*)", path.read_text(), re.M)
    script = " && ".join(re.sub(r"mlir-opt\S*", opt, line) for line in lines)
    script = script.replace("%s", str(path)).replace("%t", f"{path}.tmp")
    assert lines
    return subprocess.run(["bash", "-o", "pipefail", "-c", script], capture_output=True).returncode == 0


def fail_on_products(module):
    def visit(op):
        if op.name == "arith.muli":
            found.append(op)
        return ir.WalkResult.ADVANCE  # noqa: F821

    found = []
    module.operation.walk(visit)
    if found:
        raise ValueError(f"cannot lower a product of {found[0].result.type}")
    if "arith.xori" not in str(module):
        raise ValueError("quite another problem")


def test_a_fault_planted_in_attention_comes_down_to_one_pass_and_a_few_ops():
    pipeline = ["canonicalize", swap_subtractions]
    case = wb.triage(
        data_file("models/attention.mlir"), pipeline, inputs=data_file("models/attention.in.npz")
    )
    small = case.reduce()
    assert (small.finding.verdict, [stage.name for stage in small.stages]) == (
        "miscompile",
        ["input", "swap_subtractions"],
    )
    assert len(names(small)) <= 6 < 300 < len(names(case))
    assert all(array.size <= 2 for array in small.triage.inputs)


def test_the_first_edit_goes_straight_to_the_loop_nest_at_fault():
    def nest(op):
        return f"""
      affine.for %i = 0 to 4 {{
        %a = affine.load %scratch[%i] : memref<4xi32>
        %b = arith.{op} %a, %seven : i32
        affine.store %b, %scratch[%i] : memref<4xi32>
      }}"""

    module = f"""
    func.func @main(%m: memref<4xi32>) {{
      %seven = arith.constant 7 : i32
      %scratch = memref.alloc() : memref<4xi32>
      memref.copy %m, %scratch : memref<4xi32> to memref<4xi32>
      {nest("addi") * 3} {nest("subi")} {nest("addi") * 3}
      memref.copy %scratch, %m : memref<4xi32> to memref<4xi32>
      memref.dealloc %scratch : memref<4xi32>
      return
    }}"""

    def interrupt(progress):
        if progress.phase == "Reducing" and "after 0 attempts" not in progress.detail:
            raise KeyboardInterrupt

    case = wb.triage(module, [swap_subtractions], inputs=[[1, 2, 3, 4]])
    reduced = reduce_triage(case.triage, Monitor(interrupt), 60)
    assert reduced.ops == (42, 8)
    assert reduced.triage.inputs[-1].tolist() == [22, 23, 24, 25]


def test_a_result_that_is_larger_than_the_input_is_explained():
    case = wb.triage(LOOP, ["lower-affine", swap_subtractions], inputs=[[1, 2], 5])
    said = note(case.reduce(seconds=0), "reduction").text
    assert re.match(
        r"Reduced from 7 ops, which had become 10 before the failure, and 2 passes to 10 ops", said
    )


def test_functions_results_and_operands_go():
    small = miscompile().reduce()
    assert names(small) == ["func.func", "arith.subi", "func.return"]
    assert "not built into the compiler" in note(small, "rewrite").text
    assert "RUN" not in lit_test(small.triage)


def test_the_error_stays_the_same_one():
    small = wb.triage(MODULE, ["cse", fail_on_products], inputs=[1, 2]).reduce()
    assert names(small) == ["func.func", "arith.muli", "func.return"]
    assert "cannot lower a product" in small.finding.summary


def test_loops_and_branches_are_unwrapped_and_the_input_stays_defined():
    module = """
    func.func @main(%m: memref<64xi32>, %flag: i1, %x: i32) {
      cf.cond_br %flag, ^work, ^end
    ^work:
      %scratch = memref.alloca() : memref<i32>
      memref.store %x, %scratch[] : memref<i32>
      affine.for %i = 0 to 64 {
        %a = memref.load %m[%i] : memref<64xi32>
        %b = memref.load %scratch[] : memref<i32>
        %c = arith.subi %a, %b : i32
        memref.store %c, %m[%i] : memref<64xi32>
      }
      cf.br ^end
    ^end:
      return
    }"""
    small = wb.triage(module, [swap_subtractions], inputs=[list(range(64)), True, 5]).reduce()
    assert len(names(small)) <= 4 and "arith.subi" in names(small)
    assert (small.finding.verdict, small.stages[0].mark) == ("miscompile", "input")


@pytest.mark.parametrize(("demo", "most"), [("double-free", 4), ("garbage", 9)])
def test_other_verdicts_are_kept(demo, most):
    case = wb.demo(demo)
    small = case.reduce()
    assert (small.finding.verdict, small.finding.culprit.name) == (
        case.finding.verdict,
        case.finding.culprit.name,
    )
    assert len(small.stages) == 2 and len(names(small)) <= most


def test_a_function_that_a_driver_calls_keeps_its_signature():
    small = wb.triage(MODULE, [swap_subtractions], driver=lambda call: call("main", 3, 4)).reduce()
    assert names(small) == ["func.func", "arith.subi", "func.return"]
    assert "-> (i32, i32)" in small.stages[0].text


def test_a_hang_is_saved_with_its_limit_and_reduced(tmp_path):
    module, opt = data_file("cases/idle-spin-between-blocks.mlir"), program("mlir-opt-19")
    case = wb.triage(module, "cse,canonicalize", opt=opt, inputs=module.with_suffix(".npz"), timeout=2)
    small = wb.load(case.save(tmp_path / "a.zip")).reduce(opt=opt, seconds=0)
    assert small.finding.summary == "Pass 1, canonicalize, did not finish in 2 s."


def test_faulty_input_needs_no_pass():
    undefined = MODULE.replace("arith.muli", "arith.divsi")
    small = wb.triage(undefined, "cse", inputs=[1, 0]).reduce()
    assert (small.finding.verdict, len(small.stages)) == ("input-fault", 1)
    assert names(small) == ["func.func", "arith.divsi", "func.return"]
    invalid = wb.triage(MODULE.replace("@twice(%a)", "@absent(%a)"), "cse").reduce()
    assert "@absent" in invalid.stages[0].text and "@twice" not in invalid.stages[0].text


def test_what_does_not_fail_is_not_reduced():
    with pytest.raises(wb.WorkbenchError, match="no failure to reduce"):
        sound().reduce()
    with pytest.raises(wb.WorkbenchError, match=r"does not reproduce(.|\n)*fixed"):
        real("in-place-overwrite-with-scalar")[0].reduce(opt=program("mlir-opt-22"))


def test_the_best_so_far_is_given_when_the_time_is_up_or_the_user_interrupts():
    late = miscompile().reduce(seconds=0)
    assert (len(late.stages), names(late)) == (2, names(miscompile()))
    assert "time ran out" in note(late, "reduction").text

    def interrupt(progress):
        if progress.phase == "Reducing" and int(progress.detail.split()[0]) < len(names(late)):
            raise KeyboardInterrupt

    reduced = reduce_triage(miscompile().triage, Monitor(interrupt), 60)
    assert reduced.triage.finding.verdict == "miscompile" and reduced.ops[1] < reduced.ops[0]
    assert "interrupted" in reduced.triage.notes[0].text


def test_a_real_miscompile_is_narrowed_to_its_pattern():
    small = real("stretch-then-reshape")[0].reduce(seconds=0)
    found = note(small, "rewrite")
    assert "the pattern ShapeCastBroadcastFolder" in found.text
    assert re.search(r"- +%1 = vector.shape_cast", found.detail)


def test_a_fault_outside_patterns_is_not_laid_on_one():
    assert "No pattern is to blame" in note(real("geometric-rows")[0].reduce(seconds=0), "rewrite").text


def test_the_bindings_find_the_rewrite_of_canonicalize():
    module = data_file("cases/insert-with-late-constant-sizes.mlir")
    found = note(wb.triage(module, "canonicalize").reduce(seconds=0), "rewrite")
    assert re.search(r"rewrite \d+ of sweep 1", found.text) and found.detail


def test_the_command_writes_a_bundle_and_a_lit_test_that_passes_once_the_fault_is_mended(tmp_path):
    case, old = real("in-place-overwrite-with-scalar")
    done = cli(
        "reduce", case.save(tmp_path / "bug.zip"), "-o", tmp_path / "small.zip", "--opt", old, "--json"
    )
    found = json.loads(done.stdout)
    assert (done.returncode, found["passes"], found["ops"][0]) == (1, [8, 1], len(names(case)))
    assert "the pattern EraseIdentityLinalgOp" in found["notes"][-1]["text"]
    assert wb.load(tmp_path / "small.zip").replay(opt=old).outcome == "reproduced"
    test = tmp_path / "small.test.mlir"
    assert not passes_as_lit_test(test, old)
    assert passes_as_lit_test(test, program("mlir-opt-22"))
    assert wb.triage(test, opt=old).finding.verdict == "miscompile"


def test_the_lit_test_of_a_crash_fails(tmp_path):
    case, opt = real("flipped-boolean-table")
    (test := tmp_path / "a.mlir").write_text(lit_test(case.reduce(seconds=0).triage))
    assert not passes_as_lit_test(test, opt)
    assert subprocess.run([opt, test], capture_output=True).returncode == 0

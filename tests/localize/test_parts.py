"""Programs that cannot run as a whole: external functions, unknown ops, and the user's own executor."""

import sys

import numpy as np
import pytest

import workbench as wb
from tests.support import library, program
from workbench.errors import WorkbenchError


def log(*dumps):
    """The first dump is the input. Each other is a pass, with the text after it."""
    (first, *later), head = dumps, "// -----// IR Dump {} Pass ({}) //----- //\n{}\n"
    return head.format("Before", later[0][0], first) + "".join(head.format("After", *each) for each in later)


EXTERNAL = """module {
  func.func private @sensor(i32) -> f32
  func.func private @report(f32)
  func.func @main(%x: f32) -> f32 {
    %c = arith.constant 3 : i32
    %a = func.call @sensor(%c) : (i32) -> f32
    %b = func.call @sensor(%c) : (i32) -> f32
    %p = arith.mulf %a, %x : f32
    func.call @report(%p) : (f32) -> ()
    %r = arith.subf %a, %b : f32
    return %r : f32
  }
}
"""


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ("mulf %a, %x", "mulf %x, %a", "ok"),
        ("mulf %a, %x", "addf %a, %x", "miscompile"),
        ("constant 3", "constant 4", "miscompile"),
        ("    func.call @report(%p) : (f32) -> ()\n", "", "miscompile"),
        ("subf %a, %b", "subf %b, %a", "miscompile"),
        ("@report", "@other", "inconclusive"),
    ],
)
def test_the_calls_of_an_external_function_are_outputs(old, new, verdict):
    finding = wb.triage(log(EXTERNAL, ("edit", EXTERNAL.replace(old, new)))).finding
    assert finding.verdict == verdict
    assert verdict == "inconclusive" or any(
        "@report" in text and "stand-in" in text for text in finding.unchecked
    )


def test_a_stand_in_gives_the_same_results_once_they_are_parameters():
    def module(declaration, *call):
        lines = [
            "%i = arith.constant 2 : index",
            *call,
            "%v = memref.load %t[%i] : memref<4xf32>",
            "return %v : f32",
        ]
        body = "".join(f"    {line}\n" for line in lines)
        main = f"  func.func @main(%x: f32) -> f32 {{\n{body}  }}\n"
        return f"module {{\n  func.func private @table{declaration}\n{main}}}\n"

    before = module("(f32) -> memref<4xf32>", "%t = func.call @table(%x) : (f32) -> memref<4xf32>")
    after = module(
        "(f32, memref<4xf32>)",
        "%t = memref.alloc() : memref<4xf32>",
        "func.call @table(%x, %t) : (f32, memref<4xf32>) -> ()",
    )
    assert wb.triage(log(before, ("out-params", after))).finding.verdict == "ok"


SCALE = """func.func private @scale(%x: f32, %n: i32) -> f32 {
  %f = arith.sitofp %n : i32 to f32
  %y = arith.mulf %x, %f : f32
  return %y : f32
}
"""
OPAQUE = f"""module {{
{"".join(f"  {line}{chr(10)}" for line in SCALE.splitlines())}  func.func @main(%x: f32) -> f32 {{
    %n = arith.constant 2 : i32
    %y = func.call @scale(%x, %n) : (f32, i32) -> f32
    %z = llvm.inline_asm "nop", "=r,r" %y : (f32) -> f32
    %w = llvm.call_intrinsic "llvm.unknown"(%z) : (f32) -> f32
    return %w : f32
  }}
}}
"""


def test_a_function_is_judged_alone_where_the_program_cannot_run():
    sound, wrong = SCALE.replace("%x, %f", "%f, %x"), SCALE.replace("mulf %x, %f", "addf %f, %x")
    assert wb.triage(log(OPAQUE, ("swap", sound))).finding.verdict == "ok"
    case = wb.triage(log(OPAQUE, ("swap", sound), ("break", wrong)))
    assert (case.finding.verdict, case.finding.culprit.name) == ("miscompile", "break")
    assert "@scale" in case.finding.summary and case.finding.places[0].name == "arith.addf"
    assert [stage.mark for stage in case.stages[1:]] == ["right", "wrong"]


def test_a_pass_that_sees_the_callers_answers_only_for_what_they_pass():
    def with_factor(factor):
        return OPAQUE.replace("arith.sitofp %n : i32 to f32", f"arith.constant {factor} : f32")

    assert wb.triage(log(OPAQUE, ("propagate", with_factor("2.0")))).finding.verdict == "ok"
    assert wb.triage(log(OPAQUE, ("propagate", with_factor("3.0")))).finding.culprit.name == "propagate"


def test_a_change_to_what_cannot_run_stays_suspect():
    changed = OPAQUE.replace('"nop"', '"ud2"')
    finding = wb.triage(log(OPAQUE, ("swap", SCALE.replace("%x, %f", "%f, %x")), ("other", changed))).finding
    assert (finding.verdict, finding.suspects) == ("inconclusive", (2,))


def toy(factor):
    return (
        '"builtin.module"() ({\n'
        '  "func.func"() <{function_type = (tensor<3xf32>) -> tensor<3xf32>, sym_name = "main"}> ({\n'
        "  ^bb0(%x: tensor<3xf32>):\n"
        f'    %0 = "mine.scale"(%x) {{factor = {factor}}} : (tensor<3xf32>) -> tensor<3xf32>\n'
        '    "func.return"(%0) : (tensor<3xf32>) -> ()\n'
        "  }) : () -> ()\n"
        "}) : () -> ()\n"
    )


TOY = log(toy("2.0"), ("tidy", toy("2.00")), ("break", toy("3.0")))
X = [np.array([1.5, -2.25, 3.125], np.float32)]
SIMULATOR = """
import re, sys
import numpy as np

def simulate(module, inputs, outputs):
    factor = re.search(r"factor = ([\\d.]+)", open(module).read())[1]
    if factor == "9.0":
        raise NotImplementedError("no such unit")
    np.savez(outputs, np.load(inputs)["arr_0"] * np.float32(factor))

if __name__ == "__main__":
    simulate(*sys.argv[1:4])
"""


@pytest.fixture
def simulator(tmp_path):
    (tmp_path / "my sim.py").write_text(SIMULATOR)
    return [sys.executable, str(tmp_path / "my sim.py"), "{module}", "{inputs}", "{outputs}"]


def test_a_command_runs_the_stages_and_needs_trust_in_a_bundle(simulator, tmp_path):
    case = wb.triage(TOY, inputs=X, run=simulator)
    assert (case.finding.verdict, case.finding.culprit.name) == ("miscompile", "break")
    saved = wb.load(case.save(tmp_path / "bug.zip"))
    assert saved.replay().outcome == "unavailable" and saved.replay(trust=True).outcome == "reproduced"


def test_a_function_can_say_that_it_cannot_run_a_stage():
    names = {}
    exec(SIMULATOR, names)
    finding = wb.triage(log(toy("2.0"), ("odd", toy("9.0"))), inputs=X, run=names["simulate"]).finding
    assert (finding.verdict, finding.suspects) == ("inconclusive", (1,))
    assert "no such unit" in finding.unchecked[0]


@pytest.mark.parametrize(
    ("script", "words"),
    [("kill -SEGV $$", "SIGSEGV"), ("sleep 60", "did not finish"), ("true", "did not write")],
)
def test_a_run_that_breaks_blames_no_pass(script, words):
    finding = wb.triage(TOY, inputs=X, run=["sh", "-c", script, "{module}", "{outputs}"], timeout=0.5).finding
    assert finding.verdict == "inconclusive" and words in " ".join(finding.unchecked)


def test_a_run_through_the_judged_build_clears_nothing(simulator):
    sound, opt = log(toy("2.0"), ("tidy", toy("2.00"))), program("mlir-opt-22")
    assert wb.triage(sound, inputs=X, run=simulator, opt=opt).finding.verdict == "ok"
    assert wb.triage(sound, inputs=X, run=[*simulator, opt], opt=opt).finding.verdict == "inconclusive"
    assert (
        wb.triage(sound, inputs=X, expect=[X[0] * 2], run=[*simulator, opt], opt=opt).finding.verdict == "ok"
    )


@pytest.mark.parametrize(
    ("run", "words"), [("true {module}", "lacks {outputs}"), ("nothing {module} {outputs}", "PATH")]
)
def test_a_run_that_cannot_work_is_refused(run, words):
    with pytest.raises(WorkbenchError, match=words):
        wb.triage(TOY, run=run)


def test_an_ok_does_not_vouch_for_the_stages_that_were_left_open(tmp_path):
    library("iree.runtime")
    (module := tmp_path / "m.mlir").write_text(
        "func.func @f(%a: tensor<2xf32>) -> tensor<2xf32> {\n  return %a : tensor<2xf32>\n}\n"
    )
    target = "--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=vmvx"
    command = [program("iree-compile"), module, *target, "-o", tmp_path / "m.vmfb"]
    case = wb.triage(command=command, inputs=[[1.0, 2.0]])
    assert case.finding.verdict == "ok" and "not run" in {stage.mark for stage in case.stages}
    assert "the last stage is right" in case.finding.summary

"""Which rewrite inside the culprit, which earlier passes it takes, and what cures it."""

from functools import cache

import pytest

import workbench as wb
from tests.support import data_file, known_cases, program
from workbench.errors import WorkbenchError
from workbench.localize.model import Rewrite
from workbench.localize.why import explain

LEAST = "func.func @main(%x: f32) -> f32 {\n  %top = arith.constant 0x7F800000 : f32\n  %least = arith.minnumf %x, %top : f32\n  return %least : f32\n}\n"
GAINS = data_file("faults/each-gain-used-twice.mlir")
TILING = Rewrite("step", "transform.structured.tile_using_for")


@cache
def real(name, **options):
    """By default, through its culprit alone."""
    known = next(case for case in known_cases() if case["name"] == name)
    module, passes = data_file(f"cases/{name}.mlir"), options.pop("pipeline", known["culprit"])
    return wb.triage(module, passes, opt=program(known["opt"]), **options)


@pytest.mark.parametrize(
    ("name", "options", "rewrite"),
    [
        ("stretch-then-reshape", {}, Rewrite("pattern", "ShapeCastBroadcastFolder", "vector.shape_cast")),
        ("negative-base-power", {}, Rewrite("pattern", "", "math.powf")),
        (
            "border-value-defined-inside",
            {"execute": False},
            Rewrite("pattern", "DropPadUnitDims", "tensor.pad"),
        ),
        (
            "idle-spin-between-blocks",
            {"timeout": 0.5},
            Rewrite("pattern", "SimplifyPassThroughCondBranch", "cf.cond_br"),
        ),
    ],
)
def test_an_ordinary_finding_names_the_pattern(name, options, rewrite):
    case = real(name, **options)
    assert case.finding.inside == rewrite and rewrite.op in case.finding.evidence[0]
    assert case.json()["inside"]["name"] == rewrite.name


def test_a_conversion_names_the_pattern_of_the_op_and_the_pass_that_it_needs():
    pipeline = "cse,func.func(tosa-infer-shapes),tosa-to-tensor,cse"
    finding = real("crop-after-shape-inference", pipeline=pipeline, execute=False).finding
    assert finding.inside == Rewrite("pattern", "SliceConverter", "tosa.slice") and finding.needs == (2,)
    assert [cure.change for cure in finding.cures] == ["leave out pass 2, tosa-infer-shapes"]


def test_a_fold_is_named_by_its_op():
    finding = wb.triage(LEAST, "canonicalize", inputs=[float("nan")], opt=program("mlir-opt-19")).finding
    assert (finding.verdict, finding.inside) == ("miscompile", Rewrite("fold", op="arith.minnumf"))


def test_a_schedule_names_its_step_wherever_it_stands(tmp_path):
    payload, _, schedule = GAINS.read_text().partition("  transform.named_sequence")
    (file := tmp_path / "tile.mlir").write_text(
        "module attributes {transform.with_named_sequence} {\n  transform.named_sequence" + schedule
    )
    preload = f"transform-preload-library{{transform-library-paths={file}}},transform-interpreter"
    for module, pipeline in (
        (GAINS, "transform-interpreter"),
        (payload + "}", f"transform{{file={file}}}"),
        (payload + "}", preload),
    ):
        assert wb.triage(module, pipeline, opt=program("mlir-opt-22")).finding.inside == TILING


def test_a_failure_says_which_pass_it_needs_and_a_cure_that_was_tried():
    module = data_file("faults/negated-sum-then-split.mlir")
    case = wb.triage(module, "cse,canonicalize,symbol-dce,transform-interpreter")
    assert case.json()["needs"] == [{"stage": 2, "pass": "canonicalize"}]
    assert any("fails only after canonicalize" in sentence for sentence in case.finding.evidence)
    (cure,) = case.finding.cures
    assert cure.checked and wb.triage(module, cure.pipeline).finding.verdict == "ok"


def test_a_pass_is_not_called_the_only_way_where_another_would_do():
    module = """func.func @main(%m: memref<16xi32>) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c4 = arith.constant 4 : index
      scf.for %i = %c0 to %c4 step %c1 {
        %back = arith.subi %c0, %c1 : index
        %j = arith.muli %i, %back : index
        %k = arith.addi %j, %c4 : index
        %v = arith.index_cast %k : index to i32
        memref.store %v, %m[%k] : memref<16xi32>
      }
      return
    }"""
    pipeline = "loop-invariant-code-motion,sccp,scf-for-loop-range-folding"
    evidence = " ".join(wb.triage(module, pipeline, opt=program("mlir-opt-22"), why=True).finding.evidence)
    assert "other earlier passes may do as well" in evidence and "only after" not in evidence


def test_a_wrong_result_that_needs_no_earlier_pass_says_so():
    module = data_file("cases/negative-base-power.mlir")
    finding = wb.triage(
        module,
        "symbol-privatize{exclude=main},convert-arith-to-llvm,llvm-request-c-wrappers,math-expand-ops",
        opt=program("mlir-opt-22"),
    ).finding
    assert finding.culprit.stage == 4 and finding.needs == ()


def test_a_pass_that_meets_an_op_names_who_made_it_and_what_to_run_first():
    tosa = "func.func @f(%a: tensor<2xf32>) -> tensor<2xf32> {\n  %b = tosa.abs %a : (tensor<2xf32>) -> tensor<2xf32>\n  return %b : tensor<2xf32>\n}\n"
    finding = wb.triage(tosa, "cse,one-shot-bufferize,func.func(tosa-to-linalg)", execute=False).finding
    assert "The tosa.abs that it stops at is in the input." in finding.evidence
    assert finding.cures[0].change == "run pass 3, tosa-to-linalg, before one-shot-bufferize"
    assert not finding.cures[0].checked


def test_a_command_that_fails_in_the_translation_leads_with_a_cure_that_was_tried():
    passes = "--lower-affine --expand-strided-metadata --finalize-memref-to-llvm --convert-arith-to-llvm --convert-func-to-llvm --reconcile-unrealized-casts"
    command = f"{program('mlir-opt-22')} {passes} | {program('mlir-translate-22')} --mlir-to-llvmir"
    finding = wb.triage(data_file("faults/tile-offset-left-unlowered.mlir"), command, execute=False).finding
    assert finding.summary.startswith("To cure it, run lower-affine after expand-strided-metadata.")


def test_what_is_not_cheap_waits_until_it_is_asked_for(monkeypatch):
    monkeypatch.setattr(explain, "_CHEAP_MODULE", 1)
    options = {"opt": program("mlir-opt-22")}
    assert wb.triage(GAINS, "transform-interpreter", **options).finding.inside is None
    assert wb.triage(GAINS, "transform-interpreter", why=True, **options).finding.inside == TILING


def test_an_opened_pass_has_a_stage_for_each_rewrite_and_is_judged():
    inner = real("stretch-then-reshape").stages[1].open()
    assert inner.finding.culprit.name == "ShapeCastBroadcastFolder on vector.shape_cast"
    assert inner.stages[-1].text == real("stretch-then-reshape").stages[1].text
    with pytest.raises(WorkbenchError, match="cannot be opened"):
        inner.stages[1].open()


def test_a_pass_that_runs_a_pipeline_opens_into_its_inner_passes():
    module = "func.func private @g(%a: i32) -> i32 {\n  %z = arith.constant 0 : i32\n  %b = arith.addi %a, %z : i32\n  return %b : i32\n}\nfunc.func @f(%a: i32) -> i32 {\n  %b = call @g(%a) : (i32) -> i32\n  return %b : i32\n}\n"
    case = wb.triage(module, "inline", execute=False)
    stages = case.stages[1].open().stages
    assert {"canonicalize", "inline itself"} == {stage.name for stage in stages[1:]}
    assert stages[-1].text == case.stages[1].text
    with pytest.raises(WorkbenchError, match="pass --opt"):
        wb.triage(module, "sccp", execute=False).stages[1].open()


def test_the_bindings_open_canonicalize_without_names():
    case = wb.triage(data_file("cases/insert-with-late-constant-sizes.mlir"), "canonicalize", why=False)
    inner = case.stages[1].open()
    assert inner.finding.verdict == case.finding.verdict == "verifier"
    assert inner.finding.culprit.name == "a pattern"


def test_a_pass_is_not_called_needed_because_nothing_runs_without_it():
    def remove_mystery(module):
        module.body.operations[0].regions[0].blocks[0].operations[0].erase()

    def return_argument(module):
        block = module.body.operations[0].regions[0].blocks[0]
        block.operations[len(block.operations) - 1].operands[0] = block.arguments[0]

    module = 'func.func @f(%a: i32) -> i32 {\n  "my.mystery"() : () -> ()\n  %b = arith.addi %a, %a : i32\n  return %b : i32\n}\n'
    module = "// RUN: mlir-opt --allow-unregistered-dialect\n" + module
    passes = [remove_mystery, return_argument]
    finding = wb.triage(module, passes, inputs=[3], expect=[6], why=True).finding
    assert finding.culprit.stage == 2 and finding.needs is None

"""Each verdict, on a program small enough to read."""

import numpy as np
import pytest

import workbench as wb
from tests.localize.planted import becomes, edited

SCALE = """
func.func @main(%x: tensor<4x6xf32>) -> tensor<4x6xf32> {
  %two = arith.constant dense<2.0> : tensor<4x6xf32>
  %a = arith.mulf %x, %two : tensor<4x6xf32>
  %b = arith.addf %a, %x : tensor<4x6xf32>
  %c = math.absf %b : tensor<4x6xf32>
  return %c : tensor<4x6xf32>
}
"""
SCRATCH = """
func.func @main(%x: i32) -> i32 {
  %c1 = arith.constant 1 : index
  %box = memref.alloc() : memref<2xi32>
  memref.store %x, %box[%c1] : memref<2xi32>
  %y = memref.load %box[%c1] : memref<2xi32>
  memref.dealloc %box : memref<2xi32>
  return %y : i32
}
"""
STORE = "  memref.store %x, %box[%c1] : memref<2xi32>\n"
FREE = "  memref.dealloc %box : memref<2xi32>\n"
X = np.arange(24, dtype=np.float32).reshape(4, 6) - 5
LOWER = "convert-elementwise-to-linalg"


def blamed(case):
    return case.finding.verdict, case.finding.culprit and case.finding.culprit.stage


def test_a_miscompile_names_the_pass_the_op_and_the_elements():
    case = wb.triage(SCALE, ["cse", edited(SCALE, "addf", "subf"), LOWER], inputs=[X])
    assert blamed(case) == ("miscompile", 2)
    assert case.finding.summary == "Pass 2, becomes, changed the result, first at arith.subf."
    assert case.finding.places[0].source.line == 5
    assert case.finding.mismatches[0].description == (
        "23 of 24 elements of result 0 are wrong: each is 0.333333 times the right value. "
        "At [3, 5] it has 18 where 54 is right."
    )
    assert "inherits none of that from its inputs" in case.finding.evidence[0]
    assert [stage.mark for stage in case.stages] == ["input", "unchanged", "wrong", "wrong"]


def test_the_first_wrong_op_is_found_among_sound_changes():
    rewritten = SCALE.replace("mulf %x, %two", "mulf %two, %x").replace("addf %a, %x", "subf %a, %x")
    rewritten = rewritten.replace(
        "%c = math.absf %b", "%n = arith.negf %b : tensor<4x6xf32>\n%c = arith.maximumf %n, %b"
    )
    assert wb.triage(SCALE, becomes(rewritten), inputs=[X]).finding.places[0].name == "arith.subf"


def test_new_ops_that_cannot_be_judged_stay_suspect():
    expanded = edited(
        SCALE, "%c = math.absf %b", "%n = arith.mulf %b, %b : tensor<4x6xf32>\n%c = arith.maximumf %n, %b"
    )
    finding = wb.triage(SCALE, expanded, inputs=[X]).finding
    assert {("op", "arith.maximumf"), ("feeds it", "arith.mulf")} <= {
        (p.role, p.name) for p in finding.places
    }
    assert "in it or in the 1 new op before it" in finding.evidence[0]


def test_a_fault_that_a_later_pass_undoes_is_still_found():
    assert blamed(wb.triage(SCALE, [edited(SCALE, "addf", "subf"), becomes(SCALE)], inputs=[X])) == (
        "miscompile",
        1,
    )


def test_bisection_gives_the_same_answer_with_fewer_runs(monkeypatch):
    monkeypatch.setattr("workbench.localize.checks.results.CHEAP_WORK", 0)
    monkeypatch.setattr("workbench.localize.checks.results.SPARE_WORK", 0)
    versions = [
        SCALE.replace("@main(%x: tensor<4x6xf32>", f"@main(%x: tensor<4x6xf32> {{my.n = {n}}}")
        for n in range(14)
    ]
    passes = [becomes(text if n < 9 else text.replace("addf", "subf")) for n, text in enumerate(versions)]
    case = wb.triage(SCALE, passes, inputs=[X])
    assert blamed(case) == ("miscompile", 10)
    assert [stage.mark for stage in case.stages].count("not run") >= 4


@pytest.mark.parametrize(
    ("old", "new", "kind", "roles"),
    [
        (STORE, "", "uninitialised", {"op", "allocation", "removed"}),
        ("constant 1 : index", "constant 2 : index", "out-of-bounds", {"op", "allocation"}),
        (STORE, STORE + FREE, "use-after-free", {"op", "allocation", "free"}),
        (FREE, FREE + FREE, "double-free", {"op", "allocation", "free"}),
        (FREE, "", "leak", {"allocation", "removed"}),
    ],
    ids=["uninitialised", "bounds", "after-free", "double-free", "leak"],
)
def test_memory_faults(old, new, kind, roles):
    case = wb.triage(SCRATCH, ["cse", edited(SCRATCH, old, new)], inputs=[7])
    assert (*blamed(case), case.finding.fault.kind) == ("memory", 2, kind)
    assert roles <= {place.role for place in case.finding.places}
    assert case.stages[2].mark == "wrong"


def test_code_without_deallocation_does_not_leak():
    assert blamed(wb.triage(SCALE, [LOWER, "one-shot-bufferize{bufferize-function-boundaries}"])) == (
        "ok",
        None,
    )


def test_a_free_that_a_later_pass_puts_back_is_no_leak():
    assert blamed(
        wb.triage(SCRATCH, [edited(SCRATCH, FREE, ""), "buffer-deallocation-pipeline"], inputs=[7])
    ) == ("ok", None)


def test_a_pass_that_makes_a_loop_endless_is_blamed():
    loop = """
    func.func @main(%n: i64) -> i64 {
      %one = arith.constant 1 : i64
      %r = scf.while (%i = %one) : (i64) -> i64 {
        %more = arith.cmpi slt, %i, %n : i64
        scf.condition(%more) %i : i64
      } do {
      ^bb0(%i: i64):
        %next = arith.addi %i, %one : i64
        scf.yield %next : i64
      }
      return %r : i64
    }"""
    case = wb.triage(loop, edited(loop, "addi", "muli"), inputs=[5])
    assert (*blamed(case), case.finding.fault.kind) == ("miscompile", 1, "endless")


@pytest.mark.parametrize(
    ("body", "op"),
    [
        (
            "%e = tensor.empty() : tensor<4xi32>\n%c = arith.constant 1 : index\n%r = tensor.extract %e[%c] : tensor<4xi32>",
            "tensor.extract",
        ),
        (
            "%e = tensor.splat %x : tensor<4xi32>\n%c = arith.constant 4 : index\n%r = tensor.extract %e[%c] : tensor<4xi32>",
            "tensor.extract",
        ),
        ("%z = arith.constant 0 : i32\n%r = arith.divsi %x, %z : i32", "arith.divsi"),
        ("%p = ub.poison : i32\n%r = arith.addi %x, %p : i32", "ub.poison"),
    ],
    ids=["empty", "bounds", "division", "poison"],
)
def test_undefined_input_blames_no_pass(body, op):
    case = wb.triage(f"func.func @main(%x: i32) -> i32 {{\n{body}\nreturn %r : i32\n}}", "canonicalize")
    assert blamed(case) == ("input-fault", None)
    assert case.finding.places[0].name == op


def test_generated_inputs_that_are_undefined_are_dropped():
    divide = (
        "func.func @main(%a: i32, %b: i32) -> i32 {\n%q = arith.ceildivsi %a, %b : i32\nreturn %q : i32\n}"
    )
    assert blamed(wb.triage(divide, "arith-expand")) == ("ok", None)
    assert blamed(wb.triage(divide, "arith-expand", inputs=[1, 0])) == ("input-fault", None)


def test_generated_inputs_try_the_neighbours_of_constants():
    test = "func.func @main(%a: i32) -> i1 {\n%c = arith.constant 70001 : i32\n%r = arith.cmpi slt, %a, %c : i32\nreturn %r : i1\n}"
    case = wb.triage(test, edited(test, "slt", "sle"))
    assert blamed(case) == ("miscompile", 1)
    assert case.inputs[0] == 70001


def test_invalid_input_is_its_own_fault():
    case = wb.triage("func.func @main() -> i32 {\n  return\n}", "cse")
    assert blamed(case) == ("input-fault", None)
    assert "input.mlir:2" in case.finding.evidence[0]


def test_expect_as_arrays_and_as_a_function():
    assert blamed(wb.triage(SCALE, LOWER, inputs=[X], expect=[abs(3 * X)])) == ("ok", None)
    assert blamed(wb.triage(SCALE, LOWER, expect=lambda x: abs(3 * x))) == ("ok", None)
    case = wb.triage(SCALE, LOWER, inputs=[X], expect=[-abs(3 * X)])
    assert blamed(case) == ("input-fault", None)
    assert "the sign is flipped" in case.finding.mismatches[0].description


def test_blank_outputs_prove_nothing():
    blank = SCALE.replace("dense<2.0>", "dense<-1.0>")
    case = wb.triage(blank, LOWER)
    assert blamed(case) == ("inconclusive", None)
    assert "proves nothing" in case.finding.summary


def test_given_inputs_with_blank_outputs_are_joined_by_generated_ones():
    assert blamed(wb.triage(SCALE, edited(SCALE, "addf", "subf"), inputs=[0 * X])) == ("miscompile", 1)


def test_printed_output_is_compared():
    prints = "func.func @main() {\n%c = arith.constant 1.5 : f32\n%d = arith.addf %c, %c : f32\nvector.print %d : f32\nreturn\n}"
    assert blamed(wb.triage(prints, "canonicalize")) == ("ok", None)
    case = wb.triage(prints, edited(prints, "addf", "mulf"))
    assert blamed(case) == ("miscompile", 1)
    assert case.finding.mismatches[0].description == "It prints 2.25 where 3 is right."


def test_a_tolerance_of_the_users_own():
    nudged = edited(SCALE, "dense<2.0>", "dense<2.002>")
    assert blamed(wb.triage(SCALE, nudged, inputs=[X])) == ("miscompile", 1)
    assert blamed(wb.triage(SCALE, nudged, inputs=[X], rtol=1e-2)) == ("ok", None)


OPAQUE = (
    SCALE.replace("  return", "  func.call @nowhere() : () -> ()\n  return")
    + "func.func private @nowhere()\n"
)


def test_stages_that_cannot_run_widen_the_answer():
    passes = [becomes(OPAQUE), edited(OPAQUE, "addf", "subf"), edited(SCALE, "addf", "subf")]
    case = wb.triage(SCALE, passes, inputs=[X])
    assert (*blamed(case), case.finding.suspects) == ("inconclusive", None, (1, 2, 3))
    assert "nowhere" in case.finding.unchecked[0]


def test_a_last_stage_that_cannot_run_is_not_counted_as_good():
    case = wb.triage(SCALE, becomes(OPAQUE), inputs=[X])
    assert (*blamed(case), case.finding.suspects) == ("inconclusive", None, (1,))


def test_expect_cannot_be_checked_on_a_module_that_never_runs():
    assert blamed(wb.triage(OPAQUE, "cse", inputs=[X], expect=[X])) == ("inconclusive", None)


def test_a_middle_stage_that_cannot_run_matters_only_with_all():
    passes = [becomes(OPAQUE), becomes(SCALE)]
    assert blamed(wb.triage(SCALE, passes, inputs=[X])) == ("ok", None)
    assert blamed(wb.triage(SCALE, passes, inputs=[X], all=True)) == ("inconclusive", None)


def breaks_a_constant(module):
    for op in module.body.operations[0].regions[0].blocks[0].operations:
        if op.operation.name == "arith.constant":
            op.attributes["value"] = ir.Attribute.parse("dense<3.0> : tensor<4x6xf32>")  # noqa: F821


def lowers_the_call(module):
    for op in list(module.body.operations[0].regions[0].blocks[0].operations):
        if op.operation.name == "func.call":
            op.operation.erase()


def test_a_pass_whose_removal_cures_the_fault_clears_no_other():
    case = wb.triage(OPAQUE, [breaks_a_constant, LOWER, lowers_the_call], inputs=[X], expect=[abs(3 * X)])
    assert (*blamed(case), case.finding.suspects) == ("inconclusive", None, (1, 2, 3))
    assert "when pass 1 (breaks_a_constant) is left out" in case.finding.evidence[0]


def test_a_failed_pass_is_the_verdict_and_an_earlier_fault_a_note():
    def gives_up(module):
        raise RuntimeError("no luck")

    case = wb.triage(SCALE, [edited(SCALE, "addf", "subf"), gives_up], inputs=[X])
    assert blamed(case) == ("pass-failure", 2)
    assert [(note.topic, note.stage) for note in case.triage.notes] == [("earlier fault", 1)]


def test_a_pass_is_not_cleared_by_a_run_that_goes_through_it():
    module = """func.func @main(%state: tensor<2xui64>) -> tensor<4xui32> {
      %next, %bits = stablehlo.rng_bit_generator %state, algorithm = THREE_FRY
          : (tensor<2xui64>) -> (tensor<2xui64>, tensor<4xui32>)
      return %bits : tensor<4xui32>
    }"""
    state = np.array([1, 2], np.uint64)
    case = wb.triage(module, "stablehlo-legalize-to-linalg", inputs=[state])
    assert (*blamed(case), case.finding.suspects) == ("inconclusive", None, (1,))
    assert "only against itself" in case.finding.unchecked[0]
    known = wb.triage(module, "stablehlo-legalize-to-linalg", inputs=[state], expect=case.stages[0].run())
    assert blamed(known) == ("ok", None)

"""Diffs of what real passes do."""

from dataclasses import replace

import pytest

from tests.support import model_trace, snapshot, trace
from workbench.ir.snapshot import Snapshot
from workbench.ir_diff import diff, normal_form, text_diff
from workbench.trace.lineage import Lineage

LOOPS = """
func.func @f(%a: memref<64x64xf32>, %b: memref<64x64xf32>, %s: f32) {
  affine.for %i = 0 to 64 {
    affine.for %j = 0 to 64 {
      %k = arith.negf %s : f32
      %x = affine.load %a[%i, %j] : memref<64x64xf32>
      %y = arith.mulf %x, %k : f32
      affine.store %y, %b[%i, %j] : memref<64x64xf32>
    }
  }
  return
}"""
ELEMENTWISE = """
  %{0} = linalg.generic {{indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}}
      ins(%{1} : tensor<8xf32>) outs(%out : tensor<8xf32>) {{
  ^bb0(%x: f32, %unused: f32):
    %y = {2} %x : f32
    linalg.yield %y : f32
  }} -> tensor<8xf32>"""


def run(module, passes, labels=True):
    traced = trace(module, f"builtin.module({passes})")
    found = Lineage(replace(traced, relocated=labels)).diff(0, len(traced.stages) - 1)
    return found, traced.stages[0].ir, traced.stages[-1].ir


def marked(found, module, side):
    lines = module.text.split("\n")
    return [lines[getattr(row, side) - 1].strip() for row in found.rows if row.marked and getattr(row, side)]


def marks(found, module, side):
    lines = module.text.split("\n")
    return [
        lines[getattr(row, side) - 1][a:b] for row in found.rows for a, b in getattr(row, f"{side}_marks")
    ]


with_and_without_labels = pytest.mark.parametrize("labels", [True, False])


@with_and_without_labels
def test_tiling_leaves_the_body_unmarked(labels):
    found, _, after = run(LOOPS, "func.func(affine-loop-tile{tile-size=8})", labels)
    assert all(line.startswith(("affine.for", "}")) for line in marked(found, after, "right"))
    assert "2 affine.for added" in found.summary


@with_and_without_labels
def test_hoisting_is_one_move(labels):
    found, _, _ = run(LOOPS, "func.func(loop-invariant-code-motion)", labels)
    assert (found.summary, found.marked_lines) == ("1 arith.negf moved", (1, 1))


@with_and_without_labels
def test_unrolling_adds_copies_and_changes_the_step(labels):
    found, before, after = run(LOOPS, "func.func(affine-loop-unroll{unroll-factor=2})", labels)
    assert marked(found, before, "left") == ["affine.for %arg4 = 0 to 64 {"]
    assert marks(found, after, "right") == ["step 2"]


@with_and_without_labels
def test_fusion_is_summed_up(labels):
    chain = [("b", "a", "math.exp"), ("c", "b", "math.sin"), ("d", "c", "arith.negf")]
    body = "".join(ELEMENTWISE.format(*step) for step in chain)
    module = f"func.func @f(%a: tensor<8xf32>, %out: tensor<8xf32>) -> tensor<8xf32> {{{body}\nreturn %d : tensor<8xf32> }}"
    assert run(module, "linalg-fuse-elementwise-ops", labels)[0].summary.startswith(
        "3 linalg.generic fused into 1"
    )


def test_a_fold_marks_the_rewired_user_and_cse_does_not():
    module = """func.func @f(%a: i32) -> i32 {
      %zero = arith.constant 0 : i32
      %b = arith.addi %a, %zero : i32
      %c = arith.muli %a, %b : i32
      %d = arith.muli %a, %b : i32
      %e = arith.xori %c, %b : i32
      %f = arith.divsi %e, %d : i32
      return %f : i32
    }"""
    found, _, _ = run(module, "cse")
    assert (found.summary, found.marked_lines) == ("1 arith.muli merged with duplicates", (1, 0))
    found, before, after = run(module, "canonicalize")
    assert "1 arith.addi folded away" in found.summary
    assert (marks(found, before, "left"), marks(found, after, "right")) == (["%0"] * 3, ["%arg0"] * 3)


def test_a_summary_leaves_out_terminators_that_the_text_does():
    found, _, _ = run(LOOPS, "lower-affine")
    assert "2 affine.for" in found.summary and "yield" not in found.summary


def test_swapped_operands_are_both_marked_and_the_comma_is_not():
    module = "func.func @f(%a: i32, %b: i32) -> i32 {{\n %c = arith.subi {} : i32\n return %c : i32\n}}"
    before, after = snapshot(module.format("%a, %b")), snapshot(module.format("%b, %a"))
    assert marks(diff(before, after), after, "right") == ["%arg1", "%arg0"]


def test_a_shape_change_marks_the_size_alone():
    module = "func.func @f() {{ %0 = memref.alloc() : memref<{}x16xf32>\n return }}"
    before, after = snapshot(module.format(64)), snapshot(module.format(4))
    found = diff(before, after)
    [[detail]] = [change.details for change in found.changes]
    assert (detail.aspect, detail.subject) == ("shape", "result 0")
    assert (marks(found, before, "left"), marks(found, after, "right")) == (["64"], ["4"])


def test_weights_count_by_content_and_not_by_name():
    def module(name, data):
        return snapshot(
            f"func.func @f() {{ %0 = arith.constant dense_resource<{name}> : tensor<2xi8>\n return }}\n"
            f'{{-# dialect_resources: {{ builtin: {{ {name}: "0x01000000{data}" }} }} #-}}'
        )

    first = module("w", "0102")
    assert diff(first, module("v", "0102")).same
    other = module("w", "0103")
    assert first.text == other.text
    for found in (
        diff(first, other),
        text_diff(first, other),
        diff(Snapshot(first.text, first.constants), other),
    ):
        assert marks(found, other, "right") == ["dense_resource<w>"]


@pytest.mark.parametrize("mode", ["labels", "structure", "tokens"])
def test_every_diff_of_a_model_applies(mode):
    traced = model_trace("mlp")
    lineage = Lineage(replace(traced, relocated=mode == "labels"))
    for stage in traced.stages[1:]:
        before, after = traced.stages[stage.index - 1].ir, stage.ir
        if mode == "tokens" and stage.changed:
            before, after = (Snapshot(side.text, side.constants) for side in (before, after))
            found = diff(before, after)
        else:
            found = lineage.diff(stage.index - 1, stage.index) if stage.changed else None
        if found:
            assert found.apply(before) == normal_form(after, found.method)
            assert not found.same
            if stage.name == "convert-func-to-llvm":  # The blocks of the function only change hands.
                assert found.marked_lines[0] == 2

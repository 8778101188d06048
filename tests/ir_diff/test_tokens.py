"""The token diff, on custom syntax that no toolchain knows."""

from workbench.ir.constants import Constants
from workbench.ir.snapshot import Snapshot
from workbench.ir_diff import diff

MODULE = """\
#map = affine_map<(d0) -> (d0)>
my.import private @gone(%buffer : !my.ref)
my.import private @kept(%buffer : !my.ref, %size : i64)
my.func @f(%arg0: i32, %arg1: i32) {
  %0 = my.sub %arg0, %arg1 {map = #map} : i32
  %1:2 = my.region with(%0 as %arg2: i32) {
    my.yield %arg2, %0 : i32, i32
  }
  my.br ^bb1(%1#0 : i32)
^bb1(%2: i32):  // pred: ^bb0
  my.print "%2 // text", %2
  my.return
}
"""


def compare(after, before=MODULE):
    return diff(Snapshot(before, Constants()), Snapshot(after, Constants()))


def marks(after):
    lines = after.split("\n")
    return [lines[row.right - 1][a:b] for row in compare(after).rows for a, b in row.right_marks]


def test_names_aliases_comments_and_locations_are_ignored():
    after = MODULE.replace("#map", "#map7").replace("bb1", "bb9").replace("%0", "%diff").replace("%1", "%0")
    found = compare("// A comment.\n" + after.replace("my.return", 'my.return loc("a.py":1:2)'))
    assert found.same
    assert (found.method, found.matching) == ("tokens", {})
    assert "text only" in found.reason
    assert compare(MODULE.partition("\n")[2].replace("#map", "affine_map<(d0) -> (d0)>")).same


def test_swapped_operands_are_a_change():
    assert compare(MODULE.replace("my.sub %arg0, %arg1", "my.sub %arg1, %arg0")).marked_lines == (1, 1)
    assert marks(MODULE.replace("(%1#0", "(%1#1")) == ["%1#1"]


def test_a_name_in_a_string_is_text():
    assert marks(MODULE.replace('"%2 //', '"%3 //')) == ['"%3 // text"']


def test_a_changed_alias_marks_its_use_and_its_definition():
    after = MODULE.replace("-> (d0)>", "-> (d0 + 1)>")
    assert (marks(after), compare(after).marked_lines) == (["#map"], (2, 2))


def test_the_parameters_of_declarations_are_their_own():
    found = compare(MODULE.replace("my.import private @gone(%buffer : !my.ref)\n", ""))
    assert (found.summary, found.marked_lines) == ("1 my.import removed", (1, 0))


def test_a_split_block_keeps_its_predecessors():
    found = compare(MODULE.replace("  my.print", "  my.br ^bb2\n^bb2:\n  my.print"))
    assert found.marked_lines == (0, 2)


def test_a_forwarding_block_goes_without_disturbing_the_loop():
    loop = "my.func @f(%c: i1) {{\n  my.br {}\n^head(%i: i1):\n  %n = my.not %i\n  my.jump ^head(%n)\n}}\n"
    found = compare(loop.format("^head(%c)"), loop.format("^via\n^via:\n  my.br ^head(%c)"))
    assert not any(row.marked for row in found.rows if row.right in (3, 4, 5))


def test_a_renamed_function_keeps_its_body():
    wrapper = "my.func @f(%arg0: i32, %arg1: i32) {\n  my.call @inner(%arg0, %arg1)\n}\n"
    assert compare(MODULE.replace("@f", "@inner") + wrapper).marked_lines == (1, 4)


def test_elided_constants_are_owned_up_to():
    text = "%0 = my.constant dense_resource<__elided__> : tensor<4xf32>\n"
    assert "cannot be seen" in compare(text, text).notes[0]


def test_nested_aliases_and_regions_cannot_explode():
    aliases = "#a0 = 1\n" + "".join(f"#a{n + 1} = [#a{n}, #a{n}]\n" for n in range(80))
    text = aliases + "my.op #a80 {\n" * 2000
    assert not compare(text.replace("#a0 = 1", "#a0 = 2"), text).same

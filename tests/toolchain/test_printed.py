from hypothesis import given
from hypothesis import strategies as st

from workbench.ir.locations import FilePosition, OpRef
from workbench.toolchain.printed import MAX_DIAGNOSTICS, read_diagnostics

OUTPUT = """before
a b.mlir:2:14: error: first line
second line
  %0 = my.op
       ^
a b.mlir:2:14: note: see current operation: 
"my.op"() ({
  "my.end"() : () -> ()
}, {
}) : () -> ()
between
wb-stage-3:7:0: warning: labelled
loc("c.mlir":4:1): remark: from a handler without sources
<unknown>:0: error: nowhere
after"""  # noqa: W291


def test_diagnostics_are_parted_from_other_output():
    (error, warning, remark, nowhere), rest = read_diagnostics(OUTPUT)
    assert (error.message, error.position) == ("first line\nsecond line", FilePosition("a b.mlir", 2, 14))
    assert error.notes[0].message.endswith("}, {\n}) : () -> ()")
    assert (warning.op, warning.position) == (OpRef(3, 7), None)
    assert (remark.position.file, nowhere.position, nowhere.message) == ("c.mlir", None, "nowhere")
    assert rest == "before\nbetween\nafter"


def test_an_error_gets_through_a_flood_of_remarks():
    found, _ = read_diagnostics(
        "".join(f"f:{line}:1: remark: r\n" for line in range(2000)) + "f:1:1: error: e"
    )
    assert len(found) == MAX_DIAGNOSTICS + 1 and found[-1].severity == "error"


@given(st.lists(st.sampled_from(OUTPUT.split("\n")), max_size=12))
def test_no_error_is_lost_in_any_order_of_lines(lines):
    found, rest = read_diagnostics("\n".join(lines))
    assert "error:" not in rest
    assert any(d.severity == "error" for d in found) == any("error:" in line for line in lines)

"""A case in JupyterLab: passes, IR, lineage, the graph, and the traits."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.harness import click_pass, line, listed, open_tab, press, settle
from tests.support import data_file

pytestmark = pytest.mark.xdist_group("browser")


@pytest.fixture
def view(lab):
    view = lab.show("w = CaseView(plain_case().triage); w")
    settle(view, 0)
    return view


def selected_line(view):
    return view.locator(".wb-cell[aria-current]")


def test_passes_show_status_summary_and_time_and_hide_unchanged(view):
    expect(view.locator(".wb-badge")).to_have_text("ok")
    expect(view.locator(".wb-pass[data-stage='1']")).to_contain_text("unchanged")
    expect(view.locator(".wb-pass[data-stage='2']")).to_contain_text(
        re.compile(r"cse.*s.*right.*arith\.xori")
    )
    view.get_by_label("Hide unchanged").check()
    assert listed(view) == [0, 2, 3, 4]


def test_the_keyboard_steps_selects_and_never_reaches_the_notebook(lab, view):
    keys = lab.page.keyboard
    view.get_by_role("listbox", name="Passes").focus()
    for key, stage in [("ArrowDown", 1), ("j", 2), ("End", 4), ("k", 3), ("ArrowUp", 2)]:
        keys.press(key)
        settle(view, stage)
    view.locator(".wb-code").focus()
    keys.press("n")
    keys.press("Enter")
    expect(view.get_by_label("Selected op")).to_contain_text("arith.xori")
    view.get_by_role("button", name="%arg0", exact=True).press("Enter")
    expect(selected_line(view)).to_contain_text("func.func @main")
    view.locator(".wb-code").focus()
    for key in ("a", "b", "d", "d", "Escape", "5"):
        keys.press(key)
    expect(view.get_by_role("tabpanel", name="Finding")).to_contain_text("torch_mlir")
    expect(lab.page.locator(".jp-Notebook .jp-Cell")).to_have_count(1)


def test_layouts_folding_and_the_plain_diff(view):
    click_pass(view, 2)
    settle(view, 2)
    marked = view.locator(".wb-code :is(.wb-added, .wb-removed)")
    expect(view.locator(".wb-code")).to_have_attribute("data-layout", "split")
    expect(view.locator(".wb-removed").first).to_contain_text("arith.xori")
    expect(view.locator(".wb-removed .wb-sign").first).to_have_text("\N{MINUS SIGN}")
    structural = marked.count()
    view.get_by_label("Plain text diff").check()
    expect(view.locator(".wb-added", has_text="arith.subi")).to_be_visible()
    assert marked.count() > structural
    view.get_by_label("Layout").select_option("unified")
    expect(view.locator(".wb-row .wb-cell + .wb-cell")).to_have_count(0)
    expect(line(view, "@helper(%arg0")).to_have_count(0)
    view.locator(".wb-fold").first.click()
    expect(line(view, "@helper(%arg0")).to_be_visible()


def test_any_two_stages_can_be_compared(view):
    click_pass(view, 3)
    click_pass(view, 0, modifiers=["Shift"])
    expect(view.locator(".wb-heads")).to_contain_text(re.compile("0 input.*3 canonicalize"))
    expect(view.locator(".wb-removed", has_text="arith.xori")).to_be_visible()
    view.get_by_label("Compare with").select_option(label="Against 4 convert-arith-to-llvm")
    expect(view.locator(".wb-removed").first).to_contain_text("llvm.mul")


def test_search_in_one_stage_and_in_all(view):
    view.get_by_label("Search the IR").fill("arith.xori")
    view.get_by_label("Search the IR").press("Enter")
    expect(view.locator(".wb-hits")).to_have_text("1 of 2")
    expect(selected_line(view)).to_contain_text("arith.xori")
    expect(selected_line(view)).to_be_in_viewport()
    press(view, "All stages")
    expect(view.locator(".wb-filter")).to_contain_text(
        "appears in 0 input and is gone after 4 convert-arith-to-llvm"
    )
    assert listed(view) == [0, 2, 4]


def test_the_function_filter_holds_from_stage_to_stage(view):
    view.get_by_label("Function", exact=True).select_option(label="@helper")
    expect(view.locator(".wb-row")).to_have_count(5)
    click_pass(view, 3)
    expect(view.locator(".wb-removed", has_text="arith.addi")).to_be_visible()
    expect(view.locator(".wb-code")).not_to_contain_text("arith.muli")


def test_a_click_on_a_use_goes_to_its_definition(lab, view):
    view.locator(".wb-code").press("End")
    line(view, "arith.subi").locator("[data-name='%0']").click()
    expect(selected_line(view)).to_contain_text("%0 = arith.muli %arg0, %arg0")
    view.locator(".wb-code").press("End")
    line(view, "call @helper").locator("[data-name='@helper']").click()
    expect(selected_line(view)).to_contain_text("func.func private @helper")
    # Both loops call their index %arg1, and their first value %0.
    view = lab.show("CaseView(wb.triage(LOOPS, 'cse').triage)")
    line(view, "arith.negf").locator("[data-name='%0']").click()
    expect(selected_line(view)).to_have_attribute("data-line", "9")
    selected_line(view).locator("[data-name='%arg1']").click()
    expect(selected_line(view)).to_contain_text("0 to 4")


def test_lineage_goes_back_to_the_source_line_and_on_to_the_end(lab, view):
    lab.python(
        "w.stage = 3; w.op = next(op.id for op in plain_case().stages[3].tree.ops if op.name == 'arith.xori')"
    )
    steps = view.get_by_label("Lineage").locator("li")
    expect(steps.first).to_contain_text(re.compile(r"0 input.*2 . arith\.xori.*input\.mlir:89"))
    expect(steps.last).to_contain_text(re.compile(r"4 convert-arith-to-llvm.*llvm\.xor"))
    press(view, "Only its passes")
    assert listed(view) == [0, 2, 4]
    press(view, "llvm.xor")
    expect(selected_line(view)).to_contain_text("llvm.xor")


def test_python_reads_and_sets_the_selection(lab, view):
    click_pass(view, 2)
    settle(view, 2)
    line(view, "arith.subi").locator(".wb-line-number").click()
    lab.eventually(
        "w.op and [w.stage, plain_case().stages[w.op.stage].tree.ops[w.op.op].name]", [2, "arith.subi"]
    )
    lab.python("from workbench.ir.locations import OpRef; w.op = OpRef(4, 1)")
    settle(view, 4)
    expect(selected_line(view)).to_contain_text("@helper")


def test_graph_and_text_select_each_other_and_regions_fold(lab):
    view = lab.show("CaseView(demo('garbage').triage)")
    open_tab(view, "Graph")
    expect(view.locator(".wb-blamed")).to_contain_text("linalg.matmul")
    view.get_by_label("Colour").select_option("error")
    expect(view.locator(".error-4", has_text="linalg.matmul")).to_be_visible()
    view.locator(".op", has_text="linalg.generic").click()
    expect(view.locator(".op", has_text="arith.addf")).to_have_count(0)
    press(view, "Fold or unfold")
    expect(view.locator(".op", has_text="arith.addf")).to_have_count(1)
    for label, start in [("Save DOT", "digraph"), ("Save SVG", "<svg")]:
        with lab.page.expect_download() as download:
            press(view, label)
        assert download.value.path().read_text().startswith(start)
    open_tab(view, "IR")
    expect(selected_line(view)).to_contain_text("linalg.generic")
    line(view, "arith.addf").locator(".wb-line-number").click()
    open_tab(view, "Graph")
    expect(view.locator(".op.wb-chosen")).to_contain_text("arith.addf")


def test_ops_are_counted_by_dialect(view):
    open_tab(view, "Dialects")
    expect(view.locator(".wb-dialects th")).to_have_text(["Stage", "func", "arith", "llvm"])
    expect(view.locator(".wb-dialects tr").last.locator("td")).to_have_text(
        [re.compile("4 convert"), "5", "0", "83"]
    )


def test_a_trace_of_1100_stages_holds_only_the_rows_in_sight(lab):
    view = lab.show("CaseView(wb.triage(long_log(Path('long.log'), 1100)).triage)")
    passes = view.get_by_role("listbox", name="Passes")
    passes.hover()
    lab.page.mouse.wheel(0, 100_000)
    expect(view.locator(".wb-pass[data-stage='1100']")).to_be_in_viewport(ratio=0.9)
    assert len(listed(view)) < 40
    click_pass(view, 1099)
    expect(view.locator(".wb-added")).to_contain_text("my.op 1099")
    expect(view.locator(".wb-notices")).to_contain_text("text only")


def test_markup_in_ir_diagnostics_and_file_names_stays_text(lab):
    view = lab.show("hostile_case(Path())")
    expect(view.locator(".wb-summary")).to_contain_text("</script><img src=x")
    expect(view.locator(".wb-code")).to_contain_text("</script><img src=x")
    expect(view.locator(".wb-notices")).to_contain_text("</script><img src=x")
    open_tab(view, "Graph")
    expect(view.locator(".wb-graph svg")).to_contain_text("</script><img src=x")
    open_tab(view, "Finding")
    expect(view.locator("dl")).to_contain_text("<img src=x onerror=window.pwned=1>`'\".mlir")
    assert lab.page.locator(".jp-OutputArea img").count() == 0
    assert lab.page.evaluate("window.pwned") is None


def test_the_dark_theme_and_a_narrow_window(lab, view):
    def brightness(part, name):
        colour = part.evaluate(f"e => getComputedStyle(e).{name}")
        return sum(map(float, re.findall(r"[\d.]+", colour)[:3])) / 3

    op = view.locator(".wb-code .wb-op").first
    assert brightness(view, "backgroundColor") > 200 and brightness(op, "color") < 150
    lab.theme("Dark")
    assert brightness(view, "backgroundColor") < 50 and brightness(op, "color") > 150
    lab.theme("Light")
    click_pass(view, 2)
    lab.page.set_viewport_size({"width": 520, "height": 1000})
    expect(view.locator(".wb-code")).to_have_attribute("data-layout", "unified")
    assert view.evaluate(
        "e => [e, e.querySelector('.wb-main')].every(part => part.scrollWidth <= part.clientWidth)"
    )


def test_a_pass_opens_into_its_steps(lab):
    module = data_file("faults/each-gain-used-twice.mlir")
    view = lab.show(
        f"w = CaseView(wb.triage({str(module)!r}, 'transform-interpreter,cse', why=False).triage); w"
    )
    settle(view, 1)
    press(view, "Open pass")
    expect(view.locator(".wb-pass[data-stage='2']")).to_contain_text(
        re.compile("tile_using_for.*culprit"), timeout=60_000
    )
    expect(view.locator(".wb-badge")).to_have_text("pass-failure")
    expect(view.get_by_role("button", name="Open pass")).to_be_hidden()

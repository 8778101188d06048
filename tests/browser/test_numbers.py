"""Numbers in JupyterLab, and the views that work alone."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.harness import click_pass, line, open_tab, press, settle

pytestmark = pytest.mark.xdist_group("browser")


def pixel(canvas, x, y):
    return canvas.evaluate("(c, [x, y]) => [...c.getContext('2d').getImageData(x, y, 1, 1).data]", [x, y])


def test_the_plot_the_heat_maps_and_an_intermediate_value(lab):
    view = lab.show("case = demo('garbage'); case")
    culprit = lab.python("", "case.finding.culprit.stage")
    settle(view, culprit)
    open_tab(view, "Numbers")
    expect(view.locator("figcaption")).to_have_text(["Expected", "Actual", "Difference"])
    expect(view.locator(".wb-readout")).to_contain_text("actual NaN")
    expect(view.locator(".wb-point[data-wrong]").first).to_have_attribute("data-stage", str(culprit))
    view.locator(".wb-point[data-stage='3']").click()
    expect(view.locator(".wb-tensor")).not_to_contain_text("384 NaN")
    open_tab(view, "IR")
    line(view, "linalg.matmul").locator(".wb-line-number").click()
    press(view, "Show value")
    expect(view.locator("figcaption")).to_have_text(["Before the pass", "After it", "Difference"])
    shown = float(view.locator(".wb-readout").inner_text().split()[-3])
    assert shown == pytest.approx(
        lab.python("a, b, _ = case.triage.inputs", "float((a @ b)[0, 0])"), rel=1e-4
    )


def show_blamed_value(view):
    view.locator(".wb-places .wb-link").first.click()
    press(view, "Show value")


def test_the_op_at_fault_in_a_structured_op_shows_that_op_beside_its_value_before_the_pass(lab):
    view = lab.show("demo('promotion')")
    show_blamed_value(view)
    numbers = view.get_by_role("tabpanel", name="Numbers")
    expect(numbers).to_contain_text(re.compile(r"Value of linalg\.generic.*arith\.addf.*the op round it"))
    expect(view.locator("figcaption")).to_have_text(["Before the pass", "After it", "Difference"])
    expect(view.locator(".wb-tensor")).to_contain_text(re.compile(r"3\d\d not exactly as before the pass"))
    expect(view.locator(".wb-tensor tbody tr")).to_have_count(10)


def test_undefined_elements_are_marked(lab):
    view = lab.show("demo('garbage')")
    show_blamed_value(view)
    expect(view.locator(".wb-tensor")).to_contain_text("384 undefined")
    expect(view.locator(".wb-readout")).to_contain_text("after it undefined")
    after = view.get_by_label("Heat map: After it")
    assert {tuple(pixel(after, x, 0)) for x in range(4)} == {(128, 128, 128, 255), (214, 214, 214, 255)}


def test_an_op_of_a_stage_in_llvm_has_a_value(lab):
    view = lab.show("wb.triage(LOOPS, TO_LLVM, inputs=[np.arange(8, dtype=np.float32)])")
    click_pass(view, 3)
    settle(view, 3)
    view.get_by_label("Search the IR").fill("llvm.fmul")
    view.get_by_label("Search the IR").press("Enter")
    line(view, "llvm.fmul").locator(".wb-line-number").click()
    press(view, "Show value")
    expect(view.locator(".wb-readout")).to_contain_text("before the pass 49 after it 49")
    press(view, "Value of the llvm.func round it")
    expect(view.locator(".wb-tensor")).to_contain_text("8 elements. All are exactly as before the pass")


def test_the_button_runs_a_stage_that_has_not_run(lab):
    view = lab.show(
        "from workbench.localize.job.jobs import make_job; from workbench.localize.triage import run_job\n"
        "from workbench.monitor import Monitor\n"
        "CaseView(run_job(make_job(LOOPS, 'lower-affine', execute=False), Monitor()))"
    )
    click_pass(view, 1)
    expect(view.locator(".wb-pass[data-stage='1']")).to_have_attribute("data-mark", "not run")
    press(view, "Run stage")
    expect(view.locator(".wb-pass[data-stage='1']")).to_have_attribute("data-mark", "right")
    expect(view.locator(".wb-tensor")).to_contain_text("All are exactly as expected")


def test_a_tensor_of_any_rank_is_sliced_and_read_under_the_pointer(lab):
    view = lab.show(
        "right = np.arange(2 * 3 * 4 * 5, dtype=np.float32).reshape(2, 3, 4, 5); wrong = right.copy()\n"
        "wrong[1, 2, 3, 4], wrong[1, 2, 0, 0], wrong[0, 1, 2, 3] = np.nan, np.inf, 0.5\n"
        "wb.TensorView(wrong, right)"
    )
    readout, actual = view.locator(".wb-readout"), view.get_by_label("Heat map: Actual")
    expect(view).to_contain_text("3 not exactly as expected, 1 NaN, 1 infinite")
    expect(view.locator("figure", has=lab.page.get_by_label("Heat map: Actual"))).to_contain_text("≥119")
    expect(readout).to_contain_text(re.compile(r"\[1, 2, 0, 0\].*expected 100.*actual inf"))
    # A pattern, and not only a colour, marks what is not finite.
    assert pixel(actual, 0, 0) != pixel(actual, 1, 0) and pixel(actual, 32, 0) == pixel(actual, 33, 0)
    actual.hover(position={"x": 70, "y": 40})
    expect(readout).to_contain_text(re.compile(r"\[1, 2, 1, 2\].*actual 107"))
    actual.press("ArrowDown")
    expect(readout).to_contain_text(re.compile(r"\[1, 2, 2, 2\].*actual 112"))
    press(view, "[0, 1, 2, 3]")
    expect(readout).to_contain_text(re.compile(r"expected 33.*actual 0\.5.*difference 32\.5"))
    view.get_by_label("Index on axis 0").fill("1")
    expect(readout).to_contain_text(re.compile(r"\[1, 1, 2, 3\].*actual 93"))
    view.get_by_role("combobox", name="Rows").select_option("0")
    expect(actual).to_have_attribute("height", "64")
    expect(readout).to_contain_text(re.compile(r"\[1, 1, 2, 3\].*actual 93"))


@pytest.mark.parametrize(
    ("arrays", "shown"),
    [
        ("np.int64(2**62 + 1), np.int64(2**62)", "actual 4611686018427387905 difference 1"),
        ("np.array([1 + 2j], np.complex64), [1 + 3j]", "actual (1, 2) difference 1"),
        ("np.array([0.1], __import__('ml_dtypes').bfloat16)", "value 0.100097656"),
        ("[True, False], [True, True]", "[1] expected 1 actual 0"),
    ],
)
def test_elements_keep_their_exact_values(lab, arrays, shown):
    expect(lab.show(f"wb.TensorView({arrays})").locator(".wb-readout")).to_contain_text(shown)


def test_one_wrong_element_in_a_million_is_drawn(lab):
    view = lab.show(
        "right = np.ones((1000, 1000), 'f'); wrong = right.copy(); wrong[501, 333] = 2; wb.TensorView(wrong, right)"
    )
    painted = "c => c.getContext('2d').getImageData(0, 0, c.width, c.height).data.filter((v, i) => i % 4 == 3 && v).length"
    assert view.get_by_label("Heat map: Difference").evaluate(painted) == 1


def test_the_diff_and_the_graph_work_inside_other_widgets(lab):
    cell = lab.cell(
        "import ipywidgets\n"
        "ipywidgets.VBox([wb.DiffView(LOOPS, LOOPS.replace('mulf', 'addf')), wb.GraphView(plain_case().stages[4])])"
    )
    expect(cell.locator(".wb-added").first).to_contain_text("arith.addf")
    expect(cell.locator(".wb-graph .op", has_text="llvm.xor")).to_have_count(1)

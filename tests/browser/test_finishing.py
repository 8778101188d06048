"""From a wrong result to what goes into an issue, without a line of Python."""

import inspect
import re

import pytest
from playwright.sync_api import expect

import workbench as wb
from tests.browser.harness import (
    downloaded,
    field,
    jupyter_server,
    opened,
    press,
    restored_widget,
    shows,
    watched_page,
)
from tests.replay.material import MODULE, swap_subtractions

pytestmark = pytest.mark.xdist_group("browser")


def test_workbench_lab_takes_a_wrong_result_to_a_reduced_bundle_a_report_and_the_issue(browser, tmp_path):
    (root := tmp_path / "root").mkdir()
    (root / "wrong.mlir").write_text(MODULE)
    (root / "mine.py").write_text(inspect.getsource(swap_subtractions))
    (root / "workbench.ipynb").write_text("Someone's work")
    with jupyter_server(tmp_path, "workbench", "lab", "wrong.mlir") as address:
        page, errors = watched_page(browser, permissions=["clipboard-read"])
        view = restored_widget(page, lambda: page.goto(address(None)))
        expect(field(view, "Module, log or bundle")).to_have_value("wrong.mlir")
        errors.clear()
        field(view, "Pipeline").fill("cse, python{file=mine.py function=swap_subtractions}, symbol-dce ")
        press(view, "Go")
        shows(view, 1, "miscompile")
        press(view, "Replay")
        shows(view, 2, "miscompile")
        expect(view.locator(".wb-remark")).to_contain_text("Replay of run 1, reproduced")
        press(view, "Reduce")
        expect(view.locator(".wb-progress")).to_contain_text(re.compile("Shrinking|Reducing|Confirming"))
        shows(view, 3, "miscompile")
        expect(view.locator(".wb-run-name")).to_contain_text("wrong.mlir · reduced")
        bundle, report = downloaded(view, "Bundle"), downloaded(view, "Report")
        press(view, "Copy issue")
        expect(view.get_by_text("This is on the clipboard")).to_be_visible()
        text, reduced = page.evaluate("navigator.clipboard.readText()"), wb.load(bundle)
        assert errors == []
        assert bundle.name.endswith("wrong-run-3.zip")
        assert [stage.name for stage in reduced.stages] == ["input", "swap_subtractions"]
        assert "arith.subi" in reduced.stages[0].text and "arith.xori" not in reduced.stages[0].text
        assert text.startswith("**miscompile:**") and "arith.subi" in text and "arith.xori" not in text
        with opened(browser, report) as shown:
            expect(shown.locator(".wb-summary")).to_contain_text(reduced.finding.summary)
        page.close()
    assert (root / "workbench.ipynb").read_text() == "Someone's work"


def test_the_text_for_an_issue_is_rendered_and_is_a_string(lab):
    cell = lab.cell("text = demo('transpose').markdown(); text")
    expect(cell.locator(".jp-RenderedMarkdown strong").first).to_have_text("verifier:")
    assert lab.python("", "isinstance(text, str) and text.startswith('**verifier:**')")


def test_a_comparison_names_its_fastest_right_variant(lab):
    cell = lab.cell(
        "from workbench.variants.model import Measured, Times, Variant\n"
        "variants = [Variant(name, 'right', times=Times((time,))) for name, time in [('old', 1.0), ('new', 84.0)]]\n"
        "wb.Comparison(Measured(tuple(variants), 'old', '', 'given'))"
    )
    expect(cell.locator(".jp-RenderedHTML")).to_contain_text("84x slower")
    expect(cell.locator(".jp-RenderedHTML")).to_contain_text("The fastest right variant is old.")

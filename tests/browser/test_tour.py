"""The first notebook, as `make lab` opens it, and as it is saved."""

import json
import shutil

import pytest
from playwright.sync_api import expect

from tests.browser.harness import click_pass, settle
from tests.support import ROOT

pytestmark = pytest.mark.xdist_group("browser")


def test_the_tour_runs_shows_the_error_on_its_line_and_saves_small(lab):
    path, page = lab.root / "01-tour.ipynb", lab.page
    shutil.copy(ROOT / "notebooks" / path.name, path)
    lab.command("docmanager:open", path=path.name)
    try:
        page.wait_for_function(
            "jupyterapp.shell.currentWidget.sessionContext.session?.path == '01-tour.ipynb'"
        )
        page.evaluate("jupyterapp.shell.currentWidget.sessionContext.ready")
        lab.command("notebook:run-all-cells")
        panel = lab.notebook()
        transpose, garbage, empty = (panel.locator(".wb").nth(index) for index in range(3))
        expect(empty.get_by_role("button", name="Go")).to_be_visible()
        expect(garbage.locator(".wb-summary")).to_contain_text("planted_drop_dead_fills")
        expect(transpose.locator(".wb-verdict")).to_contain_text("64x16x64 was expected")
        for stage in range(6):
            click_pass(transpose, stage)
            settle(transpose, stage)
            expect(transpose.locator(".wb-diagnostic[data-severity=error]")).to_have_count(int(stage == 5))
        faulty = transpose.locator(".wb-cell", has=page.locator(".wb-diagnostic[data-severity=error]"))
        expect(faulty.locator("code")).to_contain_text("linalg.transpose")
        expect(faulty.locator(".wb-diagnostic").first).to_contain_text("dim(result, 0) = 4 doesn't match")
        expect(faulty).to_be_in_viewport()
        expect(panel.locator("[class^=wb-saved]:visible")).to_have_count(0)

        empty.get_by_role("textbox", name="IR", exact=True).fill("func.func @main() { return }")
        empty.get_by_label("Pipeline", exact=True).fill("symbol-dce ")
        empty.get_by_role("button", name="Go").click()
        expect(panel.locator("[class^=wb-saved]").last).to_contain_text("ok:")
        lab.command("docmanager:save")
        assert path.stat().st_size < 50_000
        outputs = [
            output for cell in json.loads(path.read_text())["cells"] for output in cell.get("outputs", ())
        ]
        pages = ["".join(output["data"].get("text/html", "")) for output in outputs]
        assert sum("<b>ok:" in html for html in pages) == 1
        assert any("memory:" in html and "-     linalg.fill" in html for html in pages)
        assert lab.errors == []

        page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")
        page.evaluate("jupyterapp.shell.currentWidget.dispose()")
        shutil.copy(path, lab.root / "sent.ipynb")
        lab.command(
            "docmanager:open", path="sent.ipynb", kernelPreference={"shouldStart": False, "canStart": False}
        )
        page.wait_for_function("jupyterapp.shell.currentWidget?.context?.path == 'sent.ipynb'")
        expect(
            lab.notebook().get_by_text("! error: 'linalg.transpose' op dim(result, 0) = 4")
        ).to_be_visible()
    finally:
        page.evaluate(
            """() => [...jupyterapp.shell.widgets("main")]
                .filter((widget) => widget.context && widget.context.path != "scratch.ipynb")
                .forEach((widget) => widget.dispose())"""
        )
        lab.command("docmanager:open", path="scratch.ipynb")
        page.wait_for_function("jupyterapp.shell.currentWidget?.context?.path == 'scratch.ipynb'")
    lab.errors.clear()  # JupyterLab itself complains of a widget that has no kernel.

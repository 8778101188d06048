"""The report, opened from a file with the network blocked."""

import html
import io
import re

import numpy as np
import pytest
from playwright.sync_api import expect

import workbench as wb
from tests.browser import samples
from tests.browser.harness import click_pass, downloaded, line, open_tab, opened, press, settle
from tests.replay.material import MODULE, swap_subtractions

pytestmark = pytest.mark.xdist_group("browser")


def offered(page, label):
    """The bytes of the file that a button gives. Playwright hears of no download in Firefox, so there they are
    read as the page hands them over."""
    if page.context.browser.browser_type.name != "firefox":
        return downloaded(page.locator(".wb"), label).read_bytes()
    page.evaluate(
        """() => { window.blob = new Promise((hand) => (URL.createObjectURL = (blob) => (hand(blob), "data:,"))) }"""
    )
    press(page, label)
    return bytes(page.evaluate("async () => [...await (await blob).bytes()]"))


def test_the_report_holds_every_view(any_browser, tmp_path):
    case = samples.demo("garbage")
    with opened(any_browser, case.report(tmp_path / "bug.html")) as page:
        expect(page.locator(".wb-summary")).to_contain_text(case.finding.summary)
        expect(line(page, "at fault")).to_contain_text("linalg.matmul")
        line(page, "linalg.fill", "left").locator(".wb-line-number").click()
        expect(page.get_by_label("Lineage")).to_contain_text(re.compile(r"dense_layer\.mlir:5.*erased"))
        open_tab(page, "Graph")
        expect(page.locator(".wb-blamed")).to_contain_text("linalg.matmul")
        open_tab(page, "Numbers")
        expect(page.locator(".wb-readout")).to_contain_text("actual NaN")
        expect(page.locator(".wb-point[data-wrong]").first).to_be_visible()
        open_tab(page, "Finding")
        for text in ("torch_mlir", "workbench replay", "leaves out the inputs"):
            expect(page.locator("dl")).to_contain_text(text)
        open_tab(page, "IR")
        for stage in case.stages:
            click_pass(page, stage.index)
            settle(page, stage.index)
            expect(page.locator(".wb-row").first).to_be_visible()
        assert offered(page, "Save").decode().strip() == case.stages[-1].text.strip()


def test_links_point_to_a_stage_and_a_line(any_browser, tmp_path):
    with opened(any_browser, samples.plain_case().report(tmp_path / "ok.html"), "#stage=2&line=50") as page:
        here = page.locator(".wb-cell[aria-current]")
        expect(here).to_have_attribute("data-line", "50")
        expect(here).to_be_in_viewport()
        click_pass(page, 3)
        line(page, "arith.addi", "left").locator(".wb-line-number").click()
        expect(page).to_have_url(re.compile("#stage=3&line=4&of=2$"))
        page.reload()
        expect(here).to_contain_text("arith.addi")
        page.evaluate("location.hash = 'stage=3&base=0'")
        expect(page.locator(".wb-notices")).to_contain_text("compares lines")
        expect(page.locator(".wb-removed", has_text="arith.xori")).to_have_count(1)
        page.get_by_label("Search the IR").fill("llvm.")
        press(page, "All stages")
        expect(page.locator(".wb-filter")).to_contain_text("appears in 4 convert-arith-to-llvm and stays")
        page.evaluate("location.hash = 'stage=99&line=x&tab=nothing'")
        settle(page, 0)


def test_with_scripts_off_it_shows_the_verdict_and_the_diff(any_browser, tmp_path):
    path = samples.demo("transpose").report(tmp_path / "bug.html")
    page = any_browser.new_page()
    page.set_content(f'<iframe sandbox srcdoc="{html.escape(path.read_text())}"></iframe>')
    report = page.frame_locator("iframe")
    expect(report.locator("article")).to_contain_text(
        re.compile("Trust HTML.*planted_tile_batch_matmul", re.S)
    )
    assert re.search(
        r'\n\+ .*"linalg.transpose".*\n! error: .*doesn\'t match', report.locator("pre").inner_text()
    )
    page.close()


def test_inside_jupyterlab_a_click_selects_its_op_and_the_link_can_be_copied(lab):
    lab.python("plain_case().report('inside.html')")
    lab.command("docmanager:open", path="inside.html")
    try:
        report = lab.page.frame_locator(".jp-HTMLViewer iframe")
        expect(report.locator("article")).to_contain_text("Trust HTML")
        lab.page.get_by_text("Trust HTML").click()
        click_pass(report, 2)
        settle(report, 2)
        for op in ("arith.xori", "arith.subi"):
            line(report, op).locator(".wb-line-number").click()
            expect(report.get_by_label("Lineage").locator("li").first).to_contain_text(op)
        number = line(report, "arith.subi").get_attribute("data-line")
        lab.page.context.grant_permissions(["clipboard-read"])
        press(report, "Copy link")
        expect(report.get_by_text("Copied")).to_be_visible()
        link = lab.page.evaluate("navigator.clipboard.readText()")
        assert re.search(rf"/files/inside\.html#stage=2&line={number}$", link)
    finally:
        lab.page.evaluate("jupyterapp.shell.currentWidget.dispose()")
        lab.command("docmanager:open", path="scratch.ipynb")
        lab.page.wait_for_function("jupyterapp.shell.currentWidget?.context?.path == 'scratch.ipynb'")
    # The frame had no leave to run scripts at first.
    lab.errors[:] = [error for error in lab.errors if "Blocked script execution" not in error]


def test_markup_stays_text(any_browser, tmp_path):
    with opened(any_browser, samples.hostile_case(tmp_path).report(tmp_path / "bug.html")) as page:
        for tab, part in [("IR", ".wb-code"), ("Graph", ".wb-graph"), ("Finding", "dl")]:
            open_tab(page, tab)
            expect(page.locator(part)).to_contain_text("<img src=x")
        assert page.locator("img").count() == 0 and page.evaluate("window.pwned") is None


def test_inputs_can_be_downloaded_when_asked_for(any_browser, tmp_path):
    case = samples.demo("garbage")
    with opened(any_browser, case.report(tmp_path / "bug.html", include_data=True), "#tab=Finding") as page:
        np.testing.assert_array_equal(
            np.load(io.BytesIO(offered(page, "inputs.npz")))["arr_0"], case.triage.inputs[0]
        )


def test_the_culprit_opens_with_the_passes_after_it_in_sight(any_browser, tmp_path):
    case = wb.triage(MODULE, [*["cse"] * 19, swap_subtractions, *["cse"] * 9], inputs=[1, 2])
    report = case.report(tmp_path / "a.html", include_data=True)
    with opened(any_browser, report, viewport={"width": 1200, "height": 700}) as page:
        expect(page.locator(".wb-pass[data-stage='23']")).to_be_in_viewport()
        open_tab(page, "Graph")
        words, box = (page.locator(f".wb-blamed {part}").first.bounding_box() for part in ("text", "path"))
        assert box["x"] + 2 < words["x"] < words["x"] + words["width"] < box["x"] + box["width"] - 2
        open_tab(page, "Numbers")
        expect(page.locator(".wb-readout")).to_contain_text("expected")
        expect(page.locator(".wb-maps")).to_be_hidden()


def test_a_report_of_a_log_says_what_it_lacks_and_offers_nothing_that_it_cannot_do(any_browser, tmp_path):
    view = "memref<3x12xf32, strided<[36, 1]>>"
    body = "".join(f"    %v{n + 1} = arith.negf %v{n} : f32\n" for n in range(130))
    module = f"module {{\n  func.func @main(%v0: f32, %m: {view}) {{\n{body}    return\n  }}\n}}\n"
    (log := tmp_path / "dump.log").write_text(f"// -----// IR Dump After CSE (cse) //----- //\n{module}")
    with opened(any_browser, wb.triage(log, execute=False).report(tmp_path / "a.html")) as page:
        expect(page.locator(".wb-pass[data-stage='0']")).to_contain_text("not in the log")
        click_pass(page, 1)
        expect(page.locator(".wb-type", has_text="memref<3x12xf32")).to_be_visible()
        open_tab(page, "Graph")
        expect(page.locator(".wb-notice", has_text="Showing")).to_have_text(re.compile(r"ops\.$"))


def test_far_stages_of_a_long_trace_are_kept_as_text(browser, tmp_path, monkeypatch):
    monkeypatch.setattr("workbench.views.report._DETAILED", 3)
    monkeypatch.setattr("workbench.views.report._BATCH", 2)
    with opened(browser, samples.plain_case().report(tmp_path / "long.html"), "#stage=3") as page:
        expect(page.locator(".wb-notices")).to_contain_text("compares lines")
        expect(line(page, "arith.addi", "left")).to_be_visible()
        page.get_by_label("Search the IR").fill("llvm.")
        press(page, "All stages")
        expect(page.locator(".wb-filter")).to_contain_text("appears in 4 convert-arith-to-llvm and stays")

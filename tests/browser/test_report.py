"""The report, opened from a file with the network blocked."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

import workbench as wb
from tests.browser import samples
from tests.browser.harness import click_pass, line, open_tab, opened, press, settle
from tests.replay.material import MODULE, swap_subtractions

pytestmark = pytest.mark.xdist_group("browser")


def test_the_report_holds_every_view(browser, tmp_path):
    case = samples.demo("garbage")
    with opened(browser, case.report(tmp_path / "bug.html")) as page:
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
        with page.expect_download() as download:
            press(page, "Save")
        assert download.value.path().read_text().strip() == case.stages[-1].text.strip()


def test_links_point_to_a_stage_and_a_line(browser, tmp_path):
    with opened(browser, samples.plain_case().report(tmp_path / "ok.html"), "#stage=2&line=50") as page:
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


def test_with_scripts_off_it_shows_the_verdict_and_the_diff(browser, tmp_path):
    path = samples.demo("transpose").report(tmp_path / "bug.html")
    with opened(browser, path, java_script_enabled=False) as page:
        expect(page.locator("article p").first).to_contain_text("planted_tile_batch_matmul")
        assert re.search(
            r'\n\+ .*"linalg.transpose".*\n! error: .*doesn\'t match', page.locator("pre").inner_text()
        )


def test_markup_stays_text(browser, tmp_path):
    with opened(browser, samples.hostile_case(tmp_path).report(tmp_path / "bug.html")) as page:
        for tab, part in [("IR", ".wb-code"), ("Graph", ".wb-graph"), ("Finding", "dl")]:
            open_tab(page, tab)
            expect(page.locator(part)).to_contain_text("<img src=x")
        assert page.locator("img").count() == 0 and page.evaluate("window.pwned") is None


def test_inputs_can_be_downloaded_when_asked_for(browser, tmp_path):
    case = samples.demo("garbage")
    with opened(browser, case.report(tmp_path / "bug.html", include_data=True), "#tab=Finding") as page:
        with page.expect_download() as download:
            press(page, "inputs.npz")
        np.testing.assert_array_equal(np.load(download.value.path())["arr_0"], case.triage.inputs[0])


def test_the_culprit_opens_with_the_passes_after_it_in_sight(browser, tmp_path):
    case = wb.triage(MODULE, [*["cse"] * 19, swap_subtractions, *["cse"] * 9], inputs=[1, 2])
    report = case.report(tmp_path / "a.html", include_data=True)
    with opened(browser, report, viewport={"width": 1200, "height": 700}) as page:
        expect(page.locator(".wb-pass[data-stage='23']")).to_be_in_viewport()
        open_tab(page, "Graph")
        words, box = (page.locator(f".wb-blamed {part}").first.bounding_box() for part in ("text", "path"))
        assert box["x"] + 2 < words["x"] < words["x"] + words["width"] < box["x"] + box["width"] - 2
        open_tab(page, "Numbers")
        expect(page.locator(".wb-readout")).to_contain_text("expected")
        expect(page.locator(".wb-maps")).to_be_hidden()


def test_a_report_of_a_log_says_what_it_lacks_and_offers_nothing_that_it_cannot_do(browser, tmp_path):
    view = "memref<3x12xf32, strided<[36, 1]>>"
    body = "".join(f"    %v{n + 1} = arith.negf %v{n} : f32\n" for n in range(130))
    module = f"module {{\n  func.func @main(%v0: f32, %m: {view}) {{\n{body}    return\n  }}\n}}\n"
    (log := tmp_path / "dump.log").write_text(f"// -----// IR Dump After CSE (cse) //----- //\n{module}")
    with opened(browser, wb.triage(log, execute=False).report(tmp_path / "a.html")) as page:
        expect(page.locator(".wb-pass[data-stage='0']")).to_contain_text("not in the log")
        click_pass(page, 1)
        expect(page.locator(".wb-type", has_text="memref<3x12xf32")).to_be_visible()
        open_tab(page, "Graph")
        expect(page.locator(".wb-notice", has_text="Showing")).to_have_text(re.compile(r"ops\.$"))


def test_far_stages_of_a_long_trace_are_kept_as_text(browser, tmp_path, monkeypatch):
    monkeypatch.setattr("workbench.views.report._DETAILED", 1)
    monkeypatch.setattr("workbench.views.report._BATCH", 2)
    with opened(browser, samples.plain_case().report(tmp_path / "long.html"), "#stage=3") as page:
        expect(page.locator(".wb-notices")).to_contain_text("compares lines")
        expect(line(page, "arith.addi", "left")).to_be_visible()
        page.get_by_label("Search the IR").fill("llvm.")
        press(page, "All stages")
        expect(page.locator(".wb-filter")).to_contain_text("appears in 4 convert-arith-to-llvm and stays")

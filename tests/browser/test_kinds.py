"""Cases that lack something: a pass that leaves no IR, invalid input, and a log without its input."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

import workbench as wb
from tests.browser.harness import click_pass, line, open_tab, opened, press, settle
from tests.browser.samples import LOOPS, long_log
from workbench.localize.model import Note

pytestmark = pytest.mark.xdist_group("browser")

DEVICE = """
module attributes {gpu.container_module} {
  func.func @main() { return }
  gpu.module @kernels {
    gpu.func @main() kernel { gpu.return }
  }
}
"""


def give_up(module):
    import os

    os.write(2, b"last words")
    os._exit(7)


def test_a_crash_shows_its_output_and_the_module_that_it_was_given(browser, tmp_path):
    with opened(browser, wb.triage(LOOPS, ["lower-affine", give_up]).report(tmp_path / "bug.html")) as page:
        expect(page.locator(".wb-badge")).to_have_text("crash")
        expect(page.locator(".wb-notices pre")).to_contain_text("last words")
        expect(page.locator(".wb-notices")).to_contain_text("left no IR")
        expect(line(page, "scf.for")).to_be_visible()


def test_invalid_input_has_its_error_on_its_line(browser, tmp_path):
    module = "func.func @main(%x: i32) -> f32 {\n  // A comment.\n  return %x : i32\n}\n"
    with opened(browser, wb.triage(module, "cse").report(tmp_path / "bug.html")) as page:
        expect(line(page, "return %x").locator(".wb-diagnostic").first).to_contain_text("doesn't match")


def test_a_log_opens_on_its_first_dump(browser, tmp_path):
    with opened(browser, wb.triage(long_log(tmp_path / "dump.log", 2)).report(tmp_path / "log.html")) as page:
        settle(page, 1)
        click_pass(page, 0)
        expect(page.locator(".wb-ir")).to_contain_text("no IR")


def test_notes_link_to_their_stage_and_device_code_is_grouped(browser, tmp_path):
    triage = replace(
        wb.triage(DEVICE, "cse").triage, notes=(Note("attributes", "It is <gone>.", 1, "- a\n+ b"),)
    )
    with opened(browser, wb.Case(triage).report(tmp_path / "gpu.html")) as page:
        expect(page.locator("optgroup[label='gpu.module @kernels'] option")).to_have_text("@main")
        page.get_by_label("Function", exact=True).select_option("gpu.module @kernels::@main")
        expect(page.locator(".wb-row")).to_have_count(3)
        open_tab(page, "Finding")
        expect(page.locator("section", has_text="Notes: attributes")).to_contain_text(
            "It is <gone>. 1 cse- a"
        )
        press(page, "1 cse")
        settle(page, 1)

"""Finding one's way in a stage: links, the search, the keys, and what follows "Compare with"."""

import json
import re
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from tests.browser.harness import click_pass, downloaded, field, line, open_tab, press, settle
from tests.support import ROOT

pytestmark = pytest.mark.xdist_group("browser")
TYPES = """
func.func @main(%a: bf16, %b: tensor<4xf16>) -> bf16 {
  %dead = arith.constant 1.0 : f16
  %c = arith.negf %a : bf16
  return %c : bf16
}
"""


def test_each_branch_leads_to_its_block(lab):
    view = lab.show("wb.triage(LOOPS, 'lower-affine, convert-scf-to-cf', execute=False)")
    click_pass(view, 2)
    settle(view, 2)
    field(view, "Layout").select_option("unified")
    text = lab.python("", "wb.triage(LOOPS, 'lower-affine, convert-scf-to-cf', execute=False).stages[2].text")
    branches = [
        (number, name)
        for number, row in enumerate(text.split("\n"), 1)
        if "cf." in row
        for name in re.findall(r"\^bb\d+", row)
    ]
    assert len(branches) == 8 and "preds" in text
    for number, name in branches:
        view.locator(f".wb-cell[data-side=right][data-line='{number}'] [data-name='{name}']").click()
        expect(view.locator(".wb-cell[aria-current] code")).to_have_text(re.compile(rf"^\s*\{name}\b"))


def test_the_search_finds_types_whole_on_both_sides_and_gives_the_keys_back(lab):
    view = lab.show(f"wb.triage({TYPES!r}, 'canonicalize', execute=False)")
    click_pass(view, 1)
    settle(view, 1)
    lab.page.keyboard.press("/")
    lab.page.keyboard.type("f16")
    expect(view.locator(".wb-hits")).to_have_text("2 lines")
    expect(view.locator(".wb-hit")).to_have_count(3)  # The function's line is on both sides.
    for key in ("Enter", "Enter"):
        lab.page.keyboard.press(key)
    expect(view.locator(".wb-cell[aria-current][data-side=left]")).to_contain_text("arith.constant")
    for key in ("Escape", "k"):
        lab.page.keyboard.press(key)
    settle(view, 0)


def test_all_stages_goes_to_the_first_hit_and_the_keys_outlive_a_link(lab):
    view = lab.show("plain_case()")
    field(view, "Search the IR").fill("llvm.xor")
    press(view, "All stages")
    expect(view.locator(".wb-cell[aria-current]")).to_contain_text("llvm.xor")
    expect(view.locator(".wb-cell[aria-current]")).to_be_in_viewport()
    press(view, "Show all")
    lab.page.keyboard.press("k")
    settle(view, 3)
    open_tab(view, "Dialects")
    press(view, "2 cse")
    settle(view, 2)
    lab.page.keyboard.press("j")
    settle(view, 3)


def test_the_graph_and_the_summary_follow_compare_with_and_the_svg_is_what_is_shown(lab):
    view = lab.show("wb.triage(LOOPS, 'lower-affine, cse', execute=False)")
    click_pass(view, 2)
    open_tab(view, "Graph")
    expect(view.locator(".wb-legend", has_text="against 1 lower-affine")).to_be_visible()
    expect(view.locator(".op[class*=status-]", has_text="memref.load")).to_have_count(0)
    field(view, "Compare with").select_option(label="Against 0 input")
    expect(view.locator(".wb-stage-title")).to_contain_text(re.compile(r"against 0 input: .*affine"))
    expect(view.locator(".op[class*=status-]", has_text="memref.load")).to_have_count(2)
    picture = ElementTree.parse(downloaded(view, "Save SVG")).getroot()
    shown = view.locator(".wb-graph text, .wb-pane:visible .wb-legend > *").all_text_contents()
    assert sorted(text.text for text in picture.findall(".//{*}text")) == sorted(shown)
    assert "against 0 input" in shown
    nodes = [node for node in picture.iter() if "op" in node.get("class", "").split()]
    fills = {"status-" in node.get("class"): node.find(".//{*}path").get("fill") for node in nodes}
    assert fills[True] != fills[False] and all(
        re.fullmatch(r"rgb\([\d,]+\)", fill) for fill in fills.values()
    )


def test_lineage_gives_the_source_line_of_each_op(lab):
    view = lab.show("plain_case()")
    click_pass(view, 2)
    line(view, "arith.xori").locator(".wb-line-number").click()
    expect(view.get_by_label("Lineage").locator("li").first).to_contain_text(
        re.compile(r"input\.mlir:89.*input\.mlir:90")
    )


def test_a_half_width_window_cuts_nothing_off(lab):
    lab.page.set_viewport_size({"width": 700, "height": 1000})
    view = lab.show("wb.Workbench(demo('promotion'))")
    sticks_out = """(view) => [...view.querySelectorAll("button, select, input, summary, th, .wb-pass-name")]
        .filter((part) => part.checkVisibility())
        .filter((part) => part.getBoundingClientRect().right > view.getBoundingClientRect().right)
        .map((part) => part.outerHTML)"""
    assert (
        view.locator(".wb-passes").bounding_box()["height"]
        >= 7 * view.locator(".wb-pass").first.bounding_box()["height"]
    )
    for tab, part in {
        "IR": ".wb-row",
        "Numbers": ".wb-heat",
        "Dialects": "th:text('llvm')",
        "What if": "h3",
    }.items():
        open_tab(view, tab)
        expect(view.get_by_role("tabpanel", name=tab).locator(part).first).to_be_visible()
        assert view.evaluate(sticks_out) == []
    press(view, "New…")
    assert view.evaluate(sticks_out) == []


def test_a_stage_that_still_hands_back_its_argument_is_not_marked_right(lab):
    cell = json.loads((ROOT / "notebooks/08-ownership.ipynb").read_text())["cells"][-1]
    view = lab.show("".join(cell["source"]))
    expect(view.locator(".wb-pass[data-stage='2']")).to_have_attribute("data-blame", "culprit")
    expect(view.locator(".wb-pass[data-stage='3']")).to_have_attribute("data-mark", "wrong")

"""The layer and the line of Python, in the viewer."""

import numpy as np
import pytest
from playwright.sync_api import expect

import workbench as wb
from tests.browser.harness import click_pass, line, open_tab, opened, press, settle

pytestmark = pytest.mark.xdist_group("browser")


def module(file):
    ops = "".join(
        f"""%t{n} = math.tanh %x{n} : tensor<4xf32> loc("blocks.{n}"("{file}":2:0))
        %x{n + 1} = arith.addf %x{n}, %t{n} : tensor<4xf32> loc("blocks.{n}"("{file}":3:0))\n"""
        for n in range(4)
    )
    return f"func.func @main(%x0: tensor<4xf32>) -> tensor<4xf32> {{\n{ops} return %x4 : tensor<4xf32>\n}}"


FAULT = """
def double(module):
    tanh, add = list(module.body.operations[0].regions[0].blocks[0].operations)[2:4]
    add.operands[0] = tanh.result
"""


@pytest.fixture
def files(tmp_path):
    (tmp_path / "model.py").write_text("def forward(self, x):\n    t = x.tanh()\n    return x + t  # <b>\n")
    (tmp_path / "fault.py").write_text(FAULT)
    (tmp_path / "a.mlir").write_text(module(tmp_path / "model.py"))
    lowering = "convert-elementwise-to-linalg,one-shot-bufferize{bufferize-function-boundaries},convert-linalg-to-loops"
    return str(tmp_path / "a.mlir"), f"python{{file={tmp_path / 'fault.py'} function=double}},{lowering}"


def starts_in_the_second_block(view):
    rows = view.get_by_label("Error by layer").get_by_role("listitem")
    expect(rows).to_have_count(4)
    expect(rows.filter(has_text="starts here")).to_contain_text("blocks.1 (model.py:3)")


def test_the_report_names_the_layer_and_shows_where_the_error_starts(browser, files, tmp_path):
    case = wb.triage(*files, inputs=[np.float32([1, -2, 3, 0.5])])
    with opened(browser, case.report(tmp_path / "bug.html")) as page:
        expect(page.locator(".wb-origin")).to_have_text("In blocks.1 (model.py:3) return x + t  # <b>")
        line(page, "math.tanh").locator(".wb-line-number").click()
        expect(page.get_by_label("Lineage")).to_contain_text("blocks.0 (model.py:2)")
        expect(page.get_by_label("Lineage")).not_to_contain_text("x.tanh()")
        open_tab(page, "Numbers")
        starts_in_the_second_block(page)


def test_any_stage_is_followed_on_request(lab, files):
    view = lab.show(f"wb.triage(*{files!r})")
    settle(view, 1)
    line(view, "math.tanh").locator(".wb-line-number").click()
    expect(view.get_by_label("Lineage")).to_contain_text("blocks.0 (model.py:2): t = x.tanh()")
    click_pass(view, 4)
    open_tab(view, "Numbers")
    press(view, "Show the error by layer")
    starts_in_the_second_block(view)

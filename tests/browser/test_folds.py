"""A long trace is folded by phase and by function, and a command starts from the form."""

import pytest
from playwright.sync_api import expect

import workbench as wb
from tests.browser.harness import opened, press, settle
from tests.support import program

pytestmark = pytest.mark.xdist_group("browser")

FUNCTION = "func.func @{}(%x: f32) -> f32 {{\n  %y = arith.{} %x, %x : f32\n  return %y : f32\n}}\n"


def long_log():
    """Three phases of 60 passes on each of two functions. In the second, a pass on @g goes wrong."""
    body = "".join(f"  {line}\n" for name in "fg" for line in FUNCTION.format(name, "addf").splitlines())
    dumps, ops = [("Before", "first", f"module {{\n{body}}}\n")], {"f": "addf", "g": "addf"}
    for phase in ("iree-verify-input-legality", "iree-stream-verify-input", "iree-hal-conversion"):
        for name in "fg":
            for step in range(60):
                ops[name] = (
                    "mulf" if (phase, name, step) == ("iree-stream-verify-input", "g", 30) else ops[name]
                )
                dumps.append(
                    ("After", phase if (name, step) == ("f", 0) else "step", FUNCTION.format(name, ops[name]))
                )
    return "".join(
        f"// -----// IR Dump {when} Pass ({name}) //----- //\n{text}\n" for when, name, text in dumps
    )


def test_a_long_trace_opens_on_the_culprit_with_all_else_folded(browser, tmp_path):
    with opened(browser, wb.triage(long_log()).report(tmp_path / "long.html")) as page:
        settle(page, 211)
        expect(page.locator(".wb-pass[data-blame=culprit]")).to_be_in_viewport()
        passes = page.get_by_role("listbox", name="Passes")
        passes.evaluate("list => list.scrollTo(0, 0)")
        folds = page.locator(".wb-passes-fold .wb-pass-name")
        expect(folds).to_have_text(["▸ input", "▸ flow", "▾ stream", "▸ @f", "▾ @g"])
        folds.nth(2).click()
        expect(folds).to_have_text(["▸ input", "▸ flow", "▸ stream", "▸ HAL"])
        expect(page.locator(".wb-passes-fold").nth(2)).to_contain_text("culprit · 120 stages, 1 changed")
        passes.press("End")
        expect(page.locator(".wb-pass[data-stage='360']")).to_be_in_viewport()


def test_the_form_takes_a_command(lab, tmp_path):
    (tmp_path / "f.mlir").write_text(FUNCTION.format("f", "addf"))
    form = lab.show("w = wb.Workbench(); w")
    form.get_by_label("Compiler command", exact=True).fill(
        f"{program('mlir-opt-22')} {tmp_path}/f.mlir --cse"
    )
    press(form, "Go")
    expect(form.locator(".wb-badge")).to_have_text("ok")
    assert lab.python("", "[stage.name for stage in w.case.stages]") == ["input", "cse"]

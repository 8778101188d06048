"""Editing a stage's IR, and the form's fields."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

import workbench as wb
from tests.browser.harness import click_pass, downloaded, field, open_tab, press, settle, shows, start
from tests.browser.samples import LOOPS, TO_LLVM, WEIGHTS

pytestmark = pytest.mark.xdist_group("browser")


def edit(view, stage):
    click_pass(view, stage)
    open_tab(view, "What if")
    press(view, "Edit the IR")
    return field(view, f"IR of stage {stage}")


def test_typed_ir_is_kept_and_the_editor_goes_to_the_error(lab):
    view = lab.show("wb.triage(TWO_FUNCTIONS, 'cse, canonicalize', execute=False)")
    editor = edit(view, 1)
    lines = editor.input_value().split("\n")
    typed = "\n".join([*lines[:69], "    nonsense // mine", *lines[69:]])
    editor.fill(typed)
    click_pass(view, 2)
    expect(view.get_by_role("button", name="Edit the IR")).to_be_visible()
    click_pass(view, 1)
    press(view, "Rerun from here")
    expect(view.get_by_role("alert")).to_contain_text(":70:5")
    expect(view.get_by_role("alert")).to_be_in_viewport(ratio=1)
    expect(view.locator(".wb-gutter [aria-current]")).to_have_text("70")
    expect(view.locator(".wb-editor-error")).to_be_in_viewport(ratio=0.9)
    expect(editor).to_have_value(typed)
    assert (
        editor.evaluate("area => area.value.slice(area.selectionStart, area.selectionStart + 8)")
        == "nonsense"
    )
    shows(view, 1, "ok")

    editor.fill(
        typed.replace("nonsense", "%mine = arith.addi %late, %late : i32\n%late = arith.constant 1 : i32")
    )
    editor.press("Control+Enter")
    expect(view.get_by_role("alert")).to_contain_text("does not dominate")
    expect(view.locator(".wb-gutter [aria-current]")).to_have_text("70")
    editor.fill(typed := typed.replace("nonsense", ""))
    press(view, "Rerun from here")
    shows(view, 2, "ok")
    expect(editor).to_have_value(typed)
    editor.fill(typed.replace("arith.xori", "arith.ori"))
    press(view, "Rerun from here")
    shows(view, 3, "ok")
    expect(view.locator(".wb-run-name")).to_contain_text("stage 1 edited, edited again")


def test_a_wrong_stage_stays_wrong_through_an_edit_that_changes_nothing(lab):
    view = lab.show("known_case('geometric-rows')")
    edit(view, 10)
    press(view, "Rerun from here")
    shows(view, 2, "miscompile")
    expect(view.locator(".wb-summary")).to_contain_text("your_edit")


def test_a_stage_in_llvm_can_be_edited_and_is_held_against_the_input(lab):
    view = lab.show(f"wb.triage(LOOPS, {TO_LLVM!r})")
    editor = edit(view, 4)
    editor.fill(editor.input_value().replace("llvm.fmul", "llvm.fadd"))
    press(view, "Rerun from here")
    shows(view, 2, "miscompile")
    editor = field(view, "IR of stage 1")
    editor.fill(editor.input_value().replace("llvm.fadd", "llvm.fmul"))
    press(view, "Rerun from here")
    shows(view, 3, "ok")


def test_typed_ir_outlives_cancel(lab):
    (lab.root / "slow.py").write_text(
        "def slow(module):\n    import time\n    time.sleep(600 * ('addf' in str(module)))\n"
    )
    view = lab.show("wb.triage(LOOPS, 'cse, python{file=slow.py function=slow}', execute=False)")
    editor = edit(view, 1)
    editor.fill(typed := editor.input_value().replace("mulf", "addf") + " // mine")
    press(view, "Rerun from here")
    shows(view, 2, "working")
    press(view, "Cancel")
    shows(view, 2, "stopped")
    expect(editor).to_have_value(typed)


def test_save_gives_a_module_that_runs_with_its_weights(lab):
    view = lab.show("wb.triage(WEIGHTS, 'cse', execute=False)")
    settle(view, 0)
    expect(view.locator(".wb-code")).to_contain_text("dense_resource")
    saved = wb.triage(downloaded(view, "Save"), "cse", execute=False).stages[0]
    assert "dense_resource" not in WEIGHTS
    np.testing.assert_array_equal(saved.run(executor="interpreter")[0], np.arange(128, dtype=np.float32))


def test_the_form_has_limits_and_tolerances_and_speaks_in_its_own_words(lab, form):
    (lab.root / "loops.mlir").write_text(LOOPS)
    (lab.root / "theirs.mlir").write_text("func.func @main() {\n  theirs.op --opt\n}\n")
    start(form, "theirs.mlir", "cse")
    expect(form.get_by_role("alert")).to_contain_text(
        re.compile(r"theirs\.op --opt.*with “Toolchain”\.$", re.S)
    )
    start(form, "loops.mlir")
    expect(form.get_by_role("alert")).to_contain_text("“Pipeline”")
    field(form, "Timeout").fill("soon")
    start(form, "loops.mlir", "cse")
    expect(form.get_by_role("alert")).to_contain_text("“Timeout” must be a number above 0")
    for label, text in {"Timeout": "90", "Relative tolerance": "1e-3", "Absolute tolerance": "0"}.items():
        field(form, label).fill(text)
    press(form, "Go")
    shows(form, 1, "ok")
    assert lab.python("job = w.triage.job", "[job.limits.seconds, job.checks.rtol, job.checks.atol]") == [
        90,
        1e-3,
        0,
    ]


def test_paths_complete_and_a_file_lands_in_the_field_that_it_is_dropped_on(lab, form):
    (many := lab.root / "many").mkdir()
    for number in range(120):
        (many / f"{number:03}.mlir").touch()
    module, inputs = field(form, "Module, log or bundle"), field(form, "Inputs")
    module.fill("many/")
    expect(form.get_by_text("There are more")).to_be_in_viewport()
    module.fill("many/01")
    form.get_by_role("option", name="many/019.mlir").click()
    inputs.click()
    expect(form.get_by_role("option", name="many/")).to_be_attached()
    inputs.press("Tab")
    expect(inputs).not_to_be_focused()
    expect(inputs).to_have_value("")
    dropped = lab.page.evaluate_handle(
        "() => { const data = new DataTransfer(); data.items.add(new File(['x'], 'in.npz')); return data; }"
    )
    inputs.dispatch_event("drop", {"dataTransfer": dropped})
    expect(inputs).to_have_value(re.compile(r"/in\.npz$"))
    expect(module).to_have_value("many/019.mlir")

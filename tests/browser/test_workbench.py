"""The empty workbench, what-if runs, and the magic, in JupyterLab."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.browser.harness import click_pass, field, line, open_tab, press, settle
from tests.browser.samples import LOOPS, long_log
from tests.support import program

pytestmark = pytest.mark.xdist_group("browser")


def chosen_run(view):
    return field(view, "Run").locator("option:checked")


def test_paste_complete_a_pass_name_and_go(lab, form):
    press(form, "Go")
    expect(form.get_by_role("alert")).to_contain_text("Choose a file")
    form.get_by_role("textbox", name="IR", exact=True).fill(LOOPS)
    field(form, "Pipeline").fill("canonicalise")
    field(form, "Pipeline").press("Control+Enter")
    expect(form.get_by_role("alert")).to_contain_text("Did you mean 'canonicalize'")
    for no_pass in ("cpu.pipeline", "canonicalize{top-down=true test"):
        field(form, "Pipeline").fill("lower-aff")
        expect(form.get_by_role("option", name="lower-affine")).to_be_visible()
        field(form, "Pipeline").fill(no_pass)
        expect(form.locator(".wb-menu:visible")).to_have_count(0)
    field(form, "Pipeline").fill("")
    field(form, "Pipeline").press_sequentially("cse, lower-aff")
    expect(form.get_by_role("option", name="lower-affine")).to_be_visible()
    field(form, "Pipeline").press("Tab")
    expect(field(form, "Pipeline")).to_have_value("cse, lower-affine")
    press(form, "Go")
    expect(form.locator(".wb-badge")).to_have_text("ok")
    assert lab.python("", "[stage.name for stage in w.case.stages]") == ["input", "cse", "lower-affine"]


def test_pick_a_file_a_toolchain_an_entry_and_inputs(lab, form):
    program("mlir-opt-22")
    (lab.root / "two.mlir").write_text(LOOPS + LOOPS.replace("@main", "@other"))
    np.savez(lab.root / "in.npz", np.full(8, 3, np.float32))
    field(form, "Module, log or bundle").press_sequentially("tw")
    form.get_by_role("option", name="two.mlir").click()
    field(form, "Pipeline").fill("--lower-affine ")
    binary = field(form, "Toolchain").locator("option", has_text=re.compile(r"^mlir-opt\S* \(MLIR 22")).first
    field(form, "Toolchain").select_option(binary.get_attribute("value"))
    field(form, "Entry function").fill("other")
    field(form, "Upload: Inputs").set_input_files(lab.root / "in.npz")
    press(form, "Go")
    expect(form.locator(".wb-badge")).to_have_text("ok")
    facts = "[w.triage.entry, w.triage.trace.toolchain.version[:2], w.triage.expected['argument 0'].tolist()]"
    assert lab.python("", facts) == ["other", "22", [-9] * 4 + [9] * 4]


def test_upload_a_module_of_over_10_mb_a_log_and_a_bundle(lab, form, tmp_path):
    (tmp_path / "large.mlir").write_text(f"// {'x' * 1000}\n" * 11_000 + LOOPS)
    lab.python(f"demo('transpose').save({str(tmp_path / 'bug.zip')!r})")
    uploads = [
        (tmp_path / "large.mlir", "cse"),
        (long_log(tmp_path / "dump.log", 3), ""),
        (tmp_path / "bug.zip", ""),
    ]
    for path, pipeline in uploads:
        field(form, "Upload: Module, log or bundle").set_input_files(path)
        field(form, "Pipeline").fill(pipeline)
        form.get_by_label("Run the stages").uncheck()
        press(form, "Go")
        press(form, "New…")
    press(form, "Back")
    expect(form.locator(".wb-diagnostic")).to_contain_text("doesn't match")
    assert lab.python("", "[len(each.trace.stages) for each in w.triages]") == [2, 4, 6]
    assert (
        lab.python("", "len(w.triages[0].job.module.source.data)") == (tmp_path / "large.mlir").stat().st_size
    )


def test_switch_a_pass_off_and_compare_with_the_earlier_run(lab):
    view = lab.show("w = CaseView(demo('garbage').triage); w")
    open_tab(view, "What if")
    view.get_by_label("Run planted_drop_dead_fills").uncheck()
    press(view, "Rerun with these changes")
    expect(chosen_run(view)).to_have_text("Run 2: ok, without planted_drop_dead_fills")
    click_pass(view, 4)
    field(view, "Compare with").select_option(label="Against run 1, 5 planted_drop_dead_fills")
    expect(view.locator(".wb-added")).to_contain_text("linalg.fill")
    field(view, "Run").select_option(index=0)
    expect(view.locator(".wb-badge")).to_have_text("memory")


def test_change_options_and_edit_the_ir(lab):
    view = lab.show(
        "w = CaseView(wb.triage(LOOPS, 'cse, func.func(affine-loop-unroll{unroll-factor=2})').triage); w"
    )
    click_pass(view, 2)
    open_tab(view, "What if")
    options = view.get_by_role("textbox", name="Options")
    options.fill("no-such-option=1")
    press(view, "Rerun with these changes")
    expect(view.get_by_role("alert")).to_contain_text("no-such-option")
    options.fill("unroll-factor=4")
    press(view, "Rerun with these changes")
    expect(chosen_run(view)).to_contain_text("Run 2: ok, other options")
    assert lab.python("", "w.triage.trace.stages[2].ir.text.count('arith.mulf')") == 4
    click_pass(view, 1)
    press(view, "Edit the IR")
    field(view, "IR of stage 1").fill(field(view, "IR of stage 1").input_value().replace("mulf", "addf"))
    view.get_by_label("Expect the same outputs").uncheck()
    press(view, "Rerun from here")
    expect(chosen_run(view)).to_contain_text(
        "Run 3: ok, other options for affine-loop-unroll, stage 1 edited, as a new input"
    )
    assert lab.python("", "[s.ir.text.count('arith.addf') for s in w.triage.trace.stages]") == [1, 4]


def test_rerun_uses_the_rebuilt_compiler_and_keeps_the_selection(lab):
    compiler = lab.root / "my-opt"

    def build(version):
        compiler.write_text(f'#!/bin/sh\nexec {program(f"mlir-opt-{version}")} "$@"\n')
        compiler.chmod(0o755)

    build(19)
    view = lab.show("w = CaseView(wb.triage(LOOPS, 'cse, lower-affine', opt='./my-opt').triage); w")
    click_pass(view, 2)
    settle(view, 2)
    line(view, "arith.mulf").locator(".wb-line-number").click()
    lab.eventually("w.op is not None", True)
    build(22)
    press(view, "Rerun")
    expect(chosen_run(view)).to_contain_text("Run 2")
    expect(view.locator(".wb-pass[aria-selected=true]")).to_contain_text("lower-affine")
    expect(view.locator(".wb-cell[aria-current]")).to_contain_text("arith.mulf")
    assert lab.python("", "[each.trace.toolchain.version[:2] for each in w.triages]") == ["19", "22"]


def test_the_magic_takes_the_module_from_the_cell(lab):
    lab.python("get_ipython().run_line_magic('load_ext', 'workbench'); x = np.ones(8, np.float32)")
    view = lab.show(
        f"%%mlir_triage func.func(affine-loop-unroll{{unroll-factor=2}}) --inputs x --as made{LOOPS}"
    )
    expect(view.locator(".wb-pass").last).to_contain_text(re.compile("affine-loop-unroll.*right"))
    assert lab.python("", "made.triage.input_set") == "given"

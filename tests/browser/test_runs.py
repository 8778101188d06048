"""Whatever the screen or the saved notebook says belongs to a run that it names."""

import random
import re

import pytest
from playwright.sync_api import expect

from tests.browser.harness import click_pass, field, open_tab, press, settle, shows, start
from tests.browser.samples import LOOPS
from tests.support import program

pytestmark = pytest.mark.xdist_group("browser")
PASSES = """
import os, time
def wait(module):
    while os.path.exists({hold!r}):
        time.sleep(0.02)
def fail(module):
    raise ValueError("planted")
"""
WAIT, FAIL = (f"python{{file=passes.py function={name}}}" for name in ("wait", "fail"))
INVALID = "func.func @main(%x: i32) -> i64 {\n  return %x : i32\n}\n"


@pytest.fixture
def hold(lab):
    """The pass `wait` goes on once this file is gone."""
    path = lab.root / "hold"
    (lab.root / "passes.py").write_text(PASSES.format(hold=str(path)))
    (lab.root / "loops.mlir").write_text(LOOPS)
    yield path
    path.unlink(missing_ok=True)


def test_a_case_that_is_cancelled_or_ends_in_an_error_shows_its_own_stages_and_resumes(lab, form, hold):
    start(form, "loops.mlir", "cse")
    shows(form, 1, "ok")
    hold.touch()
    start(form, "loops.mlir", f"lower-affine, {WAIT}, {FAIL}")
    click_pass(form, 1)
    expect(form.locator(".wb-progress")).to_contain_text("wait")
    assert lab.python("", "w.case is None")
    press(form, "Cancel")
    shows(form, 2, "stopped")
    expect(form.locator(".wb-added", has_text="scf.for").first).to_be_visible()
    expect(form.get_by_role("button", name="Report")).to_be_disabled()
    hold.unlink()
    press(form, "Rerun")
    shows(form, 3, "pass-failure")

    (lab.root / "loops.mlir").write_text("func.func @main(")
    press(form, "Rerun")
    shows(form, 4, "error")
    expect(form.get_by_role("alert")).to_contain_text("loops.mlir:1")
    expect(form.locator(".wb-body")).to_be_hidden()
    (lab.root / "loops.mlir").write_text(LOOPS)
    press(form, "Rerun")
    shows(form, 5, "pass-failure")


def test_the_stages_of_a_binary_appear_while_a_pass_hangs_and_that_pass_can_be_switched_off(lab, form, hold):
    hold.touch()
    field(form, "Toolchain").select_option("other")
    start(form, "loops.mlir", f"lower-affine, {WAIT}")
    expect(form.get_by_role("alert")).to_contain_text("Give the path of your binary in “Opt binary”")
    assert lab.python("", "w.cases") == []
    field(form, "Opt binary").fill(program("mlir-opt-22"))
    press(form, "Go")
    click_pass(form, 1)
    expect(form.locator(".wb-added", has_text="scf.for").first).to_be_visible()
    press(form, "Cancel")
    shows(form, 1, "stopped")
    open_tab(form, "What if")
    form.get_by_label("Run wait").uncheck()
    press(form, "Rerun with these changes")
    shows(form, 2, "ok")
    expect(form.locator(".wb-run-name")).to_contain_text(
        re.compile(r"loops\.mlir · without wait · .*MLIR 22")
    )


def test_a_bundle_of_another_compiler_runs_only_on_the_one_that_is_chosen(lab, form):
    lab.python(
        f"wb.triage(LOOPS, 'cse', opt={program('mlir-opt-22')!r}, execute=False).save('made-by-22.zip')"
    )
    start(form, "made-by-22.zip")
    shows(form, 1, "ok")
    expect(form.get_by_role("button", name="Rerun", exact=True)).to_be_disabled()
    choice = form.locator(".wb-panel", has_text="This bundle was made with")
    expect(field(choice, "Toolchain").locator("option:checked")).to_contain_text("MLIR 22")
    press(form, "Use this toolchain")
    press(form, "Rerun")
    shows(form, 2, "ok")
    expect(form.locator(".wb-run-name")).to_contain_text("MLIR 22")
    assert lab.python("", "w.triage.trace.toolchain.kind") == "opt"


def test_rerun_reads_the_module_and_the_pipeline_of_a_cell_anew(lab, hold):
    (lab.root / "mended.mlir").write_text(INVALID)
    (lab.root / "mended.pipeline").write_text(FAIL)
    view = lab.show("wb.triage('mended.mlir', 'mended.pipeline', execute=False)")
    shows(view, 1, lab.python("", "wb.triage('mended.mlir', 'cse').finding.verdict"))
    (lab.root / "mended.mlir").write_text(LOOPS)
    press(view, "Rerun")
    shows(view, 2, "pass-failure")
    (lab.root / "mended.pipeline").write_text("cse")
    press(view, "Rerun")
    shows(view, 3, "ok")


def test_trust_is_given_to_one_bundle_once(lab, form, hold):
    lab.python(f"for name in 'ab': wb.triage(LOOPS, {FAIL!r}, execute=False).save(f'{{name}}.zip')")
    trust = form.get_by_label("Trust this bundle")
    field(form, "Module, log or bundle").fill("a.zip")
    trust.check()
    field(form, "Module, log or bundle").fill("b.zip")
    expect(trust).not_to_be_checked()
    trust.check()
    press(form, "Go")
    press(form, "Rerun")
    shows(form, 2, "pass-failure")
    start(form, "b.zip")
    shows(form, 3, "pass-failure")
    press(form, "Rerun")
    shows(form, 4, "error")
    expect(form.get_by_role("alert")).to_contain_text("“Trust this bundle”")


def test_a_saved_notebook_has_the_verdict_of_the_case_and_names_its_variations(lab):
    view = lab.show("demo('garbage')")
    open_tab(view, "What if")
    view.get_by_label("Run planted_drop_dead_fills").uncheck()
    press(view, "Rerun with these changes")
    shows(view, 2, "ok")
    expect(lab.stand_in()).to_contain_text("Run 2")
    html = lab.saved_html()
    assert "<b>memory:" in html and "<b>ok:" not in html
    assert re.search(
        r"<li>Run 2 · dense_layer\.mlir · without planted_drop_dead_fills · [^<]*: ok</li>", html
    )


def test_after_a_reload_the_form_is_as_it_was_and_the_next_verdict_is_saved(lab, form, hold):
    field(form, "Timeout").fill("77")
    start(form, "loops.mlir", "cse")
    shows(form, 1, "ok")
    form = lab.reload()
    shows(form, 1, "ok")
    press(form, "New…")
    for label, text in {"Module, log or bundle": "loops.mlir", "Pipeline": "cse", "Timeout": "77"}.items():
        expect(field(form, label)).to_have_value(text)
    expect(form.get_by_label("Run the stages")).not_to_be_checked()
    start(form, "loops.mlir", FAIL)
    shows(form, 2, "pass-failure")
    expect(lab.stand_in()).to_contain_text("pass-failure:")
    html = lab.saved_html()
    assert "<b>pass-failure:" in html and "<b>ok:" not in html


def test_a_kernel_that_is_busy_or_gone_gives_a_notice_and_no_old_diff(lab):
    view = lab.show("wb.Workbench(plain_case())")
    settle(view, 0)
    notice = view.get_by_role("alert").filter(has_text="The kernel does not answer")
    # The kernel answers widgets beside a running cell, unless that keeps the interpreter's lock.
    lab.page.evaluate(
        "(code) => void jupyterapp.shell.currentWidget.sessionContext.session.kernel.requestExecute({code})",
        "open('busy', 'w').close(); __import__('ctypes').PyDLL(None).sleep(5)",
    )
    while not (lab.root / "busy").exists():
        lab.page.wait_for_timeout(20)
    click_pass(view, 2)
    expect(notice).to_be_visible()
    expect(view.locator(".wb-row")).to_have_count(0)
    expect(view.locator(".wb-removed", has_text="arith.xori")).to_be_visible()
    expect(notice).to_have_count(0)

    lab.restart()
    click_pass(view, 3)
    expect(notice).to_be_visible()
    expect(view.locator(".wb-row")).to_have_count(0)
    press(view, "New…")
    expect(notice).to_be_visible()


def test_a_tensor_view_shows_what_was_passed(lab):
    view = lab.show("a, b = np.arange(4.0), np.zeros(4); v = wb.TensorView(a, b); a[:] = 0; v")
    expect(view).to_contain_text("3 not exactly as expected")


#: Notes the run's name and the verdict each time that the page changes.
WATCH = """(view) => {
    window.seen = new Set();
    const text = (part) => view.querySelector(part)?.textContent;
    new MutationObserver(() => text(".wb-run-name") && seen.add(`${text(".wb-run-name")}|${text(".wb-badge")}`))
        .observe(view, {subtree: true, childList: true, characterData: true});
}"""


def test_in_random_sequences_the_verdict_is_always_that_of_the_run_that_is_named(lab, form, hold):
    """Each run has the passes `wait` and maybe `fail`, so the test knows its outcome without asking."""
    rng, fails, outcomes, shown = random.Random(14), {}, {}, 0
    actions = ["start", *rng.sample(["start", "vary", "rerun", "switch"] * 5 + ["reload"] * 2, 22)]

    def check_all_that_was_seen():
        for sight in lab.page.evaluate("[...seen]"):
            number, badge = re.fullmatch(r"Run (\d+) .*\|(.*)", sight).groups()
            assert badge in ("working", outcomes[int(number)]), (sight, actions)

    form.evaluate(WATCH)
    for action in actions:
        if action == "reload":
            check_all_that_was_seen()
            form = lab.reload()
            form.evaluate(WATCH)
        elif action == "switch":
            shown = rng.choice(list(outcomes))
            if len(outcomes) > 1:
                field(form, "Run").select_option(index=shown - 1)
        else:
            number, cancels = len(outcomes) + 1, rng.random() < 0.35
            if cancels:
                hold.touch()
            if action == "start" or (
                action == "vary" and not (fails[shown] and outcomes[shown] != "stopped")
            ):
                fails[number] = rng.random() < 0.7
                start(form, "loops.mlir", f"{WAIT}, {FAIL}" if fails[number] else WAIT)
            elif action == "vary":
                fails[number] = False
                click_pass(form, 2)
                open_tab(form, "What if")
                form.get_by_label("Run fail").uncheck()
                press(form, "Rerun with these changes")
            else:
                fails[number] = fails[shown]
                press(form, "Rerun")
            outcomes[number] = "stopped" if cancels else "pass-failure" if fails[number] else "ok"
            shown = number
            if cancels:
                shows(form, number, "working")
                if number > 1 and rng.random() < 0.5:
                    shown = rng.randrange(1, number)
                    field(form, "Run").select_option(index=shown - 1)
                    shows(form, shown, outcomes[shown])
                press(form, "Cancel")
                expect(form.locator(".wb-progress")).to_be_hidden()
                hold.unlink()
        shows(form, shown, outcomes[shown])
    check_all_that_was_seen()
    assert set(outcomes.values()) == {"ok", "pass-failure", "stopped"}
    assert "without fail" in field(form, "Run").inner_text()

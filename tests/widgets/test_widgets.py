import re

import numpy as np
import pytest
from IPython.core.interactiveshell import InteractiveShell

import workbench as wb
from tests.browser.samples import LOOPS, demo
from workbench.ir.locations import OpRef
from workbench.magic import register
from workbench.widgets.case_view import CaseView
from workbench.widgets.uploads import Uploads, browse


def test_one_bundle_holds_the_widget_and_a_small_verdict():
    data, _ = demo("transpose")._repr_mimebundle_()
    assert "application/vnd.jupyter.widget-view+json" in data
    assert "planted_tile_batch_matmul" in data["text/html"] and "! error:" in data["text/html"]
    assert len(data["text/html"]) < 30_000


def test_a_selection_that_is_not_there_is_refused():
    view = CaseView(demo("transpose").triage)
    for name, value, words in [
        ("stage", 6, "from 0 to 5"),
        ("op", OpRef(0, 999), "no op 999"),
        ("op", "x", "OpRef"),
    ]:
        with pytest.raises(wb.WorkbenchError, match=words):
            setattr(view, name, value)
    assert (view.stage, view.op) == (5, None)
    view.op = demo("transpose").finding.places[1].ref
    assert view.stage == view.op.stage < 5


def failing(module):
    raise ValueError


def test_a_rerun_says_that_it_keeps_the_code_of_a_function():
    view = CaseView(wb.triage("func.func @f() { return }", [failing], execute=False).triage)
    view._handlers["rerun"](0)
    assert "a function in a cell, ran as it was" in view._session["runs"][-1]["remark"]


def test_a_rerun_reads_the_file_of_a_python_pass_anew(tmp_path):
    file = tmp_path / "passes.py"
    file.write_text("def mine(module):\n    raise ValueError\n")
    case = wb.triage("func.func @f() { return }", f"python{{file={file} function=mine}}", execute=False)
    view = CaseView(case.triage)
    file.write_text("def mine(module):\n    pass\n")
    view._handlers["rerun"](0)
    assert [triage.finding.verdict for triage in view.triages] == ["pass-failure", "ok"]


def test_a_rerun_finds_the_files_after_a_change_of_folder_and_in_another_widget(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.mlir").write_text("func.func @old() { return }")
    bench = wb.Workbench(wb.Workbench(wb.triage("model.mlir", "cse", execute=False)).case)
    (tmp_path / "model.mlir").write_text("func.func @new() { return }")
    monkeypatch.chdir("/")
    bench._handlers["rerun"](0)
    assert ["@new" in case.stages[0].text for case in bench.cases] == [False, True]


def test_a_rerun_reads_the_inputs_of_a_module_that_is_no_file_anew(tmp_path):
    np.save(path := tmp_path / "in.npy", np.zeros(8, np.float32))
    bench = wb.Workbench(wb.triage(LOOPS, "cse", inputs=path, execute=False))
    np.save(path, np.ones(8, np.float32))
    bench._handlers["rerun"](0)
    assert [triage.job.checks.inputs[0][0] for triage in bench.triages] == [0, 1]


def test_a_workbench_opens_a_bundle_of_any_name_at_once(tmp_path):
    demo("transpose").save(tmp_path / "bug.zip").rename(tmp_path / "attachment")
    assert wb.Workbench(tmp_path / "attachment").case.finding.verdict == "verifier"


def test_a_tensor_view_refuses_what_is_not_numbers():
    for wrong in ("text", None, [[1], [1, 2]]):
        with pytest.raises(wb.WorkbenchError, match="arrays of numbers"):
            wb.TensorView(wrong)


def test_uploads_keep_to_their_own_folders(tmp_path):
    uploads = Uploads()
    assert "/" not in uploads.shown_name(uploads.begin("../../x.mlir", 1))
    with pytest.raises(wb.WorkbenchError, match="never begun"):
        uploads.append(str(tmp_path / "other"), b"x")
    with pytest.raises(wb.WorkbenchError, match="limit"):
        uploads.begin("huge.mlir", 1 << 40)
    assert browse(f"{tmp_path}/") == browse(f"{tmp_path}/missing/") == []


@pytest.fixture(scope="module")
def magic(tmp_path_factory):
    shell = InteractiveShell(ipython_dir=str(tmp_path_factory.mktemp("ipython")))
    register(shell)
    return lambda line, cell=LOOPS: shell.run_cell_magic("mlir_triage", line, cell)


@pytest.mark.parametrize(
    "line",
    [
        "builtin.module(func.func(affine-loop-tile{tile-size=2 separate=false}), cse)",
        "--affine-loop-tile='tile-size=2 separate=false' --cse",
        "--pipeline 'affine-loop-tile{tile-size=2}, cse' --timeout 100",
        "--pass-pipeline='builtin.module(func.func(affine-loop-tile{tile-size=2}),cse)'",
    ],
)
def test_the_magic_reads_a_pipeline_in_each_style(magic, line):
    passes = magic(line).triage.trace.passes
    assert [step.name for step in passes] == ["affine-loop-tile", "cse"] and "tile-size=2" in passes[
        0
    ].options


@pytest.mark.parametrize(
    ("line", "cell", "words"),
    [
        ("cse", "func.func @f() {\n  nonsense\n}", "cell:3"),
        ("cse --timeout x", LOOPS, "usage"),
        ("'cse", LOOPS, "quotes"),
    ],
)
def test_the_magic_explains_bad_input(magic, line, cell, words):
    with pytest.raises(wb.WorkbenchError, match=re.escape(words)):
        magic(line, cell)

import os
import signal
import stat
import subprocess
import sys
import threading
import zipfile
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import workbench as wb
from tests.replay.material import miscompile
from workbench.cli.app import app

MODULE = "func.func @f(%x: f32) -> f32 {\n  return %x : f32\n}\n"


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("m.mlir").write_text(MODULE)
    Path("other.mlir").write_text(MODULE)
    Path("issue.md").write_text(f"```\n{MODULE}```\n")
    Path("passes.md").write_text("```\n--cse\n```\n")
    Path("link.html").symlink_to("m.mlir")
    np.savez("in.npz", np.float32(1))
    with zipfile.ZipFile("logs.zip", "w") as archive:
        archive.writestr("log.txt", "text")
    miscompile().save("bug.zip")
    return tmp_path


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("triage m.mlir -p cse --report m.mlir", "it is an input"),
        ("triage m.mlir -p cse --report link.html", "it is an input"),
        ("triage issue.md -p cse --report ./issue.md", "it is an input"),
        ("triage m.mlir -p passes.md --report passes.md", "it is an input"),
        ("triage m.mlir -p cse --inputs in.npz --save in.npz", "it is an input"),
        ("triage m.mlir -p cse --report new.x --save new.x", "it is where the bundle goes"),
        ("triage m.mlir -p cse --report other.mlir", "no report"),
        ("triage m.mlir -p cse --report bug.zip", "no report"),
        ("triage m.mlir -p cse --save logs.zip", "no bundle"),
        ("triage m.mlir -p cse --one-pass m.mlir", "no folder"),
        ("triage --report issue.md -- true issue.md", "it is an input"),
        ("triage --save out.zip -- true m.mlir -o out.zip", "it is an input"),
        ("compare m.mlir -v a=passes.md -v b=cse --report passes.md", "it is an input"),
        ("demo transpose --save in.npz", "no bundle"),
        ("replay bug.zip --save bug.zip", "it is an input"),
        ("reduce bug.zip -o m.mlir", "no bundle"),
        ("report bug.zip -o m.mlir", "no report"),
    ],
)
def test_a_command_refuses_to_replace_a_file_before_it_works(here, command, cause):
    before = contents(here)
    done = CliRunner().invoke(app, command.split())
    assert isinstance(done.exception, wb.WorkbenchError)
    assert cause in str(done.exception)
    assert not done.stdout
    assert contents(here) == before


def test_a_file_on_stdin_is_an_input(here):
    command = [sys.executable, "-m", "workbench", "triage", "-", "-p", "cse", "--report", "issue.md"]
    with open("issue.md") as file:
        assert "it is an input" in subprocess.run(command, stdin=file, capture_output=True, text=True).stderr


def test_python_refuses_too(here):
    before, case = contents(here), wb.triage("issue.md", "cse", execute=False)
    for write, name in [(case.report, "bug.zip"), (case.report, "issue.md"), (case.save, "in.npz")]:
        with pytest.raises(wb.WorkbenchError, match=f"Cannot write {name}"):
            write(name)
    assert contents(here) == before


def test_a_name_of_our_choosing_replaces_nothing(here):
    stage = wb.triage("m.mlir", "cse", execute=False).stages[1]
    for name in ("before-1-cse.mlir", "bug.html", "bug.small.test.mlir"):
        Path(name).write_text("mine")
    before = contents(here)
    assert stage.command(".").files[0].name == "before-1-cse-2.mlir"
    CliRunner().invoke(app, ["report", "bug.zip"])
    CliRunner().invoke(app, ["reduce", "bug.zip", "--seconds", "0", "--trust"])
    after = contents(here)
    assert after.items() >= before.items()
    assert {"bug-2.html", "bug.small-2.zip", "bug.small-2.test.mlir"} <= after.keys()


def test_links_modes_and_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    real = miscompile().report(tmp_path / "real.md")
    real.write_text("old")
    real.chmod(0o600)
    (tmp_path / "link.md").symlink_to(real)
    assert miscompile().report("~/link.md").is_symlink()
    assert real.read_text().startswith("**miscompile")
    assert stat.S_IMODE(real.stat().st_mode) == 0o600
    miscompile().save("~/bug.zip")
    assert wb.load("~/bug.zip").finding == miscompile().finding


def test_a_pipe_stays_a_pipe(tmp_path):
    pipe, copy = tmp_path / "pipe", tmp_path / "copy"
    os.mkfifo(pipe)
    reader = threading.Thread(target=lambda: copy.write_bytes(pipe.read_bytes()), daemon=True)
    reader.start()
    miscompile().save(pipe)
    reader.join()
    assert pipe.is_fifo()
    assert wb.load(copy).finding.verdict == "miscompile"


def test_sigterm_leaves_the_old_file_and_no_other(tmp_path):
    (tmp_path / "r.html").write_text("old")
    script = (
        "import pathlib, signal; from workbench.outputs import replacing\n"
        f"with replacing(pathlib.Path({str(tmp_path / 'r.html')!r})) as part:\n"
        "    part.write_text('new'); signal.raise_signal(signal.SIGTERM)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == -signal.SIGTERM
    assert contents(tmp_path) == {"r.html": b"old"}

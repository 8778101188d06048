import json

import typer
from typer.testing import CliRunner

from tests.support import conda_bindings, program
from workbench.cli.doctor import doctor

app = typer.Typer()
app.command()(doctor)


def test_doctor_lists_what_works_and_what_is_broken(tmp_path, monkeypatch):
    (tmp_path / "my-opt").symlink_to(program("mlir-opt-19"))
    for name, script in [("other-opt", "echo usage"), ("broken-opt", "echo missing library >&2; exit 127")]:
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    found = {
        one["flags"][1]: one for one in json.loads(CliRunner().invoke(app, ["--json"]).stdout)["toolchains"]
    }
    assert found["torch_mlir"]["default"] and "own JIT" in found["torch_mlir"]["abilities"]
    assert found["my-opt"]["version"].startswith("19.") and "steps in one run" in found["my-opt"]["abilities"]
    assert "missing library" in found["broken-opt"]["problem"] and "other-opt" not in found


def test_doctor_checks_bindings_in_another_python():
    output = CliRunner().invoke(app, ["--python", conda_bindings().python]).stdout
    assert output.startswith("mlir bindings (MLIR 19.") and "lowers to LLVM" in output

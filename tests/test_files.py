import gc
import json
import os
import sys
import zipfile

import pytest
from typer.testing import CliRunner
from xopen import xopen

import workbench as wb
from tests.replay.material import miscompile
from workbench.cli.app import app
from workbench.localize.job.jobs import make_job
from workbench.monitor import Monitor

MODULE = "func.func @f(%x: f32) -> f32 {\n  return %x : f32\n}\n"
LOG = "".join(
    f"// -----// IR Dump {when} CSE (cse) //----- //\nmodule {{\n  func.func private @{name}()\n}}\n\n"
    for when, name in (("Before", "a"), ("After", "b"))
)
ISSUE = f"""It crashes:
```
m.mlir:2:3: error: 'func.return' op is wrong
  return %x : f32
```
Run this:
```console
$ mlir-opt m.mlir --canonicalize
```
```mlir title="m.mlir"
// A comment.
{MODULE}```
"""


def stage_texts(path):
    job = make_job(path)
    gc.collect()
    trace = job.input.trace(None, job.limits, Monitor())
    return [stage.ir.text for stage in trace.stages]


def zipped(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return path


@pytest.fixture
def plain(tmp_path):
    (tmp_path / "plain.log").write_text(LOG)
    texts = stage_texts(tmp_path / "plain.log")
    assert ["@a" in texts[0], "@b" in texts[1]] == [True, True]
    return texts


@pytest.mark.parametrize("packing", ["", ".gz", ".bz2", ".xz", ".zst"])
@pytest.mark.parametrize(("encoding", "end"), [("utf-8", "\r"), ("utf-8-sig", "\r\n"), ("utf-16", "\n")])
def test_packing_encoding_and_line_ends_change_nothing(tmp_path, plain, packing, encoding, end):
    for name, text in (("log", LOG), ("mlir", MODULE)):
        with xopen(tmp_path / f"x.{name}{packing}", "wb", threads=0) as file:
            file.write(text.replace("\n", end).encode(encoding))
    assert make_job(tmp_path / f"x.mlir{packing}", "cse").module.source.data == MODULE
    assert stage_texts((tmp_path / f"x.log{packing}").rename(tmp_path / "no-suffix")) == plain


def test_a_compressed_module_that_is_cut_off_is_refused(tmp_path):
    with xopen(path := tmp_path / "m.mlir.zst", "w", threads=0) as file:
        file.write(MODULE)
    path.write_bytes(path.read_bytes()[:-4])
    with pytest.raises(wb.WorkbenchError, match="cut off or damaged"):
        make_job(path, "cse")


def test_an_issue_gives_its_module_and_its_command(tmp_path):
    (path := tmp_path / "issue.md").write_text(ISSUE)
    job = make_job(path, path)
    assert job.module.source.data == "\n" * 10 + "// A comment.\n" + MODULE
    assert [step.name for step in job.passes] == ["canonicalize"]


def test_zip_files(tmp_path, plain):
    logs = {"0_build.txt": "set up\n" + LOG, "build/1_setup.txt": "set up\n", "build/2_test.txt": LOG}
    job = make_job(zipped(tmp_path / "logs.zip", logs))
    assert len(job.input.runs(None, job.limits, Monitor())) == 1
    assert stage_texts(tmp_path / "logs.zip") == plain
    one = zipped(tmp_path / "one.zip", {"x/m.mlir": MODULE, "__MACOSX/x/._m.mlir": "\0", "notes.txt": "hi"})
    assert make_job(one, "cse").module.source.data == MODULE
    dumps = zipped(tmp_path / "dumps.zip", {f"d/{n}_cse.mlir": text for n, text in enumerate(plain)})
    assert stage_texts(dumps)[-1] == plain[-1]
    with pytest.raises(wb.WorkbenchError, match=r"but a\.mlir, b\.mlir"):
        make_job(zipped(tmp_path / "two.zip", {"a.mlir": MODULE, "b.mlir": MODULE}), "cse")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems take only Unicode names")
def test_a_name_that_is_not_utf_8(tmp_path):
    (path := tmp_path / os.fsdecode(b"caf\xe9.mlir")).write_text("// RUN: mlir-opt %s --cse\n" + MODULE)
    case = wb.triage(path)
    assert case.finding.verdict == "ok"
    case.report(path.with_suffix(".html"))
    assert wb.load(case.save(path.with_suffix(".zip"))).finding == case.finding


def test_a_bundle_is_known_under_any_name(tmp_path):
    path = miscompile().save(tmp_path / "attachment")
    for arguments in [{"module": path}, {"pipeline": path}, {"inputs": path}]:
        with pytest.raises(wb.WorkbenchError, match="is a bundle"):
            make_job(**{"module": MODULE, "pipeline": "cse"} | arguments)
    done = CliRunner().invoke(app, ["replay", str(tmp_path), "--json"])
    assert [row["bundle"] for row in json.loads(done.stdout)["bundles"]] == ["attachment"]

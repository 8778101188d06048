import signal
import subprocess
import sys
import zipfile

import ml_dtypes
import numpy as np
import pytest

import workbench as wb
from tests.replay.material import MODULE, forge, members, miscompile, sound, traced, write
from tests.support import ROOT, program
from workbench.replay import archive

WEIGHTS = np.random.default_rng(0).standard_normal((2, 1 << 16)).astype(np.float32)
HEAVY = f"""\
// Line 1.
func.func @main() -> tensor<65536xf32> {{
  %a = arith.constant dense<"0x{WEIGHTS[0].tobytes().hex()}"> : tensor<65536xf32>

  %b = arith.constant dense_resource<weight> : tensor<65536xf32>
  %c = arith.addf %a, %b : tensor<65536xf32>
  return %c : tensor<65536xf32>
}}
{{-#
  dialect_resources: {{ builtin: {{ weight: "0x04000000{WEIGHTS[1].tobytes().hex().upper()}" }} }}
#-}}
"""


@pytest.fixture
def bundle(tmp_path):
    return miscompile().save(tmp_path / "bug.zip")


def assert_whole(saved, loaded):
    assert loaded.json() == saved.json()
    assert (repr(loaded), loaded.finding) == (repr(saved), saved.finding)
    assert loaded.triage.job.module.source == saved.triage.job.module.source
    assert loaded.triage.trace.input_lines == saved.triage.trace.input_lines
    for old, new in zip(saved.triage.trace.stages, loaded.triage.trace.stages, strict=True):
        assert (new.diagnostics, new.step, new.ir is None) == (old.diagnostics, old.step, old.ir is None)
        if old.ir:
            assert (new.ir.source(), new.ir.structure) == (old.ir.source(), old.ir.structure)


@pytest.mark.parametrize("make", [miscompile, lambda: wb.demo("transpose")])
def test_a_bundle_opens_whole_and_starts_no_process(make, tmp_path):
    saved = make()
    assert_whole(saved, wb.load(saved.save(tmp_path / "bug.zip")))
    script = """if True:
        import sys
        import workbench as wb
        def refuse(event, arguments):
            assert event not in ("subprocess.Popen", "os.fork", "os.posix_spawn", "pickle.find_class"), arguments
        sys.addaudithook(refuse)
        case = wb.load(sys.argv[1])
        assert all(stage.tree for stage in case.stages)
        print(case, case.markdown())
    """
    done = subprocess.run(
        [sys.executable, "-c", script, tmp_path / "bug.zip"], capture_output=True, text=True
    )
    assert saved.finding.summary in done.stdout, done.stderr


def test_outputs_and_unchanged_stages_survive(bundle):
    saved, loaded = miscompile().triage, wb.load(bundle).triage
    assert loaded.trace.stages[1].ir is loaded.trace.stages[0].ir
    np.testing.assert_equal(loaded.inputs, saved.inputs)
    np.testing.assert_equal(dict(loaded.expected), dict(saved.expected))
    np.testing.assert_equal(loaded.checks[2].run.results, saved.checks[2].run.results)


@pytest.mark.parametrize("as_bytecode", [False, True])
def test_constants_are_stored_once_and_the_input_comes_back_exactly(as_bytecode, tmp_path):
    module = HEAVY
    if as_bytecode:
        emit = [program("mlir-opt-22"), "--emit-bytecode"]
        module = subprocess.run(emit, input=HEAVY.encode(), capture_output=True, check=True).stdout
    options = {"opt": program("mlir-opt-22")} if as_bytecode else {}
    saved = traced(module, "convert-elementwise-to-linalg,one-shot-bufferize", **options)
    path = saved.save(tmp_path / "heavy.zip")
    assert sum(map(len, members(path).values())) < 1.1 * WEIGHTS.nbytes
    assert_whole(saved, wb.load(path))


def test_odd_types_python_numbers_and_a_function_are_saved_as_arrays(tmp_path):
    module = """func.func @main(%a: tensor<2xbf16>, %b: f32) -> (tensor<2xbf16>, f32) {
      return %a, %b : tensor<2xbf16>, f32
    }"""
    halves = np.array([1.5, -2], ml_dtypes.bfloat16)
    case = wb.triage(module, "cse", inputs=[halves, 0.1], expect=lambda a, b: (a, b + 1))
    loaded = wb.load(case.save(tmp_path / "odd.zip"))
    checks = loaded.triage.job.checks
    assert [array.dtype.name for array in checks.inputs] == ["bfloat16", "float32"]
    assert (checks.expect[0].tolist(), checks.expect[1]) == ([1.5, -2], np.float32(0.1) + 1)
    replay = loaded.replay()
    assert (replay.outcome, replay.finding.verdict) == ("reproduced", "input-fault")


def test_a_function_that_stage_0_meets_is_saved_with_the_inputs_that_it_got(tmp_path):
    case = wb.triage(MODULE, "cse", expect=lambda a, b: (2 * a * b - a, a ^ b))
    checks = wb.load(case.save(tmp_path / "a.zip")).triage.job.checks
    a, b = checks.inputs
    np.testing.assert_equal(checks.expect, (2 * a * b - a, a ^ b))


@pytest.mark.parametrize("kept", [0, 0.01, 0.5, 0.999])
def test_a_truncated_bundle_is_refused(bundle, kept):
    data = bundle.read_bytes()
    bundle.write_bytes(data[: int(kept * len(data))])
    with pytest.raises(wb.WorkbenchError, match="cut off"):
        wb.load(bundle)


def test_a_change_to_any_member_is_refused(bundle):
    content = members(bundle)
    for name, data in content.items():
        changed = data.replace(b"cse", b"CSE") if name == "manifest.json" else b"x" + data[1:]
        with pytest.raises(wb.WorkbenchError, match="checksum"):
            wb.load(write(bundle, content | {name: changed}))
    with pytest.raises(wb.WorkbenchError, match=r"'input\.mlir' is missing"):
        wb.load(write(bundle, {name: data for name, data in content.items() if name != "input.mlir"}))
    with pytest.raises(wb.WorkbenchError, match=r"'extra\.py' is not in its manifest"):
        wb.load(write(bundle, content | {"extra.py": b""}))


def test_a_flipped_byte_is_refused_or_changes_nothing(bundle):
    data, refused = bundle.read_bytes(), 0
    for position in range(0, len(data), 23):
        bundle.write_bytes(data[:position] + bytes([data[position] ^ 0xFF]) + data[position + 1 :])
        try:
            assert wb.load(bundle).json() == miscompile().json()
        except wb.WorkbenchError:
            refused += 1
    assert refused > len(data) / 23 / 2


@pytest.mark.parametrize(
    "name", ["../out.txt", "/tmp/out.txt", "data/../../out.txt", "C:out.txt", "..\\out.txt"]
)
def test_a_path_out_of_the_archive_is_refused(bundle, name):
    with pytest.raises(wb.WorkbenchError, match="leads out of the archive"):
        wb.load(write(bundle, members(bundle) | {name: b"text"}))


def test_the_manifest_cannot_name_a_file_outside(bundle):
    forge(bundle, lambda manifest: manifest["job"]["input"].update(file=__file__))
    with pytest.raises(wb.WorkbenchError, match="which is not in it"):
        wb.load(bundle)


def test_an_oversized_bundle_is_refused_and_never_written(bundle, tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "_FREE_BYTES", 1 << 20)
    with pytest.raises(wb.WorkbenchError, match=r"unpacks to 32 MiB.*limit"):
        wb.load(write(bundle, members(bundle) | {"data/zeros": bytes(32 << 20)}))
    with archive.writing(tmp_path / "zeros.zip") as writer:
        name = writer.add_data(bytes(32 << 20))
        writer.finish({})
    with archive.reading(tmp_path / "zeros.zip") as reader:
        assert len(reader.read(name)) == 32 << 20


def test_a_newer_version_and_other_files_get_their_own_words(bundle, tmp_path):
    with pytest.raises(wb.WorkbenchError, match=r"version 2 .* Upgrade"):
        wb.load(forge(bundle, lambda manifest: manifest.update(version=2)))
    np.savez(tmp_path / "arrays.npz", [1])
    for other in (tmp_path / "arrays.npz", __file__):
        with pytest.raises(wb.WorkbenchError, match="is not a bundle"):
            wb.load(other)
    with pytest.raises(wb.WorkbenchError, match="Cannot read"):
        wb.load(tmp_path / "absent.zip")


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_save_that_is_killed_halfway_leaves_the_old_file(bundle, tmp_path):
    old = sound().save(tmp_path / "old.zip")
    before = old.read_bytes()
    script = """if True:
        import os, signal, sys
        import workbench as wb
        from workbench.replay.archive import ArchiveWriter
        ArchiveWriter.finish = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
        wb.load(sys.argv[1]).save(sys.argv[2])
    """
    assert subprocess.run([sys.executable, "-c", script, bundle, old]).returncode == -signal.SIGKILL
    assert old.read_bytes() == before
    assert not any(map(zipfile.is_zipfile, tmp_path.glob(".old.zip.*")))


def test_a_version_1_bundle_still_opens_and_replays():
    case = wb.load(ROOT / "tests/replay/data/version-1.zip")
    assert case.json()["culprit"] == {"stage": 2, "pass": "swap_subtractions"}
    assert case.finding.places[0].source.line == 4
    assert "arith.subf" in case.stages[2].text
    assert case.triage.checks[2].run.results[0].shape == (128,)
    replay = case.replay(trust=True)
    assert (replay.outcome, replay.finding.verdict, replay.first_difference) == (
        "reproduced",
        "miscompile",
        None,
    )

import subprocess
import sys
import zipfile
from xml.etree import ElementTree

import workbench as wb
from tests.replay.material import MODULE, miscompile, sound


def run_pytest(folder, *arguments):
    """The outcome and text of each test, from the JUnit file."""
    command = [sys.executable, "-m", "pytest", "-p", "no:hypothesispytest", "--junit-xml=out.xml", *arguments]
    subprocess.run(command, cwd=folder, capture_output=True)
    found = {}
    for test in ElementTree.parse(folder / "out.xml").iter("testcase"):
        outcome = next((child for child in test if child.tag != "properties"), None)
        name = f"{test.get('classname')} {test.get('name')}"
        found[name] = ("passed", "") if outcome is None else (outcome.tag, outcome.text)
    return found


def test_a_bundle_that_nobody_named_is_not_replayed(tmp_path):
    (tmp_path / "downloads").mkdir()
    sound().save(tmp_path / "downloads/stranger.zip")
    assert run_pytest(tmp_path) == run_pytest(tmp_path, ".") == {}
    assert len(run_pytest(tmp_path, "downloads")) == 1


def test_bundles_are_tests_and_other_zip_files_are_not(tmp_path):
    (tmp_path / "pytest.ini").write_text("[pytest]\nworkbench_bundles = .\n")
    sound().save(tmp_path / "sound.bundle")
    (tmp_path / "cut.zip").write_bytes(miscompile().save(tmp_path / "bug.zip").read_bytes()[:400])
    with zipfile.ZipFile(tmp_path / "other.zip", "w") as archive:
        archive.writestr("manifest.json", "{}")
    found = run_pytest(tmp_path)
    outcomes = {name.split(".")[0]: outcome for name, (outcome, _) in found.items()}
    assert outcomes == {"sound": "passed", "bug": "skipped", "cut": "failure"}
    assert "--workbench-trust" in found["bug.zip replay"][1]
    outcome, text = run_pytest(tmp_path, "bug.zip", "--workbench-trust", "-n1")["bug.zip replay"]
    assert (outcome, "reproduced: miscompile in pass 2" in text) == ("failure", True)


def test_a_failed_check_leaves_a_bundle_and_a_report(tmp_path):
    (tmp_path / "test_mine.py").write_text(f"""
def test_right(mlir_check):
    mlir_check({MODULE!r}, "cse", inputs=[3, 4], expect=[21, 7])
def test_wrong(mlir_check):
    mlir_check({MODULE!r}, "cse", inputs=[3, 4], expect=[22, 7])
""")
    (tmp_path / "workbench-failures").mkdir()
    sound().save(tmp_path / "workbench-failures/earlier.zip")
    found = run_pytest(tmp_path)
    assert [outcome for outcome, _ in found.values()] == ["passed", "failure"]
    [bundle] = tmp_path.glob("workbench-failures/test_*.zip")
    assert wb.load(bundle).finding.verdict == "input-fault"
    assert bundle.with_suffix(".html").exists() and bundle.name in found["test_mine test_wrong"][1]


def test_the_plugin_imports_nothing_heavy():
    script = "import sys, workbench.pytest_plugin; print({'numpy', 'workbench.api'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"

import subprocess
import sys


def test_a_missing_file_is_refused_before_anything_starts(tmp_path):
    command = [sys.executable, "-m", "workbench", "lab", "missing.mlir", "--no-browser"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert "There is no file missing.mlir" in done.stderr and "Traceback" not in done.stderr

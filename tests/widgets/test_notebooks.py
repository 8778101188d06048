import os

import nbformat
import pytest
from nbclient import NotebookClient

from tests.support import ROOT, library, program

#: The tour runs in real JupyterLab, in tests/browser/test_tour.py.
NOTEBOOKS = sorted(set((ROOT / "notebooks").glob("*.ipynb")) - {ROOT / "notebooks/01-tour.ipynb"})


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_the_notebook_runs_and_leaves_no_files(path, tmp_path, monkeypatch):
    if "iree-compile" in path.read_text():
        library("iree.runtime")
        monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{os.path.dirname(program('iree-compile'))}")
    if "import torch" in path.read_text():
        library("torch")
    notebook = nbformat.read(path, 4)
    NotebookClient(
        notebook, timeout=600, startup_timeout=300, resources={"metadata": {"path": tmp_path}}
    ).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert outputs
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    assert list(tmp_path.iterdir()) == []

import tempfile

import pytest


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    """A temporary folder that only this test uses."""
    folder = tmp_path / "temporary"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


@pytest.fixture(autouse=True)
def no_cache(monkeypatch):
    """A run that the cache answers has no worker to disturb."""
    monkeypatch.setenv("WORKBENCH_CACHE_MB", "0")

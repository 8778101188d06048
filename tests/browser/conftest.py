import pytest

from tests.browser.harness import chromium, jupyter_lab
from tests.support import program


@pytest.fixture(scope="session")
def browser():
    with chromium(program("chromium")) as browser:
        yield browser


@pytest.fixture(scope="session")
def session_lab(browser, tmp_path_factory):
    with jupyter_lab(browser, tmp_path_factory.mktemp("lab")) as lab:
        yield lab


@pytest.fixture
def lab(session_lab):
    """JupyterLab, shared by all tests. An error in the console fails the test."""
    session_lab.errors.clear()
    yield session_lab
    session_lab.page.set_viewport_size({"width": 1400, "height": 1000})
    assert session_lab.errors == []

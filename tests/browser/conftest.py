import pytest
from playwright.sync_api import sync_playwright

from tests.browser.harness import jupyter_lab, launch_chromium
from tests.support import program


@pytest.fixture(scope="session")
def playwright():
    with sync_playwright() as playwright:
        yield playwright


@pytest.fixture(scope="session")
def browser(playwright):
    return launch_chromium(playwright, program("chromium"))


@pytest.fixture(scope="session")
def firefox(playwright):
    """The stock browser, over WebDriver BiDi."""
    return playwright.firefox.launch(channel="moz-firefox", executable_path=program("firefox-esr"))


@pytest.fixture(params=["browser", "firefox"], ids=["chromium", "firefox"])
def any_browser(request):
    return request.getfixturevalue(request.param)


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


@pytest.fixture
def form(lab):
    return lab.show("w = wb.Workbench(); w")

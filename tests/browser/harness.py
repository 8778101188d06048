"""Real JupyterLab and real Chromium, for the browser tests and the viewer's benchmark."""

import json
import os
import secrets
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
]
SETTINGS = {
    "apputils-extension/notification": {
        "fetchNews": "false",
        "checkForUpdates": False,
        "doNotDisturbMode": True,
    },
    "notebook-extension/tracker": {"windowingMode": "none"},
    "docmanager-extension/plugin": {"autosave": False},
}
EMPTY_NOTEBOOK = {
    "cells": [],
    "metadata": {"kernelspec": {"name": "python3", "display_name": "Python 3"}},
    "nbformat": 4,
    "nbformat_minor": 5,
}
PRELUDE = f"""
import sys; sys.path.append({str(Path(__file__).parents[2])!r})
from pathlib import Path
import numpy as np, workbench as wb
from tests.browser.samples import *
from workbench.widgets.case_view import CaseView
"""
PATIENCE_MS = int(os.environ.get("BROWSER_PATIENCE_MS", 90_000))
expect.set_options(timeout=PATIENCE_MS)


def launch_chromium(playwright, path):
    """It ends with Playwright."""
    return playwright.chromium.launch(executable_path=path, args=QUIET)


def watched_page(browser, **options):
    """A page, and the list in which the errors of its console gather."""
    page = browser.new_page(**{"viewport": {"width": 1400, "height": 1000}} | options)
    page.set_default_timeout(PATIENCE_MS)
    errors = []
    page.on("pageerror", lambda error: errors.append(error.stack or error.message))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    return page, errors


@contextmanager
def opened(browser, path, address="", **options):
    """A report, from its file, with the network off. It may neither ask for anything nor log an error."""
    page, errors = watched_page(browser, offline=True, **options)
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri() + address)
    yield page
    assert errors == []
    assert [url for url in requests if not url.startswith((path.as_uri(), "data:", "blob:"))] == []
    page.close()


@contextmanager
def jupyter_server(folder, *launcher, python=sys.executable):
    """Serves `folder / "root"`. Gives a function from a notebook's name, or None for the server's own, to an address."""
    (folder / "root").mkdir(parents=True, exist_ok=True)
    for name, values in SETTINGS.items():
        path = folder / "settings" / "@jupyterlab" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    token = secrets.token_hex(16)
    homes = (
        "JUPYTER_CONFIG_DIR",
        "JUPYTER_DATA_DIR",
        "JUPYTER_RUNTIME_DIR",
        "JUPYTERLAB_WORKSPACES_DIR",
        "IPYTHONDIR",
    )
    environment = os.environ | {name: str(folder / name.lower()) for name in homes}
    environment |= {"JUPYTERLAB_SETTINGS_DIR": str(folder / "settings"), "JUPYTER_TOKEN": token}
    command = [
        *(
            python,
            "-m",
            *(launcher or ["jupyterlab"]),
            "--no-browser",
            "--allow-root",
            "--expose-app-in-browser",
        ),
        *("--ip=127.0.0.1", f"--port={port}", "--ServerApp.port_retries=0", "--LabApp.news_url=None"),
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
        "--ServerApp.jpserver_extensions=jupyter_lsp=False",
    ]
    log = folder / "server.log"
    with log.open("w") as output:
        server = subprocess.Popen(command, cwd=folder / "root", env=environment, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + PATIENCE_MS / 1000
        while "is running at" not in log.read_text():
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        yield lambda name: f"http://127.0.0.1:{port}/{f'lab/tree/{name}' if name else ''}?token={token}&reset"
    finally:
        server.terminate()
        server.wait(30)


class Lab:
    """One JupyterLab page, on a scratch notebook."""

    def __init__(self, browser, folder, address):
        self.root = folder / "root"
        self.page, self.errors = watched_page(browser)
        (self.root / "scratch.ipynb").write_text(json.dumps(EMPTY_NOTEBOOK))
        self.address = address("scratch.ipynb")
        self._load()
        self.python(PRELUDE)

    def _load(self):
        self.page.goto(self.address)
        self.page.wait_for_function("window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel")
        self.page.evaluate("jupyterapp.restored.then(() => jupyterapp.shell.collapseLeft())")
        self.errors.clear()  # What JupyterLab says while it starts is not about us.

    def reload(self):
        """Save the notebook, load the page anew, and give the widget."""
        self.command("docmanager:save")
        assert self.errors == []
        view = restored_widget(self.page, self._load)
        self.errors.clear()
        return view

    def restart(self):
        self.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
        self.python(PRELUDE)

    def stand_in(self):
        """The hidden output that readers without a kernel see."""
        return self.notebook().locator("[class^=wb-saved]")

    def saved_html(self):
        self.command("docmanager:save")
        [cell] = json.loads((self.root / "scratch.ipynb").read_text())["cells"]
        return "".join(line for output in cell["outputs"] for line in output["data"].get("text/html", ""))

    def command(self, name, **arguments):
        self.page.evaluate(
            "async ([name, args]) => { await jupyterapp.commands.execute(name, args) }", [name, arguments]
        )

    def python(self, code, value="None"):
        """Run code in the notebook's kernel, outside any cell, and give an expression's value through JSON."""
        reply = self.page.evaluate(
            """async ([code, value]) => {
                const {kernel} = jupyterapp.shell.currentWidget.sessionContext.session;
                return (await kernel.requestExecute({code, silent: true, user_expressions: {value}}).done).content;
            }""",
            [code, f"__import__('json').dumps({value}).encode().hex()"],
        )
        answer = reply.get("user_expressions", {}).get("value", reply)
        assert answer["status"] == "ok", "\n".join(answer["traceback"])
        return json.loads(bytes.fromhex(answer["data"]["text/plain"].strip("'")))

    def eventually(self, value, wanted):
        """Wait until an expression in the kernel has a value."""
        deadline = time.monotonic() + PATIENCE_MS / 1000
        while (found := self.python("", value)) != wanted:
            assert time.monotonic() < deadline, found
            self.page.wait_for_timeout(100)

    def notebook(self):
        """The notebook that is in front."""
        return self.page.locator(f"[id='{self.page.evaluate('jupyterapp.shell.currentWidget.id')}']")

    def cell(self, code):
        """Make this the notebook's only cell, run it, and give the cell."""
        self.page.evaluate(
            """(source) => {
                const notebook = jupyterapp.shell.currentWidget.content, model = notebook.model.sharedModel;
                model.insertCell(0, {cell_type: "code", source});
                model.deleteCellRange(1, model.cells.length);
                notebook.activeCellIndex = 0;
            }""",
            code,
        )
        self.command("notebook:run-cell")
        return self.notebook().locator(".jp-CodeCell").first

    def show(self, code):
        """The widget that a cell shows."""
        cell = self.cell(code)
        cell.locator(
            ".wb, [data-mime-type='application/vnd.jupyter.stderr'], [data-mime-type='application/vnd.jupyter.error']"
        ).first.wait_for()
        assert cell.locator(".wb").count(), cell.inner_text()
        return cell.locator(".wb")

    def theme(self, name):
        self.command("apputils:change-theme", theme=f"JupyterLab {name}")
        expect(self.page.locator("body")).to_have_attribute("data-jp-theme-name", f"JupyterLab {name}")
        expect(self.page.locator("#jupyterlab-splash")).to_have_count(0)


@contextmanager
def jupyter_lab(browser, folder):
    with jupyter_server(folder) as address:
        lab = Lab(browser, folder, address)
        yield lab
        lab.page.close()


def restored_widget(page, load):
    """Load a page whose widget lives in the kernel already.

    On a busy machine ipywidgets may give up on it, before any code of ours runs. Then load again, as a user would.
    """
    view = page.locator(".wb")
    for _ in range(3):
        load()
        view.or_(page.get_by_text("model not found")).first.wait_for()
        if view.count():
            break
    return view


def click_pass(view, stage, **options):
    view.locator(f".wb-pass[data-stage='{stage}']").click(**options)


def open_tab(view, name):
    view.get_by_role("tab", name=name, exact=True).click()


def press(view, label):
    view.get_by_role("button", name=label, exact=True).click()


def field(view, label):
    return view.get_by_label(label, exact=True)


def downloaded(view, label):
    """The path of the file that a button gives."""
    with view.page.expect_download() as download:
        press(view, label)
    path = download.value.path()
    return path.rename(path.with_name(f"{path.name}-{download.value.suggested_filename}"))


def start(view, module, pipeline=""):
    """Start a case from the form, without running its stages."""
    if not view.locator(".wb-setup").is_visible():
        press(view, "New…")
    field(view, "Module, log or bundle").fill(module)
    field(view, "Pipeline").fill(pipeline)
    view.get_by_label("Run the stages").uncheck()
    press(view, "Go")


def shows(view, run, outcome):
    """Wait until the screen names a run, and gives it this verdict or state."""
    expect(view.locator(".wb-run-name")).to_contain_text(f"Run {run} ")
    expect(view.locator(".wb-badge")).to_have_text(outcome)
    expect(view.locator(".wb-badge")).to_be_visible()


def line(view, text, side="right"):
    return view.locator(f".wb-cell[data-side={side}]", has_text=text).first


def listed(view):
    return [
        int(stage)
        for stage in view.locator(".wb-pass").evaluate_all("rows => rows.map(row => row.dataset.stage)")
    ]


def settle(view, stage):
    """Wait until the IR pane shows a stage."""
    view.locator(f".wb-ir[data-stage='{stage}'][aria-busy='false']").wait_for()

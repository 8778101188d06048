"""Starts JupyterLab on a notebook whose one cell, the workbench, has run already."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import nbformat
from ipykernel.kernelspec import write_kernel_spec
from jupyterlab.labapp import LabApp

from workbench import scratch
from workbench.errors import WorkbenchError
from workbench.files import path_advice
from workbench.outputs import unused

_KERNEL = "python3"
_OUTPUTS = ("display_data", "execute_result", "error")
#: On a busy machine, ipywidgets may give up on a widget that was made before the page.
_HINT = '# If it says "model not found" below, press Shift+Enter.'


def serve(file: Path | None, jupyter_arguments: Sequence[str]) -> None:
    """Until the user stops the server. A notebook is opened as it is, and any other file in a new one."""
    if file and not file.exists():
        raise WorkbenchError(f"There is no file {file}.{path_advice(file)}")
    is_new = not file or file.suffix != ".ipynb"
    notebook = (file if file and not is_new else unused(Path(), "workbench", ".ipynb")).absolute()
    if is_new and not os.access(notebook.parent, os.W_OK):
        raise WorkbenchError(f"Cannot write a notebook in {notebook.parent}. Start in another folder.")
    address = [
        f"--ServerApp.root_dir={notebook.parent}",
        f"--LabApp.default_url=/lab/tree/{quote(notebook.name)}",
    ]
    server = LabApp.initialize_server(argv=[*address, *jupyter_arguments])  # type: ignore[no-untyped-call]
    if os.geteuid() == 0 and not server.allow_root:
        raise WorkbenchError("Jupyter does not run as root unless told to. Add --allow-root.")
    with scratch.folder() as kernels:
        # The user's own "python3" may be a Python that has no workbench.
        write_kernel_spec(kernels / _KERNEL)
        server.kernel_spec_manager.kernel_dirs.insert(0, str(kernels))
        if is_new:
            server.io_loop.run_sync(lambda: _run_notebook(server, notebook.name, file))
        server.start()


async def _run_notebook(server: Any, name: str, file: Path | None) -> None:
    """The page that opens the notebook joins its session, and finds the widget in the kernel."""
    v4: Any = nbformat.v4
    cell = v4.new_code_cell(
        f"import workbench as wb\n\nbench = wb.Workbench({repr(str(file)) if file else ''})\nbench  {_HINT}",
        execution_count=1,
        metadata={"trusted": True},
    )

    def collect(message: Any) -> None:
        if message["msg_type"] in _OUTPUTS:
            cell.outputs.append(v4.output_from_msg(message))

    session = await server.session_manager.create_session(name, name, "notebook", _KERNEL)
    client = server.kernel_manager.get_kernel(session["kernel"]["id"]).client()
    client.start_channels()
    try:
        await client.wait_for_ready()
        await client.execute_interactive(cell.source, output_hook=collect, allow_stdin=False)
    finally:
        client.stop_channels()
    kernel = {"name": _KERNEL, "display_name": "Python 3", "language": "python"}
    content = v4.new_notebook(cells=[cell], metadata={"kernelspec": kernel})
    await server.contents_manager.save({"type": "notebook", "content": content}, name)

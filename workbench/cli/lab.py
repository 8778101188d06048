"""`workbench lab`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

#: What Jupyter takes, such as --port, goes on to it.
SETTINGS = {"ignore_unknown_options": True}


def lab(
    arguments: Annotated[
        list[str] | None,
        Argument(
            metavar="[FILE] [JUPYTER OPTIONS]",
            help="A module, log, bundle or notebook; then, say, --port 9000.",
        ),
    ] = None,
) -> None:
    """Open JupyterLab on a workbench, in a new notebook in this folder."""
    from workbench.widgets.lab import serve

    words = arguments or []
    if words and not words[0].startswith("-"):
        serve(Path(words[0]), words[1:])
    else:
        serve(None, words)

"""`workbench diff`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from workbench.cli import options
from workbench.cli.output import wants_colour


def diff(
    before: Annotated[Path, Argument(metavar="A.mlir", help="MLIR text or bytecode.", readable=False)],
    after: Annotated[Path, Argument(metavar="B.mlir", readable=False)],
    text: Annotated[bool, Option("--text", help="Compare the files line by line, names included.")] = False,
    context: Annotated[
        int, Option("--context", "-U", metavar="N", min=0, help="Lines around each change.")
    ] = 3,
    colour: Annotated[bool | None, Option("--color/--no-color", help="Default: on a terminal.")] = None,
    as_json: options.Json = False,
    opt: options.Opt = None,
    opt_arg: options.OptArgs = None,
    bindings: options.Bindings = None,
    python: options.Python = None,
    setup: options.Setup = None,
) -> None:
    """Show how two modules differ. Exit 0 if only names and locations do, else 1."""
    from workbench.ir_diff.text import diff_text
    from workbench.localize.job.jobs import toolchain_spec
    from workbench.trace.file_diff import diff_files
    from workbench.views.diff_json import diff_json

    spec = toolchain_spec(opt=opt, opt_args=opt_arg or (), bindings=bindings, python=python, setup=setup)
    found, left, right = diff_files(before, after, spec, plain=text)
    if as_json:
        print(json.dumps(diff_json(found, all_rows=False) | {"left": left.text, "right": right.text}))
    else:
        if colour is None:
            colour = wants_colour()
        print(
            diff_text(found, left, right, (str(before), str(after)), colour=colour, context=context), end=""
        )
    raise Exit(0 if found.same else 1)

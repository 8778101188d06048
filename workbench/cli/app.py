"""The list of commands. Each imports what it needs when it runs, so that `--help` is quick."""

from typing import Annotated

import typer

from workbench.cli import check, compare, diff, doctor, lab, reduce, replay, triage
from workbench.cli.wrapping import WrappingCommand
from workbench.version import __version__

app = typer.Typer(
    add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"mlir-workbench {__version__}")
        raise typer.Exit


@app.callback()
def _workbench(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """A debugger for MLIR pass pipelines: which pass, which op and why.

    Exit status: 0 ok, 1 a fault was found, 2 wrong usage or unreadable input, 3 inconclusive.
    """


app.command(cls=WrappingCommand)(triage.triage)
app.command("trace", cls=triage.TraceCommand, help="The same as triage, without running the stages.")(
    triage.triage
)
app.command()(triage.demo)
app.command(cls=WrappingCommand)(replay.replay)
app.command()(reduce.reduce)
app.command()(replay.report)
app.command()(compare.compare)
app.command()(check.check)
app.command()(diff.diff)
app.command(context_settings=lab.SETTINGS)(lab.lab)
app.command()(doctor.doctor)

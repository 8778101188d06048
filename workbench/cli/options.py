"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

Opt = Annotated[
    list[str] | None,
    Option("--opt", metavar="BINARY", help="Use this *-opt binary. NAME=BINARY: for one tool of a command."),
]
OptArgs = Annotated[
    list[str] | None,
    Option(
        "--opt-arg",
        metavar="ARG",
        help="An argument for each run of the binary, such as a plugin. Repeatable.",
    ),
]
Bindings = Annotated[str | None, Option("--bindings", metavar="PACKAGE", help="Use this bindings package.")]
Python = Annotated[str | None, Option("--python", metavar="EXE", help="The Python that has the bindings.")]
Setup = Annotated[
    str | None,
    Option(
        "--setup", metavar="FILE.py:NAME", help="A function that registers dialects and passes in a Context."
    ),
]
Driver = Annotated[
    str | None,
    Option(
        "--driver",
        metavar="FILE.py:NAME",
        help="A function driver(call, *inputs) that calls several entries.",
    ),
]
Timeout = Annotated[
    float | None,
    Option(
        "--timeout", metavar="SECONDS", help="The limit for one pass, or one run of a stage. Default: 60."
    ),
]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Report = Annotated[
    Path | None,
    Option(
        "--report", metavar="F.html", help="Write the one-file HTML report; to F.md, the text for an issue."
    ),
]
IncludeData = Annotated[
    bool, Option("--include-data", help="Put the weights and inputs into the report too.")
]
OnePass = Annotated[
    Path | None,
    Option(
        "--one-pass",
        metavar="FOLDER",
        help="Write the IR before the pass at fault, and print a command that runs only that pass.",
    ),
]
Save = Annotated[Path | None, Option("--save", metavar="F.zip", help="Save a bundle to replay.")]

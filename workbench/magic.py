"""`%%mlir_triage`: triage the module in a cell."""

import argparse
import shlex
from typing import Any, NoReturn

from workbench.api import triage
from workbench.case import Case
from workbench.errors import WorkbenchError
from workbench.toolchain.inputs.source import to_source
from workbench.toolchain.model import Source


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise WorkbenchError(f"{message}.\n{self.format_usage().strip()}")


def _parser() -> _Parser:
    parser = _Parser(prog="%%mlir_triage", add_help=False, allow_abbrev=False)
    parser.add_argument(
        "--pipeline",
        "--pass-pipeline",
        help="text or a file; the rest of the line is a pipeline too, as text or flags",
    )
    for name in ("opt", "bindings", "python", "entry"):
        parser.add_argument(f"--{name}")
    for name in ("inputs", "expect"):
        parser.add_argument(f"--{name}", metavar="VARIABLE|FILE")
    for name in ("timeout", "rtol", "atol"):
        parser.add_argument(f"--{name}", type=float)
    parser.add_argument("--all", action="store_true", help="run every stage")
    parser.add_argument("--as", dest="variable", metavar="VARIABLE", help="keep the case under this name")
    return parser


def register(ipython: Any) -> None:
    def mlir_triage(line: str, cell: str) -> Case:
        try:
            parsed, rest = _parser().parse_known_args(shlex.split(line))
        except ValueError as error:
            raise WorkbenchError(f"The line does not parse: {error}. Check the quotes.") from None
        options = {name: value for name, value in vars(parsed).items() if value is not None}
        pipeline, variable = options.pop("pipeline", None), options.pop("variable", None)
        if pipeline and rest:
            raise WorkbenchError(f"There is no option {rest[0]}. With --pipeline, put all passes in it.")
        if rest:
            pipeline = shlex.join(rest) if any(word.startswith("--") for word in rest) else " ".join(rest)
        for name in options.keys() & {"inputs", "expect"}:
            options[name] = ipython.user_ns.get(options[name], options[name])
        # The blank line stands for the magic's own, so that line numbers are those of the cell.
        case = triage(Source(to_source(f"\n{cell}").data, "cell"), pipeline, **options)
        if variable:
            ipython.user_ns[variable] = case
        return case

    mlir_triage.__doc__ = f"Triage the module in this cell.\n\n{_parser().format_help()}"
    # IPython would take the braces of a pass's options for Python expressions.
    mlir_triage._ipython_magic_no_var_expand = True  # type: ignore[attr-defined]
    ipython.register_magic_function(mlir_triage, "cell")

"""Starts workers early, so that they import MLIR while this process imports the rest of the workbench."""

from workbench.toolchain.process.launch import Host, start_ahead

DEFAULT_PACKAGE = "torch_mlir"
#: The bindings to try where the user names none.
USUAL_PACKAGES = f"mlir,{DEFAULT_PACKAGE}"


def warm_up(*, runs_programs: bool, compiles: bool) -> None:
    """For a job on the usual bindings, or else on programs, whose stages only the default bindings can compile."""
    if not runs_programs:
        start_ahead([Host(packages=USUAL_PACKAGES)])
    else:
        start_ahead([Host(), *[Host(packages=DEFAULT_PACKAGE)] * compiles])

"""The outputs of a run as named arrays, which line up from stage to stage."""

from workbench.execute.model import Run
from workbench.ir.attributes import Array


def named_outputs(run: Run) -> dict[str, Array]:
    """Each result as "result 0" and so on, then "argument 2" and so on for each buffer that the entry was given."""
    results = {f"result {index}": array for index, array in enumerate(run.results)}
    return results | {f"argument {index}": array for index, array in sorted(run.buffers.items())}

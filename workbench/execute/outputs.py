"""The outputs of a run as named arrays, which line up from stage to stage."""

from workbench.execute.model import Run
from workbench.ir.attributes import Array


def named_outputs(run: Run) -> dict[str, Array]:
    """Each result as "result 0", each buffer that the entry was given as "argument 2", and "global @state"."""
    results = {f"result {index}": array for index, array in enumerate(run.results)}
    buffers = {f"argument {index}": array for index, array in sorted(run.buffers.items())}
    return results | buffers | {f"global @{name}": array for name, array in run.state.items()}

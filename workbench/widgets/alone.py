"""The diff, the graph and the heat maps, each as a widget of its own."""

from typing import Protocol, runtime_checkable

import numpy as np

from workbench.errors import WorkbenchError
from workbench.ir.snapshot import Snapshot
from workbench.monitor import Monitor
from workbench.toolchain.choose import open_toolchain
from workbench.toolchain.inputs.source import to_source
from workbench.toolchain.model import Limits, Pass, ToolchainInfo, ToolchainSpec
from workbench.trace.model import Stage, Trace
from workbench.views.arrays import ArrayPair
from workbench.widgets.base import NO_SESSION, Viewer


@runtime_checkable
class _CaseStage(Protocol):
    """One of `case.stages`."""

    index: int
    name: str

    @property
    def _ir(self) -> Snapshot: ...


def _read(module: object) -> tuple[str, Snapshot]:
    if isinstance(module, _CaseStage):
        return f"{module.name} (stage {module.index})", module._ir
    source = to_source(module)
    outcome = open_toolchain(ToolchainSpec()).apply(source, (), Limits(), Monitor())
    if outcome.ir is None:
        raise WorkbenchError(f"The toolchain {outcome.ending} while it read {source.name}.")
    return source.name, outcome.ir


class _ModuleView(Viewer):
    def __init__(self, view: str, *modules: object) -> None:
        stages = [Stage(index, Pass(name), ir) for index, (name, ir) in enumerate(map(_read, modules))]
        super().__init__(view)
        self._answers.add(0, Trace(tuple(stages), (), ToolchainInfo("log", "", ""), "", relocated=False))
        self._session = NO_SESSION | {"current": 0}
        self.stage = len(stages) - 1


class DiffView(_ModuleView):
    """The structural diff of two modules: stages of any cases, paths, or text."""

    def __init__(self, before: object, after: object) -> None:
        super().__init__("diff", before, after)


class GraphView(_ModuleView):
    """The dataflow graph of a module. With `before`, ops are marked by what changed since that one."""

    def __init__(self, module: object, before: object = None) -> None:
        super().__init__("graph", *[before] * (before is not None), module)


class TensorView(Viewer):
    """Heat maps of an array of any rank, beside the `expected` one and their difference."""

    def __init__(self, actual: object, expected: object = None) -> None:
        try:
            arrays = [np.array(np.asarray(array)) for array in (actual, *[expected] * (expected is not None))]
        except ValueError:  # Ragged lists.
            arrays = []
        if not arrays or not all(np.can_cast(array.dtype, np.complex128) for array in arrays):
            raise WorkbenchError("A tensor view shows arrays of numbers. Pass NumPy arrays, or nested lists.")
        pair = ArrayPair("array", arrays[0], None if expected is None else arrays[1])
        super().__init__("tensor")
        self._handlers = {
            "arrays": lambda *_: [pair.info],
            "block": lambda _run, _stage, _op, _name, origin, extent: pair.block(origin, extent),
        }
